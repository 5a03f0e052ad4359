"""What the user sees in a terminal: the commands and their charts."""
