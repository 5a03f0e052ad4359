"""The skip-gram gradient of a strip of walks, as a few small matrix products.

A strip is one walk, or several short ones end to end. word2vec draws a reach for each position and fresh
negatives for each pair. Here the pair of positions i and j has its expected weight

    w_ij = (window + 1 - |i - j|) / window        within one walk and within the window, else 0

and groups of 16 negatives are shared by a span of positions, each negative with the weight
v_i = sum_j w_ij * negatives / (negatives drawn for the span). The expected gradient is word2vec's. With
g_ij = rate * w_ij * (1 - s(x_i . c_j)) and g_in = -rate * v_i * s(x_i . c_n), the changes are G C and G' X.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import PersonIds, Vectors
from engine.compiled import kernel
from engine.embedding.settings import DeepWalk
from engine.embedding.updates import Changes
from engine.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    broadcast,
    fma,
    keep_between,
    load,
    padded,
    prefetch,
    sigmoid,
    splat,
    store,
    transpose,
)

TILE = 4
"""Rows computed together. Their four sums of 16 lanes fit the registers of AVX2 and NEON too."""

_STRIP_POSITIONS = 24
_LONGEST_SPAN = 32
_HEAVIEST_NEGATIVE = 64
"""The number of word2vec's negatives that one shared negative should stand for, at most."""
_MOST_ROUNDS = 16


def pair_weights(settings: DeepWalk) -> NDArray[np.float32]:
    """Return the chance that word2vec pairs two positions, by their distance from 1 up."""
    distance = np.arange(1, min(settings.window_size, settings.walk_length - 1) + 1)
    return ((settings.window_size + 1 - distance) / settings.window_size).astype(np.float32)


