"""How well an outcome is predicted, and where the gain comes from."""

from engine.prediction.target import CHANCE
from sessions.findings.checks import rung_name
from sessions.stages.prediction import BEST
from sessions.tables import Tables
from tui.report.exhibits import HIDDEN, Exhibits, counted, sentences, written
from tui.report.rows import CROWDED, Line, Marks, Track, dot, row_chart, stem
from tui.report.style import MUTED, Mark
from tui.report.views.words import (
    DIFFERENCE,
    METRICS,
    PAIRED,
    VERDICTS,
    feature_set_order,
    level_name,
    model_name,
    score_axis,
    verdict_cells,
)
from tui.views.view import groups

SUBSETS = {"all": "All models", "best_subset": "Best subset"}
BEST_SUBSET = "The best subset is XGBoost, on DeepWalk of width 32 with 100 walks of 20."
DESIGNS = {
    "alone": "Each layer alone: its gain over chance",
    "left out": "Each layer left out: what it adds to all the others",
    "set": "Sets of layers: their gain over chance",
}
UNCREDITED = VERDICTS | {
    "better": Mark("better, but not above chance and all earlier rungs", MUTED, "^", filled=False)
}
BY_INNER_SCORE = "In each outer fold, each side takes its model with the best inner score."
GRID = (
    "A row holds the models that differ only in their embedding. Its best was picked on these same folds, so"
    " that score is somewhat too high."
)
ONE_MODEL = Mark("a model's mean over the outer folds", shape="|", size=8)
ONE_FOLD = Mark("one outer fold", MUTED, filled=False, size=2.5)


def score_summary(tables: Tables, outcome: str) -> Exhibits:
    rows = tables.rows("score_summary", outcome=outcome)
    rows.sort(key=lambda row: (row["subset"], feature_set_order(row)))
    has_best = any(row["subset"] == "best_subset" for row in rows)
    for metric in {row["metric"] for row in rows}:
        yield from row_chart(
            "scores",
            f"Scores by feature set for {outcome}",
            "A mark is the mean of the observed scores on held-out persons, over all models of a feature set,"
            " and its whiskers the 95% interval over the outer folds. The upright line is chance. Overlap"
            " between whiskers decides nothing: the paired differences do." + f" {BEST_SUBSET}" * has_best,
            [Track(score_axis(metric), CHANCE[metric]), "Mean", "Scores"],
            [
                Line(
                    level_name(row["feature_set"]),
                    [
                        dot(row["mean"], row["lower"], row["upper"]),
                        written(row["mean"], ".3f"),
                        written(row["scores"]),
                    ],
                    SUBSETS[row["subset"]] * has_best,
                )
                for row in rows
            ],
        )


def all_models(tables: Tables, outcome: str) -> Exhibits:
    """A grid has thousands of models, so a line holds all that differ only in their embedding."""
    board, lines = tables.about("leaderboard", outcome=outcome), []
    if board.is_empty():
        return
    kinds = list(groups(board, "feature_set", "dine", "estimator"))
    kinds.sort(key=lambda kind: (feature_set_order(kind[0]), bool(kind[0]["dine"]), kind[0]["estimator"]))
    is_grid, hidden = any(len(models) > 1 for _, models in kinds), board["score"].null_count()
    for first, models in kinds:
        means = [model["score"] for model in models if model["score"] is not None]
        model = {key: first[key] for key in ("outcome", "feature_set", "dine", "estimator")}
        folds = (
            []
            if is_grid
            else [row["score"] for row in tables.rows("scores", **model) if row["fold"] is not None]
        )
        dots = [
            *((score, ONE_FOLD) for score in folds if score is not None),
            *((m, ONE_MODEL) for m in means),
        ]
        cells = [Marks(dots) if means else HIDDEN, written(max(means, default=None), ".3f")]
        label = f"{model_name(first)}: {level_name(first['estimator'])}"
        lines.append(Line(label, [*cells, *([written(len(means))] if is_grid else [])]))
    metric = board["metric"][0]
    yield from row_chart(
        "models",
        f"The score of every model for {outcome}",
        sentences(
            "A stroke is one model's mean score on held-out persons; the upright line is chance.",
            is_grid and GRID,
            hidden and f"Hidden, and not drawn: {counted(hidden, 'model')}.",
        ),
        [
            Track(score_axis(metric), CHANCE[metric], room=CROWDED),
            *(["Best shown", "Models"] if is_grid else ["Mean"]),
        ],
        lines,
    )


def verdicts(tables: Tables, outcome: str) -> Exhibits:
    rows = tables.rows("verdicts", outcome=outcome, estimator=BEST)
    for metric in {row["metric"] for row in rows}:
        yield from row_chart(
            "verdicts",
            f"Paired verdicts for {outcome}",
            f"The two sides are scored on the same folds. {PAIRED} {BY_INNER_SCORE}",
            [Track(f"Difference in held-out {METRICS[metric]}"), *DIFFERENCE],
            [
                Line(f"against {level_name(row['b'])}", verdict_cells(row), level_name(row["a"]).capitalize())
                for _, members in groups(tables.about("verdicts", outcome=outcome, estimator=BEST), "a")
                for row in members
            ],
        )


def ladder(tables: Tables, outcome: str) -> Exhibits:
    rows = sorted(tables.rows("ladder", outcome=outcome), key=lambda row: row["rung"])
    about = next(iter(tables.rows("outcomes", outcome=outcome)), {"region": "region", "hold_out": None})
    unseen = f", in an unseen {about['region']}" * (about["hold_out"] == "region")
    for metric in {row["metric"] for row in rows}:
        yield from row_chart(
            "ladder",
            f"The ladder of baselines for {outcome}{unseen}",
            "Each rung adds one kind of information to all the rungs before it. On the left is its score,"
            " with chance as the upright line. On the right is its gain over the rung before, or over chance"
            " for the first: a rung without a clear gain tells nothing that the earlier ones did not."
            f" {PAIRED}",
            [
                Track(score_axis(metric), CHANCE[metric]),
                "Score",
                Track(f"Gain in {METRICS[metric]} over the rung before"),
                "Gain",
                DIFFERENCE[1],
            ],
            [
                Line(
                    "+ " * bool(number) + rung_name(row, about).removeprefix("the "),
                    [
                        stem(row["score"], Mark(colour=MUTED, shape="s"), start=CHANCE[metric]),
                        written(row["score"], ".3f"),
                        *verdict_cells(row, "gain", VERDICTS if row["credited"] else UNCREDITED),
                    ],
                )
                for number, row in enumerate(rows)
            ],
        )


def layer_ranking(tables: Tables, outcome: str) -> Exhibits:
    for first, rows in groups(tables.about("layer_ranking", outcome=outcome), "network"):
        metric = first["metric"]
        rows.sort(key=lambda row: (list(DESIGNS).index(row["design"]), row["rank"] is None, row["rank"] or 0))
        yield from row_chart(
            "layers",
            f"Which layers of {first['network']} matter for {outcome}",
            "Each line is an embedding of some of the layers, used without covariates. The further to the"
            " right, the more a layer matters: it predicts well alone, or the score falls without it."
            " " + PAIRED,
            [Track(f"Difference in held-out {METRICS[metric]}"), *DIFFERENCE, "Score"],
            [
                Line(
                    row["layers"],
                    [*verdict_cells(row), written(row["score"], ".3f")],
                    DESIGNS[row["design"]],
                )
                for row in rows
            ],
        )
