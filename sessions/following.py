"""What a run is doing, from its journal: the same for a run of this process, another, or one long past."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sessions.curves import Curves, extend
from sessions.failures import Failure
from sessions.history.reading import SessionReader
from sessions.history.user_journal import ACTED, NOTE
from sessions.journal import Event, Pace
from sessions.pulse import last_beat
from sessions.store import Workspace

QUIET_AFTER_S = 10
LOG_EVENTS = 300
STEP_ENDS = ("step_done", "step_reused", "step_failed", "step_interrupted", "damage_found")


@dataclass
class Activity:
    """A step that is running, or was when the run ended."""

    step: str
    began: float
    share: float = 0
    ends: float | None = None
    """When it should end, once its speed is known."""
    curves: Curves = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)
    is_fingerprinting: bool = False
    is_compiling: bool = False

    def take_compilation(self, event: Event) -> None:
        self.is_compiling = event["event"] == "compiling"
        if not self.is_compiling:
            self.pace.paused(event["time"], event["seconds"])
            self.ends = self.ends and self.ends + event["seconds"]


@dataclass
class RunState:
    session: Path | None = None
    state: str = "none"
    """none, running, silent, or how it ended: done, failed, refused, stopped, or lost without a word."""
    began: float = 0
    last_word: float = 0
    now: float = 0
    activities: dict[str, Activity] = field(default_factory=dict)
    """By step, the oldest first. Only a cluster has several."""
    workers: Event | None = None
    """The last word on a cluster's workers."""
    done: dict[str, str] = field(default_factory=dict)
    """The key of each step that it has finished, or found finished."""
    failures: dict[str, tuple[str, Failure]] = field(default_factory=dict)
    ended_by: Failure | None = None
    """What ended the run, if no step's failure tells of it."""
    log: deque[Event] = field(default_factory=lambda: deque(maxlen=LOG_EVENTS))
    memory: tuple[float, float] | None = None
    changes: int = 0
    """Counts the events after which the stored results may differ."""
    planned: Sequence[Mapping[str, Any]] = ()
    """The steps that it last announced."""
    is_replayed: bool = False

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "silent")

    @property
    def activity(self) -> Activity | None:
        """The step that has run longest."""
        return next(iter(self.activities.values()), None)

    def snapshot(self, now: float) -> "RunState":
        """Return a copy, which another thread may read."""
        return replace(
            self,
            now=now,
            activities=deepcopy(self.activities),
            done=self.done.copy(),
            failures=self.failures.copy(),
            log=self.log.copy(),
        )

    def take(self, event: Event) -> None:
        kind, when = event["event"], event["time"]
        if kind in (ACTED, NOTE):
            self.log.append(event)
            return
        self.began, self.last_word = self.began or when, max(when, self.last_word)
        if kind == "progress":
            if (activity := self.activities.get(event["step"])) and event["total"]:
                activity.share = event["done"] / event["total"]
                left = activity.pace.left(when, activity.share)
                activity.ends = None if left is None else when + left
                extend(activity.curves, activity.share, event["measures"])
            return
        if kind in ("compiling", "compiled"):
            if activity := self.activities.get(event["step"]):
                activity.take_compilation(event)
            return
        self.changes += kind not in ("step_began", "step_resumed", "fingerprinting", "workers")
        self.log.append({key: value for key, value in event.items() if key != "steps"})
        if kind in STEP_ENDS:
            self.activities.pop(event["step"], None)
        if kind in ("step_began", "fingerprinting"):
            self.activities = {
                name: one for name, one in self.activities.items() if not one.is_fingerprinting
            }
            begun = Activity(event["step"], when, is_fingerprinting=kind == "fingerprinting")
            self.activities[begun.step] = begun
        elif kind == "workers":
            self.workers = event
        elif kind == "planned":
            self.planned = event["steps"]
            self.done = {step["name"]: step["key"] for step in self.planned if step["key"]}
        elif kind in ("step_done", "step_reused"):
            self.done[event["step"]] = event["key"]
        elif kind == "step_failed":
            failure = Failure(event["problem"], event["fix"], tuple(event["trace"]))
            self.failures[event["step"]] = event["key"], failure
        elif kind == "run_ended":
            self.state = event["ending"]
            self.ended_by = Failure(event["problem"], event["fix"]) if "fix" in event else None


class Follower:
    """Follows the newest session of a workspace, reading only what is new."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._run = RunState()
        self._beat: dict[str, float] = {}
        self._reader: SessionReader | None = None

    def poll(self) -> RunState:
        newest = self._workspace.newest_session()
        if newest != self._run.session:
            self._run, self._beat = RunState(newest, "running" if newest else "none"), {}
            self._reader = SessionReader(newest) if newest else None
        run = self._run
        if newest and self._reader and run.state in ("running", "silent", "lost"):
            run.state = "running"
            for event in self._reader.new_events():
                run.take(event)
            if run.is_live:
                self._feel_pulse(newest)
        return run.snapshot(time.time())

    def _feel_pulse(self, session: Path) -> None:
        run, beat = self._run, last_beat(session)
        if self._beat and beat and beat != self._beat:  # by our own clock, for another machine's may differ
            run.last_word = time.time()
        self._beat = beat or self._beat
        run.last_word = max(run.last_word or session.stat().st_mtime, beat.get("time", 0))
        run.memory = (beat["used"], beat["total"]) if beat else None
        if time.time() - run.last_word > QUIET_AFTER_S:
            run.state = "silent" if self._workspace.is_held() else "lost"
