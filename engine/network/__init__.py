"""Networks of ties, stored as one symmetric, memory-mapped CSR."""
