"""Adding a batch of row changes to a table, with the same result on any number of threads.

A batch reads frozen tables and writes its changes aside. Then the persons are split into as many shards
as there are threads, and each shard's changes are added in the order in which they stand.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import PersonIds, Vectors
from engine.compiled import kernel
from engine.lanes import LANES, aligned_zeros, fma, load, prefetch, splat, store, total

NOBODY = -1

LONGEST_MOVE = float(__import__("os").environ.get("CAP", 1.0))
"""How far one batch may move one row.

One-by-one descent stops pushing once a pair's score saturates. Changes computed from a frozen table do not,
so those of a hub, or of a household that traps its walks, would overshoot and grow without bound. As the
learning rate falls the limit ceases to act, so the optimum stays where it was.
"""

_LOOK_AHEAD = 12


class Changes(NamedTuple):
    """What a batch wants to add to one table, and each thread's room for adding it."""

    rows: PersonIds
    """Whose row each change is for, or NOBODY."""
    amounts: Vectors
    queues: NDArray[np.int32]
    slots: NDArray[np.int32]
    """Per thread, a hash table from a person to their first change; empty between batches."""

    @classmethod
    def allocate(cls, count: int, width: int, threads: int) -> "Changes":
        return cls(
            np.full(count, NOBODY, np.int32),
            aligned_zeros(count, width),
            np.zeros((threads, count + LANES), np.int32),
            np.full((threads, 4 << count.bit_length()), NOBODY, np.int32),
        )


@kernel(forceinline=True)
def _scramble(person: int) -> np.uint64:
    """Return 32 well-mixed bits (Fibonacci hashing)."""
    return (np.uint64(person) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)


@kernel(_nrt=False)
def add_changes(table: Vectors, changes: Changes, count: int, shard: int, thread: int) -> None:
    """Sum each of the shard's persons' changes among the first `count`, limit the sum, and add it."""
    rows, amounts, width = changes.rows, changes.amounts, table.shape[1]
    queue, slots, shards = changes.queues[thread], changes.slots[thread], np.uint64(len(changes.queues))

    own = 0
    for change in range(count):
        queue[own] = change
        owner = np.int64((_scramble(rows[change]) * shards) >> np.uint64(32))
        own += (owner == shard) & (rows[change] != NOBODY)

    # The queue is rewritten in place, from this shard's changes to the slots of its distinct persons.
    distinct, last_slot = 0, len(slots) - 1
    for at in range(own):
        change = np.int64(queue[at])
        slot = np.int64(_scramble(rows[change])) & last_slot
        while slots[slot] != NOBODY and rows[slots[slot]] != rows[change]:
            slot = (slot + 1) & last_slot
        if slots[slot] == NOBODY:
            slots[slot], queue[distinct] = change, slot
            distinct += 1
        else:
            for lane in range(0, width, LANES):
                into = slots[slot] * width + lane
                store(amounts, into, load(amounts, into) + load(amounts, change * width + lane))

    for at in range(distinct):
        soon = slots[queue[min(at + _LOOK_AHEAD, distinct - 1)]]
        change = slots[queue[at]]
        slots[queue[at]] = NOBODY
        squares = splat(0)
        for lane in range(0, width, LANES):
            prefetch(table, rows[soon] * width + lane)
            prefetch(amounts, soon * width + lane)
            amount = load(amounts, change * width + lane)
            squares = fma(amount, amount, squares)
        square = total(squares)
        share = splat(1) if square <= LONGEST_MOVE**2 else splat(LONGEST_MOVE / np.sqrt(square))
        for lane in range(0, width, LANES):
            into = rows[change] * width + lane
            store(table, into, fma(load(amounts, change * width + lane), share, load(table, into)))
