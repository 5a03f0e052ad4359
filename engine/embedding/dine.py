"""DINE (Piaggesi, Khosla, Panisson and Anand): an autoencoder whose dimensions overlap less."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from engine.arrays import PersonIds, Vectors
from engine.checkpoints import Checkpoints, forgetful
from engine.devices import Device
from engine.embedding.dine_device import torch_on
from engine.embedding.dine_loss import Gradient, Losses, gradient, losses, overlap_losses
from engine.errors import InputError
from engine.progress import Progress, silent

NOISE_SD = 0.2
BATCH_ROWS = 10_000
CONSTANT_SD = 1e-3
"""A dimension of H with a smaller standard deviation counts as constant."""

_LEAST_STEPS, _EPOCHS = 2_000, 50
_PEAK_RATE, _BETAS = 0.03, (0.9, 0.999)
_WARM_UP_STEPS, _DECAY_SHARE = 200, 0.3
_SHARD_VALUES = 160_000
_BLOCK_ROWS = 2**14
_NOISE_POOL = 2**20
_STEPS_PER_REPORT, _WIDEST_QUICK = 100, 64


@dataclass(frozen=True)
class DineReport:
    """The three losses are of the result: all persons, without noise."""

    steps: int
    reconstruction: float
    size: float
    orthogonality: float
    variance: float
    """Mean variance of the input's columns, which is the reconstruction loss of knowing nothing."""
    constant_dimensions: int
    correlation_before: float
    """Mean |r| between the dimensions that vary; NaN if fewer than two do."""
    correlation_after: float


