"""The first rows of a file, and what they show of each column. They stay in memory and are never recorded."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.reading import cbs, doubts, layouts
from engine.reading.columns import FEW_LEVELS, USUAL_GAPS, Cells, cells_of, numbers, with_labels, without
from engine.reading.delimited import DelimitedFile
from engine.reading.files import ROW, SPSS, STATA, WORKBOOKS, Form, folded, open_table
from engine.reading.keys import WRITTEN_GAPS, as_labels
from engine.reading.text import UNPACKERS
from sessions.places import missing_file_fix
from sessions.setup import names
from sessions.store import MARKER

TEXT_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".edges", ".edgelist", *UNPACKERS}
TABLE_SUFFIXES = {".parquet", *TEXT_SUFFIXES, *SPSS, *STATA, *WORKBOOKS, *layouts.GRAPHS}
SHAPE_SUFFIXES = {".geojson", ".json"}
MOST_FILES, MOST_SHEETS = 200, 20
HEADER_WORDS = ("id", "pid", "code", "source", "target", "rinpersoon")


@dataclass(eq=False)
class Column:
    cells: Cells
    whole: bool
    """Whether these are all of the file's rows."""

    @property
    def name(self) -> str:
        return self.cells.values.name

    @cached_property
    def gaps(self) -> list[str]:
        """What a program has written in place of an empty cell. Among NL and BE, NA is a code too."""
        values = self.cells.values
        if values.dtype != pl.String or values.str.contains(r"^[A-Z]{2}$").all():
            return []
        return [gap for gap in WRITTEN_GAPS if gap in values]

    @cached_property
    def labels(self) -> pl.Series:
        """The values as text, without the gaps: codes, not their value labels."""
        text = as_labels(without(self.cells.values, self.gaps))
        return cbs.padded(text) if folded(self.name) in names.KEY_LETTERS else text

    @cached_property
    def distinct(self) -> pl.Series:
        return self.labels.drop_nulls().unique(maintain_order=True)

    @property
    def filled(self) -> float:
        return self.labels.count() / len(self.labels)

    @property
    def rows_per_value(self) -> float:
        return self.labels.count() / max(1, len(self.distinct))

    @property
    def is_unique(self) -> bool:
        return self.rows_per_value == 1

    @cached_property
    def could_be_keys(self) -> bool:
        """Keys are neither decimal numbers nor negative ones."""
        return len(self.distinct) > 0 and not self.distinct.str.contains(r"^(-\d+|-?\d*[.,]\d+)$").any()

    @cached_property
    def pattern(self) -> str:
        """The usual spelling, with 9 for each digit: "GM9999"."""
        spellings = self.distinct.head(1000).str.replace_all(r"\d", "9")
        return str(spellings.mode().sort()[0]) if len(spellings) else ""

    @cached_property
    def missing(self) -> list[str]:
        """Codes that seem to mean "no answer": NA and the like, and among numbers also a dash or -999."""
        gaps = [*self.gaps, *(gap for gap in USUAL_GAPS if gap in self.distinct)]
        parsed = self._numbers_without(gaps)
        return self.gaps if parsed is None else gaps + doubts.sentinels(parsed)

    @cached_property
    def numbers(self) -> pl.Series | None:
        """The values without the missing codes, if a run would read them as numbers."""
        return None if self.cells.is_labelled else self._numbers_without(self.missing)

    @cached_property
    def classes(self) -> dict[str, int]:
        """The rows with each value, if there are few values."""
        if len(self.distinct) > FEW_LEVELS + len(self.missing):
            return {}
        counts = without(self.labels, self.missing).drop_nulls().alias("label").value_counts()
        counts = counts.sort(pl.col("label").cast(pl.Float64, strict=False), "label")
        return dict(counts.with_columns(with_labels(counts["label"], self.cells.labels)).iter_rows())

    @property
    def is_variable(self) -> bool:
        """Whether it varies, and holds numbers or a few categories."""
        if self.numbers is not None:
            return self.numbers.drop_nulls().n_unique() > 1 and not names.says(self.name, names.ANY_KEY)
        try:
            is_worded = self.cells.is_labelled or numbers(self.cells) is None
            return is_worded and len(self.classes) > 1 and not self.is_unique
        except InputError:
            return False

    @property
    def looks_coded(self) -> bool:
        return self.numbers is not None and bool(self.classes) and doubts.looks_coded(self.numbers)

    def share_in(self, other: "Column") -> float:
        """Return the share of this column's distinct values that the other has too."""
        return float(self.distinct.is_in(other.distinct.implode()).sum()) / max(1, len(self.distinct))

    def _numbers_without(self, missing: Sequence[str]) -> pl.Series | None:
        try:
            return numbers(replace(self.cells, values=without(self.cells.values, missing)))
        except InputError:
            return None


