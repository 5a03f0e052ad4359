"""Records of ties, `(source, target, relation)`, streamed from files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.progress import Progress, silent
from engine.reading import cbs
from engine.reading.delimited import DelimitedFile
from engine.reading.files import Form, TableFile, Tally, folded, open_table
from engine.reading.keys import as_labels, keys_of, refuse_empty
from engine.reading.layouts import CBS_SOURCE, CBS_TARGET
from engine.reading.text import plain_name

USUAL_ENDS = ("source", "target")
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
    form: Form = field(default_factory=Form)
    is_cbs: bool = False
    """Whether keys and relations are those of Statistics Netherlands, and are spelled so."""
    codes: Mapping[str, str] = field(default_factory=dict)
    """For a relation as the files write it, the relation that it stands for."""

    @property
    def names(self) -> list[str]:
        return [*self.source, *self.target, *([self.relation] if self.relation else [])]


def relation_named_after(path: Path) -> str:
    """Return the relation of a file without a relation column: `school.csv.gz` gives `school`."""
    return Path(plain_name(path)).stem


def records_of(rows: pl.DataFrame, columns: TieColumns, origin: Path | str, otherwise: str) -> Records:
    """Return rows as records; with no relation column they are all of the relation `otherwise`."""

    def filled(names: Sequence[str], is_cbs: bool) -> pl.Series:
        values = keys_of(rows, names, origin, is_cbs=is_cbs)
        refuse_empty(values, rows, names, origin)
        return values

    source, target = filled(columns.source, columns.is_cbs), filled(columns.target, columns.is_cbs)
    relations = filled([columns.relation], False) if columns.relation else pl.Series([otherwise])
    is_text = columns.relation and rows[columns.relation].dtype == pl.String
    if columns.is_cbs:
        relations = cbs.relation_codes(relations, columns.codes)
    elif columns.codes or (is_text and _may_have_decimals(relations)):
        written = relations.unique()
        if not (meant := as_labels(written).replace(columns.codes)).equals(written):
            relations = relations.replace(written, meant)
    return Records(source, target, relations)


def _may_have_decimals(relations: pl.Series) -> bool:
    """Short codes and words are the usual relations, and are told faster than the distinct ones are found."""
    if (relations.str.len_bytes() <= len("1.0")).all():
        return relations.str.ends_with(".0").any()
    return str(relations.min()) < "A"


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
        self._files = [_opened(path, columns, setting) for path in paths]

    @property
    def tallies(self) -> list[Tally]:
        """Each file's rows, as far as `records` has read them."""
        return [file.tally for file, _ in self._files]

    @property
    def are_cbs(self) -> bool:
        """Whether some are read as files of Statistics Netherlands, as declared or as their header shows."""
        return any(columns.is_cbs for _, columns in self._files)

    def records(self, progress: Progress = silent) -> Iterator[Records]:
        sizes = [file.path.stat().st_size for file, _ in self._files]
        for number, (file, columns) in enumerate(self._files):
            for rows, share in file.blocks(columns.names):
                if rows.height:
                    yield records_of(rows, columns, file.path, relation_named_after(file.path))
                progress(sum(sizes[:number]) + share * sizes[number], sum(sizes))


def _refuse_numbered_apart(file: TableFile, source: str, target: str) -> None:
    of_targets = file.value_labels(target)
    if any(of_targets.get(code, label) != label for code, label in file.value_labels(source).items()):
        raise InputError(
            f'{file.path}: one code stands for different persons in "{source}" and in "{target}".',
            "save both columns as text: with decode in Stata, as.character in R, or astype(str) in pandas.",
        )


def _opened(path: Path, columns: TieColumns, setting: str) -> tuple[TableFile, TieColumns]:
    """Return the file, and the columns as they apply to it."""
    usual = USUAL_RELATION_COLUMNS if columns.relation is None else ()
    file = open_table(path, [*columns.names, *usual], columns.form)
    if (*columns.source, *columns.target) == USUAL_ENDS and not columns.form.columns:
        if isinstance(file, DelimitedFile) and file.width_without_header() == len(USUAL_ENDS):
            file = open_table(path, USUAL_ENDS, Form(USUAL_ENDS))
        elif file.has(CBS_SOURCE[-1]) and file.has(CBS_TARGET[-1]) and not file.has(USUAL_ENDS[0]):
            columns = TieColumns(CBS_SOURCE, CBS_TARGET, is_cbs=True)
    if columns.is_cbs:
        source, target = (cbs.key_columns(file, end) for end in (columns.source, columns.target))
        columns = replace(columns, source=source, target=target)
    for role, names in (("source", columns.source), ("target", columns.target)):
        for name in names:
            file.require(name, setting + role)
    for source_name, target_name in zip(columns.source, columns.target, strict=True):
        _refuse_numbered_apart(file, source_name, target_name)
    if columns.relation:
        file.require(columns.relation, setting + "relation")
    return file, replace(columns, relation=columns.relation or next(filter(file.has, usual), None))
