"""Which steps fit beside those that are running, so that a run that fits without a cluster fits on one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sessions.gpu import uses_gpu
from sessions.sections import StudyFile
from sessions.setup.fitting import MARGIN
from sessions.setup.forecast import BARE_BYTES, FASTEST, costs_at, forecast, to_compute
from sessions.setup.room import room_at, size
from sessions.setup.sizes import sizes_of, task_of
from sessions.setup.step_costs import StepCosts
from sessions.steps import Plan, Step

SLOW = replace(FASTEST, token=1e-7, record=1e-6)
"""So that the checkpoints of long steps count: one worker's may take the room of another's result."""


class SideBySide:
    """It goes by the likely sizes and not the least, for caution here only makes a step wait."""

    def __init__(
        self, study: StudyFile, plan: Plan, steps: Sequence[Step], cores: int, *, on_this_machine: bool
    ) -> None:
        sizes, coming = sizes_of(study, plan), to_compute(plan, steps)
        moments = forecast(study, plan, coming, sizes, SLOW, cores)
        self._costs = StepCosts(study, plan, sizes, costs_at(SLOW, sizes, cores))
        self._room, self._on_this_machine = room_at(plan.workspace.outermost, study.limits), on_this_machine
        self._memory = {moment.name: moment.memory for moment in moments}
        self._spare_disk = self._room.disk - max((moment.disk for moment in moments), default=0)
        self._disk_each = max(map(self._disk_held_by, filter(_fills_disk, coming)), default=0)

    def shortage(self, step: Step, running: Collection[Step]) -> str | None:
        """Return what there is too little of to start a step beside these, if anything."""
        room = self._room
        if self._on_this_machine:
            if MARGIN * sum(self._memory.get(one.name, BARE_BYTES) for one in (step, *running)) > room.memory:
                return f"memory: {room.memory_is} {size(room.memory)}"
            if uses_gpu(step) and any(map(uses_gpu, running)):
                return "GPUs: the workers share one"
        # Any running step may keep an embedding on the disk, if only by scoring it.
        if _fills_disk(step) and len(running) * self._disk_each > self._spare_disk:
            return "disk: each worker holds an embedding or a network of its own"
        return None

    def _disk_held_by(self, step: Step) -> float:
        sources = {output.step for output in step.reads if output.bulky}
        own, *read = (next(self._costs.foresee(one)).cost for one in (step, *sources))
        return own.disk + own.scratch + sum(cost.disk for cost in read)


def _fills_disk(step: Step) -> bool:
    return bool(step.bulky) or task_of(step) == "import_ties"
