"""The record of a study with nothing left to do, from which the next run answers without planning.

A plan follows from the code, the study's text, the files that the text names, and the stored results. The
record holds a digest of each, and is void if one differs. Nothing here may import polars or pydantic.
"""

import os
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from engine.errors import InputError
from engine.reading import layouts
from engine.reading.text import whole_text
from sessions.digests import digest_of, read_json, stamp_of, write_json
from sessions.eviction import Evictor
from sessions.journal import Journal, Listener, tell_of_waiting
from sessions.places import folder_of, named_by
from sessions.session import INPUTS, STEPS, entry_of, listing, new_session, ran_last, versions_of
from sessions.steps import Plan
from sessions.store import Workspace

SETTLED = "settled.json"
PATH_KEYS = ("file", "ties", "flows", "shapes", "merges")
"""The keys of a study that name files. A study with an input that none of them leads to gets no record."""
PLANNING_PACKAGES = ("engine", "sessions", "tui", "polars", "pydantic", "rich")
UNREADABLE = (OSError, ValueError, RecursionError, InputError)
"""A full run says what is wrong."""


@dataclass(frozen=True)
class Found:
    """A study's text, and all that its paths, patterns and folders now stand for."""

    text: str
    files: list[Path]
    layers: list[str]
    """The text of each POPNET table of layers, which is read with the study."""

    def digest(self, workspace: Workspace) -> str:
        return digest_of([self.text, [*map(workspace.inputs.named, self.files)], self.layers])


@dataclass(frozen=True)
class Record:
    conditions: str
    study_bytes: int
    study: str
    inputs: Mapping[str, str]
    results: str
    versions: Mapping[str, str]
    steps: list[dict[str, object]]
    planned: list[dict[str, object]]
    summary: str


def code_in_use() -> str:
    """Return a digest of the installed versions, and of the source that plans and draws."""
    installed, sources = [], list[object]()
    for folder in sys.path:
        with suppress(OSError):
            names = sorted(name for name in os.listdir(folder or ".") if name.endswith("-info"))  # noqa: PTH208
            installed += [(name, stamp_of(Path(folder, name))) for name in names]
    for spec in filter(None, map(find_spec, PLANNING_PACKAGES)):
        for folder in spec.submodule_search_locations or ():
            sources += _sources(folder)
    return digest_of([sys.version, installed, sources])


def find(study: Path) -> Found | None:
    with suppress(*UNREADABLE):
        text, folder = whole_text(study), folder_of(study)
        places = [place for path in _paths(tomllib.loads(text)) for place in named_by(path, folder)]
        further = [file for place in places for file in _reached_from(place)]
        layers = [whole_text(file) for file in further if file.name == layouts.POPNET_LAYERS]
        return Found(text, places + further, layers)
    return None


def remember(plan: Plan, study: Path, before: Found, conditions: str, summary: str) -> None:
    """Keep the summary, if the plan has nothing left to do and the study is as found `before` planning."""
    workspace, steps = plan.workspace, plan.steps.values()
    if not ran_last(workspace, before.text):  # it was edited during the run, so no run has checked it
        return
    with suppress(*UNREADABLE):
        results = _results(workspace, planned := listing(steps))  # first, for an eviction may come between
        is_covered = find(study) == before and set(workspace.inputs.seen) <= set(before.files)
        if results and is_covered and not any(map(Evictor(plan).is_wanting, steps)):
            inputs = {workspace.inputs.named(file): digest for file, digest in workspace.inputs.seen.items()}
            sources = conditions, study.stat().st_size, before.digest(workspace), inputs, results
            record = asdict(Record(*sources, versions_of(plan), [*map(entry_of, steps)], planned, summary))
            write_json(workspace.results / SETTLED, _sealed(record), flushed=False, indent=None)


def repeat(study: Path, workspace: Workspace, conditions: str, cores: int, listener: Listener) -> str | None:
    """If the record holds, add the session of a run with nothing to do, and return the summary."""
    stored = read_json(workspace.results / SETTLED)
    if stored != _sealed(fields := stored.get("record", {})) or fields.get("conditions") != conditions:
        return None
    record = Record(**fields)
    found = find(study) if study.stat().st_size == record.study_bytes else None
    if not found or found.digest(workspace) != record.study:
        return None
    with workspace.held(tell_of_waiting(listener)):
        if not _holds(record, found, workspace):
            return None

        def fill(folder: Path) -> None:
            write_json(folder / INPUTS, record.inputs, flushed=False)
            write_json(folder / STEPS, record.steps, flushed=False, indent=None)

        journal = Journal(new_session(workspace, found.text, record.versions, cores, fill), [listener])
        journal.write("planned", steps=record.planned)
        journal.write("run_ended", ending="done", computed=0)
    return record.summary


def _holds(record: Record, found: Found, workspace: Workspace) -> bool:
    """A checkpoint is left to a full run, which removes it. So is a large input that must be read again."""
    inputs = workspace.inputs
    files = {name: file for file in found.files if (name := inputs.named(file)) in record.inputs}
    with suppress(*UNREADABLE):
        return (
            not any(workspace.checkpoints.glob("*"))
            and not any(map(inputs.is_deferred, files.values()))
            and {name: inputs.of(file) for name, file in files.items()} == record.inputs
            and _results(workspace, record.planned) == record.results
        )
    return False


def _results(workspace: Workspace, steps: Iterable[Mapping[str, object]]) -> str | None:
    """Return a digest of the steps' files, if each step's result is there and as sound as a plan asks."""
    stamps = []
    for step in steps:
        if (
            not (step["key"] and (result := workspace.find(str(step["key"]))))
            or result.digest != step["digest"]
        ):
            return None
        with os.scandir(result.folder) as files:
            stamps.append(sorted((file.name, stamp_of(file)) for file in files))
    return digest_of(stamps)


def _sealed(record: object) -> dict[str, object]:
    return {"record": record, "sha256": digest_of(record)}


def _paths(written: object, key: str = "") -> Iterator[str]:
    if isinstance(written, dict):
        for name, value in written.items():
            yield from _paths(value, name)
    elif isinstance(written, list):
        for value in written:
            yield from _paths(value, key)
    elif isinstance(written, str) and key in PATH_KEYS:
        yield written


def _reached_from(place: Path) -> Iterator[Path]:
    """Yield the further files that any layout would read."""
    if place.is_dir():
        yield from layouts.cbs_files_in(place)
        place /= layouts.POPNET_EDGES
    if layouts.is_popnet(place) and place.is_file():
        yield from (place, *layouts.popnet_companions(place))


def _sources(folder: str) -> Iterator[object]:
    with os.scandir(folder) as listed:
        entries = sorted(listed, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.endswith(".py"):
            yield entry.name, stamp_of(entry)
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path)
