"""The persons behind cells of ties, counted as the network streams past.

All of a person's arcs pass together, so nothing is kept for each person: memory follows the cells.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeVar

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from engine.arrays import Floats, Ints, PersonIds, Vectors
from engine.compiled import kernel
from engine.disclosure.tally import Marks, Tally
from engine.explanation.utility import DECILES, tie_utility
from engine.network.store import Network, SetIds, spans
from engine.progress import Progress, part_of, silent
from engine.threads import in_order

Answer = TypeVar("Answer")

SPAN_ARCS = 1 << 19
SAMPLED_TIES = 50_000
"""The tenths of a group are exact up to this many ties. Beyond it they are cut where an even sample's are."""
SAMPLING_SHARE = 0.25


@dataclass(frozen=True)
class Arcs:
    own: PersonIds
    other: PersonIds
    sets: SetIds

    @classmethod
    def of(cls, network: Network, persons: Ints) -> "Arcs":
        starts = network.indptr[persons]
        degrees = network.indptr[persons + 1] - starts
        at = np.repeat(starts - degrees.cumsum() + degrees, degrees) + np.arange(degrees.sum())
        return cls(np.repeat(persons.astype(np.int32), degrees), network.indices[at], network.sets[at])

    def take(self, at: Ints) -> "Arcs":
        return Arcs(self.own[at], self.other[at], self.sets[at])

    def utility(self, h: Vectors, dimension: int) -> Floats:
        return tie_utility(h, self.own, self.other, dimension)[0]

    def places(self) -> Ints:
        """Return numbers that are equal for a tie's two arcs, and rise with its lower and higher person."""
        lower, higher = np.minimum(self.own, self.other), np.maximum(self.own, self.other)
        return np.asarray(lower.astype(np.int64) << 31 | higher, np.int64)


@dataclass(frozen=True)
class Members:
    """Entries that put an arc in a group, in the order of the arcs."""

    at: Ints
    groups: Ints
    ranked_by: Floats | None = None
    """What the tenths are tenths of, if not utility."""


@dataclass(frozen=True)
class Grouping:
    members: Callable[[Arcs], Members]
    sizes: Ints
    """About how many ties each group has."""


@dataclass(frozen=True)
class Tallies:
    """Of one grouping: utility by group, and by group and tenth both utility and what they are ranked by."""

    groups: pl.DataFrame
    tenths: pl.DataFrame
    ranked_by: pl.DataFrame


def by_relations(network: Network, groups: Sequence[Sequence[str]]) -> Grouping:
    """A tie is in each group that has any of its relations."""
    holds = np.column_stack([network.sets_with(relations) for relations in groups])
    of_set = csr_array(holds)

    def members(arcs: Arcs) -> Members:
        rows = of_set[arcs.sets]
        return Members(
            np.repeat(np.arange(len(arcs.own)), np.diff(rows.indptr)), rows.indices.astype(np.int64)
        )

    return Grouping(members, network.set_ties @ holds)


def by_level_difference(ranks: Floats, sizes: Ints) -> Grouping:
    """Group d has the ties whose ranks differ by d. The last has those with an unknown end, and the one
    before it all greater differences, as levels without an order need."""

    def members(arcs: Arcs) -> Members:
        differences = np.minimum(np.abs(ranks[arcs.own] - ranks[arcs.other]), len(sizes) - 2)
        return Members(
            np.arange(len(differences)), np.nan_to_num(differences, nan=len(sizes) - 1).astype(np.int64)
        )

    return Grouping(members, sizes)


def fewest_apart(ranks: Floats, groups: int) -> Ints:
    """Return, for each group of `by_level_difference` but the last, how many persons its ties can hang on.

    Two levels have ties only through the persons of the smaller. The greatest difference needs the lowest
    level and the highest, so one rare level is behind all its ties, however many persons they reach.
    """
    sizes, fewest = np.bincount(ranks[~np.isnan(ranks)].astype(np.int64)), np.zeros(groups, np.int64)
    for steps in range(len(sizes)):
        fewest[min(steps, groups - 1)] += np.minimum(sizes[steps:], sizes[: len(sizes) - steps]).sum()
    return fewest


def by_number_difference(values: Floats, sizes: Ints) -> Grouping:
    """Group 0 has the ties with both ends known, in tenths of their difference, and group 1 the others."""

    def members(arcs: Arcs) -> Members:
        differences = np.abs(values[arcs.own] - values[arcs.other])
        return Members(
            np.arange(len(differences)), np.isnan(differences).astype(np.int64), np.nan_to_num(differences)
        )

    return Grouping(members, sizes)


