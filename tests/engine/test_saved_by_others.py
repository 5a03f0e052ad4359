"""What R, pandas, NumPy, Stata and spreadsheets do to keys, codes and numbers when they save them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from engine.errors import InputError
from engine.reading.files import Form, open_table
from engine.reading.keys import as_labels, link, refuse_false_persons
from engine.reading.linking import LinkFile
from engine.reading.persons import PersonTable, Recipe, Source
from engine.reading.ties import TieColumns, TieFiles


@pytest.fixture
def saved(tmp_path):
    def write(*lines):
        (path := tmp_path / "f.csv").write_text("\n".join(lines) + "\n")
        return path

    return write


@pytest.fixture
def column(saved):
    return lambda *values: saved("id,x", *(f"p{number:02},{value}" for number, value in enumerate(values)))


def read(path, *variables, codes=(), **recipe):
    table = PersonTable(Recipe("persons", [Source(path, ["id"])], **recipe), [*variables, *codes])
    return table.read(variables, codes)


def derived(path, formula, **recipe):
    return read(path, codes=["y"], derive={"y": formula}, **recipe).codes["y"].to_list()


def ties(path, **columns):
    (block,) = TieFiles([path], TieColumns(**columns), "").records()
    return block.source.to_list(), block.target.to_list(), block.relation.to_list()


@pytest.mark.parametrize("written", ["1.01e2", "1.01E+02", "1.010000000000000000e+02", "101,0", "101.00"])
def test_a_relation_code_is_one_however_it_is_written(saved, written):
    assert ties(saved("source;target;type", "a;b;101", f"b;c;{written}"))[2] == ["101", "101"]
    path = saved("source;target;type", "4217;1e+05;101", f"4217;100000;{written}")
    assert ties(path, is_cbs=True)[1:] == (["R|000100000"] * 2, ["101", "101"])


def test_what_only_resembles_a_whole_number_stays():
    codes = ["1E2", "1e5", "1.5e+00", "1e+20", "007", None]
    assert as_labels(pl.Series([*codes, "1e+05"])).to_list() == [*codes, "100000"]


def test_a_key_with_an_exponent_never_loses_or_doubles_a_person():
    refuse_false_persons(pl.Series(["99999", "1e+05", "1e5"]))
    with pytest.raises(InputError, match="would count twice"):
        refuse_false_persons(pl.Series(["99999", "1e+05", "100000"]))
    with pytest.raises(InputError, match="spell 1 keys differently"):
        link(pl.Series(["99999", "1e+05"]), pl.Series(["99999", "100000"]), "Both")


@pytest.mark.parametrize("key", ["7.31904E+11", "7.31904123456789e+17"])
def test_rounded_keys_and_households_are_refused_unquoted(saved, column, key):
    for attempt in (
        lambda: refuse_false_persons(pl.Series(["12", key])),
        lambda: read(saved("id,x", "12,1", f"{key},2"), "x"),
        lambda: read(column(12, key), codes=["x"]),
    ):
        with pytest.raises(InputError, match="lost its last digits") as refusal:
            attempt()
        assert "31904" not in str(refusal.value)


def test_keys_saved_as_categories_are_their_labels(tmp_path):
    pairs = pd.DataFrame({"source": ["p001", "p002"], "target": ["p002", "p003"]}, dtype="category")
    pairs.to_stata(path := tmp_path / "t.dta", write_index=False)
    assert ties(path)[:2] == (["p001", "p002"], ["p002", "p003"])
    pairs = pd.DataFrame({"source": ["ann", "bob"], "target": ["bob", "cy"]}, dtype="category")
    pairs.to_stata(path, write_index=False)
    with pytest.raises(InputError, match="stands for different persons") as refusal:
        ties(path)
    assert "bob" not in str(refusal.value)


def test_regions_saved_as_categories_are_their_labels(tmp_path):
    homes = pd.DataFrame({"id": list("abc"), "home": pd.Categorical(["GM0002", None, "GM0001"])})
    homes.to_stata(path := tmp_path / "p.dta", write_index=False)
    assert read(path, codes=["home"], region="home").codes["home"].to_list() == ["GM0002", None, "GM0001"]


def test_a_missing_code_that_a_float_has_rounded(tmp_path):
    incomes = pd.DataFrame({"id": list("abc"), "x": np.array([45, 75, 9999999999], np.float32)})
    incomes.to_stata(path := tmp_path / "p.dta", write_index=False)
    assert read(path, "x", missing={"x": [9999999999]}).variables["x"].to_list() == [45, 75, None]
    with pytest.raises(InputError, match="holds 10000000000 in 1 row"):
        read(path, "x")


def test_the_missing_codes_of_the_large_surveys(column):
    with pytest.raises(InputError, match="holds 77, 88, 99 in 3 rows"):
        read(column(*range(11), 77, 88, 99), "x")
    assert "holds -8, -5, -1" in read(column(*range(11), -1, -5, -8), "x").doubts[0].problem
    for scale in (range(-5, 6), range(100)):
        assert not read(column(*scale), "x").doubts


def test_na_among_words_is_named(column):
    path = column("m", "f", "NA", "m")
    assert 'has "NA" as a category' in read(path, "x").doubts[0].problem
    assert 'has "NA" as a category' in read(path, "y", derive={"y": "x = 'f'"}).doubts[0].problem
    assert not read(path, "x", real={"x": ["NA"]}).doubts
    assert not read(path, "y", derive={"y": "NULLIF(x, 'NA')"}).doubts


def test_a_formula_that_gives_nothing_for_a_sentinel_has_settled_it(column):
    assert derived(column(1, 2, -99), "CASE WHEN x >= 0 THEN x END") == ["1", "2", None]
    with pytest.raises(InputError, match="holds -99"):
        derived(column(1, 2, -99), "x >= 2")


def test_small_integers_do_not_wrap_around(tmp_path):
    table = pl.DataFrame({"id": ["a"], "x": [45], "z": [50]}).cast({"x": pl.Int8, "z": pl.UInt8})
    table.write_parquet(path := tmp_path / "p.parquet")
    assert (derived(path, "x * x"), derived(path, "z - 60")) == (["2025"], ["-10"])


def test_a_formula_neither_overflows_nor_rounds_a_long_code(tmp_path, column):
    long = 123456789012345678
    pl.DataFrame({"id": ["a"], "x": [10**7], "z": [long]}).write_parquet(path := tmp_path / "p.parquet")
    assert read(path, "y", derive={"y": "x * x * x"}).variables["y"].to_list() == [1e21]
    assert derived(path, "COALESCE(z, z)") == derived(column(long), "COALESCE(x, x)") == [str(long)]


@pytest.mark.parametrize(
    ("formula", "result"),
    [("x || z", "0363"), ("CONCAT(x, '-', z)", "03-63"), ("LEFT(x::TEXT, 1)", "0"), ("x + z", "66")],
)
def test_codes_are_joined_as_they_are_written(saved, formula, result):
    assert derived(saved("id,x,z", "a,03,63"), formula) == [result]


@pytest.mark.parametrize("formula", ["x = TRUE", "x IS TRUE", "x = 1", "x = 'TRUE'"])
def test_truth_values_in_text(column, formula):
    assert derived(column("TRUE", "FALSE"), formula) == ["1", "0"]


def test_other_text_is_not_compared_with_a_truth_value(column):
    with pytest.raises(InputError, match='compares "x" with TRUE or FALSE'):
        derived(column("TRUE", "NA"), "x = TRUE")
    assert derived(column("TRUE", "NA"), "x = TRUE", missing={"x": ["NA"]}) == ["1", None]


def test_write_table_has_row_names_but_a_shifted_row_does_not(saved):
    path = saved('"id" "x"', '"1" "a" 3', '"2" "b" 4')
    assert open_table(path, ["id"]).read(["id", "x"]).rows() == [("a", "3", 2), ("b", "4", 3)]
    with pytest.raises(InputError, match="more cells"):
        read(saved('"id","x"', '"1",3,5', '"2",4,5'), "x")


def test_an_index_that_pandas_did_not_store(tmp_path):
    pd.DataFrame({"x": [5, 6, 7]}, pd.RangeIndex(10, 16, 2, name="id")).to_parquet(
        path := tmp_path / "p.parquet"
    )
    assert open_table(path, ["id"]).read(["id", "x"]).rows() == [(10, 5, 1), (12, 6, 2), (14, 7, 3)]
    assert read(path).keys.to_list() == ["10", "12", "14"]


def test_respondents_without_a_link(saved):
    path = saved("nr,person", "1,a", "2,NA", "3,NA", "4,000", "5,000")
    respondents = pl.Series(list("12345"))
    keys, _ = LinkFile(path, ["nr"], ["person"], Form(), False, ["000"]).person_keys(respondents, path)
    assert keys.to_list() == ["a", None, None, None, None]
    with pytest.raises(InputError, match=r"(?s)rows 5 and 6.*missing = "):
        LinkFile(path, ["nr"], ["person"], Form(), False).person_keys(respondents, path)
