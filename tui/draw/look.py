"""Glyphs and colours. Colour never carries a meaning alone."""

import re
from dataclasses import dataclass

from rich.text import Text

# Okabe-Ito, which colour-blind readers can tell apart.
SKY, ORANGE, GREEN, PURPLE, VERMILION, GREY = "#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "grey58"
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Look:
    bar: str
    """From an eighth of a cell to a full one."""
    spark: str
    """From lowest to highest."""
    dots: str
    """For low, middle, high and unknown values."""
    line: str
    ends: str
    shade: str
    zero: str
    more: str


UNICODE = Look("▏▎▍▌▋▊▉█", "▁▂▃▄▅▆▇█", "○•●×", "─", "├┤", "░", "│", "…")  # noqa: RUF001
ASCII = Look("   #####", "..::**##", "o+*x", "-", "[]", ":", "|", "~")


def look_for(encoding: str) -> Look:
    return UNICODE if encoding.lower().startswith("utf") else ASCII


def plain(value: object, style: str = "") -> Text:
    """Return the user's text letter for letter: never as markup, nor as a command to the terminal."""
    return Text(CONTROL.sub("?", str(value)), style)
