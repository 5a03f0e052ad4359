"""The ties of a POPNET folder: a sparse matrix whose values are bitmasks of layers, streamed from its zip."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from tokenize import TokenError

import numpy as np
import polars as pl
from numpy.typing import NDArray

from engine.errors import InputError
from engine.reading.files import ROW, Block, BlockSize, TableFile, open_table
from engine.reading.keys import KEY, keys_of, refuse_empty, refuse_repeated
from engine.reading.layouts import POPNET_KEY, popnet_companions, popnet_layers
from engine.reading.text import UNPACKING_FAILS

SAVE_AGAIN = "copy it again, or write it with scipy.sparse.save_npz from a CSR matrix."


class PopnetTies(TableFile):
    """A row for each bit of each value. `ROW` counts the matrix's stored values."""

    format = "POPNET"

    def __init__(self, path: Path) -> None:
        super().__init__(path, ["source", "target", "relation"])
        self._nodes, self._layers = popnet_companions(path)
        open_table(self._nodes, [POPNET_KEY]).require(POPNET_KEY, "the keys of a POPNET folder")

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        keys, layers = self._keys(), popnet_layers(self._layers)
        names = pl.Series([layer.name for layer in layers])
        known = np.uint64(sum(layer.bit for layer in layers))
        for first, sources, targets, masks, total in self._values(len(keys), size.rows):
            if (unknown := masks & ~known).any():
                raise InputError(
                    f"{self.path}: {np.count_nonzero(unknown):,} or more values have a bit that "
                    f"{self._layers.name} does not list, such as {_lowest_bit(int(unknown.max()))}.",
                    "add its layer to that file. The values must be bitmasks of layers, not weights.",
                )
            found = [np.flatnonzero(masks & np.uint64(layer.bit)) for layer in layers]
            layer = np.repeat(np.arange(len(layers)), [len(places) for places in found])
            at = np.concatenate(found)
            columns = keys.gather(sources[at]), keys.gather(targets[at]), names.gather(layer)
            self.tally.read += len(at)
            block = {name: columns[place] for name, place in wanted.items()} | {ROW: first + at + 1}
            yield pl.DataFrame(block), (first + len(masks)) / total

    def _keys(self) -> pl.Series:
        rows = open_table(self._nodes, [POPNET_KEY]).read([POPNET_KEY])
        rows = rows.with_columns(keys_of(rows, [POPNET_KEY], self._nodes))
        refuse_empty(rows[KEY], rows, [POPNET_KEY], self._nodes)
        refuse_repeated(rows, [POPNET_KEY], self._nodes)
        return rows[KEY].rechunk()

    def _values(
        self, persons: int, size: int
    ) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.generic], NDArray[np.uint64], int]]:
        """Yield blocks: the place of the first value, rows, columns, masks, and the number of all values."""
        try:
            with np.load(self.path) as small, zipfile.ZipFile(self.path) as archive:
                shape, offsets = tuple(small["shape"].tolist()), small["indptr"].astype(np.int64)
                # Ties have no direction here, so a matrix stored by columns is as good as one by rows.
                if small["format"].astype(str).item() not in ("csr", "csc") or offsets[0]:
                    raise self._damaged()
                if shape != (persons, persons):
                    raise InputError(
                        f"{self.path} has the shape {shape}, but {self._nodes.name} has {persons:,} rows.",
                        "take both files from the same network.",
                    )
                if len(offsets) != persons + 1 or (np.diff(offsets) < 0).any():
                    raise self._damaged()
                first, total = 0, int(offsets[-1])
                parts = (_streamed(archive, name, size) for name in ("indices.npy", "data.npy"))
                for targets, values in zip(*parts, strict=True):
                    if len(targets) != len(values) or targets.min() < 0 or targets.max() >= persons:
                        raise self._damaged()
                    if first + len(values) > total:
                        raise self._damaged()
                    sources = np.searchsorted(offsets, np.arange(first, first + len(values)), "right") - 1
                    yield first, sources, targets, self._masks(values), total
                    first += len(values)
                if first != total:
                    raise self._damaged()
        except (LookupError, TypeError, SyntaxError, TokenError, *UNPACKING_FAILS):
            raise self._damaged() from None

    def _masks(self, values: NDArray[np.generic]) -> NDArray[np.uint64]:
        if values.dtype.kind == "f":
            decimals = values.astype(np.float64)
            exact_below = 2.0 ** (np.finfo(np.dtype(values.dtype.str)).nmant + 1)
            if not ((decimals == np.floor(decimals)) & (decimals >= 0) & (decimals < exact_below)).all():
                raise InputError(
                    f"{self.path} holds weights, or bitmasks that were rounded to decimal numbers.",
                    "write it with the bitmasks of the layers as 64-bit integers.",
                )
        # In a signed integer the highest bit reads as the sign.
        return (values.view(values.dtype.str.replace("i", "u"))).astype(np.uint64)

    def _damaged(self) -> InputError:
        return InputError(f"{self.path} is not a whole sparse matrix.", SAVE_AGAIN)


def _streamed(archive: zipfile.ZipFile, name: str, size: int) -> Iterator[NDArray[np.generic]]:
    """Yield a stored array in parts; whole, those of a country would not fit in memory."""
    with archive.open(name) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )
        dtype = read_header(file)[2]
        if dtype.kind not in "biuf":
            raise TypeError(dtype)
        while part := file.read(size * dtype.itemsize):
            yield np.frombuffer(part, dtype)


def _lowest_bit(mask: int) -> int:
    return mask & -mask
