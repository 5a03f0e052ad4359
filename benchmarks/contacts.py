"""Contacts: degree and make-up in five layers, beside scipy's sparse product on matrices already built."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from benchmarks.measuring import Options, Row, faster, timed
from benchmarks.networks import generated
from engine.arrays import Floats
from engine.network.contacts import contact_measures
from engine.network.store import NO_SET, Network
from engine.threads import in_order

LAYERS, REPEATS = 5, 3
LEVELS = {"education": 5, "gender": 2, "parents_abroad": 3}


def made_up() -> tuple[Network, pl.DataFrame]:
    """Each tie is in a layer drawn at random, and one in twenty also in the next. The attributes are those
    of the embedding study, each unknown for one person in ten."""
    graph, random = generated(), np.random.default_rng(0)
    sources = np.repeat(np.arange(graph.persons), np.diff(graph.indptr))
    lots = random.integers(LAYERS * 20, size=graph.persons)
    lot = (lots[sources] + lots[graph.indices]) % (LAYERS * 20)
    sets, single = (lot % LAYERS + LAYERS * (lot < LAYERS)).astype(np.uint16), np.arange(LAYERS)
    rest, last = np.r_[np.full(LAYERS, NO_SET), single], np.r_[single, (single + 1) % LAYERS]
    names = tuple(map(str, single))
    network = Network(graph.indptr, graph.indices, sets, rest, last, np.bincount(sets) // 2, names)

    columns = [pl.Series(name, random.uniform(0, 100, graph.persons)) for name in ("age", "income")]
    for name, levels in LEVELS.items():
        codes = pl.Series(name, random.integers(levels, size=graph.persons)).cast(pl.String)
        columns.append(codes.cast(pl.Enum(list(map(str, range(levels))))))
    gaps = [np.flatnonzero(random.random(graph.persons) < 0.1) for _ in columns]
    return network, pl.DataFrame([column.scatter(at, None) for column, at in zip(columns, gaps, strict=True)])


def matrix_of(network: Network, relation: str) -> csr_array:
    inside = np.flatnonzero(network.sets_with([relation])[network.sets])
    indptr = np.searchsorted(inside, network.indptr).astype(np.int32)
    return csr_array((np.ones(len(inside)), network.indices[inside], indptr), (network.persons,) * 2)


def peer(matrices: Sequence[csr_array], attributes: pl.DataFrame, jobs: int) -> list[Floats]:
    """One product for each layer, with the layers spread over the cores. It returns plain arrays."""
    values, owners = [], []
    for place, column in enumerate(attributes):
        parts = [column == level for level in column.dtype.categories] if column.name in LEVELS else [column]
        values += [part.cast(pl.Float64).fill_null(0).to_numpy() for part in parts]
        owners += [place] * len(parts)
    dense = np.column_stack([*values, *(column.is_not_null().to_numpy() for column in attributes)])

    def of_layer(matrix: csr_array) -> tuple[Floats, Floats]:
        sums = matrix @ dense
        with np.errstate(invalid="ignore"):
            return np.diff(matrix.indptr), sums[:, : len(values)] / sums[:, len(values) :][:, owners]

    degrees, make_up = zip(*in_order(of_layer, matrices, jobs), strict=True)
    return [*degrees, *make_up]


def run(options: Options) -> Iterator[Row]:
    network, attributes = made_up()
    layers, everyone = {name: [name] for name in network.relations}, np.arange(network.persons)
    matrices = [matrix_of(network, name) for name in layers]

    def ours() -> pl.DataFrame:
        return contact_measures(network, layers, attributes, everyone, jobs=options.jobs)

    def theirs() -> list[Floats]:
        return peer(matrices, attributes, options.jobs)

    np.testing.assert_allclose(ours().to_numpy(), np.column_stack(theirs()), rtol=1e-12)
    seconds, peer_seconds = (min(timed(side)[1] for _ in range(REPEATS)) for side in (ours, theirs))
    arcs = len(network.indices) / 1e6
    yield faster(
        "200,000 persons, 6 M ties, 5 attributes", arcs / seconds, arcs / peer_seconds, "M arcs/s", 2
    )
