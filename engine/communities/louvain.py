"""One run of weighted Louvain at resolution 1 (Blondel, Guillaume, Lambiotte and Lefebvre 2008).

Nodes move to the neighbouring community that raises modularity most, until none moves. Each community then
becomes one node, and so on until nothing merges. A node of strength k that joins a community of strength K,
to which its edges weigh `link` together, raises modularity in proportion to its gain

    link - k K / 2m        2m is the sum of all strengths

Region graphs are nearly complete, so adding up a node's links is what takes time. As soon as communities
are few, a table holds the links of every node to every community, and only a node that moves reads its edges.
"""

import numpy as np
from numpy.random import Generator

from engine.arrays import Floats
from engine.communities.graph import Graph, Labels
from engine.compiled import kernel

_MARGIN = 1e-9
"""A move must win by this share of the node's strength. That is far above rounding at any scale of weights,
so each move truly raises modularity and no node goes back and forth between equally good communities."""

_TABLE_ROWS = 512
"""The most communities for which links are kept in a table: 20 MB a thread at 5,000 regions."""


@kernel()
def louvain(graph: Graph, random: Generator) -> Labels:
    """Return each node's community, numbered by first node so that equal partitions are equal arrays."""
    result = _in_order(len(graph.strengths))
    while True:
        community = _in_order(len(graph.strengths))
        count = _move_nodes(graph, community, random)
        if count == len(community):
            return result
        for region in range(len(result)):
            result[region] = community[result[region]]
        graph = _merge(graph, community, count)


@kernel()
def _in_order(nodes: int) -> Labels:
    numbers = np.empty(nodes, np.uint16)
    for node in range(nodes):
        numbers[node] = node
    return numbers


@kernel()
def _shuffled(nodes: int, random: Generator) -> Labels:
    """Fisher and Yates's shuffle, written out because `random.permutation` takes seconds to compile."""
    order = _in_order(nodes)
    for last in range(1, nodes):
        other = int(random.random() * (last + 1))
        order[last], order[other] = order[other], order[last]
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
def _move_nodes(graph: Graph, community: Labels, random: Generator) -> int:
    """Move nodes until none gains by it, and return the number of communities."""
    count = len(community)
    order = _shuffled(count, random)
    mean_degree = graph.starts[count] / count
    while _sweep_over_edges(graph, order, community, random):
        count = _renumber(community)
        if count <= _TABLE_ROWS and count < mean_degree:
            _settle_by_table(graph, order, community, count, random)
            return _renumber(community)
    return count


@kernel()
def _strengths(graph: Graph, community: Labels, random: Generator) -> tuple[Floats, float]:
    """Return the strength K of each community, and 2m.

    Each K gets a random extra, worth less than half the margin. So chance decides between equally
    good moves, and not rounding or the order of the regions, which would make such a choice look certain.
    """
    nodes = len(community)
    strengths, total = np.zeros(nodes, np.float64), 0.0
    for node in range(nodes):
        strengths[community[node]] += graph.strengths[node]
        total += graph.strengths[node]
    for number in range(nodes):
        strengths[number] += total * (_MARGIN / 2) * random.random()
    return strengths, total


@kernel(forceinline=True)
def _add_edges(graph: Graph, node: np.uint16, sign: float, links: Floats) -> None:
    """Add the node's edges to the links of its neighbours, or with sign -1 take them away."""
    start, stop = graph.starts[node], graph.starts[node + 1]
    if stop - start < len(links) - 1:
        for edge in range(start, stop):
            links[graph.neighbours[edge]] += sign * graph.weights[edge]
    else:  # all other nodes are neighbours, in order, so whole vectors can be added at once
        for edge in range(start, start + node):
            links[edge - start] += sign * graph.weights[edge]
        for edge in range(start + node, stop):
            links[edge - start + np.uint64(1)] += sign * graph.weights[edge]


