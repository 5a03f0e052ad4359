"""Edge utility: what each DINE dimension adds to the similarity of the two persons of a tie.

With e_j = h_u[j] h_v[j] over D dimensions, the utility of dimension d is the mean of e less its mean
without d:

    mu_d(u, v) = (e_d - mean(e)) / (D - 1)

H lies in [0, 1], so D mu lies in [-1, 1]. A person's strength is the sum of mu_d over their ties.

An embedding made elsewhere may lack persons who have ties. Those ties are left out, and those persons'
strength is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from engine.arrays import Floats, Ints, Offsets, PersonIds, Vectors
from engine.compiled import kernel
from engine.errors import InputError
from engine.explanation.moments import mean_and_sd
from engine.lanes import prefetch
from engine.network.store import NO_SET, Network, SetIds, Span, over_spans, spans
from engine.progress import Progress, silent

HALF = 128
"""Bins on each side of 0. They are equally wide in sqrt(|D mu|), so finest near 0, where most ties are."""

Cells = NDArray[np.uint64]
SUM_BITS, STEPS, SPAN_ARCS = 41, 1 << 17, 1 << 20
"""One word holds a bin's count above its sum of D mu + 1, in STEPS to the unit: that halves the memory
that the histograms touch. It has room for 8 million ties, eight times those of a span."""

WAITING_TIES, BIN_BITS = 128, 8
"""All histograms together outgrow the cache, so a relation's ties wait and are then counted together. For
each dimension a waiting tie has its steps above its bin."""

DECILES = 10
AHEAD = 12
FLOATS_PER_LINE = 16


@dataclass(frozen=True)
class Utility:
    """Each table has a block of rows for every dimension. A tie counts under each of its relations."""

    by_relation: pl.DataFrame
    histogram: pl.DataFrame
    deciles: pl.DataFrame


def edge_utility(
    network: Network, h: Vectors, strength: Vectors, *, jobs: int, progress: Progress = silent
) -> Utility:
    """Pass over the ties once; fill `strength` (persons by dimensions) and return the summaries."""
    if np.diff(network.indptr).max(initial=0) + SPAN_ARCS >= 2 ** (64 - SUM_BITS):
        raise InputError(
            "One person has millions of ties.", "check the ties for a key that stands for nobody."
        )
    relations, width = len(network.relations), h.shape[1]
    h, strength, summarise = np.asarray(h), np.asarray(strength), _summariser(width)

    def of_span(span: Span) -> tuple[Cells, Floats]:
        cells, moments = np.zeros((relations, width, 2 * HALF), np.uint64), np.zeros((relations, 2, width))
        sets = network.sets, network.set_rest, network.set_last
        summarise(network.indptr, network.indices, *sets, h, *span, strength, cells, moments.ravel())
        return cells, moments

    ties, steps = np.zeros((2, relations, width, 2 * HALF))
    moments = np.zeros((relations, 2, width))
    for cells, more in over_spans(network, of_span, spans(network.indptr, SPAN_ARCS), jobs, progress):
        ties += cells >> np.uint64(SUM_BITS)
        steps += cells & np.uint64(2**SUM_BITS - 1)
        moments += more
    sums = (steps / STEPS - ties) / width
    return _tables(
        network.relations, ties.transpose(1, 0, 2), sums.transpose(1, 0, 2), *moments.transpose(1, 2, 0)
    )


def bin_edges(width: int) -> Floats:
    """Return the 2 HALF + 1 edges of the histogram's bins."""
    roots = np.arange(-HALF, HALF + 1) / HALF
    return np.asarray(roots * np.abs(roots) / width)


def _tables(
    relations: tuple[str, ...], ties: Floats, sums: Floats, totals: Floats, squares: Floats
) -> Utility:
    """`ties` and `sums` are dimensions by relations by bins; the exact moments lack the bins."""

    def table(at: tuple[Ints, ...], **columns: Floats | Ints) -> pl.DataFrame:
        names = pl.Series(relations, dtype=pl.String).gather(at[1])
        return pl.DataFrame({"dimension": at[0], "relation": names, **columns}, nan_to_null=True)

    counts = ties.sum(axis=2)
    mean, sd = mean_and_sd(counts, totals, squares)
    at = np.nonzero(np.ones_like(counts))
    by_relation = table(at, ties=counts[at].astype(np.int64), mean=mean[at], sd=sd[at])

    at, edges = np.nonzero(ties), bin_edges(len(ties))
    histogram = table(
        at,
        bin=at[2],
        lower=edges[at[2]],
        upper=edges[at[2] + 1],
        ties=ties[at].astype(np.int64),
        sum=sums[at],
    )

    sizes, means = decile_means(ties, sums)
    at = np.nonzero(sizes)
    return Utility(by_relation, histogram, table(at, decile=at[2], ties=sizes[at], mean=means[at]))


def decile_means(ties: Floats, sums: Floats) -> tuple[Ints, Floats]:
    """Return the ties and the mean of each tenth, from histograms whose bins lie along the last axis."""
    # Within a bin every tie is taken to have the bin's mean, so the running sum is linear there.
    counts = ties.sum(axis=-1)
    ranks = np.ceil(counts[..., None] * np.arange(DECILES + 1) / DECILES)
    running = np.zeros_like(ranks)
    ties_below, sums_below = (np.insert(values.cumsum(axis=-1), 0, 0, axis=-1) for values in (ties, sums))
    for cell in zip(*np.nonzero(counts), strict=True):
        running[cell] = np.interp(ranks[cell], ties_below[cell], sums_below[cell])
    sizes = np.diff(ranks)
    return sizes.astype(np.int64), np.diff(running) / np.where(sizes > 0, sizes, np.nan)


