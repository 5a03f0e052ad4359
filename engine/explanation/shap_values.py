"""Which features a model leans on: exact SHAP values, and summaries of them that show no person."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints
from engine.bins import equal_count_bins
from engine.checkpoints import Checkpoints, forgetful
from engine.devices import Device
from engine.errors import InputError
from engine.explanation.shuffled import against_shuffled
from engine.prediction.boosting import Boosting
from engine.prediction.encoding import Design, Encoder, Features
from engine.prediction.folds import Folds
from engine.prediction.learner import Model, Settings, Shap
from engine.prediction.ledger import Ledger
from engine.prediction.linear import Linear
from engine.prediction.target import Target
from engine.prediction.tuning import Search, best_trial, tune
from engine.prediction.workers import workers
from engine.progress import Progress, silent

EXPLAINED: dict[str, type[Linear | Boosting]] = {"linear": Linear, "xgb": Boosting}
DECILES, FEWEST_VALUES = 10, 10
BLOCK_PERSONS = 512


@dataclass(frozen=True)
class Selected:
    """The dimension with the largest mean absolute SHAP value.

    `importance` and `shuffled_importance` are mean absolute SHAP values in the refits that hold shuffled
    copies of the dimensions: this dimension's, and the highest of any copy.
    """

    feature: str
    direction: int
    importance: float
    shuffled_importance: float
    outranks_shuffled: bool


@dataclass(frozen=True)
class Explanation:
    importance: pl.DataFrame
    """feature, importance, mean_absolute, direction, persons; by falling importance."""
    deciles: pl.DataFrame
    """feature, decile, persons, mean_shap, mean_value, with_value, one_hot; features in the same order."""
    settings: str
    selected: Selected | None
    values: Floats
    """Persons by encoded columns. This is personal data."""


@dataclass(frozen=True)
class Explainer:
    """A fitted model's SHAP values for the class in focus: in log odds, or in the units of a number."""

    model: Model
    of_output: Shap
    factor: float

    @classmethod
    def fit(
        cls,
        estimator: str,
        design: Design,
        target: Target,
        settings: Settings,
        focus: int | None,
        device: Device = "cpu",
    ) -> "Explainer":
        nobody = design.take(np.arange(0))
        learner = EXPLAINED[estimator](design, target, nobody, device)
        model = learner.fit(settings)
        if learner.scale:
            return cls(model, model.shap(0), float(learner.scale.sd))
        if focus is None or not 0 <= focus < learner.classes:
            raise ValueError("an outcome of classes is explained for one of its classes")
        if learner.classes == 2:  # the one output is the log odds of the second class
            return cls(model, model.shap(0), 1.0 if focus == 1 else -1.0)
        return cls(model, model.shap(focus), 1.0)

    def shap(self, design: Design) -> Floats:
        return self.of_output(design)[0] * self.factor


