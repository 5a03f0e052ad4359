"""SPSS, Stata, workbooks and graphs: files that other programs wrote, and damaged ones."""

import gzip
from datetime import date, datetime

import networkx as nx
import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from engine.errors import InputError
from engine.reading import files
from engine.reading.files import ROW, Form, open_table
from engine.reading.persons import PersonTable, Recipe, Source
from engine.reading.ties import TieColumns, TieFiles


@pytest.fixture
def real(shared):
    def read(name, *columns, sheet=None):
        file = open_table(shared / "data/file_formats" / name, columns, Form(sheet=sheet))
        return file, file.read(columns or file.columns)

    return read


def variables(path, names, key="id", **recipe):
    persons = PersonTable(Recipe("persons", [Source(path, [key])], **recipe), names).read(names)
    return {name: column.to_list() for name, column in persons.variables.items()}


@pytest.mark.parametrize("name", ["sample.sav", "sample.dta"])
def test_labels_and_dates(real, name):
    file, rows = real(name)
    assert rows["mychar"].to_list() == list("abcde")
    assert rows["mynum"].to_list() == pytest.approx([1.1, 1.2, -1000.3, -1.4, 1000.3])
    assert (rows["mydate"][0], rows["mydate"][4]) == (date(2018, 5, 6), None)
    assert variables(file.path, ["mylabl", "myord"], "mychar") == {
        "mylabl": ["Male", "Female", "Male", "Female", "Male"],
        "myord": ["low", "medium", "high", "low", "low"],
    }


def test_declared_missing_values_and_ranges(real):
    file, rows = real("sample_missing.sav")
    assert (file.tally.read, file.tally.empty) == (7, 1)
    assert rows.select(pl.col("mynum", "mylabl", "myord").count()).row(0) == (5, 5, 5)
    assert real("missing_char.sav")[1].drop(ROW).rows() == [("a",)]
    assert real("labelled-num-na.sav")[1].drop(ROW).rows() == [(1,)]
    assert real("missing_test.dta")[1].drop(ROW).row(0) == (*[None] * 8, 1)
    assert real("tagged-na-int.dta")[1]["x"].to_list() == [1, 2, 3, 4, 5]


def test_labels_keep_their_accents(real):
    file, rows = real("umlauts.sav")
    assert rows["var1"].to_list() == [1, 2, 1, 3]
    assert file.value_labels("var1")["1"] == "the ä umlaut"


def test_a_sheet_with_notes_above_and_below(real):
    file, rows = real("deaths.xlsx", "Name", "Age", "Has kids", "Date of birth", sheet="arts")
    assert (rows.height, file.tally.notes) == (10, 4)
    assert rows.row(0) == ("David Bowie", 69, True, datetime(1947, 1, 8), 6)
    assert real("deaths.xlsx", sheet="other")[1].shape == (10, 7)
    with pytest.raises(InputError, match='in 2 sheets: "arts", "other"'):
        real("deaths.xlsx", "Name")


def test_statline_with_titles_repeated_names_and_a_footer(real):
    file, rows = real("statline_title_lines.csv", "Regio's", "code_1", "code_3")
    assert (rows.height, file.tally.notes) == (393, 1)
    assert rows.row(-1) == ("Zwolle", "GM0193", "2", 398)
    with pytest.raises(InputError, match='"code_1", "code_2", "code_3"'):
        real("statline_title_lines.csv", "code")


def test_statline_with_each_line_in_quotes(real):
    file, rows = real("statline_requoted.csv")
    assert (rows.height, rows.row(0)) == (400, ("2011", "Oost-Groningen (CR)", "164", 2))
    value = "Gemiddelde woningwaarde (1 000 euro)"
    for where in ("Perioden = 2020", "Perioden = '2020*'"):
        found = variables(file.path, [value], "Regio's", where=where, of_regions=True)[value]
        assert len(found) == 40
        assert 236 in found


