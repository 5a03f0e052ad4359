"""Maps of regions: from outlines where there are some, and else a disc at each centroid."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.typing import ColorType

from engine.arrays import Floats
from sessions.tables import Tables
from tui.report.heat import SIGNED
from tui.report.style import DOUBLE, HATCH, INK, MUTED, SINGLE, fitted, panels, tick

Point = tuple[float, float]
NO_MAP = 'The release has neither outlines ("region_shapes") nor centroids ("regions") to draw a map with.'
BORDER = "#9A9A9A"
TALLEST_MAP, TALLEST_FIGURE, TITLE_ROOM = 3.9, 8.4, 0.3
FEW_CROSSINGS = 35
"""Lines that are together longer than so many widths of the map get thinner, or they would cover it."""
MOST_POINTS = 100_000
"""Finer outlines become a picture inside the figure, which keeps its file small."""


@dataclass(frozen=True)
class Atlas:
    """In a plane with north up and one scale."""

    outlines: Mapping[str, Path]
    centres: Mapping[str, Point]
    parents: Mapping[str, str | None]

    @classmethod
    def of(cls, tables: Tables) -> "Atlas | None":
        regions = tables.rows("regions")
        parents = {row["region"]: row["parent"] for row in regions}
        rings: dict[str, list[Floats]] = defaultdict(list)
        if (shapes := tables.about("region_shapes")).height:
            for ring in shapes.drop_nulls().partition_by("region", "ring", maintain_order=True):
                rings[ring["region"][0]].append(ring.select("x", "y").to_numpy().astype(np.float64))
        if rings:
            largest = {region: max(own, key=lambda ring: abs(_area(ring))) for region, own in rings.items()}
            outlines = {region: _outline(own) for region, own in rings.items()}
            return cls(outlines, {region: _centre(ring) for region, ring in largest.items()}, parents)
        if not (placed := [row for row in regions if None not in (row["x"], row["y"])]):
            return None
        squeeze = math.cos(math.radians(fmean(row["y"] for row in placed))) if placed[0]["in_degrees"] else 1
        centres = {row["region"]: (row["x"] * squeeze, row["y"]) for row in placed}
        radius = 0.25 * (np.ptp(list(centres.values()), axis=0).max() or 1) / math.sqrt(len(centres))
        return cls({region: Path.circle(at, radius) for region, at in centres.items()}, centres, parents)

    @cached_property
    def _points(self) -> Floats:
        return np.concatenate([outline.vertices for outline in self.outlines.values()])

    @cached_property
    def parent_borders(self) -> list[tuple[Point, Point]]:
        """The edges that regions of different parents share. Discs have none."""
        sides: dict[tuple[Point, Point], set[str | None]] = defaultdict(set)
        for region, outline in self.outlines.items():
            for ring in outline.to_polygons() if self.parents.get(region) else ():
                for start, end in pairwise((x, y) for x, y in np.asarray(ring).tolist()):
                    sides[min(start, end), max(start, end)].add(self.parents[region])
        return [edge for edge, parents in sides.items() if len(parents) > 1]

    def sheet(self, count: int, extra: float = 0) -> tuple[Figure, list[Axes], float]:
        """Return a figure for so many maps, with `extra` height under each, and the width of one."""
        across = 1 if count == 1 else 2 if count in (2, 4) else 3
        width = SINGLE if count == 1 else DOUBLE
        wide, high = np.ptp(self._points, axis=0)
        tallest = min(TALLEST_MAP, TALLEST_FIGURE / math.ceil(count / across) - TITLE_ROOM - extra)
        height = min(tallest, (width / across - 0.1) * high / wide)
        figure, maps = panels(count, width, across, max(height, 1.2) + TITLE_ROOM + extra)
        return figure, maps, width / across

    def with_room(self, regions: Iterable[str], gap: float, room: float) -> list[str]:
        """Return regions, the larger first, whose centres lie `gap` apart on a map that is `room` across."""
        sizes = {
            r: np.ptp(np.asarray(self.outlines[r].vertices), axis=0).prod()
            for r in regions
            if r in self.outlines
        }
        reach, kept = gap / room * np.ptp(self._points, axis=0).max(), list[str]()
        for region in sorted(sizes, key=lambda region: -sizes[region]):
            if all(math.dist(self.centres[region], self.centres[other]) >= reach for other in kept):
                kept.append(region)
        return kept

    def paint(self, axes: Axes, fills: Mapping[str, ColorType]) -> None:
        """Draw the regions; one without a fill is hatched."""
        axes.update_datalim([self._points.min(axis=0), self._points.max(axis=0)])
        axes.margins(0.01)
        axes.set_aspect("equal", adjustable="datalim")  # were the box to shrink, the layout would clip titles
        axes.set_axis_off()
        filled = [region for region in self.outlines if region in fills]
        for regions, colours, edge, hatch in (
            (filled, [fills[region] for region in filled], BORDER, None),
            ([region for region in self.outlines if region not in fills], ["white"], MUTED, HATCH),
        ):
            shapes = PathCollection(
                [self.outlines[region] for region in regions],
                facecolors=colours,
                edgecolors=edge,
                linewidths=0.2,
                hatch=hatch,
                rasterized=len(self._points) > MOST_POINTS,
            )
            axes.add_collection(shapes, autolim=False)

    def shade(self, axes: Axes, values: Mapping[str, float | None], strength: float = 1) -> ScalarMappable:
        """Paint the regions around the mean over those that have a value, and return the scale."""
        known = {region: value for region, value in values.items() if value is not None}
        mean = fmean(known.values())
        reach = max(abs(value - mean) for value in known.values()) or 1
        colours = SIGNED.from_list("pale", 1 - strength * (1 - SIGNED(np.linspace(0, 1, 255))))
        scale = ScalarMappable(CenteredNorm(mean, reach), colours)
        self.paint(
            axes, {region: colours(0.5 + (value - mean) / reach / 2) for region, value in known.items()}
        )
        return scale

    def join(self, axes: Axes, pairs: Sequence[tuple[str, str]], colour: str) -> None:
        """Draw a line for each pair, the first ones thickest, and a ring for a region paired with itself."""
        placed = [(self.centres[a], self.centres[b]) for a, b in pairs if {a, b} <= self.centres.keys()]
        apart = [pair for pair in placed if pair[0] != pair[1]]
        crossings = sum(math.dist(*pair) for pair in apart) / np.ptp(self._points, axis=0).max()
        thickest = np.clip(math.sqrt(FEW_CROSSINGS / (crossings or 1)), 0.4, 1.1)
        widths = (thickest * np.linspace(1, 0.35, len(apart))).tolist()
        lines = LineCollection(apart, colors=colour, linewidths=widths, alpha=0.6, capstyle="round")
        axes.add_collection(lines, autolim=False)
        alone = np.array([start for start, end in placed if start == end]).reshape(-1, 2)
        axes.plot(*alone.T, "o", markersize=3.5, markerfacecolor="none", markeredgewidth=0.6, color=colour)

    def draw_parents(self, axes: Axes) -> None:
        borders = LineCollection(self.parent_borders, colors=INK, linewidths=0.8, capstyle="round")
        axes.add_collection(borders, autolim=False)

    def hatching(self, *filled: Collection[str]) -> list[Patch]:
        """Return the legend's entry for hatched regions, if any of the maps has one."""
        if all(region in own for own in filled for region in self.outlines):
            return []
        label = "hidden, or without a value"
        return [Patch(facecolor="white", edgecolor=MUTED, hatch=HATCH, linewidth=0.3, label=label)]


