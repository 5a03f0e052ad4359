"""What the result tables say, in plain sentences."""
