"""Embeddings made elsewhere: a table of a key and a column for each dimension, or a word2vec file."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from engine.arrays import Flags, Vectors
from engine.errors import InputError, listed
from engine.progress import Progress, part_of, silent
from engine.reading import cbs
from engine.reading.files import ROW, TableFile, open_table
from engine.reading.keys import KEY, MANY_KEYS, WRITTEN_GAPS, keys_of, link, refuse_empty, refuse_repeated
from engine.reading.layouts import CBS_SOURCE
from engine.reading.word2vec import KEY_COLUMN, open_word2vec

_GENSIM_PICKLES = (".kv", ".model")
_PANDAS_INDEX = "__index_level_0__"
_UNNAMED = ("", "Unnamed: 0", _PANDAS_INDEX)
"""What R and pandas call the row numbers that they add."""
_NUMBER = re.compile(r"[-+]?[.,]?\d[-+.,_eE\d]*")
_SHARE_FOR_KEYS = 0.3
_NAME_THE_KEY = "name all the columns of the key as id, and leave only the dimensions beside them."


def read_vectors(
    path: Path,
    id_columns: Sequence[str] | None,
    keys: pl.Series,
    out: Callable[[int], Vectors],
    progress: Progress = silent,
    *,
    is_cbs: bool = False,
) -> int:
    """Fill `out(width)` with the vector of each of `keys`, or NaN, and return how many have one.

    The key is in `id_columns`; without them in the column "id", or else the first. Every other column is a
    dimension. The file is read twice, keys first, so that only its keys are ever held whole.
    """
    table = _open(path, id_columns)
    usual = (KEY_COLUMN, *(CBS_SOURCE[-1:] if is_cbs else ()), _PANDAS_INDEX)
    id_columns = id_columns or [next(filter(table.has, usual), table.columns[0])]
    id_columns = cbs.key_columns(table, id_columns) if is_cbs else id_columns
    dimensions = _dimensions(table, id_columns)
    rows, places = _match(table, id_columns, keys, is_cbs, part_of(progress, 0, _SHARE_FOR_KEYS))

    vectors, found, reading = None, 0, part_of(progress, _SHARE_FOR_KEYS, 1)
    for block, share in table.blocks([*id_columns, *dimensions]):
        reading(share, 1)
        if block.is_empty():
            continue
        refuse_empty(keys_of(block, id_columns, path, is_cbs=is_cbs), block, id_columns, path)
        values = _values(block.select(dimensions), block[ROW], path)
        if vectors is None:
            _refuse_stray_keys(values, dimensions, path)
            vectors = out(values.shape[1])
            vectors.fill(np.nan)
        place = places.gather(rows.search_sorted(block[ROW])).fill_null(-1).to_numpy()
        wanted = (place >= 0) & ~np.isnan(values[:, 0])
        vectors[place[wanted]] = values[wanted]
        found += int(wanted.sum())
    if not found:
        raise InputError(f"{path} has only empty rows for the persons in the network.", "write it again.")
    return found


def _open(path: Path, id_columns: Sequence[str] | None) -> TableFile:
    if path.suffix.lower() in _GENSIM_PICKLES:
        raise InputError(
            f"{path} is a pickle, which could run code when it is opened.",
            "save the vectors as Parquet or CSV, or with gensim's save_word2vec_format.",
        )
    table = None
    with suppress(OSError):  # open_table says what is wrong
        table = open_word2vec(path)
    if table and id_columns and list(id_columns) != [KEY_COLUMN]:
        raise InputError(f"{path} is a word2vec file, whose columns have no names.", "remove id.")
    return table or open_table(path, id_columns or [KEY_COLUMN])


def _dimensions(table: TableFile, id_columns: Sequence[str]) -> list[str]:
    # Without a header the first line is a person's row, so no name is quoted before this passes.
    names = [name for name in table.columns if name not in _UNNAMED]
    numbers = set(filter(_NUMBER.fullmatch, names))
    count_up = any(numbers == {str(first + at) for at in range(len(numbers))} for first in (0, 1))
    if len(table.columns) <= len(id_columns) or not count_up:
        raise InputError(
            f"{table.path} has no header that names the key and each dimension.",
            "make its first line read like id,d0,d1.",
        )
    in_key = {table.columns[table.require(name, "id")] for name in id_columns}
    return [name for name in names if name not in in_key]


def _match(
    table: TableFile, id_columns: Sequence[str], keys: pl.Series, is_cbs: bool, progress: Progress
) -> tuple[pl.Series, pl.Series]:
    """Return the file's row numbers, and for each the place among `keys` or null."""
    parts = []
    for block, share in table.blocks(id_columns):
        progress(share, 1)
        if block.height:
            parts.append(block.select(keys_of(block, id_columns, table.path, is_cbs=is_cbs), ROW))
    if not parts:
        raise InputError(f"{table.path} has no rows with a key.", "check that the file is complete.")
    written = pl.concat(parts)
    refuse_repeated(written, id_columns, table.path)
    return written[ROW], link(written[KEY], keys, f"{table.path} and the network")


