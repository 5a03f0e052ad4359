"""How alike two partitions are, beyond chance."""

import math

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from engine.arrays import Ints


def ami(a: Ints, b: Ints) -> float:
    """Return the adjusted mutual information of two labelings of the same regions; NaN for fewer than two.

        AMI = (MI - E[MI]) / ((H(a) + H(b)) / 2 - E[MI])

    E is the mean over random labelings with the same group sizes (Vinh, Epps and Bailey 2010).
    """
    pairs = np.unique(np.column_stack([a, b]), axis=0)
    if len(a) < 2:
        return math.nan
    # The same partition twice is 1 exactly, also where every region is alone and the formula is 0/0.
    if len(pairs) == len(np.unique(a)) == len(np.unique(b)):
        return 1.0
    return float(adjusted_mutual_info_score(a, b))
