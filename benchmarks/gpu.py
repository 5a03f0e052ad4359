"""A GPU beside the CPU: DeepWalk's speed against its target, and the speed and quality of every method."""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from benchmarks import networks
from benchmarks.measuring import Options, Row, faster, no_worse, timed
from benchmarks.networks import Graph
from benchmarks.quality import micro_f1
from engine.arrays import Vectors
from engine.devices import Device
from engine.embedding.cuda.requirements import require_gpu
from engine.embedding.dine import dine
from engine.embedding.methods import embed
from engine.embedding.settings import DeepWalk, Line
from engine.errors import InputError
from engine.prediction.folds import make_folds
from engine.prediction.nested import cross_validate
from engine.prediction.target import Target
from engine.prediction.tuning import Search

_TOKENS_PER_SECOND = 500
"""Millions, on an H100."""
_DEVICES: tuple[Device, Device] = "cuda", "cpu"


def run(options: Options) -> Iterator[Row]:
    try:
        require_gpu(DeepWalk(), 0, 0)
    except InputError as absent:
        print(f"Skipped. {absent.problem}")
        return
    for persons in (200_000, 2_000_000):
        graph = networks.generated(persons, 30 * persons)
        ours = _speed(graph, DeepWalk(), "cuda", options.jobs)
        peer = _speed(graph, DeepWalk(num_walks=10, epochs=1), "cpu", options.jobs)
        speeds = (f"{speed:.0f} M tokens/s" for speed in (ours, peer))
        verdict = f"{ours:.0f}", f"{_TOKENS_PER_SECOND}", ours >= _TOKENS_PER_SECOND
        yield Row(f"DeepWalk, {persons:,} persons", *speeds, *verdict)
        ours, peer = (_speed(graph, Line(epochs=5), device, options.jobs) for device in _DEVICES)
        yield faster(f"LINE, {persons:,} persons", ours, peer, "M arcs/s", target=1)
    yield from _quality(options)
    graph = networks.generated()
    vectors = embed(graph.indptr, graph.indices, DeepWalk(), seed=0, jobs=options.jobs, device="cuda")
    yield from _dine(vectors, options.jobs)
    yield from _boosting(vectors[:5_000], options.jobs)


def _speed(graph: Graph, settings: DeepWalk | Line, device: Device, jobs: int) -> float:
    """Return millions a second from the first report of a loss to the last, which leaves out compiling."""
    reports = []

    def note(done: float, total: float, /, **measures: float) -> None:
        if "loss" in measures:
            reports.append((done, time.perf_counter()))

    embed(graph.indptr, graph.indices, settings, seed=0, jobs=jobs, device=device, progress=note)
    done, seconds = np.subtract(reports[-1], reports[0])
    return float(done / seconds / 1e6)


def _quality(options: Options) -> Iterator[Row]:
    cases = {f"{walks} walks": DeepWalk(num_walks=walks, epochs=1) for walks in (10, 40, 200)}
    for name, (case, settings) in product(networks.LABELLED, [*cases.items(), ("LINE", Line())]):
        graph, truth = networks.labelled(options.data / name)
        scores = [
            micro_f1(
                embed(graph.indptr, graph.indices, settings, seed=seed, jobs=options.jobs, device=device),
                truth,
            )
            for device, seed in product(_DEVICES, range(options.seeds))
        ]
        ours, peer = np.reshape(scores, (2, -1)).mean(axis=1)
        yield no_worse(f"{name}, {case}", ours, peer, margin=0.01)


def _dine(vectors: Vectors, jobs: int) -> Iterator[Row]:
    def measure(device: Device) -> tuple[float, float]:
        report, seconds = timed(
            lambda: dine(vectors, np.empty_like(vectors), seed=0, jobs=jobs, device=device)
        )
        return report.steps / seconds, report.reconstruction + report.size + report.orthogonality

    measure("cuda")  # torch loads its kernels on first use
    (speed, loss), (peer_speed, peer_loss) = map(measure, _DEVICES)
    yield faster("DINE, 200,000 persons", speed, peer_speed, "steps/s", target=1)
    yield no_worse("DINE, minus its loss", -loss, -peer_loss, margin=float(f"{0.02 * peer_loss:.1g}"))


def _boosting(vectors: Vectors, jobs: int) -> Iterator[Row]:
    """The time is shown without a target: on a table of a survey's size, a GPU may well be the slower."""
    noise = np.random.default_rng(0).normal(0, vectors.std(), len(vectors))
    target = Target((vectors[:, 0] - vectors[:, 1] + noise > 0).astype(np.int64), ("no", "yes"), "macro_auc")
    problem = pl.DataFrame(vectors), target, make_folds(target, np.arange(len(vectors)), 5, 3)

    def measure(device: Device) -> tuple[float, float]:
        found, seconds = timed(lambda: cross_validate(*problem, Search("xgb", 10, True, device), jobs=jobs))
        return float(found.scores["score"].to_numpy().mean()), seconds

    (score, seconds), (peer_score, peer_seconds) = map(measure, _DEVICES)
    yield no_worse(f"XGBoost, AUC; {seconds:.0f} s and {peer_seconds:.0f} s", score, peer_score, margin=0.01)
