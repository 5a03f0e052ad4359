"""Uniform random walks. A walk follows from its stream and its number, so none needs to be stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Ints, Offsets, PersonIds
from engine.compiled import kernel
from engine.embedding.sampling import random_below
from engine.lanes import prefetch

FLOCK = 64
"""Walks that step together, so that their cache misses overlap."""


def read_only(indptr: Offsets, indices: PersonIds) -> tuple[Offsets, PersonIds]:
    """View a network as read-only, so that arrays and memory maps share one compiled kernel."""
    offsets = np.ascontiguousarray(indptr, np.int64).view()
    neighbours = np.ascontiguousarray(indices, np.int32).view()
    offsets.flags.writeable = neighbours.flags.writeable = False
    return offsets, neighbours


@kernel(_nrt=True)  # it allocates, and would inherit False from its caller
def walk_from(
    indptr: Offsets, indices: PersonIds, starts: PersonIds, stream: int, first: int, walks: PersonIds
) -> None:
    """Write the walks numbered from `first` on, one from each start, into the rows of `walks`."""
    length, arcs = walks.shape[1], np.empty(FLOCK, np.int64)
    for leader in range(0, len(starts), FLOCK):
        flock = min(FLOCK, len(starts) - leader)
        for walk in range(leader, leader + flock):
            walks[walk, 0] = starts[walk]
            prefetch(indptr, starts[walk])
        for step in range(1, length):
            for member in range(flock):
                walk = leader + member
                person = walks[walk, step - 1]
                degree = indptr[person + 1] - indptr[person]
                arcs[member] = indptr[person] + random_below(stream, (first + walk) * length + step, degree)
                prefetch(indices, arcs[member])
            for member in range(flock):
                person = indices[arcs[member]]
                walks[leader + member, step] = person
                prefetch(indptr, person)


@kernel()
def count_visits(walks: PersonIds, visits: Ints) -> None:
    for walk in range(len(walks)):
        for step in range(walks.shape[1]):
            visits[walks[walk, step]] += 1


@dataclass(frozen=True)
class Walker:
    """The walks of one network. A pass holds one walk from each person with a tie, in a new order."""

    indptr: Offsets
    indices: PersonIds
    length: int

    @classmethod
    def over(cls, indptr: Offsets, indices: PersonIds, length: int) -> "Walker":
        return cls(*read_only(indptr, indices), length)

    @property
    def persons(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def connected(self) -> PersonIds:
        return np.flatnonzero(np.diff(self.indptr)).astype(np.int32)

    def starts(self, stream: int, numbers: range) -> Iterator[tuple[int, PersonIds]]:
        """Yield, for each run of `numbers.step` walks, the number of the first and where they start."""
        per_pass = len(self.connected)
        current, order = -1, self.connected
        for first in numbers:
            stop, pieces = min(first + numbers.step, numbers.stop), []
            for number in range(first // per_pass, (stop - 1) // per_pass + 1):
                if number != current:
                    current, order = (
                        number,
                        np.random.default_rng([stream, number]).permutation(self.connected),
                    )
                pieces.append(order[max(first - number * per_pass, 0) : stop - number * per_pass])
            yield first, np.concatenate(pieces)

    def walks(self, starts: PersonIds, stream: int, first: int = 0) -> PersonIds:
        walks = np.empty((len(starts), self.length), np.int32)
        walk_from(self.indptr, self.indices, starts, stream, first, walks)
        return walks
