"""A network on disk: one symmetric CSR, with the set of relations beside each arc."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from engine.arrays import Flags, Ints, Offsets, PersonIds
from engine.pages import release_pages
from engine.progress import Progress
from engine.threads import in_order

SetIds = NDArray[np.uint16] | NDArray[np.uint32]
NO_SET = -1
COPY_ITEMS = 1 << 24
WINDOW_ARCS = 1 << 24
"""About so many arcs of a stored network are in a process's memory during a pass."""

Span = tuple[int, int]
"""The first of some consecutive persons, and the one after the last."""
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Network:
    """Persons are numbered in the order of their keys, and each person's arcs are sorted.

    Set s holds the relation `set_last[s]` and all those of the earlier set `set_rest[s]`. Sets 0 to
    len(relations) - 1 are the single relations.
    """

    indptr: Offsets
    indices: PersonIds
    sets: SetIds
    set_rest: Ints
    set_last: Ints
    set_ties: Ints
    """The number of ties that carry exactly this set."""
    relations: tuple[str, ...]

    def release(self) -> None:
        """Give the arcs that were read back to the system's cache. They can be read again at any time."""
        release_pages(self.indices)
        release_pages(self.sets)

    @property
    def persons(self) -> int:
        return len(self.indptr) - 1

    @property
    def ties(self) -> int:
        return len(self.indices) // 2

    def sets_with(self, relations: Sequence[str]) -> Flags:
        """Return for each set whether it holds any of the relations."""
        chosen = np.array([name in relations for name in self.relations])
        holds: Flags = chosen[self.set_last]
        rest = self.set_rest.copy()
        while (longer := np.flatnonzero(rest != NO_SET)).size:
            holds[longer] |= chosen[self.set_last[rest[longer]]]
            rest[longer] = self.set_rest[rest[longer]]
        return holds

    def ties_with(self, relations: Sequence[str]) -> int:
        return int(self.set_ties[self.sets_with(relations)].sum())


def spans(indptr: Offsets, arcs: int, most_persons: int = 1 << 62) -> Iterator[Span]:
    """Cut the persons into consecutive spans of about `arcs` arcs."""
    persons = len(indptr) - 1
    cuts = np.searchsorted(indptr, np.arange(arcs, indptr[-1], arcs))
    return pairwise(sorted({0, persons, *cuts.tolist(), *range(0, persons, most_persons)}))


def over_spans(
    network: Network, work: Callable[[Span], Answer], ascending: Iterable[Span], jobs: int, progress: Progress
) -> Iterator[Answer]:
    """Yield the work on each span, in their order, and release the arcs that have been passed.

    If the spans depend on the network alone, no sum over the answers depends on `jobs`.
    """
    released = 0
    for last, answer in in_order(lambda span: (span[1], work(span)), ascending, jobs):
        yield answer
        if (done := int(network.indptr[last])) >= released + WINDOW_ARCS:
            network.release()
            released = done
        progress(done, max(len(network.indices), 1))
    network.release()


def degree_bins(network: Network, everyone: int) -> pl.DataFrame:
    """Return the persons by degree, in bins that double. The last is open: a maximum describes one person."""
    degrees = np.diff(network.indptr)
    degrees = degrees[degrees > 0]
    bins = np.log2(degrees).astype(np.int64)
    persons = np.bincount(np.minimum(bins, int(np.quantile(bins, 0.99))))
    lowest = 2 ** np.arange(len(persons))
    highest = [0, *(lowest[1:] - 1).tolist(), None]
    return pl.DataFrame(
        {"lowest": np.r_[0, lowest], "highest": highest, "persons": np.r_[everyone - len(degrees), persons]}
    )


def open_network(folder: Path) -> Network:
    """Map a stored network into memory, read-only."""

    def mapped(name: str) -> NDArray[Any]:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    rest, last, ties = np.load(folder / "relation_sets.npy")
    relations = tuple(json.loads((folder / "relations.json").read_text(encoding="utf-8")))
    return Network(mapped("indptr"), mapped("indices"), mapped("sets"), rest, last, ties, relations)


def read_keys(folder: Path) -> pl.Series:
    """Return the keys of a stored network's persons."""
    return pl.read_parquet(folder / "keys.parquet", glob=False).to_series()


class NetworkWriter:
    """Takes the arcs of consecutive spans of persons, and never holds more than one span."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._indptr = GrowingArray(folder / "indptr.npy", np.int64)
        self._indptr.append(np.zeros(1))
        self._indices = GrowingArray(folder / "indices.npy", np.int32)
        self._sets = GrowingArray(folder / "sets.npy", np.uint16)
        self._set_arcs = np.zeros(0, np.int64)

    def append(self, degrees: Ints, indices: PersonIds, sets: NDArray[np.integer]) -> None:
        arcs = np.bincount(sets, minlength=len(self._set_arcs))
        arcs[: len(self._set_arcs)] += self._set_arcs
        self._set_arcs = arcs
        if len(arcs) > 256**self._sets.dtype.itemsize:
            self._sets = self._sets.widened(np.uint32)
        self._indptr.append(self._indices.length + np.cumsum(degrees))
        self._indices.append(indices)
        self._sets.append(sets)

    def finish(self, set_rest: Ints, set_last: Ints, relations: Sequence[str]) -> Network:
        ties = np.pad(self._set_arcs // 2, (0, len(set_rest) - len(self._set_arcs)))
        np.save(self._folder / "relation_sets.npy", np.stack([set_rest, set_last, ties]).astype(np.int64))
        (self._folder / "relations.json").write_text(json.dumps(list(relations)), encoding="utf-8")
        return open_network(self._folder)


class GrowingArray:
    """A one-dimensional .npy file that is valid after each append: numpy leaves its header room to grow."""

    def __init__(self, path: Path, dtype: DTypeLike) -> None:
        self.path, self.dtype, self.length = path, np.dtype(dtype), 0
        np.save(path, np.zeros(0, dtype))

    def append(self, values: NDArray[Any]) -> None:
        self.length += len(values)
        with self.path.open("r+b") as file:
            header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.length,)}
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, 2)
            file.write(np.ascontiguousarray(values, self.dtype).data)

    def widened(self, dtype: DTypeLike) -> "GrowingArray":
        narrow = self.path.rename(self.path.with_suffix(".narrow"))
        wide = GrowingArray(self.path, dtype)
        for start in range(0, self.length, COPY_ITEMS):
            wide.append(np.load(narrow, mmap_mode="r")[start : start + COPY_ITEMS])
        narrow.unlink()
        return wide
