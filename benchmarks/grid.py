"""DeepWalk beside gensim on 200,000 persons, for each width, length and window of the published grid."""

from collections.abc import Iterator
from itertools import product

from benchmarks.avx2 import without_avx512
from benchmarks.deepwalk import Gensim, compare, generated, speeds
from benchmarks.measuring import Options, Row, faster
from engine.embedding.settings import DeepWalk

_TOKENS_A_PERSON, _PEER_TOKENS = 100, 600_000


def run(options: Options) -> Iterator[Row]:
    gensim = Gensim(generated())
    with without_avx512() as avx2:
        for width, length, window in product((32, 64, 128), (5, 10, 20), (2, 5, 8)):
            settings = DeepWalk(width, _TOKENS_A_PERSON // length, length, window, epochs=1)
            ours, peer = (
                speeds(settings, options.jobs, avx2),
                gensim.speed(settings, _PEER_TOKENS, options.jobs),
            )
            yield from compare(faster, f"{width} wide, walks of {length}, window {window}", ours, peer, 15)
