import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from engine.bins import equal_count_bins
from engine.explanation.differences import utility_by_difference
from engine.explanation.streamed_tenths import CutSearch
from engine.explanation.utility import HALF
from engine.network.store import NO_SET, Network

ORDER = ["primary", "secondary", "bachelor", "master"]


def network_of(pairs, persons):
    """Return the network, and its ties in their order."""
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    arcs = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(persons, persons))
    arcs = (arcs + arcs.T).sorted_indices()
    one_set = np.zeros(arcs.nnz, np.uint16), np.array([NO_SET]), np.array([0]), np.array([len(pairs)])
    return Network(arcs.indptr.astype(np.int64), arcs.indices.astype(np.int32), *one_set, ("tie",)), pairs


def random_case(seed, persons, records):
    rng = np.random.default_rng(seed)
    columns = [
        pl.Series("age", rng.integers(18, 90, persons)),
        pl.Series("wealth", rng.lognormal(8, 4, persons) * rng.integers(-1, 2, persons)),
        pl.Series("children", rng.choice([0.0, 1, 2, 7], persons)),
        pl.Series("school", rng.choice(ORDER, persons).tolist(), pl.Enum(ORDER)),
        pl.Series("faith", rng.choice(list("abcd"), persons).tolist(), pl.Enum(list("abcd"))),
    ]
    gaps = [np.flatnonzero(rng.random(persons) < 0.15) for _ in columns]
    attributes = pl.DataFrame([column.scatter(at, None) for column, at in zip(columns, gaps, strict=True)])
    h = rng.beta(0.6, 1.5, (persons, 5)).astype(np.float32)
    h[:3] = np.nan
    return *network_of(rng.integers(persons, size=(records, 2)), persons), h, attributes


def by_definition(pairs, h, dimension, column):
    """Return which ties count, and their difference, bin and utility."""
    e = h[pairs[:, 0]].astype(float) * h[pairs[:, 1]]
    mu = e.mean(axis=1) - np.delete(e, dimension, axis=1).mean(axis=1)
    ranks = {"children": [0, 1, 2, 7], "school": ORDER, "faith": list("abcd")}.get(column.name)
    values = np.array([np.nan if x is None else ranks.index(x) if ranks else x for x in column])
    difference = np.abs(values[pairs[:, 0]] - values[pairs[:, 1]])
    known = ~np.isnan(difference + mu)
    difference = np.sign(difference[known]) if column.name == "faith" else difference[known]
    return known, difference, difference.astype(int) if ranks else equal_count_bins(difference, 10), mu[known]


def test_the_check_table(toys):
    persons = pl.read_csv(toys / "toy_utility_persons.csv")
    ends = pl.read_csv(toys / "toy_utility_ties.csv").select(
        pl.col("source", "target").str.slice(1).cast(int) - 1
    )
    h = np.ascontiguousarray(persons.select("h0", "h1", "h2", "h3").to_numpy(), np.float32)
    found, _ = utility_by_difference(network_of(ends.to_numpy(), 7)[0], h, 0, persons[["education"]], jobs=1)
    expected = pl.read_csv(toys / "toy_utility_expected_groups.csv").filter(statistic="education_difference")
    wanted = expected.select(pl.col("key").cast(int), "n", "value", "sd").rows()
    assert found["bin", "ties", "mean", "sd"].rows() == [pytest.approx(row, abs=1e-6) for row in wanted]


@given(st.integers(0, 1000), st.sampled_from([1, 12, 2000]))
def test_both_tables_agree_with_sorting_all_ties(seed, records):
    network, pairs, h, attributes = random_case(seed, 120, records)
    table, deciles = utility_by_difference(network, h, 2, attributes, ordered=["school"], jobs=1)
    for column in attributes:
        _, difference, bins, mu = by_definition(pairs, h, 2, column)
        kind = "number" if column.name in ("age", "wealth") else "level"
        ties = pl.DataFrame({"bin": bins, "difference": difference, "mu": mu})
        expected = ties.group_by("bin").agg(
            pl.mean("difference"), pl.len(), mean=pl.mean("mu"), sd=pl.std("mu")
        )
        found = table.filter(attribute=column.name, kind=kind)[:, 2:].to_numpy()
        np.testing.assert_allclose(found, expected.sort("bin").to_numpy(), rtol=1e-9, atol=1e-9)
        tenths = []
        for level in np.unique(bins) if kind == "level" else ():
            values = mu[bins == level]
            tenth = equal_count_bins(values, 10)
            tenths += [(level, k, (tenth == k).sum(), values[tenth == k].mean()) for k in np.unique(tenth)]
        assert deciles.filter(attribute=column.name)[:, 1:].rows() == [
            pytest.approx(row, abs=1 / HALF / 5) for row in tenths
        ]


def test_spans_keep_the_ranks_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr("engine.explanation.differences.SPAN_ARCS", 700)
    network, pairs, h, attributes = random_case(1, 400, 6000)
    asked = network, h, 4, attributes
    one, three = (utility_by_difference(*asked, ordered=["school"], jobs=jobs) for jobs in (1, 3))
    assert one[0].equals(three[0])
    assert one[1].equals(three[1])
    for column in attributes:
        _, _, bins, mu = by_definition(pairs, h, 4, column)
        rows = one[0].filter(attribute=column.name)
        np.testing.assert_allclose(rows["mean"], np.bincount(bins, mu) / np.bincount(bins), atol=1e-12)
        assert rows["ties"].to_list() == np.bincount(bins).tolist()


def test_an_attribute_that_nobody_has_gives_no_rows():
    network, _, h, attributes = random_case(2, 30, 100)
    for nothing in (attributes.clear(30), pl.DataFrame()):
        table, deciles = utility_by_difference(network, h, 0, nothing, jobs=1)
        assert (table.shape, deciles.shape) == ((0, 7), (0, 5))


@given(
    st.lists(st.floats(0, 1e300).map(abs) | st.sampled_from([0.0, 1.0, 1 + 2**-52]), min_size=1, max_size=200)
)
@example([2.0**-power for power in range(0, 1070, 5)])
def test_streamed_tenths_are_those_of_a_stable_sort(values):
    blocks = np.array_split(np.array(values), 3)
    search = CutSearch(max(values))
    while not search.done:
        for block in blocks:
            search.add(search.count(block))
        search.narrow()
    tenths = search.tenths()
    found = np.concatenate([tenths.of(block) for block in blocks])
    np.testing.assert_array_equal(found, equal_count_bins(values, 10))