def test_statline_with_decimal_commas(real):
    file, rows = real("statline_decimal_comma.csv")
    areas = variables(file.path, ["km²"], "Regio", of_regions=True)["km²"]
    by_name = dict(zip(sorted(rows["Regio"]), areas, strict=True))
    assert (len(areas), by_name["Aa en Hunze"], by_name["Aalburg"]) == (722, 276.09, None)
    assert sum(area is not None for area in areas) == rows["aantal"].count() == 355


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    table = {
        "id": list("abcde"),
        "party": [10, 2, 2, 7, 10],
        "trust": [0, 3, 5, 6, 10],
        "skip": [1, 1, 2, 2, 2],
    }
    labels = {
        "party": {2: "Red", 7: "Green", 10: "Blue"},
        "trust": {0: "none", 10: "full"},
        "skip": {1: "same", 2: "same"},
    }
    write = pyreadstat.write_sav if request.param == "sav" else pyreadstat.write_dta
    write(pl.DataFrame(table), path := tmp_path / f"p.{request.param}", variable_value_labels=labels)
    return path


def test_a_labelled_column_holds_categories_but_a_scale_with_named_ends_numbers(labelled, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_ROWS", 2)
    found = (
        PersonTable(Recipe("persons", [Source(labelled, ["id"])])).read(["party", "trust", "skip"]).variables
    )
    assert found["party"].to_list() == ["Blue", "Red", "Red", "Green", "Blue"]
    assert list(found["party"].dtype.categories) == ["Red", "Green", "Blue"]
    assert found["trust"].to_list() == [0, 3, 5, 6, 10]
    assert list(found["skip"].dtype.categories) == ["same (1)", "same (2)"]
    assert variables(labelled, ["party"], numeric=["party"])["party"] == [10, 2, 2, 7, 10]


@pytest.mark.parametrize(("green", "test"), [(7, "party = 2"), ("Green", "party = 'Red'")])
def test_a_study_names_a_code_or_its_label(labelled, green, test):
    derive = {"red": test, "words": "CAST(party AS TEXT)"}
    assert variables(labelled, ["red", "words"], missing={"party": [green]}, derive=derive) == {
        "red": [0, 1, 1, None, 0],
        "words": ["Blue", "Red", "Red", None, "Blue"],
    }


def test_only_the_needed_columns_are_read_and_in_parts(labelled, monkeypatch):
    name, calls = f"read_{labelled.suffix[1:]}", []
    read = getattr(pyreadstat, name)
    file = open_table(labelled, ["id"])
    monkeypatch.setattr(
        pyreadstat, name, lambda *path, **options: calls.append(options) or read(*path, **options)
    )
    monkeypatch.setattr(files, "BLOCK_ROWS", 2)
    assert file.read(["TRUST"]).rows() == [(0, 1), (3, 2), (5, 3), (6, 4), (10, 5)]
    assert [(call["usecols"], call["row_limit"]) for call in calls] == [(["trust"], 2)] * 3


def write_workbook(path, rows):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("read me").write(0, 0, "The data are on the next sheet.")
        sheet = book.add_worksheet("data")
        for number, row in enumerate(rows, 2):
            sheet.write_row(number, 1, row)
    return path


def test_a_sheet_keeps_digits_zeros_and_words(tmp_path):
    rows = [
        ["Made in 2020"],
        ["ID", "tiny", "land", "mixed"],
        ["007", 1.2345678901234e-12, "NA", 1],
        [],
        [8, 12.345, "NL", "NA"],
        ["9", None, "NL", 2],
        ["Source: us"],
    ]
    path = write_workbook(tmp_path / "p.xlsx", rows)
    assert open_table(path, ["id"]).read(["id"]).rows() == [("007", 5), ("8", 7), ("9", 8)]
    assert variables(path, ["tiny", "land"]) == {
        "tiny": [1.2345678901234e-12, 12.345, None],
        "land": ["NA", "NL", "NL"],
    }
    with pytest.raises(InputError, match="row 7: text in a column of numbers"):
        variables(path, ["mixed"])


def test_keys_that_a_spreadsheet_has_rounded_are_refused(tmp_path):
    with pytest.raises(InputError, match="may have rounded"):
        variables(write_workbook(tmp_path / "p.xlsx", [["id", "x"], [1234567890123450, 1]]), ["x"])


def small_graph():
    graph = nx.MultiDiGraph([("007", "é", {"relation": "kin"}), ("007", "é", {"relation": "work"})])
    graph.add_edge("é", "7", relation="work")
    graph.add_node("alone", age=30)
    return graph


def ties_in(path):
    blocks = TieFiles([path], TieColumns(), "").records()
    return [
        pair for block in blocks for pair in zip(block.source, block.target, block.relation, strict=False)
    ]


@pytest.mark.parametrize("name", ["g.graphml", "g.gexf", "g.graphml.gz"])
def test_a_graph_is_a_table_of_ties_and_one_of_nodes(tmp_path, name):
    (nx.write_gexf if "gexf" in name else nx.write_graphml)(small_graph(), tmp_path / name)
    assert ties_in(tmp_path / name) == [("007", "é", "kin"), ("007", "é", "work"), ("é", "7", "work")]
    assert variables(tmp_path / name, ["age"]) == {"age": [None, None, 30, None]}


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    """The same few ties in every format."""
    folder = tmp_path_factory.mktemp("whole")
    ties = pl.DataFrame(
        {"source": ["SECRET1", "SECRET2"], "target": ["SECRET2", "SECRET3"], "relation": [1, 2]}
    )
    ties.write_csv(folder / "t.csv")
    (folder / "t.csv.gz").write_bytes(gzip.compress(ties.write_csv().encode(), mtime=0))
    ties.write_parquet(folder / "t.parquet")
    ties.write_excel(folder / "t.xlsx")
    pyreadstat.write_sav(ties, folder / "t.sav", variable_value_labels={"relation": {1: "kin"}})
    pyreadstat.write_dta(ties, folder / "t.dta", variable_value_labels={"relation": {1: "kin"}})
    graph = nx.Graph((source, target, {"relation": relation}) for source, target, relation in ties.rows())
    nx.write_graphml(graph, folder / "t.graphml")
    nx.write_gexf(graph, folder / "t.gexf")
    sparse.save_npz(folder / "edges.npz", sparse.csr_array(np.diag([1, 2], 1)), compressed=False)
    (folder / "nodes.csv").write_text("label\nSECRET1\nSECRET2\nSECRET3\n")
    (folder / "layers.csv").write_text("layer,label,binary\n1,kin,1\n2,work,2\n")
    return folder


FORMATS = ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx", "t.sav", "t.dta", "t.graphml", "t.gexf", "edges.npz"]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_ties(whole_files, name):
    assert ties_in(whole_files / name) == [("SECRET1", "SECRET2", "1"), ("SECRET2", "SECRET3", "2")]


@pytest.mark.parametrize("name", [*FORMATS, "layers.csv", "nodes.csv"])
@given(place=st.floats(0, 1), junk=st.binary(max_size=4), cut=st.sampled_from([0, 1, 4, None]))
def test_a_damaged_file_gives_ties_or_a_refusal_without_a_key(
    whole_files, tmp_path_factory, name, place, junk, cut
):
    folder, raw = tmp_path_factory.mktemp("damaged"), (whole_files / name).read_bytes()
    for other in ("edges.npz", "nodes.csv", "layers.csv"):
        (folder / other).write_bytes((whole_files / other).read_bytes())
    at = int(place * len(raw))
    (folder / name).write_bytes(raw[:at] + junk + (b"" if cut is None else raw[at + cut :]))
    try:
        assert len(ties_in(folder / (name if name in FORMATS else "edges.npz"))) <= 2 + len(junk)
    except InputError as refusal:
        assert str(folder) in refusal.problem  # noqa: PT017
        assert "SECRET" not in str(refusal)  # noqa: PT017


def test_a_pickle_is_refused_unopened(tmp_path):
    (tmp_path / "p.pkl.gz").write_bytes(b"")
    with pytest.raises(InputError, match="is a pickle"):
        open_table(tmp_path / "p.pkl.gz", ["id"])


def test_parquet_with_text_in_another_encoding_is_refused(tmp_path):
    pl.DataFrame({"id": ["Frysl?n"]}).write_parquet(
        path := tmp_path / "p.parquet", compression="uncompressed"
    )
    path.write_bytes(path.read_bytes().replace(b"Frysl?n", "Fryslân".encode("latin-1")))
    with pytest.raises(InputError, match="not in UTF-8"):
        open_table(path, ["id"]).read(["id"])
