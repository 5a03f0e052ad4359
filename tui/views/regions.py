"""Utility on the map: region strength, its correlations, and the extreme pairs."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from sessions.tables import Row
from tui.draw.charts import Line, chart, table
from tui.draw.look import ORANGE, SKY, plain
from tui.draw.tracks import signed_bar
from tui.views.explanation import by_dimension
from tui.views.geography import atlas_of, maps, region_names, shaded, shades_of, web, web_key
from tui.views.view import Charts, Scene, groups

RANKED = 5


def strength(rows: pl.DataFrame, scene: Scene) -> Charts:
    atlas, regions = atlas_of(scene), scene.tables.rows("regions")
    for title, meaning, part in _by_source(rows, scene):
        if atlas:
            layers = [("Q", dict(part.select("region", "q").rows()))]
            if column := regions[0]["outcome_column"]:
                layers.append((column, {row["region"]: row["outcome_value"] for row in regions}))
            drawn = [(name, *shaded(atlas, values, scene)) for name, values in layers]
            panels = [[plain(name), *canvas.lines(), legend] for name, canvas, legend in drawn]
            yield maps(
                f"Region strength: {title}",
                panels,
                f"Q sums the mean utility of a region's pairs. {meaning}",
                scene,
            )
        if not (scene.brief and atlas):
            ranked = part.drop_nulls("q").sort("q", descending=True).to_dicts()
            ends = ranked if len(ranked) <= 2 * RANKED else ranked[:RANKED] + ranked[-RANKED:]
            lines = [
                Line(
                    [r["name"]],
                    partial(signed_bar, r["q"], look=scene.page.look),
                    [f"{r['q']:+.3g}"],
                    ("region", r["region"]),
                )
                for r in ends
            ]
            yield chart(
                f"Highest and lowest Q: {title}",
                lines,
                ["Q"],
                scene.page,
                covers=(r["q"] for r in ends),
                reference=0,
            )


def correlations(rows: pl.DataFrame, scene: Scene) -> Charts:
    for title, meaning, part in _by_source(rows.drop_nulls("network"), scene):
        yield from _correlation_bars(f"Correlation with Q: {title}", part.to_dicts(), meaning, scene)
    for first, members in groups(rows.filter(pl.col("network").is_null()), "target"):
        yield from _correlation_bars(f"Correlation with {first['target']}", members, "", scene)


def _correlation_bars(title: str, rows: list[Row], meaning: str, scene: Scene) -> Charts:
    controls = rows[0]["controls"]
    shown = ("r", "partial_r") if controls else ("r",)
    lines = [
        Line(
            [row["variable"]],
            partial(signed_bar, row["r"], look=scene.page.look),
            [*("-" if row[key] is None else f"{row[key]:+.2f}" for key in shown), f"{row['regions']:,}"],
        )
        for row in sorted(rows, key=lambda row: 2 if row["r"] is None else -row["r"])
    ]
    notes = [meaning, f"Partial r holds {controls} fixed." if controls else ""]
    notes += [f"{row['variable']}: {row['reason']}." for row in rows if row["reason"]]
    headings = [*(key.replace("_r", "") for key in shown), "regions"]
    yield chart(
        title, lines, headings, scene.page, covers=[-1, 1], reference=0, key=" ".join(filter(None, notes))
    )


def extremes(rows: pl.DataFrame, scene: Scene) -> Charts:
    atlas, regions, names = atlas_of(scene), scene.tables.rows("regions"), region_names(scene)
    column, shades = (
        regions[0]["outcome_column"],
        shades_of({r["region"]: r["outcome_value"] for r in regions})[0],
    )
    behind = f" A lighter ground means a higher {column}." if column and scene.page.look.colour else ""
    for title, meaning, part in _by_source(rows, scene):
        if atlas:
            panels = []
            for side, style in (("top", ORANGE), ("bottom", SKY)):
                pairs = (
                    part.filter(side=side)
                    .sort("utility", descending=side == "top")
                    .select("source", "target")
                )
                panels.append(
                    [
                        plain(f"{side} 1%: {pairs.height:,} pairs"),
                        *web(atlas, pairs.rows(), style, shades, scene),
                    ]
                )
            yield maps(
                f"Region pairs by mean utility: {title}", panels, f"{web_key(scene)}{behind} {meaning}", scene
            )
        ends = pl.concat([part.filter(side="top").head(RANKED), part.filter(side="bottom").tail(RANKED)])
        yield table(
            ends.select("side", pl.col("source", "target").replace(names), "utility", "count"), scene.page
        )


def _by_source(rows: pl.DataFrame, scene: Scene) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Yield a title, what the sign means, and the rows: for each given utility, and each outcome's."""
    for part in rows.filter(pl.col("outcome").is_null()).partition_by("network", maintain_order=True):
        dimension = part["dimension"][0]
        yield part["network"][0] + ("" if dimension is None else f", dimension {dimension}"), "", part
    yield from by_dimension(rows.drop_nulls("outcome"), scene)
