"""Computing one step: from sources that are checked before and after, with checkpoints, into the store."""

import ctypes
import gc
import sys
from collections.abc import Callable, Mapping

from threadpoolctl import threadpool_limits

from engine.errors import InputError
from engine.progress import Progress
from sessions.checkpoints import StoredCheckpoints  # loads BLAS, so that the limit on threads reaches it
from sessions.curves import extend
from sessions.digests import Stamp, changed_during_run
from sessions.gpu import gpu_record
from sessions.steps import Job, Step


def compute(
    step: Step,
    cores: int,
    report: Progress,
    *,
    noted: Mapping[str, object] | None = None,
    may_stop: Callable[[], None] = lambda: None,
    resumed: Callable[[float], None] = lambda _: None,
) -> float:
    """Store a step's result in a workspace that is held, and return the seconds that it took.

    `may_stop` is called often, and raises to stop. `resumed` is told the seconds of work in a checkpoint.
    `noted` goes into the record of the result.
    """
    assert step.call is not None
    workspace = step.workspace

    def heed(done: float, total: float, /, **measures: float) -> None:
        may_stop()
        workspace.lease.check()

    def progress(done: float, total: float, /, **measures: float) -> None:
        heed(done, total)
        extend(checkpoints.curves, done / (total or 1), measures)
        report(done, total, **measures)

    def confirm_sources() -> list[Stamp]:
        workspace.lease.renew()
        for output in step.reads:
            output.check(heed)
        return [workspace.inputs.confirm(file) for file in step.files]

    def guard() -> None:
        """Raise if what the step has worked out so far cannot be trusted, or may not be stored."""
        for file, before, now in zip(step.files, stamps, confirm_sources(), strict=True):
            if before != now:  # it has its old contents again, but may have had others
                raise changed_during_run(file)

    key, stamps = step.key, confirm_sources()
    with (
        StoredCheckpoints(workspace.checkpoints, key, cores, guard) as checkpoints,
        workspace.draft() as folder,
    ):
        if checkpoints.is_saved:
            resumed(checkpoints.seconds)
        try:
            with threadpool_limits(cores):
                step.call.task.function(Job(folder, cores, progress, checkpoints), **step.call.arguments)
        except Exception:
            try:
                guard()
            except InputError as likelier_cause:
                raise likelier_cause from None  # the first error may quote data
            raise
        guard()
        gc.collect(1)  # Windows cannot rename a folder with a file that is still mapped
        seconds = checkpoints.seconds
        record = step.recipe | {"seconds": seconds, "cores": cores, "session": None, **(noted or {})}
        record |= gpu_record(step)
        workspace.keep(folder, key, record, checkpoints.curves, heed)
    _give_back_memory()
    return seconds


def _give_back_memory() -> None:
    """glibc keeps what a step's threads have freed, and it would count towards the next step's peak."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
