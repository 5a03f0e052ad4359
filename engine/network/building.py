"""From a stream of records to a stored network, in memory that grows with persons and not with rows.

1. Number the keys and spill the records.
2. Pack each record into one word, lower person first, and deal those into buckets of lower persons.
3. In turn, sort each bucket and merge the records of one pair into an arc with a set of relations. Deal the
   reverse of each arc to the bucket of its higher person, where the reverses so arrive in order.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ints, PersonIds
from engine.checkpoints import Checkpoints, forgetful
from engine.compiled import kernel
from engine.errors import InputError
from engine.lanes import prefetch
from engine.network.spill import MOST_RELATIONS, RELATION_BITS, Spill
from engine.network.store import NO_SET, Network, NetworkWriter, spans
from engine.progress import Progress, silent
from engine.reading.keys import refuse_false_persons
from engine.reading.ties import Records
from engine.threads import in_order

# A packed arc, from high bits to low: source within its bucket, target, relation. The sign bit stays free.
TARGET_BITS, SOURCE_BITS = 31, 24
MOST_SETS = 1 << 22
SMALLEST_BUCKET = 1 << 21
USUAL_BUCKETS = 256
BLOCK_BITS = 16
"""Buckets are made of up to so many bits' worth of blocks of persons, whose table stays in the cache."""
AHEAD = 16


@dataclass(frozen=True)
class Built:
    network: Network
    records: list[int]
    """Directed rows read, for each of the network's relations."""
    self_records: list[int]
    """Of those, the rows that tie a person to themselves, which are dropped."""


