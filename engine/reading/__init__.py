"""Reading tables from the files that researchers have."""
