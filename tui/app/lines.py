"""From what Rich can draw to the lines of a pane, and the items in them."""

import io
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console, RenderableType
from rich.segment import Segment

from tui.app.focus import Spot

Lines = Sequence[Sequence[Segment]]


def lines_of(renderable: RenderableType, width: int) -> list[list[Segment]]:
    console = Console(
        file=io.StringIO(), width=width, color_system="truecolor", legacy_windows=False, highlight=False
    )
    return console.render_lines(renderable, pad=False)


def width_of(lines: Lines) -> int:
    return max((Segment.get_line_length(list(line)) for line in lines), default=0)


def text_of(line: Sequence[Segment]) -> str:
    return "".join(segment.text for segment in line)


def spots_in(lines: Lines) -> Iterator[Spot]:
    for number, line in enumerate(lines):
        start = 0
        for item, group in groupby(
            line, lambda segment: segment.style.meta.get("item") if segment.style else None
        ):
            segments = list(group)
            end = start + Segment.get_line_length(segments)
            if item:
                yield Spot(number, start, end, item, text_of(segments).strip())
            start = end
