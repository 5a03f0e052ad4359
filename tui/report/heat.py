"""A matrix of values between -1 and 1, each cell with its number."""

from collections.abc import Mapping, Sequence

from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from tui.draw.look import DIVERGING
from tui.report.exhibits import written
from tui.report.style import (
    DOUBLE,
    HATCH,
    INK,
    MUTED,
    POINT,
    SMALLEST_TYPE,
    TYPE,
    WIDTHS,
    fitted,
    height_of,
    measure,
)

SIGNED = LinearSegmentedColormap.from_list("signed", [*DIVERGING[:2], "#F2F2F2", *DIVERGING[3:]])
WIDEST_LABEL, WIDEST_CELL, ROOMY_CELL, TALLEST_CELL = 1.5, 0.7, 0.3, 0.24
MARGIN, SCALE_ROOM, SCALE_WIDTH = 0.08, 0.55, 2.0
DARK = 0.8

Cells = Mapping[tuple[str, str], float | None]
"""By row and column. None is hatched; a cell that is not there stays empty."""


def heat_map(cells: Cells, rows: Sequence[str], columns: Sequence[str], scale: str) -> Figure:
    row_labels = [fitted(row, WIDEST_LABEL, lines=2) for row in rows]
    left = max(map(measure, row_labels)) + 2 * MARGIN
    width = next((width for width in WIDTHS if width - left >= ROOMY_CELL * len(columns) + MARGIN), DOUBLE)
    across = min(WIDEST_CELL, (width - left - MARGIN) / len(columns))
    down = min(across, TALLEST_CELL)
    if down < height_of("\n"):
        row_labels = [fitted(row, left - 2 * MARGIN, lines=1) for row in rows]
    upright = max(map(measure, columns)) > across - MARGIN / 2
    lines = 2 if across > height_of("\n") else 1
    column_labels = [fitted(column, WIDEST_LABEL, lines=lines) for column in columns]
    foot = SCALE_ROOM + MARGIN + (max(map(measure, column_labels)) if upright else height_of(""))
    height = MARGIN + down * len(rows) + foot

    figure = Figure(figsize=(width, height))
    box = (left / width, foot / height, across * len(columns) / width, down * len(rows) / height)
    axes = figure.add_axes(box, frame_on=False, xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    label_size = min(TYPE, 0.9 * down / POINT)
    axes.set_xticks(range(len(columns)), column_labels, rotation=90 if upright else 0, size=label_size)
    axes.set_yticks(range(len(rows)), row_labels, size=label_size)
    axes.tick_params(length=0)

    places = {(columns.index(column), rows.index(row)): value for (row, column), value in cells.items()}
    known = {place: value for place, value in places.items() if value is not None}
    shades = ScalarMappable(Normalize(-1, 1), SIGNED)
    fills = [SIGNED((value + 1) / 2) for value in known.values()]
    axes.add_collection(PolyCollection([_square(*p) for p in known], facecolors=fills, linewidths=0))
    absent = [_square(*place) for place in places if place not in known]
    axes.add_collection(
        PolyCollection(absent, facecolors="white", edgecolors=MUTED, hatch=HATCH, linewidths=0)
    )
    # Where cells are narrow, the 0 before the point makes way.
    narrow = across < ROOMY_CELL
    size = min(TYPE, TYPE * 0.92 * across / measure(written(-0.88, ".2f").replace("0.", ".")))
    for (x, y), value in known.items() if size >= SMALLEST_TYPE else ():
        number = written(round(value, 2), ".2f").replace("0.", "." if narrow else "0.")
        colour = "white" if abs(value) > DARK else INK
        axes.text(x, y, number, ha="center", va="center", size=min(size, TYPE - 0.5), color=colour)

    bar_left = min(left, width - SCALE_WIDTH - 2 * MARGIN)
    bar = figure.add_axes((bar_left / width, 0.36 / height, SCALE_WIDTH / width, 0.07 / height))
    figure.colorbar(shades, bar, orientation="horizontal", label=scale, ticks=[-1, -0.5, 0, 0.5, 1])
    return figure


def _square(x: int, y: int) -> list[tuple[float, float]]:
    return [(x + 0.48 * right, y + 0.47 * up) for right, up in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
