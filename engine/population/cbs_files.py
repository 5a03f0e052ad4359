"""A made-up country in the files of Statistics Netherlands: semicolons, Latin-1, SPSS and a link file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyreadstat
from numpy.random import Generator

from engine.population.country import Country
from engine.population.traits import UNKNOWN_EDUCATION
from engine.reading.cbs import USUAL_LETTER
from engine.reading.layouts import CBS_RELATION, CBS_SOURCE, CBS_TARGET

YEAR = 2022
LAYER_NAMES = {
    "neighbours": "BUREN",
    "work": "COLLEGA",
    "family": "FAMILIE",
    "household": "HUISGENOTEN",
    "school": "KLASGENOTEN",
}
CHANGING_LAYERS, ONE_ABSENT_IN = ("neighbours", "work", "school"), 10
RESPONDENT, FIRST_RESPONDENT, NO_ANSWER = "nomem_encr", 800_000, -9


def tie_files(
    folder: Path, layer: str, years: Sequence[int], format: str
) -> dict[Path, Callable[[pa.Table], pa.Table]]:
    """Return a layer's file for each year, with what makes its rows of a block of plain ties."""
    name = f"{LAYER_NAMES[layer]}NETWERK"
    place = folder / "Bevolking" / f"{name}TAB" / ("geconverteerde data" if format == "parquet" else "")
    return {
        place / f"{name}{year}TABV1.{format}": partial(_ties, year=year if layer in CHANGING_LAYERS else YEAR)
        for year in years
    }


def _ties(ties: pa.Table, year: int) -> pa.Table:
    """Before the last year some ties are absent, in both of their directions."""
    if year != YEAR:
        pairs = sum(ties[end].cast(pa.int64()).to_numpy() for end in ("source", "target"))
        ties = ties.filter((pairs + year) % ONE_ABSENT_IN > 0)
    letters = pa.repeat(USUAL_LETTER, len(ties))
    columns = [letters, ties["source"], letters, ties["target"], ties["relation"]]
    return pa.table(columns, names=[*CBS_SOURCE, *CBS_TARGET, CBS_RELATION])


def write_tables(folder: Path, country: Country, survey: pl.DataFrame, rng: Generator) -> None:
    """Write the persons, the survey and the regions. They say just what the plain files say."""
    persons = register_of(country)
    gender, labels = coded(persons["gender"])
    write_spss(
        persons.drop("income_percentile").with_columns(gender),
        folder / "Bevolking" / f"GBAPERSOON{YEAR}TABV1.sav",
        {"gender": labels, "education": {UNKNOWN_EDUCATION: "unknown"}},
        {"education": [UNKNOWN_EDUCATION]},
    )
    incomes = persons.select(*CBS_SOURCE, "income_percentile").drop_nulls()
    write_spss(incomes, folder / "Inkomen" / f"INPA{YEAR}TABV1.sav")

    survey = write_link(folder / "link.sav", survey, rng)
    worded = {name: coded(survey[name]) for name in ("vote", "noise", "household_noise")}
    write_spss(
        survey.with_columns(codes for codes, _ in worded.values()).fill_null(NO_ANSWER),
        folder / "survey.sav",
        {name: labels for name, (_, labels) in worded.items()} | {"trust": {0: "none", 10: "full"}},
        {"vote": [NO_ANSWER], "trust": [NO_ANSWER]},
    )
    write_regions(folder, country)


def register_of(country: Country) -> pl.DataFrame:
    """Return the persons under the register's keys, and with the bare numbers of their municipalities."""
    persons = pl.DataFrame(country.persons(country.keys.in_order))
    letter, number = CBS_SOURCE
    persons = persons.with_columns(pl.col("municipality").str.strip_prefix("GM"))
    return persons.select(pl.lit(USUAL_LETTER).alias(letter), pl.col("id").alias(number), pl.exclude("id"))


def write_link(path: Path, survey: pl.DataFrame, rng: Generator, unlinked: float = 0) -> pl.DataFrame:
    """Write the link file, and return the survey under keys of its own.

    A single space stands where no link was made: for the share `unlinked`, and for some who never answered.
    """
    members = FIRST_RESPONDENT + rng.permutation(survey.height + survey.height // 10)
    keys = survey["id"].scatter(np.flatnonzero(rng.random(survey.height) < unlinked), " ")
    link = pl.DataFrame(
        {RESPONDENT: members, CBS_SOURCE[-1]: keys.extend_constant(" ", len(members) - len(keys))}
    )
    write_spss(link.sort(RESPONDENT), path)
    return survey.select(pl.Series(RESPONDENT, members[: survey.height]), pl.exclude("id"))


def write_regions(folder: Path, country: Country) -> None:
    rows = pl.DataFrame(country.regions()).write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    text = f"Gemeenten in {YEAR}, één per rij\r\n{rows}Bron: verzonnen\r\n"
    (folder / "regions.csv").write_bytes(text.encode("latin-1"))


def coded(words: pl.Series) -> tuple[pl.Series, dict[int, str]]:
    """Return words as codes from 1 in the order of the alphabet, and their value labels."""
    labels = dict(enumerate(words.drop_nulls().unique().sort(), 1))
    return words.replace_strict({word: code for code, word in labels.items()}, return_dtype=pl.Int64), labels


def write_spss(
    table: pl.DataFrame,
    path: Path,
    labels: Mapping[str, Mapping[int, str]] | None = None,
    missing: Mapping[str, Sequence[Any]] | None = None,
) -> None:
    path.parent.mkdir(exist_ok=True)
    pyreadstat.write_sav(table, path, row_compress=True, variable_value_labels=labels, missing_ranges=missing)
