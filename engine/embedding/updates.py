"""Adding a batch of row changes to a table, with the same result on any number of threads.

A batch reads frozen tables and writes its changes aside. Then each person's changes are summed in the order
in which they stand, and added by the shard that wrote the first of them. Most persons occur in one shard
only, so that neither their changes nor their rows have to travel from one core's cache to another's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import PersonIds, Vectors
from engine.compiled import inlined, kernel
from engine.lanes import LANES, aligned_zeros, fma, load, prefetch, splat, store, total

NOBODY = -1
BATCH_BYTES = 2**20
"""The most changes in one batch: they should stay in the cache until they are added."""

LONGEST_MOVE = 2.0
"""How far one batch may move one row.

One-by-one descent stops pushing once a pair's score saturates. Changes computed from a frozen table do not,
so those of a hub, or of a household that traps its walks, would overshoot and grow without bound. As the
learning rate falls the limit ceases to act, so the optimum stays where it was.
"""

_LOOK_AHEAD = 16
_HALF, _EMPTY = np.uint64(32), np.uint64(2**64 - 1)


class Changes(NamedTuple):
    """What a batch wants to add to one table, and each thread's room for adding it."""

    rows: PersonIds
    """Whose row each change is for, or NOBODY."""
    amounts: Vectors
    queues: NDArray[np.uint32]
    slots: NDArray[np.uint64]
    """Per thread, a hash table of a person (high half) and their first change; empty between batches."""
    marks: NDArray[np.uint8]
    """Per thread and hash of a person, 1 if the shard has a change for them; 0 between batches."""

    @classmethod
    def allocate(cls, count: int, width: int, threads: int) -> "Changes":
        return cls(
            np.full(count, NOBODY, np.int32),
            aligned_zeros(count, width),
            np.zeros((threads, 3, count + LANES), np.uint32),
            np.full((threads, 4 << count.bit_length()), _EMPTY),
            np.zeros((threads, 8 << count.bit_length()), np.uint8),
        )


@inlined
def _scramble(person: np.int32 | np.uint64) -> np.uint64:
    """Return 32 well-mixed bits (Fibonacci hashing)."""
    return (np.uint64(person) * np.uint64(0x9E3779B97F4A7C15)) >> _HALF


@inlined
def _taken_by_another(entry: np.uint64, person: np.uint64) -> bool:
    """Test both conditions in one product, since LLVM would make two branches of them."""
    occupant = entry >> _HALF
    return bool((occupant ^ person) * (occupant ^ (_EMPTY >> _HALF)))


@inlined
def _queue_changes(changes: Changes, count: int, low: int, high: int, thread: int) -> int:
    """List in order all changes of the persons with one from `low` to `high`, and of a few others."""
    rows, queue, marks = changes.rows, changes.queues[thread, 0], changes.marks[thread]
    last_mark, queued = np.uint64(len(marks) - 1), 0
    for change in range(low, high):
        marks[_scramble(rows[np.uint64(change)]) & last_mark] = 1
    for change in range(count):
        queue[np.uint64(queued)] = change
        queued += marks[_scramble(rows[change]) & last_mark] & (rows[change] != NOBODY)
    marks[:] = 0
    return queued


@kernel(_nrt=False)
def add_changes(table: Vectors, changes: Changes, count: int, low: int, high: int, thread: int) -> None:
    """For each person whose first change is from `low` to `high`, add the limited sum of their changes.

    The batch has `count` changes. Indices are unsigned where it counts, which spares numba's test for a
    negative index.
    """
    rows, amounts, width = changes.rows, changes.amounts, table.shape[1]
    queue, repeats, slots = changes.queues[thread, 0], changes.queues[thread, 1], changes.slots[thread]
    firsts, queued = changes.queues[thread, 2], _queue_changes(changes, count, low, high, thread)

    # Whether a person is new cannot be predicted, so nothing below branches on it.
    last_slot = np.uint64(len(slots) - 1)
    for at in range(queued):
        change = queue[at]
        person = np.uint64(rows[change])
        slot = _scramble(person) & last_slot
        while _taken_by_another(slots[slot], person):
            slot = (slot + np.uint64(1)) & last_slot
        slots[slot] = min(slots[slot], person << _HALF | change)
        firsts[at] = slot
    distinct = repeated = 0
    for at in range(queued):
        change, slot = queue[at], firsts[at]
        first = np.uint32(slots[slot])
        is_own = (low <= first) & (first < high)
        slots[slot] |= np.uint64(is_own) - np.uint64(1)  # empties the slot of another shard's person
        queue[np.uint64(distinct)] = slot
        repeats[np.uint64(repeated)], firsts[np.uint64(repeated)] = change, first
        distinct, repeated = distinct + (is_own & (first == change)), repeated + (is_own & (first != change))

    for at in range(repeated):
        soon = np.uint64(min(at + _LOOK_AHEAD, repeated - 1))
        source, target = np.int64(repeats[at]) * width, np.int64(firsts[at]) * width
        soon_source, soon_target = np.int64(repeats[soon]) * width, np.int64(firsts[soon]) * width
        for lane in range(0, width, LANES):
            prefetch(amounts, soon_source + lane)
            prefetch(amounts, soon_target + lane)
            store(amounts, target + lane, load(amounts, target + lane) + load(amounts, source + lane))

    for at in range(distinct):
        slot, soon = queue[at], queue[np.uint64(min(at + _LOOK_AHEAD, distinct - 1))]
        target, source = np.int64(slots[slot] >> _HALF) * width, np.uint32(slots[slot]) * width
        soon_target, soon_source = np.int64(slots[soon] >> _HALF) * width, np.uint32(slots[soon]) * width
        slots[slot] = _EMPTY
        squares = splat(0)
        for lane in range(0, width, LANES):
            prefetch(table, soon_target + lane)
            prefetch(amounts, soon_source + lane)
            amount = load(amounts, source + lane)
            squares = fma(amount, amount, squares)
        square, share = total(squares), splat(1)
        if square > np.float32(LONGEST_MOVE**2):
            share = splat(LONGEST_MOVE / np.sqrt(square))
        for lane in range(0, width, LANES):
            store(table, target + lane, fma(load(amounts, source + lane), share, load(table, target + lane)))
