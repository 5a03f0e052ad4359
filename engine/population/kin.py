"""The family layer, derived from parents and partners as the register derives it."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from engine.arrays import Flags, PersonIds
from engine.population.groups import Lists, Pairs
from engine.population.people import NOBODY, People


class Family:
    """Each kind of kin is a path of steps to parents, children, siblings and partners."""

    def __init__(self, people: People) -> None:
        self.people = people
        everyone = Pairs.starting_at(np.arange(len(people), dtype=np.int32))
        children, parents = self.parents(everyone)
        self.children = Lists.of(parents, children, len(people)).follow

    def __call__(self, block: PersonIds, rng: Generator) -> Iterator[tuple[int, Pairs]]:
        people, me = self.people, Pairs.starting_at(block)
        parents, children = self.parents(me), self.children(me)
        yield 301, parents
        yield 302, self.parents(children)
        yield 303, self.parents(parents)
        yield 304, children
        yield 305, self.children(children)

        siblings = self.siblings(me)
        one, other = block[siblings.rows], siblings.ends
        same_mother = people.mother[one] == people.mother[other]
        same_father = people.father[one] == people.father[other]
        unknown = (people.father[one] == NOBODY) | (people.father[other] == NOBODY)
        yield 306, siblings.where(same_mother & same_father & ~unknown)
        yield 307, siblings.where(~(same_mother & same_father) & ~unknown)
        yield 308, siblings.where(unknown)

        uncles = self.siblings(parents)
        cousins = self.children(uncles)
        yield 309, cousins
        yield 310, self.children(siblings)
        yield 311, uncles

        partner = self.partners(me)
        yield 312, partner.where(people.married[partner.ends])
        yield 313, partner.where(~people.married[partner.ends])
        partners_parents, partners_siblings = self.parents(partner), self.siblings(partner)
        yield 314, partners_parents
        yield 315, self.partners(children)
        yield 316, partners_siblings | self.partners(siblings)

        step_parents = self.partners(parents)
        step_parents = step_parents.where(~self.is_parent(step_parents.ends, block[step_parents.rows]))
        stepchildren, step_siblings = self.children(partner), self.children(step_parents)
        yield 317, step_parents
        yield 318, stepchildren.where(~self.is_parent(block[stepchildren.rows], stepchildren.ends))
        yield 319, step_siblings.where(~self.share_a_parent(block[step_siblings.rows], step_siblings.ends))

        yield 320, self.children(self.siblings(partners_parents)) | self.partners(cousins)
        yield 321, self.children(partners_siblings)
        yield 322, self.partners(uncles)

    def parents(self, pairs: Pairs) -> Pairs:
        return _step(pairs, self.people.mother) | _step(pairs, self.people.father)

    def partners(self, pairs: Pairs) -> Pairs:
        return _step(pairs, self.people.partner)

    def siblings(self, pairs: Pairs) -> Pairs:
        found = self.children(self.parents(Pairs.starting_at(pairs.ends)))
        found = found.where(found.ends != pairs.ends[found.rows])
        return Pairs(pairs.rows[found.rows], found.ends)

    def is_parent(self, elder: PersonIds, child: PersonIds) -> Flags:
        mother, father = self.people.mother[child], self.people.father[child]
        known: Flags = (elder != NOBODY) & ((elder == mother) | (elder == father))
        return known

    def share_a_parent(self, one: PersonIds, other: PersonIds) -> Flags:
        return self.is_parent(self.people.mother[one], other) | self.is_parent(self.people.father[one], other)


def _step(pairs: Pairs, relative: PersonIds) -> Pairs:
    ends = relative[pairs.ends]
    return Pairs(pairs.rows, ends).where(ends != NOBODY)
