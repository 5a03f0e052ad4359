"""What DeepWalk and LINE need of a GPU. This is the one module here that loads without numba-cuda."""

from importlib.util import find_spec

from numba import config

from engine.devices import FIND_A_GPU, require_memory, unusable
from engine.embedding.line_gradient import Layout
from engine.embedding.settings import DeepWalk, Line
from engine.lanes import padded

MOST_GPU_BATCHES = 2**12
"""Between two progress reports. However small a batch is, Python takes its time to launch it."""

_INSTALL = 'install the extra "cuda", as with `pip install ".[cuda]"` in the folder of tiescope'
_PERSON_BYTES = 40
"""Offsets, lists of changes, and the tables for drawing persons."""
_WORKING_BYTES = 2**30
"""A batch's changes, the walks laid out ahead, and the starts of a run."""


def needed_bytes(settings: DeepWalk | Line, persons: int, arcs: int) -> int:
    width = Layout.of(settings).width if isinstance(settings, Line) else 2 * padded(settings.dimension)
    return persons * (4 * width + _PERSON_BYTES) + 4 * arcs + _WORKING_BYTES


def require_gpu(settings: DeepWalk | Line, persons: int, arcs: int) -> None:
    """Refuse unless a kernel compiles and runs here, and the GPU has room for this network."""
    work = "LINE" if isinstance(settings, Line) else "DeepWalk"
    if not (config.ENABLE_CUDASIM or find_spec("numba_cuda")):
        raise unusable(work, "the package numba-cuda is not installed", _INSTALL)
    try:
        from numba import cuda

        if is_found := cuda.is_available():
            from engine.embedding.cuda.launching import free_bytes

            free = free_bytes()
    except Exception as error:  # the driver, the compiler and the linker each raise their own kinds
        reason = f"a trial kernel failed with {type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise unusable(work, reason, f"with NVIDIA's driver 580 or later, {_INSTALL}") from None
    if not is_found:
        raise unusable(work, "numba finds no GPU", FIND_A_GPU)
    require_memory(work, needed_bytes(settings, persons, arcs), free)
