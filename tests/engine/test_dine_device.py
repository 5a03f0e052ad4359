"""DINE on a device that keeps its tensors apart from the CPU's, as a GPU does."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from engine.embedding import dine as training

AWAY = torch.device("meta")


class Away(torch.Tensor):
    """Says that it is on another device, and holds its values on the CPU."""

    @staticmethod
    def __new__(cls, values):
        like = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=AWAY, **like)
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        raise AssertionError("used outside the device")


class Device(TorchDispatchMode):
    """Refuses any operation but a copy that mixes the two kinds of tensor."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = dict(options or {})
        tensors = [item for item in tree_flatten((arguments, options))[0] if isinstance(item, torch.Tensor)]
        kinds = {isinstance(tensor, Away) for tensor in tensors if tensor.dim() or isinstance(tensor, Away)}
        assert len(kinds) < 2 or operation is torch.ops.aten.copy_.default, f"{operation} mixes devices"
        is_away = options["device"] == AWAY if options.get("device") else True in kinds
        if options.get("device"):
            options["device"] = torch.device("cpu")
        arguments, options = tree_map(lambda item: getattr(item, "held", item), (arguments, options))
        result = operation(*arguments, **options)
        return tree_map(lambda item: Away(item) if is_away and torch.is_tensor(item) else item, result)


class Saving:
    def __init__(self):
        self.state, self.chances = None, 0

    def last(self):
        return self.state

    def due(self):
        self.chances += 1
        return self.chances == 7

    def save(self, **state):
        self.state = {name: np.array(values) for name, values in state.items()}


def test_no_tensor_strays_and_the_result_is_the_cpus_also_when_resumed(monkeypatch):
    @contextmanager
    def away(device, values):
        with Device():
            with pytest.raises(AssertionError, match="mixes devices"):
                torch.ones(2, device=AWAY) + torch.ones(2)
            yield AWAY

    def run(**more):
        out = np.zeros_like(vectors)
        return out, training.dine(vectors, out, seed=1, jobs=1, **more)

    vectors = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    vectors[5] = np.nan
    monkeypatch.setattr(training, "_LEAST_STEPS", 12)
    monkeypatch.setattr(training, "_WARM_UP_STEPS", 1)
    monkeypatch.setattr(training, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(training, "_SHARD_VALUES", 199 * 4)  # so that both draw the same pool of noise
    expected, report = run()
    monkeypatch.setattr(training, "torch_on", away)
    checkpoints = Saving()
    for _ in ("unbroken", "resumed"):
        found, found_report = run(device="cuda", checkpoints=checkpoints)
        np.testing.assert_allclose(found, expected, atol=1e-5)
        assert vars(found_report) == pytest.approx(vars(report), rel=1e-4)
    assert checkpoints.chances == 12 + 5
