"""Embeddings read from a file."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.embedding.files import write_vectors
from engine.errors import InputError
from engine.reading.vectors import read_vectors

PERSONS = pl.Series(["secret1", "secret2", "secret3"])
EXPECTED = np.array([[0.5, -1.25], [np.nan, np.nan], [2e-7, 3]], np.float32)
MANY = pl.Series([f"{number:04}" for number in range(300)])
VECTORS = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)


def read(path, keys=PERSONS, id_columns=None, **options):
    made = []

    def out(width):
        made.append(np.zeros((len(keys), width), np.float32))
        return made[0]

    found = read_vectors(path, id_columns, keys, out, **options)
    (vectors,) = made
    assert found == np.isfinite(vectors).all(axis=1).sum()
    return vectors


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".bin", ".txt", ".vec"])
@given(seed=st.integers(0, 99))
def test_each_person_gets_what_was_written_for_them_in_any_order(tmp_path_factory, suffix, seed):
    path, random = tmp_path_factory.mktemp("vectors") / f"v{suffix}", np.random.default_rng(seed)
    in_file, in_network = random.permutation(300)[:200], random.permutation(300)[:250]
    write_vectors(path, MANY[in_file], VECTORS[in_file])
    expected = np.where(np.isin(in_network, in_file)[:, None], VECTORS[in_network], np.nan)
    np.testing.assert_array_equal(read(path, MANY[in_network]), expected)


@pytest.mark.parametrize("suffix", [".csv", ".bin", ".txt"])
def test_a_file_is_read_in_blocks_with_progress(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("engine.reading.files.BLOCK_BYTES", 1000)
    write_vectors(path := tmp_path / f"v{suffix}", MANY, VECTORS)
    shares = []
    vectors = read(path, MANY.reverse(), progress=lambda done, total: shares.append(done / total))
    np.testing.assert_array_equal(vectors, VECTORS[::-1])
    assert len(shares) > 10
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "text", "id_columns"),
    [
        ("v.csv", "person;x;y\nsecret3;2e-7;3\nsecret1;0,5;-1,25\n\n", None),
        ("v.txt", "0\t1\tID\n2e-7\t3\tsecret3\n.5\t-1.25\tsecret1\nNA\t\tsecret2\n", None),
        ("v.csv", ",0,1\nsecret1,.5,-1.25\nsecret3,2e-7,3\nother,1,1\n", None),
        ("v.csv", '"","who","V1","V2"\n"1","secret1",.5,-1.25\n"2","secret3",2e-7,3\n', ["who"]),
        ("v.emb", "2 2\r\nsecret1 0.5 -1.25 \r\nsecret3 2e-7 3 \r\n", None),
        ("v.vec.gz", "2 2\nsecret1 0.5 -1.25\nsecret3 2e-7 3", None),
    ],
)
def test_text_as_other_programs_write_it(tmp_path, name, text, id_columns):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    np.testing.assert_array_equal(read(tmp_path / name, id_columns=id_columns), EXPECTED)


def test_parquet_with_an_index_a_list_or_a_key_of_two_columns(tmp_path):
    path = tmp_path / "v.parquet"
    pd.DataFrame(EXPECTED, PERSONS.to_list(), ["x", "y"]).to_parquet(path)
    np.testing.assert_array_equal(read(path), EXPECTED)
    for lists in (EXPECTED, [EXPECTED[0].tolist(), None, EXPECTED[2].tolist()]):
        pl.DataFrame({"id": PERSONS, "vector": lists}).write_parquet(path)
        np.testing.assert_array_equal(read(path), EXPECTED)
    pl.DataFrame({"x": [1, 2], "number": [7, 7], "kind": ["R", "F"], "y": [3.0, 4.0]}).write_parquet(path)
    assert read(path, pl.Series(["F|7", "R|7"]), ["kind", "number"]).tolist() == [[2, 4], [1, 3]]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("v.csv", "id,x,y\nsecret1,1,2\nsecret9,1,2\nsecret9,3,4\n", "rows 3 and 4 have the same key"),
        ("v.csv", "id,x,y\nsecret1,1,2\nsecret2,1,secret\n", 'column "y", row 3: not a number'),
        ("v.csv", "id,x,y\nsecret1,,2\n", 'column "x", row 2: an empty or infinite'),
        ("v.csv", "id,x,y\nsecret1,1,1e39\n", 'column "y", row 2: an empty or infinite'),
        ("v.csv", "id,x,y\nsecret1,1,2\n,1,2\n", 'row 3: column "id" is empty'),
        ("v.csv", "id,x,y\nsecret8,1,2\n", "no key in common"),
        ("v.csv", "id,x,y\nSECRET1,1,2\nsecret2,1,2\n", "spell 1 keys differently"),
        ("v.csv", "id,x,y\nsecret1,NaN,NaN\n", "only empty rows"),
        ("v.csv", "id,x\nsecret1,1\n", "fewer than two dimensions"),
        ("v.csv", "id,x,y\n", "no rows"),
        ("v.txt", "secret1 0.5 1\nsecret2 1 2\n", "no header"),
        ("v.txt", "3 2\nsecret1 1 2\nsecret2 1 2\n", "2 whole rows, but its first line says 3"),
        ("v.txt", "2 2\nsecret1 1 2\nsecret 2 1 2\n", "row 3: not a key and 2 values"),
        ("v.bin", "2 2\nsecret1 12345678secret2 1234", "1 whole rows, but its first line says 2"),
        ("v.csv", "secret1,1,1,0\nsecret2,1,0,1\n", "no header"),
        ("v.kv", "anything", "pickle"),
    ],
)
def test_a_wrong_file_is_refused_without_a_key_or_value(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text, newline="")
    with pytest.raises(InputError, match=problem) as refused:
        read(tmp_path / name)
    assert "secret" not in str(refused.value).lower()


def test_row_numbers_are_neither_a_dimension_nor_the_key(tmp_path):
    numbers = pl.int_range(300, eager=True)
    frame = pl.DataFrame(VECTORS).insert_column(0, numbers.reverse().alias("person"))
    frame.with_row_index("row").write_csv(path := tmp_path / "v.csv")
    for id_columns, stray in ((None, "person"), (["person"], "row")):
        with pytest.raises(InputError, match=f'column "{stray}" holds large whole numbers'):
            read(path, numbers.cast(pl.String), id_columns)


@pytest.mark.parametrize(
    "text",
    ["RINPERSOON,a,b\n4217,1,2\n", "RINPERSOONS,RINPERSOON,a,b\nR,4217,1,2\n", "id,a,b\nR|000004217,1,2\n"],
)
def test_keys_of_statistics_netherlands_are_made_whole(tmp_path, text):
    (path := tmp_path / "vectors.csv").write_text(text)
    found = read(path, pl.Series(["S|000004217", "R|000004217"]), is_cbs=True)
    np.testing.assert_array_equal(found, [[np.nan, np.nan], [1, 2]])