class Strip(NamedTuple):
    """The shape of a strip. It has `positions` centre rows, and as many context rows plus its negatives."""

    walks: int
    positions: int
    span: int
    """Positions that share their negatives."""
    rounds: int
    """Groups of 16 negatives for each span."""
    negatives: int
    reach: int
    weights: NDArray[np.float32]
    """w by j - i, with zeros on both sides; j = i is in the middle."""
    shares: NDArray[np.float32]
    """What the k positions on one side of i add to v_i, by k."""

    @classmethod
    def of(cls, settings: DeepWalk) -> "Strip":
        walks = max(1, _STRIP_POSITIONS // settings.walk_length)
        positions = padded(walks * settings.walk_length, TILE)
        spans = math.ceil(positions / _LONGEST_SPAN)
        span = padded(math.ceil(positions / spans), TILE)
        weights = pair_weights(settings)
        stood_for = 2 * float(weights.sum()) * settings.negatives * span / LANES
        rounds = min(math.ceil(stood_for / _HEAVIEST_NEGATIVE), _MOST_ROUNDS)
        one_side = np.pad(weights, (1, 0))
        return cls(
            walks,
            positions,
            span,
            rounds,
            negatives=math.ceil(positions / span) * rounds * LANES,
            reach=len(weights),
            weights=np.pad(np.concatenate([weights[::-1], one_side]), LANES + TILE),
            shares=one_side.cumsum() * np.float32(settings.negatives / (rounds * LANES)),
        )


class Bench(NamedTuple):
    """Room for working on one strip; the first axis is the thread."""

    centres: Vectors
    contexts: Vectors
    context_columns: Vectors
    pulls: Vectors
    """g_ij. Only the band around the diagonal is ever other than 0."""
    negatives: Vectors
    negative_columns: Vectors
    pushes: Vectors
    """g_in, for one group of negatives."""

    @classmethod
    def allocate(cls, strip: Strip, width: int, threads: int) -> "Bench":
        rows = padded(strip.positions)
        return cls(
            centres=aligned_zeros(threads, rows, width),
            contexts=aligned_zeros(threads, rows, width),
            context_columns=aligned_zeros(threads, width, rows + LANES),
            pulls=aligned_zeros(threads, rows, rows + LANES),
            negatives=aligned_zeros(threads, LANES, width),
            negative_columns=aligned_zeros(threads, width, LANES),
            pushes=aligned_zeros(threads, rows, LANES),
        )


@kernel(_nrt=False, forceinline=True)
def _product(
    left: Vectors, at: int, per_row: int, per_term: int, right: Vectors, start: int, terms: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return, for r below 4, the sum over k of left[at + r per_row + k per_term] * (16 lanes of right).

    The lanes of term k lie k rows after `start`.
    """
    a = b = c = d = splat(0)
    for term in range(terms):
        lanes, here = load(right, start + term * right.shape[1]), at + term * per_term
        a = fma(broadcast(left, here), lanes, a)
        b = fma(broadcast(left, here + per_row), lanes, b)
        c = fma(broadcast(left, here + 2 * per_row), lanes, c)
        d = fma(broadcast(left, here + 3 * per_row), lanes, d)
    return a, b, c, d


@kernel(_nrt=False, forceinline=True)
def _gather(table: Vectors, persons: PersonIds, rows: Vectors) -> None:
    width = table.shape[1]
    for row in range(len(persons)):
        for lane in range(0, width, LANES):
            store(rows, row * width + lane, load(table, persons[row] * width + lane))


@kernel(_nrt=False, forceinline=True)
def _to_columns(rows: Vectors, count: int, columns: Vectors) -> None:
    width, stride = rows.shape[1], columns.shape[1]
    for row in range(0, count, LANES):
        for lane in range(0, width, LANES):
            transpose(rows, row * width + lane, width, columns, lane * stride + row, stride)


@kernel(_nrt=False, forceinline=True)
def _prefetch_tile(table: Vectors, persons: PersonIds, start: int, lane: int) -> None:
    for row in range(TILE):
        prefetch(table, persons[min(start + row, len(persons) - 1)] * table.shape[1] + lane)


@kernel(_nrt=False)
def strip_changes(
    centres: Vectors,
    contexts: Vectors,
    strip: Strip,
    number: int,
    sides: NDArray[np.int32],
    rate: float,
    bench: Bench,
    thread: int,
    to_centres: Changes,
    to_contexts: Changes,
) -> None:
    """Fill in the amounts for strip `number` of a batch, whose rows are filled in already.

    `sides` has a row for each position in use: how many positions before and after it are in its walk and
    within reach. The rows of the next strip are prefetched a few at a time, between the products.
    """
    size, width = len(sides), centres.shape[1]
    x, c, c_columns = bench.centres[thread], bench.contexts[thread], bench.context_columns[thread]
    pulls, stride = bench.pulls[thread], bench.pulls.shape[2]
    context_rows = strip.positions + strip.negatives
    x_first, c_first = number * strip.positions, number * context_rows
    x_change, c_change = to_centres.amounts[x_first:], to_contexts.amounts[c_first:]
    persons = to_centres.rows[x_first : x_first + size]

    _gather(centres, persons, x)
    _gather(contexts, persons, c)
    _to_columns(c, size, c_columns)
    for i in range(0, size, TILE):
        for j in range(max(0, i - strip.reach), min(size, i + TILE + strip.reach), LANES):
            scores = _product(x, i * width, width, 1, c_columns, j, width)
            for row in range(min(TILE, size - i)):
                own_lane = i + row - j
                weights = load(strip.weights, len(strip.weights) // 2 - own_lane)
                weights = keep_between(
                    weights, own_lane - sides[i + row, 0], own_lane + sides[i + row, 1] + 1
                )
                store(
                    pulls, (i + row) * stride + j, (splat(1) - sigmoid(scores[row])) * weights * splat(rate)
                )
    for i in range(0, size, TILE):
        low = max(0, i - strip.reach)
        terms = min(size, i + TILE + strip.reach) - low
        for lane in range(0, width, LANES):
            _prefetch_tile(centres, to_centres.rows, x_first + strip.positions + i, lane)
            x_sums = _product(pulls, i * stride + low, stride, 1, c, low * width + lane, terms)
            c_sums = _product(pulls, low * stride + i, 1, stride, x, low * width + lane, terms)
            for row in range(TILE):
                store(x_change, (i + row) * width + lane, x_sums[row])
                store(c_change, (i + row) * width + lane, c_sums[row])

    n, n_columns, pushes = bench.negatives[thread], bench.negative_columns[thread], bench.pushes[thread]
    for group in range(strip.negatives // LANES):
        n_first = strip.positions + group * LANES
        low = min(size, group // strip.rounds * strip.span)
        high = min(size, low + strip.span)
        _gather(contexts, to_contexts.rows[c_first + n_first : c_first + n_first + LANES], n)
        _to_columns(n, LANES, n_columns)
        for i in range(low, high, TILE):
            scores = _product(x, i * width, width, 1, n_columns, 0, width)
            for row in range(min(TILE, size - i)):
                share = strip.shares[sides[i + row, 0]] + strip.shares[sides[i + row, 1]]
                store(pushes, (i + row) * LANES, sigmoid(scores[row]) * splat(-rate * share))
        for i in range(low, high, TILE):
            for lane in range(0, width, LANES):
                _prefetch_tile(contexts, to_contexts.rows, c_first + context_rows + i, lane)
                x_sums = _product(pushes, i * LANES, LANES, 1, n, lane, LANES)
                for row in range(TILE):
                    at = (i + row) * width + lane
                    store(x_change, at, load(x_change, at) + x_sums[row])
        for k in range(0, LANES, TILE):
            for lane in range(0, width, LANES):
                _prefetch_tile(contexts, to_contexts.rows, c_first + context_rows + n_first + k, lane)
                n_sums = _product(pushes, low * LANES + k, 1, LANES, x, low * width + lane, high - low)
                for row in range(TILE):
                    store(c_change, (n_first + k + row) * width + lane, n_sums[row])
