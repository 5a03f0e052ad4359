import re

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from town import PERSONS, edit, edit_table, key

import tiescope
from engine.long_tables import variable_names, write_labelled

LAYERS = {"leisure": ["chess", "rowing"], "household": ["household"], "street": ["street"]}
NO_OUTCOME = """\
[persons]
file = "persons.csv"
attributes = ["side", "age"]

[networks.town]
ties = "ties.csv"
"""


def written(cli, study, *options):
    out = study.parent / "out.parquet"
    ended = cli("persons", study, "-o", out, "--overwrite", *options)
    assert ended.status == 0, ended.err
    return pd.read_parquet(out)


def refusal(cli, study, out, *options):
    before = set(study.parent.rglob("*"))
    ended = cli("persons", study, "-o", out, *options)
    assert ended.status == 2
    assert set(study.parent.rglob("*")) == before
    return ended.err


def run(study, text=None, **options):
    if text:
        study.write_text(text)
    tiescope.open(study).run(progress=False, **options)


def arcs_of(study):
    ties = pd.read_csv(study.parent / "ties.csv", dtype=str)
    return pd.concat([ties, ties.rename(columns={"source": "target", "target": "source"})])


def strength_from(dine, arcs):
    arcs = arcs.drop_duplicates(["source", "target"])
    e = dine.loc[arcs["source"]].astype(float) * dine.loc[arcs["target"]].to_numpy()
    mu = e.sub(e.mean(axis=1), axis=0) / (dine.shape[1] - 1)
    return mu.groupby("id").sum().reindex(dine.index, fill_value=0)


def test_every_column_is_what_the_inputs_and_the_tables_say(cli, finished):
    file, arcs = written(cli, finished).set_index("id"), arcs_of(finished)
    assert file.index.tolist() == [key(number) for number in range(PERSONS)]
    persons = pd.read_csv(finished.parent / "persons.csv", dtype={"id": str})
    for layer, relations in LAYERS.items():
        inside = arcs[arcs["relation"].isin(relations)].merge(persons, left_on="target", right_on="id")
        contacts = inside.assign(rows=inside["side"] == "rowing").groupby("source")
        np.testing.assert_array_equal(
            file[f"ties {layer}"], contacts.size().reindex(file.index, fill_value=0)
        )
        np.testing.assert_allclose(file[f"{layer}: mean age"], contacts["age"].mean().reindex(file.index))
        np.testing.assert_allclose(
            file[f"{layer}: share side rowing"], contacts["rows"].mean().reindex(file.index)
        )

    vectors, dine = file.filter(regex="^vector_"), file.filter(regex="^dine_")
    assert (
        vectors.isna().sum(axis=1).tolist()
        == dine.isna().sum(axis=1).tolist()
        == [0] * (PERSONS - 2) + [4, 4]
    )
    assert dine.min().min() >= 0 > vectors.min().min()
    np.testing.assert_allclose(file.filter(regex="^strength_"), strength_from(dine, arcs), atol=1e-5)

    selected = tiescope.open(finished).table("selected").iloc[0]
    oriented = file[f"strength_{selected['dimension']}"] * selected["direction"]
    np.testing.assert_array_equal(file["oriented_strength"], oriented)
    by_side = file["oriented_strength"].groupby(persons.set_index("id")["side"]).mean()
    assert by_side["chess"] > by_side["rowing"]  # chess players vote yes, the focus class


def test_all_formats_hold_the_same_in_blocks_of_any_size(cli, finished, monkeypatch):
    expected = written(cli, finished)
    monkeypatch.setattr("sessions.persons_file.BLOCK_CELLS", 4000)
    before = set(finished.parent.iterdir())
    paths = [finished.parent / f"blocks.{suffix}" for suffix in ("parquet", "csv", "sav", "dta")]
    for path in paths:
        ended = cli("persons", finished, "-o", path)
        assert "personal data. It must stay inside" in ended.out, ended.err
    assert set(finished.parent.iterdir()) == before | set(paths)

    files = [pd.read_parquet(paths[0]), pd.read_csv(paths[1], dtype={"id": str}), pd.read_stata(paths[3])]
    assert files[0].columns.tolist() == files[1].columns.tolist() == expected.columns.tolist()
    for read, path in ((pyreadstat.read_sav, paths[2]), (pyreadstat.read_dta, paths[3])):
        file, about = read(path)
        files.append(file)
        assert about.column_names_to_labels["leisure_share_side_chess"] == "leisure: share side chess"
        assert 'positive goes with more "yes" in vote' in about.column_names_to_labels["oriented_strength"]
        assert about.file_label.startswith("Personal data")
    for file in files:
        assert file["id"].tolist() == expected["id"].tolist()
        np.testing.assert_allclose(
            file.iloc[:, 1:].astype(float), expected.iloc[:, 1:].astype(float), rtol=1e-6
        )


