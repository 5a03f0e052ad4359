"""LINE's trainer: draw ties, take gradients and update, batch by batch, in one kernel."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints, PersonIds, Vectors
from engine.compiled import kernel
from engine.embedding.arcs import Arcs, draw_arcs
from engine.embedding.descent import row_blocks
from engine.embedding.line_gradient import TIES, Bench, Block, block_changes
from engine.embedding.relay import Crew, finish_task, take_task
from engine.embedding.sampling import NoiseTable, Streams, draw_negatives, noise_table
from engine.embedding.settings import Line
from engine.embedding.updates import BATCH_BYTES, Changes, add_changes
from engine.lanes import aligned_zeros

_START_SD = 0.05
_PERSONS_PER_ROW = 1.5
"""A batch reads stale rows, so it has fewer rows than the network has persons."""
_POWER, _HUB, _FASTEST = 0.5, 8, 2.0
_BLOCKS_DRAWN_TOGETHER = 16


class _Source(NamedTuple):
    """What a batch is drawn from."""

    arcs: Arcs
    noise: NoiseTable
    paces: Vectors
    streams: Streams


class _Drawn(NamedTuple):
    """Room for the draws of one batch."""

    sources: PersonIds
    targets: PersonIds
    negatives: PersonIds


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
        self.block = block = Block.of(settings)
        # Never depends on the number of threads, or the result would too.
        rows = min(int(np.count_nonzero(degree) / _PERSONS_PER_ROW), BATCH_BYTES // (4 * block.width))
        self.batch_blocks = blocks = max(1, rows // block.rows)
        threads = min(jobs, blocks)
        self._crew = Crew(threads)
        self.source = _Source(arcs, noise_table(degree), _paces(degree, 2 * TIES * blocks), streams)
        self._bench = Bench.allocate(block, threads)
        self._drawn = _Drawn(
            *(np.zeros(blocks * each, np.int32) for each in (TIES, TIES, 2 * block.negatives))
        )
        self._changes = Changes.allocate(blocks * block.rows, block.width, threads)
        self.table = aligned_zeros(len(degree), block.width)
        random = np.random.default_rng(streams.start)
        for part in row_blocks(self.table, report):
            for column in np.unique(block.orders):  # the padding starts at 0, and so stays there
                values = self.table[part, column : column + block.dimension]
                values[:] = _START_SD * random.standard_normal(values.shape, np.float32)

    def train(self, first: int, blocks: int, rate: float, last_rate: float) -> None:
        """Train on the blocks numbered from `first`, a multiple of `batch_blocks`, at a falling rate."""
        parts = self.table, self.source, self.block, self._drawn, self._bench, self._changes
        self._crew.run(partial(_train, *parts, first, blocks, rate, (last_rate - rate) / blocks), blocks)


def _paces(degree: Ints, batch_arcs: int) -> Vectors:
    visits = np.maximum(degree, 1) * (batch_arcs / degree.sum())
    typical = degree.sum() / np.count_nonzero(degree)
    return np.minimum(
        np.minimum((typical / np.maximum(degree, 1)) ** _POWER, _FASTEST), _HUB / visits
    ).astype(np.float32)


@kernel(_nrt=False, forceinline=True)
def _lay_out(
    source: _Source, block: Block, drawn: _Drawn, rows: PersonIds, first: int, low: int, high: int
) -> None:
    """Draw the rows of the blocks from `low` to `high` of a batch that starts with block `first`."""
    ties, per_block = slice(low * TIES, high * TIES), 2 * block.negatives
    draw_arcs(
        source.arcs, source.streams.order, (first + low) * TIES, drawn.sources[ties], drawn.targets[ties]
    )
    negatives = drawn.negatives[low * per_block : high * per_block]
    draw_negatives(source.noise, source.streams.negatives, (first + low) * per_block, negatives)
    for number in range(low, high):
        for side, persons in enumerate((drawn.sources, drawn.targets)):
            at = (2 * number + side) * (TIES + block.negatives)
            for tie in range(TIES):
                rows[np.uint64(at + tie)] = persons[np.uint64(number * TIES + tie)]
            for n in range(block.negatives):
                rows[np.uint64(at + TIES + n)] = drawn.negatives[
                    np.uint64((2 * number + side) * block.negatives + n)
                ]


@kernel(_nrt=False)
def _train(
    table: Vectors,
    source: _Source,
    block: Block,
    drawn: _Drawn,
    bench: Bench,
    changes: Changes,
    first: int,
    count: int,
    rate: float,
    slope: float,
    counters: Ints,
    thread: int,
) -> int:
    """Take tasks until none is left. A batch has two phases, each of one task for each shard."""
    shards, batch_blocks = len(bench.rows), len(changes.rows) // block.rows
    tasks = 2 * shards * -(-count // batch_blocks)
    while True:
        task = take_task(counters, tasks, shards)
        if task < 0:
            return task
        phase, shard = divmod(task, shards)
        done = phase // 2 * batch_blocks
        blocks = min(batch_blocks, count - done)
        if phase % 2 == 0:  # draw the shard's blocks and write down their changes; the table is only read
            low, high = blocks * shard // shards, blocks * (shard + 1) // shards
            _lay_out(source, block, drawn, changes.rows, first + done, low, high)
            now = np.float32(rate + slope * done)
            for number in range(low, high):
                block_changes(table, source.paces, block, number, now, bench, thread, changes)
        else:
            add_changes(table, changes, blocks * block.rows, shard, thread)
        finish_task(counters)
