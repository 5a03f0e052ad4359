"""Requests to take tables out of the secure environment."""
