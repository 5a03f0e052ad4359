"""DINE beside a plain torch loop, for 2,000 steps of 10,000 rows."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from benchmarks import networks
from benchmarks.measuring import Options, Row, faster, timed
from engine.arrays import Vectors
from engine.embedding.deepwalk import deepwalk
from engine.embedding.dine import dine
from engine.embedding.settings import DeepWalk

_STEPS, _ROWS = 2_000, 10_000


def run(options: Options) -> Iterator[Row]:
    graph = networks.generated()
    vectors = deepwalk(
        graph.indptr, graph.indices, DeepWalk(num_walks=10, epochs=1), seed=0, jobs=options.jobs
    )
    report, ours = timed(lambda: dine(vectors, np.empty_like(vectors), seed=0, jobs=options.jobs))
    plain_loop(vectors, options.jobs, steps=1)  # the optimiser imports much on first use
    peer_loss, peer = timed(lambda: plain_loop(vectors, options.jobs))
    yield faster("200,000 persons, 32 wide", report.steps / ours, _STEPS / peer, "steps/s", target=2.5)
    loss = report.reconstruction + report.size + report.orthogonality
    ratio = loss / peer_loss
    yield Row(
        "final loss, without noise", f"{loss:.4f}", f"{peer_loss:.4f}", f"{ratio:.2f}x", "1x", ratio <= 1
    )


def plain_loop(vectors: Vectors, jobs: int, steps: int = _STEPS) -> float:
    """Train by the published recipe, and return the loss of all rows without noise."""
    torch.set_num_threads(jobs)
    torch.manual_seed(0)
    everyone, width = torch.from_numpy(vectors), vectors.shape[1]
    encoder, decoder = torch.nn.Linear(width, width), torch.nn.Linear(width, width)
    for layer in (encoder, decoder):
        torch.nn.init.xavier_uniform_(layer.weight)
        torch.nn.init.zeros_(layer.bias)

    def loss(given: Tensor, clean: Tensor) -> Tensor:
        hidden = torch.sigmoid(encoder(given))
        sizes = hidden.sum(0)
        shares, scaled = sizes / sizes.sum(), hidden * sizes
        overlap = scaled.T @ scaled
        size = math.log(width) + (shares * torch.log(shares + 1e-15)).sum()
        orthogonality = torch.nn.functional.mse_loss(
            overlap / overlap.norm(), torch.eye(width) / math.sqrt(width)
        )
        total: Tensor = torch.nn.functional.mse_loss(decoder(hidden), clean) + size + orthogonality
        return total

    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.1)
    batches: list[Tensor] = []
    for _ in range(steps):
        batches = batches or list(torch.split(torch.randperm(len(everyone)), _ROWS))
        clean = everyone[batches.pop()]
        optimiser.zero_grad()
        torch.autograd.backward(loss(clean + 0.2 * torch.randn_like(clean), clean))
        optimiser.step()
    with torch.no_grad():
        return float(loss(everyone, everyone))
