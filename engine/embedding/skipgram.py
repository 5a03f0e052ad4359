"""The skip-gram gradient of a strip of walks, as a few small matrix products.

A strip is one walk, or several short ones end to end. word2vec draws a reach for each position and fresh
negatives for each pair. Here the pair of positions i and j has its expected weight

    w_ij = (window + 1 - |i - j|) / window        within one walk and within the window, else 0

and a span of positions shares its negatives (16, at the default settings), each with the weight
v_i = sum_j w_ij * negatives / (negatives drawn for the span). The expected gradient is word2vec's. With
g_ij = rate * w_ij * (1 - s(x_i . c_j)) and g_in = -rate * v_i * s(x_i . c_n), the changes are G C and G' X.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import PersonIds, Vectors
from engine.compiled import inlined
from engine.embedding.settings import DeepWalk
from engine.embedding.tiles import TILE, Tile, add_term, gather, zero_tile
from engine.embedding.updates import Changes
from engine.lanes import (
    HALF,
    LANES,
    aligned_zeros,
    broadcast,
    fits_one_register,
    keep_between,
    load,
    load_halves,
    padded,
    prefetch,
    sigmoid,
    splat,
    store,
    swap_halves,
    transpose,
)

_STRIP_POSITIONS = 24
_LONGEST_SPAN = 32
_HEAVIEST_NEGATIVE = 48
"""The number of word2vec's negatives that one shared negative should stand for, at most."""
_FEWEST_NEGATIVES, _MOST_NEGATIVES = 8, 256


def pair_weights(settings: DeepWalk) -> NDArray[np.float32]:
    """Return the chance that word2vec pairs two positions, by their distance from 1 up."""
    distance = np.arange(1, min(settings.window_size, settings.walk_length - 1) + 1)
    return ((settings.window_size + 1 - distance) / settings.window_size).astype(np.float32)


class Strip(NamedTuple):
    """The shape of a strip. It has `positions` centre rows, and as many context rows plus its negatives."""

    walks: int
    positions: int
    spans: int
    span: int
    """Positions that share their negatives."""
    negatives_per_span: int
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
        mean_pairs = 2 * float(weights @ (1 - np.arange(1, len(weights) + 1) / settings.walk_length))
        wanted = math.ceil(span * mean_pairs * settings.negatives / _HEAVIEST_NEGATIVE)
        per_span = min(padded(wanted, _FEWEST_NEGATIVES), _MOST_NEGATIVES)
        one_side = np.pad(weights, (1, 0))
        return cls(
            walks,
            positions,
            spans,
            span,
            per_span,
            negatives=spans * per_span,
            reach=len(weights),
            weights=np.pad(np.concatenate([weights[::-1], one_side]), LANES + TILE),
            shares=one_side.cumsum() * np.float32(settings.negatives / per_span),
        )


class Bench(NamedTuple):
    """Room for working on one strip; the first axis is the thread."""

    centres: Vectors
    contexts: Vectors
    """The strip's positions, then its negatives."""
    context_columns: Vectors
    slopes: Vectors
    """G. Among the positions, only the band around the diagonal is ever other than 0."""

    @classmethod
    def allocate(cls, strip: Strip, width: int, threads: int) -> "Bench":
        contexts = padded(strip.positions + strip.negatives + _FEWEST_NEGATIVES)  # the last block overruns
        return cls(
            centres=aligned_zeros(threads, strip.positions, width),
            contexts=aligned_zeros(threads, contexts, width),
            context_columns=aligned_zeros(threads, width, contexts),
            slopes=aligned_zeros(threads, strip.positions, contexts),
        )


@inlined
def _zero_tiles() -> tuple[Tile, Tile]:
    """Products run on two tiles, to hide the latency of each sum."""
    return zero_tile(), zero_tile()


