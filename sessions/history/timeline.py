"""A session at any moment of its run, from its record alone: no input is read, and nothing is computed."""

import heapq
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from operator import itemgetter

from sessions.following import RunState
from sessions.history.past import Session
from sessions.history.reading import CHUNK_BYTES, JournalReader, journals_in
from sessions.journal import Event
from sessions.session import Recorded, recorded_steps
from sessions.status import GONE, Status, StepStatus
from sessions.store import Result
from sessions.tables import Tables

MOST_PROGRESS, MOST_PROGRESS_IN_A_MOMENT = 40_000, 1000
ENDS = {
    "step_done": "done",
    "step_failed": "failed",
    "damage_found": "stopped",
    "step_interrupted": "stopped",
}
TIME = itemgetter("time")


@dataclass(frozen=True)
class Span:
    """A step that the run worked on. Times are in seconds since the epoch."""

    step: str
    stage: str
    began: float
    ended: float
    ending: str = "stopped"
    problem: str = ""


class Timeline:
    def __init__(self, session: Session) -> None:
        self.session = session
        events = _run_events(session)
        self.began: float = events[0]["time"] if events else session.began or 0
        self.ended: float = events[-1]["time"] if events else self.began
        self._progress: defaultdict[str, list[Event]] = defaultdict(list)
        for event in events:
            if event["event"] == "progress":
                self._progress[event["step"]].append(event)
        milestones = [event for event in events if event["event"] != "progress"]
        self._milestones = list(heapq.merge(milestones, session.user_events, key=TIME))
        self._left = {step.name: step for step in recorded_steps(session.workspace, session.folder)}
        self._stages = {
            step["name"]: step["stage"] for event in milestones for step in event.get("steps", ())
        }
        self.spans = self._spans(milestones)
        runs = [list(spans) for _, spans in groupby(self.spans, lambda span: span.stage)]
        self.stages = [(spans[0].stage, spans[0].began, max(span.ended for span in spans)) for spans in runs]
        """Each stretch of steps of one stage, with its beginning and end."""
        self._run, self._taken = self._fresh(), 0
        self._results: dict[tuple[str | None, str | None], Result | None] = {}

    def run_at(self, now: float) -> RunState:
        """Return the run as a follower saw it then. What the user did after its end counts as at its end."""
        is_over = now >= self.ended
        count = len(self._milestones) if is_over else bisect_right(self._milestones, now, key=TIME)
        if count < self._taken:
            self._run, self._taken = self._fresh(), 0
        for event in self._milestones[self._taken : count]:
            self._run.take(event)
        self._taken = count
        run = self._run.snapshot(now)
        for activity in run.activities.values():
            progress = self._progress[activity.step]
            first, last = (
                bisect_left(progress, activity.began, key=TIME),
                bisect_right(progress, now, key=TIME),
            )
            sample = progress[first : last : 1 + (last - first) // MOST_PROGRESS_IN_A_MOMENT]
            for event in (*sample, *progress[max(first, last - 1) : last]):
                run.take(event)
        if is_over and run.is_live:
            run.state = self.session.state
        return run

    def status_at(self, run: RunState, before: Status | None = None) -> Status:
        """Return the steps and tables as they stood. `before` lends the tables that it has already read."""
        recorded, steps = self._steps_at(run), {}
        for name, step in recorded.items():
            result = self._result(step)
            key = step.key or (run.failures[name][0] if name in run.failures else None)
            cause = GONE if step.key and not result else None
            needs = [need for need in self._left.get(name, step).needs if need in recorded]
            steps[name] = StepStatus(name, step.stage, step.tables, step.labels, result, key, cause, needs)
        return Status(steps, Tables(steps.values(), partial=True, before=before.tables if before else None))

    def final_steps(self) -> list[StepStatus]:
        return list(self.status_at(self.run_at(self.ended)).steps.values())

    def _fresh(self) -> RunState:
        return RunState(self.session.folder, "running", began=self.began, is_replayed=True)

    def _steps_at(self, run: RunState) -> dict[str, Recorded]:
        """The journal announces only the steps that the run aimed at; the others stood as it left them."""
        steps = {entry["name"]: Recorded(self.session.workspace, **entry) for entry in run.planned}
        if self._left and not run.is_live:  # this holds what a journal that was cut short has lost
            steps = self._left.copy()
        else:
            steps |= {name: step for name, step in self._left.items() if name not in self._stages}
        for name in run.done.keys() & steps.keys():
            left, key = self._left.get(name), run.done[name]
            steps[name] = left if left and left.key == key else replace(steps[name], key=key)
        return {step.name: step for step in _in_order(list(steps.values()), list(self._left))}

    def _result(self, step: Recorded) -> Result | None:
        if (which := (step.key, step.digest)) not in self._results:
            self._results[which] = step.result
        return self._results[which]

    def _spans(self, milestones: Sequence[Event]) -> list[Span]:
        spans: list[Span] = []
        unended: dict[str, int] = {}
        for event in milestones:
            kind, name = event["event"], event.get("step", "")
            if kind == "step_began":
                unended[name] = len(spans)
                spans.append(Span(name, self._stages.get(name, ""), event["time"], self.ended))
            elif kind in ENDS and name in unended:
                at, problem = unended.pop(name), event.get("problem", "")
                spans[at] = replace(spans[at], ended=event["time"], ending=ENDS[kind], problem=problem)
        return spans


def _run_events(session: Session) -> list[Event]:
    """Return the events in order, with times that never go back, as a clock that is being set may."""
    paths = journals_in(session.folder)
    chunks = 1 + sum(path.stat().st_size for path in paths) // CHUNK_BYTES
    journals = [JournalReader(path, 1 + MOST_PROGRESS // chunks).new_events() for path in paths]
    events = list(heapq.merge(*journals, key=TIME))
    for event, time in zip(events, list(accumulate(map(TIME, events), max)), strict=True):
        event["time"] = time
    return events


def _in_order(steps: Sequence[Recorded], names: Sequence[str]) -> list[Recorded]:
    """Sort steps as in `names`, which orders the rows of tables. Any other stays after the one before it."""
    places, place, ranks = {name: place for place, name in enumerate(names)}, -1, {}
    for step in steps:
        ranks[step.name] = place = places.get(step.name, place)
    return sorted(steps, key=lambda step: ranks[step.name])