def explain(
    features: pl.DataFrame,
    target: Target,
    folds: Folds,
    search: Search,
    *,
    focus: int | None,
    dimensions: Sequence[str],
    households: Ints,
    seed: int,
    jobs: int,
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Explanation:
    """Tune on the outer folds, refit on everyone, and explain the class `focus` (None for a number).

    `dimensions` names the embedding's columns among the features; `seed` shuffles their copies.
    """
    if search.estimator not in EXPLAINED:
        raise InputError(
            f'The estimator "{search.estimator}" has no exact SHAP values.', 'explain "linear" or "xgb".'
        )
    columns, everyone = Features.of(features), np.arange(features.height)
    done, total = count(1), search.trials + 2
    ledger = Ledger(checkpoints)

    def report(**measures: float) -> None:
        progress(next(done), total, **measures)

    with workers(jobs) as pool:
        [trials] = tune(columns, target, [folds.outer], search, pool, report, ledger)
        best = best_trial(trials)
        design = Encoder(columns, everyone).encode(everyone)

        def part(number: int) -> Progress:
            return lambda done, of, /, **_: progress(search.trials + number + done / of, total)

        def fit(design: Design) -> Explainer:
            return Explainer.fit(search.estimator, design, target, best.settings, focus, search.device)

        values = _shap_of_everyone(fit(design), design, pool, ledger, part(0))
        importance, deciles = summarise(columns, values, pool)

        selected = None
        used = importance.filter(pl.col("feature").is_in(list(dimensions)), pl.col("direction").is_not_null())
        if used.height:
            top = used.sort("mean_absolute", descending=True, maintain_order=True).row(0, named=True)
            real, shuffled = against_shuffled(
                design,
                [columns.numeric.index(name) for name in dimensions],
                columns.numeric.index(top["feature"]),
                households,
                lambda widened, rows: fit(widened).shap(widened.take(rows)),
                seed,
                pool,
                part(1),
            )
            selected = Selected(top["feature"], top["direction"], real, shuffled, real > shuffled)
        progress(total, total, best=best.inner_score)
    return Explanation(importance, deciles, best.settings_json, selected, values)


def _shap_of_everyone(
    explainer: Explainer, design: Design, pool: Executor, ledger: Ledger, progress: Progress
) -> Floats:
    values, known = np.empty((len(design), design.width), order="F"), 0
    if (saved := ledger.saved("shap")) is not None:
        values[: (known := len(saved))] = saved

    def fill(start: int) -> int:
        rows = np.arange(start, min(start + BLOCK_PERSONS, len(design)))
        values[rows] = explainer.shap(design.take(rows))
        return start + len(rows)

    for done in pool.map(fill, range(known, len(design), BLOCK_PERSONS)):
        ledger.save_if_due(shap=values[:done])
        progress(done, len(design))
    return values


def summarise(features: Features, shap: Floats, pool: Executor) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the importance and decile tables of SHAP values (persons by encoded columns).

    Each column's persons are cut into ten equal-count bins by SHAP value. Its importance is the mean of
    the ten absolute bin means.
    """
    names, numeric = np.array(features.numeric + features.levels), len(features.numeric)

    def of_column(column: int) -> tuple[Floats, Floats, Ints, float, int | None]:
        if column < numeric:
            values = features.numbers[:, column]
        else:
            values = (features.codes == column - numeric).any(axis=1).astype(np.float64)
        own, known = shap[:, column], ~np.isnan(values)
        bins = equal_count_bins(own, DECILES)
        direction = _direction(values[known], own[known])
        with_value = np.bincount(bins[known], minlength=DECILES)
        return (
            _bin_means(bins, own),
            _bin_means(bins[known], values[known]),
            with_value,
            np.abs(own).mean(),
            direction,
        )

    by_column = zip(*pool.map(of_column, range(len(names))), strict=True)
    mean_shap, mean_value, with_value, mean_absolute, directions = map(np.array, by_column)
    importance = np.nanmean(np.abs(mean_shap), axis=1)
    order = np.argsort(-importance, kind="stable")
    sizes = np.bincount(equal_count_bins(shap[:, 0], DECILES), minlength=DECILES)
    mean_value[with_value < np.minimum(sizes, FEWEST_VALUES)] = np.nan  # it would be a few persons' own
    ranking = {
        "feature": names[order],
        "importance": importance[order],
        "mean_absolute": mean_absolute[order],
        "direction": pl.Series(directions[order].tolist(), dtype=pl.Int64),
        "persons": np.full(len(names), len(shap)),
    }
    deciles = {
        "feature": names[order].repeat(DECILES),
        "decile": np.tile(np.arange(DECILES), len(names)),
        "persons": np.tile(sizes, len(names)),
        "mean_shap": mean_shap[order].ravel(),
        "mean_value": mean_value[order].ravel(),
        "with_value": with_value[order].ravel(),
        "one_hot": (order >= numeric).repeat(DECILES),
    }
    return pl.DataFrame(ranking), pl.DataFrame(deciles, nan_to_null=True)


def _bin_means(bins: Ints, values: Floats) -> Floats:
    sizes = np.bincount(bins, minlength=DECILES)
    return np.bincount(bins, values, DECILES) / np.where(sizes > 0, sizes, np.nan)


def _direction(values: Floats, shap: Floats) -> int | None:
    """Return the sign of the correlation, or None where there is none."""
    if not len(values) or np.ptp(values) == 0 or np.ptp(shap) == 0:
        return None
    covariance = ((values - values.mean()) / np.ptp(values)) @ ((shap - shap.mean()) / np.ptp(shap))
    return int(np.sign(covariance)) or None
