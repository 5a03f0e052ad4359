import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from engine.embedding import dine as training
from engine.embedding.deepwalk import deepwalk
from engine.embedding.dine import dine
from engine.embedding.dine_loss import losses
from engine.embedding.settings import DeepWalk
from engine.errors import InputError
from engine.progress import silent


def clustered(rows, width=8):
    random = np.random.default_rng(0)
    centres = random.normal(size=(5, width))
    return (centres[np.arange(rows) % 5] + random.normal(1, 0.3, (rows, width))).astype(np.float32)


def transformed(vectors, seed=0, jobs=1, **options):
    out = np.empty_like(vectors)
    return out, dine(vectors, out, seed=seed, jobs=jobs, **options)


def published_terms(hidden):
    """Size and orthogonality, letter for letter from their definition."""
    width, sizes = hidden.shape[1], hidden.sum(0)
    shares, overlap = sizes / sizes.sum(), (hidden * sizes).T @ (hidden * sizes)
    size = np.log(width) + (shares * torch.log(shares + 1e-15)).sum()
    return size, ((overlap / overlap.norm() - torch.eye(width) / width**0.5) ** 2).mean()


def mean_correlation(values):
    return np.abs(np.corrcoef(values.T)[np.triu_indices(values.shape[1], 1)]).mean()


@pytest.mark.parametrize("case", ["mixed", "flat", "disjoint"])
def test_losses_match_the_check_table(toys, case):
    inputs = pl.read_csv(toys / "toy_dine_inputs.csv").filter(case=case)
    expected = pl.read_csv(toys / "toy_dine_expected.csv").filter(case=case).row(0, named=True)
    found = losses(*(torch.tensor(inputs.select(f"^{name}\\d$").rows()) for name in ("h", "x", "xhat")))
    assert found._asdict() == pytest.approx({term: expected[term] for term in found._fields}, abs=1e-6)
    assert sum(found) == pytest.approx(expected["total"], abs=1e-6)
    if case == "mixed":
        assert abs(found.size - expected["size_if_squared"]) > 0.3


@given(rows=st.integers(3, 60), width=st.integers(2, 9), weight=st.sampled_from([0, 1]))
def test_the_written_out_gradient_matches_autograd(rows, width, weight):
    """With a decoder of weight 0, the two small terms are checked on their own."""
    random, vectors = np.random.default_rng(rows), clustered(rows, width)
    model = training._Autoencoder(torch.zeros(width), 1.5, random)
    model.decoder *= weight
    model.bias += torch.linspace(-1, 1, width)
    (shard,) = training._shards(vectors, np.arange(rows, dtype=np.int32), random, torch.device("cpu"), silent)
    shard.forward(model)
    slopes = training.gradient(rows, shard.sums, shard.products, model.decoder)
    shard.backward(slopes)

    weights = [part.double().requires_grad_() for part in (model.encoder, model.bias, model.decoder)]
    hidden = torch.sigmoid(shard._noisy.double() @ weights[0] + weights[1])
    error = hidden @ weights[2] - shard.clean
    loss = (error - error.mean(0).detach()).square().mean() + sum(published_terms(hidden))
    found = shard.by_encoder, shard.by_bias, slopes.decoder
    for ours, expected in zip(found, torch.autograd.grad(loss, weights), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-7 + 2e-4 * float(expected.abs().max()))


def test_batches_hold_everyone_once_an_epoch_with_new_noise():
    vectors = np.zeros((20_000, 32), np.float32)
    vectors[:, 0] = np.arange(20_000)
    random = np.random.default_rng(0)
    shards = training._shards(vectors, np.arange(20_000, dtype=np.int32), random, torch.device("cpu"), silent)
    model, seen, noise = training._Autoencoder(torch.zeros(32), 1, random), [], []
    for shard in shards * 2:
        shard.forward(model)
        seen += shard.clean[:, 0].tolist()
        noise.append((shard._noisy - shard.clean)[:, 1:].numpy().ravel())
    assert sorted(seen) == list(range(20_000))
    np.testing.assert_allclose(np.cov(noise), 0.2**2 * np.eye(len(noise)), atol=0.001)


