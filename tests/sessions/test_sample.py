"""The whole pipeline finds what was planted in the sample, and nothing where nothing was."""

import tomllib

import pytest
from town import edit

import tiescope
from sessions.demo import copy_demo


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = copy_demo(tmp_path_factory.mktemp("sample") / "demo")
    edit(study, "repeats = 5", "repeats = 1")
    return study


def variant(study, name, old, new):
    """The studies share one workspace, so that what they have in common is computed once."""
    (path := study.with_name(f"{name}.toml")).write_bytes(study.read_bytes())
    edit(path, old, new)
    return tiescope.open(path, study.with_name("workspace"))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_university_and_vocational_ties_lie_at_opposite_ends(study, seed):
    opened = variant(study, "seeded", "seed = 1", f"seed = {seed}")
    opened.run("utility", progress=False)
    tables = opened.results()
    (selected,) = tables.rows("selected")
    utility = tables.rows("utility", dimension=selected["dimension"])
    order = [row["relation"] for row in sorted(utility, key=lambda row: row["mean"] * selected["direction"])]
    assert (order[0], order[-1]) == ("506", "504")
    assert selected["outranks_shuffled"]
    assert (
        "As an addition, embeddings beat the covariates, and also covariates with the municipality."
        in opened.findings()
    )


@pytest.mark.parametrize("noise", ["noise", "household_noise"])
def test_noise_scores_at_chance_and_is_not_explained(study, noise):
    opened = variant(
        study, noise, 'column = "vote"\nfocus = "populist"', f'column = "{noise}"\nfocus = "yes"'
    )
    opened.run("predict", progress=False)
    means = opened.table("scores").groupby(["feature_set", "estimator", "dine"], dropna=False)["score"].mean()
    assert means.between(0.45, 0.55).all()
    sentences = [sentence for sentence in opened.findings() if "chance" in sentence or "beat" in sentence]
    assert sentences[0].startswith("Nothing held")
    assert sentences[1].startswith("There is nothing to explain")
    assert all("no better than chance" in sentence for sentence in sentences)


def test_the_online_network_reaches_farther_and_only_dsci_finds_the_belt(study):
    opened = tiescope.open(study, study.with_name("workspace"))
    opened.run(only=["decay", "communities"], progress=False)
    exponents = opened.table("decay").set_index("network")["exponent"]
    assert exponents["register"] + 0.3 < exponents["online"] < 0
    belt = set(tomllib.loads(study.with_name("truths.toml").read_text())["regions"]["belt"])
    members = opened.table("communities").groupby(["network", "weighting", "community"])["region"].agg(set)
    overlap = (
        members.map(lambda found: len(found & belt) / len(found | belt))
        .groupby(["network", "weighting"])
        .max()
    )
    assert overlap[:, "dsci"].tolist() == [1, 1]
    assert overlap[:, "count"].max() < 0.4


def test_the_command_writes_a_country_whose_study_runs(tmp_path, cli):
    ended = cli("sample", tmp_path / "small", "--persons", 2000, "--format", "csv", "--seed", 4)
    assert "register has 2,000 persons" in cli("run", ended.out.strip(), "--until", "network").out
