"""DeepWalk beside gensim on 200,000 persons, for each width, length and window of the published grid."""

from collections.abc import Iterator
from itertools import product

from benchmarks import networks
from benchmarks.deepwalk import compare
from benchmarks.measuring import Options, Row
from engine.embedding.settings import DeepWalk


def run(options: Options) -> Iterator[Row]:
    graph = networks.generated()
    for width, length, window in product((32, 64, 128), (5, 10, 20), (2, 5, 8)):
        settings = DeepWalk(width, num_walks=400 // length, walk_length=length, window_size=window, epochs=1)
        case = f"{width} wide, walks of {length}, window {window}"
        yield compare(case, graph, settings, 40 // length, options.jobs, target=15)
