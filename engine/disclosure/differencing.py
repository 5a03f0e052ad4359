"""Versions of one statistic whose persons differ by too few, found from their sketches."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Flags, Floats, Ints
from engine.compiled import kernel
from engine.disclosure.counting import BUCKETS, Sketches
from engine.disclosure.tally import SKETCH

EARLIER = pl.Schema(
    {
        "statistic": pl.String(),
        "persons": pl.Int64(),
        "sketch": SKETCH,
        "total": pl.Float64(),
        "largest": pl.Float64(),
        "covers": pl.Boolean(),
        "request": pl.String(),
    }
)
"""The cells of earlier requests: those released, and those that were hidden because each `covers` another."""
NONE = -1


@dataclass(frozen=True)
class Likeness:
    """For each cell."""

    same: Ints
    """The first cell of this request with the same statistic and persons, which may be itself."""
    known: Flags
    """Whether an earlier request released it."""
    near: Ints
    """The row of the earlier cells, or counting on from them of this request's, that blocks it; or NONE."""


def likeness(cells: pl.DataFrame, passes: Flags, earlier: pl.DataFrame, fewest: int) -> Likeness:
    """Compare each cell with those before it. A cell without a sketch is compared by its count alone."""
    columns = ("statistic", "persons", "sketch", "total", "largest")
    origins = pl.col("origin").rank("dense").cast(pl.Int64).fill_null(0)
    both = pl.concat(
        [earlier.select(*columns, origin=pl.lit(NONE, pl.Int64)), cells.select(*columns, origin=origins)]
    ).with_row_index("row")
    ranked = both.drop_nulls("statistic").sort("statistic", "persons", "row")
    statistics = both["statistic"].rank("dense").cast(pl.Int64).fill_null(NONE).to_numpy()
    has_sketch = both["sketch"].is_not_null().to_numpy()
    sketches = np.zeros((both.height, BUCKETS), np.uint32)
    sketches[has_sketch] = both["sketch"].drop_nulls().to_numpy()
    same, near, known = np.arange(both.height), np.full(both.height, NONE), np.zeros(both.height, np.bool_)
    order, persons = np.array(ranked["row"], np.int64), np.array(both["persons"], np.int64)
    covers = np.array(earlier["covers"], np.bool_)
    shown = np.append(np.ones(earlier.height, np.bool_), passes)
    amounts = np.array(both.select("total", "largest").to_numpy(), order="C")
    about = np.array(statistics), np.array(both["origin"]), persons, amounts, sketches, has_sketch
    _compare(order, *about, covers, shown, fewest, same, near, known)
    now = slice(earlier.height, None)
    return Likeness(same[now] - earlier.height, known[now], near[now])


@kernel()
def _compare(
    order: Ints,
    statistics: Ints,
    origins: Ints,
    persons: Ints,
    amounts: Floats,
    sketches: Sketches,
    has_sketch: Flags,
    covers: Flags,
    shown: Flags,
    fewest: int,
    same: Ints,
    near: Ints,
    known: Flags,
) -> None:
    """`order` sorts the cells by statistic and persons, so only a cell's neighbours in it can be near."""
    places = np.full(len(persons), NONE)
    for place, cell in enumerate(order):
        places[cell] = place
    for cell in range(len(covers), len(persons)):
        if places[cell] == NONE:
            continue
        near_now = NONE
        for step in (-1, 1):
            place = places[cell] + step
            while 0 <= place < len(order):
                other, place = order[place], place + step
                gap = abs(persons[other] - persons[cell])
                if statistics[other] != statistics[cell] or gap >= fewest:
                    break
                if other > cell or (has_sketch[cell] and not has_sketch[other]):
                    continue
                if has_sketch[cell]:
                    gap = max(gap, _differing(sketches, cell, other, fewest))
                    if gap >= fewest and origins[cell] != origins[other]:
                        gap = _come_or_gone(sketches, amounts, cell, other) or gap
                is_cover = other < len(covers) and covers[other]
                if gap == 0 and other >= len(covers):
                    same[cell] = min(same[cell], other)
                elif gap == 0 and not is_cover:
                    known[cell] = True
                elif gap < fewest and shown[other] and other >= len(covers):
                    near_now = other
                elif gap < fewest and shown[other]:
                    near[cell] = other if near[cell] == NONE else min(near[cell], other)
        if known[cell] or near_now != NONE:  # no earlier request blocks a cell that is out already
            near[cell] = near_now
        if same[cell] != cell or not shown[cell] or persons[cell] == 0:
            near[cell] = NONE
        shown[cell] &= near[cell] == NONE and same[cell] == cell and persons[cell] > 0


@kernel(inline="always")
def _differing(sketches: Sketches, first: int, second: int, enough: int) -> int:
    """Return at least how many persons differ, up to `enough`. It is exact if one cell holds the other."""
    differing = 0
    for bucket in range(BUCKETS):
        change = np.int64(sketches[first, bucket]) - np.int64(sketches[second, bucket])
        if change:
            differing += max(1, int(min(change & 255, -change & 255)))
        if differing >= enough:
            break
    return differing


@kernel(inline="always")
def _come_or_gone(sketches: Sketches, amounts: Floats, first: int, second: int) -> int:
    """Return how many persons one cell has beyond all of the other's, if they can account for its total.

    Else 0. One person who leaves changes the ties of all their contacts, so many persons differ, and yet the
    difference of the totals is that person's own.
    """
    come = gone = 0
    for bucket in range(BUCKETS):
        change = np.int64(np.int8(np.int64(sketches[first, bucket]) - np.int64(sketches[second, bucket])))
        come, gone = come + max(int(change), 0), gone + max(-int(change), 0)
    more = (amounts[first, 0] - amounts[second, 0]) * np.sign(come - gone)
    is_theirs = 0 < more <= (come + gone) * amounts[first if come else second, 1]
    return int(come + gone) if is_theirs and not (come and gone) else 0
