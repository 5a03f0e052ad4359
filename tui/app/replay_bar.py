"""The replay's own lines under every pane: where it is in the run, and which stage lies where."""

from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text

from tui.app.player import Player
from tui.app.telling import clock
from tui.draw.look import GREY, SKY, plain

if TYPE_CHECKING:
    from sessions.history.timeline import Timeline

LEFT = len("playing x10000 ")


def replay_bar(player: Player, now: float, width: int) -> Text:
    """Return the track, on which a click seeks, and below it the names of the stages."""
    if not (timeline := player.timeline):
        return plain("Reading the session...", GREY)
    whole = timeline.ended - timeline.began
    doing = "playing" if player.is_playing else "at end" if now >= timeline.ended else "paused"
    times = f" {clock(now - timeline.began, whole)} of {clock(whole, whole)}"
    cells = max(2, width - LEFT - len(times))
    here = round((now - timeline.began) / whole * (cells - 1)) if whole else cells - 1
    starts, track = _stages(timeline, cells), Text()
    for cell in range(cells):
        glyph = "█" if cell == here else ("═╪" if cell < here else "─┼")[cell in starts]
        moment = timeline.ended if cell == cells - 1 else timeline.began + whole * cell / (cells - 1)
        track.append(glyph, Style(color=SKY if cell <= here else GREY, meta={"moment": moment}))
    state = Text(f"{doing} x{player.speed:g}".ljust(LEFT), "bold")
    return Text.assemble(
        state, track, times, "\n", " " * LEFT, plain(_names(starts, cells, width - LEFT), GREY)
    )


def _names(starts: dict[int, str], cells: int, width: int) -> str:
    """Write each stage under its start. Where two names collide, the longer stage keeps its own."""
    line = " " * width
    for start, _ in sorted(pairwise([*starts, cells]), key=lambda stretch: stretch[0] - stretch[1]):
        end = start + len(starts[start])
        if end <= width and line[max(0, start - 1) : end + 1].isspace():
            line = line[:start] + starts[start] + line[end:]
    return line.rstrip()


def _stages(timeline: "Timeline", cells: int) -> dict[int, str]:
    """Return the cells in which another stage than before takes most of the time, and that stage."""
    per_cell = (timeline.ended - timeline.began) / (cells - 1) or 1
    times = [Counter[str]() for _ in range(cells)]
    for stage, began, ended in timeline.stages:
        first, last = ((time - timeline.began) / per_cell for time in (began, ended))
        for cell in range(int(first), min(cells, int(last) + 1)):
            times[cell][stage] += round(1000 * (min(last, cell + 1) - max(first, cell)))
    starts, before = {}, ""
    for cell, counted in enumerate(times):
        if +counted and (stage := counted.most_common(1)[0][0]) != before:
            starts[cell] = before = stage
    return starts
