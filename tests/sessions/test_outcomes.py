"""Who is analysed, with which classes and in which folds."""

import numpy as np
import polars as pl
import pytest
from town import edit, edit_table, key

import tiescope


def prepared(study):
    opened = tiescope.open(study)
    opened.run("network", progress=False)
    return opened


def rows(study, name, *columns):
    return list(study.table(name)[list(columns)].itertuples(index=False, name=None))


def covariates_only(folder, answers, households):
    table = {"id": [key(n) for n in range(len(answers))], "y": answers, "home": households}
    pl.DataFrame(table).with_columns(x=pl.int_range(pl.len()) % 17).write_csv(folder / "survey.csv")
    (folder / "study.toml").write_text(
        'preset = "quick"\n[survey]\nfile = "survey.csv"\nhousehold = "home"\n'
        f'[outcomes.y]\ncolumn = "y"\nfocus = {answers[-1]}\ncovariates = ["x"]\n[prediction]\ntrials = 2\n'
    )
    return folder / "study.toml"


def stored_folds(study):
    newest = max(study.parent.rglob("folds.npy"), key=lambda path: path.stat().st_mtime_ns)
    return np.load(newest)


def test_every_join_and_filter_is_counted(town):
    study = prepared(town)
    assert rows(study, "linkage", "stage", "persons") == [
        ("in the survey", 401),
        ("found in the table of persons", 400),
        ("with an outcome", 390),
    ]
    assert rows(study, "networks", "persons", "isolated", "unlisted") == [(400, 2, 0)]
    assert rows(study, "coverage", "persons", "with_ties") == [(390, 388)]


def test_a_link_file_leads_from_the_survey_to_the_register(town):
    expected = prepared(town).table("classes")
    links = pl.read_csv(town.with_name("survey.csv"), infer_schema=False).select(
        rin="id", panel="r" + pl.col("id")
    )
    links.with_columns(pl.col("rin").replace(key(999), " ")).reverse().write_csv(town.with_name("link.csv"))
    edit_table(town.with_name("survey.csv"), id="r" + pl.col("id"))
    edit(town, '"survey.csv"', '"survey.csv"\nlink = { file = "link.csv", survey = "panel", person = "rin" }')
    study = prepared(town)
    assert study.table("classes").equals(expected)
    assert rows(study, "linkage", "stage", "persons")[:2] == [
        ("in the survey", 401),
        ("with a person key", 400),
    ]


def test_answers_are_excluded_recoded_named_and_pooled(town):
    answers = (
        ["PVV"] * 60
        + ["BBB"] * 40
        + ["D66"] * 150
        + [None] * 50
        + ["too young"] * 60
        + ["A"] * 20
        + ["B"] * 21
    )
    edit_table(town.with_name("survey.csv"), vote=pl.Series(answers))
    coding = (
        'recode = { populist = ["PVV", "BBB"] }\nexclude = "too young"\nmissing_as = "silent"\nmin_class = 30'
    )
    edit(town, 'focus = "yes"', f'focus = "populist"\n{coding}')
    assert rows(prepared(town), "classes", "class", "persons") == [
        ("D66", 150),
        ("other", 40),
        ("populist", 100),
        ("silent", 50),
    ]


def test_without_a_table_of_persons_the_ties_give_persons_and_households(town):
    text = town.read_text()
    town.write_text(text[: text.index("[persons]")] + text[text.index("[networks") :].replace('"age", ', ""))
    study = prepared(town)
    assert rows(study, "linkage", "stage", "persons")[1] == ("found in the ties", 398)
    assert rows(study, "outcomes", "persons", "households") == [(388, 199)]


