"""From released tables to the figures and tables of the page."""
