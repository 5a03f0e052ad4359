"""The study file, its steps, the result store, the runner and the journal."""
