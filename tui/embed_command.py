"""The command that embeds one network. It imports what it needs, so that --help stays quick."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engine.embedding.settings import DeepWalk
from tui.options import Jobs

DEFAULT = DeepWalk()


def embed(
    ties: Annotated[list[Path], Argument(metavar="TIES...", help="CSV or Parquet files of ties.")],
    out: Annotated[
        Path,
        Option(
            "--out", "-o", metavar="OUT", help="A .parquet or .csv file, or gensim's .kv, .bin, .txt or .vec."
        ),
    ],
    source: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="One end of a tie; repeat it for a key of several columns.  [default: source]",
        ),
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The other end.  [default: target]")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="How to embed.")] = "deepwalk",
    dimension: Annotated[int, Option(metavar="N", help="The width of a vector.")] = DEFAULT.dimension,
    num_walks: Annotated[
        int, Option(metavar="N", help="Walks from each person in each epoch.")
    ] = DEFAULT.num_walks,
    walk_length: Annotated[int, Option(metavar="N", help="Persons in a walk.")] = DEFAULT.walk_length,
    window_size: Annotated[
        int, Option(metavar="N", help="The farthest pair in a walk.")
    ] = DEFAULT.window_size,
    epochs: Annotated[int, Option(metavar="N", help="Rounds of fresh walks.")] = DEFAULT.epochs,
    negatives: Annotated[
        int, Option(metavar="N", help="Negative samples for each pair.")
    ] = DEFAULT.negatives,
    learning_rate: Annotated[
        float, Option(metavar="X", help="The rate at the start.")
    ] = DEFAULT.learning_rate,
    downsample: Annotated[
        float, Option(metavar="X", help="Threshold for skipping hubs; 0 is off.")
    ] = DEFAULT.downsample,
    backend: Annotated[
        str, Option(metavar="NAME", help="numba, or gensim (slow, and never twice the same).")
    ] = DEFAULT.backend,
    dine: Annotated[bool, Option("--dine", help="Transform the vectors with DINE.")] = False,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same vectors.")] = 1,
    jobs: Jobs = None,
) -> None:
    """Embed one network, with no study."""
    given = locals()
    from engine.threads import claim_cores

    cores = claim_cores(jobs)
    from engine.reading.ties import TieColumns
    from sessions.one_embedding import Request, embed_to_file, settings_of
    from tui.progress import showing

    settings = settings_of({name: given[name] for name in ("method", *vars(DEFAULT))}, seed)
    columns = TieColumns(source or ["source"], target or ["target"])
    persons = embed_to_file(ties, columns, out, Request(settings, seed, dine, cores, showing))
    print(f"Wrote {persons:,} vectors of {dimension} dimensions to {out}.")
