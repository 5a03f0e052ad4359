import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from engine.network.building import build_network
from engine.network.store import read_keys
from engine.reading.keys import respelled_regions, rows_of
from engine.reading.ties import Records
from engine.regions import aggregation
from engine.regions.aggregation import count_ties, pair_utility
from engine.regions.correlation import partial_correlation, pearson
from engine.regions.utility import region_strength


@given(st.integers(0, 1000), st.integers(1, 3))
def test_counts_equal_the_sparse_product(tmp_path_factory, seed, jobs):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("regions")
    (u, v), relation, homes = (
        rng.integers(40, size=(2, 300)),
        rng.integers(3, size=300),
        rng.integers(-1, 5, 40),
    )
    network = build_network(
        [Records(*(pl.Series(x).cast(pl.String) for x in (u, v, relation)))], folder, jobs=1
    ).network
    layers, counts = [["0", "1", "2"], ["0"], ["1", "2"]], np.zeros((3, 5, 5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregation, "SPAN_ARCS", 100)
        count_ties(
            network, homes[read_keys(folder).cast(int).to_numpy()].astype(np.int32), layers, counts, jobs=jobs
        )
    residence = (homes[:, None] == np.arange(5)).astype(int)
    for found, layer in zip(counts, layers, strict=True):
        kept = np.isin(relation.astype(str), layer) & (u != v)
        a = sparse.csr_array((np.ones(kept.sum()), (u[kept], v[kept])), shape=(40, 40))
        np.testing.assert_array_equal(found, residence.T @ ((a + a.T) > 0).astype(int) @ residence)


@pytest.mark.parametrize("cells", [1, 1000])
def test_the_check_table_of_region_pairs(toys, tmp_path, monkeypatch, cells):
    monkeypatch.setattr(aggregation, "BLOCK_CELLS", cells)
    network = build_network(
        [Records(*pl.read_csv(toys / "toy_utility_ties.csv", infer_schema=False))], tmp_path, jobs=1
    ).network
    persons = pl.read_csv(toys / "toy_utility_persons.csv")
    persons = persons[rows_of(read_keys(tmp_path), persons["person"])]
    homes = np.array(["ABC".index(region) for region in persons["region"]], np.int32)
    blocks = list(
        pair_utility(network, np.ascontiguousarray(persons[:, 4:].to_numpy(), np.float32), homes, 3, jobs=2)
    )
    ties, gamma = (np.concatenate([block[part] for block in blocks]) for part in (1, 2))
    q, terms = region_strength(gamma[..., 0])
    expected = pl.read_csv(toys / "toy_utility_expected_groups.csv")
    for _, pair, n, value, _ in expected.filter(statistic="region_pair").rows():
        at = "ABC".index(pair[0]), "ABC".index(pair[2])
        assert (ties[at], gamma[at][0], gamma[at[::-1]][0]) == pytest.approx((n, value, value), abs=1e-6)
    wanted = expected.filter(statistic="region_strength")
    np.testing.assert_allclose([terms, q], wanted.select("n", "value").to_numpy().T, atol=1e-6)


@given(st.integers(0, 1000))
def test_a_partial_correlation_equals_the_inverse_of_the_covariance(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(30, 4)) @ rng.normal(size=(4, 4))
    precision = np.linalg.inv(np.cov(values[1:].T))
    values[0, 3] = np.nan
    values *= [1e-9, 1e6, 1e12, 1e-6]
    found = partial_correlation(values[:, 0], values[:, 1], values[:, 2:])
    assert (found.n, found.value) == pytest.approx(
        (29, -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    )


def test_an_undefined_correlation_is_missing_with_its_reason():
    x = np.arange(5.0)
    assert "fewer than 3" in pearson(x[:2], x[:2]).reason
    assert "does not vary" in pearson(x, (x + 0.1) - x).reason
    assert "fully explain" in partial_correlation(x**2, x, 3 * x[:, None]).reason


def test_region_codes_are_respelled_only_beyond_doubt():
    codes = pl.Series(["GM0363", "GM0014", "WK0014", "Ede", "7"])
    written = pl.Series(["363", "0363", "gm363", "14", "PV363", "ede", "GM0007", None, "0"])
    expected = ["GM0363", "GM0363", "GM0363", "14", "PV363", "Ede", "7", None, "0"]
    assert respelled_regions(written, codes).to_list() == expected
