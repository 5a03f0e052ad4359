"""Scores of the models, and the paired verdicts."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile

import polars as pl

from engine.prediction.target import CHANCE
from sessions.findings.phrases import ESTIMATORS, METRICS
from sessions.stages.prediction import BEST
from sessions.tables import Row
from tui.draw.charts import Line, chart
from tui.draw.look import GREEN, GREY, ORANGE, PURPLE, SKY
from tui.draw.tracks import interval
from tui.views.view import Charts, Scene, groups

FEATURE_SETS = {
    "covariates": "covariates",
    "covariates_region": "covariates + region",
    "covariates_degree": "baselines to degree",
    "covariates_neighbours": "baselines to contacts",
    "embeddings": "embeddings",
    "embeddings_covariates": "both",
    "embeddings_baselines": "embeddings + baselines",
    "chance": "chance",
}
BRIEFLY = FEATURE_SETS | {
    "covariates_region": "cov. + region",
    "covariates_degree": "to degree",
    "covariates_neighbours": "to contacts",
    "embeddings_baselines": "everything",
}
CELL = ("outcome", "feature_set", "estimator", "embedding", "dine")
COLOURS = dict(zip(FEATURE_SETS, (SKY, GREEN, GREEN, GREEN, PURPLE, ORANGE, ORANGE, GREY), strict=True))
MOST_MODELS = 40


def scores(rows: pl.DataFrame, scene: Scene) -> Charts:
    cells = rows.group_by(
        "outcome", "feature_set", "embedding", "dine", "estimator", "metric", maintain_order=True
    ).agg(mean=pl.col("score").mean(), low=pl.col("score").min(), high=pl.col("score").max(), folds=pl.len())
    for first, members in groups(cells, "outcome"):
        several = len({row["embedding"] for row in members} - {None}) > 1
        shared = shared_words(members) if several else ""
        members.sort(key=lambda row: list(FEATURE_SETS).index(row["feature_set"]))
        only_best = several and (scene.brief or len(members) > MOST_MODELS)
        if only_best:
            members = [
                max((r for r in members if r["feature_set"] == name), key=lambda r: r["mean"])
                for name in dict.fromkeys(r["feature_set"] for r in members)
            ]
        lines = [
            Line(
                [FEATURE_SETS[row["feature_set"]], model_name(row, several, shared)],
                partial(
                    interval,
                    row["mean"],
                    row["low"],
                    row["high"],
                    look=scene.page.look,
                    style=COLOURS[row["feature_set"]],
                ),
                [f"{row['mean']:.3f}"],
                ("model", *(row[key] for key in CELL)),
            )
            for row in members
        ]
        chosen = (
            " Only the best of each set is drawn, picked on these same folds; the leaderboard has all."
            if only_best
            else ""
        )
        yield chart(
            f"Scores on held-out persons: {first['outcome']},"
            f" {METRICS[first['metric']]}{'; ' * bool(shared)}{shared}",
            lines,
            ["mean"],
            scene.page,
            covers=[row[end] for row in members for end in ("low", "high")],
            reference=CHANCE[first["metric"]],
            key=f"The mean and range of {first['folds']} outer folds; the upright line is chance.{chosen}",
        )


def verdicts(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows.filter(estimator=BEST), "outcome"):
        lines = [verdict_line([BRIEFLY[row["a"]], f"vs {BRIEFLY[row['b']]}"], row, scene) for row in members]
        yield chart(
            f"Paired differences: {first['outcome']}, {METRICS[first['metric']]}",
            lines,
            ["mean", "verdict"],
            scene.page,
            covers=[row[end] for row in members for end in ("lower", "upper")],
            reference=0,
            key="95% intervals. In each outer fold, each side's model is the one with the best inner score.",
        )


def verdict_line(
    labels: Sequence[object], row: Row, scene: Scene, words: Mapping[str, str] | None = None
) -> Line:
    style = {"better": ORANGE, "worse": SKY}.get(row["verdict"], GREY)
    return Line(
        labels,
        partial(interval, row["difference"], row["lower"], row["upper"], look=scene.page.look, style=style),
        [
            f"{row['difference']:+.3f}",
            {"no clear difference": "unclear", **(words or {})}.get(row["verdict"]) or row["verdict"],
        ],
    )


def shared_words(models: Sequence[Row]) -> str:
    """Return the words that the names of all their embeddings start with."""
    names = [name.split(" ") for name in {row["embedding"] for row in models} if name]
    return " ".join(at[0] for at in takewhile(lambda at: len(set(at)) == 1, zip(*names, strict=False)))


def model_name(row: Row, with_embedding: bool, shared: str = "") -> str:
    embedding = (row["embedding"] or "").removeprefix(shared).strip() if with_embedding else ""
    return ", ".join(filter(None, [ESTIMATORS[row["estimator"]], "DINE" if row["dine"] else "", embedding]))
