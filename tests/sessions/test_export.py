import hashlib
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from hamlets import FORMULA, released, write_hamlets
from polars.testing import assert_frame_equal
from town import edit, edit_table, everything_under, key

import tiescope
from engine.disclosure.rules import Rules
from sessions.exports import writing
from sessions.exports.checks.catalogue import CHECKS
from sessions.exports.declarations import DECLARED, HELD
from sessions.exports.exporting import export
from sessions.exports.release import read_release
from sessions.exports.sheet import Sheet
from sessions.spreadsheets import as_text, as_written
from sessions.tables import DESCRIPTIONS


def preview(cli, study, *more):
    ended = cli("export", study, "--preview", "--json", *more)
    assert ended.status == 0, ended.err
    return {checked["table"]: checked for checked in json.loads(ended.out)}


def exported(cli, study, *more, name="request"):
    ended = cli("export", study, "-o", study.parent / name, *more)
    assert ended.status == 0, ended.err
    return read_release(study.parent / name)


def write_survey(folder, **columns):
    """A study without a network, whose one outcome is `vote`, that has run."""
    rows = pl.DataFrame(columns)
    rows.with_columns(id=pl.Series(map(key, range(rows.height)))).write_csv(folder / "persons.csv")
    covariates = json.dumps([name for name in columns if name != "vote"])
    (folder / "study.toml").write_text(
        '[persons]\nfile = "persons.csv"\n[outcomes.vote]\ncolumn = "vote"\nfocus = "yes"\n'
        f"covariates = {covariates}\n"
        '[prediction]\nestimators = ["linear"]\ntrials = 1\nfolds = 3\ninner_folds = 2\n'
    )
    tiescope.open(folder / "study.toml").run(progress=False)
    return folder / "study.toml"


def test_every_table_is_declared_or_held_with_its_reason():
    assert sorted([*DECLARED, *HELD]) == sorted(DESCRIPTIONS)
    assert CHECKS.keys() == DECLARED.keys()


def test_a_column_that_is_not_declared_or_not_checked_does_not_leave():
    rows = pl.DataFrame({"outcome": "vote", "stage": "linked", "persons": 50, "oldest": 104})
    sheet = Sheet("linkage", rows, Rules())
    with pytest.raises(KeyError):
        sheet.released()
    sheet.hide("persons", pl.DataFrame({"stage": "another", "persons": 50}), "stage")
    assert sheet.released()[0].rows() == [("vote", "linked", None)]
    assert sheet.undeclared == ["oldest"]


