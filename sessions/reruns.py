"""The rerun with the second-best model fills the same tables as the first, under a name of its own."""

SECOND_BEST = " (second best)"


def base_outcome(name: str) -> str:
    """Return the outcome that rows under this name are about."""
    return name.removesuffix(SECOND_BEST)
