"""Progress on standard error: bars in a terminal, plain lines when it is redirected."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from engine.compiling import on_compiling
from engine.progress import Progress
from sessions.journal import Event, Listener, Pace
from tui.draw.look import plain

if TYPE_CHECKING:
    from rich.progress import Progress as Bars

LINE_EVERY_S = 15
COMPILING = "compiling, once"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


class Display:
    """Shows one activity at a time, and leaves a line for each that ends."""

    def __init__(self) -> None:
        self._bars: Bars | None = None
        self._name = self._count = ""
        self._began = self._last_line = 0.0
        self._pace = Pace()
        self._compiling_s: float | None = None
        self._is_compiling = False

    def begin(self, name: str, count: str = "") -> None:
        self.close()
        self._name, self._count, self._pace = plain(name).plain, count, Pace()
        self._began = self._last_line = time.monotonic()
        self._compiling_s, self._is_compiling = None, False
        if sys.stderr.isatty():
            self._bars = _bars()
            self._bars.add_task(f"{count}{self._name}", total=None, left="")
            self._bars.start()

    def report(self, done: float, total: float, /, **measures: float) -> None:
        now, share = time.monotonic(), done / total if total else 0
        seconds = self._pace.left(now, share)
        left = "" if seconds is None else f"about {duration(seconds)} left"
        left = COMPILING if self._is_compiling else left
        if self._bars:
            self._bars.update(self._bars.task_ids[0], completed=share, total=1, left=left)
        elif now - self._last_line > LINE_EVERY_S:
            self._last_line = now
            self.say(f"{share:.0%}" + (f", {left}" if left else ""))

    def compiling(self) -> None:
        if self._bars:
            self._bars.update(self._bars.task_ids[0], left=COMPILING, refresh=True)
        elif self._compiling_s is None:
            self.say(COMPILING)
        self._compiling_s, self._is_compiling = self._compiling_s or 0, True

    def compiled(self, seconds: float) -> None:
        self._compiling_s, self._is_compiling = (self._compiling_s or 0) + seconds, False
        self._pace.paused(time.monotonic(), seconds)
        if self._bars:
            self._bars.update(self._bars.task_ids[0], left="")

    def end(self, how: str = "done in") -> None:
        self.close()
        part = f", of which {duration(self._compiling_s)} compiling" if self._compiling_s else ""
        self.say(f"{how} {duration(time.monotonic() - self._began)}{part}")

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None

    def say(self, state: str) -> None:
        print(f"{self._count}{self._name}: {state}", file=sys.stderr, flush=True)


def print_wait(seconds: float) -> None:
    print(
        f"A command elsewhere had this workspace, and is silent. Waiting {seconds:.0f} s for a sign of life.",
        file=sys.stderr,
        flush=True,
    )


@contextmanager
def showing(name: str) -> Iterator[Progress]:
    """Show one activity that is not a step of a study."""
    display = Display()
    display.begin(name)
    try:
        with on_compiling(display.compiling, display.compiled):
            yield display.report
    finally:
        display.close()
    display.end()


@contextmanager
def watching() -> Iterator[Listener]:
    """Show the events of a run."""
    display, places = Display(), dict[str, int]()

    def listen(event: Event) -> None:
        with suppress(OSError):  # a terminal that has closed, or a log that is full, must not end the run
            show(event)

    def show(event: Event) -> None:
        match event["event"]:
            case "waiting":
                print_wait(event["seconds"])
            case "planned":
                places.clear()
                places.update({step["name"]: place for place, step in enumerate(event["steps"], 1)})
            case "step_began" | "fingerprinting" as kind:
                count = f"[{places[event['step']]:>{len(str(len(places)))}}/{len(places)}] "
                display.begin(
                    ("fingerprint the files to " if kind == "fingerprinting" else "") + event["step"], count
                )
            case "progress":
                display.report(event["done"], event["total"])
            case "compiling":
                display.compiling()
            case "compiled":
                display.compiled(event["seconds"])
            case "step_resumed":
                display.say(f"goes on from a checkpoint, after {duration(event['seconds'])} of work")
            case "damage_found":
                display.end("a result that it reads is damaged and will be computed again; found in")
            case "step_done":
                display.end()
            case "step_failed":
                display.end("FAILED after")
            case "run_ended" if event["ending"] == "stopped":
                display.close()
                print(
                    "Stopped. Finished steps are kept; the same command goes on from there.", file=sys.stderr
                )
            case "run_ended" if event["ending"] == "done":
                display.close()
                computed = min(event["computed"], len(places))
                print(f"{computed} steps computed, {len(places) - computed} up to date.\n", file=sys.stderr)

    try:
        yield listen
    finally:
        with suppress(OSError):
            display.close()


def _bars() -> "Bars":
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=3)),
        progress.BarColumn(None, table_column=Column(ratio=1)),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[left]:18}"),
        console=Console(stderr=True),
        transient=True,
        expand=True,
        refresh_per_second=4,
    )
