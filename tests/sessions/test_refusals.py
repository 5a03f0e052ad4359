"""A slip in the study ends with status 2 and the fix, before any long step."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from town import STUDY, edit, write_town

from engine.errors import InputError
from sessions.planning import check_headers
from sessions.study_file import read_study

BEFORE_THE_IMPORT = [
    ("preset", "presett", 'unknown key "presett".\n  Fix: did you mean "preset"?'),
    ("covariates", "covariats", 'outcomes.vote: unknown key "covariats"'),
    ("[survey]", "[surveys]", 'did you mean "survey"?'),
    ("num_walks", "numwalks", 'did you mean "num_walks"?'),
    ('"quick"', '"fast"', 'write "quick", "standard" or "paper"'),
    ('"quick"', "quick", "line 1"),
    ("dimension = 4", "dimension = 1", "embeddings.dimension: 1 is not allowed.\n  Fix: write 2 or more."),
    ("dimension = 4", 'dimension = "4"', "a whole number, without quotes"),
    ("dimension = 4", "dimension = [4, 4]", "listed twice"),
    (
        "dimension = 4",
        f"dimension = {list(range(2, 60))}\nepochs = {list(range(1, 60))}",
        "the limit is 2,000",
    ),
    ("dimension = 4", 'networks = ["twon"]', 'did you mean "town"?'),
    ("trials = 2", "trials = 0", "write 1 or more"),
    ('["linear"]', '["forest"]', '"linear", "knn" or "xgb"'),
    ('"ties.csv"', '"tie.csv"', 'did you mean "ties.csv"?'),
    ('"ties.csv"', '"gone/*.csv"', "there is no file"),
    (
        '"ties.csv"',
        '"ties.csv"\nsource = "sorce"',
        'no column "sorce" (networks.town.source).\n  Fix: did you',
    ),
    ('"ties.csv"', '"ties.csv"\nrelation = "kind"', 'use one of "source", "target", "relation"'),
    ('"ties.csv"', '"ties.csv"\ntarget = "source"', "two ends"),
    ('"ties.csv"', '"ties.csv"\nrelation = "source"', "column of persons' keys"),
    ('"rowing"] }', '"rowing"], sport = ["rowing"] }', "two layers"),
    ('"ties.csv"', '"."', "it is a folder"),
    ('"ties.csv"', '"."\nlayout = "cbs"', "holds no file with a name such as"),
    ('"ties.csv"', '"."\nlayout = "popnet"', "the folder that holds edges.npz"),
    ('"ties.csv"', '"ties.csv"\nyear = 2021', 'add layout = "cbs"'),
    ('"side", "age"]', '"side", "age"]\nnumeric = ["side"]', "is declared numeric"),
    ('"side", "age"]', '"side"]\njoin = { file = "survey.csv", on = "hom" }', 'did you mean "home"?'),
    ('"home"', '"hom"', 'did you mean "home"?'),
    ('"side", "age"', '"side", "id"', "is a key"),
    ('"side", "age"]', '"side"]\nmissing = { agge = [0] }', "persons.missing"),
    ('"side", "age"]', '"side"]\nlevels = { side = ["chess"] }', "not among the column's levels"),
    ('"side", "age"]', '"side"]\nwhere = "age >"', "persons.where"),
    ('"side", "age"]', '"side"]\nwhere = "age > 200"', "holds for no row"),
    ('"side", "age"]', '"side"]\nderive = { x = "side * 2" }', "side is text"),
    ('"age", "mood"', '"age", "modo"', 'did you mean "mood"?'),
    ('"age", "mood"', '"age", "vote"', "among its own covariates"),
    ('column = "vote"\n', "", "outcomes.vote.column: this key is needed"),
    ('focus = "yes"', 'focus = "Yes"', 'did you mean "yes"?'),
    ('focus = "yes"', 'exclude = ["maybe"]', 'use one of "no", "yes"'),
    ('focus = "yes"', 'kind = "number"', "holds text"),
    ('focus = "yes"', 'focus = "yes"\nkind = "number"', "focus is for classes"),
    ('column = "vote"\nfocus = "yes"', 'column = "district"', "4 classes and no focus"),
    ('file = "survey.csv"', 'file = "survey.csv"\nid = "mood"', "is a key"),
]
AFTER_THE_IMPORT = [
    ('"chess", "rowing"', '"chess", "rowwing"', 'did you mean "rowing"?'),
    ("dimension = 4", 'layers = [["leisure"], ["stret"]]', 'did you mean "street"?'),
]


@pytest.mark.parametrize(("old", "new", "message"), BEFORE_THE_IMPORT + AFTER_THE_IMPORT)
def test_a_slip(town, cli, old, new, message):
    edit(town, old, new)
    ended = cli("run", town)
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err
    assert "Fix: " in ended.err
    assert "embed DeepWalk" not in ended.err
    assert ("import town" in ended.err) == ((old, new, message) in AFTER_THE_IMPORT)


def test_a_wrong_focus_is_refused_before_the_import_even_when_households_come_from_the_ties(town, cli):
    edit(town, 'household = "home"\n', "")
    edit(town, 'focus = "yes"', 'focus = "ja"')
    ended = cli("run", town)
    assert ended.status == 2
    assert "import" not in ended.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "studdy.toml"], 'did you mean "study.toml"?'),
        (["run", "ties.csv"], "not valid TOML"),
        (["run", ".", "--until", "embd"], 'did you mean "embed"?'),
        (["run", ".", "--jobs", "0"], "1 or more"),
        (["run", ".", "--workspace", "ties.csv"], "cannot be written"),
        (["show", ".", "score"], 'did you mean "scores"?'),
        (["show", ".", "scores"], "not up to date"),
        (["demo", "."], "not empty"),
        (["sample", ".", "--persons", "2000"], "not empty"),
        (["sample", "new", "--persons", "3"], "persons"),
        (["embed", "ties.csv", "-o", "v.xyz"], '".parquet"'),
        (["embed", "ties.csv", "-o", "ties.csv"], "one of the files of ties"),
        (["embed", "ties.csv", "-o", "gone/v.csv"], "a folder that exists"),
        (["embed", "gone.csv", "-o", "v.csv"], "gone.csv cannot be read"),
        (["embed", "ties.csv", "-o", "v.csv", "--walk-length", "1"], "2 or more"),
    ],
)
def test_a_wrong_command_leaves_everything_as_it_was(town, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(town.parent)
    before = {path: path.read_bytes() for path in town.parent.iterdir()}
    ended = cli(*arguments)
    assert ended.status == 2
    assert message in ended.err
    assert {path: path.read_bytes() for path in town.parent.iterdir()} == before


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("damaged")).parent


VALUES = [
    "1",
    "-1",
    "1.5",
    '""',
    '"x"',
    "true",
    "[]",
    "[[]]",
    "[1, 'a']",
    "{}",
    "{ a = 1 }",
    "2020-01-01",
    "nan",
]


@pytest.mark.parametrize("line", [line for line in STUDY.splitlines() if " = " in line])
@given(value=st.sampled_from(VALUES))
def test_any_value_is_accepted_or_refused_with_a_fix(folder, line, value):
    study = folder / "damaged.toml"
    study.write_text(STUDY.replace(line, f"{line.split(' = ')[0]} = {value}"))
    try:
        check_headers(read_study(study)[0])
    except InputError as refusal:
        assert refusal.fix.endswith((".", "?"))  # noqa: PT017
        assert "Input should" not in refusal.fix  # noqa: PT017


FULLER = STUDY.replace(
    "[networks.town]",
    'derive = { old = "age > 65" }\njoin = [{ file = "survey.csv", prefix = "s" }]\n'
    "[networks.town]\ncodes = { a = 1 }",
).encode()


@settings(max_examples=150)
@given(
    at=st.integers(0, len(FULLER)),
    junk=st.binary(max_size=3) | st.text("\"'[]{}=.,~*\\\n0").map(str.encode),
    cut=st.integers(0, 9),
)
def test_a_damaged_study_is_read_or_refused(folder, at, junk, cut):
    (study := folder / "damaged.toml").write_bytes(FULLER[:at] + junk + FULLER[at + cut :])
    try:
        check_headers(read_study(study)[0])
    except InputError as refusal:
        assert refusal.fix.endswith((".", "?"))  # noqa: PT017


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 5000, "seed = " + "9" * 5000, '[networks.n]\nties = "~none/t"']
)
def test_a_study_that_would_break_the_parser(folder, text):
    (study := folder / "damaged.toml").write_text(text)
    with pytest.raises(InputError, match=r"damaged\.toml"):
        read_study(study)
