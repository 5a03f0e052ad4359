"""The record of one run: the study as run, its inputs, the versions and the machine."""

import hashlib
import json
import platform
import shutil
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from engine.errors import InputError
from sessions.digests import read_json, write_json
from sessions.disk import flush, move
from sessions.processor import this_machine
from sessions.steps import Labels, Plan, Step, version_of
from sessions.store import Result, Workspace

STUDY, RECORD, STEPS, INPUTS = "study.toml", "session.json", "steps.json", "inputs.json"
FINISHED = "finished.jsonl"
"""The steps finished since steps.json was written. Rewriting that for each would take long in a grid."""
BEGINNING = ".beginning"
ALWAYS_USED = ("tiescope", "numpy", "polars")


@dataclass(frozen=True)
class Recorded:
    """A step of a past run."""

    workspace: Workspace
    name: str
    stage: str
    tables: Sequence[str]
    labels: Labels
    key: str | None
    digest: str | None = None
    """Of its result."""
    needs: Sequence[str] = ()
    inputs: Sequence[str] = ()
    decides: bool = False
    """Whether it made a choice that later steps follow."""

    @cached_property
    def result(self) -> Result | None:
        """Its tables. Its other files may have been cleaned away."""
        return self.workspace.find_tables(self.key, self.digest) if self.key else None

    def record(self) -> dict[str, Any]:
        """Return what made its result, or nothing."""
        found = self.workspace.recorded(self.key, self.digest) if self.key else None
        return found.record() if found else {}


def begin_session(plan: Plan, study_text: str, cores: int) -> Path:
    fill = partial(record_steps, plan=plan, flushed=False)
    return new_session(plan.workspace, study_text, versions_of(plan), cores, fill)


def new_session(
    workspace: Workspace,
    study_text: str,
    versions: Mapping[str, str],
    cores: int,
    fill: Callable[[Path], None],
) -> Path:
    """Make the next numbered session in a workspace that this process holds, and return its folder.

    `fill` writes its steps and inputs, before it has a number.
    """
    shutil.rmtree(folder := workspace.sessions / BEGINNING, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / STUDY).write_bytes(study_text.encode())
    record = {
        "began": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": hashlib.sha256(study_text.encode()).hexdigest(),
        "versions": versions,
        "machine": this_machine(),
        "cores_used": cores,
    }
    write_json(folder / RECORD, record, flushed=False)
    fill(folder)
    newest = workspace.newest_session()
    move(folder, numbered := workspace.sessions / f"{int(newest.name) + 1 if newest else 1:04}")
    return numbered


def study_as_run(session: Path) -> str:
    """Return the session's copy of the study. One that was cut short may still read as another study."""
    with suppress(FileNotFoundError, ValueError):
        copy = (session / STUDY).read_bytes()
        if read_json(session / RECORD).get("study") in (None, hashlib.sha256(copy).hexdigest()):
            tomllib.loads(text := copy.decode())
            return text
    raise InputError(
        f"{session / STUDY}, the study as it ran, is gone or has been changed.",
        "put it back from a backup, or choose another session.",
    )


def ran_last(workspace: Workspace, study_text: str) -> bool:
    """Return whether the newest session ran this very study file."""
    try:
        return (session := workspace.newest_session()) is not None and study_as_run(session) == study_text
    except InputError:
        return False


def flush_session(session: Path) -> None:
    """Flush the record. A run waits for the disk only once it has something to compute."""
    for path in (*(session / name for name in (STUDY, RECORD, STEPS, INPUTS)), session, session.parent):
        flush(path)


def versions_of(plan: Plan) -> dict[str, str]:
    used = sorted({name for step in plan.steps.values() if step.call for name in step.call.task.libraries})
    return {"python": platform.python_version()} | {name: version_of(name) for name in (*ALWAYS_USED, *used)}


def record_steps(session: Path, plan: Plan, *, flushed: bool = True) -> None:
    """Note the digests of the inputs read, and each step's result, so that the tables can be read again."""
    record_inputs(session, plan.workspace, flushed=flushed)
    write_json(
        session / STEPS, [entry_of(step) for step in plan.steps.values()], flushed=flushed, indent=None
    )
    (session / FINISHED).unlink(missing_ok=True)
    record = read_json(session / RECORD)
    if record.get("versions") != (versions := versions_of(plan)):  # a choice has brought in other libraries
        write_json(session / RECORD, record | {"versions": versions})


def record_inputs(session: Path, workspace: Workspace, *, flushed: bool = True) -> None:
    digests = {workspace.inputs.named(file): digest for file, digest in workspace.inputs.seen.items()}
    if digests != read_json(session / INPUTS) or not digests:
        write_json(session / INPUTS, digests, flushed=flushed)


def record_finished(session: Path, step: Step) -> None:
    if step.files:
        record_inputs(session, step.workspace)
    with (session / FINISHED).open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry_of(step)) + "\n")


def listing(steps: Iterable[Step]) -> list[dict[str, Any]]:
    return [_listed(step) for step in steps]


def _listed(step: Step) -> dict[str, Any]:
    named = {"name": step.name, "stage": step.stage, "tables": step.tables, "labels": step.labels}
    return named | (
        {"key": result.key, "digest": result.digest} if (result := step.result) else {"key": None}
    )


def entry_of(step: Step) -> dict[str, Any]:
    inputs = list(dict.fromkeys(map(step.workspace.inputs.named, step.files)))
    needs, decides = [need.name for need in step.needs], bool(step.call and step.call.task.decides)
    return _listed(step) | {"needs": needs, "inputs": inputs, "decides": decides}


def as_recorded(step: Step) -> Recorded:
    return Recorded(step.workspace, **entry_of(step))


def recorded_steps(workspace: Workspace, session: Path) -> list[Recorded]:
    """Return the steps as a run left them, or has them now; none if the record is damaged."""
    finished = []
    with suppress(OSError, ValueError):  # its last line may be cut short
        for line in (session / FINISHED).read_bytes().splitlines():
            finished.append(json.loads(line))
    try:
        entries = {entry["name"]: entry for entry in (*json.loads((session / STEPS).read_bytes()), *finished)}
        return [Recorded(workspace, **entry) for entry in entries.values()]
    except (OSError, ValueError, KeyError, TypeError):
        return []