class _Buckets(NamedTuple):
    """Spans of consecutive persons with about equally many records."""

    firsts: Ints
    """With one more, for the end."""
    of_block: PersonIds
    shift: int
    """A person's number, shifted by this, is their block."""

    @classmethod
    def for_persons(cls, arcs: Ints) -> "_Buckets":
        shift = max(0, len(arcs).bit_length() - BLOCK_BITS)
        offsets = np.append(0, np.add.reduceat(arcs, np.arange(0, len(arcs), 1 << shift)).cumsum())
        size = max(SMALLEST_BUCKET, int(offsets[-1]) // USUAL_BUCKETS)
        cuts = np.array([0, *(last for _, last in spans(offsets, size, 1 << SOURCE_BITS - shift))])
        of_block = np.repeat(np.arange(len(cuts) - 1, dtype=np.int32), np.diff(cuts))
        return cls(np.minimum(cuts << shift, len(arcs)), of_block, shift)


def build_network(
    records: Iterable[Records],
    folder: Path,
    *,
    jobs: int,
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Built:
    """Store the flattened network in `folder`. It does not depend on the order of the records.

    `progress` covers the work that follows the reading. Checkpoints are saved in the first two of the three
    phases, and hold for the same records in the same order.
    """
    spill = Spill(folder / "scratch", checkpoints)
    scratch = spill.folder
    spill.take(_read_ahead(records) if jobs > 1 else records)
    if not spill.arcs.any():
        raise InputError("The ties hold no row that joins two persons.", "check the files and their columns.")
    keys, person_at = spill.persons.sorted()
    refuse_false_persons(keys)
    keys.to_frame("key").write_parquet(folder / "keys.parquet")
    relations, relation_at = spill.relations.sorted()

    arcs = np.empty(len(keys), np.int64)
    arcs[person_at] = spill.arcs[: len(keys)]
    buckets = _Buckets.for_persons(arcs)
    del keys, arcs

    def deal(number: int) -> tuple[Ints, Ints]:
        return _deal(*spill.block(number), person_at, relation_at, buckets)

    def append(name: str, grouped: NDArray[Any], ends: Ints, first: int = 0) -> None:
        for number, part in islice(enumerate(np.split(grouped, ends[:-1])), first, None):
            with (scratch / f"{name}-{number}").open("ab") as file:
                file.write(part.data)

    for packed, ends in in_order(deal, range(spill.dealt, spill.blocks), jobs):
        append("bucket", packed, ends)
        spill.mark_dealt()
        progress(spill.dealt / spill.blocks, 3)

    def sort(number: int) -> Ints:
        packed = np.fromfile(scratch / f"bucket-{number}", np.int64)
        packed.sort()
        return packed

    writer, sets = NetworkWriter(folder), _Sets(len(relations))
    for number, packed in enumerate(in_order(sort, range(len(buckets.firsts) - 1), jobs)):
        first, last = buckets.firsts[number : number + 2]
        checkpoints.discard(scratch / f"bucket-{number}")
        upwards = sets.merge(packed, last - first)
        del packed
        append("reverses", *_reverse(*upwards, first, buckets), number)
        downwards = np.fromfile(arrived := scratch / f"reverses-{number}", np.int32).reshape(-1, 3)
        checkpoints.discard(arrived)
        writer.append(*_joined(downwards, *upwards, first))
        progress(1 + 2 * (number + 1) / (len(buckets.firsts) - 1), 3)
    if scratch.parent == folder:  # a checkpoint's folder stays until the network is stored
        scratch.rmdir()
    network = writer.finish(sets.rest[: sets.count], sets.last[: sets.count], relations.to_list())
    rows, self_rows = spill.rows[:, np.argsort(relation_at)].tolist()
    return Built(network, rows, self_rows)


def _read_ahead(records: Iterable[Records]) -> Iterator[Records]:
    """Yield each block while the next is being read."""
    blocks = iter(records)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while block := coming.result():
            coming = reader.submit(next, blocks, None)
            yield block


class _Sets:
    """The distinct sets of relations met so far, as a tree: each set is an earlier one plus a relation."""

    def __init__(self, relations: int) -> None:
        self.count = relations
        self.rest, self.last = np.zeros((2, MOST_SETS), np.int64)
        self.rest[:relations], self.last[:relations] = NO_SET, np.arange(relations)
        self._child, self._sibling = np.zeros((2, MOST_SETS), np.int32)

    def merge(self, packed: Ints, persons: int) -> tuple[Ints, PersonIds, NDArray[np.int32]]:
        degrees = np.zeros(persons, np.int64)
        indices, sets = np.empty((2, len(packed)), np.int32)
        tree = self.rest, self.last, self._child, self._sibling
        arcs, self.count = _merge(packed, *tree, self.count, degrees, indices, sets)
        if self.count == MOST_SETS:
            raise InputError(
                f"The ties combine their relation types in more than {MOST_SETS:,} ways.",
                "pool the relation types into fewer.",
            )
        return degrees, indices[:arcs], sets[:arcs]


@kernel()
def _deal(
    ends: PersonIds,
    relations: NDArray[np.uint8],
    person_at: PersonIds,
    relation_at: PersonIds,
    buckets: _Buckets,
) -> tuple[Ints, Ints]:
    """Return the packed records grouped by bucket, and where each bucket's group ends."""
    rows, (firsts, of_block, shift) = len(relations), buckets
    places = np.zeros(len(firsts), np.int64)
    for row in range(rows):
        prefetch(person_at, ends[0, min(row + AHEAD, rows - 1)])
        prefetch(person_at, ends[1, min(row + AHEAD, rows - 1)])
        source, target = person_at[ends[0, row]], person_at[ends[1, row]]
        ends[0, row], ends[1, row] = min(source, target), max(source, target)
        places[1 + of_block[ends[0, row] >> shift]] += source != target
    places = places.cumsum()
    packed = np.empty(places[-1], np.int64)
    for row in range(rows):
        if ends[0, row] != ends[1, row]:
            bucket = of_block[ends[0, row] >> shift]
            pair = (ends[0, row] - firsts[bucket]) << TARGET_BITS | ends[1, row]
            packed[places[bucket]] = pair << RELATION_BITS | relation_at[relations[row]]
            places[bucket] += 1
    return packed, places[:-1]


@kernel()
def _reverse(
    degrees: Ints, indices: PersonIds, sets: NDArray[np.int32], first: int, buckets: _Buckets
) -> tuple[NDArray[np.int32], Ints]:
    """Return rows of higher person, lower person and set, grouped by bucket, and where each group ends."""
    places = np.zeros(len(buckets.firsts), np.int64)
    for higher in indices:
        places[1 + buckets.of_block[higher >> buckets.shift]] += 1
    places = places.cumsum()
    rows, start = np.empty((len(indices), 3), np.int32), 0
    for person, degree in enumerate(degrees):
        for arc in range(start, start + degree):
            bucket = buckets.of_block[indices[arc] >> buckets.shift]
            at = places[bucket]
            rows[at, 0], rows[at, 1], rows[at, 2] = indices[arc], first + person, sets[arc]
            places[bucket] = at + 1
        start += degree
    return rows, places[:-1]


@kernel()
def _joined(
    downwards: NDArray[np.int32], degrees: Ints, indices: PersonIds, sets: NDArray[np.int32], first: int
) -> tuple[Ints, PersonIds, NDArray[np.int32]]:
    """Return a bucket's degrees, arcs and sets: each person's arcs to lower persons, then those to higher."""
    lower = np.zeros(len(degrees), np.int64)
    for row in range(len(downwards)):
        lower[downwards[row, 0] - first] += 1
    places, arcs = np.empty_like(lower), np.empty((2, len(downwards) + len(indices)), np.int32)
    at = start = 0
    for person, degree in enumerate(degrees):
        places[person] = at
        at += lower[person]
        for arc in range(degree):
            arcs[0, at + arc], arcs[1, at + arc] = indices[start + arc], sets[start + arc]
        at, start = at + degree, start + degree
    for row in range(len(downwards)):
        soon = places[downwards[min(row + AHEAD, len(downwards) - 1), 0] - first]
        prefetch(arcs, soon)
        prefetch(arcs, arcs.shape[1] + soon)
        person = downwards[row, 0] - first
        arcs[0, places[person]], arcs[1, places[person]] = downwards[row, 1], downwards[row, 2]
        places[person] += 1
    return lower + degrees, arcs[0], arcs[1]


@kernel()
def _merge(
    packed: Ints,
    rest: Ints,
    last: Ints,
    child: PersonIds,
    sibling: PersonIds,
    count: int,
    degrees: Ints,
    indices: PersonIds,
    sets: NDArray[np.int32],
) -> tuple[int, int]:
    """Write one arc for each pair in the sorted words; return the number of arcs and of sets."""
    arcs, previous = 0, -1
    for word in packed:
        pair, relation = word >> RELATION_BITS, word & (MOST_RELATIONS - 1)
        if pair != previous >> RELATION_BITS:
            degrees[pair >> TARGET_BITS] += 1
            indices[arcs], sets[arcs] = pair & ((1 << TARGET_BITS) - 1), relation
            arcs += 1
        elif word != previous:
            smaller = sets[arcs - 1]
            larger = child[smaller]  # 0 ends a list: set 0 is a single relation, so nobody's child
            while larger and last[larger] != relation:
                larger = sibling[larger]
            if not larger:
                if count == len(rest):
                    break
                larger, count = count, count + 1
                rest[larger], last[larger] = smaller, relation
                sibling[larger], child[smaller] = child[smaller], larger
            sets[arcs - 1] = larger
        previous = word
    return arcs, count
