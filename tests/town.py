"""A small study with a planted truth, and the command line run on it."""

import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

PERSONS = 400
STUDY = """\
preset = "quick"

[persons]
file = "persons.csv"
household = "home"
region = "district"
attributes = ["side", "age"]

[networks.town]
ties = "ties.csv"
layers = { leisure = ["chess", "rowing"] }

[survey]
file = "survey.csv"

[outcomes.vote]
column = "vote"
focus = "yes"
covariates = ["age", "mood"]

[[embeddings]]
dimension = 4
num_walks = 20

[prediction]
estimators = ["linear"]
trials = 2
"""


def key(number):
    return f"{731_000 + number:09}"


def write_town(folder):
    """Chess players mostly vote yes and rowers no. Only the ties and `side` tell who is which."""
    rng = np.random.default_rng(0)
    numbers = np.arange(PERSONS)
    plays_chess = numbers < PERSONS // 2
    ids = [key(number) for number in numbers]
    persons = {"id": ids, "home": [f"h{key(n // 2)}" for n in numbers], "district": numbers // 2 % 4}
    persons |= {"side": np.where(plays_chess, "chess", "rowing"), "age": rng.integers(18, 90, PERSONS)}
    pl.DataFrame(persons).write_csv(folder / "persons.csv")
    ties = [(key(n), key(n + 1), "household") for n in range(0, PERSONS - 2, 2)]
    ties += [
        (key(a), key(b), "chess" if plays_chess[a] else "rowing")
        for a, b in combinations(range(PERSONS - 2), 2)
        if plays_chess[a] == plays_chess[b] and rng.random() < 0.04
    ]
    ties += [(key(a), key(a + 200), "street") for a in range(0, 190, 3)]
    pl.DataFrame(ties, ["source", "target", "relation"], orient="row").write_csv(folder / "ties.csv")
    vote = np.where(rng.random(PERSONS) < np.where(plays_chess, 0.85, 0.15), "yes", "no")
    survey = pl.DataFrame({"id": ids, "vote": vote, "mood": rng.normal(size=PERSONS).round(2)})
    survey = survey.with_columns(vote=pl.when(pl.int_range(PERSONS) % 40 > 0).then("vote"))
    pl.concat([survey, survey.head(1).with_columns(id=pl.lit(key(999)))]).write_csv(folder / "survey.csv")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def edit_table(path, *columns, **named):
    pl.read_csv(path, infer_schema=False).with_columns(*columns, **named).write_csv(path)


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)


def in_new_process(*arguments, cwd=None, python=sys.executable, **environment):
    command = [python, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, cwd=cwd, env=os.environ | environment, check=False)
    return Ended(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


def read_events(session):
    """Return a session's events, without a line that is still being written."""
    (journal,) = session.glob("journal-*.jsonl")
    return [json.loads(line) for line in journal.read_bytes().split(b"\n")[:-1]]


def everything_under(folder: Path):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
