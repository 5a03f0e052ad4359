"""SHAP deciles, edge utility and person strength."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl
from rich.console import RenderableType

from sessions.findings.outcomes import ESTIMATORS, explains_something, higher
from sessions.stages.prediction import DIMENSION
from sessions.tables import Row
from tui.draw.charts import Line, chart
from tui.draw.tracks import box, dots, histogram, signed_bar
from tui.views.network import relation_labels
from tui.views.view import Charts, Scene, groups

MODEL = ("outcome", "embedding", "dine", "feature_set")
TOP = 10
PER_MILLE = 1000
MOST_LEVELS = 40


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
        lines = [
            Line(
                relation_labels(row)[1:],
                partial(signed_bar, row["mean"], look=scene.page.look),
                [f"{row['mean']:+.3f}", f"{row['ties']:,}"],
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
    bulk = bins.sort("bin").filter(((share >= 0.002) & (share.shift(fill_value=0) <= 0.998)).over("relation"))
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
            yield _boxes(
                heading, levels[:MOST_LEVELS], lambda row: [row["level"]], "persons", meaning + cut, scene
            )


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


def by_dimension(rows: pl.DataFrame, scene: Scene) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Yield for each outcome a title, what the sign means, and the rows of its only or selected dimension."""
    for part in rows.partition_by("outcome", maintain_order=True):
        name, dimension = part["outcome"][0], part["dimension"][0]
        selected = next(iter(scene.tables.rows("selected", outcome=name)), {})
        if part["dimension"].n_unique() > 1 and selected.get("dimension") is not None:
            dimension = selected["dimension"]
        if dimension != selected.get("dimension"):
            meaning = "SHAP singles out another dimension, so this one's sign says nothing by itself."
        elif not explains_something(scene.tables, name):
            meaning = "This dimension is noise: it says nothing about the outcome."
        else:
            outcome = scene.tables.about("outcomes", outcome=name).row(0, named=True)
            meaning = f"High values of this dimension go with {higher(outcome, selected['direction'])}."
        yield f"{name}, dimension {dimension}", meaning, part.filter(dimension=dimension)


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
            ["" if row["mean"] is None else f"{row['mean']:+.3f}", f"{row[count]:,}"],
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
