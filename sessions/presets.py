"""Defaults for what a study does not write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from engine.embedding.settings import DeepWalk, Line


@dataclass(frozen=True)
class Preset:
    deepwalk: DeepWalk
    estimators: Sequence[str]
    trials: int
    inner_folds: int
    prune: bool
    baselines: Sequence[str]
    repeats: int
    second_best: bool
    louvain_runs: int
    grid: tuple[DeepWalk | Line, ...] = ()
    """The embeddings of a study that writes no setting of training, if they are more than `deepwalk`."""


PUBLISHED_GRID: tuple[DeepWalk | Line, ...] = (
    *(
        DeepWalk(dimension, walks, length, window, epochs)
        for dimension, (walks, epochs), length, window in product(
            (32, 64, 128), ((10, 20), (100, 2)), (5, 10, 20), (2, 5, 8)
        )
    ),
    *(Line(dimension) for dimension in (8, 16, 24)),
)
STANDARD = Preset(
    DeepWalk(),
    estimators=("linear", "knn", "xgb"),
    trials=100,
    inner_folds=5,
    prune=True,
    baselines=("region", "degree", "neighbours"),
    repeats=5,
    second_best=False,
    louvain_runs=1000,
)
PRESETS = {
    "quick": replace(
        STANDARD,
        deepwalk=DeepWalk(num_walks=40, epochs=1),
        estimators=("linear", "xgb"),
        trials=10,
        inner_folds=3,
        baselines=("region",),
        repeats=1,
        louvain_runs=100,
    ),
    "standard": STANDARD,
    "paper": replace(
        STANDARD, prune=False, baselines=("region",), repeats=1, second_best=True, grid=PUBLISHED_GRID
    ),
}
