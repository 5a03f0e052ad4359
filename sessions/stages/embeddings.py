"""The grid of embeddings, and DINE on each."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from math import prod

import polars as pl

from engine.embedding.settings import DeepWalk
from engine.errors import InputError
from sessions import sections
from sessions.presets import PRESETS
from sessions.sections import StudyFile
from sessions.stages.networks import ADJACENCY, Network, plan_layers
from sessions.stages.respondents import Outcome
from sessions.steps import Job, Output, Plan, Step, task

VECTORS = "vectors.npy"
MOST_EMBEDDINGS = 2000
SHORT_NAMES = {
    "num_walks": "walks",
    "walk_length": "length",
    "window_size": "window",
    "learning_rate": "rate",
}


@dataclass(frozen=True)
class Embedding:
    name: str
    network: Network
    ties: Step
    """The network, or its chosen layers."""
    raw: Step
    dine: Step


def _embed(job: Job, *, ties: Output, settings: DeepWalk, seed: int) -> None:
    import numpy as np

    from engine.embedding.deepwalk import deepwalk

    indptr, indices = (np.asarray(np.load(ties.path(name), mmap_mode="r")) for name in ADJACENCY)
    vectors = deepwalk(indptr, indices, settings, seed=seed, jobs=job.cores, progress=job.progress)
    np.save(job.folder / VECTORS, vectors)
    persons = int(np.count_nonzero(np.diff(indptr)))
    row = {**asdict(settings), "seed": seed, "persons": persons, "reproducible": settings.backend == "numba"}
    job.table("embeddings", pl.DataFrame([row]))


EMBED = {
    backend: task("embed", version=1, libraries=[backend, "numpy"], tables=["embeddings"])(_embed)
    for backend in ("numba", "gensim")
}


@task("dine", version=1, libraries=["torch"], tables=["dine"])
def disentangle(job: Job, *, embedding: Output, seed: int) -> None:
    import numpy as np

    from engine.embedding.dine import dine

    vectors = np.load(embedding.path(VECTORS), mmap_mode="r")
    out = np.lib.format.open_memmap(job.folder / VECTORS, "w+", np.float32, vectors.shape)
    report = dine(vectors, out, seed=seed, jobs=job.cores, progress=job.progress)
    out.flush()
    job.table("dine", pl.DataFrame([asdict(report)]).fill_nan(None))


def grid_of(written: sections.Embeddings, defaults: DeepWalk) -> list[DeepWalk]:
    """Return every combination of the written settings."""
    axes = {item.name: values for item in fields(DeepWalk) if (values := getattr(written, item.name))}
    _refuse_vast(prod(map(len, axes.values())))
    return [replace(defaults, **dict(zip(axes, values, strict=True))) for values in product(*axes.values())]


def plan_embeddings(
    plan: Plan, study: StudyFile, networks: Sequence[Network], outcomes: Sequence[Outcome]
) -> list[Embedding]:
    linked = [network for network in networks if any(outcome.links_to(network) for outcome in outcomes)]
    if any(outcome.links for outcome in outcomes) and not linked:
        raise InputError(
            "No respondent has a tie in any network.", "check which columns hold the person keys."
        )
    by_name = {network.name: network for network in networks}
    cells: dict[tuple[str, tuple[str, ...], DeepWalk], None] = {}
    for written in study.embeddings or ([sections.Embeddings()] if linked else []):
        names = written.networks or [network.name for network in linked or networks]
        layer_sets = [tuple(sorted(layers)) for layers in written.layers or [[]]]
        grid = grid_of(written, PRESETS[study.preset].deepwalk)
        _refuse_vast(len(cells) + len(names) * len(layer_sets) * len(grid))
        cells |= dict.fromkeys(product(names, layer_sets, grid))

    # Every choice of layers is checked before the first embedding starts.
    ties = {(name, layers): plan_layers(plan, by_name[name], layers) for name, layers, _ in cells}
    varied = [
        item.name for item in fields(DeepWalk) if len({getattr(cell[2], item.name) for cell in cells}) > 1
    ]
    embeddings = []
    for network, layers, settings in cells:
        name, source = _name(network, layers, settings, varied), ties[network, layers]
        labels = {
            "embedding": name,
            "network": network,
            "layers": " + ".join(layers) or "all",
            "method": "deepwalk",
        }
        call = EMBED[settings.backend](ties=source.output(*ADJACENCY), settings=settings, seed=study.seed)
        raw = plan.add(f"embed {name}", call, labels)
        call = disentangle(embedding=raw.output(VECTORS), seed=study.seed)
        dine = plan.add(f"dine {name}", call, {"embedding": name})
        embeddings.append(Embedding(name, by_name[network], source, raw, dine))
    return embeddings


def _name(network: str, layers: Sequence[str], settings: DeepWalk, varied: Sequence[str]) -> str:
    """Return a name such as "DeepWalk 32 register (family) window 8": it shows what differs in the study."""
    words = [f"DeepWalk {settings.dimension} {network}", *([f"({' + '.join(layers)})"] if layers else [])]
    words += [f"{SHORT_NAMES.get(key, key)} {getattr(settings, key)}" for key in varied if key != "dimension"]
    return " ".join(words)


def _refuse_vast(cells: int) -> None:
    if cells > MOST_EMBEDDINGS:
        raise InputError(
            f"embeddings: the grid has {cells:,} cells or more; the limit is {MOST_EMBEDDINGS:,}.",
            "shorten its lists.",
        )