@dataclass(eq=False)
class Sample:
    path: Path
    columns: dict[str, Column] = field(default_factory=dict)
    """Empty for shapes, and for a file that cannot be read."""
    rows: int = 0
    """In the whole file; an estimate unless `whole`."""
    whole: bool = True
    format: str = ""
    form: Form = field(default_factory=Form)
    """What a study must say about it to read it so."""
    problem: InputError | None = None
    further: list["Sample"] = field(default_factory=list)
    """The file's other tables: a workbook's sheets, or a graph's nodes."""

    @property
    def name(self) -> str:
        return self.path.name + self.sheet_in_brackets

    @property
    def sheet_in_brackets(self) -> str:
        return f" ({self.form.sheet})" if self.form.sheet else ""

    @property
    def is_shapes(self) -> bool:
        return self.path.suffix.lower() in SHAPE_SUFFIXES

    def named(self, pattern: str) -> list[Column]:
        """Return the columns whose whole name fits the pattern."""
        return [column for name, column in self.columns.items() if names.is_called(name, pattern)]


def is_data_file(path: Path) -> bool:
    """A name that begins with ~$ is that of a workbook's lock."""
    is_known = path.suffix.lower() in TABLE_SUFFIXES | SHAPE_SUFFIXES or path.name == layouts.POPNET_EDGES
    return is_known and not path.name.startswith((".", "~$"))


def is_data_folder(path: Path) -> bool:
    """A workspace holds tables too, but they are results."""
    return path.is_dir() and not path.name.startswith((".", "__")) and not (path / MARKER).exists()


def files_under(paths: Sequence[Path]) -> list[Path]:
    """Return the named files, and the data files in the named folders and below them.

    Of the versions of a network file of Statistics Netherlands, a folder gives only the highest.
    """

    def below(folder: Path) -> Iterator[Path]:
        for parent, folders, files in os.walk(folder):
            folders[:] = sorted(name for name in folders if is_data_folder(Path(parent, name)))
            yield from filter(is_data_file, (Path(parent, name) for name in sorted(files)))

    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            fix = missing_file_fix(path) if any(path.parent.glob("*.*")) else "check the path."
            raise InputError(f"There is no file or folder {path}.", fix)
        files = layouts.newest_versions(islice(below(path), 10 * MOST_FILES)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no data files.", "name tables, graphs or GeoJSON files.")
        if len(files) > MOST_FILES:
            raise InputError(
                f"{path} holds over {MOST_FILES} data files.", "name those that the study needs."
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def sample_of(path: Path) -> Sample:
    """Read the opening of a file. What would refuse it becomes the sample's `problem`."""
    try:
        return _shapes(path) if Sample(path).is_shapes else _tables(path)
    except InputError as problem:
        return Sample(path, problem=problem)


def _shapes(path: Path) -> Sample:
    with path.open("rb") as file:
        if b'"Feature' not in file.read(1 << 16):
            raise InputError(f"{path} is not GeoJSON.", "save the shapes as a GeoJSON FeatureCollection.")
    return Sample(path)


def _tables(path: Path) -> Sample:
    if layouts.is_graph(path):
        nodes = _table(path, Form(sheet=layouts.GRAPH_NODES))
        return replace(_table(path, Form(), "source"), further=[nodes] if len(nodes.columns) > 1 else [])
    sheets = open_table(path, []).sheets if path.suffix.lower() in WORKBOOKS else []
    if len(sheets) < 2:
        return _table(path, Form())
    samples = []
    for form in (Form(sheet=sheet) for sheet in sheets[:MOST_SHEETS]):
        try:
            samples.append(_table(path, form))
        except InputError as problem:
            samples.append(Sample(path, form=form, problem=problem))
    first, *further = sorted(samples, key=lambda sample: sample.problem is not None)
    return replace(first, further=further)


def _table(path: Path, form: Form, *key: str) -> Sample:
    file = open_table(path, [*key, *HEADER_WORDS], form)
    if isinstance(file, DelimitedFile) and (width := file.width_without_header()):
        form = Form([f"column_{number}" for number in range(1, width + 1)])
        file = open_table(path, form.columns, form)
    frame, share = file.opening()
    columns = {
        values.name: Column(cells_of(file, frame, values.name), share == 1)
        for values in frame.drop(ROW)
        if not (values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration))
    }
    if not file.header_is_certain and any(map(_is_named_like_a_value, list(columns.values())[:2])):
        raise InputError(  # its first row would be written into the study as names
            f"{path} has no header.", "add a first line that names the columns, such as source,target."
        )
    return Sample(path, columns, round(frame.height / share), share == 1, file.format, form)


def _is_named_like_a_value(column: Column) -> bool:
    spellings = column.distinct.head(1000).str.replace_all(r"\d+", "9")
    return column.name in column.distinct or re.sub(r"\d+", "9", column.name) in spellings
