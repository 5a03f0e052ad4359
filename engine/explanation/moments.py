"""Means and standard deviations from running sums."""

import numpy as np

from engine.arrays import Floats


def mean_and_sd(counts: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Return NaN for the mean of nothing, and for the sd (over n - 1) of fewer than two."""
    mean = sums / np.where(counts > 0, counts, np.nan)
    variance = np.maximum(squares - sums * mean, 0) / np.where(counts > 1, counts - 1, np.nan)
    return mean, np.sqrt(variance)