@inlined
def _add_product(
    tiles: tuple[Tile, Tile],
    left: Vectors,
    at: int,
    per_row: int,
    per_term: int,
    right: Vectors,
    columns: tuple[int, int],
    low: int,
    high: int,
) -> tuple[Tile, Tile]:
    """For k from low to high, add left[at + r per_row + k per_term] * right[k, columns] to each row r.

    Where both columns are the same, only the first tile counts.
    """
    one, other = tiles
    stride = right.shape[1]
    for k in range(low, high):
        one = add_term(one, left, at + k * per_term, per_row, load(right, k * stride + columns[0]))
        if fits_one_register():
            other = add_term(other, left, at + k * per_term, per_row, load(right, k * stride + columns[1]))
    if not fits_one_register():  # the registers of AVX2 and NEON hold one tile at a time
        for k in range(low, high if columns[0] != columns[1] else low):
            other = add_term(other, left, at + k * per_term, per_row, load(right, k * stride + columns[1]))
    return one, other


@inlined
def _add_narrow_scores(
    tiles: tuple[Tile, Tile], x: Vectors, i: int, c_columns: Vectors, columns: tuple[int, int], lane: int
) -> tuple[Tile, Tile]:
    """Add 16 terms to the scores with twice eight columns, which share one tile and so take half the work.

    Only the first eight lanes of each returned tile count.
    """
    tile, width, stride = tiles[0], x.shape[1], c_columns.shape[1]
    for k in range(lane, lane + LANES):
        lanes = load_halves(c_columns, k * stride + columns[0], k * stride + columns[1])
        tile = add_term(tile, x, i * width + k, width, lanes)
    return tile, (swap_halves(tile[0]), swap_halves(tile[1]), swap_halves(tile[2]), swap_halves(tile[3]))


@inlined
def _store_tiles(rows: Vectors, first: int, columns: tuple[int, int], tiles: tuple[Tile, Tile]) -> None:
    for row in range(TILE):  # the first tile last, since it counts where both columns are the same
        store(rows, (first + row) * rows.shape[1] + columns[1], tiles[1][row])
        store(rows, (first + row) * rows.shape[1] + columns[0], tiles[0][row])


@inlined
def _prefetch_tile(table: Vectors, persons: PersonIds, first: int, lane: int) -> None:
    if first < len(persons):
        for row in range(TILE):
            prefetch(table, persons[np.uint64(first + row)] * table.shape[1] + lane)


@inlined
def _prefetch_openings(table: Vectors, persons: PersonIds, first: int, count: int) -> None:
    """Ask for the first two cache lines of many rows at once.

    In a large table each row is on a page that must be looked up first, and a prefetch waits for that.
    Asked for together, the rows wait together: for 8 million persons it saves a quarter of a token's time.
    """
    if first < len(persons):
        for row in range(first, first + count):
            start = persons[np.uint64(row)] * table.shape[1]
            prefetch(table, start)
            prefetch(table, start + LANES)


@inlined
def _store_slopes(
    slopes: Vectors, i: int, j: int, scores: Tile, strip: Strip, sides: NDArray[np.int32], rate: np.float32
) -> None:
    """Turn the scores of four positions from i, with 16 contexts or negatives from j, into g."""
    at, stride = i * slopes.shape[1] + j, slopes.shape[1]
    if j < strip.positions:
        for row in range(TILE):
            position, own_lane = np.uint64(i + row), i + row - j
            weights = load(strip.weights, (len(strip.weights) >> 1) - own_lane) * splat(rate)
            weights = keep_between(weights, own_lane - sides[position, 0], own_lane + sides[position, 1] + 1)
            store(slopes, at + row * stride, (splat(1) - sigmoid(scores[row])) * weights)
    else:
        for row in range(TILE):
            position = np.uint64(i + row)
            share = broadcast(strip.shares, sides[position, 0]) + broadcast(strip.shares, sides[position, 1])
            store(slopes, at + row * stride, sigmoid(scores[row]) * (share * splat(-rate)))


