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
_CALLS_PER_TRIAL = 12


def relay(work: Callable[[Ints, int], int], threads: int) -> None:
    """Call `work(counters, thread)` on each thread until it returns ALL_TAKEN.

    `work` is a kernel that loops over `take_task` and `finish_task`, and returns the first negative task.
    """
    counters = np.zeros(2, np.int64)

    def keep_working(thread: int) -> None:
        while work(counters, thread) == STILL_WAITING:
            time.sleep(_REST_SECONDS)

    list(in_order(keep_working, range(threads), threads))


class Crew:
    """Finds the number of threads that is fastest just now; the result does not depend on it.

    Threads pass rows to each other through their caches. Between distant cores that costs more than a
    small network's batch, and two threads were seen to be slower than one.
    """

    def __init__(self, most: int) -> None:
        self._sizes = sorted({max(1, most >> halvings) for halvings in range(most.bit_length() + 1)})
        self._speeds = [0.0] * len(self._sizes)
        self._best = len(self._sizes) - 1
        self._calls = 0

    def run(self, work: Callable[[Ints, int], int], amount: int) -> None:
        """Relay the work. Now and then it tries the next size down or up, in turns."""
        trial, wait = divmod(self._calls, _CALLS_PER_TRIAL)
        at = self._best
        if wait == 2:  # not sooner, for the first call compiles
            neighbours = [n for n in (at - 1, at + 1) if 0 <= n < len(self._sizes)] or [at]
            at = neighbours[trial % len(neighbours)]
        began = time.perf_counter()
        relay(work, self._sizes[at])
        self._speeds[at] = amount / (time.perf_counter() - began + 1e-9)
        if self._speeds[at] > self._speeds[self._best]:
            self._best = at
        self._calls += 1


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
