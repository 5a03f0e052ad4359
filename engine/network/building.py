"""From a stream of records to a stored network, in memory that grows with persons and not with rows.

1. Number the keys and spill the records.
2. Pack each record and its reverse into one word each, and deal those into buckets of source persons.
3. Sort each bucket and merge the records of one pair into an arc with a set of relations.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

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
AHEAD = 16


@dataclass(frozen=True)
class Built:
    network: Network
    records: list[int]
    """Directed rows read, for each of the network's relations."""
    self_records: list[int]
    """Of those, the rows that tie a person to themselves, which are dropped."""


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
    spill.take(records)
    if not spill.arcs.any():
        raise InputError("The ties hold no row that joins two persons.", "check the files and their columns.")
    keys, person_at = spill.persons.sorted()
    refuse_false_persons(keys)
    keys.to_frame("key").write_parquet(folder / "keys.parquet")
    relations, relation_at = spill.relations.sorted()

    offsets = np.zeros(len(keys) + 1, np.int64)
    offsets[person_at + 1] = spill.arcs[: len(keys)]
    np.cumsum(offsets, out=offsets)
    buckets = list(spans(offsets, max(SMALLEST_BUCKET, int(offsets[-1]) // USUAL_BUCKETS), 1 << SOURCE_BITS))
    firsts = np.array([first for first, _ in buckets])
    bucket_of = np.repeat(np.arange(len(buckets), dtype=np.int32), np.diff([*firsts, len(keys)]))

    def deal(number: int) -> tuple[Ints, Ints]:
        return _deal(spill.block(number), person_at, relation_at, bucket_of, firsts)

    for packed, ends in in_order(deal, range(spill.dealt, spill.blocks), jobs):
        for number, part in enumerate(np.split(packed, ends[:-1])):
            with (scratch / f"bucket-{number}").open("ab") as file:
                file.write(part.data)
        spill.mark_dealt()
        progress(spill.dealt / spill.blocks, 3)

    def sort(number: int) -> Ints:
        packed = np.fromfile(scratch / f"bucket-{number}", np.int64)
        packed.sort()
        return packed

    writer, sets = NetworkWriter(folder), _Sets(len(relations))
    for number, packed in enumerate(in_order(sort, range(len(buckets)), jobs)):
        first, last = buckets[number]
        checkpoints.discard(scratch / f"bucket-{number}")
        writer.append(*sets.merge(packed, last - first))
        progress(1 + 2 * int(offsets[last]) / int(offsets[-1]), 3)
    if scratch.parent == folder:  # a checkpoint's folder stays until the network is stored
        scratch.rmdir()
    network = writer.finish(sets.rest[: sets.count], sets.last[: sets.count], relations.to_list())
    rows, self_rows = spill.rows[:, np.argsort(relation_at)].tolist()
    return Built(network, rows, self_rows)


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
    block: PersonIds, person_at: PersonIds, relation_at: PersonIds, bucket_of: PersonIds, firsts: Ints
) -> tuple[Ints, Ints]:
    """Return the packed arcs grouped by bucket, and where each bucket's group ends."""
    rows = block.shape[1]
    sizes = np.zeros(len(firsts), np.int64)
    for row in range(rows):
        prefetch(person_at, block[0, min(row + AHEAD, rows - 1)])
        prefetch(person_at, block[1, min(row + AHEAD, rows - 1)])
        block[0, row], block[1, row] = person_at[block[0, row]], person_at[block[1, row]]
        if block[0, row] != block[1, row]:
            sizes[bucket_of[block[0, row]]] += 1
            sizes[bucket_of[block[1, row]]] += 1
    ends = np.empty_like(sizes)
    arcs = 0
    for bucket in range(len(sizes)):
        ends[bucket] = arcs
        arcs += sizes[bucket]
    packed = np.empty(arcs, np.int64)
    for row in range(rows):
        if block[0, row] != block[1, row]:
            for end in range(2):
                source, target = np.int64(block[end, row]), np.int64(block[1 - end, row])
                bucket = bucket_of[source]
                pair = (source - firsts[bucket]) << TARGET_BITS | target
                packed[ends[bucket]] = pair << RELATION_BITS | relation_at[block[2, row]]
                ends[bucket] += 1
    return packed, ends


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
