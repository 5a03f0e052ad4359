"""Progress on standard error: bars in a terminal, plain lines when it is redirected."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from engine.compiling import on_compiling
from engine.progress import Progress
from sessions.journal import Event, Listener, Pace
from tui.draw.look import plain

if TYPE_CHECKING:
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

LINE_EVERY_S = 15
COMPILING = "compiling, once"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def workers_in_words(event: Event, *, with_why: bool = True) -> str:
    ready, awaited, why = event["ready"], event["awaited"], event["why"]
    words = f"{ready or 'no'} worker{'s' if ready > 1 else ''}" + (f", {awaited} awaited" if awaited else "")
    return f"{words} ({why})" if why and with_why else words


@dataclass
class _Shown:
    title: str
    began: float
    last_line: float
    bar: "TaskID | None" = None
    compiling_s: float | None = None
    is_compiling: bool = False
    pace: Pace = field(default_factory=Pace)


class Display:
    """Shows the activities that are going on, and leaves a line for each that ends."""

    def __init__(self) -> None:
        self._bars: Bars | None = None
        self._shown: dict[str, _Shown] = {}

    def begin(self, name: str, title: str) -> None:
        now = time.monotonic()
        self._shown[name] = shown = _Shown(plain(title).plain, now, now)
        if sys.stderr.isatty():
            self._bars = self._bars or _bars()
            shown.bar = self._bars.add_task(shown.title, total=None, left="")
            self._bars.start()

    def report(self, name: str, done: float, total: float, /, **measures: float) -> None:
        if not (shown := self._shown.get(name)):  # the last word of a worker that was lost
            return
        now, share = time.monotonic(), done / total if total else 0
        seconds = shown.pace.left(now, share)
        left = "" if seconds is None else f"about {duration(seconds)} left"
        left = COMPILING if shown.is_compiling else left
        if self._bars and shown.bar is not None:
            self._bars.update(shown.bar, completed=share, total=1, left=left)
        elif now - shown.last_line > LINE_EVERY_S:
            shown.last_line = now
            self.say(name, f"{share:.0%}" + (f", {left}" if left else ""))

    def compiling(self, name: str) -> None:
        if shown := self._shown.get(name):
            if self._bars and shown.bar is not None:
                self._bars.update(shown.bar, left=COMPILING, refresh=True)
            elif shown.compiling_s is None:
                self.say(name, COMPILING)
            shown.compiling_s, shown.is_compiling = shown.compiling_s or 0, True

    def compiled(self, name: str, seconds: float) -> None:
        if shown := self._shown.get(name):
            shown.compiling_s, shown.is_compiling = (shown.compiling_s or 0) + seconds, False
            shown.pace.paused(time.monotonic(), seconds)
            if self._bars and shown.bar is not None:
                self._bars.update(shown.bar, left="")

    def end(self, name: str, how: str = "done in", more: str = "") -> None:
        shown = self._shown[name]
        self.drop(name)
        part = f", of which {duration(shown.compiling_s)} compiling" if shown.compiling_s else ""
        self.print(f"{shown.title}: {how} {duration(time.monotonic() - shown.began)}{part}{more}")

    def drop(self, name: str) -> None:
        shown = self._shown.pop(name, None)
        if not self._shown:
            self.close()
        elif self._bars and shown and shown.bar is not None:
            self._bars.remove_task(shown.bar)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars = None

    def say(self, name: str, state: str) -> None:
        if shown := self._shown.get(name):
            self.print(f"{shown.title}: {state}")

    @staticmethod
    def print(line: str) -> None:
        print(line, file=sys.stderr, flush=True)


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
    display.begin(name, name)
    try:
        with on_compiling(partial(display.compiling, name), partial(display.compiled, name)):
            yield partial(display.report, name)
    finally:
        display.close()
    display.end(name)


@contextmanager
def watching() -> Iterator[Listener]:
    """Show the events of a run."""
    display, places, fingerprinted = Display(), dict[str, int](), list[str]()

    def listen(event: Event) -> None:
        with suppress(OSError):  # a terminal that has closed, or a log that is full, must not end the run
            show(event)

    def show(event: Event) -> None:
        step = event.get("step", "")
        if fingerprinted and event["event"] != "progress":
            display.drop(fingerprinted.pop())
        match event["event"]:
            case "waiting":
                print_wait(event["seconds"])
            case "planned":
                places.clear()
                places.update({entry["name"]: place for place, entry in enumerate(event["steps"], 1)})
            case "step_began" | "fingerprinting" as kind:
                count = f"[{places[step]:>{len(str(len(places)))}}/{len(places)}] "
                doing = "fingerprint the files to " if kind == "fingerprinting" else ""
                display.begin(step, count + doing + step)
                if doing:
                    fingerprinted.append(step)
            case "progress":
                display.report(step, event["done"], event["total"])
            case "compiling":
                display.compiling(step)
            case "compiled":
                display.compiled(step, event["seconds"])
            case "step_resumed":
                display.say(step, f"goes on from a checkpoint, after {duration(event['seconds'])} of work")
            case "damage_found":
                display.end(step, "a result that it reads is damaged and will be computed again; found in")
            case "step_interrupted":
                display.end(step, "interrupted after", f", and will be tried again. {event['problem']}")
            case "step_done":
                display.end(step)
            case "step_failed":
                display.end(step, "FAILED after")
            case "workers":
                display.print(f"The run has {workers_in_words(event)}.")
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
