"""Where a table came from: its steps, their settings, the inputs and the seed."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import InputError, choose_from
from sessions.digests import read_json
from sessions.history.past import find_session
from sessions.planning import make_plan
from sessions.reruns import base_outcome
from sessions.sections import StudyFile
from sessions.session import INPUTS, Recorded, as_recorded, recorded_steps, study_as_run
from sessions.store import STORED_SUFFIXES, Workspace
from sessions.study import Study
from sessions.study_file import read_study
from sessions.tables import Tables


@dataclass(frozen=True)
class Source:
    """A step behind a table."""

    step: str
    key: str | None
    gives_rows: bool
    """Whether it adds rows to the table itself."""
    needs: Sequence[str]
    inputs: Sequence[str]
    settings: dict[str, Any]
    versions: dict[str, Any]
    """Of its task, and of the libraries that it computed with."""
    session: str | None
    """The session that computed it."""


@dataclass(frozen=True)
class Origin:
    table: str
    seed: int
    inputs: dict[str, str | None]
    """SHA-256, by the file's name as seen from the study."""
    steps: list[Source]
    """Each after those that it needs."""


def provenance(study: Study, table: str, session: int | None = None) -> Origin:
    """Return the origin of the current table, or of the table as a session left it."""
    workspace = Workspace(study.workspace, study=study.path)
    if session is None:
        written = read_study(study.path)[0]
        planned = make_plan(written, workspace).steps.values()
        Tables(planned).scan(table)  # refuses a table that is unknown or out of date
        digests = {workspace.inputs.named(file): digest for file, digest in workspace.inputs.seen.items()}
        return _origin(table, written.seed, digests, [as_recorded(step) for step in planned])
    folder = find_session(workspace, str(session)).folder
    if not (steps := recorded_steps(workspace, folder)):
        raise InputError(f"The record of session {folder.name} is damaged.", "choose another session.")
    tables = Tables(steps)
    if table not in (finished := [name for name in tables.names if tables.is_current(name)]):
        fix = choose_from(table, finished) if finished else "choose another session."
        raise InputError(f'Session {folder.name} has no finished table "{table}".', fix)
    seed = tomllib.loads(study_as_run(folder)).get("seed", StudyFile().seed)
    return _origin(table, seed, read_json(folder / INPUTS), steps)


def _origin(table: str, seed: int, digests: Mapping[str, str], steps: Sequence[Recorded]) -> Origin:
    """A choice made for an outcome, such as its best model, counts as behind the outcome's later steps."""
    behind, outcomes = set[str](), set[str]()
    for step in reversed(steps):
        outcome = base_outcome(str(step.labels.get("outcome") or ""))
        if table in step.tables or step.name in behind or (step.decides and outcome in outcomes):
            behind.update([step.name, *step.needs])
            outcomes.update(filter(None, [outcome]))
    sources = [_source(step, table) for step in steps if step.name in behind]
    inputs = {name: digests.get(name) for source in sources for name in source.inputs}
    return Origin(table, seed, inputs, sources)


def _source(step: Recorded, table: str) -> Source:
    record = step.record()
    versions = {record["task"]: record["version"], **record["libraries"]} if "task" in record else {}
    rows = table in step.tables
    return Source(
        step.name,
        step.key,
        rows,
        step.needs,
        step.inputs,
        settings_in(record),
        versions,
        record.get("session"),
    )


def settings_in(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return a step's arguments by dotted name, without the digests of the files and results that it read."""
    return dict(_settings("", recipe.get("arguments", {})))


def _settings(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if not isinstance(value, dict):
        yield name, value
    elif not all(_is_digest(*entry) for entry in value.items()):
        for key, item in value.items():
            yield from _settings(f"{name}.{key}" if name else key, item)


def _is_digest(name: str | int, value: object) -> bool:
    return (name == "sha256" or Path(str(name)).suffix in STORED_SUFFIXES) and isinstance(value, str | None)
