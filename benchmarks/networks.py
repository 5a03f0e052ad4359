"""The networks that the benchmarks run on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from engine.arrays import Flags, Offsets, PersonIds

LABELLED = ("cora", "lastfm_asia", "blogcatalog")


@dataclass(frozen=True)
class Graph:
    """A symmetric CSR with sorted rows and no self arcs."""

    indptr: Offsets
    indices: PersonIds

    @property
    def persons(self) -> int:
        return len(self.indptr) - 1


def from_pairs(pairs: NDArray[np.integer], persons: int) -> Graph:
    source, target = pairs[pairs[:, 0] != pairs[:, 1]].T
    arcs = sparse.csr_array((np.ones(len(source), bool), (source, target)), shape=(persons, persons))
    arcs = arcs + arcs.T
    arcs.sort_indices()
    return Graph(arcs.indptr.astype(np.int64), arcs.indices.astype(np.int32))


def generated(persons: int = 200_000, ties: int = 6_000_000) -> Graph:
    """Communities of 500 that hold four ties in five, with ids shuffled so that neighbours lie far apart."""
    random, community = np.random.default_rng(0), 500
    drawn = int(ties * 1.1)  # some are drawn twice
    source = random.integers(persons, size=drawn)
    near = (source // community * community + random.integers(community, size=drawn)) % persons
    target = np.where(random.random(drawn) < 0.8, near, random.integers(persons, size=drawn))
    codes = (np.minimum(source, target) * persons + np.maximum(source, target))[source != target]
    codes = random.permutation(pl.Series(codes).unique().sort().to_numpy())[:ties]
    return from_pairs(random.permutation(persons)[np.column_stack(np.divmod(codes, persons))], persons)


def read(*files: Path) -> Graph:
    """Read files of `source,target`; persons are numbered in the order of their ids."""
    ids = pl.concat(pl.read_csv(file, columns=["source", "target"]) for file in files).to_numpy()
    persons, pairs = np.unique(ids, return_inverse=True)
    return from_pairs(pairs.reshape(-1, 2), len(persons))


def labelled(folder: Path) -> tuple[Graph, Flags]:
    """Return a network whose ids count from 0, and its persons-by-labels table."""
    graph = read(folder / "ties.csv.gz")
    person, label = pl.read_csv(folder / "labels.csv.gz", columns=["id", "label"]).to_numpy().T
    truth = np.zeros((graph.persons, label.max() + 1), bool)
    truth[person, label] = True
    return graph, truth
