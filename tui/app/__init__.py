"""The workbench: a Textual app over the same steps and tables as the commands."""
