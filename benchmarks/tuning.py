"""One outer fold of tuning (100 trials, 5 inner folds) beside scikit-learn pipelines under Optuna.

Both sides search the same spaces on the same inner folds. Each winner is scored on 20,000 further persons,
which gives the mean outer score with far less noise than a fifth of the rows would.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import fmean

import numpy as np
import optuna
import polars as pl
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.measuring import Options, Row, faster, no_worse, timed
from engine.arrays import Ints
from engine.prediction.encoding import Features
from engine.prediction.folds import make_folds
from engine.prediction.learner import Settings
from engine.prediction.metrics import score
from engine.prediction.target import Target
from engine.prediction.tuning import LEARNERS, SEED, Search, best_trial, bind, tune
from engine.prediction.workers import workers

_TRIALS, _FOLDS, _HELD_OUT = 100, 5, 20_000
_NUMBERS, _CATEGORIES = [f"x{at}" for at in range(50)], ["gender", "parents", "education"]


def run(options: Options) -> Iterator[Row]:
    for rows, has_classes in product((6_000, 17_000), (True, False)):
        training = rows * (_FOLDS - 1) // _FOLDS
        features, target = _respondents(training + _HELD_OUT, has_classes)
        loop = np.full(features.height, -1)
        loop[:training] = make_folds(target.take(np.arange(training)), np.arange(training), _FOLDS, 2).outer
        ours, peer = (
            [timed(partial(side, name, features, target, loop, options.jobs)) for name in LEARNERS]
            for side in (_ours, _peer)
        )
        case = f"{rows:,} rows, {'4 classes' if has_classes else 'a number'}"
        speeds = (len(side) * _TRIALS / sum(seconds for _, seconds in side) for side in (ours, peer))
        yield faster(case, next(speeds), next(speeds), "trials/s", target=8)
        scores = (fmean(found for found, _ in side) for side in (ours, peer))
        yield no_worse(f"  mean {target.metric}", next(scores), next(scores), margin=0.005)
        for name, (our_score, our_time), (peer_score, peer_time) in zip(LEARNERS, ours, peer, strict=True):
            measured = f"{our_time:.1f} s, {our_score:.4f}", f"{peer_time:.1f} s, {peer_score:.4f}"
            yield Row(f"  {name}", *measured, f"{peer_time / our_time:.1f}x", "2x", peer_time >= 2 * our_time)


def _respondents(rows: int, has_classes: bool) -> tuple[pl.DataFrame, Target]:
    """Return 61 encoded features, some missing, and an outcome that is partly not linear in them."""
    random = np.random.default_rng(0)
    traits = random.normal(size=(rows, 8))
    numbers = 0.4 * traits @ random.normal(size=(8, len(_NUMBERS))) + random.normal(
        size=(rows, len(_NUMBERS))
    )
    education = np.digitize(traits[:, 0] + random.normal(size=rows), [-1.5, -0.7, 0, 0.7, 1.5])
    leaning = (
        0.35 * traits[:, :4] @ random.normal(size=(4, 4))
        + np.outer(numbers[:, 0] * numbers[:, 1] > 0, [0.5, 0, -0.5, 0])
        + np.outer(np.abs(numbers[:, 2]), [0, 0.4, 0, -0.3])
        + np.outer(education, [0.1, -0.1, 0, 0])
        + [1, 0, -0.3, -0.5]
        + random.gumbel(size=(rows, 4))
    )
    numbers[:, :10][random.random((rows, 10)) < 0.05] = np.nan
    codes = np.column_stack([random.integers(2, size=rows), random.integers(3, size=rows), education])
    features = pl.DataFrame(numbers, _NUMBERS).hstack(pl.DataFrame(codes, _CATEGORIES).cast(pl.String))
    if has_classes:
        return features, Target(leaning.argmax(axis=1), tuple("abcd"), "macro_auc")
    return features, Target(leaning[:, 0] - leaning[:, 2], (), "r2")


def _ours(estimator: str, features: pl.DataFrame, target: Target, loop: Ints, jobs: int) -> float:
    columns, train, test = Features.of(features), np.flatnonzero(loop >= 0), np.flatnonzero(loop < 0)
    with workers(jobs) as pool:
        [trials] = tune(columns, target, [loop], Search(estimator, _TRIALS, True), pool, lambda **_: None)
    learner = bind(estimator, columns, target, train, test)
    return score(target.take(test), learner.predict(best_trial(trials).settings))


def _peer(estimator: str, features: pl.DataFrame, target: Target, loop: Ints, jobs: int) -> float:
    """The inner folds go to `jobs` processes, each with one thread."""
    frame, train = features.to_pandas(), loop >= 0
    x, y, folds = frame[train], target.values[train], PredefinedSplit(loop[train])
    scorer = get_scorer("roc_auc_ovr" if target.classes else "r2")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=SEED))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for _ in range(_TRIALS):
            trial = study.ask(LEARNERS[estimator].space(target, len(y)))
            model = _pipeline(estimator, target, trial.params)
            study.tell(trial, cross_val_score(model, x, y, cv=folds, scoring=scorer, n_jobs=jobs).mean())
        model = _pipeline(estimator, target, study.best_params).fit(x, y)
    return float(scorer(model, frame[~train], target.values[~train]))


def _pipeline(estimator: str, target: Target, settings: Settings) -> Pipeline:
    for_number, for_classes = {
        "linear": (Ridge, LogisticRegression),
        "knn": (KNeighborsRegressor, KNeighborsClassifier),
        "xgb": (xgboost.XGBRegressor, xgboost.XGBClassifier),
    }[estimator]
    fixed = {"n_estimators": 100, "tree_method": "hist", "n_jobs": 1} if estimator == "xgb" else {}
    encoding = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), _NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), _CATEGORIES),
    )
    return make_pipeline(encoding, (for_classes if target.classes else for_number)(**settings, **fixed))
