"""What the checks make of the sample's planted truths. They take minutes, so they run with --long only."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tomlkit

import tiescope

SAMPLE = Path(__file__).parents[2] / "sample_data"
TRUTHS = tomllib.loads((SAMPLE / "truths.toml").read_text(encoding="utf-8"))["vote"]


@pytest.fixture
def sample(tmp_path, long):
    """Return a function that runs the sample with some sections replaced."""
    if not long:
        pytest.skip("a slow check; run it with --long")
    path = shutil.copytree(SAMPLE, tmp_path / "sample") / "study.toml"

    def run(until, **sections):
        path.write_text(
            tomlkit.dumps(tomllib.loads(path.read_text(encoding="utf-8")) | sections), encoding="utf-8"
        )
        (study := tiescope.open(path)).run(until, progress=False)
        return study

    run.folder = path.parent
    return run


def test_the_school_pattern_is_stable_and_the_unrelated_layer_is_not(sample):
    tables = sample("utility", explain={"repeats": 5}).results()
    rows = {row["name"]: row for row in tables.rows("stability", kind="relation")}
    fewer, more = (rows[str(TRUTHS[side])] for side in ("fewer_populist", "more_populist"))
    print({name: round(row["size"], 2) for name, row in rows.items() if row["stable"]}, fewer["threshold"])
    assert (fewer["stable"], more["stable"]) == (True, True)
    assert fewer["highest"] < 0 < more["lowest"]
    unrelated = tables.about("relations", layer=TRUTHS["unrelated_layer"])["relation"]
    assert [rows[name]["stable"] for name in unrelated] == [False, False]


def test_the_planted_layers_rank_first(sample):
    ranking = sample(
        "predict", embeddings=[{"layers": "each alone"}], prediction={"estimators": "linear"}
    ).results()
    alone = ranking.about("layer_ranking", design="alone")
    assert (
        set(alone["layers"][:2])
        == set(alone.filter(verdict="better")["layers"])
        == set(TRUTHS["planted_layers"])
    )


def test_few_of_twenty_noise_outcomes_get_a_claim(sample):
    """Half of them are tossed for each person, and half for each household."""
    survey, persons = (
        pl.read_csv(sample.folder / name, infer_schema=False) for name in ("survey.csv", "persons.csv")
    )
    homes = (
        survey.join(persons, on="id", how="left", maintain_order="left")["household"]
        .fill_null("")
        .rank("dense")
        - 1
    )
    random = np.random.default_rng(0)
    noise = {
        f"noise{n}": random.integers(2, size=survey.height)[homes if n % 2 else slice(None)]
        for n in range(20)
    }
    survey.with_columns(**noise).write_csv(sample.folder / "survey.csv")
    outcomes = {name: {"column": name, "covariates": ["age", "gender", "education"]} for name in noise}
    prediction = {"estimators": "linear", "baselines": ["region", "degree", "neighbours"]}
    findings = sample("predict", outcomes=outcomes, prediction=prediction).findings()
    claims = [sentence for sentence in findings if sentence.startswith("What held")]
    print(claims)
    assert len(claims) <= 2
    assert len(claims) + sum(sentence.startswith("Nothing held") for sentence in findings) == 20
