"""Nested cross-validation of an outcome, and paired verdicts on its scores."""
