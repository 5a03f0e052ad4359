"""A worker's own process: it plans from the session's copy of the study, and computes steps."""

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from importlib import metadata
from logging.handlers import BufferingHandler
from pathlib import Path
from platform import python_version
from uuid import uuid4

from engine.errors import InputError
from sessions.cluster.orders import WORKER, Order, Reply, once_visible
from sessions.digests import changed_during_run, read_json
from sessions.failures import failure_of
from sessions.journal import Journal
from sessions.lease import BEAT_S, SILENCE_S, Busy, Lease, Permit, is_running
from sessions.planning import make_plan
from sessions.processor import this_machine
from sessions.session import INPUTS, RECORD, recorded_steps, study_as_run
from sessions.steps import Plan, Step, version_of
from sessions.store import DRAFTS, LEASE, Damaged, Workspace
from sessions.study_file import parse_study
from sessions.workers import Sitting, compute_for

FOLDER_PATIENCE_S, RESULTS_PATIENCE_S = 2, 30
SAME_PATHS = "give every worker the study's folder, its inputs and its workspace, under the same paths."


class Unfit(InputError):
    """This worker can compute no step of the run."""


def serve(cores: int, parent: int) -> None:
    """Answer each order on standard input with a reply, until the run or the process `parent` is gone."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for a reply
    logging.getLogger("tiescope").addHandler(notes := BufferingHandler(sys.maxsize))
    server = _Server(cores)
    threading.Thread(target=server.watch, args=[parent], daemon=True).start()
    print("ready", file=replies)
    for line in sys.stdin:
        reply = server.answer(Order(**json.loads(line)))
        reply = replace(reply, notes=[record.getMessage() for record in notes.buffer])
        notes.flush()
        print(json.dumps(asdict(reply)), file=replies)


class _Shared(Workspace):
    """A workspace as a worker writes in it."""

    lease: Permit

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """It lies in the permit's folder and goes with it, so nothing is stored without the permit."""
        (folder := self.lease.folder / uuid4().hex[:12]).mkdir()
        yield folder


class _Server:
    def __init__(self, cores: int) -> None:
        self._cores, self._writer = cores, WORKER + uuid4().hex[:8]
        self._run: tuple[Lease, str] | None = None
        self._permit: Permit | None = None
        self._planner: _Planner | None = None

    def watch(self, parent: int) -> None:
        """End this process as a kill would, which a workspace survives, when its work is no longer wanted."""
        since = int(time.time())
        while is_running(parent, since):
            permit = self._permit
            with suppress(OSError):  # a share may be away for a while
                is_revoked = permit is not None and not permit.beat() and permit is self._permit
                if is_revoked or (self._run and self._run[0].silence_of(self._run[1]) >= SILENCE_S):
                    break
            time.sleep(BEAT_S)
        os._exit(1)

    def answer(self, order: Order) -> Reply:
        try:
            return self._compute(order)
        except Busy:
            return Reply("interrupted", "Its worker had lost touch with the run.", "run again.")
        except Unfit as error:
            return Reply("unfit", error.problem, error.fix)
        except InputError as error:
            return Reply("damaged" if isinstance(error, Damaged) else "refused", error.problem, error.fix)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in polars is no Exception
            failure = failure_of(error)
            return Reply("failed", failure.problem, failure.fix, failure.trace)
        finally:
            self._permit = None

    def _compute(self, order: Order) -> Reply:
        self._run = self._run or (Lease(Path(order.workspace, LEASE)), order.holder)
        self._planner = planner = self._planner or _Planner(order)
        permit = Permit(planner.workspace.results / DRAFTS / order.permit, *self._run)
        permit.take()
        self._permit = planner.workspace.lease = permit
        if not (step := planner.step(order)):
            return Reply(
                "interrupted",
                "Its worker does not find the results that it reads, or plans it otherwise than the run.",
                f"install the same tiescope everywhere, and {SAME_PATHS}",
            )
        journal = Journal(planner.session, writer=self._writer)
        journal.behind_s = order.behind_s
        seconds = compute_for(
            Sitting(planner.session, journal, self._cores, permit.check), step, machine=this_machine()
        )
        stored = planner.workspace.recorded(step.key)
        return Reply("done", seconds=seconds, digest=stored.digest if stored else "")


class _Planner:
    """Keeps its plan from step to step, and with it which large files it has found sound."""

    def __init__(self, order: Order) -> None:
        folder, path = Path(order.workspace), Path(order.study)
        self.session = folder / "sessions" / order.session
        if not once_visible((self.session / RECORD).exists, self.session.parent, FOLDER_PATIENCE_S):
            raise Unfit("A worker cannot see this run's session in the workspace.", SAME_PATHS)
        self._check_versions()
        try:
            self._study = parse_study(study_as_run(self.session), path)
            self.workspace = _Shared(folder, defer_large=True, study=path)
        except (InputError, OSError) as error:
            raise Unfit(f"A worker cannot open the study. {failure_of(error).problem}", SAME_PATHS) from None
        self._plan = Plan(self.workspace)

    def step(self, order: Order) -> Step | None:
        """Return the step, if this worker comes to the same key for it."""
        return self._planned(order) or once_visible(
            lambda: self._planned_anew(order), self.workspace.results, RESULTS_PATIENCE_S
        )

    def _planned(self, order: Order) -> Step | None:
        step = self._plan.steps.get(order.step)
        return step if step and step.ready and step.key == order.key else None

    def _planned_anew(self, order: Order) -> Step | None:
        self._check_versions()  # a choice may have brought in other libraries
        inputs, digests = self.workspace.inputs, set(read_json(self.session / INPUTS).values())
        begun = {
            order.step,
            *(step.name for step in recorded_steps(self.workspace, self.session) if step.key),
        }
        while True:
            self._plan = make_plan(self._study, self.workspace)
            if found := self._planned(order):
                return found
            files = [file for step in self._plan.steps.values() if step.name in begun for file in step.files]
            had_deferred = any(map(inputs.is_deferred, files))  # their stamps may differ between machines
            if changed := [file for file in files if inputs.of(file) not in digests]:
                raise changed_during_run(changed[0])
            if not had_deferred:
                return None

    def _check_versions(self) -> None:
        wanted = read_json(self.session / RECORD).get("versions", {})
        differences = [
            f"{name} {here} in place of {version}"
            for name, version in wanted.items()
            if (here := _installed(name)) != version
        ]
        if differences:
            raise Unfit(
                f"A worker has other versions than this run: {', '.join(differences)}.",
                "start the workers in the same Python environment as the run.",
            )


def _installed(name: str) -> str:
    try:
        return python_version() if name == "python" else version_of(name)
    except metadata.PackageNotFoundError:
        return "absent"
