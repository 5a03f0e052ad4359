"""SHAP deciles, edge utility and person strength."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl
from rich.console import RenderableType

from sessions.findings.gates import explains_something, positive_side
from sessions.findings.orientation import MODEL, direction_of, oriented, stable_names
from sessions.findings.phrases import ESTIMATORS
from sessions.stages.prediction import DIMENSION
from sessions.stages.recurrence import RELATION
from sessions.tables import Row
from tui.draw.charts import Line, chart
from tui.draw.look import plain
from tui.draw.tracks import box, dots, histogram, signed_bar
from tui.views.network import relation_labels
from tui.views.view import Charts, Scene, groups

TOP = 10
PER_MILLE = 1000
MOST_LEVELS = 40
STABLE = "*"


def importance(rows: pl.DataFrame, scene: Scene) -> Charts:
    look = scene.page.look
    for first, _ in groups(rows, *MODEL):
        model = {key: first[key] for key in MODEL}
        if scene.brief and scene.tables.about("explained", **model).is_empty():
            continue
        top = scene.tables.about("importance", **model).filter(pl.col("importance") > 0).head(TOP)
        deciles = scene.tables.about("shap_deciles", **model).filter(
            pl.col("feature").is_in(top["feature"].implode())
        )
        points = {feature["feature"]: tenths for feature, tenths in groups(deciles, "feature")}
        lines = [
            Line(
                [name],
                partial(
                    dots,
                    [p["mean_shap"] for p in points[name]],
                    [p["mean_value"] for p in points[name]],
                    look=look,
                ),
                [f"{size:.3f}"],
                # A dimension before DINE is not the dimension of that number after it.
                ("dimension", int(name.removeprefix(DIMENSION)))
                if first["dine"] and name.startswith(DIMENSION)
                else (),
            )
            for name, size in top.select("feature", "importance").iter_rows()
        ]
        features = first["feature_set"].replace("_", " and ") + (" with DINE" if first["dine"] else "")
        unit = f'log odds of "{first["class"]}"' if first["class"] else "the outcome's units"
        yield chart(
            f"Top predictors: {first['outcome']}, {ESTIMATORS[first['estimator']]} on {features}",
            lines,
            ["|SHAP|"],
            scene.page,
            covers=deciles["mean_shap"],
            reference=0,
            key=f"A dot is the mean SHAP value of a tenth of the persons, in {unit}. "
            f"Their predictor is {look.dots[0]} low, {look.dots[1]} middle or {look.dots[2]} high.",
        )


def utility(rows: pl.DataFrame, scene: Scene) -> Charts:
    """Draw the means, and then the spread around them, which is often so wide that it hides them."""
    for title, meaning, part in by_dimension(rows, scene):
        scaled = part.drop_nulls("mean").with_columns(pl.col("mean", "sd") * PER_MILLE)
        members = scaled.sort("mean", descending=True).to_dicts()
        mark, meaning = _stable_marks(part, RELATION, meaning, scene)
        lines = [
            Line(
                relation_labels(row)[1:],
                partial(signed_bar, row["mean"], look=scene.page.look),
                [f"{row['mean']:+.3f}{mark(row['relation'])}", f"{row['ties']:,}"],
                ("relation", row["relation"]),
            )
            for row in members
        ]
        if len(lines) > (room := scene.page.rows_for(len(lines), 4)):  # both ends must be in sight
            rest = Line(
                [f"({len(lines) - room + 1} more, below)"],
                partial(signed_bar, None, look=scene.page.look),
                ["", ""],
            )
            lines[room // 2 : -((room - 1) // 2)] = [rest]
        heading = f"Edge utility x 1000 by relation type: {title}"
        yield chart(
            heading, lines, ["mean", "ties"], scene.page, covers=scaled["mean"], reference=0, key=meaning
        )
        if not scene.brief:
            yield _boxes("Its spread over the ties", scaled.to_dicts(), relation_labels, "ties", "", scene)


def utility_histogram(rows: pl.DataFrame, scene: Scene) -> Charts:
    for title, meaning, part in by_dimension(rows, scene):
        part = part.with_columns(pl.col("lower", "upper") * PER_MILLE)
        lines = [
            Line(
                relation_labels(first),
                partial(
                    histogram,
                    [(row["lower"], row["upper"], row["ties"]) for row in bins],
                    look=scene.page.look,
                ),
                [f"{sum(row['ties'] for row in bins):,}"],
                ("relation", first["relation"]),
            )
            for first, bins in groups(part, "relation")
        ]
        yield chart(
            f"Distribution of edge utility x 1000: {title}",
            lines,
            ["ties"],
            scene.page,
            covers=bulk_of(part),
            reference=0,
            key=f"Each row has its own height; the outermost 0.2% may be off the scale. {meaning}",
        )


def bulk_of(bins: pl.DataFrame) -> list[float]:
    """Return the edges of the bins that hold all but the outermost 0.2% of each relation's ties."""
    share = pl.col("ties").cum_sum() / pl.col("ties").sum()
    bulk = bins.sort("lower").filter(
        ((share >= 0.002) & (share.shift(fill_value=0) <= 0.998)).over("relation")
    )
    return [*bulk["lower"], *bulk["upper"]]


