"""Who is behind each cell of a table, and which cells the rules of an output check hide."""
