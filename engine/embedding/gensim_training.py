"""The gensim backend of DeepWalk: the published trainer, fed a run of walks at a time."""

import numpy as np
from gensim.models import Word2Vec

from engine.arrays import Ints, PersonIds, Vectors
from engine.embedding.sampling import Streams
from engine.embedding.settings import DeepWalk
from engine.embedding.walks import Walker


class GensimTrainer:
    """Its workers race, so the result repeats only with one job."""

    batch_walks = 1

    def __init__(self, walker: Walker, visits: Ints, settings: DeepWalk, streams: Streams, jobs: int) -> None:
        self._walker, self._streams = walker, streams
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

    def train(self, first: int, starts: PersonIds, rate: float, last_rate: float) -> None:
        walks = self._walker.walks(starts, self._streams.steps, first).tolist()
        # Seeded for each run, so that the two tables are all that a checkpoint needs.
        self._model.random = np.random.RandomState(np.random.MT19937([self._streams.negatives, first]))
        self._model.train(walks, total_examples=len(walks), epochs=1, start_alpha=rate, end_alpha=last_rate)

    def tables(self) -> dict[str, Vectors]:
        return {"centres": self._model.wv.vectors, "contexts": self._model.syn1neg}

    def rows(self, centres: PersonIds, contexts: PersonIds) -> tuple[Vectors, Vectors]:
        return self._model.wv.vectors[self._row_of[centres]], self._model.syn1neg[self._row_of[contexts]]

    def finish(self) -> Vectors:
        del self._model.syn1neg
        vectors: Vectors = self._model.wv.vectors[self._row_of]
        return vectors
