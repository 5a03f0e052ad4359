"""A vector for each person: DeepWalk, and DINE on top of it."""
