"""Utility on the map: region strength, what it correlates with, and the extreme pairs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from sessions.tables import Row, Tables
from tui.draw.look import VERMILION
from tui.report.atlas import NO_MAP, Atlas, add_scale
from tui.report.exhibits import Exhibits, Gap, Plate, absence, counted, signed, written
from tui.report.rows import PLAIN, Line, Marks, Track, row_chart, stem
from tui.report.style import INK, PAPER, Mark, add_legend, name_panel
from tui.report.views.reading import Reading, given, readings
from tui.views.view import groups

Q = "Region strength Q sums, over a region's pairs with every region, the mean utility of their ties."
SIDES = {"Highest utility": "top", "Lowest utility": "bottom"}
SCALE_ROOM, GROUND_STRENGTH = 0.5, 0.7
WHOLE, PARTIAL = Mark("r"), Mark("partial r", VERMILION, "D", filled=False)

Values = Mapping[str, float | None]


def _readings(tables: Tables, name: str) -> Iterator[tuple[Reading, pl.DataFrame]]:
    """Yield the rows of each outcome's selected dimension, and of each utility that came with its network."""
    rows = tables.about(name).drop_nulls("network")
    for part in rows.filter(pl.col("outcome").is_null()).partition_by("network", maintain_order=True):
        yield given(part["network"][0], part["dimension"][0]), part
    for outcome in rows["outcome"].drop_nulls().unique(maintain_order=True):
        yield from readings(tables, name, outcome)


def _regional_outcome(tables: Tables) -> dict[str, Values]:
    """Return its values under its name, if any is released."""
    regions = [row for row in tables.rows("regions") if row["outcome_value"] is not None]
    values = {row["region"]: row["outcome_value"] for row in regions}
    return {regions[0]["outcome_column"]: values} if regions else {}


def strength(tables: Tables) -> Exhibits:
    atlas = Atlas.of(tables)
    for reading, rows in _readings(tables, "region_strength"):
        title = f"Region strength for {reading.subject}"
        shown = rows.drop_nulls("q").sort("q", maintain_order=True)
        if not atlas or shown.is_empty():
            yield Gap(title, "None of its values is in the release." if atlas else NO_MAP)
            continue
        yield Plate(
            "region-strength",
            title,
            f"{Q} {reading.meaning} Each map is shaded around its mean over the regions shown: orange lies"
            " above it and blue below.",
            f"A shaded map. Of the regions shown, Q is highest in {shown['name'][-1]} and lowest in"
            f" {shown['name'][0]}.",
            partial(
                _draw_shaded,
                atlas,
                {"Region strength Q": dict(shown.select("region", "q").rows())} | _regional_outcome(tables),
            ),
        )


def _draw_shaded(atlas: Atlas, layers: Mapping[str, Values]) -> Figure:
    figure, maps, room = atlas.sheet(len(layers), SCALE_ROOM)
    for number, (axes, (name, values)) in enumerate(zip(maps, layers.items(), strict=True)):
        add_scale(figure, [axes], atlas.shade(axes, values), name)
        name_panel(axes, number if len(maps) > 1 else None, name, room - 0.3)
    if hatching := atlas.hatching(*layers.values()):
        add_legend(figure, hatching)
    return figure


def correlations(tables: Tables) -> Exhibits:
    for reading, rows in _readings(tables, "region_correlations"):
        title = f"Region strength and regional statistics for {reading.subject}"
        yield from _correlations(title, "region strength Q", f"{Q} {reading.meaning}", rows.to_dicts())
    for first, members in groups(tables.about("region_correlations", network=None), "target"):
        yield from _correlations(f"{first['target']} and regional statistics", first["target"], "", members)


def _correlations(title: str, target: str, meaning: str, rows: Sequence[Row]) -> Exhibits:
    controls, lines = rows[0]["controls"], []
    for row in sorted(rows, key=lambda row: 2 if row["r"] is None else -row["r"]):
        marks = stem(row["r"], WHOLE if controls else PLAIN, absence(row))
        if isinstance(marks, Marks) and row["partial_r"] is not None:
            marks = replace(marks, dots=[(row["partial_r"], PARTIAL), *marks.dots])
        numbers = ["" if row[key] is None else signed(row[key], 2) for key in ("r", "partial_r")]
        lines.append(Line(row["variable"], [marks, *numbers[: 1 + bool(controls)], written(row["regions"])]))
    yield from row_chart(
        "region-correlations",
        title,
        f"{meaning} Each region counts once, whatever its size, and a correlation between regions need not"
        " hold between persons." + f" The partial r holds {controls} fixed." * bool(controls),
        [
            Track(f"Pearson's r with {target}", covers=[-1, 1]),
            "r",
            *["Partial r"] * bool(controls),
            "Regions",
        ],
        lines,
    )


def extremes(tables: Tables) -> Exhibits:
    atlas, ground = Atlas.of(tables), _regional_outcome(tables)
    for reading, rows in _readings(tables, "region_pair_extremes"):
        title = f"The most extreme pairs of regions for {reading.subject}"
        if not atlas:
            yield Gap(title, NO_MAP)
            continue
        sides = {
            heading: rows.drop_nulls("utility")
            .filter(side=side)
            .sort("utility", descending=side == "top", maintain_order=True)
            .select("source", "target")
            .rows()
            for heading, side in SIDES.items()
        }
        yield Plate(
            "extreme-pairs",
            title,
            "A line joins two regions whose ties have a mean utility in the highest 1% of the released pairs"
            " (A), or in the lowest (B), if they have enough ties. Thicker lines are more extreme, and a ring"
            f" is a region paired with itself. {reading.meaning}"
            + "".join(f" Regions are shaded by {name}, around its mean over regions." for name in ground),
            "Two maps with lines between regions. "
            + " ".join(f"{heading}: {counted(len(pairs), 'pair')}." for heading, pairs in sides.items()),
            partial(_draw_extremes, atlas, sides, ground),
        )


def _draw_extremes(
    atlas: Atlas, sides: Mapping[str, Sequence[tuple[str, str]]], ground: Mapping[str, Values]
) -> Figure:
    figure, maps, room = atlas.sheet(len(sides), SCALE_ROOM * len(ground))
    for name, values in ground.items():
        scale, _ = (atlas.shade(axes, values, GROUND_STRENGTH) for axes in maps)
        add_scale(figure, maps, scale, name)
    for number, (axes, (heading, pairs)) in enumerate(zip(maps, sides.items(), strict=True)):
        if not ground:
            atlas.paint(axes, dict.fromkeys(atlas.outlines, PAPER))
        atlas.join(axes, pairs, INK)
        name_panel(axes, number, f"{heading}, {counted(len(pairs), 'pair')}", room)
    if hatching := atlas.hatching(*ground.values()):
        add_legend(figure, hatching)
    return figure
