"""Threads that work through short phases of tasks inside one kernel.

A phase lasts tens of microseconds, too short to put threads to sleep and wake them. OpenMP spins at a
barrier instead, until every thread has come by; with other programs on the same cores, that made training
80 times slower. Here no task belongs to a thread: whoever is running takes the next one, and a thread that
has waited long steps aside.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from engine.arrays import Ints
from engine.compiled import kernel
from engine.lanes import instruction
from engine.threads import in_order

ALL_TAKEN, STILL_WAITING = -1, -2

_TAKEN, _FINISHED = 0, 1
_SPINS = 50_000
_REST_SECONDS = 1e-4


def relay(work: Callable[[Ints, int], int], threads: int) -> None:
    """Call `work(counters, thread)` on each thread until it returns ALL_TAKEN.

    `work` is a kernel that loops over `take_task` and `finish_task`, and returns the first negative task.
    """
    counters = np.zeros(2, np.int64)

    def keep_working(thread: int) -> None:
        while work(counters, thread) == STILL_WAITING:
            time.sleep(_REST_SECONDS)

    list(in_order(keep_working, range(threads), threads))


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@instruction
def _read(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, types.int64), emit


@instruction
def _advance(_: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add 1 to a counter if it still has the expected value, and say whether it had."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter, following = (
            _counter(context, builder, signature, values),
            builder.add(values[2], values[2].type(1)),
        )
        return builder.extract_value(builder.cmpxchg(counter, values[2], following, "seq_cst", "seq_cst"), 1)

    return types.boolean(counters, types.int64, types.int64), emit


@kernel(_nrt=False)
def take_task(counters: Ints, tasks: int, per_phase: int) -> int:
    """Return the number of the next task, once all tasks of earlier phases are finished."""
    for _ in range(_SPINS):
        task: int = _read(counters, _TAKEN)
        if task == tasks:
            return ALL_TAKEN
        if _read(counters, _FINISHED) >= task - task % per_phase and _advance(counters, _TAKEN, task):
            return task
    return STILL_WAITING


@kernel(_nrt=False)
def finish_task(counters: Ints) -> None:
    while not _advance(counters, _FINISHED, _read(counters, _FINISHED)):
        pass
