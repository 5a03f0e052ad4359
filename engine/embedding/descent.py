"""What DeepWalk and LINE do around their kernels: start, take up again, lower the rate, measure the loss."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Vectors

FEWEST_REPORTS = 40
"""Enough points for a loss curve."""
LOSS_PAIRS = 1024

_LAST_RATE = 0.0001
_BLOCK_VALUES = 2**21


def row_blocks(table: Vectors, report: Callable[[], None]) -> Iterator[slice]:
    """Yield all rows in parts, with a report before each: a pass over a country's table takes long."""
    rows = max(1, _BLOCK_VALUES // table.shape[1])
    for start in range(0, len(table), rows):
        report()
        yield slice(start, start + rows)


def restore(
    tables: Mapping[str, Vectors], saved: Mapping[str, NDArray[Any]], report: Callable[[], None]
) -> None:
    """Overwrite the tables with those of a checkpoint."""
    for name, table in tables.items():
        for rows in row_blocks(table, report):
            table[rows] = saved[name][rows]


def rate_at(share: float, first_rate: float) -> float:
    """Return the learning rate when `share` of the training is done. It falls linearly, to 0.0001."""
    return first_rate - share * max(first_rate - _LAST_RATE, 0)


def mean_loss(centres: Vectors, contexts: Vectors) -> float:
    """Return the mean of -log s(x . c_0) - sum_n log s(-x . c_n), given each x and its rows c_0, c_1, ..."""
    scores = np.einsum("pd,pkd->pk", centres, contexts)
    scores[:, 0] *= -1
    return float(
        (np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))).sum(dtype=np.float64) / len(scores)
    )
