"""LINE's trainer on the GPU: the CPU's ties, in the CPU's order, in larger batches."""

from collections.abc import Callable

import numpy as np
from numba import cuda

from engine.arrays import Ints, Offsets, PersonIds, Vectors
from engine.embedding.arcs import Arcs
from engine.embedding.cuda.gradients import GROUP, LANES, WARPS, block_changes
from engine.embedding.cuda.launching import BATCH_BYTES, Table, gpu_kernel, launch, launch_for_each, upload
from engine.embedding.cuda.moves import Moves
from engine.embedding.cuda.walks import draw_in_passes, side_of
from engine.embedding.line_gradient import ROWS, TIES, Layout
from engine.embedding.line_training import START_RANGE, step_factors
from engine.embedding.sampling import Streams
from engine.embedding.settings import Line
from engine.lanes import padded

_PERSONS_PER_ROW, _VISITS_TO_A_HUB, _ROWS_DESPITE_HUBS = 1.5, 256, 2**12
"""A batch reads stale rows, so it has fewer rows than the network has persons. A hub learns the more slowly
the larger the batch, and its changes are summed one by one, so it keeps a batch small."""
_BLOCKS_AHEAD = 2**17


def blocks_per_batch(degree: Ints, width: int) -> int:
    """Never depends on the GPU, or the result would too."""
    for_hubs = max(_VISITS_TO_A_HUB * degree.sum() / degree.max(), _ROWS_DESPITE_HUBS)
    rows = min(np.count_nonzero(degree) / _PERSONS_PER_ROW, for_hubs, BATCH_BYTES // (4 * width))
    return max(1, int(rows) // ROWS)


class GpuLineTrainer:
    def __init__(
        self, arcs: Arcs, settings: Line, streams: Streams, report: Callable[[], None] = lambda: None
    ) -> None:
        degree = np.diff(arcs.indptr)
        self.layout = layout = Layout.of(settings)
        self.batch_blocks = blocks = blocks_per_batch(degree, layout.width)
        network = (upload(part, report) for part in (arcs.indptr, arcs.indices, arcs.signposts))
        self._source = *network, arcs.shift, side_of(len(arcs.indices)), streams.order
        self._factors = upload(step_factors(degree, settings.negatives, blocks * ROWS))
        self._orders = upload(layout.orders)
        self._ahead = padded(_BLOCKS_AHEAD, blocks)
        self._rows = cuda.device_array(self._ahead * ROWS, np.int32)
        self.table = Table(cuda.device_array((len(degree), layout.width), np.float32))
        self._moves = Moves(self.table.values, blocks * ROWS)
        random = np.random.default_rng(streams.start)

        def start(block: Vectors) -> None:
            for column in np.unique(layout.orders):
                values = block[:, column : column + layout.dimension]
                values[:] = (random.random(values.shape, np.float32) - 0.5) * START_RANGE

        self.table.fill(start, report)

    def train(self, first: int, blocks: int, rate: float, last_rate: float) -> None:
        """Train on the blocks numbered from `first`, a multiple of `batch_blocks`, at a falling rate."""
        slope, width = (last_rate - rate) / blocks, padded(self.layout.dimension, GROUP)
        arguments = self.table.values, self._rows, self._factors, self._orders, *self._moves.arrays, width
        for done in range(0, blocks, self._ahead):
            drawn = min(self._ahead, blocks - done)
            ties = drawn * TIES
            launch_for_each(_draw_ties, ties, *self._source, (first + done) * TIES, ties, self._rows)
            for number in range(0, drawn, self.batch_blocks):
                count, now = (
                    min(self.batch_blocks, drawn - number),
                    np.float32(rate + slope * (done + number)),
                )
                launch(block_changes, count, (LANES, WARPS), *arguments, number, count, now)
                self._moves.add(self._rows, number * ROWS, count * ROWS)


@gpu_kernel
def _draw_ties(
    indptr: Offsets,
    indices: PersonIds,
    signposts: PersonIds,
    shift: int,
    side: int,
    stream: int,
    first: int,
    count: int,
    ends: PersonIds,
) -> None:
    """Write source and target of the draws numbered from `first` on, one after the other."""
    for tie in range(cuda.grid(1), count, cuda.gridsize(1)):
        arc = draw_in_passes(stream, first + tie, len(indices), side)
        low, high = np.int64(signposts[arc >> shift]), np.int64(signposts[(arc >> shift) + 1])
        while low < high:
            middle = (low + high + 1) >> 1
            low, high = (middle, high) if indptr[middle] <= arc else (low, middle - 1)
        ends[2 * tie], ends[2 * tie + 1] = low, indices[arc]
