"""Parts of a network, chosen by relation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from engine.arrays import Ints, PersonIds
from engine.network.store import NO_SET, Network, NetworkWriter, Span, over_spans, spans
from engine.progress import Progress, silent

SPAN_ARCS = 1 << 22


def restrict(
    network: Network, relations: Sequence[str], folder: Path, progress: Progress = silent
) -> Network:
    """Store the network of the same persons with only the given relations."""
    kept = [name for name in network.relations if name in relations]
    numbers = {(NO_SET, relation): relation for relation in range(len(kept))}
    reduced = np.full(len(network.set_rest) + 1, NO_SET)  # the spare entry is the one that NO_SET indexes
    for old, (rest, last) in enumerate(zip(network.set_rest, network.set_last, strict=True)):
        name = network.relations[last]
        reduced[old] = reduced[rest]
        if name in kept:
            reduced[old] = numbers.setdefault((int(reduced[rest]), kept.index(name)), len(numbers))

    def of_span(span: Span) -> tuple[Ints, PersonIds, Ints]:
        offsets = network.indptr[span[0] : span[1] + 1]
        arcs = slice(offsets[0], offsets[-1])
        sets = reduced[network.sets[arcs]]
        staying = np.flatnonzero(sets != NO_SET)
        degrees = np.diff(np.searchsorted(staying, offsets - offsets[0]))
        return degrees, network.indices[arcs][staying], sets[staying]

    writer = NetworkWriter(folder)
    for part in over_spans(network, of_span, spans(network.indptr, SPAN_ARCS), 1, progress):
        writer.append(*part)
    set_rest, set_last = np.array(list(numbers)).T
    return writer.finish(set_rest, set_last, kept)


def components(network: Network) -> Ints:
    """Return for each person the number of their connected component."""
    ones = np.ones(len(network.indices), np.int8)
    graph = csr_array((ones, network.indices, network.indptr), shape=(network.persons, network.persons))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)
