"""The distinct persons behind each cell, its two largest contributors, and a sketch of who they are.

A sketch has BUCKETS words. A person falls in one of them by their key, and adds 1 to its lowest byte and
a hash of key and contribution to the rest. Sketches add up, and the difference of two tells how many persons
differ, if they are few.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pandas.util import hash_array

from engine.arrays import Floats, Ints, PersonIds
from engine.compiled import kernel

Marks = NDArray[np.uint64]
"""For each person a hash that is the same in every file and on every machine."""
Sketches = NDArray[np.uint32]

BUCKET_BITS = 5
BUCKETS = 1 << BUCKET_BITS
SKETCH = pl.Array(pl.UInt32, BUCKETS)
FIELDS = ("persons", "sum", "ties", "most_ties", "next_ties", "total", "largest", "second")
PERSONS, SUM, TIES, MOST_TIES, NEXT_TIES, TOTAL, LARGEST, SECOND = range(len(FIELDS))
BLOCK_KEYS = 1 << 20
MIXER = np.uint64(0x9E3779B97F4A7C15)


def marks_of(labels: pl.Series) -> Marks:
    """pandas' hash is the same in all its versions; that of polars is not."""
    blocks = (labels.slice(start, BLOCK_KEYS) for start in range(0, max(len(labels), 1), BLOCK_KEYS))
    return np.concatenate([hash_array(block.to_numpy(), categorize=False) for block in blocks])


def with_values(marks: Marks, values: pl.Series) -> Marks:
    """Return marks under which a person with another value differs, yet stays in the same bucket."""
    if values.dtype.is_numeric():
        hashed = hash_array(values.cast(pl.Float64).to_numpy())
    else:
        hashed = marks_of(values.cast(pl.String).fill_null(""))
    return np.asarray(marks + (hashed << np.uint64(BUCKET_BITS)), np.uint64)


@dataclass(frozen=True)
class Tally:
    fields: Floats
    sketches: Sketches

    @classmethod
    def of(cls, size: int, marks: Marks, persons: PersonIds, cells: Ints, values: Floats | None) -> "Tally":
        """Count entries in `size` cells. A person's entries are adjacent; the cell -1 is none."""
        tally = cls(np.zeros((size, len(FIELDS))), np.zeros((size, BUCKETS), np.uint32))
        amounts = np.zeros(len(cells)) if values is None else np.array(values, np.float64)
        _add(np.array(persons, np.int32), np.array(cells, np.int64), amounts, marks, *vars(tally).values())
        return tally

    def __add__(self, other: "Tally") -> "Tally":
        """Join the tallies of different persons."""
        fields = self.fields + other.fields
        for top in ([MOST_TIES, NEXT_TIES], [LARGEST, SECOND]):
            fields[:, top] = np.sort(np.hstack([self.fields[:, top], other.fields[:, top]]))[:, [-1, -2]]
        return Tally(fields, self.sketches + other.sketches)

    def frame(self, *, both_ends: bool = False) -> pl.DataFrame:
        """Return a row for each cell. A tie entered from `both_ends` counts once in the totals."""
        fields = self.fields.copy()
        fields[:, [SUM, TIES, TOTAL]] /= 1 + both_ends
        rows = pl.DataFrame(dict(zip(FIELDS, fields.T, strict=True))).cast({"persons": pl.Int64})
        return rows.with_columns(pl.Series("sketch", self.sketches, SKETCH))


def tally_persons(marks: Marks, cells: Ints, size: int, values: Floats | None = None) -> pl.DataFrame:
    """Return the tally of persons who are each in one cell. Without values there is no total to dominate."""
    rows = Tally.of(size, marks, np.arange(len(cells), dtype=np.int32), cells, values).frame()
    return rows.select(
        "persons", "sketch", *(() if values is None else ("sum", "total", "largest", "second"))
    )


def tally_everyone(marks: Marks, values: Floats | None = None) -> pl.DataFrame:
    return tally_persons(marks, np.zeros(len(marks), np.int64), 1, values)


def as_tie_counts(tally: pl.DataFrame) -> pl.DataFrame:
    """Return cells whose value is the number of ties: what a person contributes is then their own ties."""
    return tally.with_columns(total="ties", largest="most_ties", second="next_ties")


@kernel()
def _add(
    persons: PersonIds, cells: Ints, values: Floats, marks: Marks, fields: Floats, sketches: Sketches
) -> None:
    ties, amounts = np.zeros(len(fields)), np.zeros(len(fields))
    touched, count = np.empty(len(fields), np.int64), 0
    for at in range(len(persons)):
        cell = cells[at]
        if cell >= 0:
            if ties[cell] == 0:
                touched[count] = cell
                count += 1
            ties[cell] += 1
            amounts[cell] += abs(values[at])
            fields[cell, SUM] += values[at]
        if at + 1 < len(persons) and persons[at + 1] == persons[at]:
            continue
        mark = marks[persons[at]]
        for place in range(count):
            cell = touched[place]
            fields[cell, PERSONS] += 1
            for total, own in ((TIES, ties[cell]), (TOTAL, amounts[cell])):  # each is followed by its top two
                fields[cell, total] += own
                fields[cell, total + 2] = max(fields[cell, total + 2], min(fields[cell, total + 1], own))
                fields[cell, total + 1] = max(fields[cell, total + 1], own)
            hashed = (mark * np.uint64(2 * ties[cell] + 1) * MIXER) >> np.uint64(40)
            sketches[cell, mark % np.uint64(BUCKETS)] += np.uint32((hashed << np.uint64(8)) + np.uint64(1))
            ties[cell] = amounts[cell] = 0
        count = 0
