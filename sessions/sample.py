"""A made-up country with a study file that is ready to run."""

import textwrap
from pathlib import Path

from engine.network.codes import LABELS, LAYERS
from engine.population.traits import EDUCATION_CODES, UNKNOWN_EDUCATION
from engine.population.writing import Format, write_country
from engine.progress import Progress, silent

_STUDY = """\
# A made-up country of {persons:,} persons. Does a person's place in the network predict their vote,
# and through which ties? truths.toml says what was planted. Paths are relative to this file.

seed = 1
preset = "quick"  # "standard" walks more and tunes longer

[persons]
file = "persons.csv"
household = "household"  # housemates stay together when models are tested
region = "municipality"  # adds a baseline: do embeddings know more than where someone lives?
attributes = ["education", "age", "gender", "parents_abroad", "income_percentile"]  # to break results down by
missing = {{ education = [{unknown}] }}  # an empty cell is always missing
levels = {{ education = {education} }}  # codes, from primary school to a master's degree
categorical = ["parents_abroad"]

[networks.register]
ties = "ties/*.{format}"  # one file per layer, with the columns source, target and relation

[networks.register.layers]
{layers}

[networks.register.labels]  # what to call each relation in tables and charts
{labels}

[networks.online]  # a second network of the same country, whose users cannot be linked to the register
ties = "online_ties.{format}"
persons = {{ file = "online_users.csv", region = "municipality" }}

[survey]
file = "survey.csv"

[outcomes.vote]
column = "vote"
focus = "populist"  # the class to explain
covariates = [  # columns of the survey or of the persons
    "age", "gender", "education", "parents_abroad", "income_percentile", "trust", "social_trust", "happiness",
]

[regions]  # compares the two networks by municipality, and puts utility on the map
file = "regions.csv"
id = "code"
name = "name"
x = "x"  # metres
y = "y"
parent = "province"
shapes = "regions.geojson"
variables = ["higher_education_share", "mean_age", "mean_income_percentile", "density"]
outcome = "populist_share"

# More outcomes to try: take away the # signs. First a number, trust in government from 0 to 10.
# [outcomes.trust]
# column = "trust"
# kind = "number"
# covariates = ["age", "gender", "education", "income_percentile", "social_trust", "happiness"]

# Two controls, where there is nothing to find: a coin tossed for each person, and one for each household.
# [outcomes.noise]
# column = "noise"
# focus = "yes"
# covariates = ["age", "gender", "education"]

# [outcomes.household_noise]
# column = "household_noise"
# focus = "yes"
# covariates = ["age", "gender", "education"]
"""


def write_sample(
    folder: Path,
    persons: int,
    *,
    seed: int = 1,
    format: Format = "parquet",
    jobs: int = 1,
    progress: Progress = silent,
) -> Path:
    """Write a country and its study into `folder`, and return the path of the study.

    `format` is that of the ties. The study comes last, so a folder that has one is complete.
    """
    codes = write_country(folder, persons, seed=seed, format=format, jobs=jobs, progress=progress)
    text = _STUDY.format(
        persons=persons,
        format=format,
        unknown=UNKNOWN_EDUCATION,
        education=list(EDUCATION_CODES),
        layers="\n".join(
            textwrap.fill(f"{name} = {sorted(codes.intersection(layer))}", 100, subsequent_indent="    ")
            for name, layer in LAYERS.items()
        ),
        labels="\n".join(f'{code} = "{LABELS[code]}"' for code in sorted(codes)),
    )
    study = folder / "study.toml"
    study.write_text(text, encoding="utf-8", newline="\n")
    return study
