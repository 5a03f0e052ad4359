"""DeepWalk's trainer on the GPU: the CPU's strips, draws and limit on a move, in larger batches."""

from collections.abc import Callable

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from engine.arrays import Ints, Offsets, PersonIds, Vectors
from engine.embedding.cuda.gradients import LANES, WARPS, strip_changes
from engine.embedding.cuda.launching import (
    BATCH_BYTES,
    OnDevice,
    Table,
    gpu_kernel,
    launch,
    launch_for_each,
    upload,
)
from engine.embedding.cuda.moves import Moves
from engine.embedding.cuda.walks import GpuWalker, next_person
from engine.embedding.descent import row_blocks
from engine.embedding.sampling import NoiseTable, Streams, noise_table, random_below, random_bits
from engine.embedding.settings import DeepWalk
from engine.embedding.skipgram import Strip, pair_weights
from engine.embedding.training import keep_chances
from engine.embedding.updates import NOBODY
from engine.lanes import padded

_CERTAIN = 2**31
_LOW_HALF = np.uint64(2**32 - 1)
_PERSONS_PER_POSITION, _VISITS_TO_A_HUB = 1.5, 64
"""A batch reads stale rows, so it has fewer positions than the network has persons, and few of any one."""
_ROWS_AHEAD = 2**24
"""Rows laid out at a time. A walk waits for memory at each step, so it takes many to keep a GPU busy."""


def strips_per_batch(strip: Strip, width: int, kept_visits: NDArray[np.float64], connected: int) -> int:
    """Never depends on the GPU, or the result would too."""
    positions = min(
        connected / _PERSONS_PER_POSITION, _VISITS_TO_A_HUB * kept_visits.sum() / kept_visits.max()
    )
    strip_bytes = (2 * strip.positions + strip.negatives) * width * 4
    return max(1, min(int(positions) // strip.positions, BATCH_BYTES // strip_bytes))


class GpuTrainer:
    """One table holds everybody's centre row and then everybody's context row, so one launch moves both."""

    def __init__(
        self,
        walker: GpuWalker,
        visits: Ints,
        settings: DeepWalk,
        streams: Streams,
        report: Callable[[], None] = lambda: None,
    ) -> None:
        self._walker, self._streams, self._dimension = walker, streams, settings.dimension
        self._strip = strip = Strip.of(settings)
        self._size = size = 2 * strip.positions + strip.negatives
        keep, width = keep_chances(visits, settings.downsample), padded(settings.dimension)
        self._batch = batch = strips_per_batch(strip, width, visits * keep, len(walker.connected))
        self.batch_walks = batch * strip.walks
        chances = (keep * _CERTAIN).astype(np.uint32)
        self._keep, self._thins = upload(chances), bool(chances.min() < _CERTAIN)
        self._noise = upload(noise_table(visits))
        self._weights = upload(np.stack([np.pad(pair_weights(settings), (1, 0)), strip.shares]))

        self._ahead = padded(1 + _ROWS_AHEAD // size, batch)
        self._rows = cuda.device_array(self._ahead * size, np.int32)
        self._sides = cuda.device_array((self._ahead, strip.positions, 2), np.int16)
        self._table = cuda.device_array((2 * walker.persons, width), np.float32)
        self._moves = Moves(self._table, batch * size)
        self.centres, self.contexts = (
            Table(self._table[: walker.persons]),
            Table(self._table[walker.persons :]),
        )
        random = np.random.default_rng(streams.start)

        def start(block: Vectors) -> None:
            values = block[:, : settings.dimension]
            values[:] = (2 * random.random(values.shape, np.float32) - 1) / settings.dimension

        self.centres.fill(start, report)
        self.contexts.fill(lambda _: None, report)

    def train(self, first: int, starts: OnDevice, rate: float, last_rate: float) -> None:
        """Train on the walks numbered from `first`, a multiple of `batch_walks`, at a falling rate."""
        strip, size, slope = self._strip, self._size, (last_rate - rate) / len(starts)
        shape = strip.positions, strip.span, strip.negatives_per_span, size
        arguments = self._table, self._rows, self._sides, self._weights, *self._moves.arrays, shape
        for done in range(0, len(starts), self._ahead * strip.walks):
            strips = min(self._ahead, -(-(len(starts) - done) // strip.walks))
            self._lay_out(first, starts, done, strips)
            for number in range(0, strips, self._batch):
                count = min(self._batch, strips - number)
                now = np.float32(rate + slope * (done + number * strip.walks))
                launch(strip_changes, count, (LANES, WARPS), *arguments, number, count, now)
                self._moves.add(self._rows, number * size, count * size)

    def _lay_out(self, first: int, starts: OnDevice, done: int, strips: int) -> None:
        walker, strip, streams = self._walker, self._strip, self._streams
        source = walker.indptr, walker.indices, self._keep, self._thins, self._noise
        draws = streams.steps, streams.skips, streams.negatives
        shape = strip.walks, walker.length, strip.reach, strip.negatives
        run = first, starts, done, strips
        launch_for_each(_lay_out, strips, *source, draws, shape, *run, self._rows, self._sides)

    def tables(self) -> dict[str, Table]:
        return {"centres": self.centres, "contexts": self.contexts}

    def rows(self, centres: PersonIds, contexts: PersonIds) -> tuple[Vectors, Vectors]:
        return self.centres.take(centres), self.contexts.take(contexts)

    def finish(self) -> Vectors:
        vectors = np.empty((len(self.centres), self._dimension), np.float32)
        for rows in row_blocks(vectors, lambda: None):
            vectors[rows] = self.centres[rows][:, : self._dimension]
        return vectors


@gpu_kernel
def _lay_out(
    indptr: Offsets,
    indices: PersonIds,
    keep: NDArray[np.uint32],
    thins: bool,
    noise: NoiseTable,
    streams: tuple[int, int, int],
    shape: tuple[int, int, int, int],
    first: int,
    starts: PersonIds,
    done: int,
    strips: int,
    rows: PersonIds,
    sides: NDArray[np.int16],
) -> None:
    """Walk from the starts after the first `done`, and fill in each strip's rows of the table and sides."""
    (steps, skips, draws), (walks, length, reach, negatives) = streams, shape
    persons, positions = len(keep), sides.shape[1]
    for strip in range(cuda.grid(1), strips, cuda.gridsize(1)):
        centres, size = strip * (2 * positions + negatives), 0
        contexts, leader = centres + positions, done + strip * walks
        for walk in range(leader, min(leader + walks, len(starts))):
            opening, person = size, starts[walk]
            for step in range(length):
                number = (first + walk) * length + step
                if step:
                    person = next_person(indptr, indices, person, steps, number)
                if not thins or random_below(skips, number, _CERTAIN) < keep[person]:
                    rows[centres + size], rows[contexts + size] = person, persons + person
                    size += 1
            for position in range(opening, size):
                sides[strip, position, 0] = min(position - opening, reach)
                sides[strip, position, 1] = min(size - 1 - position, reach)
        for unused in range(size, positions):
            rows[centres + unused] = rows[contexts + unused] = NOBODY
            sides[strip, unused, 0] = sides[strip, unused, 1] = 0
        for negative in range(negatives):
            number = (first + leader) // walks * negatives + negative
            slot = random_below(draws, number, persons)
            stands = (random_bits(draws, number) & _LOW_HALF) < noise[slot, 0]
            rows[contexts + positions + negative] = persons + (slot if stands else noise[slot, 1])
