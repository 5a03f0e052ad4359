"""The gradients of skip-gram and LINE on the GPU. `skipgram` and `line_gradient` give the formulas.

Both take up to 32 centre rows X and 32 context rows Y at a time, turn the scores X Y' into slopes G, and
change X by G Y and Y by G' X. One block does that in shared memory, 32 columns at a time, so any width,
length and window fit. A warp reads a row in one piece, and each thread keeps the sums of four rows.

The helpers stand beside the kernels because numba's simulator cannot wait for threads in another module.
"""

import math

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from engine.arrays import PersonIds, Vectors
from engine.embedding.cuda.launching import gpu_function, gpu_kernel
from engine.embedding.line_gradient import FIRST_ORDER_PACE, PACE, ROWS, WEIGHT
from engine.embedding.updates import NOBODY

SIDE, GROUP = 32, 4
"""The rows and columns of a tile, and the rows that a thread takes together. Counts are whole groups."""
LANES, WARPS = 32, 5
"""The shape of a block. As constants they spare every loop a division; five warps take a walk of 20."""
PAIR, SHARE = 0, 1
"""The rows of a strip's weights: w by the distance, and what the k positions on one side add to v."""

_Y_PITCH = SIDE + 1
"""Y is read by column too, and with an odd pitch a column lies in 32 different banks."""
_TILE, _Y_TILE = SIDE * SIDE, SIDE * _Y_PITCH
_ZERO, _ONE, _SATURATED = np.float32(0), np.float32(1), np.float32(30)
_FIRST_ORDER_PACE = np.float32(FIRST_ORDER_PACE)

Part = tuple[int, int, int]
"""Some rows of a batch: the first, their number, and the column at which their vector starts."""
Tiles = tuple[Vectors, Vectors, Vectors]
"""X, Y and G in shared memory, flat."""


@gpu_function
def _sigmoid(score: np.float32) -> np.float32:
    return _ONE / (_ONE + math.exp(min(-score, _SATURATED)))


@gpu_function
def _open(
    rows: PersonIds, first: int, count: int, amounts: Vectors, heads: PersonIds, links: PersonIds
) -> None:
    """Set some changes to 0, and put each at the head of its row's list."""
    for change in range(first + cuda.threadIdx.y, first + count, WARPS):
        for column in range(cuda.threadIdx.x, amounts.shape[1], LANES):
            amounts[change, column] = _ZERO
    thread, threads = cuda.threadIdx.y * LANES + cuda.threadIdx.x, WARPS * LANES
    for change in range(first + thread, first + count, threads):
        if rows[change] != NOBODY:
            links[change] = cuda.atomic.exch(heads, rows[change], np.int32(change))


@gpu_function
def _gather(
    table: Vectors, rows: PersonIds, part: Part, low: int, high: int, tile: Vectors, pitch: int
) -> None:
    """Copy the columns from low to high. A position that is not in use gets row 0, and has no slope."""
    first, count, start = part
    for i in range(GROUP * cuda.threadIdx.y, count, GROUP * WARPS):
        for k in range(cuda.threadIdx.x, high - low, LANES):
            at, column = first + i, np.uint64(start + low + k)
            values = (  # all four are asked for before the first is awaited
                table[max(rows[np.uint64(at)], 0), column],
                table[max(rows[np.uint64(at + 1)], 0), column],
                table[max(rows[np.uint64(at + 2)], 0), column],
                table[max(rows[np.uint64(at + 3)], 0), column],
            )
            for r in range(GROUP):
                tile[np.uint64((i + r) * pitch + k)] = values[r]


@gpu_function
def _load(table: Vectors, rows: PersonIds, x: Part, y: Part, low: int, high: int, tiles: Tiles) -> None:
    cuda.syncthreads()
    _gather(table, rows, x, low, high, tiles[0], SIDE)
    _gather(table, rows, y, low, high, tiles[1], _Y_PITCH)
    cuda.syncthreads()


