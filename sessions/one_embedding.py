"""One embedding with no study. With the same settings and seed it equals a study's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from engine.arrays import Vectors
from engine.devices import Device
from engine.embedding.files import SUFFIXES, WORD2VEC_SUFFIXES, column_names, write_vectors
from engine.embedding.methods import embed
from engine.embedding.settings import DeepWalk, Line
from engine.errors import InputError, listed
from engine.network.building import build_network
from engine.network.store import read_keys
from engine.progress import Progress, silent
from engine.reading.keys import rows_of
from engine.reading.ties import Records, TieColumns, TieFiles
from sessions import sections
from sessions.digests import whole
from sessions.gpu import require_for_dine, require_for_embedding
from sessions.presets import PRESETS
from sessions.setup.fitting import refuse_unfit_embedding
from sessions.stages.grid import FromFile, grid_of, width_of
from sessions.study_file import checked

if TYPE_CHECKING:
    import pandas as pd

Stages = Callable[[str], AbstractContextManager[Progress]]
"""Called with a stage's name; what it yields is told that stage's progress."""


@dataclass(frozen=True)
class Request:
    settings: DeepWalk | Line
    seed: int
    dine: bool
    cores: int
    stages: Stages = lambda _: nullcontext(silent)
    device: Device = "cpu"

    def require_gpu(self, persons: int = 0, arcs: int = 0) -> None:
        """Refuse now what a GPU would refuse only after the import, or after the training."""
        if self.device == "cuda":
            require_for_embedding(self.settings, persons, arcs)
            if self.dine:
                require_for_dine(persons * (width_of(self.settings) or 0))


def settings_of(written: Mapping[str, Any], seed: int) -> DeepWalk | Line:
    """Check settings as those of a study's [[embeddings]] are checked."""
    checked(sections.StudyFile, {"seed": _plain(seed)}, "The setting ")
    plain = {key: _plain(value) for key, value in written.items()}
    grid = checked(sections.Embeddings, plain, "The setting ")
    settings, *more = grid_of(grid, PRESETS["standard"])
    if more or grid.networks or grid.layers or isinstance(settings, FromFile):
        raise InputError(
            "Lists of settings, networks, layers and files of vectors are for studies.",
            "give one value for each setting of the method.",
        )
    return settings


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def embed_to_file(paths: Sequence[Path], columns: TieColumns, out: Path, request: Request) -> tuple[int, int]:
    """Write the vectors, and return how many there are and their width."""
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"The format of {out} is not known.", f"end its name in one of {listed(SUFFIXES)}.")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out} cannot be written.", "name a file in a folder that exists.")
    files = TieFiles(paths, columns, "--")
    if out.exists() and any(map(out.samefile, paths)):
        raise InputError(f"{out} is one of the files of ties.", "choose another name for the vectors.")

    def check(keys: pl.Series) -> None:
        if out.suffix.lower() in WORD2VEC_SUFFIXES and keys.str.contains(r"\s").any():
            raise InputError(
                "Some keys hold a space, which word2vec files cannot.", "write .parquet, .csv or .kv."
            )

    with _scratch(out.parent) as folder:
        keys, vectors = _embed(files.records, folder, request, check)
    with whole(out) as partial:
        write_vectors(partial, keys, vectors)
    return int(np.count_nonzero(~np.isnan(vectors[:, 0]))), vectors.shape[1]


def embed_to_frame(ties: Any, source: str, target: str, scratch: Path, request: Request) -> "pd.DataFrame":
    import pandas as pd

    from engine.reading.graphs import graph_of

    with _scratch(scratch) as folder:
        if isinstance(ties, str | PathLike):
            keys, vectors = _embed(
                TieFiles([Path(ties)], TieColumns([source], [target]), "").records, folder, request
            )
            nodes = pd.Index(keys.to_pandas())
        else:
            graph = graph_of(ties, source, target)
            keys, vectors = _embed(lambda _: [graph.records], folder, request)
            rows = rows_of(graph.keys, keys).fill_null(-1).to_numpy()
            nodes, vectors = graph.nodes, np.where(rows[:, None] >= 0, vectors[rows], np.nan)
    return pd.DataFrame(vectors, nodes.rename("id"), column_names(vectors.shape[1]))


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """The stored network names persons, so it stays where the user works and not in a shared /tmp."""
    try:
        folder = TemporaryDirectory(prefix=".tiescope-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(
            f"{parent.resolve()} cannot be written: {error.strerror}.", "choose another folder."
        ) from None
    with folder as name:
        yield Path(name)


def _embed(
    records: Callable[[Progress], Iterable[Records]],
    folder: Path,
    request: Request,
    check: Callable[[pl.Series], None] = lambda _: None,
) -> tuple[pl.Series, Vectors]:
    seed, cores, device = request.seed, request.cores, request.device
    request.require_gpu()
    with threadpool_limits(cores):
        with request.stages("import") as progress:
            network = build_network(records(progress), folder, jobs=cores).network
        check(keys := read_keys(folder))
        request.require_gpu(len(keys), len(network.indices))
        refuse_unfit_embedding(len(keys), network.ties, request.settings, cores, on_gpu=device == "cuda")
        with request.stages("embed") as progress:
            vectors = embed(
                network.indptr,
                network.indices,
                request.settings,
                seed=seed,
                jobs=cores,
                device=device,
                progress=progress,
            )
        if request.dine:
            from engine.embedding.dine import dine

            raw, vectors = vectors, np.empty_like(vectors)
            with request.stages("dine") as progress:
                dine(raw, vectors, seed=seed, jobs=cores, device=device, progress=progress)
    return keys, vectors
