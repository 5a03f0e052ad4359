import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from engine.communities import consensus as module
from engine.communities.consensus import (
    consensus,
    louvain_round,
    most_frequent,
    share_agreeing,
    times_together,
)
from engine.communities.graph import graph_of
from engine.errors import InputError

TRIANGLES = nx.to_numpy_array(nx.barbell_graph(3, 0))
RING = nx.to_numpy_array(nx.cycle_graph(12)) * 0.1


def found(weights, runs=50, seed=1, jobs=1, **more):
    return consensus(weights, runs=runs, seed=seed, jobs=jobs, **more)


def runs_of(weights, number, runs=50, seed=1):
    return louvain_round(graph_of(weights, np.arange(len(weights))), number, runs=runs, seed=seed, jobs=1)


def together(partition):
    return partition[:, None] == partition


def noise(size=80):
    upper = np.triu(np.random.default_rng(0).poisson(1, (size, size)), 1)
    return (upper + upper.T).astype(float)


def assert_same(result, other):
    np.testing.assert_array_equal(result.communities, other.communities)
    np.testing.assert_array_equal(result.agreement, other.agreement)
    assert (result.rounds, result.settled) == (other.rounds, other.settled)


@pytest.mark.parametrize("scale", [1, 0.1, 1e-9])
def test_two_triangles_settle_at_once(scale):
    result = found(TRIANGLES * scale)
    assert result.communities.tolist() == [0, 0, 0, 1, 1, 1]
    assert result.agreement.tolist() == [1] * 6
    assert (result.rounds, result.settled) == (1, True)
    assert result.modularity == pytest.approx(5 / 14)


def test_a_ring_ends_in_arcs():
    result = found(RING, runs=1000)
    assert (result.communities != np.roll(result.communities, 1)).sum() == len(set(result.communities)) > 1
    assert result.agreement.max() < 1


@pytest.mark.parametrize(("inside", "between"), [(3, 1.5), (0.3, 0.005)], ids=["dense", "sparse"])
def test_planted_communities_come_back_by_falling_size(inside, between):
    random = np.random.default_rng(0)
    planted = random.permutation(np.repeat(range(4), [90, 70, 60, 50]))
    upper = np.triu(random.poisson(np.where(together(planted), inside, between)), 1)
    np.testing.assert_array_equal(found((upper + upper.T).astype(float)).communities, planted)


def test_components_of_equal_size_are_numbered_by_first_region():
    component = np.array([7, 5, 3, 3, 5, 7, 3, 1, 1])
    result = found(together(component) - np.eye(9))
    assert result.communities.tolist() == [1, 2, 0, 0, 2, 1, 0, 3, 3]


def test_regions_without_an_edge_take_no_part():
    padded, kept = np.zeros((83, 83)), np.delete(np.arange(83), [0, 40, 82])
    padded[np.ix_(kept, kept)] = noise()
    result, without = found(padded), found(noise())
    assert result.communities[[0, 40, 82]].tolist() == [-1] * 3
    assert np.isnan(result.agreement[[0, 40, 82]]).all()
    np.testing.assert_array_equal(result.communities[kept], without.communities)
    np.testing.assert_array_equal(result.agreement[kept], without.agreement)
    assert result.modularity == pytest.approx(without.modularity)


@pytest.mark.parametrize("size", [0, 1, 3])
def test_a_graph_without_edges_has_no_communities(size):
    result = found(np.zeros((size, size)))
    assert result.communities.tolist() == [-1] * size
    assert np.isnan(result.agreement).all()
    assert math.isnan(result.modularity)
    assert result.rounds == 0


def test_no_runs_are_refused():
    with pytest.raises(InputError, match="0 runs"):
        found(TRIANGLES, runs=0)


@pytest.mark.parametrize("scale", [1e-12, 0.3, 1e9])
def test_the_scale_of_the_weights_changes_nothing(scale):
    assert_same(found(noise() * scale), found(noise()))


