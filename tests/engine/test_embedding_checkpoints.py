"""A resumed embedding equals an unbroken one, bit for bit."""

from functools import partial
from itertools import cycle

import numpy as np
import pytest
from planted import communities

from engine.embedding.dine import dine
from engine.embedding.methods import embed
from engine.embedding.settings import DeepWalk, Line


class Interrupting:
    """Saves at every nth chance, and stops the work at the chance after, so that some work is lost."""

    def __init__(self, every):
        self.every, self.chances, self.state = every, 0, None

    def last(self):
        self.chances = 0
        return self.state

    def due(self):
        self.chances += 1
        if self.chances > self.every:
            raise KeyboardInterrupt
        return self.chances == self.every

    def save(self, **state):
        self.state = {name: np.array(values) for name, values in state.items()}
        for values in self.state.values():
            values.flags.writeable = False


def resumed(work, every, jobs):
    """Return the result, the number of stops, and the progress of the last attempt."""
    checkpoints = Interrupting(every)
    for stops, threads in zip(range(200), cycle(jobs), strict=False):
        shares = []

        def progress(done, total, shares=shares, **measures):
            shares.append(done / total)

        try:
            return work(jobs=threads, checkpoints=checkpoints, progress=progress), stops, shares
        except KeyboardInterrupt:
            pass
    pytest.fail("it never ends")


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize(
    ("settings", "jobs"),
    [
        (DeepWalk(dimension=7, num_walks=3, epochs=1), (1, 3, 2)),
        (DeepWalk(num_walks=1, walk_length=5, epochs=2, backend="gensim"), (1,)),
        (Line(epochs=40), (1, 3, 2)),
        (Line(dimension=70, order="second", epochs=10), (2, 1)),
    ],
    ids=["deepwalk", "gensim", "line", "wide line"],
)
def test_training_resumes_wherever_it_stopped_on_any_cores(monkeypatch, settings, jobs, every):
    monkeypatch.setattr("engine.embedding.line._SHORTEST_RUN", 1)
    work = partial(embed, *communities(600)[0], settings, seed=3)
    vectors, stops, shares = resumed(work, every, jobs)
    assert stops >= 1
    assert shares[0] > 0.5
    np.testing.assert_array_equal(vectors, work(jobs=1))


@pytest.mark.parametrize("every", [7, 30])
def test_dine_resumes_within_an_epoch_and_at_its_end(monkeypatch, every):
    monkeypatch.setattr("engine.embedding.dine._LEAST_STEPS", 1)
    vectors = np.random.default_rng(0).normal(size=(12_000, 20)).astype(np.float32)

    def work(**options):
        out = np.empty_like(vectors)
        return out, dine(vectors, out, seed=3, **options)

    (hidden, report), stops, _ = resumed(work, every, (1, 2))
    expected, expected_report = work(jobs=1)
    assert stops == (report.steps - 1) // every
    assert report == expected_report
    np.testing.assert_array_equal(hidden, expected)
