"""Whether one model beats another, from their scores on the same folds."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import polars as pl
from scipy.special import stdtrit

from engine.arrays import Floats


@dataclass(frozen=True)
class Paired:
    """A mean difference in score with its 95% interval: "better", "worse" or "no clear difference"."""

    difference: float
    se: float
    lower: float
    upper: float
    verdict: str


def paired(differences: Floats) -> Paired:
    """Judge the differences d between two models' scores on each of F folds.

        se = sqrt((1 / F + 1 / (F - 1)) var(d))        interval = mean(d) +- t(0.975, F - 1) se

    The second term allows for the overlap of the training sets (Nadeau and Bengio's correction).
    """
    folds = len(differences)
    if folds < 2 or not np.isfinite(differences).all():
        raise ValueError("a paired verdict needs a score on each of two or more folds")
    difference = float(np.mean(differences))
    se = sqrt((1 / folds + 1 / (folds - 1)) * np.var(differences, ddof=1))
    margin = float(stdtrit(folds - 1, 0.975)) * se
    lower, upper = difference - margin, difference + margin
    verdict = "better" if lower > 0 else "worse" if upper < 0 else "no clear difference"
    return Paired(difference, se, lower, upper, verdict)


def best_per_fold(scores: pl.DataFrame) -> Floats:
    """Return, for each outer fold in order, the `score` of the row with the best `inner_score`.

    The first row wins a tie. The held-out score has no say, so many cells cannot win by luck.
    """
    ranked = scores.sort(
        "fold", "inner_score", descending=[False, True], nulls_last=True, maintain_order=True
    )
    return ranked.unique("fold", keep="first", maintain_order=True)["score"].to_numpy()
