"""A second network of the same country, with its own users, whose ties reach farther."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from engine.arrays import PersonIds
from engine.population.geography import Geography, destinations
from engine.population.groups import Pairs, Sizes
from engine.population.people import People

DECAY = 0.8
BELT_PULL = 2.3
"""Weaker than in the register: where distance matters so little, more would show in the plain counts too."""

FRIEND = 1


class Online:
    """Each user picks friends: first a municipality, by size and distance, then anyone who lives there."""

    def __init__(self, people: People, geography: Geography, sizes: Sizes, rng: Generator) -> None:
        inhabitants = np.bincount(people.municipality, minlength=len(geography.names))
        self.users = 1 + rng.binomial(inhabitants, rng.uniform(0.3, 0.45, len(inhabitants)))
        self.first_user = self.users.cumsum() - self.users
        self.municipality = np.repeat(np.arange(len(self.users)), self.users)
        self.travel = geography.travel(DECAY, BELT_PULL)
        self.friends = sizes.online_friends

    def __call__(self, block: PersonIds, rng: Generator) -> Iterator[tuple[int, Pairs]]:
        rows = np.repeat(np.arange(len(block), dtype=np.int32), rng.geometric(1 / self.friends, len(block)))
        places = destinations(self.travel, self.municipality[block][rows], rng)
        friends = self.first_user[places] + rng.integers(self.users[places])
        yield FRIEND, Pairs(rows, friends.astype(np.int32))
