"""The wizard that makes a new study."""
