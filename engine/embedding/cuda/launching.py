"""Declaring and starting GPU kernels, and moving arrays to and from the GPU.

Every kernel strides over its work, so the number of blocks and threads decides the speed and never the
result. Kernels take offsets and not slices, because slicing on the host is slow.
"""

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, cuda
from numpy.typing import NDArray

from engine.arrays import PersonIds, Vectors
from engine.embedding.descent import row_blocks

OnDevice = Any
"""An array in the GPU's memory."""
Function = TypeVar("Function", bound=Callable[..., Any])

BATCH_BYTES = 2**26
"""The most changes in one batch. Two launches should take the GPU longer than they take Python."""
_THREADS = 128
_UPLOAD_VALUES = 2**24

config.CUDA_LOW_OCCUPANCY_WARNINGS = 0  # a small network has small batches
config.CUDA_DEALLOCS_COUNT = 0  # or one step's tables would stay in the way of the next


def gpu_kernel(function: Function) -> Function:
    return cast(Function, cuda.jit(fastmath=True)(function))


def gpu_function(function: Function) -> Function:
    return cast(Function, cuda.jit(device=True, fastmath=True)(function))


def launch(kernel: Any, blocks: int, threads: tuple[int, ...], *arguments: object) -> None:
    """Queue a kernel. It starts when the one before it has ended, and Python does not wait."""
    kernel[blocks, threads](*arguments)


def launch_for_each(kernel: Any, count: int, *arguments: object) -> None:
    """Queue a kernel with a thread for each of `count` items."""
    launch(kernel, -(-count // _THREADS), (_THREADS,), *arguments)


def upload(values: NDArray[Any], report: Callable[[], None] = lambda: None) -> OnDevice:
    """Copy in parts, with a report before each: a country's arcs take long to come from disk."""
    copy = cuda.device_array(values.shape, values.dtype)
    for start in range(0, len(values), _UPLOAD_VALUES):
        report()
        part = slice(start, min(start + _UPLOAD_VALUES, len(values)))
        copy[part].copy_to_device(values[part])
    return copy


def free_bytes() -> float:
    """Return the GPU's free memory, after proving on a table of one number that a kernel runs."""
    gc.collect()
    Table(upload(np.ones((1, 1), np.float32))).take(np.zeros(1, np.int32))
    return float(cuda.current_context().get_memory_info().free)


@gpu_kernel
def _take(table: Vectors, rows: PersonIds, taken: Vectors) -> None:
    for at in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
        for column in range(table.shape[1]):
            taken[at, column] = table[rows[at], column]


class Table:
    """Rows on the GPU, with as much of an array's manners as the loss and the checkpoints need."""

    def __init__(self, values: OnDevice) -> None:
        self.values, self.shape = values, tuple(values.shape)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> Vectors:
        return cast(Vectors, self.values[slice(*rows.indices(len(self)))].copy_to_host())

    def __setitem__(self, rows: slice, values: Vectors) -> None:
        self.values[slice(*rows.indices(len(self)))].copy_to_device(values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vectors:
        return self[:]

    def take(self, rows: PersonIds, axis: int = 0) -> Vectors:
        assert axis == 0
        taken = cuda.device_array((rows.size, self.shape[1]), np.float32)
        launch_for_each(_take, rows.size, self.values, upload(rows.ravel()), taken)
        return cast(Vectors, taken.copy_to_host().reshape(*rows.shape, -1))

    def fill(self, start: Callable[[Vectors], None], report: Callable[[], None]) -> None:
        """Set the rows, a block at a time, to what `start` makes of zeros."""
        for rows in row_blocks(self.values, report):
            block = np.zeros((len(range(len(self))[rows]), self.shape[1]), np.float32)
            start(block)
            self[rows] = block
