"""How many cores may compute, and work spread over them in a fixed order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from engine.control_groups import core_limits
from engine.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

SCHEDULER_LIMITS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "NCPUS")


def allowed_cores(jobs: int | None = None) -> int:
    """Return `jobs`, held to what the machine, the scheduler and the container allow this process."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}.", "ask for 1 or more, or leave it out to use all cores.")
    limits = [os.cpu_count() or 1, jobs or sys.maxsize]
    limits += [int(value) for name in SCHEDULER_LIMITS if (value := os.getenv(name, "")).isdecimal()]
    if sys.platform == "linux":
        limits += [len(os.sched_getaffinity(0)), *core_limits()]
    return max(1, min(limits))


def claim_cores(jobs: int | None = None) -> int:
    """Return the allowed cores and hold polars to them, which is possible only before its import."""
    cores = allowed_cores(jobs)
    if "polars" not in sys.modules:
        os.environ["POLARS_MAX_THREADS"] = str(cores)
    return cores


def in_order(work: Callable[[Item], Answer], items: Iterable[Item], jobs: int) -> Iterator[Answer]:
    """Yield `work(item)` in the order of the items, with at most `jobs` of them in hand at once."""
    with ThreadPoolExecutor(jobs) as pool:
        pending: deque[Future[Answer]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
