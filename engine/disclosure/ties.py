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

from engine.arrays import Flags, Floats, Ints, Offsets, PersonIds, Vectors
from engine.compiled import kernel
from engine.disclosure.counting import Kinds, Marks, Membership, add_tenths, draw_evenly
from engine.disclosure.tally import NO_VALUES, Tally
from engine.explanation.utility import DECILES, tie_utility
from engine.lanes import prefetch
from engine.network.store import Network, SetIds, Span, over_spans, spans
from engine.progress import Progress, part_of, silent

Answer = TypeVar("Answer")

SPAN_ARCS, PIECE_ARCS = 1 << 19, 1 << 16
SAMPLED_TIES = 50_000
"""The tenths of a group are exact up to this many ties. Beyond it they are cut where an even sample's are."""
SAMPLING_SHARE = 0.2
AHEAD = 32


@dataclass(frozen=True)
class Arcs:
    own: PersonIds
    other: PersonIds
    sets: Kinds

    @classmethod
    def of(cls, network: Network, persons: Ints, *, once: bool = False) -> "Arcs":
        """With `once`, a tie is taken only from its lower person."""
        return cls(*_arcs_of(network.indptr, network.indices, network.sets, persons, once))

    @classmethod
    def in_pieces(cls, network: Network, persons: Ints) -> Iterator["Arcs"]:
        """Yield the arcs of a few persons at a time, so that the work on them stays in the cache."""
        offsets = np.append(0, np.cumsum(network.indptr[persons + 1] - network.indptr[persons]))
        return (cls.of(network, persons[first:last]) for first, last in spans(offsets, PIECE_ARCS))

    def utility(self, h: Vectors, dimension: int, at: Ints | slice = slice(None)) -> Floats:
        return tie_utility(h, self.own[at], self.other[at], dimension)[0]


@dataclass(frozen=True)
class Grouping:
    kinds: Callable[[Arcs], tuple[Kinds, Floats]]
    """Gives each arc's kind, and what the tenths are tenths of; that is empty for tenths of utility."""
    membership: Membership
    sizes: Ints
    """About how many ties each group has."""


@dataclass(frozen=True)
class Tallies:
    """Of one grouping: utility by group, and by group and tenth both utility and what else ranks them."""

    groups: pl.DataFrame
    tenths: pl.DataFrame
    ranked_by: pl.DataFrame


def by_relations(network: Network, groups: Sequence[Sequence[str]]) -> Grouping:
    """A tie is in each group that has any of its relations."""
    holds = np.column_stack([network.sets_with(relations) for relations in groups])
    return Grouping(lambda arcs: (arcs.sets, NO_VALUES), _membership(holds), network.set_ties @ holds)


def by_level_difference(ranks: Floats, sizes: Ints) -> Grouping:
    """Group d has the ties whose ranks differ by d. The last has those with an unknown end, and the one
    before it all greater differences, as levels without an order need."""
    return _by_difference(ranks, sizes, ranked=False)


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
    return _by_difference(values, sizes, ranked=True)


def _by_difference(values: Floats, sizes: Ints, *, ranked: bool) -> Grouping:
    values, each = np.array(values, np.float64), np.arange(len(sizes) + 1, dtype=np.uint32)
    return Grouping(
        lambda arcs: _differences(values, arcs.own, arcs.other, len(sizes) - 1, ranked),
        Membership(each, each[:-1]),
        sizes,
    )


def _membership(holds: Flags) -> Membership:
    starts = np.append(0, holds.sum(axis=1).cumsum())
    return Membership(starts.astype(np.uint32), np.nonzero(holds)[1].astype(np.uint32))


