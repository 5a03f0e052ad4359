"""The chart of most views: a line for each item, with tracks of marks and columns of numbers beside it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tui.report.exhibits import HIDDEN, Exhibits, Gap, Plate, written
from tui.report.style import (
    DOUBLE,
    INK,
    MUTED,
    PAPER,
    RULE,
    WIDTHS,
    Mark,
    fitted,
    height_of,
    legend_shape,
    measure,
    tick,
)

MARGIN, GUTTER, PADDING, INDENT = 0.06, 0.14, 0.03, 0.08
WIDEST_LABEL, TICK_ROOM, HEADING_ROOM = 2.2, 0.2, 0.2
CROWDED = 3.5
"""The room of a track with many marks on each line."""
TALLEST = 8.4
"""Of the lines alone. A longer chart goes on in another figure, so that each fits on a page."""
LINES_IN_ALT = 12
PLAIN = Mark()


@dataclass(frozen=True)
class Track:
    axis: str
    reference: float | None = 0
    covers: Sequence[float] = ()
    """Values that the axis must reach, whatever is drawn."""
    room: float = 1.8
    """The width that it asks for."""


@dataclass(frozen=True)
class Marks:
    """What a line has on a track."""

    dots: Sequence[tuple[float, Mark]]
    span: tuple[float, float] | None = None
    """A rule in the colour of the last dot."""
    is_bar: bool = False
    """Whether the span only leads the eye to the dot. It must not look like an interval."""


Cell = Marks | str | float
"""A float is written with a sign, and with the decimals that suit its column."""


@dataclass(frozen=True)
class Line:
    label: str
    cells: Sequence[Cell]
    """One for each column. On a track, text says why there is no mark."""
    group: str = ""


Columns = Sequence[Track | str]
"""A column of numbers is given by its heading."""


def dot(
    value: float | None,
    low: float | None = None,
    high: float | None = None,
    mark: Mark = PLAIN,
    absent: str = HIDDEN,
) -> Marks | str:
    if value is None:
        return absent
    return Marks([(value, mark)], None if low is None or high is None else (low, high))


def stem(value: float | None, mark: Mark = PLAIN, absent: str = HIDDEN, start: float = 0) -> Marks | str:
    return absent if value is None else Marks([(value, mark)], (start, value), is_bar=True)


def row_chart(kind: str, title: str, caption: str, columns: Columns, lines: Sequence[Line]) -> Exhibits:
    """Yield the chart in as many figures as it needs, all on one scale."""
    if not lines:
        return
    if not any(isinstance(cell, Marks) for line in lines for cell in line.cells):
        tracks = [at for at, column in enumerate(columns) if isinstance(column, Track)]
        reasons = dict.fromkeys(str(line.cells[at]) for line in lines for at in tracks)
        yield Gap(title, f"None of its values is in the release: {'; '.join(filter(None, reasons))}.")
        return
    lines = _written(lines)
    columns = [
        _covering(column, [line.cells[at] for line in lines]) if isinstance(column, Track) else column
        for at, column in enumerate(columns)
    ]
    height = sum(_height(line) for line in lines) + HEADING_ROOM * len({line.group for line in lines})
    size = math.ceil(len(lines) / math.ceil(height / TALLEST))
    parts = [lines[start : start + size] for start in range(0, len(lines), size)]
    for number, part in enumerate(parts, 1):
        named = f"{title} (part {number} of {len(parts)})" if len(parts) > 1 else title
        yield Plate(kind, named, caption, _alt(columns, part), partial(_draw, columns, part))


def _written(lines: Sequence[Line]) -> list[Line]:
    """The largest number of each column keeps three digits."""
    forms = []
    for cells in zip(*(line.cells for line in lines), strict=True):
        largest = max((abs(cell) for cell in cells if isinstance(cell, float)), default=0) or 1
        forms.append(f"+,.{max(0, 2 - math.floor(math.log10(largest)))}f")
    return [
        replace(
            line,
            cells=[
                written(c, form) if isinstance(c, float) else c
                for c, form in zip(line.cells, forms, strict=True)
            ],
        )
        for line in lines
    ]


def _covering(track: Track, cells: Sequence[Cell]) -> Track:
    values = [*track.covers, *([] if track.reference is None else [track.reference])]
    for cell in cells:
        if isinstance(cell, Marks):
            values += [*(x for x, _ in cell.dots), *(cell.span or ())]
    low, high = min(values, default=0), max(values, default=0)
    margin = 0.06 * (high - low) or 1
    return replace(track, covers=(low - margin, high + margin))


def _alt(columns: Columns, lines: Sequence[Line]) -> str:
    axes = "; ".join(column.axis for column in columns if isinstance(column, Track))
    told = [
        f"{line.label}: "
        + ", ".join(
            f"{column} {cell}"
            for column, cell in zip(columns, line.cells, strict=True)
            if isinstance(column, str) and cell
        )
        for line in lines[:LINES_IN_ALT]
    ]
    rest = f" {len(lines) - LINES_IN_ALT} more lines follow." if len(lines) > LINES_IN_ALT else ""
    return f"A dot chart of: {axes}. {'. '.join(told)}.{rest}"


def _label(line: Line) -> str:
    return fitted(line.label, WIDEST_LABEL)


def _height(line: Line) -> float:
    return height_of(_label(line)) + PADDING


def _widths(columns: Columns, lines: Sequence[Line]) -> tuple[float, float, list[float]]:
    """Return the width of the figure, of the labels and of each column: the narrowest that leaves room."""
    labels = max(measure(_label(line)) + INDENT * bool(line.group) for line in lines)
    numbers = {
        at: max(measure(column), *(measure(str(line.cells[at])) for line in lines))
        for at, column in enumerate(columns)
        if isinstance(column, str)
    }
    taken, tracks = (
        2 * MARGIN + labels + sum(numbers.values()) + GUTTER * len(columns),
        len(columns) - len(numbers),
    )
    wanted = taken + sum(column.room for column in columns if isinstance(column, Track))
    width = next((width for width in WIDTHS if width >= wanted), DOUBLE)
    return width, labels, [numbers.get(at, (width - taken) / tracks) for at in range(len(columns))]


def _draw(columns: Columns, lines: Sequence[Line]) -> Figure:
    """Places are in inches from the top left corner, in the figure and up and down its tracks."""
    width, label_width, widths = _widths(columns, lines)
    top = y = MARGIN + height_of("") + PADDING
    headings, middles = [], []
    for before, line in zip([None, *lines], lines, strict=False):
        if line.group and (before is None or before.group != line.group):
            heading = fitted(line.group, width - 2 * MARGIN, lines=2, bold=True)
            headings.append((heading, y + 2 * PADDING + height_of(heading) / 2))
            y += height_of(heading) + 3 * PADDING
        middles.append(y + _height(line) / 2)
        y += _height(line)
    bottom = y + PADDING

    axis_labels = {
        at: fitted(column.axis, widths[at] + GUTTER / 2, lines=4)
        for at, column in enumerate(columns)
        if isinstance(column, Track)
    }
    drawn = (cell for line in lines for cell in line.cells if isinstance(cell, Marks))
    named = sorted(
        {mark for cell in drawn for _, mark in cell.dots if mark.name}, key=lambda m: (m.size, m.name)
    )
    across, legend_height = legend_shape([mark.name for mark in named], width) if named else (0, 0)
    height = bottom + TICK_ROOM + max(map(height_of, axis_labels.values())) + legend_height + MARGIN

    figure = Figure(figsize=(width, height))

    def write(x: float, y: float, text: str, align: str = "left", colour: str = INK) -> None:
        figure.text(x / width, 1 - y / height, text, ha=align, va="center", color=colour)

    bands = [
        [(x / width, 1 - (middle + side * _height(line) / 2) / height) for x, side in corners]
        for corners in [
            [(MARGIN / 2, -1), (width - MARGIN / 2, -1), (width - MARGIN / 2, 1), (MARGIN / 2, 1)]
        ]
        for line, middle in list(zip(lines, middles, strict=True))[::2]
    ]
    figure.add_artist(PolyCollection(bands, facecolors=PAPER, linewidths=0, zorder=-1))
    for heading, middle in headings:
        ground = {"facecolor": "white", "linewidth": 0, "pad": 1}
        figure.text(MARGIN / width, 1 - middle / height, heading, va="center", weight="bold", bbox=ground)
    for line, middle in zip(lines, middles, strict=True):
        write(MARGIN + INDENT * bool(line.group), middle, _label(line))

    left = MARGIN + label_width + GUTTER
    for at, (column, room) in enumerate(zip(columns, widths, strict=True)):
        cells = [(middle, line.cells[at]) for line, middle in zip(lines, middles, strict=True)]
        if isinstance(column, Track):
            axes = figure.add_axes((left / width, 1 - bottom / height, room / width, (bottom - top) / height))
            axes.set(xlim=column.covers, ylim=(bottom, top), xlabel=axis_labels[at])
            _draw_track(axes, column, cells, room)
        else:
            write(left + room, MARGIN + height_of("") / 2, column, "right", MUTED)
            for middle, cell in cells:
                write(left + room, middle, str(cell), "right", MUTED if cell == HIDDEN else INK)
        left += room + GUTTER
    if named:
        handles = [mark.at([], []) for mark in named]
        figure.legend(handles, [mark.name for mark in named], loc="lower center", ncols=across)
    return figure


def _draw_track(axes: Axes, track: Track, cells: Sequence[tuple[float, Cell]], room: float) -> None:
    axes.patch.set_visible(False)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(axis="x", color=RULE, linewidth=0.4)
    low, high = track.covers
    widest = max(measure(tick(value)) for value in MaxNLocator(5).tick_values(low, high))
    axes.xaxis.set_major_locator(
        MaxNLocator(max(2, min(7, int(room / (widest + 0.12)))), steps=[1, 2, 5, 10])
    )
    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    if track.reference is not None:
        axes.axvline(track.reference, color=INK, linewidth=0.6)

    dots: dict[Mark, list[tuple[float, float]]] = defaultdict(list)
    spans, colours, weights = [], [], []
    for y, cell in cells:
        if isinstance(cell, Marks):
            for x, mark in cell.dots:
                dots[mark].append((x, y))
            if cell.span:
                spans.append([(x, y) for x in cell.span])
                colours.append(to_rgba(cell.dots[-1][1].colour, 0.3 if cell.is_bar else 1))
                weights.append(4 if cell.is_bar else 1)
        elif cell:
            # At the edge and on a ground of its own, where nobody takes it for a value.
            ground = {"facecolor": RULE, "linewidth": 0, "pad": 0.8}
            note = fitted(str(cell), room, lines=1)
            axes.text(low, y, note, va="center", style="italic", color=INK, bbox=ground)
    axes.add_collection(LineCollection(spans, colors=colours, linewidths=weights, zorder=2.5), autolim=False)
    for mark in sorted(dots, key=lambda mark: -mark.size):
        axes.add_line(mark.at([x for x, _ in dots[mark]], [y for _, y in dots[mark]]))
