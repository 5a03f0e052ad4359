"""Which cluster a run uses, as the user gives it."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

    from sessions.sections import StudyFile
    from sessions.steps import Plan
    from sessions.workers import Hiring, Sitting, Workers

Kind = Literal["local", "slurm", "given"]
ADDRESS = re.compile(r"((tcp|tls)://)?[^/\\\s]+:\d+")
LIBRARIES: dict[Kind, tuple[str, ...]] = {
    "local": ("distributed", "cryptography"),
    "slurm": ("distributed", "cryptography", "dask_jobqueue"),
    "given": ("distributed",),
}
OPTIONS: dict[Kind, tuple[str, ...]] = {"local": ("workers", "cores"), "given": ("workers", "cores", "wait")}
"""Slurm takes all."""


@dataclass(frozen=True)
class Cluster:
    """Each option is also one of the command line. For Slurm, dask-jobqueue's own settings fill the gaps."""

    where: "str | PathLike[str] | Client"
    """`local`, `slurm`, a scheduler's address or file, or a client."""
    workers: int | None = None
    cores: int | None = None
    memory: str | None = None
    time: str | None = None
    partition: str | None = None
    account: str | None = None
    gpus: str | int | None = None
    prologue: Sequence[str] | None = None
    interface: str | None = None
    wait: float | None = None
    """Minutes without any worker, after which the run gives up."""

    def __post_init__(self) -> None:
        is_named = self.kind == "given" and isinstance(self.where, str | PathLike)
        if is_named and not (ADDRESS.fullmatch(str(self.where)) or Path(str(self.where)).is_file()):
            raise InputError(
                f'There is no cluster "{self.where}".',
                'name "local", "slurm", an address such as tls://host:8786, or a scheduler file.',
            )
        for name, value in self.options.items():
            if name not in OPTIONS.get(self.kind, self.options):
                raise InputError(f"--{name} does not apply to this kind of cluster.", "leave it out.")
            if name in ("workers", "cores") and not (isinstance(value, int) and value > 0):
                raise InputError(f"--{name} is {value}.", "give a whole number above 0, or leave it out.")
            if name == "wait" and not (isinstance(value, int | float) and value > 0):
                raise InputError(f"--wait is {value}.", "give a number above 0, or leave it out.")
        if lacking := [name for name in LIBRARIES[self.kind] if not find_spec(name)]:
            raise InputError(
                f"A cluster needs libraries that are not installed: {', '.join(lacking)}.",
                'install the extra "cluster", as with `pip install ".[cluster]"` in tiescope\'s folder. It '
                "adds distributed, dask-jobqueue and cryptography.",
            )

    @property
    def kind(self) -> Kind:
        return "local" if self.where == "local" else "slurm" if self.where == "slurm" else "given"

    @property
    def options(self) -> dict[str, object]:
        """Those that were given."""
        given = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: value for name, value in given.items() if value is not None}

    def hiring(self, study: "StudyFile", path: Path) -> "Hiring":
        """Return what gets the workers. Dask is imported only then, so not for a run with nothing to do."""

        def hire(sitting: "Sitting", plan: "Callable[[], Plan]") -> "AbstractContextManager[Workers]":
            from sessions.cluster.opening import hired

            return hired(self, study, path, sitting, plan)

        return hire

    def arguments(self) -> list[str]:
        """Return the words that say the same on the command line."""
        words = [f"--cluster={self.where}"]
        for name, value in self.options.items():
            words += [f"--{name}={one}" for one in (value if isinstance(value, list | tuple) else [value])]
        return words


def cluster_of(where: "str | PathLike[str] | Client | Cluster | None", **options: object) -> Cluster | None:
    if unknown := options.keys() - {field.name for field in fields(Cluster)[1:]}:
        raise TypeError(f"run() got an unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in options.items() if value is not None}
    if where is not None and not isinstance(where, Cluster):
        return Cluster(where, **given)  # type: ignore[arg-type]
    if given:
        raise InputError(
            f"--{next(iter(given))} is an option of a cluster.", "add --cluster, or leave it out."
        )
    return where
