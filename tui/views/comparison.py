"""Many models side by side: the leaderboard, the factors of a grid, and the embedding study's regression."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl
from rich.console import Group, RenderableType
from rich.text import Text

from engine.prediction.target import CHANCE
from sessions.findings.checks import factor_name, level_name
from sessions.findings.phrases import METRICS
from sessions.tables import Row
from tui.draw.canvas import curves_plot
from tui.draw.charts import Line, chart, figure, fitted, selectable, table
from tui.draw.look import GREY, ORANGE, plain
from tui.draw.tracks import interval
from tui.views.prediction import (
    BRIEFLY,
    CELL,
    COLOURS,
    FEATURE_SETS,
    model_name,
    shared_words,
    verdict_line,
)
from tui.views.view import Charts, Scene, groups

SUBSETS = {"all": "all models", "best_subset": "best subset"}
BEST_SUBSET = " The best subset is XGBoost on DeepWalk, 32 wide, with 100 walks of 20."
PLOT_HEIGHT, PLOT_WIDTH, DRAWN_DRAWS = 9, 80, 30


def leaderboard(rows: pl.DataFrame, scene: Scene) -> Charts:
    """Names are long, so there is no chart, and the words that all of them start with go in the title."""
    for first, members in groups(rows, "outcome"):
        shared = shared_words(members)
        sets = max(len(BRIEFLY[row["feature_set"]]) for row in members)
        lines = [plain(f"{'rank':>5}{'mean':>7}{'sd':>7}  {'features':<{sets}}  model", GREY)]
        for row in members:
            line = Text.assemble(
                f"{row['rank']:>5}{row['score']:>7.3f}{row['sd']:>7.3f}  ",
                (f"{BRIEFLY[row['feature_set']]:<{sets}}  ", COLOURS[row["feature_set"]]),
                selectable(plain(model_name(row, True, shared)), ("model", *(row[key] for key in CELL))),
            )
            lines.append(fitted(line, scene.page.width, scene.page.look))
        yield Group(
            plain(
                f"Leaderboard: {first['outcome']}, {METRICS[first['metric']]}{'; ' * bool(shared)}{shared}",
                "bold",
            ),
            *lines,
            plain(
                "The mean and sd of the outer folds. The top of a long list is partly luck: go by the"
                " verdicts.",
                GREY,
            ),
        )


def score_summary(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "outcome"):
        lines = [
            Line(
                [SUBSETS[row["subset"]], FEATURE_SETS[row["feature_set"]]],
                partial(
                    interval,
                    row["mean"],
                    row["lower"],
                    row["upper"],
                    look=scene.page.look,
                    style=COLOURS[row["feature_set"]],
                ),
                [f"{row['mean']:.3f}", f"{row['scores']:,}"],
            )
            for row in members
        ]
        yield chart(
            f"Observed scores by feature set: {first['outcome']}, {METRICS[first['metric']]}",
            lines,
            ["mean", "scores"],
            scene.page,
            covers=[row[end] for row in members for end in ("lower", "upper")],
            reference=CHANCE[first["metric"]],
            key="Means with 95% intervals over the folds; the upright line is chance."
            + (BEST_SUBSET if len({row["subset"] for row in members}) > 1 else ""),
        )


def _levels(row: Row) -> list[str]:
    first, second = (
        BRIEFLY.get(row[key]) or level_name(row["factor"], row[key]) for key in ("level_1", "level_2")
    )
    return [factor_name(row["factor"]), f"{first} - {second}"]


def _differences(
    title: str,
    members: Sequence[Row],
    line: Callable[[Row], Line],
    headings: Sequence[str],
    key: str,
    scene: Scene,
) -> RenderableType:
    covers = [row[end] for row in members for end in ("lower", "upper")]
    return chart(
        title, [line(row) for row in members], headings, scene.page, covers=covers, reference=0, key=key
    )


def factor_verdicts(rows: pl.DataFrame, scene: Scene) -> Charts:
    def line(row: Row) -> Line:
        factor, levels = _levels(row)
        if row["factor"] == "feature_set":
            factor = level_name("estimator", row["estimator"]) + (
                ", best subset" if row["subset"] != "all" else ""
            )
        return verdict_line([factor, levels], row, scene)

    key = "95% intervals of the difference between models that are otherwise alike, paired by fold."
    for first, members in groups(rows, "outcome"):
        for part, of_sets in (("settings", False), ("feature sets", True)):
            if own := [row for row in members if (row["factor"] == "feature_set") == of_sets]:
                yield _differences(
                    f"Paired verdicts on {part}: {first['outcome']}",
                    own,
                    line,
                    ["mean", "verdict"],
                    key,
                    scene,
                )


def contrasts(rows: pl.DataFrame, scene: Scene) -> Charts:
    def line(row: Row) -> Line:
        style = ORANGE if row["excludes_zero"] else GREY
        return Line(
            _levels(row),
            partial(interval, row["estimate"], row["lower"], row["upper"], look=scene.page.look, style=style),
            [f"{row['estimate']:+.4f}{'*' if row['excludes_zero'] else ' '}"],
        )

    key = (
        "95% intervals; * excludes 0. This model takes scores on the same folds as independent, so its"
        " intervals are too narrow, and in an uneven grid it mixes factors. Go by the paired verdicts."
    )
    for first, members in groups(rows, "outcome"):
        yield _differences(
            f"Contrasts by the study's model: {first['outcome']}", members, line, ["estimate"], key, scene
        )


def predictive_check(rows: pl.DataFrame, scene: Scene) -> Charts:
    look, width = scene.page.look, min(PLOT_WIDTH, scene.page.width)
    for part in rows.partition_by("outcome"):
        observed = part.filter(pl.col("draw").is_null())
        draws = part.filter(pl.col("draw") < DRAWN_DRAWS).partition_by("draw")
        for measure, title in (("density", "Density"), ("cumulative", "Cumulative distribution")):
            behind = [draw.select("score", measure).rows() for draw in draws]
            plot = curves_plot(behind, observed.select("score", measure).rows(), width, PLOT_HEIGHT, look)
            yield Group(plain(f"{title} of the scores: {part['outcome'][0]}", "bold"), *plot)
        yield plain(f"{look.dots[2]} is observed; the thin lines are simulated from the study's model.", GREY)


def hyperparameters(rows: pl.DataFrame, scene: Scene) -> Charts:
    """Draw the explained model, and the best model of each other estimator."""
    for part in rows.partition_by("outcome"):
        name, shown = part["outcome"][0], dict[str, Row]()
        for row in (
            *scene.tables.rows("explained", outcome=name),
            *scene.tables.rows("leaderboard", outcome=name),
        ):
            shown.setdefault(row["estimator"], row)
        for row in shown.values():
            own = part.filter(pl.col(key).eq_missing(row[key]) for key in CELL)
            chosen = [
                (first["parameter"], _range(first), *(f"{fold['value']:.3g}" for fold in folds))
                for first, folds in groups(own, "parameter")
            ]
            folds = [f"fold {fold}" for fold in own["fold"].unique(maintain_order=True)]
            yield Group(
                plain(
                    f"Chosen settings: {name}; {FEATURE_SETS[row['feature_set']]}, {model_name(row, True)}",
                    "bold",
                ),
                table(pl.DataFrame(chosen, ["setting", "searched", *folds], orient="row"), scene.page),
            )


def _range(row: Row) -> str:
    return (
        f"{figure(row['searched_from'])} to {figure(row['searched_to'])}{', log' * (row['scale'] == 'log')}"
    )
