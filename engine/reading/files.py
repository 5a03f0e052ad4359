"""The one reader of tables: delimited text or Parquet, in blocks, with columns found by name."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from engine.errors import InputError, choose_from, listed
from engine.reading.text import SAVE_AS_TEXT, line_blocks

ROW = "\0row"
"""The column that each block gains: the row number as an editor or spreadsheet shows it."""

SEPARATORS = ",;\t| "
PADDING = b' \t"\xa0'
"""Without one of these bytes no cell needs trimming. Single bytes are found many times faster than pairs."""
HEADER_WITHIN_LINES = 100
BLOCK_BYTES = 1 << 24
BLOCK_ROWS = 1 << 20
SAMPLE_BLOCKS, SAMPLE_BLOCK_BYTES, SAMPLE_BLOCK_CELLS = 3, 1 << 22, 1 << 19
OTHER_FORMATS = {".sav", ".zsav", ".dta", ".xlsx", ".xls", ".zip", ".npz", ".graphml", ".gexf"}
USUAL_COLUMN = re.compile(
    r"(\w+[_ ])?(p?id|key|person|source|target|from|to|src|dst|ego|alter|node|type|relation|layer|weight)"
    r"([_ ]?[12ab])?|rinpersoons?"
)

Block = tuple[pl.DataFrame, float]
"""Some rows, and the share of the file read so far."""


def folded(name: str) -> str:
    """Return a column name without what people vary: letter case, and spaces or underscores."""
    return "_".join(name.lstrip("\ufeff").strip().strip('"').casefold().split())


class TableFile(ABC):
    """A file whose header has been read."""

    path: Path
    columns: list[str]
    separator: str | None = None
    header_is_certain = True
    decimal_comma_is_usual = False

    def position(self, name: str) -> int | None:
        """Return where the column `name` is: spelled exactly so, or else in another case or spacing."""
        places = [at for at, column in enumerate(self.columns) if column == name] or [
            at for at, column in enumerate(self.columns) if folded(column) == folded(name)
        ]
        if len(places) > 1:
            raise InputError(f'{self.path} has {len(places)} columns named "{name}".', "rename all but one.")
        return places[0] if places else None

    def has(self, name: str) -> bool:
        return self.position(name) is not None

    def require(self, name: str, setting: str) -> int:
        """Return where the column is, or refuse, naming the `setting` that asked for it."""
        if (at := self.position(name)) is not None:
            return at
        problem = f'{self.path} has no column "{name}" ({setting}).'
        if self.header_is_certain:
            raise InputError(problem, choose_from(name, self.columns))
        # The first line may be a person's row, which must not be quoted.
        raise InputError(
            problem,
            f"write the name from the file's header as {setting}, or give the file a header. Columns are "
            "separated by commas, semicolons, tabs, bars or spaces.",
        )

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """Yield the named columns and `ROW`. Empty text is null; blank rows are left out."""
        return self._blocks({name: self.require(name, "a column name") for name in names})

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the named columns whole."""
        frames = [frame for frame, _ in self.blocks(names) if frame.height]
        if not frames:
            raise self._no_rows()
        return pl.concat(frames)

    def opening(self) -> tuple[pl.DataFrame, float]:
        """Return a bounded number of first rows, and their share of the file: 1 only if they are all.

        Columns without a name of their own are left out, since no study could name them.
        """
        wanted = {name: at for at, name in enumerate(self.columns) if name and self.columns.count(name) == 1}
        blocks = list(islice(self._blocks(wanted, small=True), SAMPLE_BLOCKS + 1)) if wanted else []
        if not any(frame.height for frame, _ in blocks):
            raise self._no_rows()
        share = 1.0 if len(blocks) <= SAMPLE_BLOCKS else min(blocks[-1][1], 0.999)
        return pl.concat(frame for frame, _ in blocks), share

    def _no_rows(self) -> InputError:
        return InputError(f"{self.path} has a header but no rows.", "check that the file is complete.")

    @abstractmethod
    def _blocks(self, wanted: dict[str, int], small: bool = False) -> Iterator[Block]: ...


