"""Person strength, the sum of edge utility over a person's ties, broken down by attribute.

A person whose strength is NaN has ties but no vector, and is left out.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from engine.arrays import Flags, Floats, Ints, Vectors
from engine.explanation.moments import mean_and_sd

UNKNOWN = "(unknown)"
BLOCK_PERSONS = 1 << 17


def strength_by_level(strength: Vectors, rows: Ints, attribute: pl.Series) -> pl.DataFrame:
    """Return persons, mean and sd for each dimension and level of an Enum; unknown is a level.

    `rows` gives each person's row of `strength`, or -1 for one outside the network, whose strength is 0.
    """
    assert isinstance(attribute.dtype, pl.Enum)
    levels = pl.Series([*attribute.dtype.categories, UNKNOWN])
    codes = attribute.to_physical().cast(pl.Int64).fill_null(len(levels) - 1).to_numpy()
    defined = _has_strength(strength, rows)
    codes, rows = codes[defined], rows[defined]
    sums, squares = np.zeros((2, strength.shape[1], len(levels)))
    for block, values in _blocks(strength, rows):
        members = csr_array(
            (np.ones(len(values)), codes[block], np.arange(len(values) + 1)), shape=(len(values), len(levels))
        )
        sums += values.T @ members
        squares += (values**2).T @ members
    counts = np.broadcast_to(np.bincount(codes, minlength=len(levels)), sums.shape)
    mean, sd = mean_and_sd(counts.astype(np.float64), sums, squares)
    at = np.nonzero(counts)
    columns = {"level": levels.gather(at[1]), "persons": counts[at], "mean": mean[at], "sd": sd[at]}
    return pl.DataFrame({"dimension": at[0], "attribute": attribute.name, **columns}, nan_to_null=True)


def strength_correlation(strength: Vectors, rows: Ints, attribute: pl.Series) -> pl.DataFrame:
    """Return Pearson's r of each dimension's strength with a number, over the persons who have it."""
    known = attribute.is_not_null().to_numpy() & _has_strength(strength, rows)
    x = attribute.to_numpy()[known]
    persons, width = len(x), strength.shape[1]
    r = np.full(width, np.nan)
    if persons > 2 and x.min() < x.max():
        x = (x - x.mean()) / x.std(ddof=1)
        sums, squares, products = np.zeros((3, width))
        for block, values in _blocks(strength, rows[known]):
            sums += values.sum(axis=0)
            squares += (values**2).sum(axis=0)
            products += np.einsum("i,ij->j", x[block], values)
        sd = mean_and_sd(np.full(width, float(persons)), sums, squares)[1]
        r = products / (persons - 1) / np.where(sd > 0, sd, np.nan)
    columns = {"dimension": np.arange(width), "attribute": attribute.name, "persons": np.full(width, persons)}
    return pl.DataFrame({**columns, "r": r}, nan_to_null=True)


def _has_strength(strength: Vectors, rows: Ints) -> Flags:
    return np.asarray((rows < 0) | ~np.isnan(strength[:, 0])[rows])


def _blocks(strength: Vectors, rows: Ints) -> Iterator[tuple[slice, Floats]]:
    for start in range(0, len(rows), BLOCK_PERSONS):
        block = slice(start, start + BLOCK_PERSONS)
        yield block, np.where(rows[block, None] >= 0, strength[rows[block]], 0).astype(np.float64)
