"""One line of a chart: a bar, an interval, dots or a histogram along a shared scale."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rich.text import Text

from tui.draw.look import GREY, ORANGE, SKY, Look


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    width: int
    reference: float | None = None
    """A value to mark with a line, such as 0 or chance."""

    @classmethod
    def around(cls, values: Iterable[float | None], width: int, reference: float | None = None) -> "Scale":
        known = [value for value in (*values, reference) if value is not None and math.isfinite(value)]
        low, high = min(known, default=0.0), max(known, default=0.0)
        return cls(low, high if high > low else low + 1, width, reference)

    def cell(self, value: float) -> int:
        share = (value - self.low) / (self.high - self.low)
        return min(self.width - 1, max(0, round(share * (self.width - 1))))

    def value(self, cell: float) -> float:
        return self.low + cell / (self.width - 1) * (self.high - self.low)


class Track:
    """Later marks cover earlier ones."""

    def __init__(self, scale: Scale, look: Look) -> None:
        self._scale, self._look = scale, look
        self._cells = [(" ", "")] * scale.width
        self.reference()

    def reference(self) -> "Track":
        if self._scale.reference is not None:
            self.mark(self._scale.reference, self._look.zero, GREY)
        return self

    def mark(self, value: float, glyph: str, style: str) -> "Track":
        self._cells[self._scale.cell(value)] = (glyph, style)
        return self

    def span(self, low: float, high: float, glyph: str, style: str) -> "Track":
        for cell in range(self._scale.cell(low), self._scale.cell(high) + 1):
            self._cells[cell] = (glyph, style)
        return self

    def text(self) -> Text:
        return Text.assemble(*self._cells)


def signed_colour(value: float) -> str:
    return ORANGE if value > 0 else SKY


def bar(value: float, scale: Scale, look: Look) -> Text:
    return Text((look.bar * round(value / scale.high * scale.width)).ljust(scale.width), SKY)


def signed_bar(value: float | None, scale: Scale, look: Look) -> Text:
    """Return a bar from 0 to either side."""
    track = Track(scale, look)
    return (
        (track.span(min(value, 0), max(value, 0), look.bar, signed_colour(value)) if value else track)
        .reference()
        .text()
    )


def interval(middle: float, low: float, high: float, scale: Scale, look: Look, style: str = SKY) -> Text:
    track = Track(scale, look).span(low, high, look.line, style).reference()
    return (
        track.mark(low, look.ends[0], style)
        .mark(high, look.ends[1], style)
        .mark(middle, look.dots[2], style)
        .text()
    )


def box(mean: float | None, spread: float | None, scale: Scale, look: Look) -> Text:
    """Return the mean as a block in a shaded band of plus and minus `spread`."""
    track = Track(scale, look)
    if mean is not None:
        track.span(mean - (spread or 0), mean + (spread or 0), look.shade, GREY).reference()
        track.mark(mean, look.block, signed_colour(mean))
    return track.text()


def dots(places: Sequence[float], values: Sequence[float | None], scale: Scale, look: Look) -> Text:
    """Return a dot at each place; its shape and colour say whether its value is low, middle or high."""
    track, thirds = Track(scale, look), Scale.around(values, 3)
    for place, value in zip(places, values, strict=True):
        third = 3 if value is None else min(2, int(3 * (value - thirds.low) / (thirds.high - thirds.low)))
        track.mark(place, look.dots[third], (SKY, GREY, ORANGE, GREY)[third])
    return track.text()


def histogram(bins: Iterable[tuple[float, float, float]], scale: Scale, look: Look, rows: int = 1) -> Text:
    """Return bins of (lower, upper, count), each spread evenly over the cells that it covers."""
    heights = [0.0] * scale.width
    for lower, upper, count in bins:
        for cell in range(scale.cell(lower), scale.cell(upper) + 1):
            overlap = min(upper, scale.value(cell + 0.5)) - max(lower, scale.value(cell - 0.5))
            heights[cell] += count * max(0.0, overlap) / (upper - lower)
    levels, glyphs = len(look.spark), " " + look.spark
    steps = [round(height / (max(heights) or 1) * levels * rows + 0.4) for height in heights]
    lines = (
        "".join(glyphs[max(0, min(levels, step - row * levels))] for step in steps) for row in range(rows)
    )
    return Text("\n".join(reversed(list(lines))), SKY)


def sparkline(points: Sequence[tuple[float, float]], width: int, look: Look) -> Text:
    """Return the course of a measure over the share of the work done; work still to do stays blank."""
    up, across = Scale.around((value for _, value in points), len(look.spark)), Scale(0, 1, width)
    cells = [" "] * width
    for (share, value), (until, _) in pairwise([*points, *points[-1:]]):
        for cell in range(across.cell(share), across.cell(until) + 1):
            cells[cell] = look.spark[up.cell(value)]
    return Text("".join(cells), SKY)


def progress_bar(share: float, width: int, look: Look) -> Text:
    done = round(share * width)
    return Text.assemble((look.bar * done, SKY), (look.line * (width - done), GREY))


def axis(scale: Scale, look: Look) -> Text:
    """Return a line with its two ends and its reference written on it."""
    digits = max(0, 2 - math.floor(math.log10(scale.high - scale.low) + 0.5))
    low, high = (f"{value:,.{digits}f}" for value in (scale.low, scale.high))
    line = f"{low} ".ljust(scale.width - len(high) - 1, look.line) + f" {high}"
    if scale.reference is not None:
        mark = f" {scale.reference:g} "
        start = scale.cell(scale.reference) - len(mark) // 2
        if len(low) < start < scale.width - len(high) - len(mark):
            line = line[:start] + mark + line[start + len(mark) :]
    return Text(line, GREY)
