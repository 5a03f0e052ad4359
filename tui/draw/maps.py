"""Maps of regions: from outlines where there are some, and else a dot at each centroid."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from tui.draw.canvas import Canvas, Cell
from tui.draw.look import Look

Point = tuple[float, float]
Rings = Sequence[Sequence[Point]]


class Atlas:
    """Which region covers each cell. A cell is twice as high as wide, so it holds two square pixels."""

    def __init__(
        self,
        outlines: Mapping[str, Rings],
        centroids: Mapping[str, Point],
        width: int,
        height: int,
        look: Look,
    ) -> None:
        """Both are in a plane with north up and one scale; the centroids serve only without outlines."""
        shapes: Mapping[str, Rings] = outlines or {region: [[point]] for region, point in centroids.items()}
        xs, ys = zip(*(point for rings in shapes.values() for ring in rings for point in ring), strict=True)
        left, top, across, down = min(xs), max(ys), max(xs) - min(xs), max(ys) - min(ys)
        pixel = max(across / width, down / (2 * height)) * (1 + 1e-9) or 1.0
        self.width, self.height = int(across / pixel) + 1, int(down / pixel / 2) + 1
        self._look = look
        self._pixels: dict[tuple[int, int], str] = {}
        self._centres: dict[str, Point] = {}
        for region, rings in shapes.items():
            placed = [[((x - left) / pixel, (top - y) / pixel) for x, y in ring] for ring in rings]
            covered = _inside(placed)
            self._pixels |= dict.fromkeys(covered, region)
            points = [(x + 0.5, y + 0.5) for x, y in covered] or placed[0]
            self._centres[region] = (
                sum(x for x, _ in points) / len(points),
                sum(y for _, y in points) / len(points),
            )
        for region, (
            x,
            y,
        ) in self._centres.items():  # a region smaller than a pixel shows where there is room
            self._pixels.setdefault((int(x), int(y)), region)

    def marked(self, marks: Mapping[str, Cell], otherwise: Cell) -> Canvas:
        """Return the map with a glyph in each cell."""
        canvas = Canvas(self.width, self.height, self._look)
        for (x, y), region in self._pixels.items():
            canvas.put(x, y // 2, *marks.get(region, otherwise))
        return canvas

    def painted(self, colours: Mapping[str, str], otherwise: str) -> Canvas:
        """Return the map in half blocks, which doubles its detail."""
        canvas = Canvas(self.width, self.height, self._look)
        for x, row in {(x, y // 2) for x, y in self._pixels}:
            upper, lower = (
                colours.get(region, otherwise) if (region := self._pixels.get((x, 2 * row + half))) else None
                for half in (0, 1)
            )
            canvas.put(
                x,
                row,
                "▀" if upper else "▄",
                f"{upper} on {lower}" if upper and lower else upper or lower or "",
            )
        return canvas

    def pin(self, canvas: Canvas, region: str, glyph: str, style: str) -> None:
        if centre := self._centres.get(region):
            canvas.overlay(int(centre[0]), int(centre[1] / 2), glyph, style)

    def join(self, canvas: Canvas, source: str, target: str, style: str) -> None:
        """Draw a line between two regions, if both are on the map."""
        if source in self._centres and target in self._centres:
            start, end = ((x, y / 2) for x, y in (self._centres[source], self._centres[target]))
            canvas.line(start, end, style)


def _inside(rings: Rings) -> list[tuple[int, int]]:
    """Return the pixels whose centres lie within an odd number of the rings."""
    crossings = defaultdict(list)
    for ring in rings:
        for (x1, y1), (x2, y2) in pairwise(ring):
            for row in range(math.ceil(min(y1, y2) - 0.5), math.ceil(max(y1, y2) - 0.5)):
                crossings[row].append(x1 + (row + 0.5 - y1) / (y2 - y1) * (x2 - x1))
    return [
        (column, row)
        for row, xs in crossings.items()
        for enters, leaves in zip(sorted(xs)[::2], sorted(xs)[1::2], strict=False)
        for column in range(math.ceil(enters - 0.5), math.ceil(leaves - 0.5))
    ]
