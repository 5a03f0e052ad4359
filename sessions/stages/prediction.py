"""Nested cross-validation of each cell (feature set, embedding, estimator)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from engine.devices import Device
from engine.errors import InputError
from sessions.sections import StudyFile
from sessions.stages.attributes import plan_contacts
from sessions.stages.embeddings import VECTORS, Embedding
from sessions.stages.people import People
from sessions.stages.respondents import COVARIATES, REGION, ROWS, SPLITS, TARGET, Outcome, target_of
from sessions.steps import Job, Labels, Output, Plan, table_file, task

if TYPE_CHECKING:
    from engine.prediction.folds import Folds
    from engine.prediction.target import Target
    from engine.prediction.tuning import Search

EXTRACT = "extract.parquet"
SCORES = table_file("scores")
DIMENSION = "dimension "
"""An embedding's columns are named "dimension 0" and so on."""
BEST = "best"
MODEL_LIBRARIES = ["numpy", "scipy", "scikit-learn", "xgboost", "optuna"]
RUNGS = ("covariates", "region", "degree", "neighbours")
"""Of the ladder of baselines. Each rung's feature set holds the rungs below it too."""
TOP_RUNG = "embeddings_baselines"


@dataclass(frozen=True)
class Cell:
    feature_set: str
    estimator: str
    embedding: str | None = None
    dine: bool | None = None

    @property
    def name(self) -> str:
        source = f", {self.embedding}{' with DINE' if self.dine else ''}" if self.embedding else ""
        return f"{self.feature_set}, {self.estimator}{source}"

    def labels(self, outcome: str) -> Labels:
        return {
            "outcome": outcome,
            "embedding": self.embedding,
            "dine": self.dine,
            "feature_set": self.feature_set,
            "estimator": self.estimator,
        }


@dataclass(frozen=True)
class Model:
    """What a cell is fitted on, and how it is tuned."""

    respondents: Output
    features: Sequence[Output]
    """Tables of the respondents, beside the embedding's `extract`."""
    extract: Output | None
    metric: str | None
    estimator: str
    trials: int
    prune: bool

    def _search(self) -> "Search":
        from engine.prediction.tuning import Search

        return Search(self.estimator, self.trials, self.prune)

    def load(self) -> tuple[pl.DataFrame, "Target", "Folds", "Search"]:
        import numpy as np

        from engine.prediction.folds import Folds

        columns = {
            column.name: column
            for part in self.features
            for name in part.files
            for column in part.frame(name)
        }
        for column in self.extract.frame(EXTRACT) if self.extract else ():
            if columns.setdefault(column.name, column) is not column:
                raise InputError(
                    f'A covariate is named "{column.name}", like a dimension.', "rename the column."
                )
        target = target_of(self.respondents.frame(TARGET).to_series(), self.metric)
        splits = np.load(self.respondents.path(SPLITS))
        return pl.DataFrame(columns), target, Folds(splits[0], splits[1:]), self._search()


@dataclass(frozen=True)
class GpuModel(Model):
    """XGBoost on a GPU. The CPU goes without saying, and so is no part of a key."""

    device: Device = "cuda"

    def _search(self) -> "Search":
        return replace(super()._search(), device=self.device)


@dataclass(frozen=True)
class Scored:
    cell: Cell
    scores: Output


@dataclass(frozen=True)
class Predictions:
    outcome: Outcome
    embeddings: list[Embedding]
    """Those of the networks that hold its respondents."""
    models: dict[Cell, Model] = field(default_factory=dict)
    scored: list[Scored] = field(default_factory=list)
    ladder: list[tuple[str, str]] = field(default_factory=list)
    """What each rung adds, and its feature set."""


@task("predict", version=1, tables=["embedding_coverage"])
def extract_vectors(job: Job, *, embedding: Output, link: Output) -> None:
    """Store the respondents' rows alone; one who is not in the network gets missing values."""
    import numpy as np

    rows = np.load(link.path(ROWS))
    vectors = np.where(rows[:, None] >= 0, np.load(embedding.path(VECTORS), mmap_mode="r")[rows], np.nan)
    with_vector = np.count_nonzero(~np.isnan(vectors[:, 0]))
    job.table("embedding_coverage", pl.DataFrame({"persons": [len(rows)], "with_vector": [with_vector]}))
    job.save(EXTRACT, pl.DataFrame({f"{DIMENSION}{at}": column for at, column in enumerate(vectors.T)}))