def test_pitfall_6_too_few_households_are_refused(tmp_path, cli):
    ended = cli("run", covariates_only(tmp_path, [0, 1] * 20, np.arange(40) // 10))
    assert ended.status == 2
    assert "4 households" in ended.err


def test_pitfall_6_folds_are_balanced_and_keep_households_whole(tmp_path, cli):
    answers = np.repeat([0, 1], [160, 40])
    study = covariates_only(tmp_path, answers, np.arange(200) // 2)
    assert cli("run", study, "--until", "network").status == 0
    folds = stored_folds(study)
    assert np.bincount(folds[0]).tolist() == [40] * 5
    assert np.bincount(folds[0], answers).tolist() == [8] * 5
    np.testing.assert_array_equal(folds[:, ::2], folds[:, 1::2])


def test_pitfall_7_classes_keep_their_codes(tmp_path, cli):
    study = covariates_only(tmp_path, [1, 2, 7] * 60, range(180))
    assert cli("run", study).status == 0
    assert cli("show", study, "classes", "--csv").table["class"].to_list() == [1, 2, 7]
    assert set(cli("show", study, "importance", "--csv").table["class"]) == {7}
    assert cli("show", study, "scores", "--csv").table["score"].is_between(0, 1, "none").all()


def test_pitfall_7_a_rare_class_is_refused_before_any_fit(tmp_path, cli):
    ended = cli("run", covariates_only(tmp_path, [9] * 3 + [1] * 90 + [2] * 87, range(180)))
    assert ended.status == 2
    assert '"9"' in ended.err
    assert "min_class" in ended.err
    assert "predict" not in ended.err


@pytest.mark.parametrize("estimator", ["linear", "xgb"])
def test_pitfall_8_shap_is_read_for_the_class_in_focus(tmp_path, cli, estimator):
    f1, f2 = np.random.default_rng(0).normal(size=(2, 300))
    answers = np.where(f2 > 0.4, "c", np.where(f1 > 0, "a", "b"))
    pl.DataFrame({"id": range(300), "y": answers, "f1": f1, "f2": f2, "f3": 0}).write_csv(tmp_path / "s.csv")
    (study := tmp_path / "study.toml").write_text(
        '[survey]\nfile = "s.csv"\n[outcomes.y]\ncolumn = "y"\nfocus = "c"\ncovariates = ["f1", "f2", "f3"]\n'
        f'[prediction]\ntrials = 4\nestimators = "{estimator}"\n'
    )
    assert cli("run", study).status == 0
    importance = cli("show", study, "importance", "--csv").table
    assert importance["feature"][0] == "f2"
    assert importance.filter(feature="f3")["importance"].item() == 0
    assert (
        cli("show", study, "shap_deciles", "--csv").table.filter(feature="f3")["persons"].to_list()
        == [30] * 10
    )


def test_codes_declared_for_the_column_that_is_not_used_are_refused(town, cli):
    edit_table(town.with_name("survey.csv"), age=9999)
    edit(town, "attributes", "missing = { age = [9999] }\nattributes")
    assert "declared only under [persons]" in cli("run", town).err


def test_na_is_no_class_until_it_is_declared(town, cli):
    edit_table(town.with_name("survey.csv"), pl.col("vote").fill_null("NA"))
    assert 'missing = { vote = ["NA"] }' in cli("run", town).err
    edit(town, '"survey.csv"', '"survey.csv"\ncategorical = "vote"')
    assert 'The classes are "NA", "no", "yes".' in cli("run", town, "--until", "network").out


def test_unknown_households_and_persons_without_a_vector_are_owned_up_to(town, cli):
    edit_table(town.with_name("persons.csv"), home=pl.when(pl.col("id") < key(300)).then("home"))
    edit(town, "num_walks = 20", 'num_walks = 20\nlayers = "street"')
    out = cli("run", town, "--until", "predict").out
    assert "For 98 of them the household is not known" in out
    assert "only 124 have a vector in DeepWalk 4 town (street)" in out


def test_a_network_can_be_kept_from_linking_and_a_type_column_from_naming_relations(town):
    edit(town, "[survey]", '[networks.other]\nties = "ties.csv"\nlink = false\nrelation = false\n[survey]')
    study = prepared(town)
    assert list(study.table("coverage")["network"]) == ["town"]
    assert rows(study, "relations", "network", "relation")[-1] == ("other", "ties")


def test_pitfall_15_neither_a_lone_answer_nor_a_stray_relation_is_repeated(town, cli):
    with town.with_name("ties.csv").open("a") as ties:
        ties.write(f"{key(1)},{key(2)},{key(904)}\n")
    for old, new in (('"rowing"]', '"zzz"]'), ("num_walks = 20", 'num_walks = 20\nlayers = "zzz"')):
        edit(town, old, new)
        ended = cli("run", town)
        assert (ended.status, "street" in ended.err, "731904" in ended.err) == (2, True, False)
        edit(town, new, old)
    edit_table(
        town.with_name("survey.csv"), vote=pl.when(id=key(1)).then(pl.lit("ask Ann")).otherwise("vote")
    )
    ended = cli("run", town)
    assert ("One class is too small" in ended.err, "Ann" in ended.err) == (True, False)
