"""The course of a run: each step that it will compute, with the process's memory and the disk by then."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from pathlib import Path

from sessions.checkpoints import STATE, interval_s
from sessions.digests import read_json
from sessions.eviction import Evictor, running_order
from sessions.sections import StudyFile
from sessions.setup.costs import MB, MODELS, NUMBA, SMALL_SECONDS, TORCH, Costs
from sessions.setup.machine import Speeds
from sessions.setup.sizes import Sizes
from sessions.setup.step_costs import Foreseen, StepCosts
from sessions.setup.storage import Storage
from sessions.steps import Plan, Step

FASTEST = replace(Speeds(*(0.0 for _ in fields(Speeds))), record=1 / 20e6)
"""For a forecast without a trial. Only the import's disk depends on time, and it is no quicker than this."""
BARE_BYTES = 170 * MB
"""A process that has read a study, with polars, numpy and pyarrow."""
LIBRARIES = {NUMBA: (130 * MB, 0.15), TORCH: (210 * MB, 0.45), MODELS: (130 * MB, 0.4)}
"""Their memory, which stays once a step has loaded them, and their share of the time to load all."""
COMPILER_BYTES = 100 * MB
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


def forecast(
    study: StudyFile, plan: Plan, coming: Sequence[Step], sizes: Sizes, speeds: Speeds, cores: int
) -> list[Moment]:
    """Follow a new process through the `coming` steps."""
    storage, held = Storage(plan, coming, least=sizes.are_least), float(BARE_BYTES)
    loaded, compiled, checked = set[str](), set[str](), set[object](coming)
    moments = []
    for foreseen in _foreseen(StepCosts(study, plan, sizes, costs_at(speeds, sizes, cores)), plan, coming):
        cost, step = foreseen.cost, foreseen.step
        seconds, compiling = cost.seconds, 0.0
        for library in set(cost.libraries) - loaded:
            held, seconds = held + LIBRARIES[library][0], seconds + LIBRARIES[library][1] * speeds.loading
        loaded.update(cost.libraries)
        if speeds is not FASTEST:
            fresh = [module for module in set(cost.kernels) - compiled if not is_compiled(module)]
            compiling = speeds.compiling * sum(COMPILING[module] for module in fresh)
            held += COMPILER_BYTES if fresh and "compiler" not in loaded else 0
            loaded.update(["compiler"] if fresh else [])
            compiled.update(cost.kernels)
            # A result is written, and then read for its digest.
            seconds += compiling + speeds.byte * (2 * cost.disk + _bytes_to_check(step, checked))
            seconds = max(seconds - _seconds_saved(step), seconds / 20)
        memory, disk = held + cost.memory, storage.run(foreseen)
        moments.append(
            Moment(foreseen.name, foreseen.stage, step, seconds, compiling, memory, cost.needed, disk)
        )
    return moments


def _foreseen(costs: StepCosts, plan: Plan, coming: Sequence[Step]) -> Iterator[Foreseen]:
    named = set(plan.steps) - {step.name for step in coming if step.awaits}
    for step in coming:
        for foreseen in costs.foresee(step):
            if foreseen.step or foreseen.name not in named:
                named.add(foreseen.name)
                yield foreseen


def is_compiled(module: str) -> bool:
    """Return whether numba has kept a kernel of this module of `engine` since its source last changed."""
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
    return any(index.stat().st_mtime >= source.stat().st_mtime for index in kept)


def _bytes_to_check(step: Step | None, checked: set[object]) -> int:
    """A process reads each stored file once for its digest, and an input if it is new or has changed."""
    total = (
        sum(file.stat().st_size for file in step.files if step.workspace.inputs.is_deferred(file))
        if step
        else 0
    )
    for output in step.reads if step else ():
        if output.step not in checked and (result := output.step.result):
            files = {result.folder / name for name in output.files or result.digests} - checked
            total += _bytes_of(files)
            checked |= files
    return total


def _bytes_of(files: Collection[Path]) -> int:
    return sum(file.stat().st_size for file in files if file.exists())


def _seconds_saved(step: Step | None) -> float:
    states = step.workspace.checkpoints.glob(f"{step.key}.*/{STATE}") if step and step.ready else ()
    return sum(float(read_json(state).get("state", {}).get("seconds", 0)) for state in states)
