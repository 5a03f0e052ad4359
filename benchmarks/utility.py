"""Edge utility: all 32 dimensions with their histograms, beside numpy in blocks for one dimension."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import Options, Row, faster, timed
from benchmarks.networks import generated
from engine.arrays import Floats, Vectors
from engine.explanation.utility import edge_utility
from engine.network.store import NO_SET, Network, spans

WIDTH, RELATIONS, BLOCK_ARCS = 32, 33, 1 << 15


def peer(network: Network, h: Vectors) -> Floats:
    """Return the mean utility of dimension 0 by relation."""
    sums = np.zeros(RELATIONS)
    for first, last in spans(network.indptr, BLOCK_ARCS):
        arcs = slice(network.indptr[first], network.indptr[last])
        products = (
            np.repeat(h[first:last], np.diff(network.indptr[first : last + 1]), axis=0)
            * h[network.indices[arcs]]
        )
        sums += np.bincount(
            network.sets[arcs], (products[:, 0] - products.mean(axis=1)) / (WIDTH - 1), RELATIONS
        )
    return sums / np.bincount(network.sets)


def run(options: Options) -> Iterator[Row]:
    graph = generated()
    sources = np.repeat(np.arange(graph.persons), np.diff(graph.indptr))
    sets, single = ((sources + graph.indices) % RELATIONS).astype(np.uint16), np.arange(RELATIONS)
    names = tuple(map(str, single))
    network = Network(
        graph.indptr, graph.indices, sets, np.full(RELATIONS, NO_SET), single, np.bincount(sets) // 2, names
    )
    h = np.random.default_rng(0).beta(4, 4, (graph.persons, WIDTH)).astype(np.float32)
    edge_utility(network, h, np.empty_like(h), jobs=options.jobs)
    found, seconds = timed(lambda: edge_utility(network, h, np.empty_like(h), jobs=options.jobs))
    means, peer_seconds = timed(lambda: peer(network, h))
    np.testing.assert_allclose(found.by_relation["mean"][:RELATIONS], means, atol=1e-8)
    arcs = len(graph.indices) / 1e6
    yield faster("200,000 persons, 6 M ties", arcs / seconds, arcs / peer_seconds, "M arcs/s", 4)
