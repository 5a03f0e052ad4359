"""A grid of characters to draw on, and plots with two axes."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from rich.text import Text

from tui.draw.look import GREY, SKY, Look
from tui.draw.tracks import Scale

Cell = tuple[str, str]
"""A glyph and its style."""

Points = Sequence[tuple[float, float]]

MARGIN = 9
BRAILLE = 0x2800
BRAILLE_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


class Canvas:
    """Row 0 is at the top."""

    def __init__(self, width: int, height: int, look: Look) -> None:
        self.width, self.height, self._look = width, height, look
        self.cells: list[list[Cell]] = [[(" ", "")] * width for _ in range(height)]
        self._dots: dict[tuple[int, int], int] = {}

    def put(self, column: int, row: int, glyph: str, style: str = "") -> None:
        if 0 <= column < self.width and 0 <= row < self.height:
            self.cells[row][column] = (glyph, style)

    def overlay(self, column: int, row: int, glyph: str, style: str) -> None:
        """Put a glyph on the background that its cell has."""
        behind = self.cells[row][column][1].partition("on ")[2]
        self.put(column, row, glyph, f"{style} on {behind}" if behind else style)

    def line(self, start: tuple[float, float], end: tuple[float, float], style: str) -> None:
        """Draw a thin line between two places, given in cells."""
        steps = math.ceil(max(2 * abs(end[0] - start[0]), 4 * abs(end[1] - start[1]))) or 1
        for step in range(steps + 1):
            x, y = (a + (b - a) * step / steps for a, b in zip(start, end, strict=True))
            at = (math.floor(x), math.floor(y))
            if 0 <= at[0] < self.width and 0 <= at[1] < self.height:
                self._dots[at] = self._dots.get(at, 0) | BRAILLE_DOTS[int(x % 1 * 2)][int(y % 1 * 4)]
                self.overlay(
                    *at, chr(BRAILLE + self._dots[at]) if self._look.braille else self._look.line, style
                )

    def lines(self) -> list[Text]:
        return [Text.assemble(*row, no_wrap=True, overflow="crop") for row in self.cells]


def log_plot(points: Iterable[tuple[float, float, Cell]], width: int, height: int, look: Look) -> list[Text]:
    """Return marks at positive (x, y) on logarithmic axes; later marks cover earlier ones."""
    marks = [(math.log10(x), math.log10(y), cell) for x, y, cell in points if x > 0 and y > 0]
    up, across = (
        Scale.around((m[1] for m in marks), height),
        Scale.around((m[0] for m in marks), width - MARGIN),
    )
    canvas = Canvas(across.width, height, look)
    for x, y, cell in marks:
        canvas.put(across.cell(x), height - 1 - up.cell(y), *cell)
    return _framed(
        canvas, lambda row: _tick(10 ** up.value(row)), lambda cell: _tick(10 ** across.value(cell)), look
    )


def curve_plot(points: Points, width: int, height: int, look: Look) -> list[Text]:
    """Return a measure against the share of the work done, on an axis that runs to the end of the work."""
    up, canvas = Scale.around((value for _, value in points), height), Canvas(width - MARGIN, height, look)
    places = [
        (share * (canvas.width - 0.01), (up.high - value) / (up.high - up.low) * (height - 0.01))
        for share, value in points
    ]
    for start, end in pairwise([*places, *places[-1:]]):
        canvas.line(start, end, SKY)
    return _framed(
        canvas, lambda row: f"{up.value(row):.3g}", lambda cell: f"{cell / (canvas.width - 1):.0%}", look
    )


def curves_plot(behind: Sequence[Points], marked: Points, width: int, height: int, look: Look) -> list[Text]:
    """Return one curve as marks, over others as thin lines."""
    points = [point for curve in (*behind, marked) for point in curve]
    across, up = (
        Scale.around((x for x, _ in points), width - MARGIN),
        Scale.around((y for _, y in points), height, 0),
    )
    canvas = Canvas(across.width, height, look)

    def place(x: float, y: float) -> tuple[float, float]:
        right, down = (x - across.low) / (across.high - across.low), (up.high - y) / (up.high - up.low)
        return 0.5 + right * (across.width - 1), 0.5 + down * (height - 1)

    for curve in behind:
        for start, end in pairwise(curve):
            canvas.line(place(*start), place(*end), GREY)
    for x, y in marked:
        canvas.put(across.cell(x), height - 1 - up.cell(y), look.dots[2], SKY)
    return _framed(canvas, lambda row: f"{up.value(row):.3g}", lambda cell: f"{across.value(cell):.2g}", look)


def _framed(
    canvas: Canvas, up: Callable[[float], str], across: Callable[[float], str], look: Look
) -> list[Text]:
    """Return the canvas with its axes; `up` and `across` label a row, from below, and a column."""
    top, width = canvas.height - 1, canvas.width
    edges = {row: f"{up(top - row)} {look.ends[1]}" for row in (0, top // 2, top)}
    rows = [
        Text.assemble((edges.get(n, look.zero).rjust(MARGIN), GREY), line)
        for n, line in enumerate(canvas.lines())
    ]
    low, middle, high = (across(cell) for cell in (0, (width - 1) / 2, width - 1))
    labels = f"{low} ".ljust(width // 2 - len(middle) // 2 - 1, look.line) + f" {middle} "
    return [*rows, Text(" " * MARGIN + labels.ljust(width - len(high) - 1, look.line) + f" {high}", GREY)]


def side_by_side(blocks: Sequence[Sequence[Text]], width: int, gap: int = 2) -> list[Text]:
    """Return blocks of lines beside each other, each but the last in a column of `width`."""
    rows = []
    for at in range(max(map(len, blocks))):
        cells = [block[at].copy() if at < len(block) else Text() for block in blocks]
        for cell in cells[:-1]:
            cell.truncate(width, overflow="crop", pad=True)
        rows.append(Text(" " * gap, no_wrap=True, overflow="crop").join(cells))
    return rows


def _tick(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.2g}".replace("e-0", "e-").replace("e+0", "e")
