"""What computes a run's steps: this process, or the workers of a cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from sessions.journal import Journal
from sessions.steps import Plan, Step

Outcome = Callable[[], float]
"""Returns the seconds that a step took, or raises what went wrong."""


@dataclass(frozen=True)
class Sitting:
    """The run that workers compute for."""

    session: Path
    journal: Journal
    cores: int
    may_stop: Callable[[], None]


class Workers(Protocol):
    def has_room(self) -> bool: ...

    def start(self, step: Step) -> None: ...

    def next_ended(self, waiting: Iterator[Step]) -> tuple[Step, Outcome] | None:
        """Return a step that has ended, or None once there is more room. `waiting` could start now."""


Hiring = Callable[[Sitting, Callable[[], Plan]], AbstractContextManager[Workers]]
"""It is also given what returns the run's plan of the moment."""


class ThisProcess:
    """One step at a time, computed when its outcome is asked for."""

    def __init__(self, sitting: Sitting) -> None:
        self._sitting = sitting
        self._steps: list[Step] = []

    @classmethod
    def hired(cls, sitting: Sitting, plan: Callable[[], Plan]) -> AbstractContextManager[Workers]:
        return nullcontext(cls(sitting))

    def has_room(self) -> bool:
        return not self._steps

    def start(self, step: Step) -> None:
        self._steps.append(step)

    def next_ended(self, waiting: Iterator[Step]) -> tuple[Step, Outcome]:
        step = self._steps.pop()
        return step, partial(compute_for, self._sitting, step)


def compute_for(sitting: Sitting, step: Step, **noted: object) -> float:
    """Compute a step and journal its progress. `noted` goes into the record of its result."""
    from sessions.computing import compute  # here, for a run with nothing to do needs no numpy

    journal = sitting.journal
    with journal.compiling_in(step.name):
        return compute(
            step,
            sitting.cores,
            journal.progress_of(step.name),
            noted={"session": sitting.session.name, **noted},
            may_stop=sitting.may_stop,
            resumed=lambda seconds: journal.write("step_resumed", step=step.name, seconds=seconds),
        )
