"""What a run is doing, from its journal: the same for a run of this process, another, or one long past."""

import json
import time
from collections import deque
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

from sessions.curves import Curves, extend
from sessions.failures import Failure
from sessions.journal import Event, Pace
from sessions.pulse import last_beat
from sessions.store import Workspace

QUIET_AFTER_S = 10
LOG_EVENTS = 300
CHUNK_BYTES = 1 << 19
PROGRESS_PER_CHUNK = 100
"""Of a long backlog, a sample of the progress events draws the same curves."""


@dataclass
class Activity:
    """The step that is running, or was when the run ended."""

    step: str
    share: float = 0
    ends: float | None = None
    """When it should end, once its speed is known."""
    curves: Curves = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)


@dataclass
class RunState:
    session: Path | None = None
    state: str = "none"
    """none, running, silent, or how it ended: done, failed, refused, stopped, or lost without a word."""
    began: float = 0
    last_word: float = 0
    now: float = 0
    activity: Activity | None = None
    done: dict[str, str] = field(default_factory=dict)
    """The key of each step that it has finished."""
    failures: dict[str, tuple[str, Failure]] = field(default_factory=dict)
    log: deque[Event] = field(default_factory=lambda: deque(maxlen=LOG_EVENTS))
    memory: tuple[float, float] | None = None
    changes: int = 0
    """Counts the events after which the stored results may differ."""

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "silent")

    def take(self, event: Event) -> None:
        kind, when = event["event"], event["time"]
        self.began, self.last_word = self.began or when, max(when, self.last_word)
        if kind == "progress":
            if (activity := self.activity) and event["total"]:
                activity.share = event["done"] / event["total"]
                left = activity.pace.left(when, activity.share)
                activity.ends = None if left is None else when + left
                extend(activity.curves, activity.share, event["measures"])
            return
        began = kind in ("step_began", "fingerprinting")
        self.changes += not began
        self.log.append({key: value for key, value in event.items() if key != "steps"})
        if began:
            self.activity = Activity(event["step"])
        elif kind in ("step_done", "step_reused"):
            self.activity, self.done[event["step"]] = None, event["key"]
        elif kind == "step_failed":
            failure = Failure(event["problem"], event["fix"], tuple(event["trace"]))
            self.activity, self.failures[event["step"]] = None, (event["key"], failure)
        elif kind == "run_ended":
            self.state = event["ending"]


class Follower:
    """Follows the newest session of a workspace, reading only what is new."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._run = RunState()
        self._beat: dict[str, float] = {}
        self._offsets: dict[Path, int] = {}

    def poll(self) -> RunState:
        """Return a copy, which another thread may read."""
        newest = self._workspace.newest_session()
        if newest != self._run.session:
            self._run, self._offsets, self._beat = RunState(newest, "running" if newest else "none"), {}, {}
        run = self._run
        if newest and run.state in ("running", "silent", "lost"):
            run.state = "running"
            for file in sorted(newest.glob("journal-*.jsonl")):
                self._read(file)
            if run.is_live:
                self._feel_pulse(newest)
        copies = {"done": run.done.copy(), "failures": run.failures.copy(), "log": run.log.copy()}
        return replace(run, now=time.time(), activity=deepcopy(run.activity), **copies)  # type: ignore[arg-type]

    def _feel_pulse(self, session: Path) -> None:
        run, beat = self._run, last_beat(session)
        if self._beat and beat and beat != self._beat:  # by our own clock, for another machine's may differ
            run.last_word = time.time()
        self._beat = beat or self._beat
        run.last_word = max(run.last_word or session.stat().st_mtime, beat.get("time", 0))
        run.memory = (beat["used"], beat["total"]) if beat else None
        if time.time() - run.last_word > QUIET_AFTER_S:
            run.state = "silent" if self._workspace.is_held() else "lost"

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            file.seek(self._offsets.get(path, 0))
            while lines := file.readlines(CHUNK_BYTES):
                if not lines[-1].endswith(b"\n"):  # still being written
                    lines.pop()
                self._offsets[path] = self._offsets.get(path, 0) + sum(map(len, lines))
                every = 1 + len(lines) // PROGRESS_PER_CHUNK
                for to_go, line in enumerate(lines, 1 - len(lines)):
                    if to_go % every == 0 or b'"event": "progress"' not in line:
                        self._take(line)
                if self._offsets[path] != file.tell():
                    return

    def _take(self, line: bytes) -> None:
        try:
            event = json.loads(line)
        except ValueError:  # a line that a full disk cut short
            return
        self._run.take(event)
