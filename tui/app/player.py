"""A replay: a clock that can be paused, sped up and moved, over a session's timeline."""

import time
from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING

from sessions.following import RunState

if TYPE_CHECKING:
    from sessions.history.past import Session
    from sessions.history.timeline import Timeline
    from sessions.status import Status

SPEEDS = (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
PLAYS_IN_S = 90
SCRUBS = 50


class Player:
    """`moment` reads files, and is called away from the app's thread. Nothing moves before its first call."""

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.timeline: Timeline | None = None
        self.speed: float = 1
        self._mark: tuple[float, float | None] = 0, None
        """A time in the run, and while playing, the reading of our own clock at that time."""
        self._last: tuple[object, Status | None] = None, None

    @property
    def now(self) -> float:
        now, since = self._mark
        if since is None or not self.timeline:
            return now
        return min(self.timeline.ended, now + (time.monotonic() - since) * self.speed)

    @property
    def is_playing(self) -> bool:
        return self.timeline is not None and self._mark[1] is not None and self.now < self.timeline.ended

    def moment(self) -> "tuple[RunState, Status]":
        from sessions.history.timeline import Timeline

        timeline = self.timeline or Timeline(self.session)
        run = timeline.run_at(self.now if self.timeline else timeline.began)
        stamp, status = self._last
        if status is None or stamp != (run.changes, run.state):
            status = timeline.status_at(run, status)
            self._last = (run.changes, run.state), status
        if not self.timeline:
            enough = max(1, (timeline.ended - timeline.began) / PLAYS_IN_S)
            self.speed = next((speed for speed in SPEEDS if speed >= enough), SPEEDS[-1])
            self._mark, self.timeline = (timeline.began, time.monotonic()), timeline
        return run, status

    def play(self) -> None:
        """Play or pause; at the end, play again from the start."""
        if self.is_playing:
            self._mark = self.now, None
        elif self.timeline:
            self._mark = (
                self.timeline.began if self.now >= self.timeline.ended else self.now,
                time.monotonic(),
            )

    def change_speed(self, step: int) -> None:
        self._mark = self.now, time.monotonic() if self.is_playing else None
        self.speed = SPEEDS[max(0, min(len(SPEEDS) - 1, SPEEDS.index(self.speed) + step))]

    def seek(self, now: float) -> None:
        """Go to a time, and pause there."""
        if self.timeline:
            self._mark = max(self.timeline.began, min(self.timeline.ended, now)), None

    def scrub(self, step: int) -> None:
        if self.timeline:
            self.seek(self.now + step * (self.timeline.ended - self.timeline.began) / SCRUBS)

    def jump(self, steps: int) -> None:
        """Go to the beginning of an earlier or later step; past the first and last are the run's own ends."""
        if timeline := self.timeline:
            stops = sorted({timeline.began, *(span.began for span in timeline.spans), timeline.ended})
            here = bisect_right(stops, self.now) - 1 if steps > 0 else bisect_left(stops, self.now)
            self.seek(stops[max(0, min(len(stops) - 1, here + steps))])
