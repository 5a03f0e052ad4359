"""word2vec's two formats, as a table: a line of rows and width, then a key and its values for each row."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from engine.errors import InputError
from engine.reading.files import ROW, Block, BlockSize, TableFile
from engine.reading.text import UNPACKERS, line_blocks

KEY_COLUMN = "id"

_HEADER = re.compile(rb"(\d+) (\d{1,5}) *\r?\n")
_HEADER_BYTES = 256
_TEXT_SUFFIXES = (".txt", ".vec", ".emb")


def open_word2vec(path: Path) -> "Word2VecFile | None":
    """Return None for a file that does not open with word2vec's line."""
    if path.suffix.lower() in UNPACKERS and Path(path.stem).suffix.lower() in _TEXT_SUFFIXES:
        opening = next(line_blocks(path, _HEADER_BYTES), (b"", 1.0))[0]
    else:
        with path.open("rb") as file:
            opening = file.read(_HEADER_BYTES)
    header, binary = _HEADER.match(opening), path.suffix.lower() == ".bin"
    return Word2VecFile(path, int(header[1]), int(header[2]), binary) if header else None


class Word2VecFile(TableFile):
    format = "word2vec"

    def __init__(self, path: Path, rows: int, width: int, binary: bool) -> None:
        super().__init__(path, [KEY_COLUMN, *(f"d{dimension}" for dimension in range(width))])
        self._rows, self._width, self._binary = rows, width, binary

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        rows = 0
        for frame, share in (self._binary_blocks if self._binary else self._text_blocks)(size.bytes):
            rows += frame.height
            yield (
                frame.select(*(pl.col(self.columns[at]).alias(name) for name, at in wanted.items()), ROW),
                share,
            )
        if rows != self._rows:
            raise InputError(
                f"{self.path} has {rows:,} whole rows, but its first line says {self._rows:,}.",
                "write or copy it again; word2vec's binary files must end in .bin, and no others.",
            )

    def _text_blocks(self, block_bytes: int) -> Iterator[Block]:
        row = 1
        for text, share in line_blocks(self.path, block_bytes):
            lines = pl.DataFrame({"line": text.decode().removesuffix("\n").split("\n")}).with_row_index(
                ROW, row
            )
            row += lines.height
            cells = lines.select(ROW, cells=pl.col("line").str.strip_chars(" \r").str.split(" "))
            cells = cells.filter(pl.col(ROW) > 1, pl.col("cells").list.first() != "")
            if (ragged := cells.filter(pl.col("cells").list.len() != len(self.columns))).height:
                raise InputError(
                    f"{self.path}, row {ragged[ROW][0]}: not a key and {self._width} values.",
                    "write the file again, with no space in a key; or save the vectors as Parquet or CSV.",
                )
            named = (pl.col("cells").list.get(at).alias(name) for at, name in enumerate(self.columns))
            yield cells.select(*named, ROW), share

    def _binary_blocks(self, block_bytes: int) -> Iterator[Block]:
        row, rest, size, total = 2, b"", 4 * self._width, self.path.stat().st_size
        with self.path.open("rb") as file:
            file.readline()
            while chunk := file.read(block_bytes):
                text, at = rest + chunk, 0
                keys, values = [], []
                while 0 <= (space := text.find(b" ", at)) < len(text) - size:
                    keys.append(text[at:space].lstrip(b"\n").decode(errors="replace"))
                    at = space + 1 + size
                    values.append(text[space + 1 : at])
                rest = text[at:]
                vectors = np.frombuffer(b"".join(values), "<f4").reshape(len(keys), self._width)
                frame = pl.DataFrame(vectors, self.columns[1:], orient="row")
                frame = frame.with_columns(pl.Series(KEY_COLUMN, keys, pl.String))
                yield frame.with_row_index(ROW, row), file.tell() / total
                row += len(keys)