@inlined
def strip_changes(
    centres: Vectors,
    contexts: Vectors,
    strip: Strip,
    number: int,
    size: int,
    sides: NDArray[np.int32],
    rate: np.float32,
    bench: Bench,
    thread: int,
    to_centres: Changes,
    to_contexts: Changes,
) -> None:
    """Fill in the amounts for strip `number` of a batch, whose rows are filled in already.

    `size` positions are in use. `sides` says of each position how many before and after it are in its walk
    and within reach. The next strip's rows are prefetched: their openings at once, the rest between products.
    """
    x, c, c_columns = bench.centres[thread], bench.contexts[thread], bench.context_columns[thread]
    g, width, stride = bench.slopes[thread], centres.shape[1], bench.slopes.shape[2]
    context_rows, per_span = strip.positions + strip.negatives, strip.negatives_per_span
    x_first, c_first = number * strip.positions, number * context_rows
    x_next, c_next = x_first + strip.positions, c_first + context_rows

    gather(centres, to_centres.rows, x_first, 0, size, x)
    gather(contexts, to_contexts.rows, c_first, 0, size, c)
    gather(contexts, to_contexts.rows, c_first, strip.positions, context_rows, c)
    _prefetch_openings(centres, to_centres.rows, x_next, strip.positions)
    _prefetch_openings(contexts, to_contexts.rows, c_next, context_rows)
    for row in range(0, context_rows, LANES):
        for lane in range(0, width, LANES):
            transpose(c, row * width + lane, width, c_columns, lane * stride + row, stride)

    for span in range(strip.spans):
        noise = strip.positions + span * per_span
        for i in range(span * strip.span, min(size, (span + 1) * strip.span), TILE):
            low, high = max(0, i - strip.reach), min(size, i + TILE + strip.reach)
            near = (high - low + LANES - 1) // LANES
            blocks = near + (per_span + LANES - 1) // LANES
            # Blocks of 16 columns, two at a time: the band, then the negatives, which mend its overrun.
            for block in range(0, blocks, 2):
                following = min(block + 1, blocks - 1)
                columns = (
                    low + block * LANES if block < near else noise + (block - near) * LANES,
                    low + following * LANES if following < near else noise + (following - near) * LANES,
                )
                scores = _zero_tiles()
                for lane in range(0, width, LANES):
                    if block == 0:
                        _prefetch_tile(centres, to_centres.rows, x_next + i, lane)
                    if max(high - low, per_span) <= HALF:
                        scores = _add_narrow_scores(scores, x, i, c_columns, columns, lane)
                    else:
                        scores = _add_product(
                            scores, x, i * width, width, 1, c_columns, columns, lane, lane + LANES
                        )
                _store_slopes(g, i, columns[0], scores[0], strip, sides, rate)
                if columns[0] != columns[1]:
                    _store_slopes(g, i, columns[1], scores[1], strip, sides, rate)

    for lane in range(0, width, 2 * LANES):
        columns = lane, min(lane + LANES, width - LANES)  # an odd last block is done twice
        for span in range(strip.spans):
            noise = strip.positions + span * per_span
            start, stop = span * strip.span, min(size, (span + 1) * strip.span)
            for i in range(start, stop, TILE):
                low, high = max(0, i - strip.reach), min(size, i + TILE + strip.reach)
                _prefetch_tile(contexts, to_contexts.rows, c_next + i, columns[0])
                tiles = _add_product(_zero_tiles(), g, i * stride, stride, 1, c, columns, low, high)
                tiles = _add_product(tiles, g, i * stride, stride, 1, c, columns, noise, noise + per_span)
                _store_tiles(to_centres.amounts, x_first + i, columns, tiles)
                _prefetch_tile(contexts, to_contexts.rows, c_next + i, columns[1])
                tiles = _add_product(_zero_tiles(), g, i, 1, stride, x, columns, low, high)
                _store_tiles(to_contexts.amounts, c_first + i, columns, tiles)
            for n in range(noise, noise + per_span, TILE):
                for column in columns:
                    _prefetch_tile(contexts, to_contexts.rows, c_next + n, column)
                tiles = _add_product(_zero_tiles(), g, n, 1, stride, x, columns, start, stop)
                _store_tiles(to_contexts.amounts, c_first + n, columns, tiles)
