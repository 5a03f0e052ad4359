"""Arcs drawn evenly from a network, with nothing stored for each arc.

Draw i is the arc at the fraction (start + i / golden ratio) mod 1 of all arcs. Any stretch of such draws
is spread almost evenly, like a shuffled epoch and unlike independent draws, which miss a third of the arcs.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Offsets, PersonIds
from engine.compiled import kernel
from engine.embedding.sampling import GOLDEN
from engine.embedding.walks import read_only
from engine.lanes import prefetch


class Arcs(NamedTuple):
    indptr: Offsets
    indices: PersonIds
    signposts: PersonIds
    """The source of every (2 ** shift)th arc, which narrows the search for a source to a person or two."""
    shift: int

    @classmethod
    def over(cls, indptr: Offsets, indices: PersonIds) -> "Arcs":
        indptr, indices = read_only(indptr, indices)
        shift = int(len(indices) // np.count_nonzero(np.diff(indptr))).bit_length() - 1
        marked = np.minimum(np.arange((len(indices) >> shift) + 2) << shift, len(indices) - 1)
        return cls(indptr, indices, (indptr.searchsorted(marked, "right") - 1).astype(np.int32), shift)


@kernel(forceinline=True)
def _arc(count: int, stream: int, number: int) -> np.int64:
    fraction = np.int64((np.uint64(stream) + np.uint64(number) * GOLDEN) >> np.uint64(12)) * 2.0**-52
    return np.int64(fraction * count)


@kernel(_nrt=False)
def draw_arcs(arcs: Arcs, stream: int, first: int, sources: PersonIds, targets: PersonIds) -> None:
    """Fill in both ends of the draws numbered from `first` on. Each sweep prefetches for the next."""
    indptr, indices, signposts, shift = arcs
    for at in range(len(sources)):
        arc = _arc(len(indices), stream, first + at)
        prefetch(indices, arc)
        prefetch(signposts, arc >> shift)
    for at in range(len(sources)):
        arc = _arc(len(indices), stream, first + at)
        targets[at] = indices[np.uint64(arc)]
        prefetch(indptr, signposts[np.uint64(arc >> shift)] + 1)
    for at in range(len(sources)):
        arc = _arc(len(indices), stream, first + at)
        low = np.int64(signposts[np.uint64(arc >> shift)])
        more = signposts[np.uint64((arc >> shift) + 1)] - low
        while more > 1:
            half = more >> 1
            low += half * (indptr[np.uint64(low + half)] <= arc)
            more -= half
        sources[at] = low + (indptr[np.uint64(low + 1)] <= arc)
