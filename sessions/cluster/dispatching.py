"""The run's side of a cluster: it gives each free worker a step, and hears how that ended."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client, Future

from engine.errors import InputError
from sessions.checkpoints import saved_seconds
from sessions.cluster.fleet import Fleet
from sessions.cluster.orders import WORKER, Reply, once_visible
from sessions.cluster.relay import relay
from sessions.cluster.settings import Cluster
from sessions.failures import Failed, Failure, Interrupted
from sessions.history.reading import SessionReader
from sessions.lease import BEAT_S, Permit
from sessions.session import record_inputs
from sessions.steps import Step
from sessions.store import DRAFTS, Damaged, Workspace
from sessions.workers import Outcome, Sitting

LOOK_EVERY_S = 0.5
RESULT_PATIENCE_S = 90
MOST_TRIES = 3
"""Of a step that is interrupted each time before it saves a newer checkpoint."""
MORE_ROOM = (
    "give each worker more memory (--memory, or fewer --workers on one machine) or more time (--time). "
    "Finished steps are kept."
)
LOST = Reply("interrupted", "Its worker was killed or cancelled, or ran out of time.", MORE_ROOM)


@dataclass(frozen=True)
class _Errand:
    step: Step
    permit: Path
    future: "Future[dict[str, Any]]"


class Dispatcher:
    """A worker has one step at a time. Each goes to a named worker, so Dask repeats none by itself."""

    def __init__(
        self,
        client: Client,
        fleet: Fleet,
        cluster: Cluster,
        sitting: Sitting,
        workspace: Workspace,
        study: Path,
    ) -> None:
        self._client, self._fleet, self._cluster = client, fleet, cluster
        self._sitting, self._workspace, self._study = sitting, workspace, study
        self._workers: dict[str, dict[str, Any]] = {}
        self._errands: dict[str, _Errand] = {}
        """Both go by the worker's address."""
        self._tries: dict[str, tuple[int, float]] = {}
        self._journals = SessionReader(sitting.session, f"{WORKER}*")
        self._woken = threading.Event()
        self._told: dict[str, object] = {}
        self._last_staffed = time.monotonic()

    def close(self) -> None:
        """Take back every permit, so that nothing more is stored. The steps then end by themselves."""
        for errand in self._errands.values():
            Permit.revoke(errand.permit)

    def has_room(self) -> bool:
        return len(self._errands) < self._fleet.most and any(self._free())

    def _free(self) -> Iterator[str]:
        for address, worker in self._workers.items():
            if address not in self._errands and self._fleet.suits(str(worker["name"])):
                yield address

    def start(self, step: Step) -> None:
        workspace, address = self._workspace, next(self._free())
        if step.files:
            record_inputs(self._sitting.session, workspace)
        holder, permit = workspace.lease.holder(), workspace.results / DRAFTS / uuid4().hex[:12]
        Permit.offer(permit)
        order = {
            "study": os.path.abspath(self._study),  # noqa: PTH100  (links must stay as the user wrote them)
            "workspace": os.path.abspath(workspace.folder),  # noqa: PTH100
            "session": self._sitting.session.name,
            "step": step.name,
            "key": step.key,
            "holder": holder,
            "permit": permit.name,
        }
        cores = self._cluster.cores or self._workers[address]["nthreads"]
        future = self._client.submit(
            relay(), order, cores, time.time(), key=f"tiescope-{permit.name}", workers=[address]
        )
        self._errands[address] = _Errand(step, permit, future)
        future.add_done_callback(lambda _: self._woken.set())

    def next_ended(self, waiting: Iterator[Step]) -> tuple[Step, Outcome] | None:
        more, had_room = len(list(islice(waiting, self._fleet.most))), self.has_room()
        while True:
            self._woken.clear()
            self._sitting.may_stop()
            self._workspace.lease.check()
            self._count_workers()
            over = [
                a for a, errand in self._errands.items() if errand.future.done() or a not in self._workers
            ]
            with suppress(OSError):  # progress is not worth ending a run for
                for event in self._journals.new_events():
                    self._sitting.journal.tell(event)
            if over:
                return self._ended(over[0])
            self._tend(more)
            if self.has_room() and not had_room:
                return None
            self._woken.wait(LOOK_EVERY_S)

    def _count_workers(self) -> None:
        if self._client.status != "running" or not (scheduler := self._client.scheduler):
            raise InputError(
                "The connection to the cluster's scheduler was lost.",
                "start the cluster again, and then the run. Finished steps are kept.",
            )
        with suppress(OSError):
            self._workers = self._client.sync(scheduler.identity, n_workers=-1)["workers"]

    def _tend(self, waiting: int) -> None:
        names = {address: str(worker["name"]) for address, worker in self._workers.items()}
        awaited, why = self._fleet.tend(set(names.values()), {names[a] for a in self._errands}, waiting)
        if (state := {"ready": len(names), "awaited": awaited, "why": why}) != self._told:
            self._told = state
            self._sitting.journal.write("workers", **state)
        if names:
            self._last_staffed = time.monotonic()
        elif self._cluster.wait and time.monotonic() - self._last_staffed > 60 * self._cluster.wait:
            raise InputError(
                f"No worker has come for {self._cluster.wait:g} minutes{f' ({why})' if why else ''}.",
                "wait longer with --wait, or ask for less. Finished steps are kept.",
            )

    def _ended(self, address: str) -> tuple[Step, Outcome]:
        errand = self._errands.pop(address)
        Permit.revoke(errand.permit)
        answer: dict[str, Any] = {}
        if errand.future.status == "finished":
            with suppress(Exception):  # its worker may go at this very moment
                answer = errand.future.result(timeout=RESULT_PATIENCE_S)
        errand.future.release()
        if "reply" not in answer:
            time.sleep(2 * BEAT_S)  # for its worker to go too, or a process left behind to end
            self._count_workers()
        reply = _reply_in(answer)
        if reply.ending == "unfit":
            raise InputError(reply.problem, reply.fix)
        for note in reply.notes:
            logging.getLogger("tiescope").warning("%s", note)
        return errand.step, partial(self._outcome, errand.step, reply)

    def _outcome(self, step: Step, reply: Reply) -> float:
        if reply.ending == "done":
            if once_visible(partial(self._shows, step, reply), self._workspace.results, RESULT_PATIENCE_S):
                return reply.seconds
            raise InputError(
                f'The result that a worker stored for "{step.name}" does not show on this machine.',
                "put the workspace on a disk that the run and all its workers share.",
            )
        if reply.ending in ("damaged", "refused"):
            raise (Damaged if reply.ending == "damaged" else InputError)(reply.problem, reply.fix)
        failure = Failure(reply.problem, reply.fix, tuple(reply.trace))
        if reply.ending == "failed":
            raise Failed(failure)
        saved = saved_seconds(self._workspace.checkpoints, step.key)
        tries, saved_before = self._tries.get(step.key, (0, saved))
        self._tries[step.key] = (tries := 1 if saved > saved_before else tries + 1), saved
        if tries < MOST_TRIES:
            raise Interrupted(failure)
        raise Failed(Failure(f"{reply.problem} It got no further in {tries} tries.", reply.fix))

    def _shows(self, step: Step, reply: Reply) -> bool:
        """An evicted result has been there all along, so the seconds must be the new ones too."""
        found = self._workspace.find(step.key)
        return found is not None and (found.digest, found.seconds) == (reply.digest, reply.seconds)


def _reply_in(answer: dict[str, Any]) -> Reply:
    if "reply" in answer:
        return Reply(**answer["reply"])
    if not answer:
        return LOST
    status = answer["status"]
    how = f"status {status}" if status >= 0 else f"signal {-status}"
    if answer["began"] or status < 0:
        return Reply("interrupted", f"The process that computed it ended with {how}.", MORE_ROOM)
    return Reply(
        "unfit",
        f"tiescope does not start on a worker: it ends with {how}.",
        "give the workers the Python environment of the run; try `python -m tiescope --version` there.",
    )
