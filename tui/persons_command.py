"""The command that writes each person's measures."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
