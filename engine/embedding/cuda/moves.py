"""Adding a batch of row changes to a table, with the same result in whatever order the threads run.

As on the CPU, a batch reads a frozen table and writes its changes aside. Each change joins its row's list,
and the change at the head of a list sums it, limits the sum and adds it. The order of a list is a matter
of chance, so the sum is taken in whole numbers, where the order does not matter.
"""

import math

import numpy as np
from numba import cuda

from engine.arrays import PersonIds, Vectors
from engine.embedding.cuda.launching import OnDevice, gpu_function, gpu_kernel, launch, upload
from engine.embedding.updates import LONGEST_MOVE, NOBODY

_UNITS, _UNIT = np.float32(2.0**36), np.float32(2.0**-36)
_LONGEST = np.float32(LONGEST_MOVE)
_LANES, _CHANGES = 8, 16
"""Threads for each change, and changes for each block. A thread sums four columns at a time."""


class Moves:
    """Room for a batch's changes to one table."""

    def __init__(self, table: OnDevice, count: int) -> None:
        self._table = table
        amounts = cuda.device_array((count, table.shape[1]), np.float32)
        heads, links = upload(np.full(table.shape[0], NOBODY, np.int32)), cuda.device_array(count, np.int32)
        self.arrays = amounts, heads, links
        """Each change; each row's latest change, or NOBODY between batches; the one before each change."""

    def add(self, rows: OnDevice, first: int, count: int) -> None:
        """Add the first `count` changes, which are for the rows from rows[first] on."""
        blocks = -(-count // _CHANGES)
        launch(_add, blocks, (_LANES, _CHANGES), self._table, rows, *self.arrays, first, count)


@gpu_function
def _sum_list(amounts: Vectors, links: PersonIds, head: int, column: int) -> np.float32:
    """Overwrite four columns of the head's change with the sums over its list, and return their squares."""
    a = b = c = d = np.int64(0)
    change = head
    while change != NOBODY:
        a += np.int64(amounts[change, column] * _UNITS)
        b += np.int64(amounts[change, column + 1] * _UNITS)
        c += np.int64(amounts[change, column + 2] * _UNITS)
        d += np.int64(amounts[change, column + 3] * _UNITS)
        change = links[change]
    sums, square = (a, b, c, d), np.float32(0)
    for at in range(4):
        amounts[head, column + at] = amount = np.float32(sums[at]) * _UNIT
        square += amount * amount
    return square


@gpu_kernel
def _add(
    table: Vectors,
    rows: PersonIds,
    amounts: Vectors,
    heads: PersonIds,
    links: PersonIds,
    first: int,
    count: int,
) -> None:
    squares = cuda.shared.array((_CHANGES, _LANES), np.float32)
    own, width = cuda.threadIdx.y, table.shape[1]
    for leader in range(cuda.blockIdx.x * cuda.blockDim.y, count, cuda.gridDim.x * cuda.blockDim.y):
        change = leader + own
        row = rows[first + change] if change < count else NOBODY
        is_head = row != NOBODY and heads[row] == change
        if is_head:
            for lane in range(cuda.threadIdx.x, _LANES, cuda.blockDim.x):
                square = np.float32(0)
                for column in range(4 * lane, width, 4 * _LANES):
                    square += _sum_list(amounts, links, change, column)
                squares[own, lane] = square
        cuda.syncthreads()
        if is_head:
            square = np.float32(0)
            for lane in range(_LANES):
                square += squares[own, lane]
            share = _LONGEST / math.sqrt(square) if square > _LONGEST * _LONGEST else np.float32(1)
            for column in range(cuda.threadIdx.x, width, cuda.blockDim.x):
                # No other thread adds here; an atomic add only spares waiting for the old value.
                cuda.atomic.add(table, (row, column), amounts[change, column] * share)
            heads[row] = NOBODY  # the row's other changes see the head or NOBODY, and never themselves
        cuda.syncthreads()
