"""The device on which torch trains DINE."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.devices import FIND_A_GPU, Device, require_memory, unusable

_WORKING_BYTES = 2**30
"""A batch, the pool of noise, and a block of the first and last pass, at the greatest width."""


def require_gpu(values: int) -> None:
    """Refuse unless torch can use a GPU with room for so many values of the input."""
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        fix = "install torch's build for CUDA in its place"
        raise unusable("DINE", f"torch {torch.__version__} is a build for the CPU alone", fix)
    if not torch.cuda.is_available():
        raise unusable("DINE", "torch finds no GPU", FIND_A_GPU)
    try:
        float(torch.ones(1, device="cuda").sum())
    except RuntimeError as error:
        reason = f"torch cannot use it: {' '.join(str(error).split())[:200]}"
        raise unusable("DINE", reason, "install a build of torch that suits this GPU and driver") from None
    torch.cuda.empty_cache()
    require_memory("DINE", 4 * values + _WORKING_BYTES, torch.cuda.mem_get_info()[0])


@contextmanager
def torch_on(device: Device, values: int) -> Iterator[torch.device]:
    """Yield the device for an input of so many values, and give a GPU's memory back to the next step.

    torch's own threads would split sums by their number. Fixed shards are spread over threads instead.
    """
    if device == "cuda":
        require_gpu(values)
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield torch.device(device)
    finally:
        torch.set_num_threads(before)
        if device == "cuda":
            torch.cuda.empty_cache()
