"""Small networks with known groups, and whether an embedding finds them."""

import itertools

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def network(pairs, persons):
    source, target = np.array(pairs).reshape(-1, 2).T.astype(int)
    arcs = sparse.csr_array((np.ones(len(source)), (source, target)), shape=(persons, persons))
    arcs = (arcs + arcs.T).sorted_indices()
    return arcs.indptr.astype(np.int64), arcs.indices.astype(np.int32)


def cliques(sizes):
    """Return the ties and each person's clique."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    members = (np.flatnonzero(group == number) for number in range(len(sizes)))
    return [pair for clique in members for pair in itertools.combinations(clique, 2)], group


def communities(persons=1500, groups=6):
    """Return a network in which nine ties in ten stay within a group, with a hub, and the groups."""
    random = np.random.default_rng(0)
    source, target = random.integers(persons, size=(2, 8 * persons))
    target = np.where(random.random(len(source)) < 0.9, target - target % groups + source % groups, target)
    source[:200] = 0
    return network(np.column_stack([source, target])[source != target], persons), np.arange(persons) % groups


def nearest_is_own(vectors, group):
    distance = cdist(vectors, vectors) + np.diag(np.full(len(group), np.inf))
    return np.mean(group[distance.argmin(axis=1)] == group)
