"""Train an embedding by the method that its settings belong to."""

from collections.abc import Callable

from engine.arrays import Offsets, PersonIds, Vectors
from engine.checkpoints import Checkpoints, forgetful
from engine.devices import Device
from engine.embedding.deepwalk import deepwalk
from engine.embedding.line import line
from engine.embedding.settings import DeepWalk, Line
from engine.progress import Progress, silent


def embed(
    indptr: Offsets,
    indices: PersonIds,
    settings: DeepWalk | Line,
    *,
    seed: int,
    jobs: int,
    device: Device = "cpu",
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Vectors:
    method: Callable[..., Vectors] = line if isinstance(settings, Line) else deepwalk
    return method(
        indptr,
        indices,
        settings,
        seed=seed,
        jobs=jobs,
        device=device,
        progress=progress,
        checkpoints=checkpoints,
    )
