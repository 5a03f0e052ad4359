"""Defaults for what a study does not write."""

from dataclasses import dataclass

from engine.embedding.settings import DeepWalk


@dataclass(frozen=True)
class Preset:
    deepwalk: DeepWalk
    estimators: tuple[str, ...]
    trials: int
    inner_folds: int
    louvain_runs: int


PRESETS = {
    "quick": Preset(
        DeepWalk(num_walks=40, epochs=1), ("linear", "xgb"), trials=10, inner_folds=3, louvain_runs=100
    ),
    "standard": Preset(DeepWalk(), ("linear", "knn", "xgb"), trials=100, inner_folds=5, louvain_runs=1000),
}
