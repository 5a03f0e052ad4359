"""Region strength and the extreme pairs, from gamma: the mean utility of each pair of regions."""

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints

EXTREME_SHARE = 0.01


def region_strength(gamma: Floats) -> tuple[Floats, Ints]:
    """Return Q(m), the plain sum over n of gamma(m, n) with n = m included, and the number of its terms."""
    terms = np.count_nonzero(~np.isnan(gamma), axis=1)
    return np.where(terms > 0, np.nansum(gamma, axis=1), np.nan), terms


def extreme_pairs(gamma: Floats, counts: Floats, more_than: float) -> pl.DataFrame:
    """Return the pairs strictly beyond the 1% or 99% quantile that also have a count over `more_than`.

    The quantiles are over the whole matrix, as published: a pair of two regions counts twice.
    """
    known = gamma[~np.isnan(gamma)]
    low, high = np.quantile(known, [EXTREME_SHARE, 1 - EXTREME_SHARE]) if len(known) else (0, 0)
    i, j = np.nonzero(np.triu(((gamma < low) | (gamma > high)) & (counts > more_than)))
    top = gamma[i, j] > high
    pairs = {"side": np.where(top, "top", "bottom"), "source": i, "target": j, "utility": gamma[i, j]}
    table = pl.DataFrame(
        {**pairs, "count": counts[i, j], "quantile": np.where(top, high, low).astype(np.float64)}
    )
    return table.sort("utility", descending=True, maintain_order=True)
