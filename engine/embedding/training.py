"""The numba backend of DeepWalk: walk, take gradients and update, batch by batch, in one kernel."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ints, Offsets, PersonIds, Vectors
from engine.compiled import inlined, kernel
from engine.embedding.descent import row_blocks
from engine.embedding.relay import Crew, finish_task, take_task
from engine.embedding.sampling import NoiseTable, Streams, draw_negatives, noise_table, random_below
from engine.embedding.settings import DeepWalk
from engine.embedding.skipgram import Bench, Strip, strip_changes
from engine.embedding.updates import BATCH_BYTES, NOBODY, Changes, add_changes
from engine.embedding.walks import Walker, walk_from
from engine.lanes import aligned_empty, padded
from engine.pages import merge_small_pages

_CERTAIN = 2**31
_PERSONS_PER_POSITION = 1.5
"""A batch reads stale rows, so it has fewer positions than the network has persons."""
_VISITS_TO_A_HUB = 64


class _Source(NamedTuple):
    """What a batch is drawn from."""

    indptr: Offsets
    indices: PersonIds
    keep: NDArray[np.uint32]
    """Each person's chance, of _CERTAIN, that a visit counts. Empty when all do."""
    noise: NoiseTable
    streams: Streams


class _Batch(NamedTuple):
    """Room for one batch; the first axis of the arrays is the walk or the strip."""

    walks: PersonIds
    negatives: PersonIds
    sizes: Ints
    sides: NDArray[np.int32]


class NumbaTrainer:
    """Between calls of `train`, the two tables and the number of the next walk are all the state there is."""

    def __init__(
        self,
        walker: Walker,
        visits: Ints,
        settings: DeepWalk,
        streams: Streams,
        jobs: int,
        report: Callable[[], None] = lambda: None,
    ) -> None:
        keep = keep_chances(visits, settings.downsample)
        self._dimension = settings.dimension
        self._strip = strip = Strip.of(settings)
        width = padded(settings.dimension)
        strips = _strips_per_batch(strip, width, visits * keep, len(walker.connected))
        self.batch_walks = strips * strip.walks
        threads = min(jobs, strips)
        self._crew = Crew(threads)
        chances = (keep * _CERTAIN).astype(np.uint32) if keep.min() < 1 else np.empty(0, np.uint32)
        del keep
        self._source = _Source(walker.indptr, walker.indices, chances, noise_table(visits), streams)
        self._bench = Bench.allocate(strip, width, threads)
        self._batch = _Batch(
            walks=np.zeros((self.batch_walks, walker.length), np.int32),
            negatives=np.zeros(strips * strip.negatives, np.int32),
            sizes=np.zeros(strips, np.int64),
            sides=np.zeros((strips, strip.positions, 2), np.int32),
        )
        self._to_centres = Changes.allocate(strips * strip.positions, width, threads)
        self._to_contexts = Changes.allocate(strips * (strip.positions + strip.negatives), width, threads)
        self.centres = aligned_empty(walker.persons, width)
        self.contexts = aligned_empty(walker.persons, width)
        random = np.random.default_rng(streams.start)
        for rows in row_blocks(self.centres, report):
            self.centres[rows] = self.contexts[rows] = 0  # the padding starts at 0, and so stays there
            block = self.centres[rows, : settings.dimension]
            block[:] = (2 * random.random(block.shape, np.float32) - 1) / settings.dimension
        for array in walker.indptr, walker.indices:
            merge_small_pages(array, report)

    def train(self, first: int, starts: PersonIds, rate: float, last_rate: float) -> None:
        """Train on the walks numbered from `first`, a multiple of `batch_walks`, at a falling rate."""
        parts = self._source, self._strip, self._batch, self._bench, self._to_centres, self._to_contexts
        run = first, starts, rate, (last_rate - rate) / len(starts)
        self._crew.run(partial(_train, self.centres, self.contexts, *parts, *run), len(starts))

    def tables(self) -> dict[str, Vectors]:
        return {"centres": self.centres, "contexts": self.contexts}

    def rows(self, centres: PersonIds, contexts: PersonIds) -> tuple[Vectors, Vectors]:
        return self.centres[centres], self.contexts[contexts]

    def finish(self) -> Vectors:
        del self.contexts  # makes room for the copy that cutting off the padding takes
        return np.ascontiguousarray(self.centres[:, : self._dimension])


