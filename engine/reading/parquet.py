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
            schema = pyarrow.parquet.read_schema(path)
            # Of an index that counts up, such as the keys 1 to n, pandas stores only the start and the step.
            self._counted = {
                index["name"]: (int(index["start"]), int(index["step"]))
                for index in (schema.pandas_metadata or {}).get("index_columns", [])
                if isinstance(index, dict)
                and isinstance(index["name"], str)
                and index["name"] not in schema.names
            }
            super().__init__(path, [*self._counted, *schema.names])
        except (*DAMAGE, LookupError):
            raise _damaged(path) from None

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        stored = {self._header[at]: str(at) for at in wanted.values()}
        if any(self.columns[at] != self._header[at] for at in wanted.values()):
            raise InputError(f"{self.path} has two columns of one name.", "rename one of them.")
        counted = {stored.pop(name): steps for name, steps in self._counted.items() if name in stored}
        done = 0
        try:
            with pyarrow.parquet.ParquetFile(self.path, pre_buffer=False) as file:
                for batch in file.iter_batches(size.rows, columns=list(stored), use_threads=False):
                    batch.validate(full=True)  # text that is not UTF-8 would crash polars
                    rows = pl.int_range(done + 1, done + 1 + batch.num_rows, eager=True)
                    done += batch.num_rows
                    cells = pl.DataFrame(batch).rename(stored).get_columns()
                    cells += [(start + step * (rows - 1)).alias(at) for at, (start, step) in counted.items()]
                    frame = self._typed_block(pl.DataFrame(cells), wanted, rows)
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
