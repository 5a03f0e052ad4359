"""LINE's gradient for a block of 16 ties, as a few small matrix products.

A person's row holds a, b and c, as far as the chosen orders need them. An order scores a centre part x
against a context part y: (a, a) in the first order and (b, c) in the second. A tie stands for both of its
arcs, so a block has two sides, and each side's 16 persons are centres whose contexts are the other side's.
They share a few negatives, each with the weight w = negatives / (negatives drawn), which keeps the expected
gradient LINE's. An arc (u, v) with g = 1 - s(x_u . y_v) and g_n = -w s(x_u . y_n) changes

    x_u by g y_v + sum_n g_n y_n,      y_v by g x_u,      y_n by g_n x_u
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Vectors
from engine.embedding.settings import Line
from engine.embedding.tiles import TILE, Tile, add_term, gather, inlined, zero_tile
from engine.embedding.updates import Changes
from engine.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    broadcast,
    fma,
    load,
    padded,
    prefetch,
    sigmoid,
    splat,
    store,
    transpose,
)

TIES = LANES
_PARTS = {"first": [(0, 0)], "second": [(0, 1)], "both": [(0, 0), (1, 2)]}


class Block(NamedTuple):
    """The shape of a block. Its rows are one side's persons and negatives, then the other side's."""

    dimension: int
    orders: NDArray[np.int64]
    """For each order, the columns at which x and y start."""
    width: int
    negatives: int
    """Drawn for each side."""
    weight: np.float32
    rows: int

    @classmethod
    def of(cls, settings: Line) -> "Block":
        part, drawn = padded(settings.dimension), padded(max(1, settings.negatives - 1), TILE)
        orders = np.array(_PARTS[settings.order], np.int64) * part
        weight = np.float32(settings.negatives / drawn)
        return cls(settings.dimension, orders, int(orders.max()) + part, drawn, weight, 2 * (TIES + drawn))


class Bench(NamedTuple):
    """Room for working on one block; the first axis is the thread."""

    rows: Vectors
    columns: Vectors
    """The rows of each side's persons, transposed."""
    slopes: Vectors
    """g for each side, then g_n for the side in hand."""
    rates: Vectors
    """The learning rate of each row."""

    @classmethod
    def allocate(cls, block: Block, threads: int) -> "Bench":
        return cls(
            rows=aligned_zeros(threads, block.rows, block.width),
            columns=aligned_zeros(threads, 2 * block.width, TIES),
            slopes=aligned_zeros(threads, 2 + block.negatives, TIES),
            rates=aligned_zeros(threads, padded(block.rows)),
        )


@inlined
def _product(
    left: Vectors, at: int, per_row: int, per_term: int, right: Vectors, start: int, terms: int
) -> Tile:
    """Return in row r the sum over k of left[at + r per_row + k per_term] * right[start + k rows]."""
    tile = zero_tile()
    for k in range(terms):
        tile = add_term(tile, left, at + k * per_term, per_row, load(right, start + k * right.shape[1]))
    return tile


@inlined
def block_changes(
    table: Vectors,
    paces: Vectors,
    block: Block,
    number: int,
    rate: np.float32,
    bench: Bench,
    thread: int,
    changes: Changes,
) -> None:
    """Fill in the amounts for block `number` of a batch, whose rows are filled in already.

    A person's learning rate is `rate` times their pace. The rows of the next block are prefetched a few at
    a time, between the products.
    """
    rows, columns, slopes = bench.rows[thread], bench.columns[thread], bench.slopes[thread]
    rates, persons, amounts = bench.rates[thread], changes.rows, changes.amounts
    width, per_side, first = block.width, TIES + block.negatives, number * block.rows
    following = first + block.rows if first + block.rows < len(persons) else first

    gather(table, persons, first, 0, block.rows, rows)
    for row in range(block.rows):
        rates[row] = rate * paces[np.uint32(persons[np.uint64(first + row)])]
        prefetch(paces, persons[np.uint64(following + row)])
    for side in range(2):
        for lane in range(0, width, LANES):
            transpose(
                rows, side * per_side * width + lane, width, columns, (side * width + lane) * TIES, TIES
            )

    for order in range(len(block.orders)):
        x, y = block.orders[order, 0], block.orders[order, 1]
        one = other = splat(0)
        for k in range(block.dimension):
            one = fma(load(columns, (x + k) * TIES), load(columns, (width + y + k) * TIES), one)
            other = fma(load(columns, (width + x + k) * TIES), load(columns, (y + k) * TIES), other)
        store(slopes, 0, splat(1) - sigmoid(one))
        store(slopes, TIES, splat(1) - sigmoid(other))

        for side in range(2):
            own, across, noise = side * per_side, (1 - side) * per_side, side * per_side + TIES
            for n in range(0, block.negatives, TILE):
                start = (side * width + x) * TIES
                scores = _product(rows, (noise + n) * width + y, width, 1, columns, start, block.dimension)
                for row in range(TILE):
                    store(slopes, (2 + n + row) * TIES, sigmoid(scores[row]) * splat(-block.weight))

            for lane in range(0, block.dimension, LANES):
                for i in range(0, TIES, TILE):
                    pushes = _product(
                        slopes, 2 * TIES + i, 1, TIES, rows, noise * width + y + lane, block.negatives
                    )
                    for row in range(TILE):
                        tie, partner = i + row, (across + i + row) * width + lane
                        as_centre = fma(
                            broadcast(slopes, side * TIES + tie), load(rows, partner + y), pushes[row]
                        )
                        as_context = broadcast(slopes, (1 - side) * TIES + tie) * load(rows, partner + x)
                        at, own_rate = (first + own + tie) * width + lane, broadcast(rates, own + tie)
                        _store_pair(amounts, at, x, y, as_centre * own_rate, as_context * own_rate)
                        _prefetch_pair(table, persons[np.uint64(following + own + tie)] * width + lane, x, y)
                for n in range(0, block.negatives, TILE):
                    pushes = _product(slopes, (2 + n) * TIES, TIES, 1, rows, own * width + x + lane, TIES)
                    for row in range(TILE):
                        negative = noise + n + row
                        at = (first + negative) * width + lane
                        _store_pair(amounts, at, x, y, splat(0), pushes[row] * broadcast(rates, negative))
                        _prefetch_pair(table, persons[np.uint64(following + negative)] * width + lane, x, y)


@inlined
def _store_pair(amounts: Vectors, at: int, x: int, y: int, to_centre: Lanes, to_context: Lanes) -> None:
    if x == y:
        store(amounts, at + x, to_centre + to_context)
    else:
        store(amounts, at + x, to_centre)
        store(amounts, at + y, to_context)


@inlined
def _prefetch_pair(table: Vectors, at: int, x: int, y: int) -> None:
    prefetch(table, at + x)
    prefetch(table, at + y)