def test_the_seed_decides_the_result_and_the_number_of_threads_does_not():
    assert_same(found(noise(), runs=55, jobs=3), found(noise(), runs=55))
    assert not np.array_equal(found(noise(), seed=2).agreement, found(noise()).agreement)


def test_each_seed_round_and_run_has_its_own_stream():
    partitions = [runs_of(noise(), number, 15, seed) for seed in (1, 2) for number in (1, 2)]
    assert len(np.unique(np.concatenate(partitions), axis=0)) == 60


def test_rounds_follow_the_plain_recipe():
    weights, rounds = noise(200), 0
    while rounds == 0 or not np.isin(weights, (0, 50)).all():
        rounds += 1
        weights = sum(map(together, runs_of(weights, rounds))) * (1 - np.eye(200))
    components = list(nx.connected_components(nx.from_numpy_array(weights)))
    result = found(noise(200))
    assert (result.rounds, result.settled) == (rounds, True)
    assert rounds > 2
    assert [set(np.flatnonzero(result.communities == n)) for n in range(len(components))] == sorted(
        components, key=lambda component: (-len(component), min(component))
    )
    assert result.modularity == pytest.approx(
        nx.community.modularity(nx.from_numpy_array(noise(200)), components)
    )
    np.testing.assert_array_equal(
        result.agreement, share_agreeing(runs_of(noise(200), 1), result.communities)
    )


def test_runs_that_never_agree_stop_after_ten_rounds_with_the_most_frequent_partition(monkeypatch):
    answers = iter([[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1]] * 10)
    monkeypatch.setattr(module, "louvain", lambda graph, random: next(answers))
    result = found(TRIANGLES, runs=3)
    assert (result.rounds, result.settled) == (10, False)
    assert result.communities.tolist() == [1, 1, 0, 0, 0, 0]
    assert result.modularity == pytest.approx(10 / 14 - (4 / 14) ** 2 - (10 / 14) ** 2)


def test_the_earliest_of_equally_frequent_partitions_wins():
    partitions = np.array([[0, 0, 0], [0, 1, 1], [0, 0, 1], [0, 0, 1], [0, 1, 1]], np.uint16)
    assert most_frequent(partitions).tolist() == [0, 1, 1]


@given(arrays(np.uint16, st.tuples(st.integers(1, 150), st.integers(1, 12)), elements=st.integers(0, 3)))
def test_times_together_match_a_plain_count(partitions):
    expected = sum(map(together, partitions)) * (1 - np.eye(partitions.shape[1]))
    np.testing.assert_array_equal(times_together(partitions), expected)


def test_times_together_count_past_sixteen_bits():
    assert times_together(np.zeros((70_000, 2), np.uint16))[0, 1] == 70_000


@pytest.mark.parametrize(
    ("run", "agrees"),
    [
        ([1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 1, 1]),
        ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 1, 1]),
        ([0, 1, 1, 1, 2, 2], [0, 1, 1, 1, 1, 1]),
        ([0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 1]),
        ([0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0]),
    ],
    ids=["renamed", "crosses over", "alone", "halved", "swallowed"],
)
def test_agreement_by_hand(run, agrees):
    communities = np.array([0, 0, 0, 0, 1, 1])
    partitions = np.array([run, communities], np.uint16)
    assert share_agreeing(partitions, communities).tolist() == [(1 + agree) / 2 for agree in agrees]


def test_only_the_region_between_two_cliques_is_uncertain():
    result = found(nx.to_numpy_array(nx.barbell_graph(6, 1), nodelist=range(13)), runs=200)
    assert np.delete(result.agreement, 6).tolist() == [1] * 12
    assert result.agreement[6] == pytest.approx(0.5, abs=0.1)


def test_progress_rises_to_the_end_and_names_the_round():
    calls = []
    result = found(
        noise(), progress=lambda done, total, **measures: calls.append((done / total, measures["round"]))
    )
    assert calls == sorted(calls)
    assert calls[-1] == (1, result.rounds)
    assert {number for _, number in calls} == set(range(1, result.rounds + 1))
