"""Whether a pattern of utility or strength recurs when the embedding is made again with other seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Floats, Offsets, PersonIds, Vectors
from engine.network.store import spans

NULL_DRAWS, NULL_QUANTILE = 10_000, 0.95
BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Repeat:
    contrasts: Floats
    """Groups by dimensions: a group's mean less the mean over all ties, or all persons."""
    dimension: int | None
    direction: int | None
    """Both are missing if the model used no dimension."""

    def oriented(self, values: Floats) -> Floats:
        if self.dimension is None or self.direction is None:
            return np.zeros(len(values))
        return values[:, self.dimension] * self.direction


def overall_utility(indptr: Offsets, indices: PersonIds, strength: Vectors) -> tuple[Floats, int]:
    """Return each dimension's mean utility over the ties whose persons both have a vector, and their number.

    A tie's utility is in the strength of both its persons.
    """
    known, sums, arcs = ~np.isnan(strength[:, 0]), np.zeros(strength.shape[1]), 0
    has_gaps = not known.all()
    for first, last in spans(indptr, BLOCK_VALUES, BLOCK_VALUES // strength.shape[1]):
        sums += np.nansum(strength[first:last], axis=0, dtype=np.float64)
        if has_gaps:
            ends = known[indices[indptr[first] : indptr[last]]]
            arcs += int(
                np.count_nonzero(ends & np.repeat(known[first:last], np.diff(indptr[first : last + 1])))
            )
    arcs = arcs if has_gaps else len(indices)
    return sums / max(arcs, 1), arcs // 2


def stability(repeats: Sequence[Repeat], seed: int) -> pl.DataFrame:
    """Return for each group the mean, lowest and highest oriented contrast, and whether it is stable.

    A contrast is divided by its group's sd over the dimensions; `size` is the absolute mean of these over the
    repeats. A group is stable if all repeats agree in sign and its size exceeds the `threshold`: the 95th
    percentile of the largest size of any group, when each repeat draws a dimension and a direction at random.
    """
    standard = []
    for repeat in repeats:
        sd = repeat.contrasts.std(axis=1, ddof=1, keepdims=True)
        standard.append(repeat.contrasts / np.where(sd > 0, sd, np.inf))
    values = np.array([repeat.oriented(repeat.contrasts) for repeat in repeats])
    size = np.abs(np.mean([r.oriented(own) for r, own in zip(repeats, standard, strict=True)], axis=0))
    threshold = _threshold(standard, np.random.default_rng(seed))
    agree = (values > 0).all(axis=0) | (values < 0).all(axis=0)
    return pl.DataFrame(
        {
            "mean": values.mean(axis=0),
            "lowest": values.min(axis=0),
            "highest": values.max(axis=0),
            # With few dimensions the null can repeat the observed choice, up to rounding.
            "stable": agree & (size > threshold * (1 + 1e-9)),
            "size": size,
            "threshold": threshold,
            "repeats": len(repeats),
        }
    ).cast({"repeats": pl.Int64})


def _threshold(standard: Sequence[Floats], random: np.random.Generator) -> float:
    groups, width = standard[0].shape
    dimensions = random.integers(width, size=(len(standard), NULL_DRAWS))
    directions = random.choice([-1, 1], size=dimensions.shape)
    largest, step = np.empty(NULL_DRAWS), max(1, BLOCK_VALUES // (groups * len(standard)))
    for start in range(0, NULL_DRAWS, step):
        block = slice(start, start + step)
        drawn = [
            own[:, at[block]] * sign[block]
            for own, at, sign in zip(standard, dimensions, directions, strict=True)
        ]
        largest[block] = np.abs(np.mean(drawn, axis=0)).max(axis=0)
    return float(np.quantile(largest, NULL_QUANTILE))


def best_match(dimension: Floats, other: Floats) -> tuple[int | None, float | None]:
    """Return the column of `other` that correlates most with `dimension`, either way, and that r."""
    x, y = dimension - dimension.mean(), other - other.mean(axis=0)
    sizes = np.linalg.norm(x) * np.linalg.norm(y, axis=0)
    if not sizes.any():
        return None, None
    r = np.einsum("i,ij->j", x, y) / np.where(sizes > 0, sizes, np.inf)
    at = int(np.abs(r).argmax())
    return at, float(r[at])