def tally_ties(
    network: Network, marks: Marks, grouping: Grouping, *, jobs: int, progress: Progress = silent
) -> pl.DataFrame:
    def count(span: Span) -> Tally:
        tally = Tally.empty(size := len(grouping.sizes))
        for arcs in Arcs.in_pieces(network, np.arange(*span)):
            tally.add(
                marks, arcs.own, (size, 1), kinds=grouping.kinds(arcs)[0], membership=grouping.membership
            )
        return tally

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

    def count(span: Span) -> list[Tally]:
        tallies = [Tally.empty(len(grouping.sizes) * (2 * DECILES + 1)) for grouping in groupings]
        for arcs in Arcs.in_pieces(network, np.arange(*span)):
            utility = arcs.utility(h, dimension)
            for grouping, cut, tally in zip(groupings, cuts, tallies, strict=True):
                kinds, ranked_by = grouping.kinds(arcs)
                entries = arcs.own, arcs.other, kinds, grouping.membership, utility, ranked_by
                add_tenths(*entries, *cut, marks, tally.fields, tally.sketches)
        return tallies

    parts, found = _over_spans(network, count, jobs, part_of(progress, SAMPLING_SHARE, 1)), []
    for grouping, tally in zip(groupings, reduce(lambda a, b: list(map(add, a, b)), parts), strict=True):
        cells, tenths = tally.frame(both_ends=True), len(grouping.sizes) * DECILES
        found.append(Tallies(cells[2 * tenths :], cells[:tenths], cells[tenths : 2 * tenths]))
    return found


def _cuts(
    network: Network, h: Vectors, dimension: int, groupings: Sequence[Grouping], jobs: int, progress: Progress
) -> list[tuple[Floats, Ints]]:
    """Return for each grouping the value and place of the first tie of each group's tenths 1 to 9."""

    def sample(span: Span) -> list[pl.DataFrame]:
        ties, samples = Arcs.of(network, np.arange(*span), once=True), []
        for grouping in groupings:
            kinds, ranked_by = grouping.kinds(ties)
            strides = (1 + grouping.sizes // (SAMPLED_TIES + 1)).astype(np.uint32)
            at, groups, places = draw_evenly(ties.own, ties.other, kinds, grouping.membership, strides)
            utility = ties.utility(h, dimension, at)
            values, known = ranked_by[at] if len(ranked_by) else utility, ~np.isnan(utility)
            samples.append(
                pl.DataFrame({"group": groups[known], "value": values[known], "place": places[known]})
            )
        return samples

    cuts, samples = [], _over_spans(network, sample, jobs, progress)
    for grouping, parts in zip(groupings, zip(*samples, strict=True), strict=True):
        groups, values, places = (column.to_numpy() for column in pl.concat(parts).sort(pl.all()))
        sizes = np.bincount(groups, minlength=len(grouping.sizes))[:, None]
        ranks = -(-sizes * np.arange(1, DECILES) // DECILES)
        at = np.where(ranks < sizes, sizes.cumsum(axis=0) - sizes + ranks, len(values))
        cuts.append((np.append(values, np.inf)[at], np.append(places, 0)[at]))
    return cuts


def _over_spans(
    network: Network, work: Callable[[Span], Answer], jobs: int, progress: Progress
) -> Iterator[Answer]:
    return over_spans(network, work, spans(network.indptr, SPAN_ARCS), jobs, progress)


@kernel()
def _arcs_of(
    indptr: Offsets, indices: PersonIds, sets: SetIds, persons: Ints, once: bool
) -> tuple[PersonIds, PersonIds, Kinds]:
    most = 0
    for person in persons:
        most += indptr[person + 1] - indptr[person]
    own, other, kinds = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.uint32)
    count = 0
    for person in persons:
        first, last = indptr[person], indptr[person + 1]
        while once and first < last and indices[first] < person:
            first += 1
        for arc in range(first, last):
            to, at = np.uint64(count + arc - first), np.uint64(arc)
            own[to], other[to], kinds[to] = person, indices[at], sets[at]
        count += last - first
    return own[:count], other[:count], kinds[:count]


@kernel()
def _differences(
    values: Floats, own: PersonIds, other: PersonIds, unknown: int, ranked: bool
) -> tuple[Kinds, Floats]:
    """Return each arc's whole difference, held below the kind `unknown`; if `ranked`, also the exact one."""
    kinds, exact = np.empty(len(own), np.uint32), np.empty(len(own) * ranked)
    for at in range(len(own)):
        prefetch(values, other[min(at + AHEAD, len(own) - 1)])
        difference = abs(values[np.uint32(own[at])] - values[np.uint32(other[at])])
        kinds[at] = unknown if np.isnan(difference) else min(difference, unknown - 1)
        if ranked:
            exact[at] = 0 if np.isnan(difference) else difference
    return kinds, exact
