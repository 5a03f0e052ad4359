"""Nested cross-validation of each cell (feature set, embedding, estimator), and the verdicts on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from engine.errors import InputError
from sessions.presets import PRESETS
from sessions.sections import StudyFile
from sessions.stages.embeddings import VECTORS, Embedding
from sessions.stages.respondents import COVARIATES, REGION, ROWS, SPLITS, TARGET, Outcome, target_of
from sessions.steps import Job, Labels, Output, Plan, Step, table_file, task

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
FEATURE_FILES = {
    "covariates": [COVARIATES],
    "covariates_region": [COVARIATES, REGION],
    "embeddings": [],
    "embeddings_covariates": [COVARIATES],
}
COMPARISONS = [
    ("embeddings", "chance"),
    ("covariates", "chance"),
    ("embeddings_covariates", "covariates"),
    ("embeddings_covariates", "covariates_region"),
    ("embeddings", "covariates"),
    ("embeddings", "covariates_region"),
    ("covariates_region", "covariates"),
]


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
    extract: Output | None
    metric: str | None
    estimator: str
    trials: int
    prune: bool

    def load(self) -> tuple[pl.DataFrame, "Target", "Folds", "Search"]:
        import numpy as np

        from engine.prediction.folds import Folds
        from engine.prediction.tuning import Search

        files = [name for name in (COVARIATES, REGION) if self.respondents.digests().get(name)]
        columns = {column.name: column for name in files for column in self.respondents.frame(name)}
        for column in self.extract.frame(EXTRACT) if self.extract else ():
            if columns.setdefault(column.name, column) is not column:
                raise InputError(
                    f'A covariate is named "{column.name}", like a dimension.', "rename the column."
                )
        target = target_of(self.respondents.frame(TARGET).to_series(), self.metric)
        splits = np.load(self.respondents.path(SPLITS))
        return (
            pl.DataFrame(columns),
            target,
            Folds(splits[0], splits[1:]),
            Search(self.estimator, self.trials, self.prune),
        )


@dataclass(frozen=True)
class Scored:
    cell: Cell
    scores: Output


@dataclass(frozen=True)
class Predictions:
    outcome: Outcome
    models: dict[Cell, Model]
    scored: list[Scored]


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

    found = cross_validate(*model.load(), jobs=job.cores, progress=job.progress)
    job.table("scores", found.scores)
    job.table("other_scores", found.other_scores)
    job.table("trials", found.trials)


@task("predict", version=1, tables=["verdicts"])
def judge(job: Job, *, scored: Sequence[Scored]) -> None:
    """Compare feature sets fold by fold: first each side's best cell by inner score, then cell by cell."""
    import numpy as np

    from engine.prediction.target import CHANCE
    from engine.prediction.verdicts import best_per_fold, paired

    scores = {entry.cell: entry.scores.frame(SCORES) for entry in scored}
    some = next(iter(scores.values()))
    metric, folds = some["metric"][0], some.height
    rows = []

    def compare(about: Cell, a: Sequence[Cell], b: Sequence[Cell], against: str) -> None:
        if not a or not (b or against == "chance"):
            return
        first = best_per_fold(pl.concat(scores[cell] for cell in a))
        second = best_per_fold(pl.concat(scores[cell] for cell in b)) if b else np.full(folds, CHANCE[metric])
        found = paired(first - second)
        rows.append(
            {"embedding": about.embedding, "dine": about.dine, "estimator": about.estimator}
            | {"a": about.feature_set, "b": against}
            | {
                "difference": found.difference,
                "lower": found.lower,
                "upper": found.upper,
                "verdict": found.verdict,
            }
            | {"metric": metric, "score_a": first.mean(), "score_b": second.mean()}
            | {"folds": folds, "folds_better": int((first > second).sum()), "persons": some["persons"].sum()}
        )

    for a, b in COMPARISONS:
        side_a, side_b = ([cell for cell in scores if cell.feature_set == name] for name in (a, b))
        compare(Cell(a, BEST, BEST), side_a, side_b, b)
    for a, b in COMPARISONS:
        for cell in (cell for cell in scores if cell.feature_set == a):
            other = replace(cell, feature_set=b, embedding=None, dine=None)
            compare(cell, [cell], [other] if other in scores else [], b)
    job.table("verdicts", pl.DataFrame(rows, schema_overrides={"dine": pl.Boolean}, infer_schema_length=None))


def plan_predictions(
    plan: Plan, study: StudyFile, outcome: Outcome, embeddings: Sequence[Embedding]
) -> Predictions:
    preset, written = PRESETS[study.preset], study.prediction
    found = Predictions(outcome, {}, [])

    def add(
        feature_set: str, extract: Step | None = None, embedding: str | None = None, dine: bool | None = None
    ) -> None:
        for estimator in written.estimators or preset.estimators:
            cell = Cell(feature_set, estimator, embedding, dine)
            found.models[cell] = model = Model(
                outcome.respondents.output(TARGET, SPLITS, *FEATURE_FILES[feature_set]),
                extract.output(EXTRACT) if extract else None,
                outcome.written.metric,
                estimator,
                written.trials or preset.trials,
                written.prune,
            )
            step = plan.add(
                f"predict {outcome.name}: {cell.name}", score_model(model=model), cell.labels(outcome.name)
            )
            found.scored.append(Scored(cell, step.output(SCORES)))

    if outcome.written.covariates:
        add("covariates")
    if outcome.has_region and "region" in written.baselines:
        add("covariates_region")
    for embedding in (embedding for embedding in embeddings if outcome.links_to(embedding.network)):
        link = outcome.links[embedding.network.name].output(ROWS)
        for dine, source in ((False, embedding.raw), (True, embedding.dine)):
            name = f"extract {outcome.name}: {embedding.name}{' with DINE' if dine else ''}"
            labels = None if dine else {"outcome": outcome.name, "embedding": embedding.name}
            extract = plan.add(name, extract_vectors(embedding=source.output(VECTORS), link=link), labels)
            add("embeddings", extract, embedding.name, dine)
            if outcome.written.covariates:
                add("embeddings_covariates", extract, embedding.name, dine)
    if not any(cell.feature_set != "covariates_region" for cell in found.models):
        raise InputError(
            f"outcomes.{outcome.name} has no covariates, and no respondent is in an embedded network.",
            "add covariates, or check embeddings.networks.",
        )
    plan.add(f"compare {outcome.name}", judge(scored=found.scored), {"outcome": outcome.name})
    return found
