"""Nested cross-validation: tune within each outer training part, and score on the part held out."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from engine.arrays import Floats
from engine.checkpoints import Checkpoints, forgetful
from engine.prediction.encoding import Features
from engine.prediction.folds import Folds
from engine.prediction.ledger import Ledger
from engine.prediction.metrics import other_scores, score
from engine.prediction.target import Target
from engine.prediction.tuning import Search, Trial, best_trial, bind, tune
from engine.prediction.workers import workers
from engine.progress import Progress, silent

TUNING_BYTES = 2**31
"""Outer folds are tuned together as long as their encoded inner splits fit in about this much memory."""


@dataclass(frozen=True)
class CrossValidation:
    scores: pl.DataFrame
    """fold, metric, score, train_score, inner_score, persons, train_persons, settings."""
    trials: pl.DataFrame
    """fold, trial, inner_score, pruned, settings. A pruned trial has no inner score."""
    other_scores: pl.DataFrame
    """fold, metric, score."""


def cross_validate(
    features: pl.DataFrame,
    target: Target,
    folds: Folds,
    search: Search,
    *,
    jobs: int,
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> CrossValidation:
    """Score one estimator on one set of features. `progress` counts the trials of all outer folds."""
    columns = Features.of(features)
    loops, done = list(folds.inner), count(1)
    bytes_per_loop = 8 * features.height * features.width * (int(folds.inner.max()) + 1)
    together = max(1, TUNING_BYTES // bytes_per_loop)
    trials: list[list[Trial]] = []
    ledger = Ledger(checkpoints)

    def report(**measures: float) -> None:
        progress(next(done), len(loops) * search.trials, **measures)

    def predict_everyone(fold: int) -> Floats:
        train = np.flatnonzero(folds.outer != fold)
        learner = bind(search.estimator, columns, target, train, np.arange(features.height), search.device)
        return learner.predict(best_trial(trials[fold]).settings)

    with workers(jobs) as pool:
        for first in range(0, len(loops), together):
            trials += tune(columns, target, loops[first : first + together], search, pool, report, ledger)
        predictions = list(pool.map(predict_everyone, range(len(loops))))
        return _tables(target, folds, trials, predictions)


def _tables(
    target: Target, folds: Folds, trials: list[list[Trial]], predictions: list[Floats]
) -> CrossValidation:
    scores, tried, others = [], [], []
    for fold, predicted in enumerate(predictions):
        train, test = np.flatnonzero(folds.outer != fold), np.flatnonzero(folds.outer == fold)
        best = best_trial(trials[fold])
        scores.append(
            {
                "fold": fold,
                "metric": target.metric,
                "score": score(target.take(test), predicted[test]),
                "train_score": score(target.take(train), predicted[train]),
                "inner_score": best.inner_score,
                "persons": len(test),
                "train_persons": len(train),
                "settings": best.settings_json,
            }
        )
        tried += [
            {
                "fold": fold,
                "trial": trial.number,
                # A mean over fewer folds cannot be compared with the others.
                "inner_score": None if trial.pruned else trial.inner_score,
                "pruned": trial.pruned,
                "settings": trial.settings_json,
            }
            for trial in trials[fold]
        ]
        others += [
            {"fold": fold, "metric": metric, "score": float(value)}
            for metric, value in other_scores(target.take(test), predicted[test]).items()
        ]
    return CrossValidation(pl.DataFrame(scores), pl.DataFrame(tried), pl.DataFrame(others))
