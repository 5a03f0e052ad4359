"""How strongly pairs of regions are tied, and how that falls with distance.

    Count = ties between the two regions
    SCI   = Count / (N_i N_j), the share of possible ties that exist
    DSCI  = SCI / the mean SCI of all pairs, empty ones included, in the same bin of distance

Values for pairs are flat arrays in the order of `np.triu_indices`: each unordered pair once.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist, squareform

from engine.arrays import Floats, Ints
from engine.bins import equal_count_bins
from engine.regions.correlation import Statistic, pearson

EARTH_RADIUS_KM = 6371.0088
USUAL_BINS, PAIRS_PER_BIN = 200, 20
DISTANCE_RANGES = 10
SCATTER_CELLS = 64


@dataclass(frozen=True)
class Distances:
    km: Floats
    bins: Ints

    @classmethod
    def between(cls, places: Floats, *, in_degrees: bool, bins: int | None = None) -> "Distances":
        """From x and y in metres, or longitude and latitude, for which the distance is along the globe."""
        if in_degrees:
            east, north = np.radians(places).T
            chords = pdist(
                np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
            )
            km = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1))
        else:
            km = pdist(places) / 1000
        bins = min(bins, len(km)) if bins else min(USUAL_BINS, max(1, len(km) // PAIRS_PER_BIN))
        return cls(km, equal_count_bins(km, bins))

    def means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.bins, values) / np.bincount(self.bins))


def pairs_of(matrix: Floats, regions: Ints) -> Floats:
    """Return the pairs among some regions of a symmetric matrix."""
    return np.asarray(squareform(matrix[np.ix_(regions, regions)], checks=False))


def matrix_of(weights: Floats) -> Floats:
    """Return the graph with these weights; a missing one is no edge."""
    return np.asarray(squareform(np.nan_to_num(weights), checks=False))


def weigh(counts: Floats, population: Floats, distances: Distances | None, weighting: str) -> Floats:
    """Return "count", "sci" or "dsci". DSCI is NaN without distances, and in a bin without ties."""
    if weighting == "count":
        return counts
    sci = np.asarray(counts / squareform(np.outer(population, population), checks=False))
    if weighting == "sci":
        return sci
    if distances is None:
        return np.full(len(sci), np.nan)
    expected = distances.means(sci)
    return np.asarray(sci / np.where(expected > 0, expected, np.nan)[distances.bins])


def similarity(a: Floats, b: Floats) -> Statistic:
    """Return Pearson's r of the logarithms, over the pairs that are positive in both."""
    both = (a > 0) & (b > 0)
    return pearson(np.log(a[both]), np.log(b[both]), "pairs with ties in both networks")


def similarity_by_distance(a: Floats, b: Floats, km: Floats) -> pl.DataFrame:
    """Return the similarity within equal-count ranges of distance."""
    ranges = equal_count_bins(km, min(DISTANCE_RANGES, len(km)))
    rows = []
    for number in range(ranges.max() + 1):
        inside = ranges == number
        found = similarity(a[inside], b[inside])
        rows.append((number, km[inside].min(), km[inside].max(), found.n, found.value, found.reason))
    schema = {"range": int, "from_km": float, "to_km": float, "pairs": int, "r": float, "reason": str}
    return pl.DataFrame(rows, schema, orient="row")


def scatter(a: Floats, b: Floats) -> pl.DataFrame:
    """Return the pairs that `similarity` uses, counted on a grid of their logarithms."""
    both = (a > 0) & (b > 0)
    pairs, *edges = np.histogram2d(np.log10(a[both]), np.log10(b[both]), SCATTER_CELLS)
    at = np.nonzero(pairs)
    weight_a, weight_b = (
        10 ** ((edge[cell] + edge[cell + 1]) / 2) for edge, cell in zip(edges, at, strict=True)
    )
    return pl.DataFrame({"weight_a": weight_a, "weight_b": weight_b, "pairs": pairs[at].astype(np.int64)})


def decay_exponent(sci: Floats, distances: Distances, min_distance_km: float = 0) -> Statistic:
    """Return the least-squares slope of log mean SCI on log mean distance, over the bins with ties."""
    km, means = distances.means(distances.km), distances.means(sci)
    used = (means > 0) & (km > 0) & (km >= min_distance_km)
    x, y = np.log(km[used]), np.log(means[used])
    if len(x) < 3 or np.ptp(x) < 1e-9:
        return Statistic(None, len(x), "fewer than 3 bins, at different distances, have ties")
    return Statistic(float(np.sum((x - x.mean()) * y) / np.sum((x - x.mean()) ** 2)), len(x))
