"""Edge utility: what each DINE dimension adds to the similarity of the two persons of a tie.

With e_j = h_u[j] h_v[j] over D dimensions, the utility of dimension d is the mean of e less its mean
without d:

    mu_d(u, v) = (e_d - mean(e)) / (D - 1)

H lies in [0, 1], so D mu lies in [-1, 1]. A person's strength is the sum of mu_d over their ties.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints, Offsets, PersonIds, Vectors
from engine.compiled import kernel
from engine.explanation.moments import mean_and_sd
from engine.lanes import prefetch
from engine.network.store import NO_SET, Network, SetIds, spans
from engine.progress import Progress, silent
from engine.threads import in_order

HALF = 128
"""Bins on each side of 0. They are equally wide in sqrt(|D mu|), so finest near 0, where most ties are."""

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
    relations, width = len(network.relations), h.shape[1]
    h, strength = np.asarray(h), np.asarray(strength)

    def summarise(span: tuple[int, int]) -> tuple[int, Floats, Floats]:
        cells, squares = np.zeros((relations, width, 2 * HALF, 2)), np.zeros((relations, width))
        sets = network.sets, network.set_rest, network.set_last
        _summarise(network.indptr, network.indices, *sets, h, *span, strength, cells, squares)
        return int(network.indptr[span[1]]), cells, squares

    # The spans depend on the network alone and are added in order, so the sums do not depend on `jobs`.
    span_arcs = int(np.clip(len(network.indices) // 8 + 1, 1 << 19, 1 << 25))
    cells, squares = np.zeros((relations, width, 2 * HALF, 2)), np.zeros((relations, width))
    for done, more_cells, more_squares in in_order(summarise, spans(network.indptr, span_arcs), jobs):
        cells += more_cells
        squares += more_squares
        progress(done, len(network.indices))
    ties, sums = cells[..., 0].transpose(1, 0, 2), cells[..., 1].transpose(1, 0, 2)
    return _tables(network.relations, ties, sums, squares.T)


def bin_edges(width: int) -> Floats:
    """Return the 2 HALF + 1 edges of the histogram's bins."""
    roots = np.arange(-HALF, HALF + 1) / HALF
    return np.asarray(roots * np.abs(roots) / width)


def _tables(relations: tuple[str, ...], ties: Floats, sums: Floats, squares: Floats) -> Utility:
    """`ties` and `sums` are dimensions by relations by bins."""

    def table(at: tuple[Ints, ...], **columns: Floats | Ints) -> pl.DataFrame:
        names = pl.Series(relations, dtype=pl.String).gather(at[1])
        return pl.DataFrame({"dimension": at[0], "relation": names, **columns}, nan_to_null=True)

    counts = ties.sum(axis=2)
    mean, sd = mean_and_sd(counts, sums.sum(axis=2), squares)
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

    # Within a bin every tie is taken to have the bin's mean, so the running sum is linear there.
    ranks = np.ceil(counts[..., None] * np.arange(DECILES + 1) / DECILES)
    running = np.zeros_like(ranks)
    for cell in zip(*np.nonzero(counts), strict=True):
        running[cell] = np.interp(ranks[cell], np.r_[0, ties[cell].cumsum()], np.r_[0, sums[cell].cumsum()])
    sizes = np.diff(ranks)
    at = np.nonzero(sizes)
    deciles = table(at, decile=at[2], ties=sizes[at].astype(np.int64), mean=np.diff(running)[at] / sizes[at])
    return Utility(by_relation, histogram, deciles)


@kernel(fastmath={"reassoc", "contract", "nsz", "nnan", "ninf"})
def _summarise(
    indptr: Offsets,
    indices: PersonIds,
    sets: SetIds,
    set_rest: Ints,
    set_last: Ints,
    h: Vectors,
    first: int,
    last: int,
    strength: Vectors,
    cells: Floats,
    squares: Floats,
) -> None:
    """Add the ties from persons `first` to `last`; a tie is counted from its lower person."""
    width = h.shape[1]
    own, around, mu = np.empty(width), np.empty(width), np.empty(width)
    slot = np.empty(width, np.uint32)
    flat, per_relation = cells.reshape(-1), width * 4 * HALF
    scale = 1 / (width - 1)
    for u in range(first, last):
        if indptr[u] == indptr[u + 1]:  # their vector is NaN
            strength[u] = 0
            continue
        for d in range(width):
            own[d], around[d] = h[u, d], 0
        for arc in range(indptr[u], indptr[u + 1]):
            soon = np.int64(indices[min(arc + AHEAD, len(indices) - 1)])
            for d in range(0, width, FLOATS_PER_LINE):
                prefetch(h, soon * width + d)
            v = indices[arc]
            for d in range(width):
                around[d] += h[v, d]
            if v < u:
                continue
            mean = 0.0
            for d in range(width):
                mu[d] = own[d] * h[v, d]
                mean += mu[d]
            mean /= width
            for d in range(width):
                mu[d] = (mu[d] - mean) * scale
                root = min(np.sqrt(np.float32(abs(mu[d]) * width)) * np.float32(HALF), np.float32(HALF - 1))
                place = HALF + np.int32(root) if mu[d] >= 0 else HALF - 1 - np.int32(root)
                slot[d] = 2 * (d * 2 * HALF + place)
            member = np.int64(sets[arc])
            while member != NO_SET:
                relation = set_last[member]
                for d in range(width):
                    squares[relation, d] += mu[d] * mu[d]
                start = np.uint64(relation * per_relation)
                for d in range(width):
                    at, value = start + slot[d], mu[d]
                    flat[at] += 1
                    flat[at + np.uint64(1)] += value
                member = set_rest[member]
        mean = 0.0
        for d in range(width):
            around[d] *= own[d]
            mean += around[d]
        for d in range(width):
            strength[u, d] = (around[d] - mean / width) * scale
