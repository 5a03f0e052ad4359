"""LINE beside the published recipe in time to equal quality, and beside GRAPE in samples a second.

The recipe is plain torch. tiescope climbs a ladder of epochs, and is timed on the first rung whose micro-F1,
as a mean over seeds, is within 0.01 of the recipe's. GRAPE needs an environment of its own: install
`ensmallen` there, and name that interpreter in TIESCOPE_GRAPE_PYTHON.
"""

import math
from collections.abc import Iterator
from functools import partial
from statistics import mean, median

import numpy as np
import torch

from benchmarks import networks
from benchmarks.grape import faster_than_grape, grape_speed
from benchmarks.measuring import Options, Row, no_worse, timed
from benchmarks.networks import Graph
from benchmarks.quality import micro_f1
from engine.arrays import Flags, Vectors
from engine.embedding.line import line
from engine.embedding.settings import Line

_MARGIN = 0.01
_LADDER = (1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64)


def run(options: Options) -> Iterator[Row]:
    graph = networks.generated()
    alone, together = (
        line(graph.indptr, graph.indices, Line(epochs=1), seed=1, jobs=jobs) for jobs in (1, 2)
    )
    differing = int((alone != together).sum())
    yield Row("values that differ between 1 and 2 jobs", "", "", str(differing), "0", differing == 0)
    yield beside_grape(graph, options.jobs)
    for name in networks.LABELLED:
        yield from beside_recipe(name, *networks.labelled(options.data / name), options)


def beside_grape(graph: Graph, jobs: int) -> Row:
    """A sample of GRAPE's is one pair, tied or drawn. One of tiescope's is an arc with all its negatives."""
    case, settings = "200,000 persons, second order, GRAPE", Line(order="second", epochs=5)
    _, seconds = timed(lambda: line(graph.indptr, graph.indices, settings, seed=0, jobs=jobs))
    ours = 5 * len(graph.indices) / seconds / 1e6
    peer = grape_speed(
        graph, "SecondOrderLINE", jobs, 2 * len(graph.indices), embedding_size=settings.dimension, epochs=2
    )
    return faster_than_grape(case, ours, peer, "M/s", target=5)


def beside_recipe(name: str, graph: Graph, truth: Flags, options: Options) -> Iterator[Row]:
    def trial(embed: partial[Vectors]) -> tuple[float, float]:
        runs = [timed(partial(embed, seed=seed, jobs=options.jobs)) for seed in range(options.seeds)]
        return mean(micro_f1(vectors, truth) for vectors, _ in runs), median(seconds for _, seconds in runs)

    recipe(networks.from_pairs(np.array([[0, 1]]), 2), seed=0, jobs=1, steps=1)  # the optimiser imports much
    peer_score, peer = trial(partial(recipe, graph))
    for epochs in _LADDER:
        score, ours = trial(partial(line, graph.indptr, graph.indices, Line(epochs=epochs)))
        if score >= peer_score - _MARGIN:
            break
    yield no_worse(f"{name}, micro-F1 after {epochs} epochs", score, peer_score, _MARGIN)
    ratio = peer / ours
    yield Row(f"{name}, time to that", f"{ours:.3f} s", f"{peer:.3f} s", f"{ratio:.1f}x", "50x", ratio >= 50)
    score, ours = trial(partial(line, graph.indptr, graph.indices, Line()))
    yield no_worse(f"{name}, micro-F1 by default, in {ours:.2f} s", score, peer_score, _MARGIN)


def recipe(graph: Graph, *, seed: int, jobs: int, steps: int = 1_000) -> Vectors:
    """Return the published recipe's vectors, 16 wide for each order. It shares no code with tiescope.

    Its batches of 100,000 arcs for 5 epochs would give a small network a handful of steps. So a batch is at
    most a hundredth of the arcs, and epochs are added up to `steps`.
    """
    torch.set_num_threads(jobs)
    torch.manual_seed(seed)
    degree = torch.from_numpy(np.diff(graph.indptr))
    sources, targets = torch.repeat_interleave(degree), torch.from_numpy(graph.indices).long()
    first, second, context = (torch.nn.Embedding(graph.persons, 16) for _ in range(3))
    for table in (first, second, context):
        torch.nn.init.normal_(table.weight, std=0.05)
    size = min(100_000, math.ceil(len(targets) / 100))
    per_epoch, noise = math.ceil(len(targets) / size), degree.double() ** 0.75
    epochs = max(5, math.ceil(steps / per_epoch))
    optimiser = torch.optim.Adam([first.weight, second.weight, context.weight], lr=0.025)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: 1 / (1 + step / (epochs * per_epoch))
    )
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(targets)), size):
            u = sources[batch].repeat(6)
            v = torch.cat([targets[batch], torch.multinomial(noise, 5 * len(batch), replacement=True)])
            label = torch.cat([torch.ones(len(batch)), -torch.ones(5 * len(batch))])
            scores = (first(u) * first(v)).sum(1), (second(u) * context(v)).sum(1)
            losses = [-torch.nn.functional.logsigmoid(label * score).mean() for score in scores]
            optimiser.zero_grad()
            torch.autograd.backward(losses[0] + losses[1])
            optimiser.step()
            schedule.step()
    return torch.cat([first.weight, second.weight], dim=1).detach().numpy()
