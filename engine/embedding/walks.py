"""Uniform random walks. A walk follows from its stream and its number, so none needs to be stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ints, Offsets, PersonIds
from engine.compiled import inlined, kernel
from engine.embedding.sampling import random_below
from engine.lanes import prefetch
from engine.pages import prefer_huge_pages

FLOCK = 128
"""The most walks that step together, so that their cache misses overlap."""
_SWAPS_AHEAD, _DRAWS_AT_ONCE = 64, 2**16


def read_only(indptr: Offsets, indices: PersonIds) -> tuple[Offsets, PersonIds]:
    """View a network as read-only, so that arrays and memory maps share one compiled kernel."""
    offsets = np.ascontiguousarray(indptr, np.int64).view()
    neighbours = np.ascontiguousarray(indices, np.int32).view()
    for array in offsets, neighbours:
        array.flags.writeable = False
        prefer_huge_pages(array)
    return offsets, neighbours


@inlined
def _prefetch_offsets(indptr: Offsets, person: np.int32) -> None:
    prefetch(indptr, person)
    prefetch(indptr, person + 1)  # for one person in eight, in the next cache line


@kernel(_nrt=True)  # it allocates, and would inherit False from its caller
def walk_from(
    indptr: Offsets, indices: PersonIds, starts: PersonIds, stream: int, first: int, walks: PersonIds
) -> None:
    """Write the walks numbered from `first` on, one from each start, into the rows of `walks`."""
    length, arcs = walks.shape[1], np.empty(FLOCK, np.int64)
    flocks = -(-len(starts) // FLOCK)
    for number in range(flocks):  # of equal size: a small one would wait for each of its steps
        leader = len(starts) * number // flocks
        flock = len(starts) * (number + 1) // flocks - leader
        for walk in range(leader, leader + flock):
            walks[walk, 0] = starts[walk]
            _prefetch_offsets(indptr, starts[walk])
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
                if step + 1 < length:
                    _prefetch_offsets(indptr, person)


@kernel()
def count_visits(walks: PersonIds, visits: Ints) -> None:
    for walk in range(len(walks)):
        for step in range(walks.shape[1]):
            visits[walks[walk, step]] += 1


def shuffled(persons: PersonIds, random: np.random.Generator) -> PersonIds:
    """Return `random.permutation(persons)`, which on a country waits for memory at every swap."""
    order, last = persons.copy(), len(persons) - 1
    while last > 0:
        last = _swap_down(
            order, last, random.bit_generator.random_raw(min(last, _DRAWS_AT_ONCE)).view(np.uint32)
        )
    return order


@kernel()
def _swap_down(order: PersonIds, last: int, draws: NDArray[np.uint32]) -> int:
    """Go on with Fisher and Yates's shuffle from place `last` down, and return where the draws ran out."""
    mask = 2**32 - 1
    for at in range(len(draws)):
        if last == 0:
            break
        while mask >> 1 >= last:
            mask >>= 1
        prefetch(order, draws[min(at + _SWAPS_AHEAD, len(draws) - 1)] & mask)
        drawn = draws[at] & mask
        other = min(drawn, last)  # a draw beyond `last` changes nothing, and is made again
        order[other], order[last] = order[last], order[other]
        last -= drawn <= last
    return last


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
                    current, order = number, shuffled(self.connected, np.random.default_rng([stream, number]))
                pieces.append(order[max(first - number * per_pass, 0) : stop - number * per_pass])
            yield first, np.concatenate(pieces)

    def walks(self, starts: PersonIds, stream: int, first: int = 0) -> PersonIds:
        walks = np.empty((len(starts), self.length), np.int32)
        walk_from(self.indptr, self.indices, starts, stream, first, walks)
        return walks
