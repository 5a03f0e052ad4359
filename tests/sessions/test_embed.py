"""One embedding, from the command line and from Python."""

import json
import random
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from gensim.models import KeyedVectors
from town import in_new_process

import tiescope

CLIQUES = [[f"p{n:02}" for n in range(1, 7)], [f"p{n:02}" for n in range(7, 15)]]
TIES = [*combinations(CLIQUES[0], 2), *combinations(CLIQUES[1], 2), ("p06", "p07")]
SMALL = ["--dimension", 8, "--num-walks", 200, "--epochs", 1, "--downsample", 0]
SETTINGS = {"dimension": 8, "num_walks": 200, "epochs": 1, "downsample": 0}


@pytest.fixture
def ties(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = random.Random(0).sample([*TIES, ("p15", "p15")], len(TIES) + 1)
    pl.DataFrame(rows, ["source", "target"], orient="row").write_csv(tmp_path / "ties.csv")
    return tmp_path / "ties.csv"


@pytest.mark.parametrize("backend", ["numba", "gensim"])
def test_pitfall_4_each_vector_is_its_own_persons(ties, cli, backend):
    assert cli("embed", ties, "-o", "v.csv", "--backend", backend, *SMALL).status == 0
    vectors = pd.read_csv("v.csv", index_col="id")
    assert list(vectors.index) == [*CLIQUES[0], *CLIQUES[1]]
    for own, other in (CLIQUES, CLIQUES[::-1]):
        for person in own:
            distance = np.linalg.norm(vectors - vectors.loc[person], axis=1)
            distance = pd.Series(distance, vectors.index).drop(person)
            assert distance[distance.index.isin(own)].mean() < distance[other].mean()
    assert sorted(path.name for path in ties.parent.iterdir()) == ["ties.csv", "v.csv"]


def test_pitfall_4_a_person_without_ties_is_counted_before_training(ties, cli):
    pl.DataFrame({"id": [f"p{n:02}" for n in range(1, 17)]}).write_csv("persons.csv")
    study = ties.with_name("study.toml")
    study.write_text('[persons]\nfile = "persons.csv"\n[networks.n]\nties = "ties.csv"\n[[embeddings]]\n')
    assert "16 persons, 2 of them without a tie" in cli("run", study, "--until", "network").out
    assert cli("run", study, "--until", "embed").status == 0
    assert cli("show", study, "embeddings", "--csv").table.select("persons", "reproducible").row(0) == (
        14,
        True,
    )


def test_pitfall_5_fresh_processes_give_the_same_vectors_on_any_cores(town):
    for jobs in ("1", "2"):
        arguments = ["embed", "ties.csv", "-o", f"{jobs}.csv", "--num-walks", 10, "--dine", "--jobs", jobs]
        assert in_new_process("-m", "tiescope", *arguments, cwd=town.parent, PYTHONHASHSEED=jobs).status == 0
    assert town.with_name("1.csv").read_bytes() == town.with_name("2.csv").read_bytes()


def test_pitfall_5_a_run_with_gensim_records_that_it_cannot_be_repeated(ties, cli):
    study = ties.with_name("study.toml")
    study.write_text('[networks.n]\nties = "ties.csv"\n[[embeddings]]\nbackend = "gensim"\nnum_walks = 5\n')
    assert cli("run", study, "--until", "embed").status == 0
    assert json.loads(cli("show", study, "embeddings", "--json").out)[0]["reproducible"] is False


def test_every_format_and_every_kind_of_input_gives_the_same_vectors(ties, cli):
    for suffix in ("parquet", "csv", "kv", "bin", "txt"):
        assert cli("embed", ties, "-o", f"v.{suffix}", *SMALL).status == 0
    expected = pd.read_parquet("v.parquet").set_index("id")
    assert list(expected.columns) == [f"d{d}" for d in range(8)]
    np.testing.assert_array_equal(pd.read_csv("v.csv", index_col="id").astype(np.float32), expected)
    word2vec = KeyedVectors.load_word2vec_format
    for keyed in (KeyedVectors.load("v.kv"), word2vec("v.bin", binary=True), word2vec("v.txt")):
        np.testing.assert_array_equal(keyed[list(expected.index)], expected)
    graph = nx.Graph([*TIES[::-1], ("p15", "p15")])
    for given in (ties, graph, pd.read_csv(ties), pl.read_csv(ties)):
        vectors = tiescope.embed(given, **SETTINGS)
        np.testing.assert_array_equal(vectors.loc[expected.index], expected)
        assert vectors.loc["p15"].isna().all()


def test_a_matrix_keeps_its_rows_and_a_graph_its_nodes(ties):
    graph = nx.barbell_graph(7, 0)
    graph.add_node(14)
    from_matrix = tiescope.embed(nx.to_scipy_sparse_array(graph, range(15)), **SETTINGS)
    assert list(from_matrix.index) == list(range(15))
    np.testing.assert_array_equal(from_matrix, tiescope.embed(graph, **SETTINGS).sort_index())
    np.testing.assert_array_equal(from_matrix[:14], tiescope.embed(nx.to_pandas_edgelist(graph), **SETTINGS))
    assert list(tiescope.embed(nx.grid_2d_graph(2, 2), **SETTINGS).index) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    with pytest.raises(tiescope.InputError, match='did you mean "num_walks"'):
        tiescope.embed(graph, numwalks=3)


def test_the_command_gives_the_vectors_of_a_study(finished, cli):
    out = finished.with_name("v.parquet")
    cli(
        "embed",
        finished.with_name("ties.csv"),
        "-o",
        out,
        "--dimension",
        4,
        "--num-walks",
        20,
        "--epochs",
        1,
        "--dine",
    )
    stored = next(finished.parent.rglob("table-dine.parquet")).with_name("vectors.npy")
    np.testing.assert_array_equal(pl.read_parquet(out).drop("id").to_numpy(), np.load(stored))


def test_line_from_the_command_from_python_and_in_a_study_is_the_same(ties, cli):
    ended = cli("embed", ties, "-o", "v.csv", "--method", "line", "--dimension", 4)
    assert "14 vectors of 8 dimensions" in ended.out
    vectors = pd.read_csv("v.csv", index_col="id").astype(np.float32)
    np.testing.assert_array_equal(tiescope.embed(ties, method="line", dimension=4).dropna(), vectors)
    assert tiescope.embed(ties, method="line", order="second").shape == (15, 16)

    study = ties.with_name("study.toml")
    for block in ('method = "line"\ndimension = 4', 'file = "v.csv"'):
        study.write_text(f'[networks.n]\nties = "ties.csv"\n[[embeddings]]\n{block}\n')
        assert cli("run", study, "--until", "embed").status == 0
    trained, read = (np.load(file) for file in ties.parent.rglob("vectors.npy"))
    np.testing.assert_array_equal(trained, read)
    np.testing.assert_array_equal(trained[:14], vectors)


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        (["--method", "line", "--num-walks", 100], 'num_walks is a setting of "deepwalk"'),
        (["--order", "first"], 'order is a setting of "line"'),
        (["--method", "line", "--order", "third"], '"third" is not allowed'),
    ],
)
def test_an_option_of_another_method_is_refused(ties, cli, options, refusal):
    ended = cli("embed", ties, "-o", "v.csv", *options)
    assert ended.status == 2
    assert refusal in ended.err