@kernel(inline="always")
def _bin_of(z: np.float32) -> int:
    """Return the histogram's bin for z = D mu."""
    root = np.int32(min(np.sqrt(abs(z)) * np.float32(HALF), np.float32(HALF - 1)))
    return int(HALF + root if z >= 0 else HALF - 1 - root)


@kernel(fastmath={"reassoc"})
def tie_utility(h: Vectors, first: PersonIds, second: PersonIds, dimension: int) -> tuple[Floats, Ints]:
    """Return one dimension's utility for each tie, and its bin in the histogram; NaN and -1 without one."""
    width, flat = h.shape[1], h.reshape(-1)
    utility, bins = np.empty(len(first)), np.empty(len(first), np.int64)
    for tie in range(len(first)):
        _fetch_row(flat, np.int64(second[min(tie + AHEAD, len(first) - 1)]), width)
        u, v, total = first[tie], second[tie], 0.0
        for d in range(width):
            total += np.float64(h[u, d]) * h[v, d]
        utility[tie] = (np.float64(h[u, dimension]) * h[v, dimension] - total / width) / (width - 1)
        bins[tie] = -1 if np.isnan(total) else _bin_of(np.float32(utility[tie] * width))
    return utility, bins


@kernel(inline="always")
def _fetch_row(flat: Vectors, person: np.int64, width: int) -> None:
    for d in range(0, width, FLOATS_PER_LINE):
        prefetch(flat, person * width + d)
    prefetch(flat, (person + 1) * width - 1)


@cache
def _summariser(width: int) -> Callable[..., None]:
    """Return the kernel for this width: as a constant, it lets the compiler unroll every short loop."""

    @kernel(fastmath={"reassoc", "contract", "nsz"})
    def summarise(
        indptr: Offsets,
        indices: PersonIds,
        sets: SetIds,
        set_rest: Ints,
        set_last: Ints,
        h: Vectors,
        first: int,
        last: int,
        strength: Vectors,
        cells: Cells,
        moments: Floats,
    ) -> None:
        """Add the ties of the persons `first` to `last`; a tie is counted from its lower person."""
        own, around, mu = np.empty(width), np.empty(width), np.empty(width)
        binned, queued = np.empty(width, np.uint32), np.zeros(len(cells), np.int64)
        waiting = np.empty((len(cells), WAITING_TIES, width), np.uint32)
        flat, scale = h.reshape(-1), 1 / (width - 1)
        # The compiler unrolls a very short loop of known length into scalar code before it can vectorise it.
        unforeseen_width = h.shape[1]
        for u in range(first, last):
            if indptr[u] == indptr[u + 1] or np.isnan(h[u, 0]):
                strength[u] = 0 if indptr[u] == indptr[u + 1] else np.nan
                continue
            for d in range(width):
                own[d], around[d] = h[u, d], 0
            for arc in range(indptr[u], indptr[u + 1]):
                _fetch_row(flat, np.int64(indices[min(arc + AHEAD, len(indices) - 1)]), width)
                row = np.uint64(np.int64(indices[arc]) * width)
                if np.isnan(flat[row]):
                    continue
                for d in range(unforeseen_width):
                    around[d] += flat[row + np.uint64(d)]
                if indices[arc] < u:
                    continue
                mean = 0.0
                for d in range(width):
                    mu[d] = own[d] * flat[row + np.uint64(d)]
                    mean += mu[d]
                for d in range(width):
                    mu[d] = (mu[d] - mean * (1 / width)) * scale
                    z = np.float32(mu[d] * width)
                    steps = np.int32(z * np.float32(STEPS) + np.float32(STEPS + 0.5))
                    binned[d] = (steps << BIN_BITS) + _bin_of(z)
                member = np.int64(sets[arc])
                while member != NO_SET:
                    relation = np.uint64(set_last[member])
                    at, place = relation * np.uint64(2 * width), np.uint64(queued[relation])
                    for d in range(width):
                        moments[at + np.uint64(d)] += mu[d]
                        moments[at + np.uint64(width + d)] += mu[d] * mu[d]
                    for d in range(unforeseen_width):
                        waiting[relation, place, d] = binned[d]
                    queued[relation] += 1
                    if queued[relation] == WAITING_TIES:
                        _count(waiting[relation], cells[relation])
                        queued[relation] = 0
                    member = set_rest[member]
            mean = 0.0
            for d in range(width):
                around[d] *= own[d]
                mean += around[d]
            for d in range(width):
                strength[u, d] = (around[d] - mean / width) * scale
        for left in range(len(cells)):
            _count(waiting[left, : queued[left]], cells[left])

    return summarise


@kernel()
def _count(waiting: NDArray[np.uint32], cells: Cells) -> None:
    """Add ties by dimensions to histograms by dimension, one histogram at a time."""
    for d in range(len(cells)):
        for tie in range(len(waiting)):
            steps, fine_bin = waiting[tie, d] >> BIN_BITS, np.uint8(waiting[tie, d])
            cells[d, fine_bin] += np.uint64(steps + (1 << SUM_BITS))