def test_groups_of_columns_are_chosen(cli, finished):
    assert written(cli, finished, "--columns", "degree,dine").columns.tolist() == [
        "id",
        *(f"dine_{d}" for d in range(4)),
        *(f"ties {layer}" for layer in LAYERS),
    ]
    assert all(": " in name for name in written(cli, finished, "--columns", "contacts").columns[1:])


def test_only_current_results_are_used(cli, finished):
    out = finished.parent / "new.csv"
    edit(finished, "trials = 2", "trials = 3")
    assert 'explanation of "vote" is not up to date' in refusal(cli, finished, out)
    assert "vector_0" in written(cli, finished, "--columns", "vectors")
    edit(finished, "num_walks = 20", "num_walks = 21")
    assert "not up to date" in refusal(cli, finished, out, "--columns", "vectors")
    edit_table(finished.parent / "persons.csv", age=pl.lit("40"))
    assert '"read persons" is not up to date' in refusal(cli, finished, out, "--columns", "contacts")


def test_among_several_embeddings_the_explained_one_is_the_default(cli, finished):
    edit(
        finished, "dimension = 4", 'dimension = 4\nlayers = [["street"], ["leisure", "household", "street"]]'
    )
    run(finished)
    study = tiescope.open(finished)
    explained = study.table("explained")["embedding"][0]
    (other,) = set(study.table("embeddings")["embedding"]) - {explained}
    assert "(street)" in other
    assert written(cli, finished).equals(written(cli, finished, "--embedding", explained))

    file, arcs = written(cli, finished, "--embedding", other).set_index("id"), arcs_of(finished)
    assert "oriented_strength" not in file
    expected = strength_from(file.filter(regex="^dine_"), arcs[arcs["relation"] == "street"])
    np.testing.assert_allclose(file.filter(regex="^strength_"), expected, atol=1e-5)

    edit(finished, "[[embeddings]]", '[outcomes.side]\ncolumn = "side"\n\n[[embeddings]]')
    run(finished, until="network")
    assert '--outcome: "vote", "side"' in refusal(cli, finished, finished.parent / "new.csv")
    assert "oriented_strength" in written(cli, finished, "--outcome", "vote")


def test_a_study_with_no_outcome_and_a_key_of_two_columns(cli, town):
    edit_table(town.parent / "persons.csv", Kind=pl.lit("R"))
    edit_table(town.parent / "ties.csv", kind=pl.lit("R"))
    text = NO_OUTCOME.replace("attributes", 'id = ["Kind", "id"]\nattributes')
    text += 'layers = { "=A1" = ["chess"] }\n'
    run(town, text + 'source = ["kind", "source"]\ntarget = ["kind", "target"]\n')
    file = written(cli, town)
    assert file.columns[:3].tolist() == ["Kind", "id", "ties =A1"]
    assert file[["Kind", "id"]].to_numpy().tolist() == [["R", key(number)] for number in range(PERSONS)]
    assert "has no embedding" in refusal(cli, town, town.parent / "new.csv", "--columns", "dine")
    assert cli("persons", town, "-o", town.parent / "new.csv").status == 0
    assert "'=A1: mean age" in pd.read_csv(town.parent / "new.csv")


def test_without_a_table_of_persons_they_are_those_in_the_ties(cli, town):
    (town.parent / "ties.csv").write_text("source,target,relation\n007,=1+1,=A1\n007,-x,=A1\n")
    run(town, '[networks.a]\nties = "ties.csv"\n[networks.b]\nties = "ties.csv"\n')
    out = town.parent / "new.csv"
    assert '--network: "a", "b"' in refusal(cli, town, out)
    file = written(cli, town, "--network", "b")
    assert file.to_dict("list") == {"id": ["-x", "007", "=1+1"], "ties =A1": [1, 2, 1]}
    assert "as formulas" in refusal(cli, town, out, "--network", "b")

    edit(town.parent / "ties.csv", "=1+1", "8")
    run(town, '[networks.a]\nties = "ties.csv"\n')
    assert cli("persons", town, "-o", out).status == 0
    assert out.read_text() == '"id","ties =A1"\n"-x",1\n"007",2\n"8",1\n'