@kernel()
def _sweep_over_edges(graph: Graph, order: Labels, community: Labels, random: Generator) -> bool:
    """Offer each node one move, and return whether any moved."""
    strengths, total = _strengths(graph, community, random)
    links, linked = np.zeros(len(order), np.float64), np.empty(len(order), np.uint16)
    moved = False
    for node in order:
        own, strength = community[node], graph.strengths[node]
        share = strength / total
        start, stop = graph.starts[node], graph.starts[node + 1]
        for edge in range(start, stop):
            other = community[graph.neighbours[edge]]
            linked[edge - start] = other
            links[other] += graph.weights[edge]
        to_beat = links[own] - share * (strengths[own] - strength) + strength * _MARGIN
        for at in range(stop - start):
            other = linked[at]
            gain = links[other] - share * strengths[other]
            links[other] = 0  # so a community that comes up again cannot win
            if gain > to_beat:  # written to the array, as a local winner compiles to a slow chain of selects
                community[node], to_beat = other, gain
        best = community[node]
        if best != own:
            strengths[own] -= strength
            strengths[best] += strength
            moved = True
    return moved


@kernel()
def _settle_by_table(graph: Graph, order: Labels, community: Labels, count: int, random: Generator) -> None:
    """Sweep until no node moves, with the links of all nodes to the `count` communities kept up to date."""
    strengths, total = _strengths(graph, community, random)
    links = np.zeros((count, len(order)), np.float64)
    for member in range(len(order)):
        _add_edges(graph, np.uint16(member), 1.0, links[community[member]])
    moved = True
    while moved:
        moved = False
        highest = _highest_gains(graph, links, strengths, total)
        for node in order:
            own, strength = community[node], graph.strengths[node]
            share, margin = strength / total, strength * _MARGIN
            to_beat = links[own, node] - share * (strengths[own] - strength) + margin
            # An offer that arose during this sweep can wait for the next. The last sweep changes nothing.
            if highest[node] <= to_beat:
                continue
            for other in range(count):
                gain = links[other, node] - share * strengths[other]
                # A link below the margin is what rounding left behind when the last neighbour moved out.
                if gain > to_beat and links[other, node] > margin:
                    community[node], to_beat = other, gain
            best = community[node]
            if best != own:
                strengths[own] -= strength
                strengths[best] += strength
                _add_edges(graph, node, -1.0, links[own])
                _add_edges(graph, node, 1.0, links[best])
                moved = True


@kernel()
def _highest_gains(graph: Graph, links: Floats, strengths: Floats, total: float) -> Floats:
    """Return each node's highest gain over all communities, which is quick for all nodes at once."""
    highest = np.empty(len(graph.strengths), np.float64)
    for node in range(len(highest)):
        highest[node] = -np.inf
    for other in range(len(links)):
        share = strengths[other] / total
        for node in range(len(highest)):
            highest[node] = max(highest[node], links[other, node] - share * graph.strengths[node])
    return highest


@kernel()
def _merge(graph: Graph, community: Labels, count: int) -> Graph:
    """Return the graph that has a node for each community."""
    room = min(count * count, len(graph.weights))
    starts, strengths = np.zeros(count + 1, np.uint64), np.zeros(count, np.float64)
    neighbours, weights = np.empty(room, np.uint16), np.empty(room, np.float64)
    by_node, by_community = np.zeros(len(community), np.float64), np.zeros(count, np.float64)
    edges = 0
    for merged in range(count):
        for node in range(len(community)):
            if community[node] == merged:
                strengths[merged] += graph.strengths[node]
                _add_edges(graph, np.uint16(node), 1.0, by_node)
        for node in range(len(community)):
            by_community[community[node]] += by_node[node]
            by_node[node] = 0
        for other in range(count):
            if by_community[other] > 0 and other != merged:
                neighbours[edges], weights[edges] = other, by_community[other]
                edges += 1
            by_community[other] = 0
        starts[merged + 1] = edges
    return Graph(starts, neighbours, weights, strengths)
