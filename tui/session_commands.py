"""The commands that look back at sessions."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
