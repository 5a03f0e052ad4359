"""Made-up files of every kind that the embedding study drew on: registers, and a survey in parts."""

from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
from numpy.random import Generator

from engine.population.cbs_files import (
    NO_ANSWER,
    RESPONDENT,
    YEAR,
    coded,
    register_of,
    write_link,
    write_regions,
    write_spss,
)
from engine.population.country import Country
from engine.population.traits import scale_answer
from engine.reading.layouts import CBS_SOURCE

YEARS = (2020, 2021, YEAR)
POPULIST = ("PVV", "BBB", "JA21", "FvD")
OTHERS = (
    "VVD",
    "GL-PvdA",
    "NSC",
    "D66",
    "CDA",
    "SP",
    "PvdD",
    "CU",
    "SGP",
    "DENK",
    "Volt",
    "other party",
    "blank",
)
TURNOUT = {1: "yes", 2: "no", 3: "not eligible"}
WELL_BEING = ("state_mood", "trait_mood", *(f"life_satisfaction_{item}" for item in range(1, 6)))
PERSONALITY = (
    *("extraversion", "agreeableness", "conscientiousness", "stability", "imagination"),
    *("self_esteem", "closeness", "social_desirability", "optimism"),
)
UNLINKED, NOT_ELIGIBLE, MOVES, SKIPS_A_PART = 0.139, 0.02, 0.03, 0.08
UNKNOWN_AMOUNT, NO_INCOME = 9_999_999_999, -1


def write_tables(folder: Path, country: Country, survey: pl.DataFrame, rng: Generator) -> None:
    for name in ("registers", "survey"):
        (folder / name).mkdir()
    _write_registers(folder / "registers", register_of(country), rng)
    _write_survey(folder / "survey", write_link(folder / "survey" / "link.sav", survey, rng, UNLINKED), rng)
    write_regions(folder, country)


def _write_registers(folder: Path, persons: pl.DataFrame, rng: Generator) -> None:
    gender, labels = coded(persons["gender"])
    born = (YEAR - pl.col("age").cast(pl.Int64)).alias("born")
    write_spss(
        persons.select(*CBS_SOURCE, born, gender, "parents_abroad"),
        folder / "persons.sav",
        {"gender": labels},
    )
    for year in YEARS:
        elsewhere = persons["municipality"].gather(rng.permutation(persons.height))
        moved = pl.Series(rng.random(persons.height) < MOVES * (YEAR - year))
        addresses = persons.select(
            *CBS_SOURCE, "household", elsewhere.zip_with(moved, persons["municipality"])
        )
        addresses.write_csv(folder / f"addresses{year}.csv", separator=";")
    # This one has been through a spreadsheet: the letters and the zeros in front are gone.
    education = persons.select(pl.col(CBS_SOURCE[-1]).cast(pl.Int64), "education")
    education.write_csv(folder / "education.csv", separator=";")
    incomes = persons.select(*CBS_SOURCE, pl.col("income_percentile").fill_null(NO_INCOME))
    incomes.write_parquet(folder / "income.parquet")

    homes = (
        persons.group_by("household").agg(pl.col("income_percentile").mean().fill_null(50)).sort("household")
    )
    power = 15_000 * np.exp(homes["income_percentile"].to_numpy() / 70)
    for year in YEARS[-2:]:
        power = power * np.exp(rng.normal(0.01, 0.08, homes.height))
        amounts = np.where(rng.random(homes.height) < 0.02, UNKNOWN_AMOUNT, power.astype(np.int64))
        homes.select("household", power=amounts).write_csv(
            folder / f"purchasing_power{year}.csv", separator=";"
        )


def _write_survey(folder: Path, survey: pl.DataFrame, rng: Generator) -> None:
    count, vote = survey.height, survey["vote"].fill_null("").to_numpy()
    voted = np.select(
        [rng.random(count) < NOT_ELIGIBLE, vote == "", vote == "not_voted"], [3, NO_ANSWER, 2], 1
    )
    party = np.where(
        vote == "populist",
        rng.integers(len(POPULIST), size=count),
        len(POPULIST) + rng.integers(len(OTHERS), size=count),
    )
    politics = survey.select(
        RESPONDENT,
        voted=voted,
        party=np.where(voted == 1, party + 1, NO_ANSWER),
        trust_government=pl.col("trust").fill_null(NO_ANSWER),
    )
    labels = {
        "voted": TURNOUT,
        "party": dict(enumerate((*POPULIST, *OTHERS), 1)),
        "trust_government": {0: "no trust at all", 10: "full trust"},
    }
    write_spss(politics, folder / "politics.sav", labels, {name: [NO_ANSWER] for name in labels})

    happiness = survey["happiness"].to_numpy()
    feelings = {name: scale_answer(happiness + rng.normal(-1, 1.5, count)) for name in WELL_BEING}
    traits = {name: rng.normal(0, 1, count).round(2) for name in PERSONALITY}
    well_being, personality = (
        part.filter(rng.random(count) > SKIPS_A_PART)
        for part in (
            survey.select(RESPONDENT, "happiness", "social_trust", **feelings),
            survey.select(RESPONDENT, **traits),
        )
    )
    pyreadstat.write_dta(well_being, folder / "well_being.dta")
    personality.write_csv(folder / "personality.csv", separator=";", decimal_comma=True)
