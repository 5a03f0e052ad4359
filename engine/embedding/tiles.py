"""Small matrix products inside kernels, four rows by 16 columns at a time. Indices are flat."""

import numpy as np

from engine.arrays import PersonIds, Vectors
from engine.compiled import inlined
from engine.lanes import LANES, Lanes, broadcast, fma, load, splat, store

TILE = 4
Tile = tuple[Lanes, Lanes, Lanes, Lanes]
"""Four rows of 16 sums, kept in registers."""


@inlined
def zero_tile() -> Tile:
    return splat(0), splat(0), splat(0), splat(0)


@inlined
def add_term(tile: Tile, left: Vectors, at: int, per_row: int, lanes: Lanes) -> Tile:
    """Add left[at + r per_row] * lanes to each row r."""
    return (
        fma(broadcast(left, at), lanes, tile[0]),
        fma(broadcast(left, at + per_row), lanes, tile[1]),
        fma(broadcast(left, at + 2 * per_row), lanes, tile[2]),
        fma(broadcast(left, at + 3 * per_row), lanes, tile[3]),
    )


@inlined
def gather(table: Vectors, persons: PersonIds, first: int, low: int, high: int, rows: Vectors) -> None:
    """Copy the row of persons[first + r] to rows[r], for r from low to high."""
    width = table.shape[1]
    for row in range(low, high):
        start = persons[np.uint64(first + row)] * width
        for lane in range(0, width, LANES):
            store(rows, row * width + lane, load(table, start + lane))
