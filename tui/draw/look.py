"""Glyphs and colours. Colour never carries a meaning alone."""

import re
import sys
from dataclasses import dataclass, replace

from rich.console import Console
from rich.text import Text

# Okabe-Ito, which colour-blind readers can tell apart.
SKY, ORANGE, GREEN, PURPLE, VERMILION, GREY = "#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#949494"
SERIES = (SKY, ORANGE, GREEN, PURPLE)
CATEGORIES = (*SERIES, "#F0E442", "#0072B2", VERMILION, "#BBBBBB")
DIVERGING = ("#0072B2", "#8EC6E6", "#D0D0D0", "#F2C266", "#D55E00")
BACKDROP = ("#272727", "#313131", "#3B3B3B", "#4D4D4D", "#5E5E5E")
YELLOW, NO_VALUE = "#D7C700", "#585858"
REDIRECTED_WIDTH = 100
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Look:
    bar: str
    """A little lower than a line, so that bars do not merge."""
    block: str
    spark: str
    """From lowest to highest."""
    dots: str
    """For low, middle, high and unknown values."""
    line: str
    ends: str
    shade: str
    zero: str
    more: str
    ramp: str
    """Five shades, from light to full."""
    markers: str
    braille: bool
    colour: bool = False
    """Whether maps may rely on 256 colours or more."""


UNICODE = Look("▇", "█", "▁▂▃▄▅▆▇█", "○•●×", "─", "├┤", "░", "│", "…", "·░▒▓█", "●○◆□", braille=True)  # noqa: RUF001
ASCII = Look("#", "#", "..::**##", "o+*x", "-", "[]", ":", "|", "~", ".:+*#", "*ox+", braille=False)

CP437 = replace(
    ASCII, bar="■", block="█", spark="__▄▄▄▄██", line="─", ends="├┤", shade="░", zero="│", ramp="·░▒▓█"
)


def standard_output() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else REDIRECTED_WIDTH)


def look_for(console: Console) -> Look:
    if not console.encoding.startswith("utf"):
        return ASCII
    return replace(UNICODE, colour=console.color_system in ("256", "truecolor") and not console.no_color)


def plain(value: object, style: str = "") -> Text:
    """Return the user's text letter for letter: never as markup, nor as a command to the terminal."""
    return Text(CONTROL.sub("?", str(value)), style)
