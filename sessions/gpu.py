"""The steps that compute on a GPU: refusing them before a run where they cannot, and recording which did."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

from engine.embedding.settings import DeepWalk, Line
from sessions.stages.embeddings import VECTORS, disentangle
from sessions.stages.grid import width_of
from sessions.stages.networks import ADJACENCY
from sessions.stages.prediction import GpuModel
from sessions.steps import Step, version_of

_ASK_THE_DRIVER = ("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")


def uses_gpu(step: Step) -> bool:
    arguments = step.call.arguments if step.call else {}
    return arguments.get("device") == "cuda" or isinstance(arguments.get("model"), GpuModel)


def refuse_without_gpu(steps: Iterable[Step]) -> None:
    """Refuse steps that are about to run here, if a GPU, a library or GPU memory is lacking.

    Memory is judged by what is known so far, so ask again once the networks are imported.
    """
    embeddings, dine_values, boosts = set[tuple[DeepWalk | Line, int, int]](), list[int](), False
    for step in filter(uses_gpu, steps):
        assert step.call is not None
        if isinstance(settings := step.call.arguments.get("settings"), DeepWalk | Line):
            embeddings.add((settings, *_network_size(step.needs[0])))
        elif step.call.task is disentangle:
            dine_values.append(_values(step.needs[0]))
        else:
            boosts = True
    for embedding in sorted(embeddings, key=repr):
        require_for_embedding(*embedding)
    if dine_values:
        require_for_dine(max(dine_values))
    if boosts:
        from engine.prediction.boosting import require_gpu

        require_gpu()


def require_for_embedding(settings: DeepWalk | Line, persons: int, arcs: int) -> None:
    from engine.embedding.cuda.requirements import require_gpu

    require_gpu(settings, persons, arcs)


def require_for_dine(values: int) -> None:
    from engine.embedding.dine_device import require_gpu

    require_gpu(values)


def _network_size(ties: Step) -> tuple[int, int]:
    """Return persons and arcs, as far as they are known. Layers still to be chosen have all the persons."""
    if (indptr := _shape(ties, ADJACENCY[0])) and (indices := _shape(ties, ADJACENCY[1])):
        return indptr[0] - 1, indices[0]
    return max((shape[0] - 1 for need in ties.needs if (shape := _shape(need, ADJACENCY[0]))), default=0), 0


def _values(embedding: Step) -> int:
    """Return the number of values in an embedding, or 0 if that is not known yet."""
    if shape := _shape(embedding, VECTORS):
        return shape[0] * shape[1]
    settings = embedding.call.arguments.get("settings") if embedding.call else None
    if isinstance(settings, DeepWalk | Line):
        return _network_size(embedding.needs[0])[0] * (width_of(settings) or 0)
    return 0


def _shape(step: Step, name: str) -> tuple[int, ...]:
    """Read only the header: checking a country's network against its digest takes a minute."""
    import numpy as np

    with suppress(OSError, ValueError, EOFError):  # evicted or damaged, and so to be computed again
        if step.result:
            return tuple(np.load(step.result.folder / name, mmap_mode="r").shape)
    return ()


def gpu_record(step: Step) -> dict[str, str]:
    """Return what the record of a step that has just run here says of its GPU; nothing if it used none."""
    if not uses_gpu(step):
        return {}
    record = {"gpu": "unknown"}
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(
            _ASK_THE_DRIVER, capture_output=True, text=True, check=True, timeout=60
        ).stdout
        record["gpu"] = "; ".join(sorted(set(listed.splitlines())))
    with suppress(metadata.PackageNotFoundError):
        record["numba_cuda"] = version_of("numba-cuda")
    return record
