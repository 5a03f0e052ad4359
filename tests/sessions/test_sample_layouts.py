"""The made-up country in the files of Statistics Netherlands, and the embedding study's set-up."""

from dataclasses import fields

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from town import edit

import tiescope
from sessions.setup import machine

OUTCOME = """
[outcomes.vote]
column = "vote"
focus = "populist"
covariates = [
    "age", "gender", "education", "parents_abroad", "income_percentile", "trust", "social_trust", "happiness",
]
"""
LIGHT = """
[[embeddings]]
dimension = 4
num_walks = 2
epochs = 1

[prediction]
estimators = ["linear"]
trials = 1
folds = 2
inner_folds = 2

[communities]
runs = 5
"""
OF_THE_FILES = {"inputs"}
CHOSEN_BY_HAND = {"regions", "region_correlations"}
"""`new` cannot know which statistics of the regions the sample's study chooses."""


def results(study, added, workspace):
    study.write_text(study.read_text(encoding="utf-8").replace("repeats = 5", "repeats = 1") + added, "utf-8")
    opened = tiescope.open(study, workspace)
    opened.run(progress=False)
    return opened.results()


def test_the_files_of_cbs_give_the_tables_of_the_plain_sample(cli, tmp_path):
    for layout in ("plain", "cbs"):
        assert cli("sample", tmp_path / layout, "--persons", 1000, "--layout", layout).status == 0
    with pytest.raises(UnicodeDecodeError):
        (tmp_path / "cbs/regions.csv").read_text(encoding="utf-8")
    ended = cli("new", tmp_path / "cbs", "-o", tmp_path / "new.toml")
    assert ended.status == 0, ended.err
    assert "not used" not in ended.out
    # Results are kept by what made them, so one workspace spares the training wherever the inputs agree.
    plain = results(tmp_path / "plain/study.toml", LIGHT, workspace := tmp_path / "workspace")
    assert {"scores", "utility", "strength", "similarity", "attrition"} <= set(plain.names)
    for study, added, differing in (
        (tmp_path / "cbs/study.toml", LIGHT, OF_THE_FILES),
        (tmp_path / "new.toml", OUTCOME + LIGHT, OF_THE_FILES | CHOSEN_BY_HAND),
    ):
        tables = results(study, added, workspace)
        assert tables.names == plain.names
        for name in sorted(set(plain.names) - differing):
            assert_frame_equal(tables[name], plain[name], check_row_order=False, check_exact=True)


@pytest.fixture
def paper(cli, tmp_path):
    assert cli("sample", tmp_path, "--persons", 1500, "--layout", "paper").status == 0
    return tmp_path / "study.toml"


def test_the_embedding_study_is_checked_and_runs(cli, paper, monkeypatch):
    speeds = machine.Speeds(*(1e-6 for _ in fields(machine.Speeds)))
    monkeypatch.setattr(machine, "measure_speeds", lambda cores: speeds)
    ended = cli("check", paper)
    assert ended.status == 0, ended.err
    assert "Note:" not in ended.err
    assert ended.out.startswith("171 embeddings:")
    listed = ended.out.split("171 embeddings:\n")[1].split("\n\n")[0].splitlines()
    assert len(set(listed)) == 171
    assert [sum(method in name for name in listed) for method in ("DeepWalk", "LINE", " 2020")] == [
        162,
        9,
        57,
    ]

    edit(paper, 'preset = "paper"', 'preset = "quick"')
    tables = results(paper, LIGHT.replace("epochs = 1", 'epochs = 1\nnetworks = ["2020"]'), None)
    assert tables["networks"]["ties"].n_unique() == 3
    classes = tables["classes"].group_by("outcome").agg("class")
    assert {name: len(found) for name, found in classes.rows()} == {"populist": 4, "general": 19}
    assert dict(tables["scores"].select("outcome", "metric").rows()) == {
        "populist": "macro_auc",
        "general": "weighted_auc",
        "trust": "r2",
    }
    asked, linked = tables.about("linkage", outcome="trust")["persons"].head(2)
    assert 1 - linked / asked == pytest.approx(0.139, abs=0.03)
    means = dict(tables.about("sample_numbers", outcome="trust").select("variable", "mean").rows())
    assert 9.6 < means["log_purchasing_power"] < 11
    assert abs(means["purchasing_power_change"]) < 3
    assert tables["covariates"].filter(pl.col("kind") == "category")[
        "covariate"
    ].unique().sort().to_list() == [
        "education",
        "gender",
        "parents_abroad",
    ]
