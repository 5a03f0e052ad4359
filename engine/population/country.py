"""A whole made-up country, held as arrays per person, and its tables."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import ArrayLike

from engine.arrays import Floats, PersonIds
from engine.population.careers import School, Work
from engine.population.geography import make_geography
from engine.population.groups import Layer, Sizes
from engine.population.homes import Homes
from engine.population.keys import Keys
from engine.population.kin import Family
from engine.population.online import Online
from engine.population.people import ADULT, make_people
from engine.population.traits import (
    NOT_VOTED,
    POPULIST,
    UNKNOWN_EDUCATION,
    VOTES,
    draw_respondents,
    make_traits,
    scale_answer,
)

KM_PER_DEGREE = 111.32
"""The island lies in the ocean just north-east of 0 N, 0 E, where a degree is as wide as it is high."""


class Country:
    """Everything but the ties, which the layers make for one block of persons at a time."""

    def __init__(self, persons: int, rng: Generator) -> None:
        sizes = Sizes.for_country(persons)
        self.geography = geography = make_geography(persons, rng)
        self.people = people = make_people(persons, geography, rng)
        self.traits = make_traits(people, rng)
        self.homes = Homes(people, sizes, rng)
        self.layers: dict[str, Layer] = {
            "work": Work(people, geography, sizes, rng),
            "family": Family(people),
            "neighbours": self.homes.neighbours,
            "school": School(people, geography, sizes, rng),
            "household": self.homes.housemates,
        }
        self.online = Online(people, geography, sizes, rng)
        self.keys = Keys(persons, rng)
        self.household_keys = Keys(self.homes.count, rng, prefix="H")
        self.user_keys = Keys(len(self.online.municipality), rng, prefix="U")

    def persons(self, block: PersonIds) -> pa.Table:
        people, traits = self.people, self.traits
        return pa.table(
            {
                "id": self.keys.of(block),
                "household": self.household_keys.of(self.homes.address[block]),
                "municipality": _named(self.geography.codes, people.municipality[block]),
                "age": people.age[block],
                "gender": _named(["man", "woman"], people.woman[block]),
                "education": traits.recorded_education[block],
                "parents_abroad": traits.parents_abroad[block],
                "income_percentile": pa.array(
                    traits.income_percentile[block], mask=people.age[block] < ADULT
                ),
            }
        )

    def users(self, block: PersonIds) -> pa.Table:
        municipality = _named(self.geography.codes, self.online.municipality[block])
        return pa.table({"id": self.user_keys.of(block), "municipality": municipality})

    def survey(self, rng: Generator) -> pa.Table:
        asked = rng.permutation(draw_respondents(self.people, self.homes, rng))
        count, trust = len(asked), self.traits.trust[asked]
        mood = rng.normal(0, 1, count)
        household_coin = rng.integers(2, size=self.homes.count)
        return pa.table(
            {
                "id": self.keys.of(asked),
                "vote": _named(list(VOTES), self.traits.vote[asked], missing=rng.random(count) < 0.05),
                "trust": pa.array(trust, mask=rng.random(count) < 0.03),
                "social_trust": scale_answer(4.5 + 0.3 * trust + 0.4 * mood + rng.normal(0, 1.7, count)),
                "happiness": scale_answer(7.3 + mood + rng.normal(0, 0.8, count)),
                "noise": _named(["no", "yes"], rng.integers(2, size=count)),
                "household_noise": _named(["no", "yes"], household_coin[self.homes.address[asked]]),
            }
        )

    def regions(self) -> pa.Table:
        geography, people, traits = self.geography, self.people, self.traits
        count = len(geography.names)
        population = np.bincount(people.municipality, minlength=count)

        def mean(values: ArrayLike, among: ArrayLike = True) -> pa.Array:
            counted = np.broadcast_to(among, len(people))
            where = people.municipality[counted]
            persons = np.bincount(where, minlength=count)
            sums = np.bincount(where, np.asarray(values)[counted], minlength=count)
            return pa.array((sums / persons.clip(min=1)).round(4), mask=persons == 0)

        adult, education = people.age >= ADULT, traits.recorded_education
        x, y = np.rint(1_000 * geography.centres_km).astype(np.int64).T
        longitude, latitude = _degrees(geography.centres_km).T
        return pa.table(
            {
                "code": geography.codes,
                "name": geography.names,
                "province": geography.provinces,
                "x": x,
                "y": y,
                "lat": latitude,
                "lon": longitude,
                "population": population,
                "density": (population / geography.areas_km2).round(3),
                "mean_age": mean(people.age),
                "mean_income_percentile": mean(traits.income_percentile, adult),
                "higher_education_share": mean(education >= 31, adult & (education != UNKNOWN_EDUCATION)),
                "parents_abroad_share": mean(traits.parents_abroad > 0),
                "populist_share": mean(traits.vote == POPULIST, adult & (traits.vote != NOT_VOTED)),
                "belt": geography.belt.astype(np.int8),
            }
        )

    def shapes(self) -> dict[str, object]:
        """Return the municipalities as GeoJSON, which is in degrees and closes each ring."""
        geography = self.geography
        features = [
            {
                "type": "Feature",
                "properties": {"code": code, "name": name},
                "geometry": {
                    "type": "Polygon",
                    "coordinates": [_degrees(np.vstack([ring, ring[0]])).tolist()],
                },
            }
            for code, name, ring in zip(geography.codes, geography.names, geography.borders_km, strict=True)
        ]
        return {"type": "FeatureCollection", "features": features}


def _named(names: list[str], numbers: ArrayLike, missing: ArrayLike | None = None) -> pa.Array:
    return pa.array(names).take(pa.array(np.asarray(numbers, dtype=np.int32), mask=missing))


def _degrees(km: Floats) -> Floats:
    return (km / KM_PER_DEGREE).round(5)
