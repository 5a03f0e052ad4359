"""Threads that work through short phases of tasks inside one kernel.

A phase lasts tens of microseconds, too short to put threads to sleep and wake them. OpenMP spins at a
barrier instead, until every thread has come by; with other programs on the same cores, that made training
80 times slower. Here a thread takes the task of its own shard, whose rows are in its cache, and then any
that nobody has taken. A thread that has waited long steps aside.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from engine.arrays import Ints
from engine.compiled import inlined
from engine.lanes import instruction
from engine.threads import in_order

ALL_FINISHED, STILL_WAITING = -1, -2

_FINISHED, _TAKEN = 0, 1
"""The counters: the tasks finished, and then for each shard the tasks taken."""
_SPINS = 50_000
_REST_SECONDS = 1e-4
_CALLS_PER_TRIAL = 12
_TRIALS_SHARE = 0.01
"""How much of the time may be lost in trying a slower number of threads."""


def relay(work: Callable[[Ints, int], int], threads: int, shards: int) -> None:
    """Call `work(counters, thread)` on each thread until it returns ALL_FINISHED.

    `work` is a kernel that loops over `take_task` and `finish_task`, and returns the first negative task.
    """
    counters = np.zeros(_TAKEN + shards, np.int64)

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
        self._trials, self._wait = 0, 2  # not sooner, for the first call compiles

    def run(self, work: Callable[[Ints, int], int], amount: int) -> None:
        """Relay the work. Now and then it tries the next size down or up, in turns."""
        at = self._best
        if self._wait == 0:
            neighbours = [n for n in (at - 1, at + 1) if 0 <= n < len(self._sizes)] or [at]
            at = neighbours[self._trials % len(neighbours)]
        began = time.perf_counter()
        relay(work, self._sizes[at], self._sizes[-1])
        self._speeds[at] = amount / (time.perf_counter() - began + 1e-9)
        if self._wait == 0:
            # A trial beyond twice as slow was disturbed, which is no reason to wait longer still.
            lost = min(self._speeds[self._best] / self._speeds[at] - 1, 1)
            self._trials, self._wait = self._trials + 1, max(_CALLS_PER_TRIAL, int(lost / _TRIALS_SHARE))
            self._best = at if lost < 0 else self._best
        self._wait -= 1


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


@inlined
def take_task(counters: Ints, phases: int, thread: int) -> int:
    """Return phase * shards + shard of a task, once all tasks of earlier phases are finished."""
    shards = len(counters) - _TAKEN
    for _ in range(_SPINS):
        phase: int = _read(counters, _FINISHED) // shards
        if phase == phases:
            return ALL_FINISHED
        for turn in range(thread, thread + shards):
            shard = turn if turn < shards else turn - shards
            if _read(counters, _TAKEN + shard) == phase and _advance(counters, _TAKEN + shard, phase):
                return phase * shards + shard
    return STILL_WAITING


@inlined
def finish_task(counters: Ints) -> None:
    while not _advance(counters, _FINISHED, _read(counters, _FINISHED)):
        pass
