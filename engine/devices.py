"""Where a step computes, and how work that a GPU cannot do is refused. Planning reads this."""

from typing import Literal

from engine.errors import InputError

Device = Literal["cpu", "cuda"]

FIND_A_GPU = (
    "run it on a computer with an NVIDIA GPU that nvidia-smi lists (in a Slurm job, ask for one with"
    " --gpus=1)"
)


def unusable(work: str, reason: str, fix: str) -> InputError:
    return InputError(
        f'{work} is to run on a GPU (device "cuda"), but {reason}.', f'{fix}, or set device to "cpu".'
    )


def require_memory(work: str, needed: float, free: float) -> None:
    """Refuse work that needs more bytes than the GPU has free."""
    if needed > free:
        raise unusable(
            work,
            f"it needs {needed / 1e9:.1f} GB of GPU memory and {free / 1e9:.1f} GB is free",
            "lower dimension, pick a larger or idler GPU with CUDA_VISIBLE_DEVICES",
        )
