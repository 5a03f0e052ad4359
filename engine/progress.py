"""How long computations report where they are."""

from typing import Protocol


class Progress(Protocol):
    """Called as often as is convenient; the listener thins the calls out. Measures are never personal."""

    def __call__(self, done: float, total: float, /, **measures: float) -> None: ...


def silent(done: float, total: float, /, **measures: float) -> None:
    """Report to nobody."""