def test_a_key_of_statistics_netherlands_comes_in_its_two_columns(cli, town):
    (town.parent / "ties.csv").write_text("RINPERSOON,RINPERSOONRELATIE,RELATIE\n4217,000000008,301\n")
    run(town, '[networks.a]\nties = "ties.csv"\nlayout = "cbs"\n')
    assert written(cli, town).iloc[:, :2].to_dict("list") == {
        "RINPERSOONS": ["R", "R"],
        "RINPERSOON": ["000000008", "000004217"],
    }


def test_a_network_of_other_persons_gets_no_empty_columns(cli, town):
    (town.parent / "users.csv").write_text("id\nu1\nu2\nu3\n")
    (town.parent / "online.csv").write_text("source,target\nu1,u2\n")
    run(town, NO_OUTCOME + '[networks.online]\nties = "online.csv"\npersons = { file = "users.csv" }\n')
    file = written(cli, town, "--network", "online")
    assert file.to_dict("list") == {"id": ["u1", "u2", "u3"], "ties online": [1, 1, 0]}


def test_places_that_are_refused(cli, finished):
    folder = finished.parent
    for part in ("release", "checker"):
        (folder / "export" / part).mkdir(parents=True)
    for table in ("columns", "study"):
        (folder / "export" / "release" / f"{table}.csv").touch()
    (folder / "old.csv").write_text("mine")
    for out, options, words in [
        ("old.csv", [], "--overwrite"),
        ("persons.csv", ["--overwrite"], "one of the study's inputs"),
        ("export/new.csv", [], "holds an export"),
        ("export/release/new.csv", [], "holds an export"),
        ("export/checker/new.csv", [], "holds an export"),
        ("study.tiescope/sessions/new.csv", [], "in the workspace"),
        ("new.xlsx", [], '".dta"'),
        ("absent/new.csv", [], "a folder that exists"),
        ("new.csv", ["--columns", "vector"], 'did you mean "vectors"'),
        ("new.csv", ["--outcome", "votes"], 'did you mean "vote"'),
    ]:
        assert words in refusal(cli, finished, folder / out, *options)
    assert (folder / "old.csv").read_text() == "mine"


def test_a_failure_leaves_the_old_file_and_nothing_else(cli, finished, monkeypatch):
    def fail(table, path, *others):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pyreadstat, "write_dta", fail)
    (out := finished.parent / "old.dta").write_text("mine")
    before = set(finished.parent.iterdir())
    assert "No space left" in cli("persons", finished, "-o", out, "--overwrite").err
    assert (set(finished.parent.iterdir()), out.read_text()) == (before, "mine")


AWKWARD = [
    "in",
    "TO",
    "str12",
    "_n",
    "1st",
    "Één",
    "ಕನ್ನಡ",
    "a" * 40,
    "A" * 41,
    "a b",
    "a-b",
    "a_b_2",
    "é" * 200,
]


@given(st.lists(st.sampled_from(AWKWARD) | st.text("aAé1_ -", min_size=1, max_size=50), unique=True))
def test_variable_names_are_valid_and_distinct(names):
    short = variable_names(names)
    assert len({name.lower() for name in short}) == len(names)
    assert all(re.fullmatch(r"[A-Za-z](\w{0,30}[A-Za-z0-9])?", name, re.ASCII) for name in short)


def test_a_long_name_keeps_its_layer_and_its_level():
    assert variable_names(["neighbours: share parents_abroad 0"]) == ["neighbours_share_parent_abroad_0"]


@pytest.mark.parametrize(("name", "read"), [("a.sav", pyreadstat.read_sav), ("a.dta", pyreadstat.read_dta)])
def test_awkward_names_come_back_as_labels(tmp_path, name, read):
    write_labelled(tmp_path / name, pl.DataFrame(dict.fromkeys(AWKWARD, 0.5)), "", {})
    assert read(tmp_path / name)[1].column_labels == [label[:80] for label in AWKWARD]
