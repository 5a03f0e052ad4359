"""Whether the explanation recurs: with other seeds, and with the second-best model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from sessions.reruns import SECOND_BEST
from sessions.sections import StudyFile
from sessions.stages.embeddings import plan_again
from sessions.stages.explanation import Explained, explain_call
from sessions.stages.networks import ADJACENCY
from sessions.stages.prediction import EXTRACT, Predictions, plan_extract
from sessions.stages.utility import SELECTED, STRENGTH, Utility, plan_utility
from sessions.steps import Job, Output, Plan, Step, table_file, task

if TYPE_CHECKING:
    from engine.arrays import Floats

RELATION = "relation"
RELATIONS, LEVELS, CORRELATIONS = (
    table_file(name) for name in ("utility", "strength", "region_correlations")
)
FEWEST_RANKED = 3


@dataclass(frozen=True)
class Patterns:
    """What one explanation found."""

    selected: Output
    relations: Output
    levels: Output | None
    circular: Sequence[str]
    """Attributes whose pattern would recur whatever the network."""

    @classmethod
    def of(cls, shap: Step, utility: Utility, circular: Sequence[str]) -> "Patterns":
        levels = utility.strength.output(LEVELS) if utility.strength else None
        return cls(shap.output(SELECTED), utility.relations.output(RELATIONS), levels, circular)

    def choice(self) -> tuple[int | None, int | None]:
        """Return the selected dimension and its direction."""
        return self.selected.frame(SELECTED).select("dimension", "direction").row(0)

    def families(self) -> list[pl.DataFrame]:
        """Return the mean in each dimension of the relations, and of the levels of all attributes."""
        rows = self.relations.frame(RELATIONS).filter(pl.col("ties") > 0)
        found = [
            rows.select("dimension", "mean", "label", kind=pl.lit(RELATION), name=RELATION, count="ties")
        ]
        if self.levels and self.levels.has(LEVELS):
            rows = self.levels.frame(LEVELS).filter(~pl.col("attribute").is_in(self.circular))
            found.append(
                rows.select(
                    "dimension", "mean", label="level", kind="attribute", name="level", count="persons"
                )
            )
        return [rows for rows in found if rows.height]


@dataclass(frozen=True)
class Again:
    seed: int
    patterns: Patterns
    strength: Output
    extract: Output


@task("utility", version=1, libraries=["numpy"], tables=["stability", "stability_dimensions"])
def judge_stability(job: Job, *, repeats: Sequence[Again], ties: Output) -> None:
    import numpy as np

    from engine.explanation.stability import Repeat, best_match, stability

    choices, tables = [again.patterns.choice() for again in repeats], []
    for number, family in enumerate(zip(*(again.patterns.families() for again in repeats), strict=True)):
        contrasts = [
            _level_contrasts(rows) if number else _relation_contrasts(rows, again.strength, ties)
            for rows, again in zip(family, repeats, strict=True)
        ]
        found = stability(
            [Repeat(own, *choice) for own, choice in zip(contrasts, choices, strict=True)], repeats[0].seed
        )
        groups = family[0].filter(dimension=0)
        tables.append(groups.select("kind", "name", "label", *found, "count"))
    job.table("stability", pl.concat(tables))

    rows, first = [], repeats[0].extract.frame(EXTRACT).drop_nans().to_numpy().astype(np.float64)
    for repeat, (again, choice) in enumerate(zip(repeats, choices, strict=True)):
        vectors, selected = (
            again.extract.frame(EXTRACT).drop_nans().to_numpy().astype(np.float64),
            choices[0][0],
        )
        match = (None, None) if selected is None else best_match(first[:, selected], vectors)
        rows.append((repeat, again.seed, *choice, *match, len(vectors)))
    schema = dict.fromkeys(("repeat", "seed", "dimension", "direction", "best_match"), int)
    job.table(
        "stability_dimensions", pl.DataFrame(rows, {**schema, "r": float, "persons": int}, orient="row")
    )


def _relation_contrasts(rows: pl.DataFrame, strength: Output, ties: Output) -> "Floats":
    import numpy as np

    from engine.explanation.stability import overall_utility

    paths = (*map(ties.path, ADJACENCY), strength.path(STRENGTH))
    overall, all_ties = overall_utility(*(np.load(path, mmap_mode="r") for path in paths))
    return _by_dimension(
        rows, pl.col("mean") - pl.Series(overall).gather(rows["dimension"]), pl.lit(all_ties)
    )


def _level_contrasts(rows: pl.DataFrame) -> "Floats":
    everyone = pl.sum("count").over("kind", "dimension")
    overall = (pl.col("mean") * pl.col("count")).cum_sum().last().over("kind", "dimension") / everyone
    return _by_dimension(rows, pl.col("mean") - overall, everyone)


def _by_dimension(rows: pl.DataFrame, contrast: pl.Expr, whole: pl.Expr) -> "Floats":
    """Return groups by dimensions. A group that is the whole differs from it by rounding alone, so by 0."""
    values = rows.select(pl.when(pl.col("count") < whole).then(contrast).otherwise(0.0)).to_series()
    return values.to_numpy().reshape(rows["dimension"].n_unique(), -1).T


@task("regions", version=1, tables=["sensitivity"])
def compare_reruns(job: Job, *, reruns: Sequence[Patterns], correlations: Sequence[Output]) -> None:
    """Give the rank correlation of each pattern, oriented, between the best and the second-best model."""
    sides = []
    for number, patterns in enumerate(reruns):
        dimension, direction = patterns.choice()
        relations, *levels = patterns.families()
        parts = [relations.with_columns(kind=pl.lit("relations")), *levels]
        if correlations:
            rows = correlations[number].frame(CORRELATIONS)
            parts.append(
                rows.select("dimension", kind=pl.lit("region correlations"), name="variable", mean="r")
            )
        rows = pl.concat(part.select("dimension", "kind", "name", "mean") for part in parts)
        chosen = rows.filter(dimension=dimension or 0)
        sides.append(chosen.with_columns(pl.col("mean") * pl.lit(direction, pl.Int64)))
    pairs = sides[0].join(sides[1], on=["kind", "name"], maintain_order="left")
    known = pl.col("mean").is_not_null() & pl.col("mean_right").is_not_null()
    r = pl.corr(pl.col("mean").filter(known), pl.col("mean_right").filter(known), method="spearman")
    found = pairs.group_by(pattern="kind", maintain_order=True).agg(
        items=known.sum().cast(pl.Int64), rank_correlation=r
    )
    enough = pl.when(pl.col("items") >= FEWEST_RANKED).then(pl.col("rank_correlation").fill_nan(None))
    job.table("sensitivity", found.with_columns(enough))


def plan_stability(
    plan: Plan, study: StudyFile, predictions: Predictions, explained: Mapping[str, Explained | Step]
) -> None:
    """The first repeat is the explanation itself; each further one takes the next seed."""
    name, count = predictions.outcome.name, study.design.repeats
    if count < 2 or not (first := explained.get(name)):
        return
    if isinstance(first, Step):
        plan.expect(f"stability of {name}", first, judge_stability)
        return
    assert first.model.extract is not None
    repeats = [
        Again(
            study.seed,
            Patterns.of(first.shap, first.utility, first.circular),
            first.utility.passed.output(STRENGTH),
            first.model.extract,
        )
    ]
    for seed in ((study.seed + repeat) % 2**32 for repeat in range(1, count)):
        embedding = plan_again(plan, first.embedding, seed)
        extract = plan_extract(plan, predictions.outcome, embedding, dine=True)
        call = explain_call(predictions, replace(first.model, extract=extract), seed, select=True)
        shap = plan.add(f"explain {name}: seed {seed}", call)
        utility = plan_utility(plan, embedding, first.attributes, f"{name}, seed {seed}", None)
        repeats.append(
            Again(seed, Patterns.of(shap, utility, first.circular), utility.passed.output(STRENGTH), extract)
        )
    call = judge_stability(repeats=repeats, ties=first.embedding.ties.output(*ADJACENCY))
    plan.add(f"stability of {name}", call, {"outcome": name})


def plan_sensitivity(
    plan: Plan, name: str, explained: Mapping[str, Explained | Step], correlations: Mapping[str | None, Step]
) -> None:
    names = (name, name + SECOND_BEST)
    if names[1] not in explained:
        return
    reruns = []
    for chosen in (explained[name] for name in names):
        if isinstance(chosen, Step):
            plan.expect(f"sensitivity of {name}", chosen, compare_reruns)
            return
        reruns.append(Patterns.of(chosen.shap, chosen.utility, chosen.circular))
    by_region = [correlations[name].output(CORRELATIONS) for name in names if name in correlations]
    call = compare_reruns(reruns=reruns, correlations=by_region if len(by_region) == len(names) else [])
    plan.add(f"sensitivity of {name}", call, {"outcome": name})
