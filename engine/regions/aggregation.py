"""Ties and their utility, summed by pair of regions as the network streams past.

Each thread sweeps the persons in order and takes those of its own regions. So it alone writes their
rows, and the sums do not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from engine.arrays import Flags, Floats, Ints, Offsets, PersonIds, Vectors
from engine.compiled import kernel
from engine.lanes import prefetch
from engine.network.store import Network, SetIds, Span, over_spans, spans
from engine.progress import Progress, part_of, silent
from engine.threads import in_order

SPAN_ARCS = 1 << 25
BLOCK_CELLS = 1 << 25
AHEAD = 12


def count_ties(
    network: Network,
    homes: PersonIds,
    layers: Sequence[Sequence[str]],
    counts: Floats,
    *,
    jobs: int,
    progress: Progress = silent,
) -> None:
    """Add B'AB to `counts[k]`, where A holds the ties with any relation of `layers[k]`.

    `homes` is each person's region, or -1. The diagonal gets twice the ties within a region.
    """
    holds = np.column_stack([network.sets_with(relations) for relations in layers])
    starts, members = np.r_[0, holds.sum(axis=1).cumsum()], np.nonzero(holds)[1].copy()
    counts = np.asarray(counts)

    def count(span: Span, mine: Flags) -> None:
        _count(network.indptr, network.indices, network.sets, starts, members, homes, mine, *span, counts)

    sweep(network, np.ones(counts.shape[1], np.bool_), count, jobs, progress)


def pair_utility(
    network: Network, h: Vectors, homes: PersonIds, regions: int, *, jobs: int, progress: Progress = silent
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield blocks of regions, their ties to every region, and gamma: the mean utility in each dimension.

    gamma is block by regions by dimensions, and NaN for a pair without ties.
    """
    h, width = np.asarray(h), h.shape[1]
    homes = np.where(np.isnan(h[:, 0]), np.int32(-1), homes)  # a file's embedding may lack some persons
    step = max(1, BLOCK_CELLS // (regions * width))
    for low in range(0, regions, step):
        block = slice(low, min(regions, low + step))
        ties, sums = np.zeros((block.stop - low, regions)), np.zeros((block.stop - low, regions, width))

        def add(span: Span, mine: Flags, low: int = low, ties: Floats = ties, sums: Floats = sums) -> None:
            _add_products(network.indptr, network.indices, h, homes, mine, *span, low, ties, sums)

        chosen = np.zeros(regions, np.bool_)
        chosen[block] = True
        sweep(network, chosen, add, jobs, part_of(progress, low / regions, block.stop / regions))
        sums -= sums.mean(axis=2, keepdims=True)  # utility is linear in the products
        sums /= (width - 1) * np.where(ties > 0, ties, np.nan)[..., None]
        own = np.arange(len(ties))
        ties[own, own + low] /= 2
        yield block, ties, sums


def sweep(
    network: Network,
    chosen: Flags,
    work: Callable[[Span, Flags], None],
    jobs: int,
    progress: Progress,
) -> None:
    """Give `work` each span, once with each thread's share of the `chosen` regions."""
    shares = [np.append(chosen & (np.arange(len(chosen)) % jobs == job), False) for job in range(jobs)]

    def in_shares(span: Span) -> None:
        list(in_order(partial(work, span), shares, jobs))

    list(over_spans(network, in_shares, spans(network.indptr, SPAN_ARCS), 1, progress))


@kernel()
def _count(
    indptr: Offsets,
    indices: PersonIds,
    sets: SetIds,
    starts: Ints,
    layers: Ints,
    homes: PersonIds,
    mine: Flags,
    first: int,
    last: int,
    counts: Floats,
) -> None:
    """`mine` has a last entry, False, for the home -1. Set s is in `layers[starts[s] : starts[s + 1]]`."""
    for u in range(first, last):
        if mine[homes[u]]:
            for arc in range(indptr[u], indptr[u + 1]):
                prefetch(homes, indices[min(arc + AHEAD, len(indices) - 1)])
                if homes[indices[arc]] >= 0:
                    for at in range(starts[sets[arc]], starts[sets[arc] + 1]):
                        counts[layers[at], homes[u], homes[indices[arc]]] += 1


@kernel()
def _add_products(
    indptr: Offsets,
    indices: PersonIds,
    h: Vectors,
    homes: PersonIds,
    mine: Flags,
    first: int,
    last: int,
    low: int,
    ties: Floats,
    sums: Floats,
) -> None:
    width = h.shape[1]
    for u in range(first, last):
        if mine[homes[u]]:
            row = homes[u] - low
            for arc in range(indptr[u], indptr[u + 1]):
                soon = np.int64(indices[min(arc + AHEAD, len(indices) - 1)])
                prefetch(homes, soon)
                prefetch(h, soon * width)
                v, column = indices[arc], homes[indices[arc]]
                if column >= 0:
                    ties[row, column] += 1
                    for d in range(width):
                        sums[row, column, d] += np.float64(h[u, d]) * h[v, d]
