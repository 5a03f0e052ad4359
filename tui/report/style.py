"""The look of every figure: journal widths, type, marks, and text that fits."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import LogLocator

from tui.draw.look import GREEN, ORANGE, PURPLE, SKY, VERMILION
from tui.report.exhibits import written

MM, POINT = 1 / 25.4, 1 / 72
SINGLE, ONE_AND_A_HALF, DOUBLE = WIDTHS = (89 * MM, 136 * MM, 183 * MM)
"""Journal columns. Like all lengths here, they are in inches."""
TYPE, SMALLEST_TYPE = 7, 5
"""In points."""
LEADING = 1.2 * TYPE * POINT
DPI = 300

BLUE, INK, MUTED, RULE, PAPER = "#0072B2", "#1A1A1A", "#666666", "#D9D9D9", "#F4F4F4"
HATCH = "//////"
LEGEND_HANDLE = 0.42
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

SETTINGS: dict[str, Any] = {
    "font.size": TYPE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # a label such as $x$ stays as it is
    "text.color": INK,
    "text.hinting": "no_hinting",
    "axes.titlesize": TYPE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.edgecolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "lines.linewidth": 1.0,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0.2,
    "savefig.dpi": DPI,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "tiescope",  # else the ids are random
}


@dataclass(frozen=True)
class Mark:
    """Marks that share a figure differ in shape, fill or size, and not in colour alone."""

    name: str = ""
    """What the legend calls it; without a name it has no entry."""
    colour: str = BLUE
    shape: str = "o"
    filled: bool = True
    size: float = 4.0

    def at(self, xs: Sequence[float], ys: Sequence[float]) -> Line2D:
        return Line2D(
            xs,
            ys,
            linestyle="",
            marker=self.shape,
            markersize=self.size,
            markeredgewidth=0.7,
            markeredgecolor=self.colour,
            markerfacecolor=self.colour if self.filled else "white",
            label=self.name,
            zorder=3,
        )


def series(name: str, number: int, size: float = 3.0) -> Mark:
    colours, shapes = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION), "os^DvPX"
    return Mark(name, colours[number % len(colours)], shapes[number % len(shapes)], size=size)


@cache
def measure(text: str, *, bold: bool = False) -> float:
    """Return the width of the widest line."""
    font = FontProperties(size=TYPE, weight="bold" if bold else "normal")
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))
    return float(max(widths)) * POINT


def fitted(text: str, room: float, *, lines: int = 3, bold: bool = False) -> str:
    """Return the text broken into lines no wider than `room`, and cut short past so many."""
    if (width := measure(text, bold=bold)) <= room:
        return text
    for letters in range(max(2, math.ceil(len(text) * room / width)), 1, -1):
        broken = "\n".join(textwrap.wrap(text, letters, max_lines=lines, placeholder="…"))
        if measure(broken, bold=bold) <= room:
            break
    return broken


def height_of(text: str) -> float:
    return LEADING * (text.count("\n") + 1)


def panels(count: int, width: float, across: int, height: float) -> tuple[Figure, list[Axes]]:
    """Return a figure with panels in rows of `across`, each row `height` high."""
    down = math.ceil(count / across)
    figure = Figure(figsize=(width, down * height), layout="constrained")
    grid = figure.add_gridspec(down, across)
    return figure, [figure.add_subplot(grid[at]) for at in range(count)]


def name_panel(axes: Axes, number: int | None, title: str, room: float) -> None:
    """A panel that is alone has no number."""
    axes.set_title(fitted(title if number is None else lettered(number, title), room, lines=2, bold=True))


def lettered(number: int, title: str) -> str:
    return f"({ascii_uppercase[number % len(ascii_uppercase)]}) {title}"


def add_legend(figure: Figure, handles: Sequence[Artist]) -> None:
    """Lengthen the figure, and put the legend at its foot."""
    width, height = figure.get_size_inches()
    labels = [fitted(str(handle.get_label()), width - 2 * LEGEND_HANDLE, lines=2) for handle in handles]
    across, needed = legend_shape(labels, width)
    figure.set_size_inches(width, height + needed)
    figure.legend(handles, labels, loc="outside lower center", ncols=across)


def legend_shape(labels: Sequence[str], width: float) -> tuple[int, float]:
    """Return how many entries fit side by side, and the height of them all."""
    across = max(1, min(len(labels), int(width / (max(map(measure, labels)) + LEGEND_HANDLE))))
    return across, math.ceil(len(labels) / across) * (max(map(height_of, labels)) + 0.04) + 0.06


def tick(value: float, _: object = None) -> str:
    return written(round(value, 12), ",.12g")


def log_axes(axes: Axes) -> None:
    """Call it once the limits are set. matplotlib's own labels for powers need mathematics in text."""

    def power(value: float) -> str:
        factor, exponent = f"{value:.0e}".split("e")
        times = "" if factor == "1" else f"{factor}\N{MULTIPLICATION SIGN}"
        return f"{times}10{str(int(exponent)).translate(SUPERSCRIPTS)}"

    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        for subs in ((1,), (1, 3), (1, 2, 5), range(1, 10)):
            ticks = [
                at for at in LogLocator(subs=subs, numticks=7).tick_values(low, high) if low <= at <= high
            ]
            if len(ticks) >= 3 or high / low > 100:
                break
        axis.set_ticks(ticks, [(tick if low > 1e-4 and high < 1e4 else power)(at) for at in ticks])
    axes.minorticks_off()
