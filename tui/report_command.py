"""The command that draws a report from an export."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
