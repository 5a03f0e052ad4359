"""The embedding study's beta regression of fold scores, by a Laplace approximation.

    y ~ Beta(mu phi, (1 - mu) phi)
    logit mu = estimator * feature_set + num_walks * walk_length + the other settings
    log phi  = estimator + feature_set

The coefficients of mu have Normal(0, 2.5) priors. Those of log phi have Exponential(1) priors, which keep
them positive, and are written as exp(g). An R2 of 0 or less counts as 0, which has a constant probability z.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from scipy import optimize
from scipy.special import betaln, digamma, expit, logit

from engine.arrays import Floats
from engine.comparison.factors import HAS_EMBEDDING, MODEL, SETTINGS, gathered

REFERENCES = {
    "estimator": "knn",
    "feature_set": "covariates",
    "num_walks": "10",
    "walk_length": "10",
    "window_size": "2",
    "dimension": "deepwalk 128",
}
"""Any other factor, and a grid without these levels, takes its first level."""
INTERACTIONS = (MODEL, ("num_walks", "walk_length"))
PRIOR_SD, HIGHEST_SCORE = 2.5, 1 - 1e-6
DRAWS, SEED = 20_000, 0
SCORES_PER_COEFFICIENT, STEEPEST_MODE = 2, 0.1
STEP = 1e-5
"""For the Hessian, which is a central difference of the exact gradient."""


@dataclass(frozen=True)
class Fit:
    """Row 0 of the coefficients and of `zero` is the mode; the other rows are draws."""

    cells: pl.DataFrame
    """Each distinct combination of the factors, with its `score` as a list, and their number, `scores`."""
    of_mu: Floats
    of_phi: Floats
    """Cells by columns."""
    for_mu: Floats
    for_phi: Floats
    zero: Floats

    def mu(self, draws: slice) -> Floats:
        """Return draws by cells."""
        return np.asarray(expit(self.for_mu[draws] @ self.of_mu.T))

    def phi(self, draws: slice) -> Floats:
        return np.asarray(np.exp(self.for_phi[draws] @ self.of_phi.T))


def fit(scores: pl.DataFrame) -> Fit | None:
    """Return the posterior, or None if too few scores are above 0, or they do not vary."""
    blanked = scores.with_columns(
        pl.col("score").clip(0, HIGHEST_SCORE), pl.when(HAS_EMBEDDING).then(pl.col(*SETTINGS))
    )
    cells = gathered(blanked, [*MODEL, *SETTINGS]).with_columns(scores=pl.col("score").list.len())
    rows, y = cells["scores"].to_numpy().astype(np.float64), np.concatenate(cells["score"].to_list())
    cell_of, y = np.repeat(np.arange(cells.height), cells["scores"])[y > 0], y[y > 0]
    positives, logs, rest_logs = (
        np.bincount(cell_of, of, cells.height) for of in (None, np.log(y), np.log1p(-y))
    )
    of_mu, of_phi = _designs(cells, rows)
    split = of_mu.shape[1]
    if len(y) < SCORES_PER_COEFFICIENT * (split + of_phi.shape[1]):
        return None

    def cost(parameters: Floats) -> tuple[float, Floats]:
        """Return minus the log posterior, and its gradient."""
        for_mu, g = parameters[:split], parameters[split:]
        for_phi = np.exp(np.minimum(g, 5))  # a line search may stray; no mode lies so far out
        mu, phi = expit(of_mu @ for_mu).clip(1e-12, 1 - 1e-12), np.exp((of_phi @ for_phi).clip(-40, 40))
        a, b = mu * phi, (1 - mu) * phi
        likelihood = ((a - 1) * logs + (b - 1) * rest_logs - positives * betaln(a, b)).sum()
        prior = -(for_mu**2).sum() / (2 * PRIOR_SD**2) - for_phi.sum() + g.sum()
        by_a = logs + positives * (digamma(phi) - digamma(a))
        by_b = rest_logs + positives * (digamma(phi) - digamma(b))
        gradient = np.r_[
            of_mu.T @ ((by_a - by_b) * a * (1 - mu)) - for_mu / PRIOR_SD**2,
            (of_phi.T @ (by_a * a + by_b * b) - 1) * for_phi + 1,
        ]
        return -(likelihood + prior), -gradient

    def hessian(parameters: Floats) -> Floats:
        steps = STEP * np.eye(len(parameters))
        slopes = np.array([cost(parameters + step)[1] - cost(parameters - step)[1] for step in steps])
        return np.asarray((slopes + slopes.T) / (4 * STEP))

    start = np.r_[np.zeros(split), 1, np.full(of_phi.shape[1] - 1, -1)]
    start[0] = logit(y.mean())
    mode = optimize.minimize(
        cost,
        start,
        jac=True,
        hess=hessian,
        method="trust-exact",
        options={"max_trust_radius": 2, "maxiter": 200},
    ).x
    random = np.random.default_rng(SEED)
    curvatures, axes = np.linalg.eigh(hessian(mode))
    if curvatures.min() <= 0 or np.abs(cost(mode)[1]).max() > STEEPEST_MODE:
        return None
    root = (axes / np.sqrt(curvatures)) @ axes.T  # symmetric, so that the axes' signs do not matter
    draws = np.vstack([mode, mode + random.standard_normal((DRAWS, len(mode))) @ root])
    zeros, zero = rows.sum() - positives.sum(), np.zeros(DRAWS + 1)
    if scores["metric"][0] == "r2" or zeros:
        zero = np.r_[zeros / rows.sum(), random.beta(1 + zeros, 1 + positives.sum(), DRAWS)]
    return Fit(cells, of_mu, of_phi, draws[:, :split], np.exp(draws[:, split:]), zero)


def _designs(cells: pl.DataFrame, rows: Floats) -> tuple[Floats, Floats]:
    """Return the columns of mu and of phi. There is no term for the method: its widths stand for it."""
    levels = cells.with_columns(
        dimension=pl.concat_str("method", "dimension", separator=" ", ignore_nulls=True)
    )
    levels = levels.with_columns(pl.when(HAS_EMBEDDING).then("dimension"))
    terms = {name: _indicators(levels[name]) for name in (*MODEL, *SETTINGS) if name != "method"}
    crossed = [a & b for first, second in INTERACTIONS for a, b in product(terms[first], terms[second])]
    of_mu = [*(column for columns in terms.values() for column in columns), *crossed]
    return _centred(of_mu, rows), _centred([column for name in MODEL for column in terms[name]], rows)


def _indicators(levels: pl.Series) -> list[pl.Series]:
    present = sorted(levels.drop_nulls().unique())
    reference = (
        REFERENCES[levels.name] if REFERENCES.get(levels.name) in present else min(present, default="")
    )
    return [levels.eq_missing(level) for level in present if level != reference]


def _centred(indicators: list[pl.Series], rows: Floats) -> Floats:
    """Return an intercept and the centred columns, without those that the earlier ones span."""
    kept, basis = [np.ones(len(rows))], np.full((len(rows), 1), len(rows) ** -0.5)
    for column in (indicator.to_numpy().astype(np.float64) for indicator in indicators):
        rest = column - basis @ (basis.T @ column)
        if (size := np.linalg.norm(rest)) > 1e-6:
            kept.append(column - np.average(column, weights=rows))
            basis = np.column_stack([basis, rest / size])
    return np.column_stack(kept)
