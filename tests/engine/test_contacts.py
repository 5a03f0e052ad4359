import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from engine.errors import InputError
from engine.network.building import build_network
from engine.network.contacts import MOST_LEVELS, contact_measures
from engine.network.store import open_network
from engine.reading.ties import Records

LAYERS = {"kin": ["0", "1"], "work": ["2"], "both": ["1", "2"], "none": []}


def stored(ties, persons, folder):
    """A record of each person with themselves keeps everyone, and their number is their row."""
    everyone = pl.DataFrame({"source": range(persons), "target": range(persons), "relation": 0})
    rows = pl.concat([ties, everyone], how="vertical_relaxed").cast(pl.String)
    build_network([Records(*rows.with_columns(pl.col("source", "target").str.zfill(6)))], folder, jobs=1)
    return open_network(folder)


def with_gaps(rng, values):
    return values.scatter(np.flatnonzero(rng.random(len(values)) < 0.3), None)


def random_case(seed, persons, records, levels=("low", "mid", "high", "unused")):
    rng = np.random.default_rng(seed)
    ends = rng.integers(persons, size=(2, records))
    ties = pl.DataFrame({"source": ends[0], "target": ends[1], "relation": rng.integers(4, size=records)})
    columns = [
        pl.Series("school", rng.choice(levels[:-1], persons).tolist(), pl.Enum(levels)),
        pl.Series("income", rng.normal(1e9, 1e3, persons)),
        pl.Series("age", rng.integers(100, size=persons)),
    ]
    return ties, pl.DataFrame([with_gaps(rng, column) for column in columns])


def by_sparse_product(ties, attributes):
    persons, degrees, make_up = attributes.height, {}, {}
    measures = {f"mean {name}": attributes[name] for name in ("income", "age")}
    for level in attributes["school"].dtype.categories:
        measures[f"share school {level}"] = attributes["school"] == level
    for layer, relations in LAYERS.items():
        inside = ties.filter(
            pl.col("relation").cast(str).is_in(relations), pl.col("source") != pl.col("target")
        )
        matrix = csr_array(
            (np.ones(len(inside)), tuple(inside[:, :2].to_numpy().T)), shape=(persons, persons)
        )
        matrix = (matrix + matrix.T > 0).astype(float)
        degrees[f"ties {layer}"] = matrix.sum(axis=1)
        for name, values in measures.items():
            known = matrix @ values.is_not_null().to_numpy().astype(float)
            sums = matrix @ values.cast(float).fill_null(0).to_numpy()
            make_up[f"{layer}: {name}"] = sums / np.where(known > 0, known, np.nan)
    return pl.DataFrame(degrees | make_up, nan_to_null=True)


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(1, 400))
def test_it_agrees_with_a_sparse_product(tmp_path_factory, seed, persons, records):
    ties, attributes = random_case(seed, persons, records)
    ties[0, "target"] = (ties[0, "source"] + 1) % persons
    network = stored(ties, persons, tmp_path_factory.mktemp("contacts"))
    rows = np.random.default_rng(seed).integers(persons, size=50)
    found = contact_measures(network, LAYERS, attributes, rows, jobs=1)
    expected = by_sparse_product(ties, attributes)[rows]
    assert found.columns == expected.columns
    assert found.null_count().equals(expected.null_count())
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), rtol=1e-14)


def test_blocks_and_jobs_change_nothing(tmp_path, monkeypatch):
    ties, attributes = random_case(1, 1000, 9000)
    network, rows = stored(ties, 1000, tmp_path), np.arange(1000)
    whole = contact_measures(network, LAYERS, attributes, rows, jobs=1)
    np.testing.assert_allclose(whole.to_numpy(), by_sparse_product(ties, attributes).to_numpy(), rtol=1e-14)
    monkeypatch.setattr("engine.network.contacts.BLOCK_PERSONS", 37)
    assert contact_measures(network, LAYERS, attributes, rows, jobs=3).equals(whole)
    assert contact_measures(network, LAYERS, attributes, rows[:0], jobs=1).equals(whole.clear())
    assert contact_measures(network, LAYERS, pl.DataFrame(), rows, jobs=1).equals(whole[:, : len(LAYERS)])


def test_someone_outside_the_network_has_no_ties_and_no_make_up(tmp_path):
    ties, attributes = random_case(2, 10, 100)
    found = contact_measures(stored(ties, 10, tmp_path), LAYERS, attributes, np.array([9, -1]), jobs=1)
    assert found.row(1) == (0, 0, 0, 0, *[None] * 24)


def test_only_the_commonest_levels_get_a_column_and_the_rest_stay_in_the_shares(tmp_path):
    levels = [f"s{number}" for number in range(300)]
    ties, attributes = random_case(3, 2000, 9000, levels)
    found = contact_measures(stored(ties, 2000, tmp_path), LAYERS, attributes, np.arange(2000), jobs=1)
    commonest = sorted(levels, key=lambda level: -(attributes["school"] == level).sum())[:MOST_LEVELS]
    assert [name for name in found.columns if name.startswith("kin: share")] == [
        f"kin: share school {level}" for level in levels if level in commonest
    ]
    np.testing.assert_allclose(
        found.to_numpy(), by_sparse_product(ties, attributes)[found.columns].to_numpy()
    )


def test_two_measures_of_one_name_are_refused(tmp_path):
    network = stored(pl.DataFrame({"source": [0], "target": [1], "relation": [0]}), 2, tmp_path)
    attributes = pl.DataFrame({"a": "b c", "a b": ["c", "c"]}, {"a": pl.Enum(["b c"]), "a b": pl.Enum(["c"])})
    with pytest.raises(InputError, match="the same name"):
        contact_measures(network, LAYERS, attributes, np.arange(2), jobs=1)
