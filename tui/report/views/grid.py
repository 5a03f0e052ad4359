"""What each setting of the grid is worth, and which models and settings won."""

from collections.abc import Sequence
from functools import partial

import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sessions.findings import checks
from sessions.reruns import SECOND_BEST
from sessions.tables import Row, Tables
from tui.draw.look import SKY
from tui.report.exhibits import HIDDEN, Exhibits, Listing, Plate, signed, written
from tui.report.rows import Line, Track, row_chart
from tui.report.style import INK, ONE_AND_A_HALF, add_legend, name_panel, panels
from tui.report.views.words import (
    DIFFERENCE,
    METRICS,
    PAIRED,
    interval,
    level_name,
    model_name,
    score_axis,
    verdict_cells,
)
from tui.views.view import groups

MODEL = ("outcome", "embedding", "dine", "feature_set", "estimator")
CURVES = {"density": "Density", "cumulative": "Cumulative share of scores"}


def _factor(name: str) -> str:
    words = checks.factor_name(name)
    return words[0].upper() + words[1:]


def _metric(tables: Tables, outcome: str) -> str | None:
    scored = (tables.about(name, outcome=outcome) for name in ("score_summary", "leaderboard", "verdicts"))
    return next((rows["metric"][0] for rows in scored if rows.height), None)


def _levels(row: Row) -> str:
    return " against ".join(
        level_name(checks.level_name(row["factor"], row[key])) for key in ("level_1", "level_2")
    )


def factor_verdicts(tables: Tables, outcome: str) -> Exhibits:
    """Feature sets and layers have figures of their own."""
    rows = [
        row
        for row in tables.rows("factor_verdicts", outcome=outcome)
        if row["factor"] not in ("feature_set", "layers")
    ]
    yield from row_chart(
        "settings",
        f"What each setting is worth for {outcome}",
        f"Models that differ in one setting alone are compared on the same folds. {PAIRED}",
        [
            Track(f"Difference in held-out {METRICS.get(_metric(tables, outcome) or '', 'score')}"),
            *DIFFERENCE,
        ],
        [Line(_levels(row), verdict_cells(row), _factor(row["factor"])) for row in rows],
    )


def contrasts(tables: Tables, outcome: str) -> Exhibits:
    yield Listing(
        f"Contrasts in the score for {outcome}, by beta regression",
        "The first level's mean expected score less the second's. The regression takes scores on the same"
        " folds as independent, so its intervals are too narrow to decide a verdict; the paired differences"
        " do that.",
        ["Factor", "Levels"],
        ["Estimate", "95% interval", "Excludes 0"],
        [
            [
                _factor(row["factor"]),
                _levels(row),
                signed(row["estimate"]),
                interval(row),
                {True: "yes", False: "no", None: ""}[row["excludes_zero"]],
            ]
            for row in tables.rows("contrasts", outcome=outcome)
            if row["factor"] != "layers"  # every pair of sets would be a row; the ranking says it better
        ],
    )


def predictive_check(tables: Tables, outcome: str) -> Exhibits:
    curves = tables.about("predictive_check", outcome=outcome).drop_nulls(["score", *CURVES])
    observed, draws = curves.filter(pl.col("draw").is_null()), curves.drop_nulls("draw").partition_by("draw")
    if observed.height and draws:
        metric = _metric(tables, outcome)
        yield Plate(
            "predictive-check",
            f"Posterior predictive check of the beta regression for {outcome}",
            "The heavy line is the observed scores. Each thin line is a set of scores simulated from one of"
            f" {len(draws)} posterior draws. Where the heavy line leaves the thin ones, the regression fits"
            " badly." + " An R² below 0 counts as 0." * (metric == "r2"),
            "The density and the cumulative distribution of the observed scores, over those of simulated"
            " scores.",
            partial(_draw_check, observed, draws, score_axis(metric) if metric else "Held-out score"),
        )


