"""What the register records about a person, and what they would answer in a survey."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from engine.arrays import Floats, PersonIds
from engine.population.homes import Homes
from engine.population.people import ADULT, NOBODY, People

EDUCATION_CODES = (11, 12, 21, 31, 32)
UNKNOWN_EDUCATION = 9999
VOTES = ("populist", "non_populist", "not_voted")
POPULIST, NON_POPULIST, NOT_VOTED = range(3)

Small = NDArray[np.int8]


@dataclass(frozen=True)
class Traits:
    """One entry per person. Income, trust and vote mean nothing for a minor."""

    recorded_education: NDArray[np.int16]
    parents_abroad: Small
    income_percentile: Small
    trust: Small
    vote: Small


def make_traits(people: People, rng: Generator) -> Traits:
    """Draw the traits. With e the true education, a voter's log odds of a populist vote are

    -1.0 - 1.9 e - 0.2 (trust - 5) - 0.4 parents abroad + 0.3 if a man
    """
    education, count = people.education, len(people)
    parents_abroad = np.where(people.born_abroad, 2, 0).astype(np.int8)
    for parent in (people.mother, people.father):
        parents_abroad += (parent != NOBODY) & people.born_abroad[parent]

    career = 0.6 - ((people.age - np.float32(50)) / 28) ** 2
    income = ndtr(0.25 * education + 0.7 * career.clip(min=-1) + rng.normal(0, 0.85, count))
    trust = scale_answer(5.5 + 0.3 * education + rng.normal(0, 2, count))

    odds = -1.0 - 1.9 * education - 0.2 * (trust - 5) - 0.4 * parents_abroad + 0.3 * ~people.woman
    vote = np.where(rng.random(count) < expit(odds), POPULIST, NON_POPULIST).astype(np.int8)
    vote[rng.random(count) < expit(-1.1 - 0.6 * education - 0.02 * people.age)] = NOT_VOTED
    return Traits(
        recorded_education=_recorded_education(people, rng),
        parents_abroad=parents_abroad,
        income_percentile=np.ceil(100 * income).clip(1, 100).astype(np.int8),
        trust=trust,
        vote=vote,
    )


def _recorded_education(people: People, rng: Generator) -> NDArray[np.int16]:
    """The highest diploma on record: a coarse and noisy measure, often outdated, unknown for many."""
    level = np.digitize(people.education + rng.normal(0, 0.9, len(people)), [-1.7, -0.9, 0.3, 1.2])
    level -= (rng.random(len(people)) < 0.2) & (level > 0)
    within_reach = np.digitize(people.age, [16, 18, 21, 23])
    recorded = np.array(EDUCATION_CODES, dtype=np.int16)[np.minimum(level, within_reach)]
    unknown = rng.random(len(people)) < np.interp(people.age, [17, 18, 80], [0, 0.25, 0.65])
    recorded[unknown] = UNKNOWN_EDUCATION
    return recorded


def scale_answer(feeling: Floats) -> Small:
    """Round to an answer from 0 to 10."""
    return np.rint(feeling).clip(0, 10).astype(np.int8)


def draw_respondents(people: People, homes: Homes, rng: Generator) -> PersonIds:
    """Draw private households and ask all their adults: about 3,000 to 6,000, or all there are."""
    adults = np.flatnonzero((people.age >= ADULT) & ~homes.in_institution).astype(np.int32)
    drawn = rng.random(homes.count) < np.clip(0.3 * len(people), 3_000, 6_000) / len(adults)
    respondents: PersonIds = adults[drawn[homes.address[adults]]]
    return respondents