def test_a_request_has_its_parts_and_leaves_the_study_as_it_was(cli, finished):
    study, folder = tiescope.open(finished), finished.parent / "request"
    sessions = everything_under(study.workspace / "sessions")
    checked = preview(cli, finished)
    assert not (study.workspace / "exports").exists()
    ended = cli("export", finished, "-o", folder)
    assert "count the persons" not in ended.err
    assert everything_under(study.workspace / "sessions") == sessions
    assert study.run(progress=False).computed == []

    assert {name for name in checked if checked[name]["status"] == "held"} <= HELD.keys()
    assert "want of a declared rule" not in json.dumps(checked)
    assert sorted(path.name for path in folder.iterdir()) == [
        "SHA256SUMS.txt",
        "checker",
        "release",
        "release.zip",
    ]
    files = {path.name: path.read_bytes() for path in (folder / "release").iterdir()}
    assert files.keys() == {
        "README.txt",
        *(f"{name}.csv" for name in {*checked, "columns", "study"} - HELD.keys()),
    }
    with zipfile.ZipFile(folder / "release.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files
    sums = dict(line.split()[::-1] for line in (folder / "SHA256SUMS.txt").read_text().splitlines()[1:])
    assert sums == {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in sums}
    assert len(sums) == len(files) + 1

    text, told = (
        everything_under(folder / "release") + everything_under(folder / "checker"),
        ended.out.encode(),
    )
    assert not any(key(number).encode() in text + told for number in range(400))
    assert str(finished.parent).encode() not in text
    assert b"safe" not in text + told
    assert b"secondary" not in b"".join(files.values())
    tables = read_release(folder)
    for table, column in tables["columns"].select("table", "column").rows():
        assert f"\n  {column} " in files["README.txt"].decode().split(f"\n{table}: ")[1]
    assert ("prediction", "inner_folds", "3") in tables["study"].rows()
    for name in ("scores", "verdicts", "classes", "importance"):
        assert_frame_equal(tables[name], study.results()[name], check_dtypes=False)
    stored = study.results()["shap_deciles"].filter(
        pl.col("mean_shap").abs().sum().over("feature", "feature_set", "dine") > 0
    )
    assert tables["shap_deciles"]["mean_shap"].to_numpy() == pytest.approx(stored["mean_shap"].to_numpy())
    assert tables["utility"]["dimension"].unique().to_list() == tables["selected"]["dimension"].to_list()
    assert tables["utility"]["mean"].count() == 4
    assert exported(cli, finished, name="again").keys() == tables.keys()
    assert {
        path.name: path.read_bytes() for path in (finished.parent / "again" / "release").iterdir()
    } == files


def test_each_set_of_rules_has_its_own_files(cli, finished):
    edit(finished, 'preset = "quick"', 'preset = "quick"\n[export]\nrules = "opensafely"\nmost_rows = 2500')
    tables, folder = exported(cli, finished), finished.parent / "request"
    assert (folder / "release" / "predictive_check-part3.csv").exists()
    assert max(path.read_text().count("\n") for path in (folder / "release").iterdir()) == 2501
    assert tables["predictive_check"].height == tiescope.open(finished).results()["predictive_check"].height
    assert "[REDACTED]" in (folder / "release" / "networks.csv").read_text()
    assert "most_rows = 2500 (usually 5000)" in (folder / "release" / "README.txt").read_text()
    for name, declared in DECLARED.items():
        for column in declared.counts if name in tables else ():
            assert (tables[name][column] % 5).sum() == 0
    levels = tables["sample_levels"]
    assert levels["share"].to_list() == (levels["persons"] / levels["persons"].sum()).to_list()

    danish = exported(cli, finished, "--rules", "denmark", "--table", "scores", name="danish")
    assert sorted(path.name for path in (finished.parent / "danish" / "release").iterdir()) == [
        *("README.txt", "columns.txt", "scores.txt", "study.txt")
    ]
    assert danish["scores"]["score"].equals(tables["scores"]["score"])

    exported(cli, finished, "--rules", "acro", "--table", "classes", name="acro")
    folder = finished.parent / "acro" / "release"
    results = json.loads((folder / "results.json").read_text())["results"]
    assert (results["classes"]["status"], results["classes"]["files"][0]["name"]) == ("pass", "classes.csv")
    assert {path.name: path.read_text() for path in (folder / "checksums").iterdir()} == {
        f"{path.name}.txt": hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.*")
    }


def test_refusals_write_nothing(cli, finished, monkeypatch):
    folder = finished.parent / "request"
    (taken := finished.parent / "taken").mkdir()
    (taken / "notes.txt").write_text("mine")
    for arguments, problem in [
        ((), "needs a folder"),
        (("-o", taken), "overwrites nothing"),
        (("-o", folder, "--rules", "cbz"), 'did you mean "cbs"'),
        (("-o", folder, "--table", "score"), 'did you mean "scores"'),
        (("-o", folder, "--table", "utility_histogram"), "lowest and highest"),
    ]:
        ended = cli("export", finished, *arguments)
        assert (ended.status, problem in ended.err) == (2, True), ended.err

    def full_disk(path):
        if path.name == "cells.parquet":
            raise OSError(28, "No space left on device")

    before = set(finished.parent.iterdir())
    monkeypatch.setattr(writing, "flush", full_disk)
    assert "No space left" in cli("export", finished, "-o", folder, "--table", "classes").err
    assert set(finished.parent.iterdir()) == before
    assert everything_under(finished.parent / "study.tiescope" / "exports") == b""
    assert (taken / "notes.txt").read_text() == "mine"


def test_stale_tables_are_never_exported(cli, finished):
    edit(finished, "trials = 2", "trials = 3")
    assert (
        "changed since the last run"
        in cli("export", finished, "-o", finished.parent / "a", "--table", "scores").err
    )
    tables = exported(cli, finished)
    assert "classes" in tables
    assert not tables.keys() & {"scores", "importance", "utility", "strength"}
    edit_table(finished.parent / "ties.csv", relation=pl.lit("one"))
    assert preview(cli, finished)["relations"]["status"] == "held"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hidden_cell_cannot_be_read_from_what_is_left(cli, tmp_path, sign):
    study = write_survey(
        tmp_path,
        vote=["yes", "no"] * 50,
        group=["few"] * 4 + ["some"] * 31 + ["most"] * 65,
        balance=[-30 * sign] + [sign] * 11 + [None] * 88,
    )
    tables = exported(cli, study)
    assert tables["outcomes"]["persons"].item() == 100
    assert tables["sample_levels"].filter(variable="group").select("level", "persons", "share").rows() == [
        ("most", 65, 0.65),
        ("(hidden)", None, None),
    ]
    assert tables["sample_numbers"].select("persons", "mean", "sd").rows() == [(12, None, None)]
    assert b"=few" not in everything_under(tmp_path / "request" / "release")
    assert "group=some" not in tables["shap_deciles"]["feature"]
    levels = {
        row["level"]: row["hidden_by"]
        for row in released(tmp_path / "request", "sample_levels", "checker")[::2]
    }
    assert (levels["few"], levels["some"], levels["most"]) == ("count", "secondary", None)
    [mean] = [
        row for row in released(tmp_path / "request", "sample_numbers", "checker") if row["largest_share"]
    ]
    assert (float(mean["largest_share"]), mean["hidden_by"]) == (pytest.approx(30 / 41), "dominance")


def test_small_folds_give_their_mean_and_a_small_sample_fewer_groups(cli, tmp_path):
    age = np.random.default_rng(0).normal(size=60)
    study = write_survey(tmp_path, vote=["yes", "no", "no"] * 20, age=age, smokes=[0] * 55 + [1] * 5)
    tables, stored = exported(cli, study), tiescope.open(study).results()["scores"]
    assert tables["scores"].select("fold", "score", "persons").rows() == [
        (None, pytest.approx(stored["score"].mean()), 60)
    ]
    assert tables["predictive_check"].is_empty()
    assert tables["shap_deciles"].select("feature", "persons").rows() == [("age", 10)] * 6
    assert tables["sample_numbers"]["mean"].to_list() == [pytest.approx(age.mean()), None]

    study.write_text(study.read_text() + "[export]\nmin_freedom = 38\n")
    assert "38 degrees of freedom" in preview(cli, study)["verdicts"]["reasons"][0]
    edit(study, "38", "37")
    assert preview(cli, study)["verdicts"]["status"] == "passes"
    edit(study, "min_freedom = 37", "min_persons = 21")
    tables = exported(cli, study, name="strict")
    assert tables["scores"]["score"].count() == tables["importance"]["importance"].count() == 0
    assert b"yes" not in (tmp_path / "strict" / "release" / "outcomes.csv").read_bytes()


def test_a_later_request_is_compared_with_the_earlier(cli, tmp_path):
    study = write_survey(tmp_path, vote=["yes", "no"] * 100, age=np.arange(200.0))
    assert exported(cli, study, name="first")["scores"]["score"].count() == 3
    edit(study, "[outcomes.vote]", 'where = "age > 2 and id != 731077"\n[outcomes.renamed]')
    cli("run", study)
    ended = cli("export", study, "-o", tmp_path / "second")
    assert "request 0001" in ended.out
    tables = read_release(tmp_path / "second")
    for name, column in [
        ("scores", "score"),
        ("classes", "persons"),
        ("outcomes", "persons"),
        ("sample_numbers", "mean"),
    ]:
        assert tables[name][column].count() == 0
    assert b"731077" not in everything_under(tmp_path / "second")
    edit(study, "age > 2", "age > 40")
    cli("run", study)
    assert exported(cli, study, name="third")["classes"]["persons"].to_list() == [79, 79]


def test_persons_without_a_vector_do_not_show_by_subtraction(cli, tmp_path):
    study = write_hamlets(tmp_path, 3)
    keys = pl.read_csv(tmp_path / "persons.csv", infer_schema=False)["id"][4:]
    vectors = pl.DataFrame(np.random.default_rng(0).normal(size=(len(keys), 3)), ["d0", "d1", "d2"])
    vectors.with_columns(keys).write_csv(tmp_path / "vectors.csv")
    edit(study, "dimension = 4\nnum_walks = 5", 'file = "vectors.csv"')
    study.write_text(study.read_text() + "[explain]\nrepeats = 2\nsecond_best = true\n")
    cli("run", study)
    assert "want of a declared rule" not in json.dumps(preview(cli, study))
    tables = exported(cli, study)
    work = tables["utility"].filter(relation="work", outcome="vote")
    assert (work["ties"].item(), work["mean"].count()) == (None, 1)
    assert tables["stability"].filter(name="work").select(pl.count("count", "mean")).row(0) == (0, 1)
    assert tables["embeddings"]["persons"].item() is None
    assert tables["strength"].filter(level="north")["mean"].count() == 2
    assert tables["strength_correlations"]["persons"].count() == 0
    stored = tiescope.open(study).results()["region_strength"]
    both = tables["region_strength"].drop_nulls("q").join(stored, on=["outcome", "dimension", "region"])
    assert both.height > 5
    assert both["q"].equals(both["q_right"].alias("q"))


def test_flows_leave_only_when_public(cli, tmp_path):
    study = write_hamlets(tmp_path, 0, outcome=False)
    edit_table(tmp_path / "regions.csv", people=500)
    (tmp_path / "moves.csv").write_text("source,target,count\nR0,R1,3\nR1,R2,40\nR0,R2,25\n")
    study.write_text(study.read_text() + '[networks.moves]\nflows = "moves.csv"\npopulation = "people"\n')
    cli("run", study)
    assert "public = true" in " ".join(preview(cli, study)["connectivity"]["reasons"])
    for name, rows in exported(cli, study).items():
        assert name == "study" or not any("moves" in column for column in rows.select(pl.col(pl.String)))
    study.write_text(study.read_text() + "public = true\n")
    pairs = export(tiescope.open(study), tmp_path / "public", tables=["connectivity"])
    assert '"moves" are not checked' in pairs.advice[0]
    assert '"moves" are not checked' in (pairs.folder / "release" / "README.txt").read_text()
    assert read_release(pairs.folder)["connectivity"].filter(network="moves")["count"].to_list() == [
        3,
        25,
        40,
    ]


def test_labels_stay_text_in_a_spreadsheet_and_come_back_as_written(cli, tmp_path):
    labels = pl.DataFrame(
        {"label": [FORMULA, "@x", " +a", "'=b", "-2", "-", "it's", "'quoted'", "<b>", None]}
    )
    guarded = labels.select(as_text(pl.col("label")))
    assert guarded["label"].to_list()[:6] == ["'=1+1", "'@x", "' +a", "''=b", "-2", "-"]
    assert guarded.select(as_written(pl.col("label"))).equals(labels)
    study = write_survey(tmp_path, vote=["yes", "no"] * 45, **{"@home": [FORMULA, "<b>", 'a,"b"'] * 30})
    assert {FORMULA, "<b>", 'a,"b"'} < set(
        exported(cli, study, "--rules", "opensafely")["sample_levels"]["level"]
    )
    for folder in ("release", "checker"):
        for path in (tmp_path / "request" / folder).glob("*.csv"):
            rows = released(tmp_path / "request", path.stem.split("-part")[0], folder)
            assert not any(text[0] in "=@" for row in rows for text in row.values() if text)
