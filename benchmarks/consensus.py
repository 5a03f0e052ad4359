"""The whole consensus beside a loop over scikit-network's Louvain, with 100 runs a round."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sknetwork.clustering import Louvain

from benchmarks.measuring import Options, Row, faster, no_worse, timed
from engine.arrays import Floats, Ints
from engine.communities.consensus import MOST_ROUNDS, consensus, louvain_round
from engine.communities.graph import graph_of, modularity
from engine.regions.connectivity import Distances, matrix_of, weigh

_RUNS = 100


def run(options: Options) -> Iterator[Row]:
    countries = {"431 made-up regions": gravity(431)}
    if (folder := options.data / "nl_regions").is_dir():
        countries["339 municipalities"] = dutch_register(folder)
    # scikit-network holds the interpreter lock, so it gets its cores as processes, started beforehand.
    with Parallel(options.jobs) as workers:
        triangle = 1 - np.eye(3)
        consensus(triangle, runs=1, seed=0, jobs=1)
        for _ in range(10):
            plain_loop(triangle, 0, workers)
        for country, (counts, people, places) in countries.items():
            distances = Distances.between(places, in_degrees=False)
            for weighting in ("Count", "SCI", "DSCI"):
                weights = matrix_of(weigh(counts, people, distances, weighting.lower()))
                yield from compare(f"{country}, {weighting}", weights, options, workers)


def compare(case: str, weights: Floats, options: Options, workers: Parallel) -> Iterator[Row]:
    graph, ours, peer = graph_of(weights, np.arange(len(weights))), [], []
    for seed in range(options.seeds):
        result, seconds = timed(partial(consensus, weights, runs=_RUNS, seed=seed, jobs=options.jobs))
        first = louvain_round(graph, 1, runs=_RUNS, seed=seed, jobs=options.jobs).astype(np.int64)
        ours.append((seconds, mean_modularity(weights, first), result.modularity))
        (first, final), seconds = timed(partial(plain_loop, weights, seed, workers))
        peer.append((seconds, mean_modularity(weights, first), modularity(weights, final)))
    (our_seconds, our_first, our_final), (seconds, peer_first, peer_final) = np.mean([ours, peer], axis=1)
    yield faster(case, 1 / our_seconds, 1 / seconds, "a second", target=15)
    yield no_worse("  modularity, mean of the first round", our_first, peer_first, margin=0.002)
    yield no_worse("  modularity of the consensus", our_final, peer_final, margin=0.005)


def mean_modularity(weights: Floats, partitions: Ints) -> float:
    return float(np.mean([modularity(weights, partition) for partition in partitions]))


def plain_loop(weights: Floats, seed: int, workers: Parallel) -> tuple[Ints, Ints]:
    """Return the partitions of the first round, and the consensus."""
    seeds, rounds = np.random.default_rng(seed).integers(2**31, size=(MOST_ROUNDS, _RUNS)), []
    for round_seeds in seeds:
        graph, shares = sparse.csr_matrix(weights), np.array_split(round_seeds, workers.n_jobs)
        rounds.append(np.concatenate(workers(delayed(plain_runs)(graph, share) for share in shares)))
        weights = np.sum([partition[:, None] == partition for partition in rounds[-1]], axis=0, dtype=float)
        np.fill_diagonal(weights, 0)
        if ((weights == 0) | (weights == _RUNS)).all():
            break
    by_first_region = [tuple(np.unique(labels, return_index=True)[1][labels]) for labels in rounds[-1]]
    return rounds[0], np.array(Counter(by_first_region).most_common(1)[0][0])


def plain_runs(graph: sparse.csr_matrix, seeds: Ints) -> Ints:
    louvain = partial(
        Louvain, modularity="newman", shuffle_nodes=True, return_probs=False, return_aggregate=False
    )
    return np.array([louvain(random_state=int(seed)).fit_predict(graph) for seed in seeds])


def gravity(regions: int) -> tuple[Floats, Floats, Floats]:
    """Return ties by pair, people, and places in metres. Ties fall with distance; a fifth share a bond."""
    random = np.random.default_rng(0)
    people, places = random.lognormal(10, 0.9, regions), random.random((regions, 2)) * (160_000, 260_000)
    bonded, km = random.random(regions) < 0.2, pdist(places) / 1_000
    pull = squareform(np.outer(people, people) * (1 + np.outer(bonded, bonded)), checks=False)
    expected = pull / 1_000 / (km + 3) ** 1.7 * random.lognormal(0, 0.4, len(km))
    return 1.0 + random.poisson(expected), people, places


def dutch_register(folder: Path) -> tuple[Floats, Floats, Floats]:
    """Return the same for the municipalities in the register network, whose pairs are listed both ways."""
    regions = pl.read_csv(folder / "regions.csv").drop_nulls("persons_in_network").sort("code")
    ties = pl.read_csv(folder / "register_utility.csv.gz")
    counts = np.zeros((len(regions), len(regions)))
    source, target = (regions["code"].search_sorted(ties[end]) for end in ("source", "target"))
    counts[source, target] = ties["count"]
    people = regions["persons_in_network"].to_numpy().astype(float)
    return squareform(counts, checks=False), people, regions["x", "y"].to_numpy()
