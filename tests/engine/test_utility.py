import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.explanation.strength import UNKNOWN, strength_by_level, strength_correlation
from engine.explanation.utility import HALF, edge_utility
from engine.network.building import build_network
from engine.network.store import read_keys
from engine.reading.keys import rows_of
from engine.reading.ties import Records


def utility_of(ties, keys, h, folder, jobs=2):
    network = build_network([Records(*ties.cast(pl.String))], folder, jobs=jobs).network
    stored = read_keys(folder)
    strength = np.full((network.persons, h.shape[1]), np.nan, np.float32)
    found = edge_utility(network, h[rows_of(stored, keys).to_numpy()].astype(np.float32), strength, jobs=jobs)
    return found, strength, rows_of(keys, stored).fill_null(-1).to_numpy()


@pytest.fixture
def toy(toys):
    persons = pl.read_csv(toys / "toy_utility_persons.csv")
    return persons, persons.select("h0", "h1", "h2", "h3").to_numpy()


def test_the_check_table_of_groups(toys, toy, tmp_path):
    persons, h = toy
    found, strength, rows = utility_of(
        pl.read_csv(toys / "toy_utility_ties.csv"), persons["person"], h, tmp_path
    )
    education = persons["education"].cast(pl.String).cast(pl.Enum(["1", "2", "3"]))
    ours = {
        "relation": found.by_relation.filter(pl.col("ties") > 0, dimension=0).select(
            "relation", "ties", "mean", "sd"
        ),
        "strength_by_education": strength_by_level(strength, rows, education).filter(dimension=0)[:, 2:],
        "strength_correlation": strength_correlation(strength, rows, persons["age"])[:1, 1:].with_columns(
            sd=None
        ),
    }
    expected = pl.read_csv(toys / "toy_utility_expected_groups.csv")
    for statistic, table in ours.items():
        wanted = expected.filter(statistic=statistic).drop("statistic").rows()
        assert table.rows() == [pytest.approx(row, abs=1e-6) for row in wanted]
    wanted = expected.filter(statistic="person_strength")["value"].to_numpy()
    np.testing.assert_allclose(np.where(rows >= 0, strength[rows, 0], 0), wanted, atol=1e-6)


def test_the_check_table_of_ties(toys, toy, tmp_path):
    persons, h = toy
    expected = pl.read_csv(toys / "toy_utility_expected_ties.csv")
    one_relation_each = expected.select("person_1", "person_2", relation=pl.int_range(pl.len()))
    means = utility_of(one_relation_each, persons["person"], h, tmp_path)[0].by_relation["mean"]
    np.testing.assert_allclose(means.to_numpy().reshape(4, 7).T, expected[:, 2:].to_numpy(), atol=1e-6)


def random_case(seed, persons, rows, width):
    rng = np.random.default_rng(seed)
    ends = rng.integers(persons, size=(2, rows))
    ties = pl.DataFrame({"source": ends[0], "target": ends[1], "relation": rng.integers(3, size=rows)})
    h = rng.beta(0.6, 1.5, (persons, width)).round(3).astype(np.float32).astype(np.float64)
    return ties, pl.int_range(persons, eager=True).cast(pl.String), h


def by_definition(ties, h):
    pairs = np.unique(np.sort(ties.filter(pl.col("source") != pl.col("target"))[:, :2].to_numpy()), axis=0)
    e = h[pairs[:, 0]] * h[pairs[:, 1]]
    without = np.column_stack([np.delete(e, d, axis=1).mean(axis=1) for d in range(h.shape[1])])
    return pairs, e.mean(axis=1, keepdims=True) - without


