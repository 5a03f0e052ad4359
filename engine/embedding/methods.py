"""Train an embedding by the method that its settings belong to."""

from engine.arrays import Offsets, PersonIds, Vectors
from engine.checkpoints import Checkpoints, forgetful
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
    progress: Progress = silent,
    checkpoints: Checkpoints = forgetful,
) -> Vectors:
    if isinstance(settings, Line):
        return line(
            indptr, indices, settings, seed=seed, jobs=jobs, progress=progress, checkpoints=checkpoints
        )
    return deepwalk(
        indptr, indices, settings, seed=seed, jobs=jobs, progress=progress, checkpoints=checkpoints
    )
