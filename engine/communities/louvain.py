"""One run of weighted Louvain at resolution 1 (Blondel, Guillaume, Lambiotte and Lefebvre 2008).

Nodes move to the neighbouring community that raises modularity most, until none moves. Each community then
becomes one node, and so on until nothing merges. A node of strength k that joins a community of strength K,
to which its edges weigh `link` together, raises modularity in proportion to its gain

    link - k K / 2m        2m is the sum of all strengths

Region graphs are nearly complete, so adding up a node's links is what takes time. As soon as communities
are few, a table holds the links of every node to every community, and only a node that moves reads its edges.
"""

import numpy as np

from engine.arrays import Floats
from engine.communities.graph import Graph, Labels
from engine.compiled import kernel

_MARGIN = 1e-10
"""A move must win by this share of the node's strength. That is far above rounding at any scale of weights,
so each move truly raises modularity and no node goes back and forth between equally good communities."""

_TABLE_ROWS = 512
"""The most communities for which links are kept in a table: 20 MB a thread at 5,000 regions."""


def louvain(graph: Graph, random: np.random.Generator) -> Labels:
    """Return each node's community, numbered by first node so that equal partitions are equal arrays."""
    return _louvain(graph, random.permutation(len(graph.strengths)).astype(np.uint16))


@kernel()
def _louvain(graph: Graph, shuffled: Labels) -> Labels:
    result = _alone(len(shuffled))
    while True:
        nodes = len(graph.strengths)
        community = _alone(nodes)
        count = _move_nodes(graph, _those_below(shuffled, nodes), community)
        if count == nodes:
            return result
        for region in range(len(result)):
            result[region] = community[result[region]]
        graph = _merge(graph, community, count)


@kernel()
def _alone(nodes: int) -> Labels:
    community = np.empty(nodes, np.uint16)
    for node in range(nodes):
        community[node] = node
    return community


@kernel()
def _those_below(shuffled: Labels, nodes: int) -> Labels:
    """Return a random order of fewer nodes: any part of a random order is one too."""
    order, taken = np.empty(nodes, np.uint16), 0
    for node in shuffled:
        if node < nodes:
            order[taken] = node
            taken += 1
    return order


@kernel()
def _renumber(community: Labels) -> int:
    """Number the communities from 0 by their first node, and return how many there are."""
    from_one, count = np.zeros(len(community), np.uint16), 0
    for node in range(len(community)):
        if from_one[community[node]] == 0:
            count += 1
            from_one[community[node]] = count
        community[node] = from_one[community[node]] - 1
    return count


@kernel()
def _move_nodes(graph: Graph, order: Labels, community: Labels) -> int:
    """Move nodes until none gains by it, and return the number of communities."""
    count = len(order)
    mean_degree = graph.starts[count] / count
    while _sweep_over_edges(graph, order, community):
        count = _renumber(community)
        if count <= _TABLE_ROWS and count < mean_degree:
            _settle_by_table(graph, order, community, count)
            return _renumber(community)
    return count


@kernel()
def _strengths(graph: Graph, community: Labels) -> tuple[Floats, float]:
    """Return the strength K of each community, and 2m."""
    strengths, total = np.zeros(len(community), np.float64), 0.0
    for node in range(len(community)):
        strengths[community[node]] += graph.strengths[node]
        total += graph.strengths[node]
    return strengths, total


@kernel(forceinline=True)
def _add_links(
    graph: Graph, node: np.uint16, community: Labels, links: Floats, linked: Labels, found: np.int64
) -> np.int64:
    """Add the node's edges to `links` by community, append new ones to `linked`, and return its length."""
    for edge in range(graph.starts[node], graph.starts[node + 1]):
        other = community[graph.neighbours[edge]]
        linked[np.uint64(found)] = other  # written always and kept if new: a branch would be mispredicted
        found += links[other] == 0
        links[other] += graph.weights[edge]
    return found


@kernel()
def _sweep_over_edges(graph: Graph, order: Labels, community: Labels) -> bool:
    """Offer each node one move, and return whether any moved."""
    strengths, total = _strengths(graph, community)
    links, linked = np.zeros(len(order), np.float64), np.empty(len(order) + 1, np.uint16)
    moved = False
    for node in order:
        own, strength = community[node], graph.strengths[node]
        share, margin = strength / total, strength * _MARGIN
        found = _add_links(graph, node, community, links, linked, np.int64(0))
        best, to_beat = own, links[own] - share * (strengths[own] - strength) + margin
        for at in range(found):
            other = linked[at]
            gain = links[other] - share * strengths[other]
            links[other] = 0
            if gain > to_beat:
                best, to_beat = other, gain + margin
        if best != own:
            strengths[own] -= strength
            strengths[best] += strength
            community[node], moved = best, True
    return moved


@kernel()
def _settle_by_table(graph: Graph, order: Labels, community: Labels, count: int) -> None:
    """Sweep until no node moves, with the links of all nodes to the `count` communities kept up to date."""
    strengths, total = _strengths(graph, community)
    links = np.zeros((count, len(order)), np.float64)
    for member in range(len(order)):
        row = links[community[member]]
        for edge in range(graph.starts[member], graph.starts[member + 1]):
            row[graph.neighbours[edge]] += graph.weights[edge]
    moved = True
    while moved:
        moved = False
        for node in order:
            own, strength = community[node], graph.strengths[node]
            share, margin = strength / total, strength * _MARGIN
            best, to_beat = own, links[own, node] - share * (strengths[own] - strength) + margin
            for other in range(count):
                gain = links[other, node] - share * strengths[other]
                # A link below the margin is what rounding left behind when the last neighbour moved out.
                if gain > to_beat and links[other, node] > margin:
                    best, to_beat = np.uint16(other), gain + margin
            if best != own:
                strengths[own] -= strength
                strengths[best] += strength
                community[node], moved = best, True
                left, joined = links[own], links[best]
                for edge in range(graph.starts[node], graph.starts[node + 1]):
                    neighbour, weight = graph.neighbours[edge], graph.weights[edge]
                    left[neighbour] -= weight
                    joined[neighbour] += weight


@kernel()
def _merge(graph: Graph, community: Labels, count: int) -> Graph:
    """Return the graph that has a node for each community."""
    room = min(count * count, len(graph.weights))
    starts, strengths = np.zeros(count + 1, np.uint64), np.zeros(count, np.float64)
    neighbours, weights = np.empty(room, np.uint16), np.empty(room, np.float64)
    links, linked = np.zeros(count, np.float64), np.empty(count + 1, np.uint16)
    edges = 0
    for merged in range(count):
        found = np.int64(0)
        for node in range(len(community)):
            if community[node] == merged:
                strengths[merged] += graph.strengths[node]
                found = _add_links(graph, np.uint16(node), community, links, linked, found)
        for at in range(found):
            other = linked[at]
            if other != merged:
                neighbours[edges], weights[edges] = other, links[other]
                edges += 1
            links[other] = 0
        starts[merged + 1] = edges
    return Graph(starts, neighbours, weights, strengths)
