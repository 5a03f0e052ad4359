"""The two layers that the true education shapes: work and school."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from engine.arrays import Floats, PersonIds
from engine.population.geography import Geography, destinations
from engine.population.groups import Groups, Pairs, Sizes, cut_into_groups
from engine.population.people import ADULT, People

VOCATIONAL, COLLEGE, UNIVERSITY = 504, 505, 506
OLDEST_ON_SCHOOL_RECORD = 54


class Work:
    """Colleagues are alike in education, and commute from near and far.

    Most workers have had several jobs. With one each, the layer would fall apart into separate firms, and
    a walk on it alone could learn nothing about which firms are alike.
    """

    def __init__(self, people: People, geography: Geography, sizes: Sizes, rng: Generator) -> None:
        commutes = geography.travel(decay=1.7)
        workers = people.aged(ADULT, 72)
        firms = []
        for share in (0.95, 0.75, 0.4):
            staff = workers[rng.random(len(workers)) < share]
            skill = people.education[staff] + rng.normal(0, 0.3, len(staff))
            firms.append(_gather(people, staff, skill, commutes, sizes.workplace, rng))
        self.firms = Groups.of(firms, len(people))

    def __call__(self, block: PersonIds, rng: Generator) -> Iterator[tuple[int, Pairs]]:
        yield 201, self.firms.mates(block)


class School:
    """Children have their present class. Adults keep two year groups of the school where they finished."""

    def __init__(self, people: People, geography: Geography, sizes: Sizes, rng: Generator) -> None:
        pupils = people.aged(4, ADULT - 1)
        special = rng.random(len(pupils)) < 0.1
        young = people.age[pupils] < 12
        self.classes: dict[int, Groups] = {}
        for code, enrolled in {501: ~special & young, 502: special, 503: ~special & ~young}.items():
            queue = pupils[enrolled]
            queue = queue[np.lexsort((rng.random(len(queue)), people.age[queue], people.municipality[queue]))]
            size = sizes.school_class / (2 if code == 502 else 1)
            classes = cut_into_groups(queue, people.municipality[queue], size, rng)
            self.classes[code] = Groups.of([classes], len(people))

        adults = people.aged(ADULT, OLDEST_ON_SCHOOL_RECORD)
        track = np.where(people.education[adults] > 0, UNIVERSITY, VOCATIONAL)
        # Colleges take all sorts. As a middle track they would form a third cluster, and a DINE dimension
        # that marks one cluster is equally low for the other two: university ties would not stand out.
        track[rng.random(len(adults)) < 0.25] = COLLEGE
        to_school = geography.travel(decay=1.7)
        for code in (VOCATIONAL, COLLEGE, UNIVERSITY):
            students = adults[track == code]
            cohorts = (people.age[students] + rng.normal(0, 2, len(students)) for _ in range(2))
            years = (
                _gather(people, students, cohort, to_school, sizes.year_group, rng) for cohort in cohorts
            )
            self.classes[code] = Groups.of(years, len(people))

    def __call__(self, block: PersonIds, rng: Generator) -> Iterator[tuple[int, Pairs]]:
        for code, classes in self.classes.items():
            yield code, classes.mates(block)


def _gather(
    people: People, who: PersonIds, likeness: Floats, travel: Floats, size: int, rng: Generator
) -> tuple[PersonIds, PersonIds]:
    """Send each person to a municipality, and there group those who are next to each other in `likeness`."""
    places = destinations(travel, people.municipality[who].astype(np.int64), rng)
    order = np.argsort(places * 1_000 + likeness)
    return cut_into_groups(who[order], places[order], size, rng)
