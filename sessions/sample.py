"""A made-up country with a study file that is ready to run."""

import textwrap
from pathlib import Path

from engine.network.codes import LABELS, LAYERS
from engine.population.cbs_files import YEAR
from engine.population.traits import EDUCATION_CODES, UNKNOWN_EDUCATION
from engine.population.writing import Format, Layout, write_country
from engine.progress import Progress, silent

_STUDY = """\
# A made-up country of {persons:,} persons. Does a person's place in the network predict their vote,
# and through which ties? truths.toml says what was planted. Paths are relative to this file.

seed = 1
preset = "quick"  # "standard" walks more and tunes longer

[persons]
{persons_files}
household = "household"  # housemates stay together when models are tested
region = "municipality"  # adds a baseline: do embeddings know more than where someone lives?
attributes = ["education", "age", "gender", "parents_abroad", "income_percentile"]  # to break results down by
{missing}levels = {{ education = {education} }}  # codes, from primary school to a master's degree
categorical = ["parents_abroad"]

[networks.register]
{register}

[networks.online]  # a second network of the same country, whose users cannot be linked to the register
ties = "online_ties.{format}"
persons = {{ file = "online_users.csv", region = "municipality" }}

[survey]
{survey}

[outcomes.vote]
column = "vote"
focus = "populist"  # the class to explain
covariates = [  # columns of the survey or of the persons
    "age", "gender", "education", "parents_abroad", "income_percentile", "trust", "social_trust", "happiness",
]

# Does the embedding know more than how many contacts a person has, and who they are? To test that:
# [prediction]
# baselines = ["region", "degree", "neighbours"]

[explain]
repeats = 5  # seeds: a pattern counts as stable only if it recurs when the embedding is made again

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
_PLAIN = {
    "persons_files": 'file = "persons.csv"',
    "missing": f"missing = {{ education = [{UNKNOWN_EDUCATION}] }}  # an empty cell is always missing\n",
    "survey": 'file = "survey.csv"',
}
_PLAIN_REGISTER = """\
ties = "ties/*.{format}"  # one file per layer, with the columns source, target and relation

[networks.register.layers]
{layers}

[networks.register.labels]  # what to call each relation in tables and charts
{labels}"""
_CBS = {
    "persons_files": f"""\
file = "Bevolking/GBAPERSOON{YEAR}TABV1.sav"  # SPSS files bring their value labels and missing codes
join = [{{ file = "Inkomen/INPA{YEAR}TABV1.sav" }}]""",
    "missing": "",
    "register": f"""\
layout = "cbs"  # sets the keys, and the relation codes with their layers and labels
ties = "Bevolking"  # of each layer, the highest version in this folder is read
year = {YEAR}""",
    "survey": """\
file = "survey.sav"
id = "nomem_encr"
link = { file = "link.sav", survey = "nomem_encr", person = "RINPERSOON" }""",
}
EMBEDDING_STUDY = Path(__file__).with_name("embedding_study.toml")


def write_sample(
    folder: Path,
    persons: int,
    *,
    seed: int = 1,
    layout: Layout = "plain",
    format: Format | None = None,
    jobs: int = 1,
    progress: Progress = silent,
) -> Path:
    """Write a country and its study into `folder`, and return the path of the study.

    `format` is that of the ties. The study comes last, so a folder that has one is complete.
    """
    format = format or ("parquet" if layout == "plain" else "csv")
    codes = write_country(
        folder, persons, seed=seed, layout=layout, format=format, jobs=jobs, progress=progress
    )
    if layout == "paper":
        text = EMBEDDING_STUDY.read_text(encoding="utf-8")
    else:
        inputs = _CBS if layout == "cbs" else _PLAIN | {"register": _plain_register(codes, format)}
        text = _STUDY.format(persons=persons, format=format, education=list(EDUCATION_CODES), **inputs)
    study = folder / "study.toml"
    study.write_text(text, encoding="utf-8", newline="\n")
    return study


def _plain_register(codes: set[int], format: Format) -> str:
    return _PLAIN_REGISTER.format(
        format=format,
        layers="\n".join(
            textwrap.fill(f"{name} = {sorted(codes.intersection(layer))}", 100, subsequent_indent="    ")
            for name, layer in LAYERS.items()
        ),
        labels="\n".join(f'{code} = "{LABELS[code]}"' for code in sorted(codes)),
    )
