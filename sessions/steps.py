"""A step is one call of a task. Its key is made from its arguments, so it can read nothing else."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec

from engine.checkpoints import Checkpoints, forgetful
from engine.errors import InputError
from engine.progress import Progress, silent
from sessions.digests import digest_of, write_json
from sessions.store import TABLE, Result, Workspace, is_evicted

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import DTypeLike

STAGES = ("network", "embed", "dine", "predict", "shap", "utility", "regions", "connectivity", "communities")
FACTS = "facts.json"
KEY_LENGTH = 32

Arguments = ParamSpec("Arguments")
Labels = Mapping[str, str | int | float | bool | None]


def table_file(name: str) -> str:
    return f"{TABLE}{name}.parquet"


@cache
def version_of(library: str) -> str:
    return metadata.version(library)


@dataclass(frozen=True)
class Job:
    """What a running task writes to and reports through."""

    folder: Path
    cores: int
    progress: Progress
    checkpoints: Checkpoints = forgetful

    def save(self, name: str, frame: "pl.DataFrame") -> None:
        frame.rechunk().write_parquet(self.folder / name)

    def array(self, name: str, dtype: "DTypeLike", shape: tuple[int, ...]) -> "np.memmap[Any, Any]":
        """Return a stored array of zeros to fill. A full disk is an error now, and not a crash later."""
        import numpy as np

        array: np.memmap[Any, Any] = np.lib.format.open_memmap(self.folder / name, "w+", dtype, shape)
        if sys.platform == "linux":  # elsewhere the file is not sparse, or its room cannot be reserved
            with (self.folder / name).open("r+b") as file:
                os.posix_fallocate(file.fileno(), 0, array.offset + array.nbytes)
        return array

    def table(self, name: str, frame: "pl.DataFrame") -> None:
        """Store rows of a result table. They hold no person's key."""
        self.save(table_file(name), frame)

    def facts(self, **facts: object) -> None:
        """Store small findings for later steps and for planning."""
        write_json(self.folder / FACTS, facts, flushed=False)


@dataclass(frozen=True)
class Task(Generic[Arguments]):
    function: Callable[Concatenate[Job, Arguments], None]
    stage: str
    version: int
    """Raise it whenever the same arguments would give another result."""
    libraries: Sequence[str]
    tables: Sequence[str]
    decides: bool
    """Whether planning reads its result."""
    bulky: Sequence[str]
    """Its files that grow with the population, and may be evicted once nothing needs them."""

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> "Call":
        assert not args, "arguments are named, because keys and manifests show the names"
        return Call(self, kwargs)


def task(
    stage: str,
    *,
    version: int,
    libraries: Sequence[str] = (),
    tables: Sequence[str] = (),
    decides: bool = False,
    bulky: Sequence[str] = (),
) -> Callable[[Callable[Concatenate[Job, Arguments], None]], Task[Arguments]]:
    """Declare a task. Import heavy libraries inside it: planning must stay quick."""
    return lambda function: Task(function, stage, version, libraries, tables, decides, bulky)


@dataclass(frozen=True)
class Call:
    task: Task[...]
    arguments: Mapping[str, object]


@dataclass(eq=False)
class Step:
    name: str
    stage: str
    tables: Sequence[str]
    """The result tables that it adds rows to."""
    labels: Labels
    """What those rows belong to. They are no part of the key, so renaming recomputes nothing."""
    workspace: Workspace
    call: Call | None = None
    """None for a placeholder, which stands for steps that depend on a choice not yet made."""
    awaits: "Step | None" = None
    """For a placeholder, that choice."""
    _result: Result | None = field(default=None, init=False)

    def output(self, *files: str) -> "Output":
        """Return the named files of the result, or all, as an argument for a later step."""
        return Output(self, files)

    @property
    def bulky(self) -> Sequence[str]:
        return self.call.task.bulky if self.call else ()

    @cached_property
    def needs(self) -> list["Step"]:
        return [self.awaits] if self.awaits else list(dict.fromkeys(output.step for output in self.reads))

    @cached_property
    def reads(self) -> list["Output"]:
        return [leaf for leaf in self._leaves if isinstance(leaf, Output)]

    @cached_property
    def files(self) -> list[Path]:
        return [leaf for leaf in self._leaves if isinstance(leaf, Path)]

    @property
    def ready(self) -> bool:
        """Whether its key is known."""
        return self.is_due and not any(map(self.workspace.inputs.is_deferred, self.files))

    @property
    def is_due(self) -> bool:
        return self.call is not None and all(step.result for step in self.needs)

    @property
    def result(self) -> Result | None:
        """The stored result that is current, if there is one."""
        if self._result is None and self.ready:
            self._result = self.workspace.find(self.key)
        return self._result

    @cached_property
    def key(self) -> str:
        return digest_of(self.recipe)[:KEY_LENGTH]

    @cached_property
    def recipe(self) -> dict[str, object]:
        """Everything that makes the result: files and earlier outputs by digest, never by path."""
        assert self.call is not None

        def digest(leaf: Path | Output) -> object:
            return {"sha256": self.workspace.inputs.of(leaf)} if isinstance(leaf, Path) else leaf.digests()

        return {
            "task": self.call.task.function.__name__,
            "version": self.call.task.version,
            "libraries": {name: version_of(name) for name in self.call.task.libraries},
            "arguments": _plain(dict(sorted(self.call.arguments.items())), digest),
        }

    @cached_property
    def _leaves(self) -> list["Path | Output"]:
        leaves: list[Path | Output] = []
        _plain(self.call.arguments if self.call else {}, leaves.append)
        return leaves


