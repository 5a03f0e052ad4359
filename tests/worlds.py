"""One made-up population with three outcomes, each of which follows another thing that a network knows."""

import numpy as np
import polars as pl
from scipy import sparse

PERSONS, REGIONS, TRAITS = 2400, 12, 6
RIGHT_RUNG = {"place": "region", "contacts": "neighbours", "trait": "embeddings"}
STUDY = """\
preset = "quick"
seed = {seed}

[persons]
file = "persons.csv"
region = "region"
attributes = ["schooling", "age"]

[networks.country]
ties = "ties.csv"

[[embeddings]]
dimension = 24

[prediction]
estimators = "linear"
baselines = ["region", "degree", "neighbours"]
"""
OUTCOME = '[outcomes.{name}]\ncolumn = "{name}"\nfocus = 1\ncovariates = ["schooling", "age"]\n'


def write_worlds(folder, seed):
    """People know their region's people and those who share a trait that no file holds."""
    random = np.random.default_rng(seed)
    region, trait = random.integers(REGIONS, size=PERSONS), random.integers(TRAITS, size=PERSONS)
    schooled, age = random.random(PERSONS) < 0.4, random.normal(size=PERSONS)
    ties = []
    for relation, group in (("street", region), ("club", trait)):
        for members in (np.flatnonzero(group == value) for value in np.unique(group)):
            ends = random.choice(members, (2, 3 * len(members)))
            ties.append(pl.DataFrame({"source": ends[0], "target": ends[1], "relation": relation}))
    ties = pl.concat(ties).filter(pl.col("source") != pl.col("target"))
    tied = sparse.coo_array((np.ones(ties.height), (ties["source"], ties["target"])), (PERSONS, PERSONS))
    tied = (tied + tied.T) > 0
    causes = {
        "place": random.normal(size=REGIONS)[region],
        "contacts": tied @ schooled.astype(float) / np.maximum(tied.sum(axis=1), 1),
        "trait": random.normal(size=TRAITS)[trait],
    }
    outcomes = {
        name: ((cause - cause.mean()) / cause.std() + 0.5 * age > random.logistic(size=PERSONS)).astype(int)
        for name, cause in causes.items()
    }
    persons = {
        "id": range(PERSONS),
        "region": region,
        "schooling": np.where(schooled, "long", "short"),
        "age": age,
    }
    pl.DataFrame(persons | outcomes).write_csv(folder / "persons.csv")
    ties.write_csv(folder / "ties.csv")
    (folder / "study.toml").write_text(
        STUDY.format(seed=seed) + "".join(OUTCOME.format(name=name) for name in causes)
    )
    return folder / "study.toml"
