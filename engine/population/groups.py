"""Who belongs to what, and the records of ties that follow from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from engine.arrays import Flags, Ints, Offsets, PersonIds


@dataclass(frozen=True)
class Sizes:
    """How large groups are on average, and how many addresses and online friends a person is tied to."""

    workplace: int
    school_class: int
    year_group: int
    institution: int
    nearest_addresses: int
    sampled_addresses: int
    online_friends: int

    @staticmethod
    def for_country(persons: int) -> "Sizes":
        """Small up to 10,000 persons, where one firm would else swallow a village; full from 200,000."""

        def grown(small: int, full: int) -> int:
            return round(float(np.interp(np.log(persons), np.log([10_000, 200_000]), [small, full])))

        return Sizes(
            workplace=grown(18, 52),
            school_class=grown(8, 24),
            year_group=grown(12, 30),
            institution=grown(4, 10),
            nearest_addresses=grown(2, 10),
            sampled_addresses=grown(1, 4),
            online_friends=grown(16, 25),
        )


class Pairs(NamedTuple):
    """Where each of a block's persons has got to: `rows` counts within the block."""

    rows: PersonIds
    ends: PersonIds

    @staticmethod
    def starting_at(block: PersonIds) -> "Pairs":
        return Pairs(np.arange(len(block), dtype=np.int32), block)

    def where(self, keep: Flags) -> "Pairs":
        return Pairs(self.rows[keep], self.ends[keep])

    def __or__(self, other: "Pairs") -> "Pairs":
        return Pairs(np.concatenate([self.rows, other.rows]), np.concatenate([self.ends, other.ends]))


Layer = Callable[[PersonIds, Generator], Iterator[tuple[int, Pairs]]]
"""Gives a block of persons' ties, code by code. They may repeat, and may tie a person to themselves."""


@dataclass(frozen=True)
class Lists:
    """A list of numbers for each of 0, 1, 2, ...: a parent's children, a firm's staff, a worker's firms."""

    offsets: Offsets
    items: PersonIds

    @staticmethod
    def of(owners: PersonIds, items: PersonIds, count: int) -> "Lists":
        packed = owners.astype(np.int64) << 32
        packed |= items
        packed.sort()
        return Lists(np.append(0, np.bincount(owners, minlength=count).cumsum()), packed.astype(np.int32))

    def follow(self, pairs: Pairs) -> Pairs:
        """Replace each pair by one for every item in the list of its end."""
        starts = self.offsets[pairs.ends]
        counts = self.offsets[pairs.ends + 1] - starts
        places = np.repeat(starts - (counts.cumsum() - counts), counts)
        places += np.arange(len(places))
        return Pairs(np.repeat(pairs.rows, counts), self.items[places])


@dataclass(frozen=True)
class Groups:
    """Groups in which everybody is tied to everybody. A person can be in several."""

    joined: Lists
    members: Lists

    @staticmethod
    def of(rounds: Iterable[tuple[PersonIds, PersonIds]], persons: int) -> "Groups":
        """Gather rounds of (persons, their groups), each of which numbers its groups from 0."""
        members, groups, count = [], [], 0
        for who, group in rounds:
            members.append(who)
            groups.append(group + count)
            count += int(group.max(initial=-1)) + 1
        who, group = np.concatenate(members), np.concatenate(groups)
        del members, groups
        return Groups(Lists.of(who, group, persons), Lists.of(group, who, count))

    def mates(self, block: PersonIds) -> Pairs:
        return self.members.follow(self.joined.follow(Pairs.starting_at(block)))


def cut_into_groups(
    queue: PersonIds, places: NDArray[np.integer[Any]], size: float, rng: Generator
) -> tuple[PersonIds, PersonIds]:
    """Cut a queue that is sorted by place into groups of around `size`, none of which spans two places."""
    sizes = np.rint(rng.uniform(0.5 * size, 1.5 * size, 2 * int(len(queue) / size) + 2)).astype(np.int64)
    cuts = sizes.cumsum()
    opens_group = np.diff(places, prepend=places[:1]) != 0
    opens_group[cuts[cuts < len(queue)]] = True
    return queue, opens_group.cumsum(dtype=np.int32)


def records(layer: Layer, block: PersonIds, rng: Generator) -> tuple[PersonIds, PersonIds, Ints]:
    """Return the block's distinct records as source, target and code, in the order of the block."""
    parts = []
    for code, pairs in layer(block, rng):
        rows, targets = pairs.where(pairs.ends != block[pairs.rows])
        parts.append(rows.astype(np.int64) << 42 | code << 32 | targets)
    packed = np.concatenate(parts)
    packed.sort()
    packed = packed[np.diff(packed, prepend=-1) != 0]
    return block[packed >> 42], packed.astype(np.int32), packed >> 32 & 1023