def add_scale(figure: Figure, maps: Sequence[Axes], scale: ScalarMappable, label: str) -> None:
    bar = figure.colorbar(
        scale, ax=maps, location="bottom", shrink=0.7 / len(maps), aspect=30, fraction=0.04, pad=0.01
    )
    bar.set_label(fitted(label, SINGLE - 0.3, lines=2))
    bar.locator, bar.formatter = MaxNLocator(4), FuncFormatter(tick)


def _area(ring: Floats) -> float:
    """Positive for a ring that runs against the clock."""
    x, y = (ring - ring[0]).T
    return float(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1])) / 2


def _centre(ring: Floats) -> Point:
    """Return the middle of the widest stretch of land halfway up, which lies inside whatever the shape."""
    y = (ring[:, 1].min() + ring[:, 1].max()) / 2 + 0.25  # off the grid of the corners
    start, end = ring[:-1], ring[1:]
    start, end = (side[(start[:, 1] < y) != (end[:, 1] < y)] for side in (start, end))
    xs = np.sort(start[:, 0] + (y - start[:, 1]) / (end[:, 1] - start[:, 1]) * (end[:, 0] - start[:, 0]))
    stretches = xs.reshape(-1, 2) if len(xs) else ring[:1, [0, 0]]
    return float(stretches[np.diff(stretches).argmax()].mean()), float(y)


def _outline(rings: Sequence[Floats]) -> Path:
    """matplotlib leaves a hole open only if it runs against the ring around it."""
    paths, turned = [Path(ring) for ring in rings], []
    for ring, path in zip(rings, paths, strict=True):
        around = sum(other is not path and other.contains_points(ring).mean() > 0.5 for other in paths)
        turned.append(Path(ring if (_area(ring) > 0) == (around % 2 == 0) else ring[::-1], closed=True))
    return Path.make_compound_path(*turned)
