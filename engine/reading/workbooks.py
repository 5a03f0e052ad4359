"""Sheets of Excel and OpenDocument workbooks."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import fastexcel
import polars as pl

from engine.errors import InputError
from engine.reading.files import (
    HEADER_WITHIN_LINES,
    NOTE,
    Block,
    BlockSize,
    Form,
    TableFile,
    choose_sheet,
    header_rank,
    trimmed,
)
from engine.reading.keys import as_labels

logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it remarks on each column that it takes for empty


class Sheet(TableFile):
    """A sheet is read whole; it has at most a million rows. A column of one type keeps that type."""

    format = "workbook"
    decimal_comma_is_usual = None

    def __init__(self, path: Path, expected: Sequence[str], form: Form) -> None:
        try:
            self._book = fastexcel.read_excel(path)
            tops = {name: self._text(name, HEADER_WITHIN_LINES).rows() for name in self._book.sheet_names}
            self._marked = {name: self._marked_table(path, name) for name in tops}
        except fastexcel.FastExcelError:
            raise _damaged(path) from None
        headers = {
            name: _header_row(rows, [*expected, *self._marked[name][0]])
            for name, rows in tops.items()
            if any(map(any, rows))
        }
        if not headers:
            raise InputError(f"{path} is empty.", "check that the file is complete.")
        with_key = [name for name, (_, cells) in headers.items() if header_rank(cells, expected[:1])[0]]
        self.sheets = list(headers)
        self.sheet: str = choose_sheet(
            path, form.sheet, self.sheets, self.sheets if form.columns else with_key
        )
        self._skipped, header = headers[self.sheet]
        if form.columns and len(form.columns) != len(header):
            raise InputError(
                f"{path} does not have the {len(form.columns)} columns that columns names.",
                "name every column of the sheet, or remove columns if it has a header.",
            )
        if form.columns and header_rank(header, form.columns)[0] < len(header):
            self._skipped, header = 0, list(form.columns)
        super().__init__(path, header)
        self._judge_header(expected)

    def _text(self, sheet: str, rows: int | None = None) -> pl.DataFrame:
        """Return the cells as text, from the sheet's first row on, with the columns named by position."""
        cells = self._book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
        return _by_position(cells.to_polars()).select(trimmed(pl.all()))

    def _marked_table(self, path: Path, sheet: str) -> tuple[list[str], int]:
        """Return the columns and the height of the range that is formatted as a table, if there is one."""
        names = self._book.table_names(sheet) if path.suffix.lower() in (".xlsx", ".xlsm") else []
        if len(names) != 1:
            return [], 0
        table = self._book.load_table(names[0], dtypes="string")
        return [column.name for column in table.selected_columns], table.height

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        try:
            text = self._text(self.sheet).slice(self._skipped)
            is_note, is_header = self._notes_and_headers(text)
            places = (~is_note & ~is_header).arg_true()
            stored = self._typed(text, places, sorted(set(wanted.values())))
        except fastexcel.FastExcelError:
            raise _damaged(self.path) from None
        self.tally.notes, self.tally.headers = int(is_note.sum()), int(is_header.sum())
        self.tally.read = text.height - len(places)
        yield self._typed_block(stored, wanted, places + self._skipped + 1), 1.0

    def _notes_and_headers(self, text: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        named = {str(at): name for at, name in enumerate(self._header) if name}
        filled = pl.sum_horizontal(pl.col(list(named)).is_not_null())
        is_note = (filled <= 1) & pl.coalesce(pl.all()).str.contains(NOTE) & (len(named) > 1)
        columns, height = self._marked[self.sheet]
        if columns and header_rank(self._header, columns)[0] == len(columns):
            is_note |= (pl.int_range(pl.len()) >= height) & (filled > 0) & (2 * filled < len(named))
        is_header = pl.all_horizontal(pl.col(at).eq_missing(name) for at, name in named.items())
        marks = text.select(is_note.fill_null(False).alias("note"), is_header.alias("header"))
        return marks["note"], marks["header"] & ~marks["note"]

    def _typed(self, text: pl.DataFrame, places: pl.Series, columns: Sequence[int]) -> pl.DataFrame:
        """As text, numbers would lose their last digits, and dates would be no dates."""
        text = text.select(pl.col(str(at)).gather(places) for at in columns)
        filled = [at for at in columns if text[str(at)].count()]
        if not filled:
            return text
        first, last = places[0], places[-1]
        cells = self._book.load_sheet(
            self.sheet,
            header_row=None,
            skip_rows=self._skipped + first,
            n_rows=last - first + 1,
            schema_sample_rows=None,
            use_columns=lambda column: column.index in filled,
        )
        typed = cells.to_polars().select(pl.all().gather(places - first))
        # The library takes "NA" and the like for empty cells, but only the study may say what is missing.
        return text.with_columns(
            (column if column.count() == words.count() else as_labels(column).fill_null(words)).alias(
                words.name
            )
            for column, words in zip(typed, text.select(map(str, filled)), strict=True)
        )


def _header_row(rows: Sequence[Sequence[str | None]], expected: Sequence[str]) -> tuple[int, list[str]]:
    """Return the number of the row with most of the `expected` names, and its cells."""
    cells = [[re.sub(r"\s*\n\s*", " ", cell or "") for cell in row] for row in rows]
    ranks = [(known, min(filled, 2)) for known, filled in (header_rank(row, expected) for row in cells)]
    best = ranks.index(max(ranks))
    return best + 1, cells[best]


def _by_position(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.rename({name: str(at) for at, name in enumerate(frame.columns)})


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is a damaged workbook, or has a password.", "save it again without one, as .xlsx or as CSV."
    )