@dataclass(frozen=True)
class Output:
    """Files of an earlier step's result. A named file may be absent, which is part of the key too.

    A file is checked against its digest before its place is given out; a damaged one raises `Damaged`.
    """

    step: Step
    files: Sequence[str]

    @property
    def folder(self) -> Path:
        self.check()
        return self._result.folder

    def check(self, progress: Progress = silent) -> None:
        for name in filter(self._result.digests.__contains__, self.digests()):
            self._checked(name, progress)

    @property
    def bulky(self) -> list[str]:
        return [name for name in self.step.bulky if not self.files or name in self.files]

    @property
    def is_evicted(self) -> bool:
        """Whether its step must be computed again before these files can be read."""
        return any(is_evicted(self._result.folder, name) for name in self.bulky)

    def digests(self) -> dict[str, str | None]:
        return {name: self._result.digests.get(name) for name in self.files or self._result.digests}

    def has(self, name: str) -> bool:
        return self.digests()[name] is not None if self.files else name in self._result.digests

    def path(self, name: str) -> Path:
        assert self.has(name), f"{name} is not among this step's arguments"
        return self._checked(name)

    def frame(self, name: str) -> "pl.DataFrame":
        import polars as pl  # here, for a run with nothing to do reads no table

        return pl.read_parquet(self.path(name), glob=False)

    def facts(self) -> Any:
        return json.loads(self.path(FACTS).read_bytes())

    def _checked(self, name: str, progress: Progress = silent) -> Path:
        if name in self.step.bulky and is_evicted(self._result.folder, name):
            raise evicted(self.step)
        return self.step.workspace.checked(self._result, name, progress)

    @property
    def _result(self) -> Result:
        assert self.step.result is not None
        return self.step.result


def evicted(step: Step) -> InputError:
    return InputError(
        f'The large files of the step "{step.name}" were removed to save disk, as the study did not need'
        " them.",
        f'compute them again: run the study with --only "{step.name}".',
    )


def _plain(value: object, leaf: Callable[[Path | Output], object]) -> object:
    """Return an argument as JSON values, with `leaf` applied to each file and output in it."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (Output, Path)):
        return leaf(value)
    if is_dataclass(value):
        return {item.name: _plain(getattr(value, item.name), leaf) for item in fields(value) if item.compare}
    if isinstance(value, Mapping):
        return {name: _plain(item, leaf) for name, item in value.items()}
    assert isinstance(value, list | tuple), f"{type(value)} cannot be part of a key"
    return [_plain(item, leaf) for item in value]


@dataclass(frozen=True, eq=False)
class Entry:
    """An embedding that may be chosen: the steps with its bulky files, and the scores of its models."""

    steps: Sequence[Step]
    scores: Sequence[Output]


@dataclass(frozen=True)
class Contest:
    """A choice still to make, of the `places` entries with the best mean score."""

    entries: Sequence[Entry]
    places: int


class Plan:
    """Steps by name, each after those that it needs."""

    def __init__(self, workspace: Workspace, spare_bytes: float = 0) -> None:
        self.workspace = workspace
        self.steps: dict[str, Step] = {}
        self.kept: set[Step] = set()
        """The steps whose bulky files stay: for `export` and `persons`, or as they cannot be made again."""
        self.contests: list[Contest] = []
        self.spare_bytes = spare_bytes
        """How much of the bulky files that nothing needs may stay."""

    def add(self, name: str, call: Call, labels: Labels | None = None) -> Step:
        """Add a step, unless this very one is there. Without labels it adds no rows to any table."""
        while (known := self.steps.get(name)) and (known.call, known.labels) != (call, labels or {}):
            name += "'"  # the user's names can make two steps' names the same
        tables = () if labels is None else call.task.tables
        return self.steps.setdefault(
            name, Step(name, call.task.stage, tables, labels or {}, self.workspace, call)
        )

    def expect(self, name: str, choice: Step, *tasks: Task[...]) -> None:
        """Add a placeholder for the steps of these tasks that follow from a choice."""
        tables = [table for expected in tasks for table in expected.tables]
        self.steps[name] = Step(name, tasks[0].stage, tables, {}, self.workspace, awaits=choice)
