"""DeepWalk beside gensim, in tokens a second.

tiescope is timed from network to vectors, with its kernels compiled. gensim is given its walks as a ready
list, and timed on vocabulary and training. Both are linear in the number of walks, so gensim gets fewer.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from gensim.models import Word2Vec

from benchmarks import networks
from benchmarks.measuring import Options, Row, faster, timed
from benchmarks.networks import Graph
from engine.arrays import Vectors
from engine.embedding.deepwalk import deepwalk
from engine.embedding.settings import DeepWalk


def run(options: Options) -> Iterator[Row]:
    graph, settings = networks.generated(), DeepWalk(num_walks=40, epochs=1)
    yield compare("200,000 persons, 6 million ties", graph, settings, 4, options.jobs, target=30)

    brief = replace(settings, num_walks=2)
    alone, together = (deepwalk(graph.indptr, graph.indices, brief, seed=1, jobs=jobs) for jobs in (1, 2))
    differing = int((alone != together).sum())
    yield Row("values that differ between 1 and 2 jobs", "", "", str(differing), "0", differing == 0)

    for name in networks.LABELLED:
        graph = networks.read(options.data / name / "ties.csv.gz")
        yield compare(f"{name}, {graph.persons:,} persons", graph, DeepWalk(), 20, options.jobs, target=15)


def compare(case: str, graph: Graph, settings: DeepWalk, peer_walks: int, jobs: int, target: float) -> Row:
    deepwalk(
        graph.indptr, graph.indices, replace(settings, num_walks=1, epochs=1), seed=0, jobs=jobs
    )  # compiles
    _, ours = timed(lambda: deepwalk(graph.indptr, graph.indices, settings, seed=0, jobs=jobs))
    _, peer = with_gensim(graph, replace(settings, num_walks=peer_walks, epochs=1), seed=0, jobs=jobs)
    millions = np.count_nonzero(np.diff(graph.indptr)) * settings.walk_length / 1e6
    walks = settings.num_walks * settings.epochs
    return faster(case, millions * walks / ours, millions * peer_walks / peer, "M tokens/s", target)


def with_gensim(graph: Graph, settings: DeepWalk, *, seed: int, jobs: int) -> tuple[Vectors, float]:
    """Return the published recipe's vectors and seconds. It shares no code with tiescope."""
    random, degree = np.random.default_rng(seed), np.diff(graph.indptr)
    passes = settings.num_walks * settings.epochs
    walks = np.empty((passes * np.count_nonzero(degree), settings.walk_length), np.int32)
    walks[:, 0] = np.concatenate([random.permutation(np.flatnonzero(degree)) for _ in range(passes)])
    for step in range(1, settings.walk_length):
        here = walks[:, step - 1]
        walks[:, step] = graph.indices[graph.indptr[here] + random.integers(degree[here])]
    corpus = np.arange(graph.persons).astype(object)[walks].tolist()  # one Python object for each person
    model, seconds = timed(
        lambda: Word2Vec(
            corpus,
            vector_size=settings.dimension,
            window=settings.window_size,
            negative=settings.negatives,
            sample=settings.downsample,
            alpha=settings.learning_rate,
            sg=1,
            min_count=0,
            epochs=1,
            workers=jobs,
            seed=seed,
        )
    )
    vectors = np.full((graph.persons, settings.dimension), np.nan, np.float32)
    vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors, seconds
