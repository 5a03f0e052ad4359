"""A weighted graph of regions as Louvain reads it, and the modularity of a partition."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.compiled import kernel

Labels = NDArray[np.uint16]
"""Numbers of nodes or of communities. Unsigned, which spares the kernels a test for negative indices."""


class Graph(NamedTuple):
    """Each node's edges in the order of its neighbours, from `starts[node]` up to `starts[node + 1]`.

    A node that stands for a community has no edge to itself: the weight inside counts in its strength only.
    """

    starts: NDArray[np.uint64]
    neighbours: Labels
    weights: Floats
    strengths: Floats


def graph_of(weights: Floats, regions: Ints) -> Graph:
    """Return the graph of the positive weights among `regions`, which rise and become nodes 0, 1, ...

    Only weights above the diagonal are read: Louvain is sure to end only if both ends of an edge agree.
    """
    room = 2 * np.count_nonzero(np.triu(weights > 0, 1))
    size = len(regions)
    graph = Graph(np.zeros(size + 1, np.uint64), np.empty(room, np.uint16), np.empty(room), np.zeros(size))
    _list_edges(np.ascontiguousarray(weights, np.float64), regions, graph)
    return graph


@kernel()
def _list_edges(weights: Floats, regions: Ints, graph: Graph) -> None:
    edges = 0
    for node in range(len(regions)):
        for other in range(len(regions)):
            weight = weights[regions[min(node, other)], regions[max(node, other)]]
            if weight > 0 and other != node:
                graph.neighbours[edges] = other
                graph.weights[edges] = weight
                graph.strengths[node] += weight
                edges += 1
        graph.starts[node + 1] = edges


def modularity(weights: Floats, communities: Ints) -> float:
    """Return Newman's modularity at resolution 1, or NaN for a graph without edges.

    With k_i the sum of row i and 2m the sum of all weights:
        Q = sum over i, j in one community of (w_ij - k_i k_j / 2m) / 2m
    """
    strengths = weights.sum(axis=1)
    total = strengths.sum()
    if total == 0:
        return math.nan
    inside = weights.sum(where=communities[:, None] == communities)
    shares = np.bincount(np.unique(communities, return_inverse=True)[1], strengths / total)
    return float(inside / total - np.square(shares).sum())