@given(st.integers(0, 1000), st.sampled_from([2, 3, 16, 33]))
def test_every_table_agrees_with_the_definition(tmp_path_factory, seed, width):
    ties, keys, h = random_case(seed, 60, 900, width)
    found, strength, rows = utility_of(ties, keys, h, tmp_path_factory.mktemp("utility"))
    for relation in range(3):
        mu = by_definition(ties.filter(relation=relation), h)[1]
        summary = found.by_relation.filter(relation=str(relation))
        assert summary["ties"].to_list() == [len(mu)] * width
        np.testing.assert_allclose(summary["mean"], mu.mean(axis=0), atol=1e-12)
        np.testing.assert_allclose(summary["sd"], mu.std(axis=0, ddof=1), atol=1e-12)

        values = np.sort(mu[:, -1])
        bins = found.histogram.filter(relation=str(relation), dimension=width - 1)
        for edge, side in (("lower", 1), ("upper", -1)):
            assert (side * (values - np.repeat(bins[edge].to_numpy(), bins["ties"])) > -1e-7).all()
        tenth = np.arange(len(values)) * 10 // len(values)
        deciles = found.deciles.filter(relation=str(relation), dimension=width - 1)
        assert deciles["ties"].to_list() == np.bincount(tenth).tolist()
        widest_bin = 2 / HALF / width
        np.testing.assert_allclose(
            deciles["mean"], np.bincount(tenth, values) / np.bincount(tenth), atol=widest_bin / 2
        )
    pairs, mu = by_definition(ties, h)
    expected = np.zeros_like(h)
    np.add.at(expected, pairs.ravel(), np.repeat(mu, 2, axis=0))
    np.testing.assert_allclose(strength[rows], expected, atol=1e-5)


def test_the_result_does_not_depend_on_jobs(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("engine.explanation.utility.SPAN_ARCS", 1 << 16)
    case = random_case(1, 20_000, 200_000, 4)
    one, three = (utility_of(*case, tmp_path_factory.mktemp("jobs"), jobs) for jobs in (1, 3))
    assert one[0].by_relation.equals(three[0].by_relation)
    assert one[0].histogram.equals(three[0].histogram)
    np.testing.assert_array_equal(one[1], three[1])


def test_unknown_is_a_level_and_what_is_undefined_is_missing():
    strength, rows = np.array([[1.0], [3.0], [8.0]], np.float32), np.array([0, 1, 2, -1])
    level = pl.Series("x", ["a", "a", None, "b"], pl.Enum(["b", "a", "unused"]))
    assert strength_by_level(strength, rows, level)[:, 2:].rows() == [
        ("b", 1, 0, None),
        ("a", 2, 2, pytest.approx(2**0.5)),
        (UNKNOWN, 1, 8, None),
    ]
    assert strength_correlation(strength, rows, pl.Series("x", [5.0, 5, 5, None]))[:, 2:].rows() == [
        (3, None)
    ]


def test_persons_without_a_vector_are_left_out_with_their_ties(tmp_path):
    ties, keys, h = random_case(3, 60, 900, 3)
    h[:10] = np.nan
    found, strength, rows = utility_of(ties, keys, h, tmp_path)
    kept = ties.filter(pl.col("source") >= 10, pl.col("target") >= 10)
    mu = by_definition(kept.filter(relation=0), h)[1]
    assert found.by_relation.filter(relation="0")["ties"].to_list() == [len(mu)] * 3
    np.testing.assert_allclose(found.by_relation.filter(relation="0")["mean"], mu.mean(axis=0), atol=1e-12)

    pairs, mu = by_definition(kept, h)
    expected = h * 0
    np.add.at(expected, pairs.ravel(), np.repeat(mu, 2, axis=0))
    np.testing.assert_allclose(strength[rows], expected, atol=1e-5)
    by_level = strength_by_level(strength, rows, pl.Series("x", ["a"] * 60, pl.Enum(["a"])))
    assert by_level.row(0)[3:5] == (50, pytest.approx(expected[10:, 0].mean(), abs=1e-5))
    age = np.arange(60.0)
    r = np.corrcoef(age[10:], expected[10:, 0])[0, 1]
    assert strength_correlation(strength, rows, pl.Series("x", age)).row(0)[2:] == (
        50,
        pytest.approx(r, abs=1e-5),
    )
