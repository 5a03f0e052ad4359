"""What a view gives the page, and how its numbers are written."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sessions.tables import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HIDDEN = "hidden"
MOST_DECIMALS = 6
MINUS = "\N{MINUS SIGN}"


@dataclass(frozen=True)
class Plate:
    """A figure, not yet drawn."""

    kind: str
    """Its part of the file's name: always our own words, never a label."""
    title: str
    caption: str
    alt: str
    draw: Callable[[], "Figure"]
    """A partial of a module's function, so that another process can call it."""


@dataclass(frozen=True)
class Listing:
    """A table of the page."""

    title: str
    caption: str
    labels: Sequence[str]
    numbers: Sequence[str]
    """The headings of the columns of text, and after them of the columns of numbers."""
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Gap:
    """A view that the release cannot support."""

    title: str
    reason: str


Exhibits = Iterator[Plate | Listing | Gap]


def written(value: float | None, form: str = ",.0f") -> str:
    """Return a number as print has it; by default a count."""
    if value is None:
        return HIDDEN
    text = format(value + 0, form)  # adding 0 turns -0.0 into 0.0
    return MINUS + text[1:] if text.startswith("-") else text


def signed(value: float | None, digits: int = 3) -> str:
    """A small value gets more digits, since the side of 0 is the point."""
    first_digit = min(MOST_DECIMALS, -math.floor(math.log10(abs(value)))) if value else 0
    return written(value, f"+.{max(digits, first_digit)}f")


def sentences(*parts: object) -> str:
    """Join the parts that are not empty or false, so that one can be written as `condition and text`."""
    return " ".join(str(part) for part in parts if part)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def absence(row: Row, count: str = "") -> str:
    """Return why a row has no value."""
    return str(row.get("reason") or (f"no {count}" if row.get(count) == 0 else HIDDEN))
