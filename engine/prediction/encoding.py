"""From a table of features to the numbers that a model sees, fitted on the training rows alone."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from engine.arrays import Floats, Ints
from engine.errors import InputError

MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Features:
    """A table of features as arrays. Nothing in it is fitted, so all folds can share it."""

    numbers: Floats
    """Persons by numeric columns; NaN is missing."""
    codes: Ints
    """Persons by categorical columns; an index into `levels`."""
    numeric: tuple[str, ...]
    levels: tuple[str, ...]
    """`column=level` for each level that occurs, one column after another."""

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Features":
        if not table.width:
            raise InputError("There are no features to predict from.", "give the outcome `covariates`.")
        numbers, codes, numeric, levels = [], [], [], list[str]()
        for column in table:
            if column.dtype in (pl.String, pl.Enum, pl.Categorical):
                present = column.unique().sort(nulls_last=True).cast(pl.String)
                places = np.arange(len(levels), len(levels) + len(present))
                codes.append(column.cast(pl.String).replace_strict(present, places).to_numpy())
                levels += [f"{column.name}={level}" for level in present.fill_null(MISSING_LEVEL)]
            else:
                numbers.append(_as_numbers(column))
                numeric.append(column.name)
        return cls(
            np.array(numbers, np.float64).reshape(-1, table.height).T.copy(),
            np.array(codes, np.int64).reshape(-1, table.height).T.copy(),
            tuple(numeric),
            tuple(levels),
        )


def _as_numbers(column: pl.Series) -> Floats:
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f'The column "{column.name}" holds neither numbers nor categories.',
            "turn it into a number with `derive`, or take it out of `covariates`.",
        )
    numbers = column.cast(pl.Float64).to_numpy()
    if np.isinf(numbers).any():
        raise InputError(
            f'The column "{column.name}" has infinite values.',
            "correct them; in `derive`, look for a division by 0 or the logarithm of 0.",
        )
    return numbers


@dataclass(frozen=True)
class Design:
    """Encoded persons: the numeric columns, then one column of 0 and 1 for each of `levels` levels."""

    numbers: Floats
    codes: Ints
    """Persons by categorical columns: which level column is 1, or -1 for a level unseen in training."""
    levels: int

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return int(self.numbers.shape[1]) + self.levels

    def take(self, rows: Ints) -> "Design":
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def one_hot(self) -> sparse.csr_array:
        """Return the level columns. They are sparse because a region can have thousands of levels."""
        seen = self.codes >= 0
        starts = np.append(0, np.cumsum(seen.sum(axis=1)))
        return sparse.csr_array((np.ones(starts[-1]), self.codes[seen], starts), (len(self), self.levels))

    def dense(self) -> Floats:
        return np.hstack([self.numbers, self.one_hot().toarray()])


@dataclass(frozen=True)
class Scale:
    """The mean and standard deviation (dividing by n, as scikit-learn does) of each column."""

    mean: Floats
    sd: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> "Scale":
        # Within 0..1 no square overflows, and a constant column is exactly 0, not rounding noise.
        lowest, spread = numbers.min(axis=0), np.ptp(numbers, axis=0)
        within = (numbers - lowest) / np.where(spread > 0, spread, 1)
        return cls(
            lowest + spread * within.mean(axis=0), np.where(spread > 0, spread * within.std(axis=0), 1)
        )

    def standardise(self, numbers: Floats) -> Floats:
        return (numbers - self.mean) / self.sd

    def restore(self, standardised: Floats) -> Floats:
        return standardised * self.sd + self.mean


class Encoder:
    """Fills numbers with the median and standardises them; gives each level seen in training a column."""

    def __init__(self, features: Features, train: Ints) -> None:
        self._features = features
        numbers = features.numbers[train]
        known = (column[~np.isnan(column)] for column in numbers.T)
        self._medians = np.array([np.median(column) if len(column) else 0.0 for column in known])
        filled = self._filled(numbers)
        self._scale = Scale.fit(filled)
        self._varies = np.ptp(filled, axis=0) > 0
        seen = np.unique(features.codes[train])
        self._levels = len(seen)
        self._column_of = np.full(len(features.levels), -1)
        self._column_of[seen] = np.arange(len(seen))

    def encode(self, rows: Ints) -> Design:
        numbers = self._scale.standardise(self._filled(self._features.numbers[rows]))
        numbers[:, ~self._varies] = 0  # nothing was learnt of these, and they have no scale
        return Design(numbers, self._column_of[self._features.codes[rows]], self._levels)

    def _filled(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self._medians, numbers)
