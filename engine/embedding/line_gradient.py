"""LINE's gradient for a block of 16 ties, as a few small matrix products.

A person's row holds a, b and c, as far as the chosen orders need them. An order scores a centre part x
against a context part y: (a, a) in the first order, (b, c) in the second. The ties (u_i, v_i) come in
shuffled order, so the v_j of the other 15 ties can be u_i's negatives. They come in proportion to degree
and not to degree ** 0.75, which a weight w for each person makes up for. With S_ij = x[u_i] . y[v_j],

    G_ii = 1 - s(S_ii),      G_ij = -w[v_j] s(S_ij),      X changes by G Y and Y by G' X

and the expected gradient is LINE's. The same is done for the arcs (v_i, u_i).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Vectors
from engine.compiled import inlined
from engine.embedding.settings import Line
from engine.embedding.tiles import TILE, Tile, add_term, gather, zero_tile
from engine.embedding.updates import Changes
from engine.lanes import (
    LANES,
    aligned_zeros,
    broadcast,
    keep_between,
    load,
    padded,
    prefetch,
    sigmoid,
    splat,
    store,
    transpose,
)

TIES = LANES
ROWS = 2 * TIES
"""A block's rows are u_0, v_0, u_1, v_1 and so on; each is the source of one arc."""
PACE, WEIGHT = 0, 1
"""The columns of the persons' factors: what multiplies their learning rate, and w."""

FIRST_ORDER_PACE = 1 / 3
"""Its rate beside the second order's: a is changed as centre and as context, and by larger negatives."""

_PARTS = {"first": [(0, 0)], "second": [(0, 1)], "both": [(0, 0), (1, 2)]}


class Layout(NamedTuple):
    """Where the parts of a person's row are. Each is padded to whole vectors."""

    dimension: int
    orders: NDArray[np.int64]
    """For each order, the columns at which x and y start."""
    width: int

    @classmethod
    def of(cls, settings: Line) -> "Layout":
        part = padded(settings.dimension)
        orders = np.array(_PARTS[settings.order], np.int64) * part
        return cls(settings.dimension, orders, int(orders.max()) + part)


class Bench(NamedTuple):
    """Room for working on one block; the first axis is the thread."""

    rows: Vectors
    columns: Vectors
    """Y'."""
    slopes: Vectors
    """G."""
    rates: Vectors
    weights: Vectors
    """Those of all u, then of all v."""

    @classmethod
    def allocate(cls, layout: Layout, threads: int) -> "Bench":
        return cls(
            rows=aligned_zeros(threads, ROWS, layout.width),
            columns=aligned_zeros(threads, padded(layout.dimension), TIES),
            slopes=aligned_zeros(threads, TIES, TIES),
            rates=aligned_zeros(threads, ROWS),
            weights=aligned_zeros(threads, ROWS),
        )


@inlined
def _product(
    left: Vectors, at: int, per_row: int, per_term: int, right: Vectors, start: int, stride: int, terms: int
) -> Tile:
    """Return in row r the sum over k of left[at + r per_row + k per_term] * right[start + k stride]."""
    tile = zero_tile()
    for k in range(terms):
        tile = add_term(tile, left, at + k * per_term, per_row, load(right, start + k * stride))
    return tile


@inlined
def block_changes(
    table: Vectors,
    factors: Vectors,
    layout: Layout,
    number: int,
    rate: np.float32,
    bench: Bench,
    thread: int,
    changes: Changes,
) -> None:
    """Fill in the amounts for block `number` of a batch, whose rows are filled in already.

    The rows of the next block are prefetched a few at a time, between the products.
    """
    rows, columns, g = bench.rows[thread], bench.columns[thread], bench.slopes[thread]
    rates, weights, persons = bench.rates[thread], bench.weights[thread], changes.rows
    width, stride, first = layout.width, 2 * layout.width, number * ROWS
    following = first + ROWS if first + ROWS < len(persons) else first

    gather(table, persons, first, 0, ROWS, rows)
    for row in range(ROWS):
        person = np.uint32(persons[np.uint64(first + row)])
        rates[row], weights[row % 2 * TIES + row // 2] = rate * factors[person, PACE], factors[person, WEIGHT]
        prefetch(factors, 2 * np.int64(persons[np.uint64(following + row)]))

    for order in range(len(layout.orders)):
        x, y = layout.orders[order, 0], layout.orders[order, 1]
        # In the first order the arcs back have the scores S', so one pass with G + G' does both directions.
        both_ways = x == y
        pace = splat(FIRST_ORDER_PACE if both_ways else 1.0)
        for end in range(1 if both_ways else 2):
            other = 1 - end
            centres, contexts = end * width + x, other * width + y
            for lane in range(0, layout.dimension, LANES):
                transpose(rows, contexts + lane, stride, columns, lane * TIES, TIES)
            for i in range(0, TIES, TILE):
                scores = _product(rows, centres + i * stride, stride, 1, columns, 0, TIES, layout.dimension)
                for row in range(TILE):
                    tie, weight, tied = i + row, load(weights, other * TIES), splat(1 + both_ways)
                    if both_ways:
                        weight += broadcast(weights, end * TIES + tie)
                    weight += keep_between(tied - weight, tie, tie + 1)
                    slope = keep_between(tied, tie, tie + 1) - weight * sigmoid(scores[row])
                    store(g, tie * TIES, slope * pace)

            for lane in range(0, layout.dimension, LANES):
                for i in range(0, TIES, TILE):
                    to_x = _product(g, i * TIES, TIES, 1, rows, contexts + lane, stride, TIES)
                    to_y = _product(g, i, 1, TIES, rows, centres + lane, stride, TIES)
                    for row in range(TILE):
                        u, v = 2 * (i + row) + end, 2 * (i + row) + other
                        store(
                            changes.amounts, (first + u) * width + x + lane, to_x[row] * broadcast(rates, u)
                        )
                        store(
                            changes.amounts, (first + v) * width + y + lane, to_y[row] * broadcast(rates, v)
                        )
                        prefetch(table, persons[np.uint64(following + u)] * width + x + lane)
                        prefetch(table, persons[np.uint64(following + v)] * width + y + lane)
