"""Delimited text as people save it. Every cell is read as text, so that no key passes through a number."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from engine.errors import InputError, listed
from engine.reading.files import (
    HEADER_WITHIN_LINES,
    NOTE,
    ROW,
    Block,
    BlockSize,
    TableFile,
    header_rank,
    trimmed,
)
from engine.reading.text import SAVE_AS_TEXT, line_blocks

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
PADDING = b' \t"\xa0'
"""Without one of these bytes no cell needs trimming. Single bytes are found many times faster than pairs."""
OPENING_BYTES = 1 << 20
WRAPPED_LINE = re.compile(r'"(?:[^"]++|"")*+"')
COMMENT_MARKS = ("#", "%")


class DelimitedFile(TableFile):
    def __init__(self, path: Path, expected: Sequence[str], columns: Sequence[str] = ()) -> None:
        """`columns` are the names, for a file without a header."""
        opening = next(line_blocks(path, OPENING_BYTES), (b"", 1.0))[0].decode(errors="replace")
        if "\0" in opening:
            raise InputError(f"{path} is not a table in a format that tiescope reads.", SAVE_AS_TEXT)
        lines = opening.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]
        lines = [line.strip("\ufeff\r") for line in lines]
        filled = list(filter(None, lines))
        # A spreadsheet that took each line for one cell puts quotes around each.
        self._is_wrapped = all(map(WRAPPED_LINE.fullmatch, filled)) and any(
            re.search(r"[,;\t]", line) for line in filled[:2]
        )
        self._lines = [line[1:-1].replace('""', '"') for line in lines] if self._is_wrapped else lines
        self._skipped, self._separator, header = (
            self._first_row(path, columns) if columns else self._header_row(path, expected)
        )
        if not columns and self._has_row_names(header):
            header = ["", *header]
        super().__init__(path, header)
        if not columns:
            self._judge_header(expected)
        self.format, self.decimal_comma_is_usual = SEPARATORS[self._separator], self._separator == ";"

    def width_without_header(self) -> int | None:
        """Return the number of columns if the first row is plainly data: spelled as the rows below it."""
        lines = [line for line in self._lines if line.strip() and not line.startswith(COMMENT_MARKS)]
        separator = next((mark for mark in SEPARATORS if lines and len(_cells(lines[0], mark)) > 1), None)
        if separator is None:
            return None
        first, *below = (_cells(line, separator) for line in lines)
        for at, cell in enumerate(first[:2]):
            if _spelling(cell) not in {_spelling(row[at]) for row in below if len(row) > at}:
                return None
        # "source,target" may come again below, where files were pasted together.
        is_named = self.header_is_certain and first == self._header
        return None if is_named or not all(first[:2]) else len(first)

    def _has_row_names(self, header: Sequence[str]) -> bool:
        """R's write.table begins each row with its number in quotes, and gives that column no name."""
        rows = [line for line in self._lines[self._skipped : -1] if line]
        return (
            self._separator in " \t"
            and bool(rows)
            and all(
                re.match(r'"\d+"', row) and len(_cells(row, self._separator)) == len(header) + 1
                for row in rows
            )
            and self._lines[self._skipped - 1].endswith('"')
            and any(_cells(row, self._separator)[-1] for row in rows)
        )

    def _header_row(self, path: Path, expected: Sequence[str]) -> tuple[int, str, list[str]]:
        candidates = []
        for number, line in enumerate(self._lines):
            for separator in SEPARATORS:
                cells = _cells(line, separator)
                known, filled = header_rank(cells, expected)
                if filled:
                    rank = known, separator != " ", filled > 1, -number, filled
                    candidates.append((rank, (number + 1, separator, cells)))
        if not candidates:
            raise _empty(path)
        return max(candidates, key=lambda found: found[0])[1]

    def _first_row(self, path: Path, columns: Sequence[str]) -> tuple[int, str, list[str]]:
        for number, line in enumerate(self._lines):
            if line.strip() and not line.startswith(COMMENT_MARKS):
                for separator in SEPARATORS:
                    cells = _cells(line, separator)
                    if len(cells) >= len(columns) and not any(cells[len(columns) :]):
                        is_header = header_rank(cells, columns)[0] == len(columns)
                        return number + is_header, separator, cells if is_header else list(columns)
                raise InputError(
                    f"{path}, row {number + 1} does not have the {len(columns)} cells that columns names.",
                    "name every column of the file, or remove columns if the file has a header.",
                )
        raise _empty(path)

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        # One column more than the header has catches rows that an unquoted separator has shifted,
        # and the last named one shows where a row may have been cut short.
        spare, last = len(self.columns), max(at for at, name in enumerate(self.columns) if name)
        header = (self._separator.join(map(str, range(spare + 1))) + "\n").encode()
        read = sorted({0, *wanted.values(), last, spare})
        skip, row = self._skipped, self._skipped + 1
        for text, share in line_blocks(self.path, size.bytes):
            if row == 1:
                text = text.removeprefix("\ufeff".encode())
            if skip:
                *skipped, text = text.split(b"\n", skip)
                skip -= len(skipped)
                if skip or not text:
                    continue
            if self._is_wrapped:
                text = re.sub(rb'(?m)^"|"\r?$', b"", text).replace(b'""', b'"')
            frame = self._parse(header + text, read, row)
            if any(mark in text for mark in PADDING if mark != ord(self._separator)):
                frame = frame.select(trimmed(pl.all()))
            frame = frame.with_columns(pl.int_range(row, row + frame.height, dtype=pl.Int64).alias(ROW))
            row += frame.height
            self.tally.read += frame.height
            if frame[str(spare)].count():
                raise InputError(
                    f"{self.path}, row {frame.drop_nulls(str(spare))[ROW][0]}: more cells than the "
                    f"{spare} of the header.",
                    f"put quotes around cells that hold the separator {listed(self._separator)}.",
                )
            if frame[str(last)].has_nulls():
                frame = self._complete_rows(frame, text, last)
            frame = self._rows_with_data(frame, wanted)
            yield frame.select(*(pl.col(str(at)).alias(name) for name, at in wanted.items()), ROW), share

    def _complete_rows(self, frame: pl.DataFrame, text: bytes, last: int) -> pl.DataFrame:
        """Return the rows that are not notes, or refuse one that is cut short."""
        widths = _widths(text, self._separator)
        if len(widths) != frame.height:
            raise self._stray_quote(text, frame[ROW][0])
        is_note = pl.col("0").str.contains(NOTE) & pl.all_horizontal(pl.exclude("0", ROW).is_null())
        notes = frame.select(is_note.fill_null(False)).to_series()
        if (short := (widths > 0) & (widths <= last) & ~notes).any():
            column = f'column "{self.columns[widths.filter(short)[0]]}"'
            raise InputError(
                f"{self.path}, row {frame[ROW].filter(short)[0]} is cut short: it ends before "
                f"{column if self.header_is_certain else 'the last column'}.",
                "copy the file again if it is incomplete. Otherwise remove the row, or give it a separator "
                "for each empty cell.",
            )
        self.tally.notes += int(notes.sum())
        return frame.filter(~notes)

    def _rows_with_data(self, frame: pl.DataFrame, wanted: Mapping[str, int]) -> pl.DataFrame:
        first = next(iter(wanted.values()))
        if not (frame[str(first)].has_nulls() or (frame[str(first)] == self._header[first]).any()):
            return frame
        filled = frame.filter(pl.any_horizontal(pl.col(str(at)).is_not_null() for at in wanted.values()))
        kept = filled.filter(
            pl.any_horizontal(pl.col(str(at)).ne_missing(self._header[at]) for at in wanted.values())
        )
        self.tally.empty += frame.height - filled.height
        self.tally.headers += filled.height - kept.height
        return kept

    def _parse(self, text: bytes, columns: list[int], first_row: int) -> pl.DataFrame:
        try:
            return pl.read_csv(
                text,
                columns=columns,
                separator=self._separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError:  # its message quotes the cell
            raise self._stray_quote(text.partition(b"\n")[2], first_row) from None

    def _stray_quote(self, text: bytes, first_row: int) -> InputError:
        lines = enumerate(text.split(b"\n"), first_row)
        row = next((number for number, line in lines if line.count(b'"') % 2), None)
        place = f"row {row}" if row else f"at or after row {first_row}"
        return InputError(
            f"{self.path}, {place}: a quotation mark is not closed, or stands inside a cell.",
            'put quotes around the whole cell and write each quotation mark in it twice ("").',
        )


def _widths(text: bytes, separator: str) -> pl.Series:
    """Return the number of cells in each row, or 0 for one that has only blanks and separators."""
    import numpy as np

    marks = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
    is_end, is_separator = marks == ord("\n"), marks == ord(separator)
    is_content = (marks > ord(" ")) & ~is_separator
    if b'"' in text:
        is_quote = marks == ord('"')
        outside = ~np.logical_xor.accumulate(is_quote)
        is_end, is_separator, is_content = is_end & outside, is_separator & outside, is_content & ~is_quote
    starts = np.concatenate([[0], np.flatnonzero(is_end)[:-1] + 1])
    separators = np.add.reduceat(is_separator, starts, dtype=np.int32)
    return pl.Series((separators + 1) * np.logical_or.reduceat(is_content, starts))


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error:
        return []


def _spelling(cell: str) -> str:
    return re.sub(r"\d+", "9", cell)


def _empty(path: Path) -> InputError:
    return InputError(f"{path} is empty.", "check that the file is complete.")