@gpu_function
def _product(
    left: Vectors, at: int, per_row: int, per_term: int, right: Vectors, start: int, stride: int, terms: int
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Return for four r the sum over k of left[at + r per_row + k per_term] * right[start + k stride].

    Indices are unsigned, which spares numba's test for a negative index.
    """
    a = b = c = d = _ZERO
    for group in range(terms >> 2):
        for step in range(GROUP):
            k = GROUP * group + step
            term, factor = at + k * per_term, right[np.uint64(start + k * stride)]
            a += left[np.uint64(term)] * factor
            b += left[np.uint64(term + per_row)] * factor
            c += left[np.uint64(term + 2 * per_row)] * factor
            d += left[np.uint64(term + 3 * per_row)] * factor
    return a, b, c, d


@gpu_function
def _score(table: Vectors, rows: PersonIds, x: Part, y: Part, width: int, tiles: Tiles) -> None:
    """Set G to X Y'."""
    centres, contexts, g = tiles
    for low in range(0, width, SIDE):
        high = min(low + SIDE, width)
        _load(table, rows, x, y, low, high, tiles)
        for i in range(GROUP * cuda.threadIdx.y, x[1], GROUP * WARPS):
            for j in range(cuda.threadIdx.x, y[1], LANES):
                sums = _product(centres, i * SIDE, SIDE, 1, contexts, j * _Y_PITCH, 1, high - low)
                for r in range(GROUP):
                    at = np.uint64((i + r) * SIDE + j)
                    g[at] = g[at] + sums[r] if low else sums[r]
    cuda.syncthreads()


@gpu_function
def _push(
    table: Vectors,
    rows: PersonIds,
    x: Part,
    y: Part,
    width: int,
    tiles: Tiles,
    rates: Vectors,
    amounts: Vectors,
) -> None:
    """Add G Y to the changes of X and G' X to those of Y, each row at its rate.

    The adds are atomic only so that nothing waits for them. Two adds to one place come from one thread, or
    have a barrier between them, so their order is fixed.
    """
    centres, contexts, g = tiles
    cuda.syncthreads()
    for done in range(0, width, SIDE):  # backwards, for `_score` has left the last columns in the tiles
        low = (width - 1) // SIDE * SIDE - done
        high = min(low + SIDE, width)
        if done:
            _load(table, rows, x, y, low, high, tiles)
        for k in range(cuda.threadIdx.x, high - low, LANES):
            for i in range(GROUP * cuda.threadIdx.y, x[1], GROUP * WARPS):
                sums = _product(g, i * SIDE, SIDE, 1, contexts, k, _Y_PITCH, y[1])
                for r in range(GROUP):
                    cuda.atomic.add(amounts, (x[0] + i + r, x[2] + low + k), sums[r] * rates[i + r])
            for j in range(GROUP * cuda.threadIdx.y, y[1], GROUP * WARPS):
                sums = _product(g, j, 1, SIDE, centres, k, SIDE, x[1])
                for r in range(GROUP):
                    cuda.atomic.add(amounts, (y[0] + j + r, y[2] + low + k), sums[r] * rates[j + r])


@gpu_kernel
def strip_changes(
    table: Vectors,
    laid_out: PersonIds,
    sides: NDArray[np.int16],
    weights: Vectors,
    amounts: Vectors,
    heads: PersonIds,
    links: PersonIds,
    shape: tuple[int, int, int, int],
    first: int,
    strips: int,
    rate: np.float32,
) -> None:
    """Write down the changes of a batch of strips, numbered from `first` among those that are laid out.

    A strip's rows are its centres, its contexts and its negatives. `sides` says of each position how many
    before and after it are in its walk and within reach.
    """
    centres = cuda.shared.array(_TILE, np.float32)
    contexts = cuda.shared.array(_Y_TILE, np.float32)
    g = cuda.shared.array(_TILE, np.float32)
    rates = cuda.shared.array(SIDE, np.float32)
    positions, span, per_span, size = shape
    tiles, rows, width, reach = (
        (centres, contexts, g),
        laid_out[first * size :],
        table.shape[1],
        weights.shape[1] - 1,
    )
    if cuda.threadIdx.y == 0:
        for row in range(cuda.threadIdx.x, SIDE, LANES):
            rates[row] = rate

    for strip in range(cuda.blockIdx.x, strips, cuda.gridDim.x):
        _open(rows, strip * size, size, amounts, heads, links)
        noise = 2 * positions
        for start in range(0, positions, span):
            stop = min(start + span, positions)
            x, margin = (strip * size + start, stop - start, 0), (reach + GROUP - 1) // GROUP * GROUP
            for is_noise in range(2):
                low = noise if is_noise else positions + max(start - margin, 0)
                high = noise + per_span if is_noise else positions + min(stop + margin, positions)
                for corner in range(low, high, SIDE):
                    y = (strip * size + corner, min(SIDE, high - corner), 0)
                    _score(table, rows, x, y, width, tiles)
                    for i in range(cuda.threadIdx.y, x[1], WARPS):
                        before, after = sides[first + strip, start + i, 0], sides[first + strip, start + i, 1]
                        for j in range(cuda.threadIdx.x, y[1], LANES):
                            chance, ahead = _sigmoid(g[i * SIDE + j]), corner + j - positions - start - i
                            slope = _ZERO
                            if is_noise:
                                slope = -(weights[SHARE, before] + weights[SHARE, after]) * chance
                            elif -before <= ahead <= after:
                                slope = weights[PAIR, abs(ahead)] * (_ONE - chance)
                            g[i * SIDE + j] = slope
                    _push(table, rows, x, y, width, tiles, rates, amounts)
            noise += per_span


@gpu_kernel
def block_changes(
    table: Vectors,
    drawn: PersonIds,
    factors: Vectors,
    orders: NDArray[np.int64],
    amounts: Vectors,
    heads: PersonIds,
    links: PersonIds,
    width: int,
    first: int,
    blocks: int,
    rate: np.float32,
) -> None:
    """Write down the changes of a batch of LINE's blocks, numbered from `first` among those that are drawn.

    A block's rows u_0, v_0, u_1, v_1 and so on are both X and Y, so one G holds the arcs of both directions.
    """
    centres = cuda.shared.array(_TILE, np.float32)
    contexts = cuda.shared.array(_Y_TILE, np.float32)
    g = cuda.shared.array(_TILE, np.float32)
    rates = cuda.shared.array(SIDE, np.float32)
    tiles, rows = (centres, contexts, g), drawn[first * ROWS :]

    for block in range(cuda.blockIdx.x, blocks, cuda.gridDim.x):
        _open(rows, block * ROWS, ROWS, amounts, heads, links)
        for order in range(orders.shape[0]):
            x, y = (block * ROWS, ROWS, orders[order, 0]), (block * ROWS, ROWS, orders[order, 1])
            pace = _FIRST_ORDER_PACE if x[2] == y[2] else _ONE
            _score(table, rows, x, y, width, tiles)
            for j in range(cuda.threadIdx.x, ROWS, LANES):
                person = rows[block * ROWS + j]
                weight = factors[person, WEIGHT]
                if cuda.threadIdx.y == 0:
                    rates[j] = rate * pace * factors[person, PACE]
                for i in range(cuda.threadIdx.y, ROWS, WARPS):
                    chance, slope = _sigmoid(g[i * SIDE + j]), _ZERO
                    if i ^ j == 1:  # the two ends of one tie
                        slope = _ONE - chance
                    elif (i ^ j) & 1:  # the other end of another tie
                        slope = -weight * chance
                    g[i * SIDE + j] = slope
            _push(table, rows, x, y, width, tiles, rates, amounts)
