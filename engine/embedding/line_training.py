"""LINE's trainer: draw ties, take gradients and update, batch by batch, in one kernel."""

from collections.abc import Callable
from functools import partial

import numpy as np

from engine.arrays import Ints, PersonIds, Vectors
from engine.compiled import kernel
from engine.embedding.arcs import Arcs, draw_arcs
from engine.embedding.descent import row_blocks
from engine.embedding.line_gradient import PACE, ROWS, TIES, WEIGHT, Bench, Layout, block_changes
from engine.embedding.relay import Crew, finish_task, take_task
from engine.embedding.sampling import NOISE_POWER, Streams
from engine.embedding.settings import Line
from engine.embedding.updates import BATCH_BYTES, Changes, add_changes
from engine.lanes import aligned_empty, aligned_zeros
from engine.pages import merge_small_pages

START_RANGE = 0.05
"""Narrower than the published start, whose noise a short run would not get rid of."""
_PERSONS_PER_ROW = 1.5
"""A batch reads stale rows, so it has fewer rows than the network has persons."""
_VISITS_TO_A_HUB = 4
"""All of a batch's changes to a row come from one stale value, so a row with more visits is slowed."""


class LineTrainer:
    """Between calls of `train`, the table and the number of the next block are all the state there is."""

    def __init__(
        self,
        arcs: Arcs,
        settings: Line,
        streams: Streams,
        jobs: int,
        report: Callable[[], None] = lambda: None,
    ) -> None:
        degree = np.diff(arcs.indptr)
        self.layout = layout = Layout.of(settings)
        # Never depends on the number of threads, or the result would too.
        rows = min(int(np.count_nonzero(degree) / _PERSONS_PER_ROW), BATCH_BYTES // (4 * layout.width))
        self.batch_blocks = blocks = max(1, rows // ROWS)
        threads = min(jobs, blocks)
        self._crew = Crew(threads)
        self._arcs, self._stream = arcs, streams.order
        self.factors = step_factors(degree, settings.negatives, blocks * ROWS)
        self._bench = Bench.allocate(layout, threads)
        self._changes = Changes.allocate(blocks * ROWS, layout.width, threads)
        self.table = aligned_empty(len(degree), layout.width)
        random = np.random.default_rng(streams.start)
        for part in row_blocks(self.table, report):
            self.table[part] = 0  # the padding starts at 0, and so stays there
            for column in np.unique(layout.orders):
                values = self.table[part, column : column + layout.dimension]
                values[:] = (random.random(values.shape, np.float32) - 0.5) * START_RANGE
        for array in arcs.indptr, arcs.indices:
            merge_small_pages(array, report)

    def train(self, first: int, blocks: int, rate: float, last_rate: float) -> None:
        """Train on the blocks numbered from `first`, a multiple of `batch_blocks`, at a falling rate."""
        source = self.table, self._arcs, self._stream, self.factors, self.layout
        room = self._changes.rows.reshape(-1, 2), self._bench, self._changes
        arguments = *source, *room, first, blocks, rate, (last_rate - rate) / blocks
        self._crew.run(partial(_train, *arguments), blocks)


def step_factors(degree: Ints, negatives: int, batch_rows: int) -> Vectors:
    """w is the chance to be drawn as a negative over the chance to be in a tie, for `negatives` in all."""
    tied = degree > 0
    share = degree[tied] / degree.sum()
    noise = share**NOISE_POWER
    factors = aligned_zeros(len(degree), 2)
    factors[tied, WEIGHT] = noise / share * (negatives / (TIES - 1) / noise.sum())
    factors[tied, PACE] = np.minimum(_VISITS_TO_A_HUB / (share * batch_rows), 1)
    return factors


@kernel(_nrt=False)
def _train(
    table: Vectors,
    arcs: Arcs,
    stream: int,
    factors: Vectors,
    layout: Layout,
    ties: PersonIds,
    bench: Bench,
    changes: Changes,
    first: int,
    count: int,
    rate: float,
    slope: float,
    counters: Ints,
    thread: int,
) -> int:
    """Take tasks until none is left. A batch has two phases, each of one task for each shard.

    `ties` is `changes.rows`, seen as pairs.
    """
    shards, batch_blocks = len(bench.rows), len(ties) // TIES
    phases = 2 * -(-count // batch_blocks)
    while True:
        task = take_task(counters, phases, thread)
        if task < 0:
            return task
        phase, shard = divmod(task, shards)
        done = phase // 2 * batch_blocks
        blocks = min(batch_blocks, count - done)
        low, high = blocks * shard // shards, blocks * (shard + 1) // shards
        if phase % 2 == 0:  # draw the shard's blocks and write down their changes; the table is only read
            draw_arcs(arcs, stream, (first + done + low) * TIES, ties[low * TIES : high * TIES])
            now = np.float32(rate + slope * done)
            for number in range(low, high):
                block_changes(table, factors, layout, number, now, bench, thread, changes)
        else:
            add_changes(table, changes, blocks * ROWS, low * ROWS, high * ROWS, thread)
        finish_task(counters)
