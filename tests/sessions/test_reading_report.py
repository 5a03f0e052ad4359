"""What the command line makes of awkward inputs, and what `check` says about them."""

from dataclasses import fields

import polars as pl
import pyreadstat
import pytest
from town import PERSONS, edit, edit_table, everything_under, in_new_process, key

from sessions.setup import machine


@pytest.fixture
def check(cli, monkeypatch):
    """`check` without its timed trial; the lines come back with single spaces."""
    speeds = machine.Speeds(*(1e-6 for _ in fields(machine.Speeds)))
    monkeypatch.setattr(machine, "measure_speeds", lambda cores: speeds)

    def run(study):
        ended = cli("check", study)
        assert ended.status == 0, ended.err
        return [" ".join(line.split()) for line in ended.out.splitlines()]

    return run


def table(cli, study, name):
    ended = cli("run", study, "--until", "network")
    assert ended.status == 0, ended.err
    return cli("show", study, name, "--csv").table


def survey_of(town):
    return pl.read_csv(town.with_name("survey.csv"), schema_overrides={"id": pl.String})


def test_a_dialect_is_not_judged_from_the_first_rows(cli, town):
    places = ["Ede"] * 159 + ["Súdwest-Fryslân"]
    rows = [f"{key(n)};{['no', 'yes'][n % 2]};{'-' if n < 150 else '0,25'};{places[n]}" for n in range(160)]
    town.with_name("survey.csv").write_bytes("\n".join(["id;vote;share;place", *rows]).encode("latin-1"))
    edit(town, '"age", "mood"', '"share", "place"')
    edit(town, '"survey.csv"', '"survey.csv"\nmissing = { share = ["-"] }')
    assert table(cli, town, "sample_numbers").select("variable", "missing", "mean").rows() == [
        ("share", 150, 0.25)
    ]
    assert "Súdwest-Fryslân" in table(cli, town, "sample_levels")["level"]


def test_ties_that_come_out_as_one_column_are_refused(cli, town):
    ties = town.with_name("ties.csv")
    ties.write_text(ties.read_text().replace(",", ":"))
    ended = cli("run", town)
    assert (ended.status, 'ties.csv has no column "source"' in ended.err) == (2, True)


def test_missing_codes_of_spss_stay_in_their_own_column(cli, town):
    def padded(*values):
        return [*values, *[None] * (PERSONS - len(values))]

    survey = survey_of(town).head(PERSONS).with_columns(pl.col("vote").fill_null("no"))
    survey = survey.with_columns(
        trust=pl.Series(padded(4, 6, -9, 8)),
        balance=pl.Series(padded(-9, 3, 0, 2)),
        word=pl.Series(list("AXBB" * 100)),
    )
    labels = dict.fromkeys(("trust", "balance"), {-9: "minus nine"})  # noqa: RUF024
    path, missing = town.with_name("survey.sav"), {"trust": [-9], "word": ["X"]}
    pyreadstat.write_sav(survey, path, variable_value_labels=labels, missing_ranges=missing)
    edit(town, "survey.csv", "survey.sav")
    edit(town, '"age", "mood"', '"trust", "balance", "word"')
    numbers = table(cli, town, "sample_numbers").select("variable", "persons", "mean")
    assert numbers.rows() == [("trust", 3, 6), ("balance", 4, -1)]
    levels = table(cli, town, "sample_levels").filter(variable="word")
    assert dict(levels.select("level", "persons").rows()) == {"A": 100, "B": 200, None: 100}


def test_a_row_that_is_cut_short_is_refused_without_its_key(cli, town):
    lines = town.with_name("ties.csv").read_text().splitlines()
    town.with_name("ties.csv").write_text("\n".join([*lines[:6], "000731904", *lines[6:]]))
    ended = cli("run", town)
    assert (ended.status, 'ties.csv, row 7 is cut short: it ends before column "target"' in ended.err) == (
        2,
        True,
    )
    assert b"731904" not in ended.err.encode() + everything_under(
        town.with_name("study.tiescope") / "sessions"
    )


@pytest.mark.parametrize(
    "settings",
    ['focus = "left"\nrecode = { left = [1, "Green"] }\nexclude = ["Refused"]', "focus = 2\nexclude = [9]"],
)
def test_classes_are_named_by_code_or_by_label(cli, town, settings):
    survey = survey_of(town).with_columns(vote=pl.Series([1, 2, 3, 3, 9] * 81).head(PERSONS + 1))
    labels = {"vote": {1: "Red", 2: "Green", 3: "Blue", 9: "Refused"}}
    pyreadstat.write_dta(survey, town.with_name("survey.dta"), variable_value_labels=labels)
    edit(town, "survey.csv", "survey.dta")
    edit(town, 'focus = "yes"', settings)
    red, green = ("left", "left") if "left" in settings else ("Red", "Green")
    assert table(cli, town, "answers").drop("outcome").rows() == [
        ("Red", red, 81, 80),
        ("Green", green, 80, 80),
        ("Blue", "Blue", 160, 160),
        ("Refused", None, 80, 0),
    ]
    assert table(cli, town, "outcomes")["focus"].item() == green


