"""Edge utility by how much the two persons of a tie differ in an attribute.

    number    ten equal-count bins of |x_u - x_v|; equal differences stay in the order of the ties
    level     |rank_u - rank_v| for ordered levels and for numbers with few values;
              0 (the same) or 1 (different) for categories without an order

Ties are ordered by their lower person, then their higher. A tie is left out if the attribute or the vector
of either end is unknown. All attributes share each pass over the ties.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints, Offsets, PersonIds, Vectors
from engine.compiled import kernel
from engine.explanation.moments import mean_and_sd
from engine.explanation.streamed_tenths import TENTHS, Buckets, CutSearch
from engine.explanation.utility import HALF, decile_means, tie_utility
from engine.lanes import prefetch
from engine.network.store import Network, Span, over_spans, spans
from engine.progress import Progress, part_of, silent

Answer = TypeVar("Answer")

FEW_VALUES = 12
"""A numeric attribute with at most this many values is taken as ordered levels."""
SPAN_ARCS, AHEAD = 1 << 19, 16
SEARCH_SHARE = 0.4
FINE_BINS = 2 * HALF
TIES, DIFFERENCE, SUM, SQUARES = MOMENTS = range(4)

BINS = pl.Schema(
    {"attribute": str, "kind": str, "bin": int, "difference": float, "ties": int, "mean": float, "sd": float}
)
DECILES = pl.Schema({"attribute": str, "bin": int, "decile": int, "ties": int, "mean": float})


def utility_by_difference(
    network: Network,
    h: Vectors,
    dimension: int,
    attributes: pl.DataFrame,
    *,
    ordered: Collection[str] = (),
    jobs: int,
    progress: Progress = silent,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the utility of one dimension in each bin of difference, and for levels its means by tenth.

    `attributes` holds numbers and Enums, with a row for each person of the network. `ordered` names the
    Enums whose order was declared: an Enum alone does not tell it from the alphabet's. The tenths come from
    the histogram of `engine.explanation.utility`, with its error; all else is exact.
    """
    passes = _Passes(network, h, dimension, attributes, ordered, jobs)
    searches = passes.find_cuts(part_of(progress, 0, SEARCH_SHARE))
    moments = passes.summarise(searches, part_of(progress, SEARCH_SHARE, 1))
    by_bin, by_decile = [BINS.to_frame()], [DECILES.to_frame()]
    for name in attributes.columns:
        cells, kind = moments[name], "level" if name in passes.levels else "number"
        if kind == "level":
            sizes, means = decile_means(cells[..., TIES], cells[..., SUM])
            at = np.nonzero(sizes)
            tenths = {"bin": at[0], "decile": at[1], "ties": sizes[at], "mean": means[at]}
            by_decile.append(pl.DataFrame(tenths).select(pl.lit(name).alias("attribute"), pl.all()))
            cells = cells.sum(axis=1)
        filled = np.flatnonzero(cells[:, TIES])
        ties, difference, sums, squares = cells[filled].T
        mean, sd = mean_and_sd(ties, sums, squares)
        rows = {"bin": filled, "difference": difference / ties, "ties": ties.astype(np.int64)}
        table = pl.DataFrame({**rows, "mean": mean, "sd": sd}, nan_to_null=True)
        by_bin.append(table.select(pl.lit(name).alias("attribute"), pl.lit(kind).alias("kind"), pl.all()))
    return pl.concat(by_bin), pl.concat(by_decile)


@dataclass(frozen=True)
class _Ties:
    first: PersonIds
    second: PersonIds
    differences: dict[str, Floats]


