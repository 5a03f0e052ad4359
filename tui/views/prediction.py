"""Scores of the models, and the paired verdicts."""

from functools import partial

import polars as pl

from sessions.findings.outcomes import ESTIMATORS, METRICS
from sessions.stages.prediction import BEST
from sessions.tables import Row
from tui.draw.charts import Line, chart
from tui.draw.look import GREEN, GREY, ORANGE, PURPLE, SKY
from tui.draw.tracks import interval
from tui.views.view import Charts, Scene, groups

FEATURE_SETS = {
    "covariates": "covariates",
    "covariates_region": "covariates + region",
    "embeddings": "embeddings",
    "embeddings_covariates": "both",
    "chance": "chance",
}
BRIEFLY = FEATURE_SETS | {"covariates_region": "cov. + region"}
CELL = ("outcome", "feature_set", "estimator", "embedding", "dine")
COLOURS = dict(zip(FEATURE_SETS, (SKY, GREEN, PURPLE, ORANGE, GREY), strict=True))


def scores(rows: pl.DataFrame, scene: Scene) -> Charts:
    cells = rows.group_by(
        "outcome", "feature_set", "embedding", "dine", "estimator", "metric", maintain_order=True
    ).agg(mean=pl.col("score").mean(), low=pl.col("score").min(), high=pl.col("score").max(), folds=pl.len())
    for first, members in groups(cells, "outcome"):
        several = len({row["embedding"] for row in members} - {None}) > 1
        members.sort(key=lambda row: list(FEATURE_SETS).index(row["feature_set"]))
        if several and scene.brief:
            members = [
                max((r for r in members if r["feature_set"] == name), key=lambda r: r["mean"])
                for name in dict.fromkeys(r["feature_set"] for r in members)
            ]
        lines = [
            Line(
                [FEATURE_SETS[row["feature_set"]], model_name(row, several)],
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
            " Only the best of each set is drawn, picked on these same folds."
            if several and scene.brief
            else ""
        )
        yield chart(
            f"Scores on held-out persons: {first['outcome']}, {METRICS[first['metric']]}",
            lines,
            ["mean"],
            scene.page,
            covers=[row[end] for row in members for end in ("low", "high")],
            reference=0 if first["metric"] == "r2" else 0.5,
            key=f"The mean and range of {first['folds']} outer folds; the upright line is chance.{chosen}",
        )


def verdicts(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows.filter(estimator=BEST), "outcome"):
        lines = [
            Line(
                [BRIEFLY[row["a"]], f"vs {BRIEFLY[row['b']]}"],
                partial(
                    interval,
                    row["difference"],
                    row["lower"],
                    row["upper"],
                    look=scene.page.look,
                    style={"better": ORANGE, "worse": SKY}.get(row["verdict"], GREY),
                ),
                [
                    f"{row['difference']:+.3f}",
                    row["verdict"].replace("no clear difference", "unclear"),
                ],
            )
            for row in members
        ]
        yield chart(
            f"Paired differences: {first['outcome']}, {METRICS[first['metric']]}",
            lines,
            ["mean", "verdict"],
            scene.page,
            covers=[row[end] for row in members for end in ("lower", "upper")],
            reference=0,
            key="95% intervals. In each outer fold, each side's model is the one with the best inner score.",
        )


def model_name(row: Row, with_embedding: bool) -> str:
    embedding = f", {row['embedding']}" if with_embedding and row["embedding"] else ""
    return f"{ESTIMATORS[row['estimator']]}{', DINE' if row['dine'] else ''}{embedding}"