def strength(rows: pl.DataFrame, scene: Scene) -> Charts:
    for title, meaning, part in by_dimension(rows, scene):
        for first, levels in groups(part, "attribute"):
            cut = (
                f" The first {MOST_LEVELS} of {len(levels):,} levels are drawn."
                if len(levels) > MOST_LEVELS
                else ""
            )
            heading = f"Person strength by {first['attribute']}: {title}"
            mark, key = _stable_marks(part, first["attribute"], meaning + cut, scene)
            marked = [{**row, "mark": mark(row["level"])} for row in levels[:MOST_LEVELS]]
            yield _boxes(heading, marked, lambda row: [row["level"]], "persons", key, scene)


def strength_correlations(rows: pl.DataFrame, scene: Scene) -> Charts:
    for title, meaning, part in by_dimension(rows, scene):
        lines = [
            Line(
                [row["attribute"]],
                partial(signed_bar, row["r"], look=scene.page.look),
                ["-" if row["r"] is None else f"{row['r']:+.3f}", f"{row['persons']:,}"],
            )
            for row in part.iter_rows(named=True)
        ]
        heading = f"Correlation with person strength: {title}"
        yield chart(heading, lines, ["r", "persons"], scene.page, covers=[-1, 1], reference=0, key=meaning)


def utility_by_difference(rows: pl.DataFrame, scene: Scene) -> Charts:
    for title, meaning, part in by_dimension(rows, scene):
        scaled = part.drop_nulls("mean").with_columns(pl.col("mean") * PER_MILLE)
        for first, bins in groups(scaled, "attribute"):
            lines = [
                Line(
                    [f"{row['difference']:.3g}"],
                    partial(signed_bar, row["mean"], look=scene.page.look),
                    [f"{row['mean']:+.3f}", f"{row['ties']:,}"],
                )
                for row in bins
            ]
            cut = (
                "A row is a tenth of the ties, by their mean difference."
                if first["kind"] == "number"
                else "0 is the same level."
            )
            yield chart(
                f"Edge utility x 1000 by difference in {first['attribute']}: {title}",
                lines,
                ["mean", "ties"],
                scene.page,
                covers=[row["mean"] for row in bins],
                reference=0,
                key=f"{cut} {meaning}",
            )


def example_tie(rows: pl.DataFrame, scene: Scene) -> Charts:
    yield plain(
        "Ties -> an embedding of each person -> DINE, with values from 0 to 1 -> a model of the outcome ->"
        " SHAP selects a dimension -> that dimension's utility on each tie."
    )
    lines = [
        Line(
            [
                f"dimension {row['dimension']}",
                f"{row['first']:.1f} x {row['second']:.1f} = {row['product']:.2f}",
            ],
            partial(signed_bar, row["utility"], look=scene.page.look),
            [f"{row['utility']:+.3f}"],
        )
        for row in rows.iter_rows(named=True)
    ]
    yield chart(
        "One made-up tie: its two persons' values, their product, and its utility",
        lines,
        ["utility"],
        scene.page,
        covers=rows["utility"],
        reference=0,
        key=(
            f"The mean product, {rows.select(pl.mean('product')).item():.3f}, is how alike the two are. A"
            " dimension's utility is that mean less the mean without it, so the utilities sum to 0."
        ),
    )


def by_dimension(rows: pl.DataFrame, scene: Scene) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Yield for each outcome a title, what the sign means, and the rows of its only or selected dimension."""
    for part in rows.partition_by("outcome", maintain_order=True):
        name, dimension = part["outcome"][0], part["dimension"][0]
        selected = next(iter(scene.tables.rows("selected", outcome=name)), {})
        if part["dimension"].n_unique() > 1 and selected.get("dimension") is not None:
            dimension = selected["dimension"]
        direction = direction_of(scene.tables, name, dimension)
        if direction is None:
            meaning = "The model does not use this dimension, so its sign says nothing."
        elif not explains_something(scene.tables, name):
            meaning = "This dimension is noise: it says nothing about the outcome."
        else:
            meaning = f"Positive means {positive_side(scene.tables, name)}."
            meaning += " SHAP singles out another dimension." * (dimension != selected["dimension"])
        meaning += " The table has the opposite signs." * (direction == -1)
        yield (
            f"{name}, dimension {dimension}",
            meaning,
            oriented(part.filter(dimension=dimension), scene.tables),
        )


def _stable_marks(rows: pl.DataFrame, kind: str, key: str, scene: Scene) -> tuple[Callable[[str], str], str]:
    """Return what follows the figure of a relation or level, and the key with that mark explained."""
    name = rows["outcome"][0]
    stable = stable_names(scene.tables, name, rows["dimension"][0], kind)
    if not (stable and explains_something(scene.tables, name)):
        return lambda _: "", key
    return lambda group: STABLE if group in stable else " ", f"{STABLE} is stable over seeds. {key}"


def _boxes(
    title: str,
    rows: Sequence[Row],
    labels: Callable[[Row], Sequence[object]],
    count: str,
    meaning: str,
    scene: Scene,
) -> RenderableType:
    look = scene.page.look
    spreads = [2 * (row["sd"] or 0) for row in rows]
    lines = [
        Line(
            labels(row),
            partial(box, row["mean"], spread, look=look),
            ["" if row["mean"] is None else f"{row['mean']:+.3f}{row.get('mark', '')}", f"{row[count]:,}"],
            ("relation", row["relation"]) if "relation" in row else (),
        )
        for row, spread in zip(rows, spreads, strict=True)
    ]
    covers = [
        (row["mean"] or 0) + side * spread
        for row, spread in zip(rows, spreads, strict=True)
        for side in (-1, 1)
    ]
    key = f"{look.block} is the mean and {look.shade} spans 2 sd on each side. {meaning}"
    return chart(title, lines, ["mean", count], scene.page, covers=covers, reference=0, key=key)
