"""Small random populations with many cells that are too small, and a plain reader of releases."""

import csv
from itertools import combinations

import numpy as np
import polars as pl

LAYERS = {"kin": ["301", "304", "306"], "club": ["choir", "chess", "darts"], "work": ["work"]}
RARE_FAITH, RARE_TIE, FORMULA = "Zq-rare-faith", "Zq-rare-tie", "=1+1"
NETWORK = """\
preset = "quick"

[persons]
file = "persons.csv"
region = "region"
attributes = ["faith", "children", "income"]

[networks.hamlets]
ties = "ties.csv"
layers = { kin = [301, 304, 306], club = ["choir", "chess", "darts"] }

[regions]
file = "regions.csv"
x = "x"
y = "y"
variables = ["rain"]
pair_count_over = 0

[connectivity]
bins = 3

[communities]
runs = 5
"""
OUTCOME = """
[survey]
file = "survey.csv"

[outcomes.vote]
column = "vote"
focus = "yes"
covariates = ["faith", "income", "smokes"]

[[embeddings]]
dimension = 4
num_walks = 5

[prediction]
estimators = ["linear"]
trials = 1
folds = 3
inner_folds = 2
"""


def key(number):
    return f"{842_000 + number:09}"


def write_hamlets(folder, seed, *, outcome=True):
    """Regions, levels and relations are of very unequal sizes, and one person has a great many ties."""
    rng = np.random.default_rng(seed)
    count, regions = int(rng.integers(260, 340)), int(rng.integers(5, 9))
    homes = rng.choice(regions, count, p=rng.dirichlet(np.full(regions, 2.0)))
    homes[:regions] = range(regions)
    faith = rng.choice(["north", "south", FORMULA, "west", ""], count, p=[0.4, 0.3, 0.15, 0.09, 0.06]).astype(
        object
    )
    faith[rng.choice(count, rng.integers(1, 3), replace=False)] = RARE_FAITH
    income = rng.lognormal(3, 0.5, count).round(1)
    income[rng.choice(count, rng.integers(1, 25), replace=False)] = np.nan
    persons = {
        "id": [key(n) for n in range(count)],
        "region": [f"R{home}" for home in homes],
        "faith": list(faith),
    }
    persons |= {"children": rng.poisson(1.2, count), "income": income}
    pl.DataFrame(persons, nan_to_null=True).write_csv(folder / "persons.csv", quote_style="never")

    # No two persons have two relations, but for the mirrored ones: so every total is an exact sum.
    pairs = np.array(list(combinations(range(1, count - int(rng.integers(0, 15))), 2)))
    chance = 1 / (1 + np.abs(homes[pairs[:, 0]] - homes[pairs[:, 1]])) ** 2
    sizes = {"work": 2000, "choir": 700, "chess": rng.integers(2, 60), "301": rng.integers(3, 150)}
    sizes |= {"306": 300, "neighbour": 100, "friend": 400, RARE_TIE: rng.integers(0, 2)}
    relations = rng.permutation(np.repeat(list(sizes), list(sizes.values())))
    drawn = pairs[rng.choice(len(pairs), len(relations), replace=False, p=chance / chance.sum())]
    ties = [(a, b, relation) for (a, b), relation in zip(drawn, relations, strict=True)]
    ties += [(b, a, "304") for a, b, relation in ties if relation == "301"]
    ties += [(0, other, "darts") for other in rng.choice(np.arange(1, 200), 30, replace=False)]
    rows = [(key(a), key(b), str(relation)) for a, b, relation in ties]
    pl.DataFrame(rows, ["source", "target", "relation"], orient="row").write_csv(folder / "ties.csv")

    places = {"id": [f"R{region}" for region in range(regions)], "rain": rng.random(regions)}
    places |= {"x": np.arange(regions) * 9000.0, "y": rng.random(regions) * 9000}
    pl.DataFrame(places).write_csv(folder / "regions.csv")
    asked = np.sort(rng.choice(count, int(count * 0.8), replace=False))
    vote = np.where(rng.random(len(asked)) < 0.2 + 0.6 * homes[asked] / regions, "yes", "no")
    survey = {
        "id": [key(n) for n in asked],
        "vote": vote,
        "smokes": (rng.random(len(asked)) < 0.3).astype(int),
    }
    pl.DataFrame(survey).write_csv(folder / "survey.csv")
    (folder / "study.toml").write_text(NETWORK + OUTCOME * outcome)
    return folder / "study.toml"


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".txt" else ","))


def released(request, table, folder="release"):
    """Return a table's rows as text, with None for a cell that is empty or redacted."""
    paths = sorted(path for path in (request / folder).iterdir() if path.stem.split("-part")[0] == table)
    assert paths, f"{table} is not in the request"
    rows = [row for path in paths for row in read_rows(path)]
    return [
        {name: None if text in ("", "[REDACTED]") else text for name, text in row.items()} for row in rows
    ]