def test_check_accounts_for_every_row_and_answer(check, town):
    survey = survey_of(town).with_row_index("member", 800_000)
    survey = survey.with_columns(vote=pl.Series(["yes"] * 101 + ["no"] * 290 + [None] * 10))
    survey.select("member", "vote").write_csv(town.with_name("survey.csv"))
    moods = survey.select(pl.col("member") + 11, "mood").write_csv()
    town.with_name("moods.csv").write_text(moods + "\n\nSource: made up\n")
    survey.select("member", rin=pl.when(pl.col("member") >= 800_051).then("id")).write_csv(
        town.with_name("k.csv")
    )
    sections = 'id = "member"\njoin = { file = "moods.csv" }\nwhere = "member > 800000"\n'
    edit(
        town,
        "[outcomes",
        sections + 'link = { file = "k.csv", survey = "member", person = "rin" }\n[outcomes',
    )
    lines = check(town)
    start = lines.index("[survey]")
    assert lines[start + 1 : start + 9] == [
        "survey.csv: 401 rows read, 400 used",
        "1 dropped: left out by where",
        "moods.csv: 404 rows read, 390 used",
        "2 dropped: empty",
        "1 dropped: a note",
        "11 dropped: the key is not in the first file",
        "after the join, 390 of the table's rows have a row here",
        "k.csv: 401 rows read, 400 used",
    ]
    for line in ("yes yes 100 50", "(no answer) (left out) 10 0", "yes 100 25.6% 50 14.7%", "1 embedding:"):
        assert line in lines


def test_the_mean_of_a_number_before_and_after_linking(cli, town):
    edit_table(town.with_name("survey.csv"), mood=pl.Series([0, 2] * 200 + [402]))
    edit(
        town,
        'column = "vote"\nfocus = "yes"\ncovariates = ["age", "mood"]',
        'column = "mood"\nkind = "number"',
    )
    assert table(cli, town, "attrition").select("stage", "persons", "mean").rows() == [
        ("before linking", 401, 2),
        ("analysed", 400, 1),
    ]


def with_ages(town, *first):
    edit_table(
        town.with_name("persons.csv"), age=pl.Series([*first, *range(18, 98), *[40] * PERSONS][:PERSONS])
    )


@pytest.mark.parametrize(
    "mend", ["missing = { age = [-999] }", "real = { age = [-999] }", 'where = "age > 0"']
)
def test_a_blatant_sentinel_is_refused_until_the_study_says_what_it_is(cli, town, mend):
    with_ages(town, -999, -999)
    ended = cli("run", town)
    assert (ended.status, "import" in ended.err) == (2, False)
    assert 'column "age" is used as a number, but holds -999 in 2 rows' in ended.err
    edit(town, "[networks", f"{mend}\n[networks")
    ages = table(cli, town, "sample_numbers").row(by_predicate=pl.col("variable") == "age", named=True)
    assert (ages["mean"] < 42) == mend.startswith("real")


def test_a_sentinel_cannot_hide_in_a_formula(cli, town):
    with_ages(town, 9999)
    edit(town, '"side", "age"]', '"side"]\nderive = { old = "age > 65" }')
    edit(town, '"age", "mood"', '"old"')
    assert 'column "age" is used as a number, but holds 9999' in cli("run", town).err
    edit(town, "age > 65", "NULLIF(age, 9999) > 65")
    assert table(cli, town, "covariates")["missing"].item() == 0  # that person gave no answer


def test_codes_and_a_doubtful_sentinel_are_named_before_the_import(cli, check, town):
    with_ages(town, -9)
    edit_table(town.with_name("survey.csv"), mood=pl.Series([11, 12, 21, 31] * 101).head(PERSONS + 1))
    log = in_new_process("-m", "tiescope", "run", town, "--until", "network").err
    assert 0 < log.index('column "mood" is used as a number, but looks like codes') < log.index("import town")
    said = "\n".join(check(town))
    assert '! survey: column "mood"' in said
    assert '! persons: column "age" is used as a number, but holds -9 in 1 row' in said
    edit(town, "[outcomes", 'numeric = ["mood"]\n[outcomes')
    assert table(cli, town, "doubts")["column"].to_list() == ["age"]


@pytest.mark.parametrize("kind", ['kind = "number"', "focus = 1"])
def test_an_outcome_may_exclude_its_sentinel(cli, town, kind):
    edit_table(town.with_name("survey.csv"), vote=pl.Series([0, 1, 0, 1, -999] * 81).head(PERSONS + 1))
    edit(town, 'focus = "yes"', kind)
    if "number" in kind:
        assert "holds -999 in 80 rows" in cli("run", town).err
    else:
        assert "used as codes, but holds -999 in 80 rows" in table(cli, town, "doubts")["problem"].item()
    edit(town, kind, f"{kind}\nexclude = [-999]")
    assert table(cli, town, "outcomes")["persons"].item() == 320
    assert "doubts" not in cli("show", town).out
