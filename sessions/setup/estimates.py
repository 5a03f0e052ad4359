"""What the steps still to run will cost, for a study or for a draft, by step and by stage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from engine.progress import Progress, silent
from sessions.digests import InputDigests
from sessions.planning import make_plan
from sessions.sections import Embeddings, StudyFile
from sessions.setup.draft import Draft
from sessions.setup.draft_sizes import sizes_of_draft
from sessions.setup.forecast import Moment, forecast, to_compute
from sessions.setup.machine import Speeds
from sessions.setup.room import Room
from sessions.setup.sizes import Sizes, sizes_of
from sessions.setup.writing import study_of
from sessions.steps import STAGES, Plan
from sessions.store import Workspace
from sessions.study import Study
from sessions.study_file import read_study

MOST_LINES = 30


@dataclass(frozen=True)
class Need:
    """What one step needs, or some together."""

    name: str
    steps: int
    seconds: float
    memory: float
    disk: float
    """The most that the run has added to the workspace during these steps."""

    @classmethod
    def of(cls, name: str, moments: Sequence[Moment]) -> "Need":
        memory, disk = (max([0, *(getattr(own, what) for own in moments)]) for what in ("memory", "disk"))
        return cls(name, len(moments), sum(moment.seconds for moment in moments), memory, disk)

    def lacks(self, room: Room) -> list[str]:
        return [name for name in ("memory", "disk") if getattr(self, name) > getattr(room, name)]


@dataclass(frozen=True)
class Estimate:
    moments: list[Moment]
    embeddings: int

    @property
    def total(self) -> Need:
        return Need.of("in all", self.moments)

    @property
    def stages(self) -> list[Need]:
        return [Need.of(stage, own) for stage, own in self._grouped(lambda moment: moment.stage).items()]

    @property
    def lines(self) -> list[Need]:
        """A line for each step, or for like steps together where there are many."""
        for name_of in (lambda moment: moment.name, _kind):
            if len(groups := self._grouped(name_of)) <= MOST_LINES:
                return [Need.of(own[0].name if len(own) == 1 else name, own) for name, own in groups.items()]
        return self.stages

    def _grouped(self, name_of: Callable[[Moment], str]) -> dict[str, list[Moment]]:
        groups: dict[str, list[Moment]] = {}
        for moment in sorted(self.moments, key=lambda moment: STAGES.index(moment.stage)):
            groups.setdefault(name_of(moment), []).append(moment)
        return groups


class _Unread(InputDigests):
    """Planning a draft must not wait for the digest of a file of a hundred gigabytes."""

    def of(self, file: Path, progress: Progress = silent) -> str:
        return ""


def planned(study: Study) -> tuple[StudyFile, Plan]:
    """Return a study and its plan as a run begins with them, before it reads any large file."""
    written = read_study(study.path)[0]
    return written, make_plan(written, Workspace(study.workspace, defer_large=True, study=study.path))


def estimate_study(study: Study, speeds: Speeds, cores: int) -> Estimate:
    """Estimate what is left of a study. What has not been read is judged from the openings of the files."""
    written, plan = planned(study)
    return _estimate(written, plan, sizes_of(written, plan), speeds, cores)


def estimate_draft(draft: Draft, preset: str, folder: Path, speeds: Speeds, cores: int) -> Estimate:
    """Estimate a whole run. No more of any file is read than its header, and nothing is written."""
    study, nowhere = study_of(replace(draft, preset=preset), folder), Workspace(folder / uuid4().hex)
    # A run finds out that the respondents are not in a network with its own persons, and does not embed it.
    linked = [name for name, network in study.tie_networks.items() if not network.persons]
    if study.outcomes and linked:
        study = study.model_copy(update={"embeddings": [Embeddings(networks=linked)]})
    nowhere.inputs = _Unread(nowhere.results / "inputs.json")
    return _estimate(study, make_plan(study, nowhere), sizes_of_draft(draft), speeds, cores)


def _estimate(study: StudyFile, plan: Plan, sizes: Sizes, speeds: Speeds, cores: int) -> Estimate:
    steps = list(plan.steps.values())
    moments = forecast(study, plan, to_compute(plan, steps), sizes, speeds, cores)
    return Estimate(moments, sum("embeddings" in step.tables for step in steps))


def _kind(moment: Moment) -> str:
    """Return what like steps are called together: by their verb, and predictions by outcome and estimator."""
    labels = moment.step.labels if moment.step else {}
    if moment.stage == "predict" and "estimator" in labels:
        return f"predict {labels['outcome']}: {labels['estimator']}"
    return moment.name.split()[0] if moment.stage in ("embed", "dine", "predict") else moment.stage
