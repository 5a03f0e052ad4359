"""Households and their addresses: the household layer and the neighbour layer."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from engine.arrays import Flags, Ints, PersonIds
from engine.population.groups import Lists, Pairs, Sizes, cut_into_groups
from engine.population.people import ADULT, NOBODY, People, may_live_at_home


class Homes:
    """The households of a municipality stand along one street, in random order.

    So neighbours are alike in nothing but their municipality: this is the layer unrelated to education.
    """

    def __init__(self, people: People, sizes: Sizes, rng: Generator) -> None:
        self.sizes = sizes
        everyone = np.arange(len(people), dtype=np.int32)
        head = np.where(people.partner == NOBODY, everyone, np.minimum(everyone, people.partner))
        at_home = may_live_at_home(people) & (people.municipality == people.municipality[people.mother])
        head[at_home] = head[people.mother[at_home]]

        alone = (np.bincount(head, minlength=len(head))[head] == 1) & (people.age >= ADULT)
        cared_for = everyone[alone & (rng.random(len(head)) < np.where(people.age >= 75, 0.4, 0.15))]
        queue = cared_for[np.lexsort((rng.random(len(cared_for)), people.municipality[cared_for]))]
        _, institution = cut_into_groups(queue, people.municipality[queue], sizes.institution, rng)
        head[queue] = queue[np.searchsorted(institution, institution)]
        self.in_institution: Flags = np.zeros(len(head), dtype=bool)
        self.in_institution[queue] = True

        heads = rng.permutation(everyone[head == everyone])
        heads = heads[np.argsort(people.municipality[heads], kind="stable")]
        address_of_head = np.empty_like(head)
        address_of_head[heads] = np.arange(len(heads))
        self.address: PersonIds = address_of_head[head]
        self.count = len(heads)
        self.residents = Lists.of(self.address, everyone, self.count)
        self.municipality = people.municipality
        self.street_starts = np.append(0, np.bincount(people.municipality[heads]).cumsum())
        self.nearest_on_left = rng.binomial(sizes.nearest_addresses, 0.5, self.count).astype(np.int8)

    def housemates(self, block: PersonIds, rng: Generator) -> Iterator[tuple[int, Pairs]]:
        mates = self.residents.follow(Pairs.starting_at(self.address[block]))
        yield 401, mates.where(~self.in_institution[mates.ends])
        yield 402, mates.where(self.in_institution[mates.ends])

    def neighbours(self, block: PersonIds, rng: Generator) -> Iterator[tuple[int, Pairs]]:
        """The nearest addresses lie unevenly left and right, the others are drawn: neither is mutual."""
        nearest, sampled = self.sizes.nearest_addresses, self.sizes.sampled_addresses
        left = self.nearest_on_left[self.address[block], None]
        yield 101, self._living_at(block, np.arange(nearest + 1) - left)
        farther = rng.integers(nearest + 1, 12 * nearest, (len(block), sampled))
        yield 102, self._living_at(block, farther * rng.choice([-1, 1], farther.shape))

    def _living_at(self, block: PersonIds, doors_away: Ints) -> Pairs:
        """The residents of the addresses so many doors from each person's, as far as the street goes."""
        addresses = self.address[block, None] + doors_away
        street = self.municipality[block, None]
        exists = (addresses >= self.street_starts[street]) & (addresses < self.street_starts[street + 1])
        rows, columns = np.nonzero(exists & (doors_away != 0))
        return self.residents.follow(Pairs(rows.astype(np.int32), addresses[rows, columns].astype(np.int32)))
