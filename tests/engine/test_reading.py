import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.reading import files
from engine.reading.files import ROW, Form, Tally, open_table
from engine.reading.keys import link
from engine.reading.persons import PersonTable, Recipe, Source
from engine.reading.resumed import WithTallies
from engine.reading.ties import TieColumns, TieFiles

CLEAN = "id,place,share\n007,Súdwest-Fryslân,0.25\n7,Ede,\n08,Ås,1.5\n"


def read(path, variables=(), **recipe):
    table = PersonTable(Recipe("persons", [Source(path, ["id"])], **recipe), variables)
    persons = table.read(variables)
    return {"id": persons.keys.to_list()} | {
        name: column.to_list() for name, column in persons.variables.items()
    }


def written(tmp_path, content, name="persons.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def ties_in(path, **columns):
    blocks = TieFiles([path], TieColumns(**columns), "--").records()
    return [
        row
        for b in blocks
        for row in pl.select(
            s=b.source, t=b.target, r=pl.lit(b.relation).first() if len(b.relation) == 1 else b.relation
        ).rows()
    ]


SAVED = {
    "clean": CLEAN.encode(),
    "semicolons, decimal commas, Latin-1": CLEAN.replace(",", ";").replace(".", ",").encode("latin-1"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", "|").encode(),
    "spaces": CLEAN.replace(",", " ").encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.strip().encode(),
    "title": ("Persons, by id and place,,\n\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "capitals and spaces": CLEAN.replace("id,place,share", "ID,Place,SHARE").replace(",", " , ").encode(),
    "all quoted": ('"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1]).encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "notes": (CLEAN.replace("08,", "# the last one\n08,") + "\nSource: CBS,,\n* provisional").encode(),
    "each line in quotes": "".join(
        f'"{line}"\r\n' for line in CLEAN.replace("Ede", '""Ede""').split()
    ).encode(),
    "header again": CLEAN.replace("7,Ede", "id,place,share\n7,Ede").encode(),
}


@pytest.mark.parametrize("block", [16, 1 << 20])
@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, how, block):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    assert read(written(tmp_path, SAVED[how]), ["place", "share"]) == {
        "id": ["007", "08", "7"],
        "place": ["Súdwest-Fryslân", "Ås", "Ede"],
        "share": [0.25, 1.5, None],
    }


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text_is_read_and_a_cut_one_refused(tmp_path, suffix, library):
    packed = library.compress(CLEAN.encode())
    assert read(written(tmp_path, packed, f"p.csv.{suffix}"))["id"] == ["007", "08", "7"]
    with pytest.raises(InputError, match="cut short"):
        read(written(tmp_path, packed[:-9], f"cut.csv.{suffix}"))


def test_a_zip_of_one_file_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("p.csv", CLEAN)
    assert read(tmp_path / "p.zip")["id"] == ["007", "08", "7"]
    with zipfile.ZipFile(tmp_path / "p.zip", "a") as archive:
        archive.writestr("q.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        read(tmp_path / "p.zip")


def test_rows_without_data_are_counted_by_their_reason(tmp_path):
    file = open_table(written(tmp_path, "Title\nid,x\na,1\n\n,\nid,x\nb,\nNote: none\n"), ["id", "x"])
    assert file.read(["id", "x"]).rows() == [("a", "1", 3), ("b", None, 7)]
    assert file.tally == Tally(read=6, empty=2, notes=1, headers=1)


@pytest.mark.parametrize("start", ["", "\ufeff", "# a comment\n\n", "% source target\n"])
def test_two_columns_without_a_header_are_the_ends_of_ties(tmp_path, start):
    path = written(tmp_path, f"{start}01 2\n2 30\n", "t.txt")
    assert ties_in(path) == [("01", "2", "t"), ("2", "30", "t")]


def test_more_columns_without_a_header_are_named_by_the_study(tmp_path):
    path = written(tmp_path, "731;732;kin\n732;733;work\n")
    with pytest.raises(InputError, match=r"columns = \[") as refusal:
        ties_in(path)
    assert "731" not in str(refusal.value).replace(str(path), "")
    assert ties_in(path, form=Form(["target", "source", "type"])) == [
        ("732", "731", "kin"),
        ("733", "732", "work"),
    ]
    with pytest.raises(InputError, match="row 1 does not have the 2 cells"):
        ties_in(path, form=Form(["source", "target"]))


def test_the_limits_of_lines_and_columns(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="50,001 columns; the limit is 50,000"):
        read(written(tmp_path, "id" + ",x" * 50_000 + "\n"))
    monkeypatch.setattr("engine.reading.text.LONGEST_ROW", 1 << 20)
    with pytest.raises(InputError, match="longer than the limit of 1 MB"):
        read(written(tmp_path, "id,x\na," + "b" * 2**21))
    levels = "".join(f"{n},x{n // 2}\n" for n in range(40_002))
    with pytest.raises(InputError, match="20,001 different values"):
        read(written(tmp_path, f"id,x\n{levels}"), ["x"])


def test_a_dialect_is_not_judged_from_the_first_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 256)
    rows = [
        f"p{n:03};{'-' if n < 150 else '0,25'};{'Súdwest-Fryslân' if n == 159 else 'Ede'}" for n in range(160)
    ]
    path = written(tmp_path, "\n".join(["id;share;place", *rows]).encode("latin-1"))
    found = read(path, ["share", "place"], missing={"share": ["-"]})
    assert found["share"] == [None] * 150 + [0.25] * 10
    assert found["place"][-1] == "Súdwest-Fryslân"


def test_missing_codes_belong_to_their_own_column(tmp_path):
    path = written(tmp_path, "id,trust,balance\na,4,-9\nb,-9.0,3\nc,8,0\n")
    found = read(path, ["trust", "balance"], missing={"TRUST": [-9]})
    assert (found["trust"], found["balance"]) == ([4, None, 8], [-9, 3, 0])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"1,234.5"', "12"], [1234.5, 12]),
        (['"1.234,5"', "1.000"], [1234.5, 1000]),
        (['"0,125"', '"2,500"'], [0.125, 2.5]),
        (["0363", "0014"], ["0363", "0014"]),
        (["1e3", "-2"], [1000, -2]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, expected):
    assert read(written(tmp_path, f"id,x\na,{cells[0]}\nb,{cells[1]}\n"), ["x"])["x"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,x\nSECRET,"1,234"\nb,5\n', "row 2: a comma that may mark decimals or thousands"),
        ("id,x\na,1\nb,2\nSECRET,NA\n", r'row 4: text in a column of numbers.\n.*x = \["NA"\]'),
        ("id,x\na,1\nb,2\nc,SECRET\n", "row 4: text in a column of numbers"),
        ("id,x\na,1\nSECRET,2,5\n", "row 3: more cells than the 2 of the header"),
        ('id,x\na,1\nSECRET,"2\nb,3\n', "row 3: a quotation mark"),
        ("id,x\nSECRET,1\nb,2\nSECRET,3\n", "rows 2 and 4 have the same key"),
        ("id,x\na,1\n\n,2\n", 'row 4: column "id" is empty'),
        ("id,x\na,1\nb,2\nTotal,3\n", "row 4: a total or a note"),
        ("id,x\na,1\n\nSource: SECRET,2020\n", "row 4: a total or a note"),
        ("id,x\na,1\nSECRET", 'row 3 is cut short: it ends before column "x"'),
        ("id,x,y\na,1,\nSECRET,2\nb,3,4\n", 'row 3 is cut short: it ends before column "y"'),
        ('id,x,y\n"a,\nb",1,\n"SECRET,",2', "row 3 is cut short"),
        ("id,x\na,inf\n", "row 2: an infinite number"),
        ("SECRET,1\nb,2\n", 'has no column "id"'),
        ("id,x,x\na,1,2\n", '2 columns named "x"'),
        ("id,x\n", "no rows"),
        ("", "is empty"),
        ("id,x\n" + "".join(f"{n},SECRET{n}\n" for n in range(40)), "too many for categories"),
        (b"PAR1SECRET", "damaged"),
    ],
)
def test_a_refusal_names_the_place_and_no_value(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(written(tmp_path, content), ["x"])
    assert "persons.csv" in str(refusal.value)
    assert "SECRET" not in str(refusal.value)


def test_derived_columns_filters_joins_and_levels(tmp_path):
    first = written(tmp_path, "id,born,education\nc,2010,11\nb,1990,32\na,1950,9999\n")
    pl.DataFrame({"key": ["b", "z"], "income": [5, 6], "born": [0, 0]}).write_parquet(
        tmp_path / "more[1].parquet"
    )
    recipe = Recipe(
        "persons",
        [Source(first, ["id"]), Source(tmp_path / "more[1].parquet", ["key"])],
        missing={"education": [9999]},
        levels={"education": [32, 11]},
        derive={"age": "2023 - born", "high": "education >= 31"},
        where="age >= 18",
    )
    persons = PersonTable(recipe).read(["age", "education", "high", "income"])
    assert pl.DataFrame([persons.keys, *persons.variables.values()]).rows() == [
        ("a", 73, None, None, None),
        ("b", 33, "32", 1, 5),
    ]
    assert list(persons.variables["education"].dtype.categories) == ["32", "11"]
    assert persons.dropped.to_list() == ["c"]


def test_keys_are_text_in_every_format(tmp_path):
    big = 2**60 + 1
    pl.DataFrame({"source": [big], "target": [7.0], "type": [501]}).write_parquet(tmp_path / "a.parquet")
    assert ties_in(tmp_path / "a.parquet") == [(str(big), "7", "501")]
    pl.DataFrame({"source": [float(big)], "target": [7.0]}).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match="may have rounded"):
        ties_in(tmp_path / "b.parquet")
    path = written(tmp_path, "a;b;c;d\nR;000004217;S;000004217\n", "school.csv")
    assert ties_in(path, source=["a", "b"], target=["c", "d"]) == [("R|000004217", "S|000004217", "school")]


def test_a_cut_row_of_ties_is_refused_by_its_number(tmp_path):
    path = written(tmp_path, "source,target\n" + "1,2\n" * 5 + "000731904\n")
    with pytest.raises(InputError, match='row 7 is cut short: it ends before column "target"') as refusal:
        ties_in(path)
    assert "731904" not in str(refusal.value)


def test_a_join_that_loses_persons_to_spelling_is_refused():
    assert link(pl.Series(["7", "8"]), pl.Series(["007", "7"]), "A and B").to_list() == [1, None]
    with pytest.raises(InputError, match="spell 2 keys differently"):
        link(pl.Series(["4217", "4218.0", "900"]), pl.Series(["004217", "004218", "900"]), "A and B")
    with pytest.raises(InputError, match="no key in common"):
        link(pl.Series(["a"]), pl.Series(["b"]), "A and B")


CELL = st.text(st.sampled_from('ab1,;"\n\t é€'), min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=12), st.sampled_from(",;\t"), st.integers(8, 64))
def test_what_the_csv_module_writes_is_read_back_in_any_block_size(tmp_path_factory, rows, separator, block):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "x"), *rows])
    path = written(tmp_path_factory.mktemp("csv"), text.getvalue().encode("utf-8-sig"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", block)
        found = open_table(path, ["id", "x"]).read(["id", "x"])
    assert found.drop(ROW).rows() == rows
    assert found[ROW].to_list() == list(range(2, len(rows) + 2))


@given(st.integers(0, len(CLEAN)), st.binary(max_size=4), st.integers(0, 6))
def test_damaged_text_gives_rows_or_a_refusal(tmp_path_factory, at, junk, cut):
    raw = CLEAN.encode()
    path = written(tmp_path_factory.mktemp("damaged"), raw[:at] + junk + raw[at + cut :])
    try:
        assert 1 <= len(read(path, ["place", "share"])["id"]) <= 3 + len(junk)
    except InputError as refusal:
        assert "persons.csv" in refusal.problem  # noqa: PT017


@pytest.mark.parametrize(
    ("cells", "missing", "expected"),
    [
        (["9999,99", "30,5"], [9999.99], [None, 30.5]),
        (["9 999", "1\xa0234,5"], [9999], [None, 1234.5]),
        (["-9.90", "2"], [-9.9], [None, 2]),
        (["1.234.567", "12.345"], [], [1234567, 12345]),
        (["12.345", "1.5"], [], [12.345, 1.5]),
    ],
)
def test_numbers_between_semicolons(tmp_path, cells, missing, expected):
    path = written(tmp_path, f"id;x\na;{cells[0]}\nb;{cells[1]}\n")
    assert read(path, ["x"], missing={"x": missing})["x"] == expected


def test_a_dot_that_may_mark_thousands_is_refused(tmp_path):
    with pytest.raises(InputError, match="row 3: a dot that may mark decimals or thousands"):
        read(written(tmp_path, "id;x\na;850\nb;12.345\n"), ["x"])


def test_a_row_of_a_survey_in_long_form_is_not_quoted_as_its_header(tmp_path):
    with pytest.raises(InputError, match='no column "id"') as refusal:
        read(written(tmp_path, "who,question,answer\nSECRET,vote,PVV\n"), ["vote"])
    assert "SECRET" not in str(refusal.value)


def test_formulas_take_dates_flags_and_codes_with_zeros(tmp_path):
    columns = {"id": ["a", "b", "c"], "alive": [True, True, False], "code": ["07", "18", "19"]}
    pl.DataFrame(columns).with_columns(born=pl.date(1990, 5, 1)).write_parquet(tmp_path / "p.parquet")
    derive = {"year": "EXTRACT(year FROM born)", "first": "SUBSTR(code, 1, 1)"}
    found = read(tmp_path / "p.parquet", ["year", "first"], derive=derive, where="alive AND code > 6")
    assert found == {"id": ["a", "b"], "year": [1990, 1990], "first": [0, 1]}


def test_a_filter_may_choose_among_the_rows_of_one_key(tmp_path):
    path = written(tmp_path, "id,year,x\na,2020,1\na,2021,2\nb,2021,3\nc,2020,4\n")
    assert read(path, ["x"], where="year = 2021") == {"id": ["a", "b"], "x": [2, 3]}
    with pytest.raises(InputError, match="rows 2 and 3 have the same key"):
        read(path, ["x"], where="x < 4")


def test_registers_join_on_another_column_and_under_a_prefix(tmp_path):
    sources = [
        Source(written(tmp_path, "id,home,pay\na,h1,1\nb,h1,2\nc,h2,3\n"), ["id"]),
        Source(written(tmp_path, "hh,rent\nh1,500\nh9,900\n", "homes.csv"), ["hh"], on=["home"]),
        Source(written(tmp_path, "id,pay\nc,30\na,10\n", "before.csv"), ["id"], prefix="old_"),
    ]
    persons = PersonTable(Recipe("persons", sources, derive={"rise": "pay - old_pay"})).read(["rent", "rise"])
    assert pl.DataFrame(persons.variables).rows() == [(500, -9), (500, None), (None, -27)]
    assert [(r.used, r.unmatched, r.matched) for r in persons.readings] == [
        (3, 0, None),
        (1, 1, 2),
        (2, 0, 2),
    ]


def test_one_municipality_in_three_spellings_is_one(tmp_path):
    path = written(tmp_path, "id,town\na,363\nb,GM0363\nc,0363\nd,14\ne,0014\nf,WK14\n")
    assert read(path, ["town"], region="town")["town"] == ["GM0363"] * 3 + ["0014", "0014", "WK14"]


def test_accents_match_however_they_are_stored_and_near_twins_are_named(tmp_path):
    path = written(tmp_path, "id,prive\u0301\na,oui\nb,caf\xe9\nc,cafe\u0301\nd,Oui.\n")
    persons = PersonTable(Recipe("persons", [Source(path, ["id"])])).read(["priv\xe9"])
    assert persons.variables["priv\xe9"].to_list() == ["oui", "caf\xe9", "caf\xe9", "Oui."]
    assert ["has 2 categories that differ" in doubt.problem for doubt in persons.doubts] == [True]


def test_an_import_resumed_after_the_reading_still_knows_its_rows(tmp_path):
    class Kept:
        state = None

        def last(self):
            return self.state

        def save(self, **state):
            self.state = {name: np.asarray(value) for name, value in state.items()}

    path, kept = written(tmp_path, "source,target\na,b\n\nb,c\n"), Kept()
    first = WithTallies(kept, ties := TieFiles([path], TieColumns(), ""))
    assert sum(len(block.source) for block in ties.records()) == 2
    first.save(blocks=1)
    assert WithTallies(kept, TieFiles([path], TieColumns(), "")).tallies == [Tally(read=3, empty=1)]


def test_a_relation_code_is_the_same_with_a_decimal_point(tmp_path):
    path = written(tmp_path, "source,target,type\na,b,401.0\nb,c,401\n")
    assert [relation for _, _, relation in ties_in(path)] == ["401", "401"]
