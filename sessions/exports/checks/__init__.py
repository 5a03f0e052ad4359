"""The check of each table: who is behind its cells, and what is hidden."""
