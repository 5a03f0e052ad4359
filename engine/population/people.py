"""The inhabitants, born generation by generation to parents who pass on their education and their home."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from engine.arrays import Flags, Floats, Ints, PersonIds
from engine.population.geography import Geography, destinations

NOBODY = -1
ADULT = 18
OLDEST = 99
YOUNGEST_MOTHER, OLDEST_MOTHER = 22, 42
BAND = 5
"""Partners come from one band of this many birth years."""


@dataclass(frozen=True)
class People:
    """One entry per person, from the oldest to the youngest. An absent relative is `NOBODY`."""

    age: NDArray[np.int8]
    woman: Flags
    born_abroad: Flags
    education: NDArray[np.float32]
    """The true education, about standard normal; for the young, where they are heading. No file holds it."""
    municipality: NDArray[np.int16]
    mother: PersonIds
    father: PersonIds
    partner: PersonIds
    married: Flags

    def __len__(self) -> int:
        return len(self.age)

    def aged(self, youngest: int, oldest: int) -> PersonIds:
        return np.flatnonzero((self.age >= youngest) & (self.age <= oldest)).astype(np.int32)


def make_people(persons: int, geography: Geography, rng: Generator) -> People:
    """Draw the persons, oldest first, so that parents have settled before their children are born."""
    ages = np.arange(OLDEST, -1, -1, dtype=np.int8)
    survivors = _survival(ages.astype(float))
    people = People(
        age=np.repeat(ages, rng.multinomial(persons, survivors / survivors.sum())),
        woman=rng.random(persons) < 0.5,
        born_abroad=np.zeros(persons, dtype=bool),
        education=rng.standard_normal(persons, dtype=np.float32),
        municipality=np.zeros(persons, dtype=np.int16),
        mother=np.full(persons, NOBODY, dtype=np.int32),
        father=np.full(persons, NOBODY, dtype=np.int32),
        partner=np.full(persons, NOBODY, dtype=np.int32),
        married=np.zeros(persons, dtype=bool),
    )
    first_partner = np.full(persons, NOBODY, dtype=np.int32)
    moves = geography.travel(decay=2.2)
    for oldest in range(OLDEST, 0, -BAND):
        youngest = oldest - BAND + 1
        band = people.aged(youngest, oldest)
        for age in range(youngest, oldest + 1):
            _give_parents(people, first_partner, age, band[people.age[band] == age], rng)
        _settle(people, band, geography, moves, rng)
        if youngest > ADULT:
            women, men = _match(people, band, youngest, rng)
            first_partner[women] = men
            _separate_some(people, women, men, rng)
    _house_the_young(people, rng)
    return people


def _survival(age: Floats | float) -> Floats:
    """The size of a birth year against that of the youngest."""
    return np.asarray(1 / (1 + np.exp((age - 80) / 5.5)))


def _give_parents(
    people: People, first_partner: PersonIds, age: int, born: PersonIds, rng: Generator
) -> None:
    """Link those of one birth year to their parents, unless these are abroad or dead."""
    people.born_abroad[born] = rng.random(len(born)) < (0.1 if age >= 25 else 0.0)
    mother_lives = rng.random(len(born)) < (_survival(age + 29) / _survival(age) if age >= 25 else 1.0)
    children = born[mother_lives & ~people.born_abroad[born]]

    women = people.aged(age + YOUNGEST_MOTHER, min(age + OLDEST_MOTHER, OLDEST))
    women = women[people.woman[women]]
    if not len(women):
        return
    fertility = np.exp(-(((people.age[women] - age - 30.0) / 7) ** 2))
    fertility[first_partner[women] == NOBODY] *= 0.3
    mothers = rng.choice(women, len(children), p=fertility / fertility.sum())
    # A couple that parts does so when she is 31: later children are those of her present partner.
    fathers = np.where(people.age[mothers] - age <= 30, first_partner[mothers], people.partner[mothers])
    people.mother[children], people.father[children] = mothers, fathers

    fathers_education = people.education[np.where(fathers == NOBODY, mothers, fathers)]
    inherited = (people.education[mothers] + fathers_education) / 2
    people.education[children] = 0.75 * inherited + 0.7 * people.education[children]


def _settle(people: People, band: PersonIds, geography: Geography, moves: Floats, rng: Generator) -> None:
    """Choose municipalities. Education plays no part, so that place says nothing about it."""
    homes: Ints = rng.choice(len(moves), len(band), p=geography.shares)
    to_cities = geography.shares**1.7
    abroad = people.born_abroad[band]
    homes[abroad] = rng.choice(len(moves), abroad.sum(), p=to_cities / to_cities.sum())
    known = people.mother[band] != NOBODY
    homes[known] = people.municipality[people.mother[band[known]]]
    moving = known & (rng.random(len(band)) < 0.7)
    homes[moving] = destinations(moves, homes[moving], rng)
    people.municipality[band] = homes


def _match(people: People, band: PersonIds, youngest: int, rng: Generator) -> tuple[PersonIds, PersonIds]:
    """Pair persons of one municipality and like education. Each couple is then made a woman and a man."""
    seekers = band[rng.random(len(band)) < {20: 0.25, 25: 0.6}.get(youngest, 0.8 if youngest < 80 else 0.45)]
    taste = people.education[seekers] + rng.normal(0, 0.5, len(seekers))
    queue = seekers[np.lexsort((taste, people.municipality[seekers]))]
    women, men = rng.permuted(queue[: len(queue) // 2 * 2].reshape(-1, 2), axis=1).T
    people.woman[women], people.woman[men] = True, False
    return _unite(people, women, men, rng)


def _unite(people: People, women: PersonIds, men: PersonIds, rng: Generator) -> tuple[PersonIds, PersonIds]:
    """Make couples of the pairs who share no parent, and return those."""
    siblings = np.zeros(len(women), dtype=bool)
    for parent in (people.mother, people.father):
        siblings |= (parent[women] == parent[men]) & (parent[women] != NOBODY)
    women, men = women[~siblings], men[~siblings]
    people.partner[women], people.partner[men] = men, women
    people.married[women] = people.married[men] = rng.uniform(20, 58, len(women)) < people.age[women].clip(
        max=52
    )
    people.municipality[men] = people.municipality[women]
    return women, men


def _separate_some(people: People, women: PersonIds, men: PersonIds, rng: Generator) -> None:
    """Part some couples, and let most of those women find the man of the next one."""
    parted = (rng.random(len(women)) < 0.22) & (people.age[women] > 30)
    women, men = women[parted], men[parted]
    people.partner[women] = people.partner[men] = NOBODY
    again = rng.random(len(women[1:])) < 0.7
    _unite(people, women[:-1][again], men[1:][again], rng)


def _house_the_young(people: People, rng: Generator) -> None:
    """Bring minors, and some single young adults, back to their mother's municipality."""
    young = np.flatnonzero(may_live_at_home(people))
    staying = young[(people.age[young] < ADULT) | (rng.random(len(young)) < 0.3)]
    people.municipality[staying] = people.municipality[people.mother[staying]]


def may_live_at_home(people: People) -> Flags:
    """Who is young, single and childless: these live with their mother if they share her municipality."""
    young: Flags = (people.age <= YOUNGEST_MOTHER) & (people.partner == NOBODY) & (people.mother != NOBODY)
    young[people.mother[people.mother != NOBODY]] = False
    return young
