"""The course of a run: each step that it will compute, with the process's memory and the disk by then."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from pathlib import Path

from sessions.checkpoints import interval_s, saved_seconds
from sessions.eviction import Evictor, running_order
from sessions.sections import StudyFile
from sessions.setup.costs import MB, MODELS, NUMBA, SMALL_SECONDS, TORCH, Cost, Costs
from sessions.setup.machine import Speeds
from sessions.setup.sizes import Sizes
from sessions.setup.step_costs import Foreseen, StepCosts
from sessions.setup.storage import Storage
from sessions.steps import Plan, Step

FASTEST = replace(Speeds(*(0.0 for _ in fields(Speeds))), record=1 / 20e6)
"""For a forecast without a trial. Only the import's disk depends on time, and it is no quicker than this."""
BARE_BYTES = 170 * MB
"""A process that has read a study, with polars, numpy and pyarrow."""
LIBRARIES = {NUMBA: (130 * MB, 0.15), TORCH: (210 * MB, 0.45), MODELS: (210 * MB, 0.4)}
"""Their memory, which stays once a step has loaded them, and their share of the time to load all."""
COMPILER_BYTES = 100 * MB
MOST_KEPT_BYTES, KEPT_SECONDS = 700 * MB, 5
"""polars keeps freed memory for later use, and gives half of it back in about so long."""
LEAST_LEFT = 0.05
"""Of a step that has a checkpoint, however long it has already taken."""
COMPILING = {
    "network.building": 40,
    "network.contacts": 15,
    "embedding.training": 120,
    "embedding.line_training": 100,
    "embedding.walks": 10,
    "explanation.utility": 25,
    "explanation.differences": 30,
    "prediction.tree_shap": 25,
    "regions.aggregation": 10,
    "communities.louvain": 60,
}
"""The time to compile a module's kernels and those that they call, in small kernels."""


@dataclass(frozen=True)
class Moment:
    """One step of a run."""

    name: str
    stage: str
    step: Step | None
    """None if a choice has yet to bring it."""
    seconds: float
    compiling: float
    """Those of the seconds that only the first run on a computer takes."""
    memory: float
    """The whole process's, at its peak."""
    needed: float
    """The memory without which it cannot run."""
    disk: float
    """The most that the run has by then added to the workspace, or adds during it."""


def costs_at(speeds: Speeds, sizes: Sizes, cores: int) -> Costs:
    return Costs(speeds, cores, max(interval_s(), SMALL_SECONDS), sizes.regions, sizes.are_least)


def to_compute(plan: Plan, steps: Sequence[Step]) -> list[Step]:
    """Return those of the steps that have work, with the evicted ones that must come back for them."""
    coming = set(filter(Evictor(plan).is_wanting, steps))
    for step in reversed(plan.steps.values()):
        if step in coming:
            read = (output for output in step.reads if output.bulky and output.step.result)
            coming.update(output.step for output in read if output.is_evicted)
    return running_order([step for step in plan.steps.values() if step in coming])


class _Process:
    """What a process keeps from one step to the next: libraries, kernels, and memory that it has freed."""

    def __init__(self, speeds: Speeds) -> None:
        self._speeds, self._libraries, self._kernels = speeds, set[str](), set[str]()
        self._has_compiled, self._freed = False, 0.0

    def load(self, cost: Cost) -> float:
        """Return the seconds that it takes to load the libraries."""
        new = set(cost.libraries) - self._libraries
        self._libraries |= new
        return self._speeds.loading * sum(LIBRARIES[library][1] for library in new)

    def compile(self, cost: Cost) -> float:
        new = set(cost.kernels) - self._kernels if self._speeds.compiling else set()
        self._kernels |= new
        fresh = [module for module in new if not is_compiled(module)]
        self._has_compiled |= bool(fresh)
        return self._speeds.compiling * sum(COMPILING[module] for module in fresh)

    def peak(self, cost: Cost) -> float:
        libraries = sum(LIBRARIES[library][0] for library in self._libraries)
        left = self._freed / (1 + cost.seconds / KEPT_SECONDS)
        own = cost.memory + max(0, left - cost.kept)
        self._freed = max(left, min(cost.kept, MOST_KEPT_BYTES))
        return BARE_BYTES + libraries + COMPILER_BYTES * self._has_compiled + own


def forecast(
    study: StudyFile,
    plan: Plan,
    coming: Sequence[Step],
    sizes: Sizes,
    speeds: Speeds,
    cores: int,
    free: Collection[Step] = (),
) -> list[Moment]:
    """Follow a new process through the `coming` steps. Those that are `free` cost nothing."""
    costs = StepCosts(study, plan, sizes, costs_at(speeds, sizes, cores))
    storage, process = Storage(plan, coming, least=sizes.are_least), _Process(speeds)
    checked, moments = set[object](coming), []
    for foreseen in _foreseen(costs, plan, coming, free):
        cost, step = foreseen.cost, foreseen.step
        seconds = cost.seconds + process.load(cost) + (compiling := process.compile(cost))
        if speeds.byte:  # a result is written, and then read for its digest
            seconds += speeds.byte * (2 * cost.disk + (_bytes_to_check(step, checked) if step else 0))
        seconds = max(seconds - _seconds_saved(step), LEAST_LEFT * seconds)
        peaks = process.peak(cost), cost.needed, storage.run(foreseen)
        moments.append(Moment(foreseen.name, foreseen.stage, step, seconds, compiling, *peaks))
    return moments


def _foreseen(
    costs: StepCosts, plan: Plan, coming: Sequence[Step], free: Collection[Step]
) -> Iterator[Foreseen]:
    named = set(plan.steps) - {step.name for step in coming if step.awaits}
    for step in coming:
        nothing = Foreseen(step.name, step.stage, Cost(0, disk=0), step)
        for foreseen in [nothing] if step in free else costs.foresee(step):
            if foreseen.step or foreseen.name not in named:
                named.add(foreseen.name)
                yield foreseen


def is_compiled(module: str) -> bool:
    """Return whether numba has kept a kernel of this module of `engine`."""
    from numba.core.caching import FunctionCache

    found = find_spec(f"engine.{module}")
    assert found is not None
    source = Path(str(found.origin))

    def placeholder() -> None:
        """Numba chooses the folder of its cache by a function's file."""

    placeholder.__code__ = placeholder.__code__.replace(co_filename=str(source))
    try:
        kept = Path(FunctionCache(placeholder).cache_path).glob(f"{source.stem}.*.nbi")
    except RuntimeError:  # no folder is writable
        return False
    return any(kept)


def _bytes_to_check(step: Step, checked: set[object]) -> int:
    """A process reads each stored file once for its digest, and an input if it is new or has changed."""
    files = set(filter(step.workspace.inputs.is_deferred, step.files))
    for output in step.reads:
        if output.step not in checked and (result := output.step.result):
            files.update(result.folder / name for name in output.files or result.digests)
    unread = [file for file in files if file not in checked and file.exists()]
    checked.update(files)
    return sum(file.stat().st_size for file in unread)


def _seconds_saved(step: Step | None) -> float:
    return saved_seconds(step.workspace.checkpoints, step.key) if step and step.ready else 0
