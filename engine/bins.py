"""Equal-count bins, the one way in which values are cut into deciles and the like."""

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Ints


def equal_count_bins(values: ArrayLike, k: int) -> Ints:
    """Return each item's bin, 0 to k - 1: of M items sorted stably, rank r goes in bin floor(r k / M).

    Tied values may fall in different bins, so the sizes never differ by more than one.
    """
    order = np.argsort(values, kind="stable")
    bins = np.empty(len(order), np.int64)
    bins[order] = np.arange(len(order)) * k // len(order)
    return bins
