"""The outcome to predict. Charts read this, so it imports no heavy library."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from engine.arrays import Ints

CHANCE: dict[str, float] = {"macro_auc": 0.5, "weighted_auc": 0.5, "r2": 0.0}
"""The score of a model that knows nothing, by metric."""


@dataclass(frozen=True)
class Target:
    """One value per respondent: int64 codes into `classes`, or float64 numbers when there are no classes."""

    values: np.ndarray
    classes: tuple[str, ...]
    metric: str

    def take(self, rows: Ints) -> Target:
        """Return the outcome of some respondents."""
        return replace(self, values=self.values[rows])
