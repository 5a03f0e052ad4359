"""Communities of regions: Louvain, the consensus of many runs, and how alike two partitions are."""