def _values(cells: pl.DataFrame, rows: pl.Series, path: Path) -> Vectors:
    """Return the cells as numbers. A row is whole, or NaN throughout for a person without a vector."""

    def refuse(wrong: pl.Series | Flags, column: str, problem: str) -> None:
        if wrong.any():
            raise InputError(
                f'{path}, column "{column}", row {rows.filter(wrong)[0]}: {problem}.',
                "give each dimension a finite number, and remove columns that are neither key nor dimension.",
            )

    if cells.width == 1 and isinstance(cells.dtypes[0], pl.List | pl.Array):
        cells = _spread(cells.to_series(), path)
    if cells.width < 2:
        raise InputError(f"{path} has fewer than two dimensions.", _NAME_THE_KEY)
    values = np.empty(cells.shape, np.float32, order="F")
    for at, column in enumerate(cells):
        if column.dtype == pl.String:
            numbers = column.cast(pl.Float32, strict=False)
            if numbers.has_nulls():
                numbers = column.str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
                refuse(
                    numbers.is_null() & ~column.is_in(WRITTEN_GAPS).fill_null(True),
                    column.name,
                    "not a number",
                )
        else:
            refuse(column.is_not_null() & (not column.dtype.is_numeric()), column.name, "not a number")
            numbers = column.cast(pl.Float32)
        values[:, at] = numbers.to_numpy()
    unusable = ~np.isfinite(values) & ~np.isnan(values).all(axis=1, keepdims=True)
    for name, wrong in zip(cells.columns, unusable.T, strict=True):
        refuse(wrong, name, "an empty or infinite value in a vector")
    return values


def _spread(lists: pl.Series, path: Path) -> pl.DataFrame:
    """Give each dimension of a column of lists a column of its own."""
    lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
    width = int(lists.list.len().fill_null(0).to_numpy().max())
    return pl.DataFrame(
        [lists.list.get(at, null_on_oob=True).alias(f"{lists.name}[{at}]") for at in range(width)]
    )


def _refuse_stray_keys(values: Vectors, dimensions: Sequence[str], path: Path) -> None:
    """Refuse row numbers or a second key among the dimensions: a model would quietly learn from them."""
    values = values[~np.isnan(values[:, 0])]
    whole = (values == np.round(values)).all(axis=0)
    if len(values) >= MANY_KEYS and len(dimensions) > 1 and not whole.all():
        strays = [
            dimensions[at]
            for at in np.flatnonzero(whole).tolist()
            if np.abs(values[:, at]).max() >= MANY_KEYS
        ]
        if strays:
            raise InputError(
                f"{path}: column {listed(strays)} holds large whole numbers, like a key and unlike the rest.",
                _NAME_THE_KEY,
            )
