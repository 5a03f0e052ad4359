"""The command that embeds one network. It imports what it needs, so that --help stays quick."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from engine.devices import Device
from engine.embedding.settings import DeepWalk, Line
from tui.options import Jobs

DEFAULTS = {"deepwalk": vars(DeepWalk()), "line": vars(Line())}


def _setting(name: str, metavar: str, meaning: str) -> Any:
    """Return an option whose help names the methods that have it, each with its default."""
    defaults = [
        f"{method}: {own[name] or 'by the network'}" for method, own in DEFAULTS.items() if name in own
    ]
    return Option(metavar=metavar, help=f"{meaning}  [{'; '.join(defaults)}]")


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
    method: Annotated[str, Option(metavar="NAME", help="deepwalk or line.")] = "deepwalk",
    dimension: Annotated[
        int | None, _setting("dimension", "N", "The width of a vector; in LINE, of each order.")
    ] = None,
    order: Annotated[str | None, _setting("order", "NAME", "first, second or both.")] = None,
    num_walks: Annotated[
        int | None, _setting("num_walks", "N", "Walks from each person in each epoch.")
    ] = None,
    walk_length: Annotated[int | None, _setting("walk_length", "N", "Persons in a walk.")] = None,
    window_size: Annotated[int | None, _setting("window_size", "N", "The farthest pair in a walk.")] = None,
    epochs: Annotated[
        int | None, _setting("epochs", "N", "Rounds of fresh walks, or passes over the ties.")
    ] = None,
    negatives: Annotated[int | None, _setting("negatives", "N", "Negative samples for each pair.")] = None,
    learning_rate: Annotated[float | None, _setting("learning_rate", "X", "The rate at the start.")] = None,
    downsample: Annotated[
        float | None, _setting("downsample", "X", "Threshold for skipping hubs; 0 is off.")
    ] = None,
    backend: Annotated[
        str | None, _setting("backend", "NAME", "numba, or gensim (slow, and never twice the same).")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="cpu, or cuda for an NVIDIA GPU.")] = "cpu",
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

    names = {"method", "device"}.union(*DEFAULTS.values())
    settings = settings_of(
        {name: value for name, value in given.items() if name in names and value is not None}, seed
    )
    columns = TieColumns(source or ["source"], target or ["target"])
    request = Request(settings, seed, dine, cores, showing, cast(Device, device))
    persons, width = embed_to_file(ties, columns, out, request)
    print(f"Wrote {persons:,} vectors of {width} dimensions to {out}.")
