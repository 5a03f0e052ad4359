"""How much work a task is, in units whose speed the trial measures. Both count with these functions."""

import math
from dataclasses import dataclass

from engine.embedding.settings import DeepWalk, Line

USUAL = DeepWalk()
LANES = 16
"""Training pads each row of floats to a multiple of this."""
IN_CACHE_PERSONS = 20_000
PREPARING_WALKS = 0.5
"""Counting the visits and laying out the tables take as long as so many walks from each person."""
DINE_BATCH, DINE_STEPS, DINE_EPOCHS = 10_000, 2_000, 50


@dataclass(frozen=True)
class Fitting:
    """One model's nested cross-validation."""

    estimator: str
    rows: int
    width: int
    outputs: int
    """1 for a number or two classes; otherwise the classes."""
    folds: int
    inner_folds: int
    trials: int
    prune: bool


def beyond_cache(persons: int, per_tenfold: float = 0.5) -> float:
    """Random reads slow down as the persons outgrow the processor's caches."""
    return 1 + per_tenfold * math.log10(max(1, persons / IN_CACHE_PERSONS))


def import_slowing(persons: int) -> float:
    """The trial's one small file of text goes slower than large files do."""
    return 0.55 * beyond_cache(persons, 0.15)


def pass_slowing(persons: int, cores: int) -> float:
    """The trial's network is one span, and so is passed over on one core."""
    return beyond_cache(persons, 0.3) / math.pow(cores, 0.8)


def training_slowing(persons: int) -> float:
    return beyond_cache(persons, 0.3)


def tokens(persons: int, settings: DeepWalk) -> float:
    """Persons in walks, each weighed by the arithmetic that the settings give it."""
    count = persons * (settings.num_walks * settings.epochs + PREPARING_WALKS) * settings.walk_length
    width = max(1, settings.dimension / USUAL.dimension)
    pairs = (min(settings.window_size, settings.walk_length) + 1) / (USUAL.window_size + 1)
    negatives = (settings.negatives + 1) / (USUAL.negatives + 1)
    if settings.backend == "gensim":
        return count * 30 * math.sqrt(width) * pairs * negatives
    return count * math.pow(width, 0.9) * math.sqrt(pairs * negatives) * training_slowing(persons)


def samples(persons: int, ties: int, settings: Line) -> float:
    """LINE's sampled arcs, in tokens of DeepWalk."""
    epochs = settings.for_network(persons, 2 * ties).epochs or 0
    return 0.4 * 2 * ties * epochs * padded(settings.dimension) / LANES * training_slowing(persons)


def padded(width: int) -> int:
    return math.ceil(width / LANES) * LANES


def dine_steps(persons: int) -> int:
    return max(DINE_STEPS, math.ceil(DINE_EPOCHS * persons / DINE_BATCH))


def dine_step(persons: int, dimension: int) -> float:
    return 0.3 + 0.7 * min(1, persons / DINE_BATCH) * math.pow(dimension / USUAL.dimension, 1.5)


def fits(model: Fitting) -> float:
    """A fixed part for each trial, and a part for each fit that grows with its table."""
    rows = model.rows * (1 - 1 / model.folds) * (1 - 1 / model.inner_folds)
    if model.estimator == "xgb":
        per_search = float(model.trials * model.inner_folds)
        if model.prune:
            per_search = model.trials + _survivors(5, model) + (model.inner_folds - 2) * _survivors(2, model)
        return model.folds * (per_search + 2) * model.outputs * (0.25 + rows * (model.width + 8) / 50_000)
    searches, splits = model.folds * model.trials, model.folds * (model.inner_folds + 1)
    if model.estimator == "knn":
        return searches * (1 + model.inner_folds * rows / 40_000) + splits * rows**2 / 2_000_000
    return (
        searches * (1 + model.inner_folds * rows / 10_000)
        + splits * rows * (model.width + 20) * math.pow(model.outputs, 0.7) / 11_000
    )


def _survivors(best: int, model: Fitting) -> float:
    """So many trials are among the `best` of those before them, if later ones are a little better."""
    return min(model.trials, best * (1 + 2 * math.log(max(1, model.trials / 10))))


def louvain_runs(regions: int, runs: int) -> float:
    return runs * (regions**2 + 5_000)
