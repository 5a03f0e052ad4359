"""One thing up close: a model, a relation, a region, or two partitions."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from sessions.findings.orientation import oriented
from sessions.findings.phrases import METRICS
from sessions.stages.connectivity import WEIGHTINGS
from tui.draw.canvas import side_by_side
from tui.draw.charts import table
from tui.draw.look import BACKDROP, GREY, ORANGE, plain
from tui.draw.tracks import Scale, axis, histogram, sparkline
from tui.views.communities import KEY, letter, lettering, matched, panel
from tui.views.explanation import PER_MILLE, bulk_of
from tui.views.geography import SHADES, atlas_of, maps, region_names
from tui.views.prediction import CELL, FEATURE_SETS, model_name
from tui.views.view import Charts, Scene, groups

HISTOGRAM_HEIGHT, SPARK_WIDTH = 12, 30
PARTNERS = 5


def model(_: pl.DataFrame, scene: Scene, *cell: Any) -> Charts:
    labels = dict(zip(CELL, cell, strict=True))
    if (scores := scene.tables.about("scores", **labels)).is_empty():
        return
    name = f"{FEATURE_SETS[labels['feature_set']]}: {model_name(labels, True)}"
    yield plain(f"{labels['outcome']}, {METRICS[scores['metric'][0]]}; {name}", "bold")
    yield table(
        scores.select("fold", "persons", held_out="score", inner="inner_score", training="train_score"),
        scene.page,
    )
    lines: list[RenderableType] = []
    trials = scene.tables.about("trials", **labels).with_columns(
        best=pl.col("inner_score").cum_max().forward_fill().over("fold")
    )
    for (first, tried), settings in zip(groups(trials, "fold"), scores["settings"], strict=True):
        points = [
            (n / max(1, len(tried) - 1), row["best"])
            for n, row in enumerate(tried)
            if row["best"] is not None
        ]
        pruned = sum(row["pruned"] for row in tried)
        course = sparkline(points, SPARK_WIDTH, scene.page.look)
        lines += [
            Text.assemble(f"fold {first['fold']}  ", course, f"  {len(tried)} trials, {pruned} pruned"),
            Padding(plain(_brief(settings), GREY), (0, 0, 0, 8)),
        ]
    yield Group(plain("The best inner score, trial by trial, and the settings that won", "bold"), *lines)


def relation(rows: pl.DataFrame, scene: Scene, name: str) -> Charts:
    """`rows` are of one outcome and dimension."""
    labels = {"outcome": rows["outcome"][0], "dimension": rows["dimension"][0]}

    def turned(table: str, **more: object) -> pl.DataFrame:
        return oriented(scene.tables.about(table, **labels, **more), scene.tables)

    bins = turned("utility_histogram").with_columns(pl.col("lower", "upper") * PER_MILLE)
    scale, look = Scale.around(bulk_of(bins), scene.page.width, 0), scene.page.look
    for row in turned("utility", relation=name).to_dicts():
        spread = "" if row["sd"] is None else f", sd {row['sd'] * PER_MILLE:.3f}"
        own = bins.filter(relation=name).select("lower", "upper", "ties").rows()
        tenths = turned("utility_deciles", relation=name)["mean"] * PER_MILLE
        yield Group(
            plain(
                f"{row['label']}: {row['ties']:,} ties, mean {row['mean'] * PER_MILLE:+.3f}{spread}", "bold"
            ),
            histogram(own, scale, look, scene.page.rows_for(HISTOGRAM_HEIGHT, 4)),
            axis(scale, look),
            plain(
                "Edge utility x 1000. Means by tenth of the ties:"
                f" {', '.join(f'{mean:+.2f}' for mean in tenths)}.",
                GREY,
            ),
        )


def partitions(_: pl.DataFrame, scene: Scene, *sides: str) -> Charts:
    if not (atlas := atlas_of(scene)):
        yield plain("The regions have neither shapes nor centroids, so there is no map.")
        return
    panels, numbers = [], list[dict[str, int]]()
    for name, weighting in (sides[:2], sides[2:]):
        if weighting:
            members = scene.tables.rows("communities", network=name, weighting=weighting)
        else:
            members = [
                {**row, "community": row["parent"], "agreement": 1} for row in scene.tables.rows("regions")
            ]
        members = [row for row in members if row["community"] is not None]
        numbers.append(
            matched({row["region"]: row["community"] for row in members}, numbers[0] if numbers else {})
        )
        panels.append(
            panel(f"{name} {WEIGHTINGS.get(weighting, '')}", atlas, numbers[-1], members, scene.page.look)
        )
    shared = numbers[0].keys() & numbers[1].keys()
    differ = sum(numbers[0][region] != numbers[1][region] for region in shared)
    yield maps(f"{differ:,} of {len(shared):,} regions have another letter", panels, KEY, scene)


def region(rows: pl.DataFrame, scene: Scene, code: str) -> Charts:
    tables, names, look = scene.tables, region_names(scene), scene.page.look
    facts = []
    for row in tables.rows("regions", region=code):
        facts.append(plain(f"{row['name']} ({code})", "bold"))
        facts += [plain(f"{row['parent_column']}: {row['parent']}")] if row["parent"] else []
        facts += (
            [plain(f"{row['outcome_column']}: {row['outcome_value']:.4g}")]
            if row["outcome_value"] is not None
            else []
        )
    facts += [
        plain(f"Left out: {row['reason']}")
        for row in tables.rows("region_coverage", region=code, compared=False)
    ]
    in_view = rows if "q" in rows.columns else tables.about("selected")
    shown = {(row["outcome"], row["dimension"]) for row in in_view.to_dicts()}
    for row in oriented(tables.about("region_strength", region=code), tables).to_dicts():
        if row["q"] is not None and (row["outcome"] is None or (row["outcome"], row["dimension"]) in shown):
            dimension = "" if row["dimension"] is None else f", dimension {row['dimension']}"
            facts.append(plain(f"Q, {row['outcome'] or row['network']}{dimension}: {row['q']:+.3g}"))
    for row in tables.rows("communities", region=code):
        place = row["reason"]
        if not place:
            place = (
                f"{letter(lettering(tables, row['weighting'])[row['network']][code])}, {row['agreement']:.0%}"
                " sure"
            )
        facts.append(plain(f"{row['network']} {WEIGHTINGS[row['weighting']]}: {place}"))
    partners = _partners(scene, code)
    facts += (
        [plain("Highest SCI with", GREY), *(plain(f"  {names[other]}") for other in partners)]
        if partners
        else []
    )
    if not (atlas := atlas_of(scene)):
        yield Group(*facts)
        return
    canvas = atlas.marked({}, (" ", f"on {BACKDROP[SHADES // 2]}") if look.colour else (".", GREY))
    for other in partners:
        atlas.join(canvas, code, other, GREY)
    atlas.pin(canvas, code, look.block, ORANGE)
    yield Group(*side_by_side([canvas.lines(), facts], atlas.width))


def _partners(scene: Scene, code: str) -> list[str]:
    """Return the regions with the highest SCI to this one, in the first network."""
    if not scene.tables.is_current("connectivity"):
        return []
    pairs = scene.tables.scan("connectivity", partial=True).filter(
        (pl.col("source") == code) | (pl.col("target") == code), layer="combined"
    )
    top = (
        pairs.filter(pl.col("network") == pl.first("network"))
        .sort("sci", descending=True)
        .head(PARTNERS)
        .collect()
    )
    return [b if a == code else a for a, b in top.select("source", "target").rows()]


def _brief(settings: str) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in json.loads(settings).items())


DETAILS: dict[str, Callable[..., Charts]] = {
    "model": model,
    "relation": relation,
    "partitions": partitions,
    "region": region,
}
"""By the kind of item; each takes the rows in view, the scene, and the rest of the item."""
