"""What the steps still to run will cost, for a study that has been read or for a draft."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from engine.progress import Progress, silent
from sessions.digests import InputDigests
from sessions.planning import make_plan
from sessions.sections import Embeddings, StudyFile
from sessions.setup.costs import NOTHING, Cost, CostModel
from sessions.setup.draft import Draft
from sessions.setup.machine import Room, Speeds
from sessions.setup.sizes import Sizes, counted_sizes, judged_sizes
from sessions.setup.writing import study_of
from sessions.steps import STAGES, Plan, Step
from sessions.store import Workspace
from sessions.study import Study
from sessions.study_file import read_study
from sessions.tables import Tables

MOST_LINES = 30
SLOWER, FASTER = 2.0, 0.5
"""The range around an estimate of time. Sizes that are only judged widen it by the factor below."""
UNCOUNTED = 1.2
MARGIN = 1.25
"""On memory and disk."""


@dataclass(frozen=True)
class Need:
    """What one step needs, or some together."""

    name: str
    steps: int
    seconds: tuple[float, float]
    memory: float
    disk: float

    def lacks(self, room: Room) -> list[str]:
        return [name for name in ("memory", "disk") if getattr(self, name) > getattr(room, name)]


@dataclass(frozen=True)
class Estimate:
    lines: list[Need]
    """A line for each step, or for like steps together where there are many."""
    stages: list[Need]
    total: Need
    embeddings: int


class _Unread(InputDigests):
    """Planning a draft must not wait for the digest of a file of a hundred gigabytes."""

    def of(self, file: Path, progress: Progress = silent) -> str:
        return ""


def estimate_study(study: Study, speeds: Speeds) -> Estimate:
    """Estimate what is left of a study whose stage "network" has run."""
    written = read_study(study.path)[0]
    plan = make_plan(written, Workspace(study.workspace))
    return _estimate(written, plan, counted_sizes(written, Tables(plan.steps.values())), speeds)


def estimate_draft(draft: Draft, preset: str, folder: Path, speeds: Speeds) -> Estimate:
    """Estimate a whole run. No more of any file is read than its header, and nothing is written."""
    study, nowhere = study_of(replace(draft, preset=preset), folder), Workspace(folder / uuid4().hex)
    # A run finds out that the respondents are not in a network with its own persons, and does not embed it.
    linked = [name for name, network in study.tie_networks.items() if not network.persons]
    if study.outcomes and linked:
        study = study.model_copy(update={"embeddings": [Embeddings(networks=linked)]})
    nowhere.inputs = _Unread(nowhere.results / "inputs.json")
    return _estimate(study, make_plan(study, nowhere), judged_sizes(draft), speeds)


def _estimate(study: StudyFile, plan: Plan, sizes: Sizes, speeds: Speeds) -> Estimate:
    model = CostModel(study, sizes, speeds)
    costs = {step: model.of(step) for step in plan.steps.values()}
    left = sorted((step for step in costs if not step.result), key=lambda step: STAGES.index(step.stage))
    doubt = 1 if sizes.counted else UNCOUNTED

    def need(name: str, steps: list[Step], more: Cost = NOTHING) -> Need:
        cost = sum((costs[step] for step in steps), more)
        seconds = cost.seconds * FASTER / doubt, cost.seconds * SLOWER * doubt
        return Need(name, len(steps), seconds, cost.memory * MARGIN, (cost.disk + cost.scratch) * MARGIN)

    def grouped(name_of: Callable[[Step], str]) -> dict[str, list[Step]]:
        groups: dict[str, list[Step]] = {}
        for step in left:
            groups.setdefault(name_of(step), []).append(step)
        return groups

    by_stage = grouped(lambda step: step.stage)
    finer = (grouped(lambda step: step.name), grouped(_kind))
    groups = next((groups for groups in finer if len(groups) <= MOST_LINES), by_stage)
    return Estimate(
        [need(steps[0].name if len(steps) == 1 else name, steps) for name, steps in groups.items()],
        [need(stage, steps) for stage, steps in by_stage.items()],
        need("in all", left, Cost(speeds.loading, 0, 0) if left else NOTHING),
        sum("embeddings" in step.tables for step in costs),
    )


def _kind(step: Step) -> str:
    """Return what like steps are called together: by their verb, and predictions by outcome and estimator."""
    if step.stage == "predict" and "estimator" in step.labels:
        return f"predict {step.labels['outcome']}: {step.labels['estimator']}"
    verb = step.name.split()[0]
    return verb if step.stage in ("embed", "dine", "predict") else step.stage
