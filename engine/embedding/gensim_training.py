"""The gensim backend of DeepWalk: the published trainer, fed a run of walks at a time."""

from typing import Any

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray

from engine.arrays import Ints, PersonIds, Vectors
from engine.embedding.sampling import Streams
from engine.embedding.settings import DeepWalk
from engine.embedding.walks import Walker


class GensimTrainer:
    """Its workers race, so the result repeats only with one job."""

    batch_walks = 1

    def __init__(self, walker: Walker, visits: Ints, settings: DeepWalk, streams: Streams, jobs: int) -> None:
        self._walker, self._stream = walker, streams.steps
        self._model = model = Word2Vec(
            vector_size=settings.dimension,
            window=settings.window_size,
            negative=settings.negatives,
            sample=settings.downsample,
            alpha=settings.learning_rate,
            sg=1,
            min_count=0,
            workers=jobs,
            seed=streams.start % 2**32,
        )
        model.lifecycle_events = None
        persons = walker.connected.tolist()
        model.build_vocab_from_freq(dict(zip(persons, visits[walker.connected].tolist(), strict=True)))
        # gensim orders its rows by frequency.
        self._row_of = np.zeros(walker.persons, np.int32)
        self._row_of[model.wv.index_to_key] = np.arange(len(persons))
        self._random = self._random_state()

    def train(self, first: int, starts: PersonIds, rate: float, last_rate: float) -> None:
        walks = self._walker.walks(starts, self._stream, first).tolist()
        self._model.random.set_state(("MT19937", self._random[0, :-1], int(self._random[0, -1])))
        self._model.train(walks, total_examples=len(walks), epochs=1, start_alpha=rate, end_alpha=last_rate)
        self._random = self._random_state()

    def tables(self) -> dict[str, NDArray[Any]]:
        return {"centres": self._model.wv.vectors, "contexts": self._model.syn1neg, "random": self._random}

    def _random_state(self) -> NDArray[np.uint32]:
        """Return the generator's words and its place among them, as a table of one row for a checkpoint."""
        _, words, place, *_ = self._model.random.get_state()
        return np.array([[*words, place]], np.uint32)

    def rows(self, centres: PersonIds, contexts: PersonIds) -> tuple[Vectors, Vectors]:
        return self._model.wv.vectors[self._row_of[centres]], self._model.syn1neg[self._row_of[contexts]]

    def finish(self) -> Vectors:
        del self._model.syn1neg
        vectors: Vectors = self._model.wv.vectors[self._row_of]
        return vectors
