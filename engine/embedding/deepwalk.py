"""DeepWalk (Perozzi, Al-Rfou and Skiena, 2014): skip-gram with negative sampling on uniform random walks."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from engine.arrays import Ints, Offsets, PersonIds, Vectors
from engine.checkpoints import Checkpoints, forgetful
from engine.devices import Device
from engine.embedding.cuda.requirements import MOST_GPU_BATCHES, require_gpu
from engine.embedding.descent import FEWEST_REPORTS, LOSS_PAIRS, mean_loss, rate_at, restore
from engine.embedding.sampling import Streams, draw_negatives, noise_table
from engine.embedding.settings import DeepWalk
from engine.embedding.skipgram import pair_weights
from engine.embedding.training import NumbaTrainer
from engine.embedding.walks import Walker, count_visits
from engine.lanes import padded
from engine.progress import Progress, silent

if TYPE_CHECKING:
    from engine.embedding.cuda.walks import GpuWalker

_RUN_TOKENS = {"numba": 2**22, "gensim": 2**19, "cuda": 2**27}
"""Tokens between two progress reports at the default settings: about a second's work, or less."""
_MOST_CENSUS_PASSES = 8


class Trainer(Protocol):
    batch_walks: int
    """A run of walks starts at a multiple of this."""

    def train(self, first: int, starts: PersonIds, rate: float, last_rate: float) -> None: ...

    def tables(self) -> Mapping[str, Any]:
        """Return, not copied, all that training changes."""

    def rows(self, centres: PersonIds, contexts: PersonIds) -> tuple[Vectors, Vectors]:
        """Return the current vectors of some persons, and the context vectors of others."""

    def finish(self) -> Vectors: ...


def deepwalk(
    indptr: Offsets,
    indices: PersonIds,
    settings: DeepWalk,
    *,
    seed: int,
    jobs: int,
    device: Device = "cpu",
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Vectors:
    """Return a vector x for each person of a symmetric network; NaN for a person without ties.

    Persons u and v within a window of each other in a walk add, with s the logistic function,

        -log s(x_u . c_v) - sum over negatives n of log s(-x_u . c_n)

    to the loss, where n is drawn in proportion to (visits by walks) ** 0.75. The learning rate falls
    linearly over the whole run. Progress counts tokens (one person in one walk), with the mean loss of a
    fixed sample of pairs.
    """
    walker = Walker.over(indptr, indices, settings.walk_length)
    if len(walker.connected) == 0:
        return np.full((walker.persons, settings.dimension), np.nan, np.float32)
    streams = Streams.from_seed(seed)
    walks = len(walker.connected) * settings.num_walks * settings.epochs
    tokens = walks * walker.length
    saved = checkpoints.last()
    done = int(saved["done"]) if saved else 0

    preparing = partial(progress, done * walker.length, tokens)
    source = _on_gpu(walker, settings, preparing) if device == "cuda" else walker
    visits = np.array(saved["visits"]) if saved else _census(source, settings, streams.census, preparing)
    sample = _loss_sample(walker, visits, settings, streams.loss)
    trainer = _trainer(source, visits, settings, streams, jobs, preparing)
    if saved:
        restore(trainer.tables(), saved, preparing)
    del saved
    run = padded(min(_walks_per_run(settings, device), 1 + walks // FEWEST_REPORTS), trainer.batch_walks)
    if device == "cuda":
        run = min(run, MOST_GPU_BATCHES * trainer.batch_walks)
    for first, starts in source.starts(streams.order, range(done, walks, run)):
        done = first + len(starts)
        trainer.train(first, starts, *(rate_at(at / walks, settings.learning_rate) for at in (first, done)))
        if checkpoints.due():
            checkpoints.save(done=done, visits=visits, **trainer.tables())
        loss = mean_loss(*trainer.rows(sample[:, 0], sample[:, 1:]))
        progress(done * walker.length, tokens, loss=loss)

    vectors = trainer.finish()
    vectors[np.diff(walker.indptr) == 0] = np.nan
    return vectors


def _on_gpu(walker: Walker, settings: DeepWalk, report: Callable[[], None]) -> "GpuWalker":
    assert settings.backend == "numba"
    require_gpu(settings, walker.persons, len(walker.indices))
    from engine.embedding.cuda.walks import GpuWalker

    return GpuWalker(walker, report)


def _trainer(
    walker: "Walker | GpuWalker",
    visits: Ints,
    settings: DeepWalk,
    streams: Streams,
    jobs: int,
    report: Callable[[], None],
) -> Trainer:
    report()
    if not isinstance(walker, Walker):
        from engine.embedding.cuda.skipgram import GpuTrainer

        return GpuTrainer(walker, visits, settings, streams, report)
    if settings.backend == "gensim":
        from engine.embedding.gensim_training import GensimTrainer  # takes a second to import

        return GensimTrainer(walker, visits, settings, streams, jobs)
    return NumbaTrainer(walker, visits, settings, streams, jobs, report)


def _walks_per_run(settings: DeepWalk, device: Device = "cpu") -> int:
    def cost(of: DeepWalk) -> float:
        return max(of.dimension, 32) * float(pair_weights(of).sum()) * (of.negatives + 1)

    tokens = _RUN_TOKENS["cuda" if device == "cuda" else settings.backend] * min(
        1, cost(DeepWalk()) / cost(settings)
    )
    return max(1, int(tokens) // settings.walk_length)


def _census(
    walker: "Walker | GpuWalker", settings: DeepWalk, stream: int, report: Callable[[], None]
) -> Ints:
    """Count the visits to each person in a few passes of walks.

    Degree would be a poor stand-in: a walk cannot leave its component, so two persons tied only to each
    other are visited as often as the average person, whatever the average degree.
    """
    passes = min(1 + settings.num_walks * settings.epochs // 20, _MOST_CENSUS_PASSES)
    numbers = range(0, passes * len(walker.connected), _RUN_TOKENS["numba"] // walker.length)
    if not isinstance(walker, Walker):
        return walker.census(stream, numbers, report)
    visits = np.zeros(walker.persons, np.int64)
    for first, starts in walker.starts(stream, numbers):
        report()
        count_visits(walker.walks(starts, stream, first), visits)
    return visits


def _loss_sample(walker: Walker, visits: Ints, settings: DeepWalk, stream: int) -> PersonIds:
    """Return rows of a person, a context of theirs, and negatives."""
    random, weights = np.random.default_rng(stream), pair_weights(settings).astype(np.float64)
    walks = walker.walks(random.choice(walker.connected, LOSS_PAIRS), stream)
    distance = 1 + random.choice(len(weights), LOSS_PAIRS, p=weights / weights.sum())
    position, walk = random.integers(walker.length - distance), np.arange(LOSS_PAIRS)
    negatives = np.empty((LOSS_PAIRS, settings.negatives), np.int32)
    draw_negatives(noise_table(visits), int(random.integers(2**63)), 0, negatives.ravel())
    return np.column_stack([walks[walk, position], walks[walk, position + distance], negatives])
