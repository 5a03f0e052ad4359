import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.communities import louvain as kernels
from engine.communities.graph import graph_of, modularity
from engine.communities.louvain import louvain

SCALES = [1, 0.1, 1e-9, 1e-12, 1e9]


def whole_graph(weights):
    return graph_of(weights, np.arange(len(weights)))


def partitions(weights, runs):
    graph = whole_graph(weights)
    return [louvain(graph, np.random.default_rng(run)) for run in range(runs)]


def random_weights(seed, size, density):
    random = np.random.default_rng(seed)
    upper = np.triu(random.lognormal(0, 2, (size, size)) * (random.random((size, size)) < density), 1)
    upper[0, 1] += 1
    return upper + upper.T


def gravity(size):
    random = np.random.default_rng(0)
    place, people = random.random((size, 2)), random.lognormal(0, 1, size)
    distance = np.linalg.norm(place[:, None] - place, axis=2)
    return np.outer(people, people) / (distance + 0.01) ** 2 * (1 - np.eye(size))


def groups(partition):
    return [set(np.flatnonzero(partition == number).tolist()) for number in np.unique(partition)]


def merged(weights, partition):
    member = np.eye(partition.max() + 1)[partition]
    return member.T @ weights @ member


any_weights = st.builds(
    random_weights, st.integers(0, 999), st.integers(2, 60), st.sampled_from([0.05, 0.3, 1])
)


@pytest.mark.parametrize("scale", SCALES)
def test_two_triangles_are_found_at_every_scale(scale):
    weights = nx.to_numpy_array(nx.barbell_graph(3, 0)) * scale
    for partition in partitions(weights, 100):
        assert partition.tolist() == [0, 0, 0, 1, 1, 1]
        assert modularity(weights, partition) == pytest.approx(5 / 14)


@pytest.mark.parametrize(
    "graph",
    [nx.cycle_graph(12), nx.grid_2d_graph(7, 7), nx.circulant_graph(40, range(1, 9))],
    ids=["ring", "grid", "thick ring"],
)
def test_equally_good_moves_end_and_are_decided_alike_at_every_scale(graph):
    weights = nx.to_numpy_array(graph)
    unscaled = partitions(weights, 300)
    assert min(modularity(weights, partition) for partition in unscaled) > 0.2
    for scale in SCALES:
        np.testing.assert_array_equal(partitions(weights * scale, 300), unscaled)


def test_a_graph_without_structure_is_one_community():
    [partition] = partitions(1 - np.eye(1500), 1)
    assert not partition.any()


def test_a_component_far_lighter_than_the_rest_is_still_found():
    weights = np.kron(np.diag([1e9, 1e-12]), 1 - np.eye(3))
    assert partitions(weights, 1)[0].tolist() == [0, 0, 0, 1, 1, 1]


@given(any_weights)
def test_modularity_is_that_of_networkx(weights):
    partition = np.random.default_rng(0).integers(-1, 3, len(weights))
    expected = nx.community.modularity(nx.from_numpy_array(weights), groups(partition))
    assert modularity(weights, partition) == pytest.approx(expected, abs=1e-12)


def test_a_graph_without_edges_has_no_modularity():
    assert math.isnan(modularity(np.zeros((3, 3)), np.arange(3)))


@given(any_weights)
def test_after_the_moves_no_region_gains_by_another(weights):
    community = np.arange(len(weights), dtype=np.uint16)
    count = kernels._move_nodes(whole_graph(weights), community, np.random.default_rng(0))
    reached = modularity(weights, community)
    assert count == len(set(community))
    for region in range(len(weights)):
        for other in range(count):
            moved = np.where(np.arange(len(weights)) == region, other, community)
            assert modularity(weights, moved) <= reached + 1e-9


@given(any_weights)
def test_merging_adds_up_the_weights_between_communities(weights):
    community = np.random.default_rng(0).permutation(np.arange(len(weights), dtype=np.uint16) // 3)
    expected = merged(weights, community)
    graph = kernels._merge(whole_graph(weights), community, len(expected))
    between, edges = np.zeros_like(expected), slice(graph.starts[-1])
    sources = np.repeat(np.arange(len(expected)), np.diff(graph.starts).astype(int))
    between[sources, graph.neighbours[edges]] = graph.weights[edges]
    np.testing.assert_allclose(between, expected * (1 - np.eye(len(expected))))
    np.testing.assert_allclose(graph.strengths, expected.sum(axis=1))


@given(any_weights)
def test_no_two_communities_gain_by_merging_and_none_spans_two_components(weights):
    [partition] = partitions(weights, 1)
    shares = merged(weights, partition) / weights.sum()
    gains = shares - np.outer(shares.sum(axis=1), shares.sum(axis=1))
    assert np.triu(gains, 1).max() <= 1e-9
    components = list(nx.connected_components(nx.from_numpy_array(weights)))
    assert all(any(group <= component for component in components) for group in groups(partition))


@pytest.mark.parametrize(
    "weights",
    [gravity(90), random_weights(0, 70, 1), random_weights(0, 200, 0.02)],
    ids=["gravity", "noise", "sparse"],
)
def test_mean_modularity_is_that_of_networkx(weights):
    graph = nx.from_numpy_array(weights)
    theirs = [nx.community.louvain_communities(graph, seed=run) for run in range(40)]
    ours = [modularity(weights, partition) for partition in partitions(weights, 200)]
    assert np.mean(ours) == pytest.approx(
        np.mean([nx.community.modularity(graph, p) for p in theirs]), abs=0.003
    )


def test_runs_on_a_ring_cut_it_everywhere_about_equally_often():
    found = partitions(nx.to_numpy_array(nx.cycle_graph(12)), 3000)
    cuts = Counter(
        place for partition in found for place in np.flatnonzero(partition != np.roll(partition, 1))
    )
    assert min(cuts[place] for place in range(12)) > 0.85 * max(cuts.values())
