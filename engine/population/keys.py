"""Keys that look like a register's and say nothing about whom they belong to."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from engine.arrays import PersonIds

WIDTH = 9


class Keys:
    """Distinct random keys of nine characters: the prefix, then digits with zeros in front."""

    def __init__(self, count: int, rng: Generator, prefix: str = "") -> None:
        self.in_order: PersonIds = rng.permutation(count).astype(np.int32)
        """The owners, from the lowest key to the highest."""
        room = 10 ** (WIDTH - len(prefix)) // count
        numbers = np.empty(count, dtype=np.int32)
        numbers[self.in_order] = np.arange(count) * room + rng.integers(room, size=count)
        characters = np.empty((count, WIDTH), dtype=np.uint8)
        for place in reversed(range(WIDTH)):
            numbers, digits = np.divmod(numbers, 10)
            characters[:, place] = ord("0") + digits
        characters[:, : len(prefix)] = list(prefix.encode())
        self._characters = characters

    def of(self, owners: PersonIds) -> pa.Array:
        """Return the owners' keys as a column of text, without making a Python string for each."""
        offsets = np.arange(0, WIDTH * (len(owners) + 1), WIDTH, dtype=np.int32)
        text = self._characters.take(owners, axis=0).ravel()
        return pa.StringArray.from_buffers(len(owners), pa.py_buffer(offsets), pa.py_buffer(text))
