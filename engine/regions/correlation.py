"""Correlations over regions or pairs. One that is undefined is missing, with its reason."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats

ROUNDING = 1e-10
"""Differences below this share of a value are rounding, not variance."""


@dataclass(frozen=True)
class Statistic:
    value: float | None
    n: int
    reason: str | None = None


def pearson(x: Floats, y: Floats, units: str = "regions with both values") -> Statistic:
    """Return r over the places where neither is NaN."""
    return partial_correlation(x, y, np.zeros((len(x), 0)), units)


def partial_correlation(
    x: Floats, y: Floats, controls: Floats, units: str = "regions with all values"
) -> Statistic:
    """Return r between what least squares on the columns of `controls` leaves of x and of y."""
    complete = ~(np.isnan(x) | np.isnan(y) | np.isnan(controls).any(axis=1))
    n, fewest = int(complete.sum()), 3 + controls.shape[1]
    if n < fewest:
        return Statistic(None, n, f"fewer than {fewest} {units}")
    pair = np.stack([x[complete], y[complete]])
    if (np.ptp(pair, axis=1) <= ROUNDING * np.abs(pair).max(axis=1)).any():
        return Statistic(None, n, "one of the two does not vary")
    pair = (pair - pair.mean(axis=1, keepdims=True)) / pair.std(axis=1, keepdims=True)
    if controls.shape[1]:
        held = controls[complete] - controls[complete].mean(axis=0)
        held /= np.where(held.any(axis=0), np.abs(held).max(axis=0), 1)
        pair = pair - (held @ np.linalg.lstsq(held, pair.T)[0]).T
    variances = (pair**2).mean(axis=1)
    if (variances < ROUNDING).any():
        return Statistic(None, n, "the controls fully explain one of the two")
    return Statistic(float(np.clip((pair[0] * pair[1]).mean() / np.sqrt(variances.prod()), -1, 1)), n)
