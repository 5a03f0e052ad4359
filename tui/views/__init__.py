"""Charts of the result tables. A view draws a table and computes no result of its own."""
