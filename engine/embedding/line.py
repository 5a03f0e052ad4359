"""LINE (Tang, Qu, Wang, Zhang, Yan and Mei, 2015): vectors that tell ties from drawn pairs."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from engine.arrays import Offsets, PersonIds, Vectors
from engine.checkpoints import Checkpoints, forgetful
from engine.devices import Device
from engine.embedding.arcs import Arcs, draw_arcs
from engine.embedding.cuda.requirements import MOST_GPU_BATCHES, require_gpu
from engine.embedding.descent import FEWEST_REPORTS, LOSS_PAIRS, mean_loss, rate_at, restore, row_blocks
from engine.embedding.line_gradient import ROWS, Layout
from engine.embedding.line_training import LineTrainer
from engine.embedding.sampling import Streams, draw_negatives, noise_table
from engine.embedding.settings import Line
from engine.lanes import padded
from engine.progress import Progress, silent

_LONGEST_RUN = {"cpu": 2**29, "cuda": 2**34}
"""Values changed between two progress reports: about half a second's work."""
_SHORTEST_RUN = 2**22
"""Below this, measuring the loss would take a good part of the time."""


class Trainer(Protocol):
    layout: Layout
    batch_blocks: int
    """A run of blocks starts at a multiple of this."""
    table: Any
    """An array, or what stands for one on a GPU."""

    def train(self, first: int, blocks: int, rate: float, last_rate: float) -> None: ...


def line(
    indptr: Offsets,
    indices: PersonIds,
    settings: Line,
    *,
    seed: int,
    jobs: int,
    device: Device = "cpu",
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Vectors:
    """Return a, b or both side by side for each person of a symmetric network; NaN for one without ties.

    With s the logistic function and n drawn in proportion to degree ** 0.75, an arc (u, v) has the losses

        first order:   -log s(a_u . a_v) - sum over negatives n of log s(-a_u . a_n)
        second order:  -log s(b_u . c_v) - sum over negatives n of log s(-b_u . c_n)

    The learning rate falls linearly over the whole run. Progress counts arcs, with the mean loss of a
    fixed sample of them.
    """
    isolated = np.diff(indptr) == 0
    if isolated.all():
        return np.full((len(isolated), settings.width), np.nan, np.float32)
    settings = settings.for_network(int(np.count_nonzero(~isolated)), len(indices))
    assert settings.epochs is not None
    assert settings.learning_rate is not None
    blocks = -(-settings.epochs * len(indices) // ROWS)
    samples, streams, saved = blocks * ROWS, Streams.from_seed(seed), checkpoints.last()
    done = int(saved["done"]) if saved else 0

    preparing = partial(progress, done * ROWS, samples)
    preparing()
    arcs = Arcs.over(indptr, indices)
    preparing()
    sample = _loss_sample(arcs, settings, streams)
    preparing()
    trainer = _trainer(arcs, settings, streams, jobs, device, preparing)
    if saved:
        restore({"table": trainer.table}, saved, preparing)
    del saved
    run = _blocks_per_run(trainer, blocks, device)
    for first in range(done, blocks, run):
        done = min(first + run, blocks)
        rates = (rate_at(at / blocks, settings.learning_rate) for at in (first, done))
        trainer.train(first, done - first, *rates)
        if checkpoints.due():
            checkpoints.save(done=done, table=trainer.table)
        progress(done * ROWS, samples, loss=_loss(trainer, sample))

    vectors = np.empty((len(isolated), settings.width), np.float32)
    for rows in row_blocks(vectors, partial(progress, samples, samples)):
        block = trainer.table[rows]
        vectors[rows] = np.hstack([block[:, x : x + settings.dimension] for x, _ in trainer.layout.orders])
    vectors[isolated] = np.nan
    return vectors


def _trainer(
    arcs: Arcs, settings: Line, streams: Streams, jobs: int, device: Device, report: Callable[[], None]
) -> Trainer:
    if device == "cpu":
        return LineTrainer(arcs, settings, streams, jobs, report)
    require_gpu(settings, len(arcs.indptr) - 1, len(arcs.indices))
    from engine.embedding.cuda.line import GpuLineTrainer

    return GpuLineTrainer(arcs, settings, streams, report)


def _blocks_per_run(trainer: Trainer, blocks: int, device: Device) -> int:
    per_block = ROWS * trainer.layout.width
    values = min(max(blocks * per_block // FEWEST_REPORTS, _SHORTEST_RUN), _LONGEST_RUN[device])
    run = padded(1 + values // per_block, trainer.batch_blocks)
    return min(run, MOST_GPU_BATCHES * trainer.batch_blocks) if device == "cuda" else run


def _loss_sample(arcs: Arcs, settings: Line, streams: Streams) -> PersonIds:
    """Return rows of the two ends of an arc, and negatives."""
    ends, negatives = (np.empty((LOSS_PAIRS, columns), np.int32) for columns in (2, settings.negatives))
    draw_arcs(arcs, streams.loss, 0, ends)
    draw_negatives(noise_table(np.diff(arcs.indptr)), streams.negatives, 0, negatives.ravel())
    return np.hstack([ends, negatives])


def _loss(trainer: Trainer, sample: PersonIds) -> float:
    rows, dimension = trainer.table.take(sample, axis=0), trainer.layout.dimension
    return sum(
        mean_loss(rows[:, 0, x : x + dimension], rows[:, 1:, y : y + dimension])
        for x, y in trainer.layout.orders
    )
