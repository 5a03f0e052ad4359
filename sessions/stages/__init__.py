"""For each stage of a study: its tasks, and which steps of them the study needs."""
