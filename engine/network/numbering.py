"""Numbers for text keys, given out as the keys stream past."""

from io import BytesIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from engine.arrays import Ints, PersonIds
from engine.compiled import kernel
from engine.errors import InputError
from engine.lanes import prefetch

Words = NDArray[np.uint64]
MOST_KEYS = 2**31 - 1
LOW_HALF = np.uint64(0xFFFFFFFF)
AHEAD = 16


class Numbering:
    """An open hash table of 96-bit fingerprints.

    The chance that any two of 17 million keys share a fingerprint is 2e-15. A slot is two words: 64 bits
    of the fingerprint, then its other 32 bits above the key's number plus one.
    """

    def __init__(self) -> None:
        self._slots: Words = np.zeros((1 << 10, 2), np.uint64)
        self._keys: list[pl.Series] = []
        self.count = 0

    def numbers(self, keys: pl.Series) -> PersonIds:
        """Return the number of each key; new keys get the next ones."""
        prints = pl.DataFrame({"key": keys}).select(a=pl.col("key").hash(1), b=pl.col("key").hash(2))
        first, second = prints["a"].to_numpy(), prints["b"].to_numpy()
        numbers, new = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        known, done = self.count, 0
        while True:
            done, self.count = _look_up(self._slots, first, second, done, known, self.count, numbers, new)
            if self.count > MOST_KEYS:
                raise InputError(f"The ties name over {MOST_KEYS:,} persons.", "check the key columns.")
            if done == len(keys):
                break
            wider = np.zeros(
                (2 * len(self._slots), 2), np.uint64
            )  # numpy asks for huge pages; numba does not
            _move(self._slots, wider)
            self._slots = wider
        if self.count > known:  # adding "" copies; a bare gather keeps the whole block's text alive
            self._keys.append(keys.gather(new[: self.count - known]) + "")
        return numbers

    def as_bytes(self) -> NDArray[np.uint8]:
        """Return the keys so far, from which `restore` gives each its number again."""
        stream = BytesIO()
        pl.concat(self._keys).to_frame("key").write_parquet(stream, compression="lz4", statistics=False)
        return np.frombuffer(stream.getbuffer(), np.uint8)

    def restore(self, saved: NDArray[np.uint8]) -> None:
        self.numbers(pl.read_parquet(saved.tobytes()).to_series())

    def sorted(self) -> tuple[pl.Series, PersonIds]:
        """Return the keys in order, and for each number its place in that order."""
        keys = pl.concat(self._keys).rechunk()
        order = keys.arg_sort()
        places = np.empty(self.count, np.int32)
        places[order.to_numpy()] = np.arange(self.count, dtype=np.int32)
        return keys.gather(order), places


@kernel()
def _look_up(
    slots: Words,
    first: Words,
    second: Words,
    start: int,
    known: int,
    count: int,
    numbers: PersonIds,
    new: Ints,
) -> tuple[int, int]:
    """Number keys from `start` until they end or the table is half full; return where, and the new count."""
    mask = len(slots) - 1
    for row in range(start, len(first)):
        if row + AHEAD < len(first):
            prefetch(slots, 2 * (np.int64(first[row + AHEAD]) & mask))
        at, check = np.int64(first[row]) & mask, second[row] & ~LOW_HALF
        while slots[at, 1] and (slots[at, 0] != first[row] or slots[at, 1] & ~LOW_HALF != check):
            at = (at + 1) & mask
        if not slots[at, 1]:
            if 2 * count >= len(slots):
                return row, count
            new[count - known] = row
            count += 1
            slots[at, 0], slots[at, 1] = first[row], check | np.uint64(count)
        numbers[row] = np.int64(slots[at, 1] & LOW_HALF) - 1
    return len(first), count


@kernel()
def _move(slots: Words, wider: Words) -> None:
    mask = len(wider) - 1
    for old in range(len(slots)):
        if slots[old, 1]:
            at = np.int64(slots[old, 0]) & mask
            while wider[at, 1]:
                at = (at + 1) & mask
            wider[at, 0], wider[at, 1] = slots[old, 0], slots[old, 1]
