"""Training or reading each embedding of the grid, and DINE on each."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from engine.devices import Device
from engine.embedding.settings import DeepWalk, Line
from engine.errors import InputError
from sessions.sections import StudyFile
from sessions.stages.grid import FromFile, GridCell, cells_of, names_of
from sessions.stages.networks import ADJACENCY, Network, plan_layer_check, plan_layers
from sessions.stages.people import KEYS
from sessions.stages.respondents import Outcome
from sessions.steps import Call, Job, Labels, Output, Plan, Step, task

if TYPE_CHECKING:
    from engine.arrays import Vectors

VECTORS = "vectors.npy"
SETTINGS = {
    "dimension": int,
    "order": str,
    "num_walks": int,
    "walk_length": int,
    "window_size": int,
    "epochs": int,
    "negatives": int,
    "learning_rate": float,
    "downsample": float,
    "backend": str,
}
"""Those of all methods; one that a method lacks is missing."""


@dataclass(frozen=True)
class Embedding:
    name: str
    cell: GridCell
    network: Network
    ties: Step
    """The network, or its chosen layers."""
    raw: Step
    dine: Step

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.ties, self.raw, self.dine


def mapped_vectors(stored: Output) -> "Vectors":
    """Return an embedding's vectors, for a step that reads all of them in no order."""
    import numpy as np

    from engine.pages import merge_small_pages, prefer_huge_pages

    vectors: Vectors = np.load(stored.path(VECTORS), mmap_mode="r")
    prefer_huge_pages(vectors)
    merge_small_pages(vectors)
    return vectors


def _embed(job: Job, *, ties: Output, settings: DeepWalk | Line, seed: int, device: Device = "cpu") -> None:
    import numpy as np

    from engine.embedding.methods import embed

    indptr, indices = (np.asarray(np.load(ties.path(name), mmap_mode="r")) for name in ADJACENCY)
    persons = int(np.count_nonzero(np.diff(indptr)))
    if isinstance(settings, Line):
        settings = settings.for_network(persons, len(indices))
    vectors = embed(
        indptr,
        indices,
        settings,
        seed=seed,
        jobs=job.cores,
        device=device,
        progress=job.progress,
        checkpoints=job.checkpoints,
    )
    np.save(job.folder / VECTORS, vectors)
    trained_by = {"backend": device} if device == "cuda" else {}
    _describe(job, {**asdict(settings), **trained_by, "seed": seed}, persons)


EMBED = {
    backend: task("embed", version=2, libraries=[backend, "numpy"], tables=["embeddings"], bulky=[VECTORS])(
        _embed
    )
    for backend in ("numba", "gensim")
}


@task("embed", version=1, libraries=["polars"], tables=["embeddings"], bulky=[VECTORS])
def read_embedding(job: Job, *, keys: Output, settings: FromFile, is_cbs: bool) -> None:
    import numpy as np

    from engine.reading.vectors import read_vectors

    persons = keys.frame(KEYS)["key"]

    def out(width: int) -> "Vectors":
        return job.array(VECTORS, np.float32, (len(persons), width))

    found = read_vectors(settings.path, settings.id, persons, out, job.progress, is_cbs=is_cbs)
    _describe(job, {"dimension": np.load(job.folder / VECTORS, mmap_mode="r").shape[1]}, found)


def _describe(job: Job, settings: Mapping[str, object], persons: int) -> None:
    row = {**settings, "persons": persons, "reproducible": settings.get("backend") != "gensim"}
    schema = SETTINGS | {"seed": int, "persons": int, "reproducible": bool}
    job.table("embeddings", pl.DataFrame([row], schema))


@task("dine", version=1, libraries=["torch"], tables=["dine"], bulky=[VECTORS])
def disentangle(job: Job, *, embedding: Output, seed: int, device: Device = "cpu") -> None:
    import numpy as np

    from engine.embedding.dine import dine

    vectors = mapped_vectors(embedding)
    out = job.array(VECTORS, np.float32, vectors.shape)
    report = dine(
        vectors,
        out,
        seed=seed,
        jobs=job.cores,
        device=device,
        progress=job.progress,
        checkpoints=job.checkpoints,
    )
    out.flush()
    job.table("dine", pl.DataFrame([asdict(report)]).fill_nan(None))


def _on_device(call: Call, cell: GridCell) -> Call:
    """The CPU goes without saying, and so is no part of a key."""
    return call if cell.device == "cpu" else Call(call.task, {**call.arguments, "device": cell.device})


def _call(cell: GridCell, network: Network, ties: Step, seed: int) -> Call:
    settings = cell.settings
    if isinstance(settings, FromFile):
        return read_embedding(
            keys=network.imported.output(KEYS), settings=settings, is_cbs=network.written.layout == "cbs"
        )
    embed = EMBED[settings.backend if isinstance(settings, DeepWalk) else "numba"]
    return _on_device(embed(ties=ties.output(*ADJACENCY), settings=settings, seed=seed), cell)


def _plan_raw(plan: Plan, name: str, call: Call, labels: Labels | None = None) -> Step:
    raw = plan.add(f"embed {name}", call, labels)
    if call.task is EMBED["gensim"]:  # trained again it would be another embedding, with other scores
        plan.kept.add(raw)
    return raw


def _dine_call(cell: GridCell, raw: Step, seed: int) -> Call:
    return _on_device(disentangle(embedding=raw.output(VECTORS), seed=seed), cell)


def plan_embeddings(
    plan: Plan, study: StudyFile, networks: Sequence[Network], outcomes: Sequence[Outcome]
) -> list[Embedding]:
    linked = [network for network in networks if any(outcome.links_to(network) for outcome in outcomes)]
    if any(outcome.links for outcome in outcomes) and not linked:
        raise InputError(
            "No respondent has a tie in any network.", "check which columns hold the person keys."
        )
    by_name, cells = {network.name: network for network in networks}, cells_of(study, networks, linked)
    # Every choice of layers is checked before the first embedding starts.
    for cell in cells:
        plan_layer_check(plan, by_name[cell.network], cell.layers)
    embeddings = []
    for cell, name in zip(cells, names_of(cells), strict=True):
        network = by_name[cell.network]
        ties = plan_layers(plan, network, cell.layers)
        labels = {
            "embedding": name,
            "network": cell.network,
            "layers": cell.layer_label,
            "method": cell.method,
        }
        raw = _plan_raw(plan, name, _call(cell, network, ties, study.seed), labels)
        dine = plan.add(f"dine {name}", _dine_call(cell, raw, study.seed), {"embedding": name})
        embeddings.append(Embedding(name, cell, network, ties, raw, dine))
        if network not in linked:  # no outcome judges it, so its vectors are what the study is for
            plan.kept.update(embeddings[-1].steps)
    return embeddings


def of_all_layers(embeddings: Sequence[Embedding]) -> Sequence[Embedding]:
    """Return those that saw every tie, if there are any, and otherwise all."""
    return [embedding for embedding in embeddings if not embedding.cell.layers] or embeddings


def plan_again(plan: Plan, embedding: Embedding, seed: int) -> Embedding:
    """Add the same embedding with another seed, outside the grid's tables. Of a file, only DINE differs."""
    name, raw, cell = f"{embedding.name} seed {seed}", embedding.raw, embedding.cell
    if not isinstance(cell.settings, FromFile):
        raw = _plan_raw(plan, name, _call(cell, embedding.network, embedding.ties, seed))
    dine = plan.add(f"dine {name}", _dine_call(cell, raw, seed))
    plan.kept.add(dine)
    return replace(embedding, name=name, raw=raw, dine=dine)
