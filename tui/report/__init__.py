"""Figures and a page, drawn from a release alone."""