def tally_ties(
    network: Network, marks: Marks, grouping: Grouping, *, jobs: int, progress: Progress = silent
) -> pl.DataFrame:
    def count(arcs: Arcs) -> Tally:
        found = grouping.members(arcs)
        return Tally.of(len(grouping.sizes), marks, arcs.own[found.at], found.groups, None)

    return reduce(add, _over_spans(network, count, jobs, progress)).frame(both_ends=True)


def tally_utility(
    network: Network,
    marks: Marks,
    h: Vectors,
    dimension: int,
    groupings: Sequence[Grouping],
    *,
    jobs: int,
    progress: Progress = silent,
) -> list[Tallies]:
    """Pass over the ties twice: to find where the tenths begin, and to count those that have a utility."""
    h = np.asarray(h)
    cuts = _cuts(network, h, dimension, groupings, jobs, part_of(progress, 0, SAMPLING_SHARE))

    def count(arcs: Arcs) -> list[Tally]:
        utility = arcs.utility(h, dimension)
        known = np.flatnonzero(~np.isnan(utility))
        arcs, utility, tallies = arcs.take(known), utility[known], []
        places = arcs.places()
        for grouping, (cut_values, cut_places) in zip(groupings, cuts, strict=True):
            found, size = grouping.members(arcs), len(grouping.sizes)
            persons, values = arcs.own[found.at], utility[found.at]
            ranked_by = values if found.ranked_by is None else found.ranked_by
            tenths = _tenths(found.groups, ranked_by, places[found.at], cut_values, cut_places)
            tallies.append(Tally.of(size, marks, persons, found.groups, values))
            tallies.append(by_tenth := Tally.of(size * DECILES, marks, persons, tenths, values))
            tallies.append(
                by_tenth
                if ranked_by is values
                else Tally.of(size * DECILES, marks, persons, tenths, ranked_by)
            )
        return tallies

    parts = _over_spans(network, count, jobs, part_of(progress, SAMPLING_SHARE, 1))
    frames = [tally.frame(both_ends=True) for tally in reduce(lambda a, b: list(map(add, a, b)), parts)]
    return [Tallies(*frames[at : at + 3]) for at in range(0, len(frames), 3)]


def _cuts(
    network: Network, h: Vectors, dimension: int, groupings: Sequence[Grouping], jobs: int, progress: Progress
) -> list[tuple[Floats, Ints]]:
    """Return for each grouping the value and place of the first tie of each group's tenths 1 to 9."""

    def sample(arcs: Arcs) -> list[pl.DataFrame]:
        ties, samples = arcs.take(np.flatnonzero(arcs.own < arcs.other)), []
        for grouping in groupings:
            found, strides = grouping.members(ties), 1 + grouping.sizes // (SAMPLED_TIES + 1)
            kept = np.flatnonzero(found.at % strides[found.groups] == 0)
            drawn = ties.take(found.at[kept])
            utility = drawn.utility(h, dimension)
            values = utility if found.ranked_by is None else found.ranked_by[kept]
            rows = pl.DataFrame({"group": found.groups[kept], "value": values, "place": drawn.places()})
            samples.append(rows.filter(~np.isnan(utility)))
        return samples

    cuts = []
    for grouping, parts in zip(
        groupings, zip(*_over_spans(network, sample, jobs, progress), strict=True), strict=True
    ):
        groups, values, places = (column.to_numpy() for column in pl.concat(parts).sort(pl.all()))
        sizes = np.bincount(groups, minlength=len(grouping.sizes))[:, None]
        ranks = -(-sizes * np.arange(1, DECILES) // DECILES)
        at = np.where(ranks < sizes, sizes.cumsum(axis=0) - sizes + ranks, len(values))
        cuts.append((np.append(values, np.inf)[at], np.append(places, 0)[at]))
    return cuts


def _over_spans(
    network: Network, work: Callable[[Arcs], Answer], jobs: int, progress: Progress
) -> Iterator[Answer]:
    """The spans depend on the network alone and come back in order, so no sum depends on `jobs`."""

    def of_span(span: tuple[int, int]) -> tuple[int, Answer]:
        return int(network.indptr[span[1]]), work(Arcs.of(network, np.arange(*span)))

    for done, answer in in_order(of_span, spans(network.indptr, SPAN_ARCS), jobs):
        yield answer
        progress(done, max(len(network.indices), 1))


@kernel()
def _tenths(groups: Ints, values: Floats, places: Ints, cut_values: Floats, cut_places: Ints) -> Ints:
    """Return DECILES times each entry's group, plus its tenth. Equal values rank by their places."""
    cells = groups * DECILES
    for at, group in enumerate(groups):
        for cut in range(DECILES - 1):
            edge = cut_values[group, cut]
            cells[at] += (edge < values[at]) | ((edge == values[at]) & (cut_places[group, cut] <= places[at]))
    return cells
