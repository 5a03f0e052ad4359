"""An open study: where it stands, what its run is doing, and the worker that the workbench starts."""

import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError
from sessions.failures import Failure, failure_of
from sessions.following import Follower, RunState
from sessions.history.user_journal import Recorder
from sessions.places import workspace_beside
from sessions.pulse import ask_to_stop
from sessions.store import Workspace
from tui.app.worker import Worker

if TYPE_CHECKING:
    from sessions.status import Status

REST_BETWEEN_PLANS = 3
"""Planning thousands of steps takes a while, so it gets at most a quarter of the time."""
COMPUTING = ("run", "export")


class Desk:
    """`status` and `follow` read files, and are called away from the app's thread."""

    def __init__(
        self, study: Path, workspace: Path | None = None, jobs: int | None = None, cluster: Sequence[str] = ()
    ) -> None:
        """`cluster` has the options that put its runs on one."""
        self._cluster = cluster
        self.study, self._named_workspace, self._jobs = study, workspace, jobs
        self.workspace = Workspace(workspace or workspace_beside(study), study=study)
        self.recorder = Recorder()
        self._follower = Follower(self.workspace)
        self._worker: Worker | None = None
        self._session: Path | None = None
        self._session_at_start: Path | None = None
        self._status: Status | None = None
        self._seen: object = None
        self._rest_until = 0.0

    def follow(self) -> RunState:
        try:
            run = self._follower.poll()
        except OSError:  # the workspace was removed, or its share is away: start afresh
            self._follower, run = Follower(self.workspace), RunState()
        self._session = run.session
        if not self.is_starting:  # starting a run goes with that run's session
            self.write_record()
        return run

    def write_record(self) -> None:
        """What the user does goes with the session that is the newest then, or else with the first."""
        if self._session:
            self.recorder.write_to(self._session)

    def look_again(self) -> None:
        """Have `status` answer even if nothing has changed."""
        self._seen, self._rest_until = None, 0.0

    def status(self, run: RunState) -> "Status | Failure | None":
        """Return where the study stands, or None if nothing has changed since the last call."""
        if time.monotonic() < self._rest_until or self._stamp(run) == self._seen:
            return None
        from sessions.planning import check_headers, make_plan
        from sessions.status import status_of
        from sessions.study_file import read_study

        began, self._seen = time.monotonic(), self._stamp(run)
        try:
            study = read_study(self.study)[0]
            check_headers(study)
            plan = make_plan(study, Workspace(self.workspace.folder, study=self.study))
            self._status = status_of(plan, study.export, self._status)
        except (InputError, OSError) as error:
            self._seen = None  # the fix may be in any file, so look again
            return failure_of(error)
        finally:
            self._rest_until = time.monotonic() + REST_BETWEEN_PLANS * min(time.monotonic() - began, 5)
        return self._status

    def command(self, verb: str, *more: str) -> str:
        words = ["tiescope", *self._arguments(verb, more)]
        return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)

    @property
    def is_starting(self) -> bool:
        """Whether a worker has been started that has not yet begun its session."""
        return self._worker is not None and self._session == self._session_at_start

    def start(self, more: Sequence[str]) -> None:
        """Start a run that outlives this terminal."""
        self._worker, self._session_at_start = self.worker("run", *more, "--keep-going"), self._session

    def worker(self, verb: str, *more: str) -> Worker:
        return Worker(self._arguments(verb, more), self.workspace.folder)

    def false_start(self) -> str | None:
        """Forget a worker that has ended, and return why if it never began a session."""
        if not self._worker or not (ended := self._worker.ended()):
            return None
        self._worker = None
        if self.workspace.newest_session() != self._session_at_start:
            return None
        return ended.error or f"It ended with status {ended.status}. To see why, run: {self.command('run')}"

    def stop(self, run: RunState) -> None:
        if run.is_live and run.session:
            ask_to_stop(run.session)
        elif self._worker:  # it has not begun a session yet
            self._worker.stop()

    def _arguments(self, verb: str, more: Sequence[str]) -> list[str]:
        workspace = ["--workspace", str(self._named_workspace)] if self._named_workspace else []
        jobs = ["--jobs", str(self._jobs)] if self._jobs and verb in COMPUTING else []
        return [verb, str(self.study), *more, *workspace, *jobs, *(self._cluster if verb == "run" else ())]

    def _stamp(self, run: RunState) -> object:
        """Folders count too: a pattern may match a new file, and results may be deleted."""
        files = [self.study, *(self._status.inputs if self._status else ())]
        times = []
        for path in dict.fromkeys([*files, *(file.parent for file in files), self.workspace.results]):
            with suppress(OSError):
                times.append((path, path.stat().st_mtime_ns))
        return run.session, run.changes, times