def _draw_check(observed: pl.DataFrame, draws: Sequence[pl.DataFrame], axis: str) -> Figure:
    figure, plots = panels(len(CURVES), ONE_AND_A_HALF, len(CURVES), 2.0)
    for number, (axes, (column, label)) in enumerate(zip(plots, CURVES.items(), strict=True)):
        simulated = [draw.select("score", column).to_numpy() for draw in draws]
        axes.add_collection(LineCollection(simulated, colors=SKY, linewidths=0.3, alpha=0.5))
        (heavy,) = axes.plot(observed["score"], observed[column], color=INK, linewidth=1.4, label="observed")
        axes.set(xlabel=axis, ylabel=label, ylim=(0, None))
        name_panel(axes, number, "", 1)
    add_legend(figure, [heavy, Line2D([], [], color=SKY, linewidth=0.6, label="simulated")])
    return figure


def selected_models(tables: Tables, outcome: str) -> Exhibits:
    """A column for each model, since there are two at most."""
    runs = {"Main model": outcome, "Sensitivity model": outcome + SECOND_BEST}
    columns = {
        run: _described(tables, row)
        for run, name in runs.items()
        for row in tables.rows("explained", outcome=name)
    }
    settings = dict.fromkeys(key for column in columns.values() for key in column)
    yield Listing(
        f"The {'models that are' if len(columns) > 1 else 'model that is'} explained for {outcome}",
        "Unless the study names one, it is the best by mean score on these same folds, so that score is"
        " somewhat too high. A dimension's number means nothing in another run.",
        ["Setting", *columns],
        [],
        [[key, *(column.get(key, "") for column in columns.values())] for key in settings],
    )


def _described(tables: Tables, model: Row) -> dict[str, str]:
    told = {"Features": model_name(model), "Estimator": level_name(model["estimator"])}
    if model["embedding"]:
        told["Embedding"] = model["embedding"]
    for row in tables.rows("embeddings", embedding=model["embedding"]):
        keys = (
            "network",
            "layers",
            "method",
            "dimension",
            "order",
            "num_walks",
            "walk_length",
            "window_size",
            "epochs",
        )
        told |= {
            _factor(key).replace("Dimension", "Width"): checks.level_name(key, str(row[key]))
            for key in keys
            if row.get(key) is not None
        }
    told["Mean held-out score"] = written(model["score"], ".3f")
    for row in tables.rows("selected", outcome=model["outcome"]):
        if row["dimension"] is not None:
            told["Selected dimension"] = str(row["dimension"])
            told["It outranks shuffled copies"] = {True: "yes", False: "no", None: HIDDEN}[
                row["outranks_shuffled"]
            ]
    return told


def hyperparameters(tables: Tables, outcome: str) -> Exhibits:
    """Of each estimator, the explained model or else the one that scored best."""
    tuned = tables.about("hyperparameters", outcome=outcome)
    if tuned.is_empty():
        return
    board = [row for row in tables.rows("leaderboard", outcome=outcome) if row["score"] is not None]
    ranked = [*tables.rows("explained", outcome=outcome), *sorted(board, key=lambda row: -row["score"])]
    chosen: dict[str, Row] = {}
    for model in [*ranked, *tuned.unique("estimator", keep="first", maintain_order=True).to_dicts()]:
        chosen.setdefault(model["estimator"], model)
    folds, rows = tuned["fold"].drop_nulls().unique().sort().to_list(), []
    for model in chosen.values():
        for first, members in groups(
            tables.about("hyperparameters", **{key: model[key] for key in MODEL}), "parameter"
        ):
            values = {row["fold"]: row["value"] for row in members}
            ends = " to ".join(written(first[end], "g") for end in ("searched_from", "searched_to"))
            named = [level_name(model["estimator"]), first["parameter"], f"{ends}, {first['scale']}"]
            rows.append([*named, *(written(values.get(fold), ".3g") for fold in folds)])
    models = "; ".join(
        f"{level_name(name)} on {model_name(model)}" + f" ({model['embedding']})" * bool(model["embedding"])
        for name, model in chosen.items()
    )
    yield Listing(
        f"Search spaces, and the values chosen in each fold, for {outcome}",
        f"One model of each estimator is shown: {models}. The released table has them all.",
        ["Estimator", "Parameter", "Searched"],
        [f"Fold {fold}" for fold in folds],
        rows,
    )