def test_the_result_and_its_report_from_read_only_maps_with_missing_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_BLOCK_ROWS", 64)
    vectors = clustered(600)
    vectors[::7] = vectors[128:256] = np.nan
    np.save(tmp_path / "x.npy", vectors)
    out, calls = np.memmap(tmp_path / "h", np.float32, "w+", shape=vectors.shape), []
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    report = dine(mapped, out, seed=0, jobs=2, progress=lambda *at, **seen: calls.append((at, seen)))

    np.testing.assert_array_equal(np.isnan(out), np.isnan(vectors))
    x, h = (values[~np.isnan(vectors[:, 0])].astype(float) for values in (vectors, out))
    assert 0 < h.min() < h.max() < 1
    logits, with_one = np.log(h / (1 - h)), np.column_stack([x, np.ones(len(x))])
    np.testing.assert_allclose(with_one @ np.linalg.lstsq(with_one, logits)[0], logits, atol=1e-3)  # no noise
    best = np.linalg.lstsq(h - h.mean(axis=0), x - x.mean(axis=0))[1].sum() / x.size
    assert best <= report.reconstruction < 0.05 * report.variance
    assert (report.steps, report.constant_dimensions) == (2000, 0)
    assert report.variance == pytest.approx(x.var(axis=0).mean())
    np.testing.assert_allclose(
        [report.size, report.orthogonality], published_terms(torch.tensor(h)), atol=1e-7
    )
    assert report.correlation_before == pytest.approx(mean_correlation(x))
    assert report.correlation_after == pytest.approx(mean_correlation(h))
    measured = [(at, seen) for at, seen in calls if seen]
    assert measured[-1][0] == (2000, 2000)
    assert set(measured[-1][1]) == {"reconstruction", "size", "orthogonality"}
    assert measured[-1][1]["reconstruction"] < measured[0][1]["reconstruction"]


def test_the_result_depends_on_the_seed_and_not_on_the_jobs(monkeypatch):
    monkeypatch.setattr(training, "_LEAST_STEPS", 1)
    vectors, threads = clustered(12_000, 64), torch.get_num_threads()
    alone, report = transformed(vectors)
    assert report.steps == 60  # 50 epochs
    for jobs in (2, 3, 5):
        together, same_report = transformed(vectors, jobs=jobs)
        np.testing.assert_array_equal(together, alone)
        assert same_report == report
    assert not np.allclose(transformed(vectors, seed=1)[0], alone)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(("rows", "scale", "shift"), [(14, 1, 0), (2, 1, 0), (300, 1e6, 0), (300, 1, 1e4)])
def test_few_rows_and_large_values_are_learnt(rows, scale, shift):
    _, report = transformed(clustered(rows, 32) * np.float32(scale) + np.float32(shift))
    assert report.constant_dimensions == 0
    assert report.reconstruction < 0.1 * report.variance


@pytest.mark.parametrize("scale", [1e-6, 0])
def test_input_that_drowns_in_the_noise_is_reported_as_such(scale):
    hidden, report = transformed(clustered(100) * np.float32(scale))
    assert np.isfinite(hidden).all()
    assert report.constant_dimensions == 8
    assert report.reconstruction >= 0.5 * report.variance
    assert np.isnan(report.correlation_after)


def test_input_without_vectors_is_refused():
    with pytest.raises(InputError, match="at least 2 persons"):
        transformed(np.full((5, 4), np.nan, np.float32))


def test_karnataka_keeps_every_dimension_alive(shared):
    files = [shared / "data" / "karnataka" / name for name in ("ties.csv.gz", "household_ties.csv.gz")]
    ids = pl.concat(pl.read_csv(file, columns=["source", "target"]) for file in files).to_numpy()
    persons, pairs = np.unique(ids, return_inverse=True)
    arcs = sparse.csr_array((np.ones(len(ids)), pairs.reshape(-1, 2).T), shape=(len(persons),) * 2)
    arcs = arcs + arcs.T
    vectors = deepwalk(arcs.indptr, arcs.indices, DeepWalk(num_walks=40, epochs=1), seed=1, jobs=2)
    assert np.linalg.norm(vectors, axis=1).max() < 10
    hidden, report = transformed(vectors, seed=1, jobs=2)
    assert hidden.std(axis=0).min() > 0.05
    assert report.reconstruction < 0.1 * report.variance
