"""The command that prepares a request to release tables."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
