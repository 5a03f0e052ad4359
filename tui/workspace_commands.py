"""The commands that look after a workspace."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