def open_table(path: Path, expected: Iterable[str]) -> TableFile:
    """Open a table. In text, the header is the line that holds most of the `expected` column names."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"{path}: tiescope cannot read {path.suffix} files.", SAVE_AS_TEXT)
    try:
        with path.open("rb") as file:
            opening = file.read(4)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "check its path and rights.") from None
    return ParquetFile(path) if opening == b"PAR1" else DelimitedFile(path, expected)


class DelimitedFile(TableFile):
    """Every cell is read as text, so that no key passes through a number."""

    separator: str

    def __init__(self, path: Path, expected: Iterable[str]) -> None:
        self.path = path
        opening = next(line_blocks(path, 1 << 20), (b"", 1.0))[0].decode(errors="replace")
        if "\0" in opening:
            raise InputError(f"{path} is neither delimited text nor Parquet.", SAVE_AS_TEXT)
        names = dict.fromkeys(map(folded, expected))
        candidates = []
        for number, line in enumerate(opening.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]):
            for separator in SEPARATORS:
                cells = _cells(line, separator)
                if filled := {folded(cell) for cell in cells} - {""}:
                    rank = (
                        len(names.keys() & filled),
                        separator != " ",
                        len(filled) > 1,
                        -number,
                        len(filled),
                    )
                    candidates.append((rank, number, separator, cells))
        if not candidates:
            raise InputError(f"{path} is empty.", "check that the file is complete.")
        rank, self._header_line, self.separator, self.columns = max(candidates, key=lambda found: found[0])
        # One name proves little, unless it is the key's: a survey in long form has its names in its cells.
        header, key = list(map(folded, self.columns)), next(iter(names), None)
        self.header_is_certain = rank[0] > 1 or key in header or any(map(USUAL_COLUMN.fullmatch, header))
        self.decimal_comma_is_usual = self.separator == ";"

    def _blocks(self, wanted: dict[str, int], small: bool = False) -> Iterator[Block]:
        # One column more than the header has catches rows that an unquoted separator has shifted.
        spare = str(len(self.columns))
        header = (self.separator.join(map(str, range(len(self.columns) + 1))) + "\n").encode()
        read = sorted({*wanted.values(), len(self.columns)})
        skip, row = self._header_line + 1, self._header_line + 2
        for text, share in line_blocks(self.path, SAMPLE_BLOCK_BYTES if small else BLOCK_BYTES):
            if skip:
                *skipped, text = text.split(b"\n", skip)
                skip -= len(skipped)
                if skip or not text:
                    continue
            frame = self._parse(header + text, read, row)
            if any(mark in text for mark in PADDING if mark != ord(self.separator)):
                frame = frame.select(_trimmed(pl.all()))
            frame = frame.with_columns(pl.int_range(row, row + frame.height, dtype=pl.Int64).alias(ROW))
            row += frame.height
            if (shifted := frame.filter(pl.col(spare).is_not_null())).height:
                raise InputError(
                    f"{self.path}, row {shifted[ROW][0]}: more cells than the {spare} of the header.",
                    f"put quotes around cells that hold the separator {listed(self.separator)}.",
                )
            cells = [pl.col(str(at)) for at in wanted.values()]
            blank = pl.all_horizontal(cell.is_null() for cell in cells)
            header_again = pl.all_horizontal(
                pl.col(str(at)).eq_missing(self.columns[at]) for at in wanted.values()
            )
            first = next(iter(wanted.values()))
            suspect = frame[str(first)].has_nulls() or (frame[str(first)] == self.columns[first]).any()
            kept = frame.filter(~(blank | header_again)) if suspect else frame
            yield (
                kept.select(*(cell.alias(name) for cell, name in zip(cells, wanted, strict=True)), ROW),
                share,
            )

    def _parse(self, text: bytes, columns: list[int], first_row: int) -> pl.DataFrame:
        try:
            return pl.read_csv(
                text,
                columns=columns,
                separator=self.separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError:  # its message quotes the cell
            lines = enumerate(text.split(b"\n")[1:], first_row)
            row = next((number for number, line in lines if line.count(b'"') % 2), None)
            place = f"row {row}" if row else f"at or after row {first_row}"
            raise InputError(
                f"{self.path}, {place}: a quotation mark is not closed, or stands inside a cell.",
                'put quotes around the whole cell and write each quotation mark in it twice ("").',
            ) from None


class ParquetFile(TableFile):
    """Cells keep their stored types."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.columns = list(pl.scan_parquet(path, glob=False).collect_schema())
        except pl.exceptions.PolarsError:
            raise self._damaged() from None

    def _blocks(self, wanted: dict[str, int], small: bool = False) -> Iterator[Block]:
        import pyarrow
        import pyarrow.parquet

        stored = {name: self.columns[at] for name, at in wanted.items()}
        done, size = 0, SAMPLE_BLOCK_CELLS // len(wanted) if small else BLOCK_ROWS
        try:
            with pyarrow.parquet.ParquetFile(self.path, pre_buffer=False) as file:
                for batch in file.iter_batches(size, columns=sorted(set(stored.values())), use_threads=False):
                    frame = pl.DataFrame(batch).select(
                        pl.col(column).alias(name) for name, column in stored.items()
                    )
                    frame = frame.with_columns(
                        _trimmed(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)),
                        pl.col(pl.Float32, pl.Float64).fill_nan(None),
                    )
                    filled = pl.any_horizontal(pl.exclude(ROW).is_not_null())
                    rows = pl.int_range(done + 1, done + 1 + frame.height, dtype=pl.Int64).alias(ROW)
                    done += frame.height
                    yield frame.with_columns(rows).filter(filled), done / file.metadata.num_rows
        except (pyarrow.ArrowException, OSError):
            raise self._damaged() from None

    def _damaged(self) -> InputError:
        return InputError(f"{self.path} is a damaged or incomplete Parquet file.", "write or copy it again.")


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line.strip("\ufeff\r")], delimiter=separator), [])]
    except csv.Error:
        return []


def _trimmed(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().replace("", None)