def keep_chances(visits: Ints, downsample: float) -> NDArray[np.float64]:
    """word2vec keeps a visit with chance sqrt(r) + r, where r is `downsample` over the person's share.

    In a tiny network that thins out everybody, and too little is left to learn from. So the chances are
    scaled up until the rarest person is always kept.
    """
    chances = np.ones(len(visits))
    if downsample > 0:
        visited = visits > 0
        ratio = downsample * visits.sum() / visits[visited]
        ratio += np.sqrt(ratio)
        chances[visited] = np.minimum(ratio / min(ratio.max(), 1), 1)
    return chances


def _strips_per_batch(strip: Strip, width: int, kept_visits: NDArray[np.float64], connected: int) -> int:
    """Never depends on the number of threads, or the result would too."""
    positions = min(
        connected / _PERSONS_PER_POSITION, _VISITS_TO_A_HUB * kept_visits.sum() / kept_visits.max()
    )
    strip_bytes = (2 * strip.positions + strip.negatives) * width * 4
    return max(1, min(int(positions) // strip.positions, BATCH_BYTES // strip_bytes))


# Inlined: passing all these arrays for each strip would cost a tenth of the time.
@inlined
def _lay_out(
    source: _Source,
    strip: Strip,
    batch: _Batch,
    to_centres: Changes,
    to_contexts: Changes,
    number: int,
    first: int,
    walks: int,
) -> None:
    """Fill in the rows, sides and size of one strip of a batch of `walks` walks, numbered from `first`."""
    persons = to_centres.rows[number * strip.positions :]
    contexts = to_contexts.rows[number * (strip.positions + strip.negatives) :]
    sides, keep, reach = batch.sides[number], source.keep, strip.reach
    size, length = 0, batch.walks.shape[1]
    for walk in range(number * strip.walks, min(walks, (number + 1) * strip.walks)):
        opening, visited = size, batch.walks[walk]
        for step in range(length):
            person = visited[step]
            persons[np.uint64(size)] = contexts[np.uint64(size)] = person
            if len(keep) and keep[np.uint32(person)] < _CERTAIN:
                draw = random_below(source.streams.skips, (first + walk) * length + step, _CERTAIN)
                size -= draw >= keep[person]
            size += 1
        for before in range(size - opening):
            position = np.uint64(opening + before)
            sides[position, 0], sides[position, 1] = (
                min(before, reach),
                min(size - opening - 1 - before, reach),
            )
    batch.sizes[number] = size
    for unused in range(size, strip.positions):
        persons[unused] = contexts[unused] = NOBODY
        sides[unused, 0] = sides[unused, 1] = 0
    negatives, drawn = contexts[strip.positions :], batch.negatives[number * strip.negatives :]
    for negative in range(strip.negatives):
        negatives[negative] = drawn[negative]


@kernel(_nrt=False)
def _train(
    centres: Vectors,
    contexts: Vectors,
    source: _Source,
    strip: Strip,
    batch: _Batch,
    bench: Bench,
    to_centres: Changes,
    to_contexts: Changes,
    first: int,
    starts: PersonIds,
    rate: float,
    slope: float,
    counters: Ints,
    thread: int,
) -> int:
    """Take tasks until none is left. A batch has two phases, each of one task for each shard."""
    shards, batch_walks, streams = len(bench.centres), len(batch.walks), source.streams
    phases = 2 * -(-len(starts) // batch_walks)
    while True:
        task = take_task(counters, phases, thread)
        if task < 0:
            return task
        phase, shard = divmod(task, shards)
        done = phase // 2 * batch_walks
        walks = min(batch_walks, len(starts) - done)
        strips = -(-walks // strip.walks)
        low, high = strips * shard // shards, strips * (shard + 1) // shards
        if phase % 2 == 0:  # walk the shard's strips and write down their changes; the tables are only read
            walk = low * strip.walks
            own_starts = starts[done + walk : done + high * strip.walks]
            walk_from(
                source.indptr,
                source.indices,
                own_starts,
                streams.steps,
                first + done + walk,
                batch.walks[walk:],
            )
            first_draw = ((first + done) // strip.walks + low) * strip.negatives
            drawn = batch.negatives[low * strip.negatives : high * strip.negatives]
            draw_negatives(source.noise, streams.negatives, first_draw, drawn)
            for number in range(low, high):
                _lay_out(source, strip, batch, to_centres, to_contexts, number, first + done, walks)
            now = np.float32(rate + slope * done)
            for number in range(low, high):
                size, sides = batch.sizes[number], batch.sides[number]
                strip_changes(
                    centres, contexts, strip, number, size, sides, now, bench, thread, to_centres, to_contexts
                )
        else:
            rows = strip.positions
            add_changes(centres, to_centres, strips * rows, low * rows, high * rows, thread)
            rows += strip.negatives
            add_changes(contexts, to_contexts, strips * rows, low * rows, high * rows, thread)
        finish_task(counters)
