"""From a researcher's files to a study: what each holds, the study file, and what it will cost."""
