"""How long computations report where they are."""

from typing import Protocol


class Progress(Protocol):
    """Called as often as is convenient; the listener thins the calls out. Measures are never personal."""

    def __call__(self, done: float, total: float, /, **measures: float) -> None: ...


def silent(done: float, total: float, /, **measures: float) -> None:
    """Report to nobody."""


def part_of(whole: Progress, start: float, end: float) -> Progress:
    """Return the progress of a part that takes the whole from the share `start` to the share `end`."""

    def report(done: float, total: float, /, **measures: float) -> None:
        whole(start + (end - start) * done / total, 1, **measures)

    return report
