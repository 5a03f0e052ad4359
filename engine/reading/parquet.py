"""Parquet files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
import pyarrow
import pyarrow.parquet

from engine.errors import InputError
from engine.reading.files import Block, BlockSize, TableFile

DAMAGE = (
    pyarrow.ArrowException,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    OSError,
    ValueError,
)


class ParquetFile(TableFile):
    """Cells keep their stored types."""

    format = "Parquet"

    def __init__(self, path: Path) -> None:
        try:
            super().__init__(path, pyarrow.parquet.read_schema(path).names)
        except DAMAGE:
            raise _damaged(path) from None

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        stored = {self._header[at]: str(at) for at in wanted.values()}
        if any(self.columns[at] != self._header[at] for at in wanted.values()):
            raise InputError(f"{self.path} has two columns of one name.", "rename one of them.")
        done = 0
        try:
            with pyarrow.parquet.ParquetFile(self.path, pre_buffer=False) as file:
                for batch in file.iter_batches(size.rows, columns=list(stored), use_threads=False):
                    batch.validate(full=True)  # text that is not UTF-8 would crash polars
                    rows = pl.int_range(done + 1, done + 1 + batch.num_rows, eager=True)
                    done += batch.num_rows
                    frame = self._typed_block(pl.DataFrame(batch).rename(stored), wanted, rows)
                    yield frame, done / max(done, file.metadata.num_rows)
                if done != file.metadata.num_rows:
                    raise _damaged(self.path)
        except DAMAGE:
            raise _damaged(self.path) from None


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is a damaged or incomplete Parquet file, or its text is not in UTF-8.",
        "write or copy it again.",
    )
