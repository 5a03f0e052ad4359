"""Comparing the scores of many models."""
