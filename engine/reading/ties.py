"""Records of ties, `(source, target, relation)`, streamed from files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.progress import Progress, silent
from engine.reading.files import folded, open_table
from engine.reading.keys import keys_of, refuse_empty
from engine.reading.text import UNPACKERS

USUAL_RELATION_COLUMNS = ("relation", "type")


@dataclass(frozen=True)
class Records:
    """A block of directed records, as text without gaps."""

    source: pl.Series
    target: pl.Series
    relation: pl.Series
    """Of length 1 if it is the same for the whole block."""


@dataclass(frozen=True)
class TieColumns:
    source: Sequence[str] = ("source",)
    target: Sequence[str] = ("target",)
    relation: str | None = None
    """None for a usual name if there is one; empty for no column."""


def relation_named_after(path: Path) -> str:
    """Return the relation of a file without a relation column: `school.csv.gz` gives `school`."""
    return Path(path.stem).stem if path.suffix.lower() in UNPACKERS else path.stem


def records_of(rows: pl.DataFrame, columns: TieColumns, origin: Path | str, otherwise: str) -> Records:
    """Return rows as records; with no relation column they are all of the relation `otherwise`."""
    ends = []
    for names in (columns.source, columns.target, *([[columns.relation]] if columns.relation else [])):
        ends.append(keys_of(rows, names, origin))
        refuse_empty(ends[-1], rows, names, origin)
    return Records(ends[0], ends[1], ends[2] if columns.relation else pl.Series([otherwise]))


class TieFiles:
    """Opening reads the headers alone. `setting` is how messages introduce "source": "--" or a section."""

    def __init__(self, paths: Sequence[Path], columns: TieColumns, setting: str) -> None:
        if len(columns.source) != len(columns.target) or list(columns.source) == list(columns.target):
            raise InputError(
                f"{setting}source and {setting}target do not name the two ends of a tie.",
                "name different columns, and equally many, for the two.",
            )
        if columns.relation and folded(columns.relation) in map(folded, (*columns.source, *columns.target)):
            raise InputError(
                f"{setting}relation names a column of persons' keys.", "name the column of tie types."
            )
        relations = (
            [columns.relation]
            if columns.relation
            else USUAL_RELATION_COLUMNS
            if columns.relation is None
            else ()
        )
        self._files = []
        for path in paths:
            file = open_table(path, [*columns.source, *columns.target, *relations])
            for role, names in (("source", columns.source), ("target", columns.target)):
                for name in names:
                    file.require(name, setting + role)
            if columns.relation:
                file.require(columns.relation, setting + "relation")
            relation = next((name for name in relations if file.has(name)), None)
            self._files.append((file, TieColumns(columns.source, columns.target, relation)))

    def records(self, progress: Progress = silent) -> Iterator[Records]:
        sizes = [file.path.stat().st_size for file, _ in self._files]
        for number, (file, columns) in enumerate(self._files):
            names = [*columns.source, *columns.target, *([columns.relation] if columns.relation else [])]
            for rows, share in file.blocks(names):
                if rows.height:
                    yield records_of(rows, columns, file.path, relation_named_after(file.path))
                progress(sum(sizes[:number]) + share * sizes[number], sum(sizes))
