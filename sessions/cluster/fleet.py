"""Keeping as many workers as a run has steps for: starting them, replacing them and letting them go."""

import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from engine.errors import InputError

IDLE_S = 600
MOST_FALSE_STARTS = 3


class Fleet:
    """The workers of a cluster that is somebody else's to look after."""

    def __init__(self, most: int) -> None:
        self.most = most

    def suits(self, name: str) -> bool:
        """Return whether a worker may be given a step."""
        return True

    def tend(self, ready: Collection[str], busy: Collection[str], waiting: int) -> tuple[int, str]:
        """Return how many workers are awaited, and why. Workers go by name, and `waiting` counts steps."""
        return 0, "" if ready else "the cluster has none"


class OwnFleet(Fleet, ABC):
    def __init__(self, most: int, folder: Path, cores: int) -> None:
        """`folder` holds the credentials and the logs. `cores` are those of each worker."""
        super().__init__(most)
        self._folder, self._cores, self._numbers = folder, cores, count(1)
        self._awaited: set[str] = set()
        self._last_busy: dict[str, float] = {}
        """Of the workers that have come."""
        self._false_starts = 0

    def suits(self, name: str) -> bool:
        """One that was dismissed may stay connected for a while."""
        return name in self._awaited or name in self._last_busy

    def tend(self, ready: Collection[str], busy: Collection[str], waiting: int) -> tuple[int, str]:
        now, come = time.monotonic(), self._awaited.intersection(ready)
        self._awaited -= come
        self._last_busy |= dict.fromkeys([*come, *busy], now)
        gone = [name for name in self._last_busy if name not in ready]
        idle = [name for name, when in self._last_busy.items() if now - when > IDLE_S and not waiting]
        reasons = self._reasons(self._awaited) if self._awaited else {}
        failed = self._awaited - reasons.keys()
        self._false_starts = len(failed) + (0 if come else self._false_starts)
        unsuited = [
            name for name in (*self._awaited, *self._last_busy) if not (name in busy or self.suits(name))
        ]
        self._dismiss({*gone, *idle, *failed, *unsuited})
        there = len(self._awaited) + len(self._last_busy)
        if self._false_starts < MOST_FALSE_STARTS:
            if names := [
                str(next(self._numbers)) for _ in range(min(self.most, len(busy) + waiting) - there)
            ]:
                self._awaited.update(names)
                self._start(names)
        elif not there:
            raise InputError(
                f"{self._false_starts} workers in a row ended before they reached the run.", self._advice()
            )
        return len(self._awaited), ", ".join(sorted(set(reasons.values()) - {""}))

    def close(self) -> None:
        self._dismiss({*self._awaited, *self._last_busy})

    def _dismiss(self, names: Collection[str]) -> None:
        if names:
            self._stop(names)
            self._awaited.difference_update(names)
            self._last_busy = {name: when for name, when in self._last_busy.items() if name not in names}

    def _command(self, name: str, python: str = sys.executable) -> list[str]:
        """-P keeps the working folder, with any engine.py of the user's, off the path."""
        return [python, "-P", "-m", "tiescope", "join-cluster", str(self._folder), name, str(self._cores)]

    def _log(self, name: str) -> Path:
        return self._folder / f"worker-{name}.log"

    def _advice(self) -> str:
        return f"read their logs, in {Path(*self._folder.parts[-3:])} of the workspace."

    @abstractmethod
    def _start(self, names: Sequence[str]) -> None: ...

    @abstractmethod
    def _stop(self, names: Collection[str]) -> None:
        """Some of them may have ended, or never have started."""

    @abstractmethod
    def _reasons(self, names: Collection[str]) -> dict[str, str]:
        """Return why each of these workers is not yet there, leaving out those that have ended."""


class LocalFleet(OwnFleet):
    def __init__(self, most: int, folder: Path, cores: int) -> None:
        super().__init__(most, folder, cores)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def _start(self, names: Sequence[str]) -> None:
        for name in names:
            with self._log(name).open("wb") as log:  # a session of its own, for Ctrl-C is the run's to handle
                self._processes[name] = subprocess.Popen(
                    self._command(name),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )

    def _stop(self, names: Collection[str]) -> None:
        for process in [self._processes.pop(name) for name in names if name in self._processes]:
            if process.poll() is None:
                with suppress(psutil.Error):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                process.kill()
                process.wait()

    def _reasons(self, names: Collection[str]) -> dict[str, str]:
        return {name: "" for name in names if self._processes[name].poll() is None}