class _Passes:
    def __init__(
        self,
        network: Network,
        h: Vectors,
        dimension: int,
        attributes: pl.DataFrame,
        ordered: Collection[str],
        jobs: int,
    ) -> None:
        assert 0 <= dimension < h.shape[1]
        self._network, self._h, self._dimension, self._jobs = network, np.asarray(h), dimension, jobs
        self._names, self._values = attributes.columns, np.empty((network.persons, attributes.width))
        self._greatest = np.zeros(attributes.width)
        self.levels: dict[str, int] = {}
        """How many differences each attribute of the kind `level` can have."""
        for place, column in enumerate(attributes):
            is_number = column.dtype.is_numeric()
            values = column.to_physical().cast(pl.Float64).fill_nan(None)
            is_level = not is_number or values.drop_nulls().n_unique() <= FEW_VALUES
            if is_number and is_level:
                values = values.rank("dense").cast(pl.Float64)
            self._values[:, place] = values.to_numpy()
            if values.count():
                has_order = is_number or column.name in ordered
                self._greatest[place] = np.ptp(values.drop_nulls().to_numpy()) if has_order else 1
            if is_level:
                self.levels[column.name] = int(self._greatest[place]) + 1
        self._values[np.isnan(h[:, 0])] = np.nan

    def over_ties(self, work: Callable[[_Ties], Answer], progress: Progress) -> Iterator[Answer]:
        indptr, indices = self._network.indptr, self._network.indices

        def of_span(span: Span) -> Answer:
            first, second = _ties_of(indptr, indices, *span)
            differences = _differences(self._values, self._greatest, first, second)
            return work(_Ties(first, second, dict(zip(self._names, differences, strict=True))))

        return over_spans(self._network, of_span, spans(indptr, SPAN_ARCS), self._jobs, progress)

    def find_cuts(self, progress: Progress) -> dict[str, CutSearch]:
        """Pass over the ties until every number's bins are known: once for ages, a few times for any."""
        searches = {
            name: CutSearch(greatest)
            for name, greatest in zip(self._names, self._greatest, strict=True)
            if name not in self.levels
        }

        def counted(ties: _Ties) -> list[tuple[CutSearch, Buckets]]:
            return [(search, search.count(ties.differences[name])) for name, search in searches.items()]

        for passes in count():
            if all(search.done for search in searches.values()):
                break
            for found in self.over_ties(counted, part_of(progress, 1 - 0.5**passes, 1 - 0.5 ** (passes + 1))):
                for search, buckets in found:
                    search.add(buckets)
            for search in searches.values():
                search.narrow()
        return searches

    def summarise(self, searches: dict[str, CutSearch], progress: Progress) -> dict[str, Floats]:
        """Return MOMENTS by bin for the searched numbers, and by difference and fine bin for all levels."""
        tenths = {name: search.tenths() for name, search in searches.items()}
        moments = {name: np.zeros((TENTHS, len(MOMENTS))) for name in tenths}
        moments |= {name: np.zeros((size, FINE_BINS, len(MOMENTS))) for name, size in self.levels.items()}

        def of_levels(ties: _Ties) -> tuple[_Ties, Floats, dict[str, Floats]]:
            utility, fine_bins = tie_utility(self._h, ties.first, ties.second, self._dimension)
            found = {}
            for name, size in self.levels.items():
                cells = _whole(ties.differences[name]) * FINE_BINS + fine_bins
                found[name] = _moments(cells, size * FINE_BINS, ties.differences[name], utility)
            return ties, utility, found

        for ties, utility, found in self.over_ties(of_levels, progress):
            for name in tenths:  # not in the threads: a tie's rank depends on all that came before it
                bins = tenths[name].of(ties.differences[name])
                found[name] = _moments(bins, TENTHS, ties.differences[name], utility)
            for name, more in found.items():
                moments[name] += more.reshape(moments[name].shape)
        return moments


def _whole(differences: Floats) -> Ints:
    """Return differences of levels as integers, with -1 for NaN."""
    return np.asarray(np.fmax(differences, -1), np.int64)


@kernel()
def _ties_of(indptr: Offsets, indices: PersonIds, start: int, stop: int) -> tuple[PersonIds, PersonIds]:
    first = np.empty(indptr[stop] - indptr[start], np.int32)
    second, ties = np.empty_like(first), 0
    for u in range(start, stop):
        for v in indices[indptr[u] : indptr[u + 1]]:
            first[ties], second[ties] = u, v
            ties += v > u
    return first[:ties], second[:ties]


@kernel()
def _differences(values: Floats, greatest: Floats, first: PersonIds, second: PersonIds) -> Floats:
    """Return attributes by ties. `greatest` binds only for categories without an order."""
    width = values.shape[1]
    differences = np.empty((width, len(first)))
    for tie in range(len(first)):
        soon = np.int64(second[min(tie + AHEAD, len(first) - 1)])
        prefetch(values, soon * width)
        prefetch(values, (soon + 1) * width - 1)
        for place in range(width):
            difference = abs(values[first[tie], place] - values[second[tie], place])
            differences[place, tie] = greatest[place] if difference > greatest[place] else difference
    return differences


@kernel()
def _moments(cells: Ints, size: int, differences: Floats, utility: Floats) -> Floats:
    """A tie in a negative cell is left out."""
    moments = np.zeros((size, 4))
    for tie, cell in enumerate(cells):
        if cell >= 0:
            moments[cell, TIES] += 1
            moments[cell, DIFFERENCE] += differences[tie]
            moments[cell, SUM] += utility[tie]
            moments[cell, SQUARES] += utility[tie] ** 2
    return moments
