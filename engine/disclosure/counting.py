"""The loops that count persons in cells.

A person's entries are adjacent. They are summed apart, and each cell that they touched then gains that one
person. An empty array stands for an argument that is not used.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints, PersonIds
from engine.compiled import kernel
from engine.explanation.utility import DECILES

Marks = NDArray[np.uint64]
"""For each person a hash that is the same in every file and on every machine."""
Sketches = NDArray[np.uint32]
Kinds = NDArray[np.uint32]

BUCKET_BITS = 5
BUCKETS = 1 << BUCKET_BITS
FIELDS = ("persons", "sum", "ties", "most_ties", "next_ties", "total", "largest", "second")
PERSONS, SUM, TIES, MOST_TIES, NEXT_TIES, TOTAL, LARGEST, SECOND = range(len(FIELDS))
OWN_TIES, OWN_SUM, OWN_TOTAL, OWN_RANKED = range(4)
MIXER = np.uint64(0x9E3779B97F4A7C15)
CUTS = DECILES - 1


class Membership(NamedTuple):
    """An entry of kind k is in each of `groups[starts[k] : starts[k + 1]]`."""

    starts: Kinds
    groups: Kinds


@kernel()
def add_entries(
    persons: PersonIds,
    kinds: Kinds,
    membership: Membership,
    columns: PersonIds,
    values: Floats,
    pages: PersonIds,
    page_shape: tuple[int, int],
    marks: Marks,
    fields: Floats,
    sketches: Sketches,
) -> None:
    """The cells are laid out as pages of groups by columns. An entry lies on the page of its person, and in
    its own column; one in column -1 is left out."""
    (starts, groups), (rows, width) = membership, page_shape
    own, touched, count = np.zeros((rows * width, 4)), np.empty(rows * width + 1, np.uint32), 0
    for at in range(len(persons)):
        kind = kinds[at] if len(kinds) else np.uint32(0)
        column, value = columns[at] if len(columns) else 0, values[at] if len(values) else 0.0
        for member in range(starts[kind], starts[kind + 1] if column >= 0 else starts[kind]):
            cell = np.uint32(groups[member] * width + column)
            touched[count] = cell
            count += own[cell, OWN_TIES] == 0
            own[cell, OWN_TIES] += 1
            own[cell, OWN_SUM] += value
            own[cell, OWN_TOTAL] += abs(value)
        if at + 1 < len(persons) and persons[at + 1] == persons[at]:
            continue
        mark, first = marks[persons[at]], pages[persons[at]] * rows * width if len(pages) else 0
        for place in range(count):
            cell = touched[place]
            ties, summed, total = own[cell, OWN_TIES], own[cell, OWN_SUM], own[cell, OWN_TOTAL]
            _add_person(fields, sketches, first + cell, mark, ties, summed, total)
            own[cell, OWN_TIES] = own[cell, OWN_SUM] = own[cell, OWN_TOTAL] = 0
        count = 0


@kernel()
def add_tenths(
    persons: PersonIds,
    others: PersonIds,
    kinds: Kinds,
    membership: Membership,
    utility: Floats,
    ranked_by: Floats,
    cut_values: Floats,
    cut_places: Ints,
    marks: Marks,
    fields: Floats,
    sketches: Sketches,
) -> None:
    """Count the arcs that have a utility. The cells are those of utility by group and tenth, then as many
    for `ranked_by`, which is never negative, and then those of utility by group."""
    (starts, groups), size = membership, len(cut_values)
    tenths = size * DECILES
    own, touched, count = np.zeros((tenths, 4)), np.empty(tenths + 1, np.uint32), 0
    in_group, touched_groups = np.zeros((size, 4)), np.empty(size + 1, np.uint32)
    for at in range(len(persons)):
        kind, value = kinds[at], utility[at]
        rank = ranked_by[at] if len(ranked_by) else value
        for member in range(starts[kind], starts[kind] if np.isnan(value) else starts[kind + 1]):
            group, tenth = groups[member], 0
            for cut in range(CUTS):
                tenth += cut_values[group, cut] < rank
            while tenth < CUTS and cut_values[group, tenth] == rank:
                if cut_places[group, tenth] > place_of(persons[at], others[at]):
                    break
                tenth += 1
            cell = np.uint32(group * DECILES + tenth)
            touched[count] = cell
            count += own[cell, OWN_TIES] == 0
            own[cell, OWN_TIES] += 1
            own[cell, OWN_SUM] += value
            own[cell, OWN_TOTAL] += abs(value)
            own[cell, OWN_RANKED] += rank
        if at + 1 < len(persons) and persons[at + 1] == persons[at]:
            continue
        mark, group_count = marks[persons[at]], 0
        for place in range(count):
            cell = touched[place]
            ties, summed, total = own[cell, OWN_TIES], own[cell, OWN_SUM], own[cell, OWN_TOTAL]
            _add_person(fields, sketches, cell, mark, ties, summed, total)
            if len(ranked_by):
                ranked = own[cell, OWN_RANKED]
                _add_person(fields, sketches, tenths + cell, mark, ties, ranked, ranked)
            group = touched_groups[group_count] = np.uint32(cell // DECILES)
            group_count += in_group[group, OWN_TIES] == 0
            for part in range(4):
                in_group[group, part] += own[cell, part]
                own[cell, part] = 0
        for place in range(group_count):
            group = touched_groups[place]
            ties, summed = in_group[group, OWN_TIES], in_group[group, OWN_SUM]
            _add_person(fields, sketches, 2 * tenths + group, mark, ties, summed, in_group[group, OWN_TOTAL])
            for part in range(4):
                in_group[group, part] = 0
        count = 0


@kernel()
def draw_evenly(
    persons: PersonIds, others: PersonIds, kinds: Kinds, membership: Membership, strides: Kinds
) -> tuple[Ints, Ints, Ints]:
    """Return the number, group and place of each tie whose number is a multiple of its group's stride."""
    (starts, groups), drawn = membership, []
    for at in range(len(kinds)):
        for member in range(starts[kinds[at]], starts[kinds[at] + 1]):
            if np.uint32(at) % strides[groups[member]] == 0:
                drawn.append((at, groups[member]))
    numbers, of_groups, places = np.empty((3, len(drawn)), np.int64)
    for row, (at, group) in enumerate(drawn):
        numbers[row], of_groups[row], places[row] = at, group, place_of(persons[at], others[at])
    return numbers, of_groups, places


@kernel(inline="always")
def place_of(person: int, other: int) -> np.int64:
    """Return a number that is equal for a tie's two arcs, and ranks ties of equal value."""
    return np.int64(min(person, other)) << 31 | max(person, other)


@kernel()
def _add_person(
    fields: Floats, sketches: Sketches, cell: int, mark: np.uint64, ties: float, summed: float, total: float
) -> None:
    at = np.uint64(cell)
    fields[at, PERSONS] += 1
    fields[at, SUM] += summed
    fields[at, TIES] += ties
    fields[at, NEXT_TIES] = max(fields[at, NEXT_TIES], min(fields[at, MOST_TIES], ties))
    fields[at, MOST_TIES] = max(fields[at, MOST_TIES], ties)
    fields[at, TOTAL] += total
    fields[at, SECOND] = max(fields[at, SECOND], min(fields[at, LARGEST], total))
    fields[at, LARGEST] = max(fields[at, LARGEST], total)
    hashed = (mark * np.uint64(2 * np.int64(ties) + 1) * MIXER) >> np.uint64(40)
    sketches[at, mark % np.uint64(BUCKETS)] += np.uint32((hashed << np.uint64(8)) + np.uint64(1))