@task("predict", version=1, libraries=MODEL_LIBRARIES, tables=["scores", "other_scores", "trials"])
def score_model(job: Job, *, model: Model) -> None:
    from engine.prediction.nested import cross_validate

    found = cross_validate(*model.load(), jobs=job.cores, progress=job.progress, checkpoints=job.checkpoints)
    job.table("scores", found.scores)
    job.table("other_scores", found.other_scores)
    job.table("trials", found.trials)


def plan_predictions(
    plan: Plan, study: StudyFile, people: People, outcome: Outcome, embeddings: Sequence[Embedding]
) -> Predictions:
    design, respondents = study.design, outcome.respondents
    found = Predictions(
        outcome, [embedding for embedding in embeddings if outcome.links_to(embedding.network)]
    )
    if not (found.embeddings or outcome.written.covariates):
        raise InputError(
            f"outcomes.{outcome.name} has no covariates, and no respondent is in an embedded network.",
            "add covariates, or check embeddings.networks.",
        )

    def add(
        feature_set: str,
        features: Sequence[Output],
        extract: Output | None = None,
        embedding: str | None = None,
        dine: bool | None = None,
    ) -> None:
        for estimator in design.estimators:
            cell = Cell(feature_set, estimator, embedding, dine)
            kind = GpuModel if (estimator, study.prediction.device) == ("xgb", "cuda") else Model
            found.models[cell] = model = kind(
                respondents.output(TARGET, SPLITS),
                features,
                extract,
                outcome.written.metric,
                estimator,
                design.trials,
                design.prune,
            )
            step = plan.add(
                f"predict {outcome.name}: {cell.name}", score_model(model=model), cell.labels(outcome.name)
            )
            found.scored.append(Scored(cell, step.output(SCORES)))

    networks = {embedding.network.name: embedding.network for embedding in found.embeddings}
    rungs = plan_contacts(plan, study, people, outcome, list(networks.values()))
    if outcome.written.covariates:
        rungs["covariates"] = [respondents.output(COVARIATES)]
    # A model can learn nothing from the name of a region that it has never seen.
    if outcome.has_region and "region" in design.baselines and study.holds_out(outcome.written) != "region":
        rungs["region"] = [respondents.output(REGION)]
    baselines, covariates = list[Output](), rungs.get("covariates", [])
    for rung in (rung for rung in RUNGS if rung in rungs):
        baselines = [*baselines, *rungs[rung]]
        found.ladder.append((rung, rung if rung == "covariates" else f"covariates_{rung}"))
        add(found.ladder[-1][1], baselines)
    for embedding in found.embeddings:
        for dine in (False, True):
            extract = plan_extract(plan, outcome, embedding, dine, counted=not dine)
            add("embeddings", [], extract, embedding.name, dine)
            if covariates:
                add("embeddings_covariates", covariates, extract, embedding.name, dine)
            if baselines != covariates and not dine:  # DINE adds no information
                add(TOP_RUNG, baselines, extract, embedding.name, dine)
    if found.embeddings and baselines:
        found.ladder.append(("embeddings", TOP_RUNG if baselines != covariates else "embeddings_covariates"))
    return found


def plan_extract(
    plan: Plan, outcome: Outcome, embedding: Embedding, dine: bool, *, counted: bool = False
) -> Output:
    """Return the respondents' vectors. Only a `counted` extract adds a row to the table of coverage."""
    call = extract_vectors(
        embedding=(embedding.dine if dine else embedding.raw).output(VECTORS),
        link=outcome.links[embedding.network.name].output(ROWS),
    )
    labels = {"outcome": outcome.name, "embedding": embedding.name} if counted else None
    name = f"extract {outcome.name}: {embedding.name}{' with DINE' if dine else ''}"
    return plan.add(name, call, labels).output(EXTRACT)
