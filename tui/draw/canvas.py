"""A grid of characters to draw on, and a plot with two logarithmic axes."""

import math
from collections.abc import Iterable, Sequence

from rich.text import Text

from tui.draw.look import GREY, Look
from tui.draw.tracks import Scale

Cell = tuple[str, str]
"""A glyph and its style."""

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
    up = Scale.around((y for _, y, _ in marks), height)
    ticks = {row: _tick(up.value(height - 1 - row)) for row in (0, height // 2, height - 1)}
    margin = max(map(len, ticks.values()))
    across = Scale.around((x for x, _, _ in marks), width - margin - 2)
    canvas = Canvas(across.width, height, look)
    for x, y, cell in marks:
        canvas.put(across.cell(x), height - 1 - up.cell(y), *cell)
    rows = [
        Text.assemble(
            (f"{ticks.get(row, ''):>{margin}} {look.ends[1] if row in ticks else look.zero}", GREY), line
        )
        for row, line in enumerate(canvas.lines())
    ]
    low, middle, high = (_tick(across.value(cell)) for cell in (0, (across.width - 1) / 2, across.width - 1))
    labels = low + middle.center(across.width)[len(low) : -len(high)] + high
    return [*rows, *(Text(" " * (margin + 2) + text, GREY) for text in (look.line * across.width, labels))]


def side_by_side(blocks: Sequence[Sequence[Text]], width: int, gap: int = 2) -> list[Text]:
    """Return blocks of lines beside each other, each in a column of `width`."""
    rows = []
    for at in range(max(map(len, blocks))):
        cells = [block[at].copy() if at < len(block) else Text() for block in blocks]
        for number, cell in enumerate(cells, 1):
            cell.truncate(width, overflow="crop", pad=number < len(cells))
        rows.append(Text(" " * gap, no_wrap=True, overflow="crop").join(cells))
    return rows


def _tick(logarithm: float) -> str:
    value = 10**logarithm
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.2g}".replace("e-0", "e-").replace("e+0", "e")
