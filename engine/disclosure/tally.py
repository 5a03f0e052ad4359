"""The distinct persons behind each cell, its two largest contributors, and a sketch of who they are.

A sketch has BUCKETS words. A person falls in one of them by their key, and adds 1 to its lowest byte and
a hash of key and contribution to the rest. Sketches add up, and the difference of two tells how many persons
differ, if they are few.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from pandas.util import hash_array

from engine.arrays import Floats, Ints, PersonIds
from engine.disclosure.counting import (
    BUCKET_BITS,
    BUCKETS,
    FIELDS,
    LARGEST,
    MOST_TIES,
    NEXT_TIES,
    SECOND,
    SUM,
    TIES,
    TOTAL,
    Kinds,
    Marks,
    Membership,
    Sketches,
    add_entries,
)

SKETCH = pl.Array(pl.UInt32, BUCKETS)
BLOCK_KEYS = 1 << 20
ONE_GROUP = Membership(np.array([0, 1], np.uint32), np.zeros(1, np.uint32))
NO_KINDS, NO_NUMBERS, NO_VALUES = np.empty(0, np.uint32), np.empty(0, np.int32), np.empty(0)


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
    def empty(cls, size: int) -> "Tally":
        return cls(np.zeros((size, len(FIELDS))), np.zeros((size, BUCKETS), np.uint32))

    @classmethod
    def of(cls, size: int, marks: Marks, persons: PersonIds, cells: Ints, values: Floats | None) -> "Tally":
        """Count entries in `size` cells. A person's entries are adjacent; the cell -1 is none."""
        tally, amounts = cls.empty(size), NO_VALUES if values is None else np.array(values, np.float64)
        tally.add(
            marks, np.array(persons, np.int32), (1, size), columns=np.array(cells, np.int32), values=amounts
        )
        return tally

    def add(
        self,
        marks: Marks,
        persons: PersonIds,
        page_shape: tuple[int, int],
        *,
        kinds: Kinds = NO_KINDS,
        membership: Membership = ONE_GROUP,
        columns: PersonIds = NO_NUMBERS,
        values: Floats = NO_VALUES,
        pages: PersonIds = NO_NUMBERS,
    ) -> None:
        """Count all the entries of further persons, as `add_entries` lays them out."""
        add_entries(
            persons, kinds, membership, columns, values, pages, page_shape, marks, self.fields, self.sketches
        )

    def __getitem__(self, cells: slice | Ints) -> "Tally":
        return Tally(self.fields[cells], self.sketches[cells])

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
