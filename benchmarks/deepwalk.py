"""DeepWalk beside gensim and GRAPE, in tokens a second, with AVX-512 and without.

tiescope, with its kernels compiled, and GRAPE are timed from network to vectors. gensim is timed on training
alone: its walks are a ready list, and its vocabulary and tables are made beforehand. That time is linear in
the tokens, so it gets fewer. The peers always run at their best, also beside tiescope without AVX-512.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray

from benchmarks import networks
from benchmarks.avx2 import without_avx512
from benchmarks.grape import faster_than_grape, grape_speed
from benchmarks.measuring import Options, Row, faster, timed
from benchmarks.networks import Graph
from engine.arrays import Vectors
from engine.embedding.deepwalk import deepwalk
from engine.embedding.settings import DeepWalk

_PEER_TOKENS, _GRAPE_WALKS = 2_000_000, 3

generated = cache(networks.generated)


def run(options: Options) -> Iterator[Row]:
    graph, settings, jobs = generated(), DeepWalk(num_walks=20, epochs=1), options.jobs
    with without_avx512() as avx2:
        ours, peer = speeds(settings, jobs, avx2), Gensim(graph).speed(settings, _PEER_TOKENS, jobs)
        yield from compare(faster, "200,000 persons, 6 million ties", ours, peer, 30)
        yield from compare(faster_than_grape, "the same, GRAPE", ours, _grape_speed(graph, settings, jobs), 8)
        for name in networks.LABELLED:
            ties = options.data / name / "ties.csv.gz"
            small = networks.read(ties)
            ours, peer = (
                speeds(DeepWalk(), jobs, avx2, ties),
                Gensim(small).speed(DeepWalk(), _PEER_TOKENS, jobs),
            )
            yield from compare(faster, f"{name}, {small.persons:,} persons", ours, peer, 15)

    brief = replace(settings, num_walks=2)
    alone, together = (deepwalk(graph.indptr, graph.indices, brief, seed=1, jobs=jobs) for jobs in (1, 2))
    differing = int((alone != together).sum())
    yield Row("values that differ between 1 and 2 jobs", "", "", str(differing), "0", differing == 0)


def compare(
    judge: Callable[..., Row], case: str, ours: list[float], peer: float | None, target: float
) -> Iterator[Row]:
    """Yield a row for each of the `speeds`."""
    yield judge(case, ours[0], peer, "M tokens/s", target)
    for slower in ours[1:]:
        yield judge(
            f"  without AVX-512, {ours[0] / slower:.2f} times as long", slower, peer, "M tokens/s", target
        )


def speeds(settings: DeepWalk, jobs: int, avx2: Executor | None, ties: Path | None = None) -> list[float]:
    """Return millions of tokens a second, here and in `avx2`, on a file of ties or the generated network."""
    here = _speed(settings, jobs, ties)
    return [here, avx2.submit(_speed, settings, jobs, ties).result()] if avx2 else [here]


def _speed(settings: DeepWalk, jobs: int, ties: Path | None) -> float:
    graph, pair = networks.read(ties) if ties else generated(), networks.from_pairs(np.array([[0, 1]]), 2)
    deepwalk(pair.indptr, pair.indices, DeepWalk(num_walks=1, epochs=1), seed=0, jobs=1)  # compiles
    _, seconds = timed(lambda: deepwalk(graph.indptr, graph.indices, settings, seed=0, jobs=jobs))
    return _tokens_a_pass(graph, settings) * settings.num_walks * settings.epochs / seconds / 1e6


def _tokens_a_pass(graph: Graph, settings: DeepWalk) -> int:
    return int(np.count_nonzero(np.diff(graph.indptr))) * settings.walk_length


def _grape_speed(graph: Graph, settings: DeepWalk, jobs: int) -> float | None:
    return grape_speed(
        graph,
        "SkipGram",
        jobs,
        _GRAPE_WALKS * _tokens_a_pass(graph, settings),
        embedding_size=settings.dimension,
        walk_length=settings.walk_length,
        window_size=settings.window_size,
        number_of_negative_samples=settings.negatives,
        iterations=_GRAPE_WALKS,
        epochs=1,
    )


class Gensim:
    """Times gensim on one network, with a vocabulary that is made once."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._vocabulary = graph, _model(DeepWalk(), seed=0, jobs=1)
        self._vocabulary.build_vocab(_walks(graph, DeepWalk.walk_length, 1, seed=0))

    def speed(self, settings: DeepWalk, tokens: int, jobs: int) -> float:
        """Return the millions of tokens a second."""
        count, model = tokens // settings.walk_length, _model(settings, seed=0, jobs=jobs)
        passes = -(-tokens // _tokens_a_pass(self._graph, settings))
        walks = _walks(self._graph, settings.walk_length, passes, seed=1, most=count)
        model.reset_from(self._vocabulary)
        model.wv.vectors_lockf = self._vocabulary.wv.vectors_lockf  # which `reset_from` forgets
        model.syn1neg.fill(0)  # claims its memory
        _, seconds = timed(lambda: model.train(walks, total_examples=count, epochs=1))
        return count * settings.walk_length / seconds / 1e6


def with_gensim(graph: Graph, settings: DeepWalk, *, seed: int, jobs: int) -> Vectors:
    """Return the published recipe's vectors. It shares no code with tiescope."""
    walks = _walks(graph, settings.walk_length, settings.num_walks * settings.epochs, seed=seed)
    model = _model(settings, seed=seed, jobs=jobs)
    model.build_vocab(walks)
    model.train(walks, total_examples=len(walks), epochs=1)
    vectors = np.full((graph.persons, settings.dimension), np.nan, np.float32)
    vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors


def _walks(graph: Graph, length: int, passes: int, *, seed: int, most: int | None = None) -> list[list[int]]:
    random, degree = np.random.default_rng(seed), np.diff(graph.indptr)
    starts = np.concatenate([random.permutation(np.flatnonzero(degree)) for _ in range(passes)])[:most]
    walks = np.empty((len(starts), length), np.int32)
    walks[:, 0] = starts
    for step in range(1, length):
        here = walks[:, step - 1]
        walks[:, step] = graph.indices[graph.indptr[here] + random.integers(degree[here])]
    lists: list[list[int]] = _numbers(graph.persons)[walks].tolist()
    return lists


@cache
def _numbers(persons: int) -> NDArray[np.object_]:
    """Return one Python object for each person, which gensim's dictionary finds soonest."""
    return np.arange(persons).astype(object)


def _model(settings: DeepWalk, *, seed: int, jobs: int) -> Word2Vec:
    return Word2Vec(
        vector_size=settings.dimension,
        window=settings.window_size,
        negative=settings.negatives,
        sample=settings.downsample,
        alpha=settings.learning_rate,
        sg=1,
        min_count=0,
        workers=jobs,
        seed=seed,
    )
