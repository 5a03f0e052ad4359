"""A network's arcs in shuffled order, pass after pass, with nothing stored for each arc.

Independent draws would miss a third of the arcs in each pass, and learn less from as many samples.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Offsets, PersonIds
from engine.compiled import kernel
from engine.embedding.sampling import random_below, random_bits
from engine.embedding.walks import read_only
from engine.lanes import prefetch

_FLOCK = 128
"""Arcs that are looked up together, so that their cache misses overlap."""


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
def _turned(place: int, side: int, key: int, line: int) -> int:
    """Move a place along its line of the square by that line's own random amount, round the end."""
    place += int(random_below(key, line, side))
    return place - side * (place >= side)


@kernel(forceinline=True)
def shuffled(place: int, count: int, side: int, key: int) -> int:
    """Return where a permutation of `count` places takes one of them.

    The places fill a square, whose columns, rows and again columns are each turned at random (a Feistel
    network). A place that lands past the end goes round again.
    """
    row, column = divmod(place, side)
    while True:
        row = _turned(row, side, key, column)
        column = _turned(column, side, key, side + row)
        row = _turned(row, side, key, 2 * side + column)
        if row * side + column < count:
            return row * side + column


@kernel(_nrt=True)  # it allocates, and would inherit False from its caller
def draw_arcs(arcs: Arcs, stream: int, first: int, ends: PersonIds) -> None:
    """Write source and target of the draws numbered from `first` on into the rows of `ends`."""
    indptr, indices, signposts, shift = arcs
    count, drawn = len(indices), np.empty(_FLOCK, np.uint64)
    side, (number, place) = int(math.sqrt(count)) + 1, divmod(first, count)
    key = int(np.int64(random_bits(stream, number)))
    for leader in range(0, len(ends), _FLOCK):
        flock = ends[leader : leader + _FLOCK]
        for at in range(len(flock)):
            drawn[at] = arc = shuffled(place, count, side, key)
            prefetch(indices, arc)
            prefetch(signposts, arc >> shift)
            place += 1
            if place == count:
                number, place = number + 1, 0
                key = int(np.int64(random_bits(stream, number)))
        for at in range(len(flock)):
            flock[at, 1] = indices[drawn[at]]
            prefetch(indptr, signposts[drawn[at] >> np.uint64(shift)] + 1)
        for at in range(len(flock)):
            arc, post = int(np.int64(drawn[at])), drawn[at] >> np.uint64(shift)
            low = np.int64(signposts[post])
            more = signposts[post + np.uint64(1)] - low
            while more > 1:
                half = more >> 1
                low += half * (indptr[np.uint64(low + half)] <= arc)
                more -= half
            flock[at, 0] = low + (indptr[np.uint64(low + 1)] <= arc)
