"""Networks by region: aggregation, connectivity, and utility on the map."""
