"""What the views with maps share."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from rich.console import Group, RenderableType
from rich.text import Text

from tui.draw.canvas import Canvas, side_by_side
from tui.draw.look import BACKDROP, DIVERGING, GREY, NO_VALUE, plain
from tui.draw.maps import Atlas, Point
from tui.views.view import Scene

GAP, TALLEST = 2, 30
CRAMPED = 22
"""On a lower page a map takes all the room, but for the first line of its key."""
SHADES = 5
LINES, HUB = 25, 10


def atlas_of(scene: Scene, beside: int = 2) -> Atlas | None:
    """Return a map of which `beside` fit next to each other, or None if the regions have no geography."""
    outlines: dict[str, list[Sequence[Point]]] = {}
    if (shapes := scene.tables.about("region_shapes")).height:
        rings = shapes.group_by("region", "ring", maintain_order=True).agg("x", "y")
        for region, _, xs, ys in rings.iter_rows():
            outlines.setdefault(region, []).append(list(zip(xs, ys, strict=True)))
    placed = [row for row in scene.tables.rows("regions") if None not in (row["x"], row["y"])]
    if not (outlines or placed):
        return None
    in_degrees = placed and placed[0]["in_degrees"]
    squeeze = math.cos(math.radians(sum(row["y"] for row in placed) / len(placed))) if in_degrees else 1
    centroids = {row["region"]: (row["x"] * squeeze, row["y"]) for row in placed}
    return Atlas(
        outlines,
        centroids,
        column_width(scene, beside),
        scene.page.rows_for(TALLEST, 3 if (scene.page.height or 0) < CRAMPED else 4),
        scene.page.look,
    )


def column_width(scene: Scene, beside: int) -> int:
    return (scene.page.width - GAP * (beside - 1)) // beside


def maps(
    title: str, panels: Sequence[Sequence[Text]], key: str, scene: Scene, beside: int = 2
) -> RenderableType:
    """Return panels, each a caption and a map, in rows of `beside`."""
    width = min(column_width(scene, beside), max(line.cell_len for panel in panels for line in panel) + GAP)
    rows = [
        line
        for at in range(0, len(panels), beside)
        for line in side_by_side(panels[at : at + beside], width, GAP)
    ]
    return Group(plain(title, "bold"), *rows, *([plain(key, GREY)] if key else []))


def shades_of(values: Mapping[str, float | None]) -> tuple[dict[str, int], float, float]:
    """Return each known value's shade, in steps of 0.8 sd around the mean, and where the outer two begin."""
    known = {region: value for region, value in values.items() if value is not None}
    mean, step = (fmean(known.values()), 0.8 * pstdev(known.values())) if known else (0, 0)
    shades = {
        region: math.floor((value - mean) / (step or 1) + SHADES / 2) for region, value in known.items()
    }
    edge = step * (SHADES / 2 - 1)
    return (
        {region: max(0, min(SHADES - 1, shade)) for region, shade in shades.items()},
        mean - edge,
        mean + edge,
    )


def shaded(atlas: Atlas, values: Mapping[str, float | None], scene: Scene) -> tuple[Canvas, Text]:
    """Return a map shaded around the mean over regions, and its legend."""
    look, (shades, low, high) = scene.page.look, shades_of(values)
    if look.colour:
        canvas = atlas.painted({region: DIVERGING[shade] for region, shade in shades.items()}, NO_VALUE)
        ramp = Text.assemble(*((look.block, colour) for colour in DIVERGING))
    else:
        canvas = atlas.marked({region: (look.ramp[shade], "") for region, shade in shades.items()}, ("?", ""))
        ramp = Text(look.ramp)
    return canvas, Text.assemble((f"under {low:.3g} ", GREY), ramp, (f" over {high:.3g}", GREY))


def web(
    atlas: Atlas, pairs: Sequence[tuple[str, str]], style: str, ground: Mapping[str, int], scene: Scene
) -> list[Text]:
    """Return a map of pairs, strongest first, on a `ground` of shades.

    Hundreds of lines would fill it, so only the first get one; a dot's size counts a region's pairs.
    """
    look = scene.page.look
    shades = {region: (" ", f"on {BACKDROP[shade]}") for region, shade in ground.items() if look.colour}
    canvas = atlas.marked(shades, (" ", f"on {BACKDROP[SHADES // 2]}") if look.colour else (".", GREY))
    for source, target in pairs[:LINES]:
        atlas.join(canvas, source, target, style)
    ends = Counter(region for pair in pairs for region in set(pair))
    for region, count in reversed(ends.most_common()):
        atlas.pin(canvas, region, look.dots[2 if count >= HUB else 1], style)
    return canvas.lines()


def web_key(scene: Scene) -> str:
    small, large = scene.page.look.dots[1], scene.page.look.dots[2]
    return (
        f"Lines join up to {LINES} strongest pairs. {small} is a region in a pair, {large} in {HUB} or more."
    )


def region_names(scene: Scene) -> dict[str, str]:
    return {row["region"]: row["name"] for row in scene.tables.rows("regions")}
