"""The journal: what happened in a session, one JSON event a line. It holds no person's data."""

import json
import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from engine.compiling import on_compiling
from engine.progress import Progress

VERSION = 1
PROGRESS_EVERY_S = 0.5
SURE_AFTER_S = 1

Event = dict[str, Any]
Listener = Callable[[Event], None]


class Pace:
    """The time left, from the speed since the first report. Compiling does not count as work."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None
        self._pauses: list[tuple[float, float]] = []

    def paused(self, until: float, seconds: float) -> None:
        self._pauses.append((until, seconds))

    def left(self, now: float, share: float) -> float | None:
        if self._first is None or share < self._first[1]:
            self._first = now, share
        elapsed, gained = now - self._first[0], share - self._first[1]
        elapsed -= sum(seconds for until, seconds in self._pauses if self._first[0] < until <= now)
        return elapsed / gained * (1 - share) if gained > 0 and share < 1 and elapsed > SURE_AFTER_S else None


class Journal:
    """Each process appends to a file of its own, and passes each event to its listeners."""

    def __init__(self, folder: Path, listeners: Sequence[Listener] = (), writer: str = "") -> None:
        """A `writer` has a name of its own, for processes on two machines may have the same number."""
        self._path = folder / f"journal-{writer or os.getpid()}.jsonl"
        self.behind_s = 0.0
        """How far this machine's clock is behind that of the run."""
        self._listeners = listeners
        self._last_progress = -math.inf
        self._line_is_cut = False

    def write(self, kind: str, **details: object) -> None:
        event = {"v": VERSION, "time": round(time.time() + self.behind_s, 3), "event": kind, **details}
        line = "\n" * self._line_is_cut + json.dumps(event) + "\n"
        self._line_is_cut = True  # as a full disk would leave it
        with self._path.open("a", encoding="utf-8") as file:
            file.write(line)
        self._line_is_cut = False
        self.tell(event)

    def tell(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    def progress_of(self, step: str) -> Progress:
        def report(done: float, total: float, /, **measures: float) -> None:
            if (now := time.monotonic()) - self._last_progress >= PROGRESS_EVERY_S:
                self._last_progress = now
                finite = {name: float(value) for name, value in measures.items() if math.isfinite(value)}
                self.write("progress", step=step, done=float(done), total=float(total), measures=finite)

        return report

    def compiling_in(self, step: str) -> AbstractContextManager[None]:
        """Meanwhile, journal each compilation in this process as part of the step."""
        return on_compiling(
            lambda: self.write("compiling", step=step),
            lambda seconds: self.write("compiled", step=step, seconds=round(seconds, 3)),
        )


def tell_of_waiting(listener: Listener | None) -> Callable[[float], None] | None:
    """Return what passes on a wait for the lease. It comes before the session, so it is in no journal."""
    return (lambda seconds: listener({"event": "waiting", "seconds": seconds})) if listener else None
