"""k nearest neighbours, Euclidean and with equal weights, for every k from one search."""

import numpy as np
from optuna.distributions import BaseDistribution, IntDistribution

from engine.arrays import Floats, Ints
from engine.prediction.encoding import Design
from engine.prediction.learner import Learner, Settings
from engine.prediction.target import Target

MOST_NEIGHBOURS = 100
BLOCK_DISTANCES = 2**19
ORDER_SEED = 42


class Neighbours(Learner):
    """Keeps the outcomes of each test person's nearest training persons, nearest first."""

    @staticmethod
    def space(target: Target, persons: int) -> dict[str, BaseDistribution]:
        return {"n_neighbors": IntDistribution(2, min(MOST_NEIGHBOURS, persons))}

    def _prepare(self, train: Design, test: Design) -> None:
        # Categories make many distances equal. The order of the file, which may follow the outcome,
        # must not decide who of them count as neighbours.
        order = np.random.default_rng(ORDER_SEED).permutation(len(train))
        values = self.values.astype(np.min_scalar_type(self.classes)) if self.classes else self.values
        self._outcomes = values[order][nearest(train.take(order), test, min(MOST_NEIGHBOURS, len(train))).T]

    def _predict(self, settings: Settings) -> Floats:
        outcomes = self._outcomes[: int(settings["n_neighbors"])]
        if not self.classes:
            return np.asarray(outcomes.mean(axis=0))
        return np.column_stack([(outcomes == code).mean(axis=0) for code in range(self.classes)])


def nearest(train: Design, test: Design, k: int) -> Ints:
    """Return the rows of the k training persons nearest to each test person, nearest first.

    For a test person a, the squared distance to b ranks as |b|^2 / 2 - a.b. Every training person has
    the same number of ones, so the level columns only add to a.b, 1 for each level that is shared.
    """
    half_squares = (train.numbers**2).sum(axis=1) / 2
    numbers, codes = train.numbers.T.copy(), train.codes.T.copy()
    found = np.empty((len(test), k), np.int64)
    step = max(16, BLOCK_DISTANCES // len(train))
    for start in range(0, len(test), step):
        block = slice(start, start + step)
        shared = np.zeros((len(found[block]), len(train)), np.min_scalar_type(len(codes)))
        for own, others in zip(test.codes[block].T, codes, strict=True):
            shared += own[:, None] == others
        distances = half_squares - test.numbers[block] @ numbers
        distances -= shared
        closest = np.argpartition(distances, k - 1, axis=1)[:, :k]
        order = np.argsort(np.take_along_axis(distances, closest, axis=1), axis=1)
        found[block] = np.take_along_axis(closest, order, axis=1)
    return found
