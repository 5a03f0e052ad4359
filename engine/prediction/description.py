"""Who the respondents are: each variable alone, and each pair together."""

from itertools import combinations
from math import fsum, sqrt

import numpy as np
import polars as pl

from engine.reading.columns import natural_order

NUMBERS = {"variable": str, "persons": int, "missing": int, "mean": float, "sd": float}
LEVELS = {"variable": str, "level": str, "persons": int, "share": float}
ASSOCIATIONS = {"a": str, "b": str, "measure": str, "value": float, "persons": int}


def describe_numbers(table: pl.DataFrame) -> pl.DataFrame:
    rows = [
        (column.name, column.count(), column.null_count(), *_mean_and_sd(column.drop_nulls().to_list()))
        for column in table
        if column.dtype.is_numeric()
    ]
    return pl.DataFrame(rows, NUMBERS, orient="row")


def _mean_and_sd(values: list[float]) -> tuple[float | None, float | None]:
    return float(np.mean(values)) if values else None, float(np.std(values, ddof=1)) if values[1:] else None


def describe_levels(table: pl.DataFrame) -> pl.DataFrame:
    """Return the persons at each level; those without one come last, with a missing level."""
    rows = []
    for column in (column.cast(pl.String) for column in table if not column.dtype.is_numeric()):
        counts = dict(column.alias("level").value_counts().rows())
        levels = [level for level in (*natural_order(column), None) if level in counts]
        rows += [(column.name, level, counts[level], counts[level] / len(column)) for level in levels]
    return pl.DataFrame(rows, LEVELS, orient="row")


def associations(table: pl.DataFrame) -> pl.DataFrame:
    """Return how closely each two variables go together, over the persons who have both."""
    rows = []
    for first, second in combinations(table, 2):
        both = pl.DataFrame({"x": first, "y": second}).drop_nulls()
        rows.append((first.name, second.name, *_association(*both), both.height))
    return pl.DataFrame(rows, ASSOCIATIONS, orient="row")


def _association(x: pl.Series, y: pl.Series) -> tuple[str, float | None]:
    """Pearson's r for two numbers, and Cramer's V for two sets of categories.

    A number and two categories have the point-biserial r, positive if the later level has the higher mean.
    With more categories it is the correlation ratio, sqrt(between sum of squares / total sum of squares).
    """
    varies = min(x.n_unique(), y.n_unique()) > 1
    if x.dtype.is_numeric() and y.dtype.is_numeric():
        return "pearson", _pearson(x, y) if varies else None
    if not (x.dtype.is_numeric() or y.dtype.is_numeric()):
        return "cramers_v", _cramers_v(x, y) if varies else None
    number, levels = (x, y.cast(pl.String)) if x.dtype.is_numeric() else (y, x.cast(pl.String))
    if levels.n_unique() <= 2:
        return "point_biserial", _pearson(number, levels == natural_order(levels)[-1]) if varies else None
    values, codes = number.to_numpy(), levels.rank("dense").to_numpy() - 1
    means = (np.bincount(codes, values) / np.bincount(codes))[codes]
    return "correlation_ratio", float(means.std() / values.std()) if varies else None


def _pearson(x: pl.Series, y: pl.Series) -> float:
    return float(np.corrcoef(x.to_numpy(), y.to_numpy())[0, 1])


def _cramers_v(x: pl.Series, y: pl.Series) -> float:
    """chi2 / n is the sum over the filled cells of count^2 / (row total x column total), less 1."""
    count = pl.col("len").cast(pl.Float64)
    cells = pl.DataFrame([x, y]).group_by("x", "y", maintain_order=True).len()
    ratio = fsum(cells.select(count**2 / (count.sum().over("x") * count.sum().over("y"))).to_series())
    return sqrt(max(0, ratio - 1) / (min(x.n_unique(), y.n_unique()) - 1))
