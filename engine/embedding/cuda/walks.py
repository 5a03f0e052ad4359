"""Random walks on the GPU, by the CPU's streams: from the same start, a walk takes the same steps."""

import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numba import cuda

from engine.arrays import Ints, Offsets, PersonIds
from engine.embedding.arcs import shuffled
from engine.embedding.cuda.launching import OnDevice, gpu_function, gpu_kernel, launch_for_each, upload
from engine.embedding.sampling import random_below, random_bits
from engine.embedding.walks import Walker


def side_of(count: int) -> int:
    """Return the side of the square in which `count` places are shuffled."""
    return int(math.sqrt(count)) + 1


@gpu_function
def draw_in_passes(stream: int, number: int, count: int, side: int) -> int:
    """Return draw `number` from `count` places, of which each pass draws every one once."""
    key: Any = np.uint64(random_bits(stream, number // count))
    return shuffled(number % count, count, side, key)


@gpu_function
def next_person(indptr: Offsets, indices: PersonIds, person: int, stream: int, number: int) -> int:
    degree = indptr[person + 1] - indptr[person]
    return indices[indptr[person] + random_below(stream, number, degree)]  # type: ignore[no-any-return]


@gpu_kernel
def _draw_starts(connected: PersonIds, side: int, stream: int, first: int, starts: PersonIds) -> None:
    for walk in range(cuda.grid(1), len(starts), cuda.gridsize(1)):
        starts[walk] = connected[draw_in_passes(stream, first + walk, len(connected), side)]


@gpu_kernel
def _count_visits(
    indptr: Offsets, indices: PersonIds, starts: PersonIds, length: int, stream: int, first: int, visits: Ints
) -> None:
    for walk in range(cuda.grid(1), len(starts), cuda.gridsize(1)):
        person = starts[walk]
        for step in range(length):
            if step:
                person = next_person(indptr, indices, person, stream, (first + walk) * length + step)
            cuda.atomic.add(visits, person, 1)


class GpuWalker:
    """A walker's network on the GPU. It orders a pass itself, for one core shuffles too slowly to keep up."""

    def __init__(self, walker: Walker, report: Callable[[], None]) -> None:
        self.length, self.persons = walker.length, walker.persons
        self.indptr, self.indices = upload(walker.indptr, report), upload(walker.indices, report)
        self.connected = upload(walker.connected, report)

    def starts(self, stream: int, numbers: range) -> Iterator[tuple[int, OnDevice]]:
        """Yield, for each run of `numbers.step` walks, the number of the first and where they start."""
        side = side_of(len(self.connected))
        for first in numbers:
            starts = cuda.device_array(min(numbers.step, numbers.stop - first), np.int32)
            launch_for_each(_draw_starts, len(starts), self.connected, side, stream, first, starts)
            yield first, starts

    def census(self, stream: int, numbers: range, report: Callable[[], None]) -> Ints:
        """Count the visits to each person in these walks."""
        visits = upload(np.zeros(self.persons, np.int64))
        for first, starts in self.starts(stream, numbers):
            report()
            network = self.indptr, self.indices
            launch_for_each(_count_visits, len(starts), *network, starts, self.length, stream, first, visits)
        return cast(Ints, visits.copy_to_host())
