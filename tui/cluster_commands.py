"""The options that name a cluster, and the two hidden commands by which tiescope starts its own workers."""

import inspect
import signal
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _option(kind: Any, metavar: str, help: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=help)]


OPTIONS = {
    "cluster": _option(
        str, "WHERE", "Run steps side by side: local, slurm, or a Dask scheduler's address or file."
    ),
    "workers": _option(int, "N", "With a cluster: the most steps at once.  [default: 4 on Slurm]"),
    "cores": _option(int, "N", "With a cluster: the cores of each worker.  [default: 8 on Slurm]"),
    "memory": _option(str, "SIZE", "Slurm: the memory of each job, such as 64GB.  [default: estimated]"),
    "time": _option(
        str, "H:MM:SS", "Slurm: each job's time limit; another job takes over.  [default: 4:00:00]"
    ),
    "partition": _option(str, "NAME", "Slurm: the partition."),
    "account": _option(str, "NAME", "Slurm: the account to charge."),
    "gpus": _option(str, "[TYPE:]N", "Slurm: the GPUs of each job."),
    "prologue": _option(
        list[str], "LINE", "Slurm: a line to run first, such as 'module load X'; may be repeated."
    ),
    "interface": _option(str, "NAME", "Slurm: the network to use, such as ib0."),
    "wait": _option(float, "MINUTES", "Give up after so long without any worker.  [default: never]"),
}


def with_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options, in place of its last parameter `cluster`, which gets them as one."""

    @wraps(command)
    def given(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in OPTIONS}
        if any(value is not None for value in options.values()):
            from sessions.cluster.settings import cluster_of

            arguments["cluster"] = cluster_of(options.pop("cluster"), **options)
        command(**arguments)

    parameters = [*inspect.signature(command).parameters.values()][:-1] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in OPTIONS.items()
    ]
    given.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    given.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return given


def join_cluster(folder: Path, name: str, cores: int) -> None:
    _end_at_once_on_sigterm()
    from sessions.cluster.closed import join

    join(folder, name, cores)


def serve_steps(cores: int, parent: int) -> None:
    _end_at_once_on_sigterm()
    from engine.threads import claim_cores

    cores = claim_cores(cores)
    from sessions.cluster.serving import serve

    serve(cores, parent)


def _end_at_once_on_sigterm() -> None:
    """A cancelled job should free its node, and it is the run that tidies up."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


HIDDEN = (join_cluster, serve_steps)
