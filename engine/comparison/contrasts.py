"""What the beta regression says: contrasts between levels, and scores simulated from it."""

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d

from engine.arrays import Floats
from engine.comparison.factors import BEST_SUBSET, best_subset, level_pairs, varying
from engine.comparison.regression import SEED, Fit

CONTRASTS = {"factor": str, "level_1": str, "level_2": str, "estimate": float, "lower": float, "upper": float}
CONTRASTS |= {"excludes_zero": bool, "scores": int}
CHECK = {"draw": int, "score": float, "density": float, "cumulative": float}
BLOCK_DRAWS, CHECK_DRAWS, CHECK_BINS = 1000, 100, 60


def contrasts(fit: Fit | None) -> pl.DataFrame:
    """Return level 1 minus level 2 for each factor, at the mode, with a 95% interval.

    A level's value is the mean expected score over the observed rows that have it. A method's is the mean of
    its widths' values.
    """
    if fit is None:
        return pl.DataFrame(schema=CONTRASTS)
    cells = fit.cells.with_row_index("cell")
    compared = [(factor, cells, pair) for factor in varying(cells) for pair in level_pairs(cells, factor)]
    best = best_subset(cells)
    if best.height < cells.filter(estimator="xgb").height:
        pairs = level_pairs(best, "feature_set")
        compared += [
            (BEST_SUBSET, best, p) for p in pairs if p[:2] == ("embeddings_covariates", "covariates")
        ]
    rows, weights = [], np.zeros((cells.height, len(compared)))
    for at, (factor, among, (first, second, *sides)) in enumerate(compared):
        share = pl.col("scores")
        if factor == "method":
            share /= share.sum().over("dimension")
        members = [among.filter(side) for side in sides]
        for sign, side in zip((1, -1), members, strict=True):
            weights[side["cell"], at] = sign * side.select(share / share.sum()).to_series().to_numpy()
        rows.append((factor, first, second, sum(side["scores"].sum() for side in members)))
    blocks = (slice(start, start + BLOCK_DRAWS) for start in range(0, len(fit.zero), BLOCK_DRAWS))
    values = np.vstack([fit.mu(block) @ weights for block in blocks]) * (1 - fit.zero[:, None])
    lower, upper = np.quantile(values[1:], [0.025, 0.975], axis=0)
    named = pl.DataFrame(
        rows, {name: CONTRASTS[name] for name in ("factor", "level_1", "level_2", "scores")}, orient="row"
    )
    return named.with_columns(
        estimate=values[0], lower=lower, upper=upper, excludes_zero=(lower > 0) | (upper < 0)
    ).select(*CONTRASTS)


def predictive_check(fit: Fit | None) -> pl.DataFrame:
    """Return the density and cumulative distribution of the scores, observed (no draw) and simulated.

    Each of 100 draws simulates a score for every row. All are smoothed alike, by Silverman's rule.
    """
    if fit is None:
        return pl.DataFrame(schema=CHECK)
    observed = np.concatenate(fit.cells["score"].to_list())
    random, draws = np.random.default_rng(SEED), slice(1, CHECK_DRAWS + 1)
    mu, phi = (np.repeat(values, fit.cells["scores"], axis=1) for values in (fit.mu(draws), fit.phi(draws)))
    simulated = random.beta(mu * phi, (1 - mu) * phi) * (random.random(mu.shape) >= fit.zero[draws, None])
    low, high = np.quantile(simulated, [0.001, 0.999])
    low, high = np.floor(100 * min(low, observed.min())) / 100, np.ceil(100 * max(high, observed.max())) / 100
    edges = np.linspace(low, max(high, low + 0.01), CHECK_BINS + 1)
    width = edges[1] - edges[0]
    smoothing = max(0.5, 0.9 * observed.std() * len(observed) ** -0.2 / width)

    def curves(draw: int | None, values: Floats) -> pl.DataFrame:
        density = gaussian_filter1d(np.histogram(values, edges)[0] / len(values) / width, smoothing)
        middles = edges[:-1] + width / 2
        cumulative = np.searchsorted(np.sort(values), middles, side="right") / len(values)
        return pl.DataFrame([[draw] * CHECK_BINS, middles, density, cumulative], CHECK, orient="col")

    return pl.concat(
        [curves(None, observed), *(curves(draw, values) for draw, values in enumerate(simulated))]
    )
