"""The files of one table: which of them has a column, and their rows side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from engine.reading import cbs
from engine.reading.columns import Cells, cells_of
from engine.reading.files import ROW, Form, Tally, folded, open_table
from engine.reading.keys import (
    KEY,
    as_labels,
    keys_of,
    link,
    refuse_empty,
    refuse_footer,
    refuse_repeated,
    refuse_rounded,
    respelled_regions,
    without_gaps,
)
from engine.reading.layouts import CBS_SOURCE

USUAL_ID = ["id"]


@dataclass(frozen=True)
class Source:
    path: Path
    id: Sequence[str]
    form: Form = field(default_factory=Form)
    prefix: str = ""
    """Put before its columns' names, to tell them from another file's."""
    on: Sequence[str] = ()
    """The columns of an earlier file that its key matches; by default the table's key."""


@dataclass(frozen=True)
class Reading:
    """What became of a file's rows."""

    tally: Tally
    used: int
    without_key: int = 0
    unmatched: int = 0
    """Rows of a joined file whose key the table does not have."""
    filtered: int = 0
    matched: int | None = None
    """Rows of the table that found a row in this joined file."""


class Part:
    """One file of a table, with its header read."""

    def __init__(self, source: Source, expected: Sequence[str], setting: str, *, is_cbs: bool) -> None:
        self.source, self._is_cbs = source, is_cbs
        names = [name.removeprefix(source.prefix) for name in expected]
        self.file = open_table(
            source.path, [*source.id, *(CBS_SOURCE if is_cbs else ()), *names], source.form
        )
        self.id = source.id
        if is_cbs:
            unnamed = (
                list(source.id) == USUAL_ID and not self.file.has(*USUAL_ID) and self.file.has(CBS_SOURCE[-1])
            )
            self.id = cbs.key_columns(self.file, CBS_SOURCE if unnamed else source.id)
        for name in self.id:
            self.file.require(name, setting)

    @property
    def columns(self) -> list[str]:
        return [self.source.prefix + name for name in self.file.columns]

    def stored_name(self, name: str) -> str | None:
        """Return the file's own name for the study's column `name`, if it has that column."""
        start = len(self.source.prefix)
        if folded(name[:start]) != folded(self.source.prefix):
            return None
        at = self.file.position(name[start:])
        return None if at is None else self.file.columns[at]

    def read(self, names: Sequence[str], *, empty_keys: bool) -> pl.DataFrame:
        """Return `KEY`, `ROW` and the named columns."""
        stored = {name: str(self.stored_name(name)) for name in names}
        rows = self.file.read(list(dict.fromkeys([*self.id, *stored.values()])))
        refuse_rounded(rows, self.id, self.file.path)
        keys = self.keys_in(without_gaps(rows, self.id) if empty_keys else rows, self.id)
        refuse_footer(rows.with_columns(keys), self.file.path)
        return rows.select(keys, ROW, *(rows[column].alias(name) for name, column in stored.items()))

    def keys_in(self, rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
        return keys_of(rows, columns, self.file.path, is_cbs=self._is_cbs)

    def cells(self, rows: pl.DataFrame, name: str) -> Cells:
        stored = str(self.stored_name(name))
        cells = cells_of(self.file, rows.select(ROW, rows[name].alias(stored)), stored)
        return replace(cells, values=rows[name])


def side_by_side(
    parts: Sequence[Part], columns: Sequence[Sequence[str]], *, of_regions: bool, empty_keys: bool
) -> tuple[pl.DataFrame, dict[str, Cells], list[Reading]]:
    """Return the first file's `KEY` and `ROW`, each file's `columns` in that order, and the counts.

    The first file's keys may still repeat, for a filter may yet choose among its rows.
    """
    table, cells, readings = pl.DataFrame(), dict[str, Cells](), []
    for part, names in zip(parts, columns, strict=True):
        rows, path = part.read(names, empty_keys=empty_keys), part.file.path
        if of_regions and not part.source.on:
            known = table.get_column(KEY, default=rows[KEY].clear()).unique()
            rows = rows.with_columns(respelled_regions(as_labels(rows[KEY]), known))
        if not empty_keys:
            refuse_empty(rows[KEY], rows, part.id, path)
        reading = Reading(part.file.tally, rows.height)
        if table.is_empty():
            table = rows.select(KEY, ROW)
        else:
            refuse_repeated(rows, part.id, path)
            keys, on = table[KEY], part.source.on
            if on:
                keys = part.keys_in(pl.DataFrame([cells[name].values for name in on]), on)
            places = link(keys, rows[KEY], f"{parts[0].file.path} and {path}")
            reading = joined(reading, rows[KEY], places)
            rows = rows.select(pl.all().gather(places))
        readings.append(reading)
        cells |= {name: part.cells(rows, name) for name in names}
    return table, cells, readings


def joined(reading: Reading, keys: pl.Series, places: pl.Series) -> Reading:
    """Return the counts of a file with `keys`, after the table's rows have found their `places` in it."""
    used = places.drop_nulls().n_unique()
    return replace(
        reading,
        used=used,
        without_key=keys.null_count(),
        unmatched=keys.count() - used,
        matched=places.count(),
    )
