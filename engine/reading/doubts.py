"""Signs that a column of numbers is not the quantity that it is taken for."""

import re
from dataclasses import dataclass

import polars as pl

from engine.reading.keys import as_labels

SENTINEL = r"^(-[1-3]|-9*[7-9]|9+[7-9]|[89]|-?99+\.9+)$"
APART, SPIKE = 3, 10
MOST_CODES = 20
CODED = (
    r"code|type|category|class|label|status|education|opleiding|religion|caste|ethnicity|occupation|party"
    r"|abroad|herkomst"
)
"""Words in the name of a column that holds a few codes."""
MANY_CODES = r"code|postcode|zipcode|municipality|gemeente|region|district|village|sector|isco|nace"


@dataclass(frozen=True)
class Doubt:
    column: str
    problem: str
    fix: str


def sentinels(numbers: pl.Series) -> list[str]:
    """Return the usual codes for "no answer" that lie far from the other values.

    One among the others, such as an age of 99 or the -1 of a scale, is an answer.
    """
    values = numbers.drop_nulls().unique().sort()
    suspect = as_labels(values).str.contains(SENTINEL)
    if (others := values.filter(~suspect)).is_empty():
        return []
    low, high = others[0], others[-1]
    candidates = values.filter(suspect)
    above = candidates > APART * abs(high)
    below = (candidates < APART * min(low, 0)) & ((candidates <= -7) | (high > APART))
    return as_labels(candidates.filter(above | below)).to_list()


def is_blatant(sentinel: str) -> bool:
    """A lone -9 or 9 may well be real. A 99 or -999 that lies apart hardly ever is."""
    return len(sentinel.lstrip("-")) > 1


def spikes(numbers: pl.Series) -> list[str]:
    """Return codes such as 9999 that lie among the values, but are far more common than any other."""
    counts = numbers.drop_nulls().alias("value").value_counts().filter(pl.col("value") != 0)
    suspect = as_labels(counts["value"]).str.contains(r"^-?99+[7-9]$")
    most = counts.filter(~suspect).select(pl.col("count").max().fill_null(len(numbers))).item()
    return as_labels(counts.filter(suspect, pl.col("count") >= SPIKE * most)["value"].sort()).to_list()


def looks_coded(numbers: pl.Series) -> bool:
    """Return whether whole numbers are few and leave gaps, as 11, 12, 21, 31 do, or have a code's name."""
    counts = numbers.drop_nulls().alias("value").value_counts().sort("value")
    values = counts["value"]
    if len(values) <= 2 or not ((values >= 0) & (values == values.floor())).all():
        return False
    words = re.findall(r"[^\W_]+", numbers.name.casefold())
    if len(values) > MOST_CODES:
        return bool(words) and re.fullmatch(MANY_CODES, words[-1]) is not None
    common = values.filter(counts["count"] >= max(2, numbers.count() / 100))
    return (common.diff() > 1).sum() > 1 or any(re.fullmatch(f"{CODED}|{MANY_CODES}", word) for word in words)
