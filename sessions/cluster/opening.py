"""Starting a run's cluster or connecting to it, and leaving it as the run ends."""

import gc
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path

import psutil
from distributed import Client
from distributed.utils import silence_logging_cmgr

from engine.errors import InputError, listed
from sessions.cluster.closed import closed_cluster, private_folder
from sessions.cluster.dispatching import Dispatcher
from sessions.cluster.fleet import Fleet, LocalFleet
from sessions.cluster.settings import ADDRESS, Cluster
from sessions.digests import read_json
from sessions.failures import WithAside
from sessions.sections import StudyFile
from sessions.setup.fitting import peak_memory
from sessions.setup.room import room_at
from sessions.steps import Plan
from sessions.store import DRAFTS
from sessions.workers import Sitting, Workers

LOOPBACK = {"host": "127.0.0.1"}
CORES_EACH = 4
CONNECTING_S = 10
UNPROTECTED = (
    "Note: this cluster has no TLS. Anyone who can reach its scheduler or a worker can run code as the user "
    "who started it, and so read the study's data.\n  Fix: use a tls:// cluster, or --cluster local or slurm."
)


@contextmanager
def hired(
    cluster: Cluster, study: StudyFile, path: Path, sitting: Sitting, plan: Callable[[], Plan]
) -> Iterator[Workers]:
    workspace, peak_of = plan().workspace, lru_cache(1)(partial(peak_memory, study))

    def memory_for(cores: int) -> float:
        return peak_of(plan(), cores)

    with ExitStack() as stack:
        if cluster.kind == "given":
            client, fleet = stack.enter_context(_connected(cluster)), Fleet(cluster.workers or sys.maxsize)
        elif cluster.kind == "local":
            folder = stack.enter_context(private_folder(workspace.results / DRAFTS))
            client = stack.enter_context(closed_cluster(folder, LOOPBACK, LOOPBACK))
            memory = room_at(workspace.folder, study.limits).memory
            most, cores = local_workers(cluster, sitting.cores, memory, memory_for)
            fleet = stack.enter_context(closing(LocalFleet(most, folder, cores)))
        else:
            from sessions.cluster.slurm import SlurmFleet, configured

            network = {"interface": cluster.interface or configured("interface")}
            listening = _listening(network["interface"], configured("scheduler-options") or {})
            folder = stack.enter_context(private_folder(workspace.results / DRAFTS))
            client = stack.enter_context(closed_cluster(folder, listening, network))
            fleet = stack.enter_context(closing(SlurmFleet(cluster, folder, client, memory_for)))
        yield stack.enter_context(closing(Dispatcher(client, fleet, cluster, sitting, workspace, path)))


def local_workers(
    cluster: Cluster, jobs: int, memory: float, memory_for: Callable[[int], float]
) -> tuple[int, int]:
    """Return the most workers on this machine, and the cores of each. Fewer workers get more cores."""
    if not (most := cluster.workers):
        most = max(1, jobs // cluster.cores if cluster.cores else min(jobs, max(2, jobs // CORES_EACH)))
        most = max(1, min(most, int(memory // memory_for(cluster.cores or jobs // most))))
    return most, cluster.cores or max(1, jobs // most)


def _listening(interface: str | None, written: dict[str, object]) -> dict[str, object]:
    """Of the user's options for a scheduler, only those of its address count: others could open it up."""
    options: dict[str, object] = {
        name: written[name] for name in ("host", "interface", "port", "contact_address") if name in written
    }
    if interface and not {"host", "interface"} & options.keys():
        if interface not in (known := psutil.net_if_addrs()):
            raise WithAside(
                f'This machine has no network "{interface}".',
                "check --interface.",
                f"It has {listed(known)}.",
            )
        options["interface"] = interface
    return options


@contextmanager
def _connected(cluster: Cluster) -> Iterator[Client]:
    """A user's own client stays open."""
    with ExitStack() as stack:
        if isinstance(where := cluster.where, str | PathLike):
            address = where if ADDRESS.fullmatch(str(where)) else read_json(Path(where)).get("address")
            if not address:
                raise InputError(
                    "The cluster's file names no scheduler.",
                    "name the file that `dask scheduler --scheduler-file` writes.",
                )
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # it would print its own traces
            with suppress(OSError, TypeError, RuntimeError):  # the last two: TLS on one side only
                where = stack.enter_context(Client(address, timeout=CONNECTING_S, set_as_default=False))
            if not isinstance(where, Client):
                gc.collect()  # left until the program ends, a client that failed would hold that up
                raise WithAside(
                    "The cluster's scheduler does not answer, or refuses this client.",
                    "check that it runs. For tls://, Dask's configuration must name the credentials, under "
                    "distributed.comm.tls.",
                    f"It was sought at {address}.",
                )
        assert isinstance(where, Client)
        if where.asynchronous or not where.scheduler:
            raise InputError("The client is closed or asynchronous.", "pass an open, ordinary Client.")
        if not str(where.scheduler.address).startswith(("tls://", "inproc://")):
            logging.getLogger("tiescope").warning(UNPROTECTED)
        yield where