def dine(
    vectors: Vectors,
    out: Vectors,
    *,
    seed: int,
    jobs: int,
    device: Device = "cpu",
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> DineReport:
    """Write H = sigmoid(X W0 + b0) to `out`. A row with a missing value is left out, and is NaN in `out`.

    W0 and b0 minimise the loss of `dine_loss` for sigmoid((X + noise) W0 + b0), in batches of 10,000 rows,
    for 50 epochs or 2,000 steps, whichever is more.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    with torch_on(device, vectors.size) as place:
        present, mean, covariance = _describe(vectors, place, progress)
        variance = float(covariance.diagonal().mean())
        steps = _steps(len(present))
        random = np.random.default_rng(seed)
        model = _Autoencoder(mean.float(), math.sqrt(variance + NOISE_SD**2), random)
        _fit(model, _shards(vectors, present, random, place, progress), steps, jobs, progress, checkpoints)
        hidden_mean, products = _transform(model, vectors, present, out, lambda: progress(steps, steps))

        width, decoder = len(mean), model.decoder.double()
        gram, cross = products[:, :width], products[:, width:]
        hidden_covariance = gram - torch.outer(hidden_mean, hidden_mean)
        explained = float((decoder * (2 * cross - hidden_covariance @ decoder)).sum()) / width
        return DineReport(
            steps,
            max(variance - explained, 0.0),
            *overlap_losses(hidden_mean, gram),
            variance,
            constant_dimensions=int((hidden_covariance.diagonal() < CONSTANT_SD**2).sum()),
            correlation_before=_mean_correlation(covariance, 0.0),
            correlation_after=_mean_correlation(hidden_covariance, CONSTANT_SD),
        )


def _steps(rows: int) -> int:
    return max(_LEAST_STEPS, math.ceil(_EPOCHS * rows / BATCH_ROWS))


def _describe(vectors: Vectors, place: torch.device, progress: Progress) -> tuple[PersonIds, Tensor, Tensor]:
    """Return the complete rows, and their mean and covariance."""
    width, present = vectors.shape[1], []
    mean, scatter = (
        torch.zeros(width, device=place).double(),
        torch.zeros(width, width, device=place).double(),
    )
    rows = 0
    for start in range(0, len(vectors), _BLOCK_ROWS):
        progress(0, _steps(len(vectors)))
        block = vectors[start : start + _BLOCK_ROWS]
        complete = np.flatnonzero(np.isfinite(block).all(axis=1))
        if len(complete):  # each block is centred first, so that a large mean costs no digits
            values = torch.from_numpy(block[complete]).to(place).double()
            shift, values = values.mean(0) - mean, values - values.mean(0)
            share = len(values) / (rows + len(values))
            scatter += values.T @ values + torch.outer(shift, shift) * rows * share
            mean += shift * share
            rows += len(values)
            present.append((start + complete).astype(np.int32))
    if rows < 2:
        raise InputError(
            f"DINE needs at least 2 persons with a vector, and got {rows}.", "embed a network with ties."
        )
    return np.concatenate(present), mean, scatter / rows


class _Autoencoder:
    """Adam at the published constant rate of 0.1 kills units in its first steps and can end on a spike.

    So the rate is lower, warms up and dies down, b1 is solved for, and the weights are learnt in units in
    which the noisy input has mean 0 and variance 1. None of this changes the loss.
    """

    def __init__(self, mean: Tensor, scale: float, random: np.random.Generator) -> None:
        width, glorot = len(mean), math.sqrt(3 / len(mean))
        self.mean, self._scale = mean, scale
        self._weights = torch.tensor(
            random.uniform(-glorot, glorot, (2 * width + 1, width)), dtype=torch.float32
        ).to(mean.device)
        self._encoder, self.bias, self._decoder = (
            self._weights[:width],
            self._weights[width],
            self._weights[width + 1 :],
        )
        self.bias.zero_()
        self._momentum, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._rescale()

    def _tensors(self) -> dict[str, Tensor]:
        return {"weights": self._weights, "momentum": self._momentum, "square": self._square}

    def state(self) -> dict[str, Vectors]:
        """Return all that training changes."""
        return {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}

    def restore(self, saved: Mapping[str, Vectors]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(saved[name]))
        self._rescale()

    def _rescale(self) -> None:
        self.encoder, self.decoder = self._encoder / self._scale, self._decoder * self._scale

    def descend(self, by_encoder: Tensor, by_bias: Tensor, by_decoder: Tensor, step: int, steps: int) -> None:
        """Take Adam's step number `step`, from 1. torch.optim takes a second to import and is slower."""
        slope = torch.cat([by_encoder / self._scale, by_bias[None], by_decoder * self._scale])
        slope /= max(1.0, self._scale**2)  # Adam is blind to this, and the squares stay within float32
        rate = _PEAK_RATE * min(step / _WARM_UP_STEPS, 1, (steps + 1 - step) / (steps * _DECAY_SHARE))
        rate *= math.sqrt(1 - _BETAS[1] ** step) / (1 - _BETAS[0] ** step)
        self._momentum.lerp_(slope, 1 - _BETAS[0])
        self._square.lerp_(slope.square_(), 1 - _BETAS[1])
        self._weights.addcdiv_(self._momentum, self._square.sqrt().add_(1e-8), value=-rate)
        self._rescale()


class _Shard:
    """A fixed part of the persons, which gives its part of every batch."""

    def __init__(
        self,
        vectors: Vectors | Tensor,
        persons: PersonIds,
        rows: int,
        noise: Tensor,
        random: np.random.Generator,
    ) -> None:
        self.rows, width = rows, vectors.shape[1]
        self._vectors, self._persons, self._noise, self._random = vectors, persons, noise, random
        self._unused = persons[:0]
        self._noisy, self._slope = noise.new_empty(rows, width), noise.new_empty(rows, width)
        self._both = noise.new_empty(rows, 2 * width)
        self.hidden, self.clean = self._both[:, :width], self._both[:, width:]

    def draw(self) -> tuple[PersonIds, int]:
        """Return the persons of the next batch, and where their noise starts.

        Drawing normal numbers would take longer than all the rest, so the noise is a window on a pool.
        """
        if len(self._unused) < self.rows:
            self._unused = np.concatenate([self._unused, self._random.permutation(self._persons)])
        drawn, self._unused = self._unused[: self.rows], self._unused[self.rows :]
        return drawn, int(self._random.integers(_NOISE_POOL))

    def forward(self, model: _Autoencoder) -> None:
        """Draw rows and noise, and set `sums` to the column sums of [H X] and `products` to H' [H X]."""
        drawn, window = self.draw()
        if isinstance(self._vectors, Tensor):
            torch.index_select(
                self._vectors, 0, torch.from_numpy(drawn).to(self._noise.device), out=self._noisy
            )
        else:
            self._vectors.take(drawn, axis=0, out=self._noisy.numpy(), mode="clip")  # "raise" copies twice
        torch.sub(self._noisy, model.mean, out=self.clean)
        torch.add(
            self.clean,
            self._noise.as_strided(self._noisy.shape, self._noisy.stride(), window),
            out=self._noisy,
        )
        self.hidden.copy_(torch.addmm(model.bias, self._noisy, model.encoder, out=self._slope).sigmoid_())
        self.sums, self.products = self._both.sum(0), self.hidden.T @ self._both

    def backward(self, slopes: Gradient) -> None:
        """Set `by_encoder` and `by_bias` to this shard's part of the gradient."""
        torch.addmm(slopes.offset, self._both, slopes.by_columns, out=self._slope)
        torch.ops.aten.sigmoid_backward.grad_input(self._slope, self.hidden, grad_input=self._slope)
        self.by_encoder, self.by_bias = self._noisy.T @ self._slope, self._slope.sum(0)


def _shards(
    vectors: Vectors, present: PersonIds, random: np.random.Generator, place: torch.device, progress: Progress
) -> list[_Shard]:
    """A GPU holds all the vectors, and takes a batch as one shard."""
    batch, width = min(len(present), BATCH_ROWS), vectors.shape[1]
    source: Vectors | Tensor = vectors
    shard_values = _SHARD_VALUES
    if place.type != "cpu":
        source, shard_values = torch.empty(vectors.shape, device=place), batch * width
        for start in range(0, len(vectors), _BLOCK_ROWS):
            progress(0, _steps(len(present)))
            source[start : start + _BLOCK_ROWS].copy_(torch.tensor(vectors[start : start + _BLOCK_ROWS]))
    count = math.ceil(batch * width / shard_values)
    pool = random.standard_normal(_NOISE_POOL + shard_values + width, np.float32)
    noise = torch.from_numpy(pool).to(place) * NOISE_SD
    return [
        _Shard(source, present[number::count], len(range(number, batch, count)), noise, own_random)
        for number, own_random in enumerate(random.spawn(count))
    ]


def _resume(
    model: _Autoencoder, shards: list[_Shard], steps: int, progress: Progress, checkpoints: Checkpoints
) -> int:
    """Return the steps done before. Their draws are repeated, which spares saving the order of everybody."""
    if (saved := checkpoints.last()) is None:
        return 0
    model.restore(saved)
    done = int(saved["done"])
    for shard in shards:
        for step in range(done):
            if step % _STEPS_PER_REPORT == 0:
                progress(done, steps)
            shard.draw()
    return done


def _fit(
    model: _Autoencoder,
    shards: list[_Shard],
    steps: int,
    jobs: int,
    progress: Progress,
    checkpoints: Checkpoints,
) -> None:
    done = _resume(model, shards, steps, progress, checkpoints)
    # A step's time grows with the square of the width.
    per_report = min(_STEPS_PER_REPORT, math.ceil(_STEPS_PER_REPORT * (_WIDEST_QUICK / len(model.mean)) ** 2))
    rows, threads = sum(shard.rows for shard in shards), min(jobs, len(shards))
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:

        def on_all_shards(work: Callable[..., None], argument: object) -> None:
            def on_every_nth(first: int) -> None:
                for shard in shards[first::threads]:
                    work(shard, argument)

            others = [pool.submit(on_every_nth, thread) for thread in range(1, threads)]
            on_every_nth(0)
            for other in others:
                other.result()

        for step in range(done + 1, steps + 1):
            on_all_shards(_Shard.forward, model)
            if step % per_report == 0 or step == steps:
                progress(step, steps, **_batch_losses(model, shards)._asdict())
            sums, products = (
                _added([shard.sums for shard in shards]),
                _added([shard.products for shard in shards]),
            )
            slopes = gradient(rows, sums, products, model.decoder)
            on_all_shards(_Shard.backward, slopes)
            by_encoder, by_bias = (
                _added([shard.by_encoder for shard in shards]),
                _added([shard.by_bias for shard in shards]),
            )
            model.descend(by_encoder, by_bias, slopes.decoder, step, steps)
            if checkpoints.due():
                checkpoints.save(done=step, **model.state())


def _added(parts: list[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])


def _batch_losses(model: _Autoencoder, shards: list[_Shard]) -> Losses:
    hidden, clean = (
        torch.cat([shard.hidden for shard in shards]),
        torch.cat([shard.clean for shard in shards]),
    )
    return losses(hidden, clean, (hidden - hidden.mean(0)) @ model.decoder + clean.mean(0))


def _transform(
    model: _Autoencoder, vectors: Vectors, present: PersonIds, out: Vectors, report: Callable[[], None]
) -> tuple[Tensor, Tensor]:
    """Fill `out`. Return the means of H and of the products H' [H X], with X centred."""
    width = vectors.shape[1]
    sums, products = model.mean.new_zeros(width).double(), model.mean.new_zeros(width, 2 * width).double()
    for start in range(0, len(vectors), _BLOCK_ROWS):
        report()
        low, high = present.searchsorted(np.array([start, start + _BLOCK_ROWS], np.int32))
        clean = torch.from_numpy(vectors[present[low:high]]).to(model.mean.device) - model.mean
        hidden = torch.addmm(model.bias, clean, model.encoder).sigmoid_()
        out[start : start + _BLOCK_ROWS] = np.nan
        out[present[low:high]] = hidden.cpu().numpy()
        both = torch.cat([hidden, clean], dim=1).double()
        sums += both[:, :width].sum(0)
        products += both[:, :width].T @ both
    return sums / len(present), products / len(present)


def _mean_correlation(covariance: Tensor, least_sd: float) -> float:
    covariance = covariance.cpu()
    varying = covariance.diagonal() > least_sd**2
    covariance = covariance[varying][:, varying]
    sd = covariance.diagonal().sqrt()
    return float((covariance / torch.outer(sd, sd))[~torch.eye(len(sd), dtype=torch.bool)].abs().mean())
