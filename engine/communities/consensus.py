"""The communities on which many Louvain runs agree (after Lancichinetti and Fortunato 2012)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.checkpoints import Checkpoints, forgetful
from engine.communities.graph import Graph, Labels, graph_of, modularity
from engine.communities.louvain import louvain
from engine.compiled import kernel
from engine.errors import InputError
from engine.progress import Progress, part_of, silent
from engine.threads import in_order

MOST_ROUNDS = 10
_RUNS_PER_TASK = 10


@dataclass(frozen=True)
class Consensus:
    """The outcome of consensus Louvain. A region without an edge takes no part."""

    communities: Ints
    """Per region, numbered from 0 by falling size and then by first region; -1 without an edge."""
    agreement: Floats
    """Per region, the share of first-round runs that place it as the consensus does; NaN without an edge."""
    rounds: int
    settled: bool
    """Whether all runs of the last round gave one partition. If not, this is their most frequent one."""
    modularity: float
    """Of the communities on the original weights; NaN for a graph without edges."""


def consensus(
    weights: Floats,
    *,
    runs: int,
    seed: int,
    jobs: int,
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Consensus:
    """Run Louvain `runs` times, weigh each pair by the runs that put it together, and repeat until all agree.

    `weights` is symmetric, with a zero diagonal and 0 for no edge.
    """
    if runs < 1:
        raise InputError(f"Communities cannot be found in {runs} runs.", "ask for 1 run or more.")
    communities, agreement = np.full(len(weights), -1, np.int64), np.full(len(weights), np.nan)
    regions = np.flatnonzero(weights.any(axis=1))
    if len(regions) == 0:
        return Consensus(communities, agreement, rounds=0, settled=True, modularity=np.nan)

    no_runs = np.empty((0, len(regions)), np.uint16)
    saved = checkpoints.last() or {
        "round": np.array(1),
        "first": no_runs,
        "latest": no_runs,
        "begun": no_runs,
    }
    rounds = int(saved["round"])
    first, latest, begun = (np.array(saved[name]) for name in ("first", "latest", "begun"))

    def reached(done: Labels) -> None:
        if checkpoints.due():
            checkpoints.save(round=rounds, first=first, latest=latest, begun=done)
        # Nobody knows how many rounds will follow, so each takes half of what is left of the bar.
        part_of(progress, 1 - 0.5 ** (rounds - 1), 1 - 0.5**rounds)(len(done), runs, round=rounds)

    while True:
        graph = (
            graph_of(times_together(latest), np.arange(len(regions)))
            if len(latest)
            else graph_of(weights, regions)
        )
        latest = louvain_round(graph, rounds, runs=runs, seed=seed, jobs=jobs, begun=begun, reached=reached)
        first, begun = first if len(first) else latest, no_runs
        # Every pair is together in no run or in all of them exactly when all runs give one partition.
        if (settled := bool((latest == latest[0]).all())) or rounds == MOST_ROUNDS:
            break
        rounds += 1
    communities[regions] = _by_falling_size(most_frequent(latest))
    agreement[regions] = share_agreeing(first, communities[regions])
    progress(1, 1, round=rounds)
    return Consensus(communities, agreement, rounds, settled, modularity(weights, communities))


def louvain_round(
    graph: Graph,
    number: int,
    *,
    runs: int,
    seed: int,
    jobs: int,
    begun: Labels | None = None,
    reached: Callable[[Labels], None] = lambda _: None,
) -> Labels:
    """Return the partitions of round `number`, as runs by regions.

    `begun` holds its first runs, if they were made before. `reached` is given the runs so far, now and then.
    """
    partitions, known = np.empty((runs, len(graph.strengths)), np.uint16), 0
    if begun is not None:
        partitions[: (known := len(begun))] = begun

    def run_from(start: int) -> int:
        stop = min(start + _RUNS_PER_TASK, runs)
        for run in range(start, stop):
            stream = np.random.SeedSequence(seed, spawn_key=(number, run))
            partitions[run] = louvain(graph, np.random.default_rng(stream))
        return stop

    for done in in_order(run_from, range(known, runs, _RUNS_PER_TASK), jobs):
        reached(partitions[:done])
    return partitions


def times_together(partitions: Labels) -> Floats:
    """Return, for each pair of different regions, the number of partitions that put the two together."""
    regions = partitions.shape[1]
    together = np.zeros((regions, regions))
    _count_equal(np.ascontiguousarray(partitions.T), together)
    return together


@kernel()
def _count_equal(by_region: Labels, together: Floats) -> None:
    regions, runs = by_region.shape
    for region in range(regions):
        for other in range(region):
            count = np.int32(0)
            for run in range(runs):  # the cast keeps the sum at 32 bits, for twice the runs in a vector
                count = np.int32(count + (by_region[region, run] == by_region[other, run]))
            together[region, other] = together[other, region] = count


def most_frequent(partitions: Labels) -> Labels:
    """Return the most frequent partition, and the earliest of those that are equally frequent."""
    [(winner, _)] = Counter(partition.tobytes() for partition in partitions).most_common(1)
    return np.frombuffer(winner, np.uint16)


def share_agreeing(partitions: Labels, communities: Ints) -> Floats:
    """Return, for each region, the share of partitions that place it as `communities` does.

    A partition does so when the region's group in it and the region's community are the same for the most
    part: the regions that they share are more than half of each.
    """
    community_size = np.bincount(communities)[communities]
    agreeing = np.zeros(len(communities))
    for groups in partitions:
        group_size = np.bincount(groups)[groups]
        _, cell, shared = np.unique(
            communities * len(groups) + groups, return_inverse=True, return_counts=True
        )
        agreeing += 2 * shared[cell] > np.maximum(community_size, group_size)
    return agreeing / len(partitions)


def _by_falling_size(partition: Labels) -> Ints:
    """Renumber communities that are numbered by first region, keeping that order among equal sizes."""
    largest_first = np.argsort(-np.bincount(partition), kind="stable")
    return np.argsort(largest_first)[partition]
