"""A session as its folder tells it. Any of its files may be missing or damaged."""

import time
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.errors import InputError
from sessions.digests import read_json
from sessions.history.reading import journals_in, last_events
from sessions.history.user_journal import NOTE, user_events
from sessions.journal import Event
from sessions.places import USUAL_NAME, find_study, workspace_beside
from sessions.pulse import last_beat
from sessions.session import INPUTS, RECORD, study_as_run
from sessions.store import MARKER, Workspace

NEWEST = "last"
SILENT_AFTER_S = 300
"""It is long, for the time of a run's last word is by another computer's clock."""


@dataclass(frozen=True)
class Session:
    workspace: Workspace
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def record(self) -> dict[str, Any]:
        """When it began, the versions and the machine."""
        return read_json(self.folder / RECORD)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """The digest of each file that it read."""
        return read_json(self.folder / INPUTS)

    @cached_property
    def settings(self) -> dict[str, object] | None:
        """What the study file said, by dotted name, if that is still known."""
        with suppress(OSError, InputError):
            return dict(flattened(tomllib.loads(study_as_run(self.folder))))
        return None

    @cached_property
    def began(self) -> float | None:
        with suppress(KeyError, ValueError):
            return datetime.fromisoformat(self.record["began"]).timestamp()
        return None

    @cached_property
    def last_event(self) -> Event:
        events = [event for path in journals_in(self.folder) for event in last_events(path)]
        return max(events, key=lambda event: (event["event"] == "run_ended", event["time"]), default={})

    @cached_property
    def state(self) -> str:
        """running, silent, or how it ended: done, failed, refused, stopped, or lost without a word."""
        if "ending" in self.last_event:
            return str(self.last_event["ending"])
        if self.folder != self.workspace.newest_session() or not self.workspace.is_held():
            return "lost"
        # The lease may be that of a job killed on another computer, or of a later command that is no run.
        heard = max(self.began or 0, self.last_event.get("time", 0), last_beat(self.folder).get("time", 0))
        return "running" if time.time() - heard < SILENT_AFTER_S else "silent"

    @property
    def state_in_words(self) -> str:
        return "killed" if self.state == "lost" else self.state

    @property
    def seconds(self) -> float | None:
        """Until its last word."""
        return max(0.0, self.last_event["time"] - self.began) if self.last_event and self.began else None

    @cached_property
    def user_events(self) -> list[Event]:
        return user_events(self.folder)

    @property
    def notes(self) -> list[str]:
        return [event["text"] for event in self.user_events if event["event"] == NOTE]


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield nested values by dotted name. Tables in a list count from 1; an empty table counts as a value."""
    for key, value in table.items():
        if value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
            value = {str(number): item for number, item in enumerate(value, 1)}
        if value and isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def locate(study: Path, folder: Path | None) -> tuple[Path, Workspace]:
    """Return where the study file is or was, and its workspace, which may itself be given as the study."""
    if (study / MARKER).is_file():
        study, folder = study.resolve().with_suffix(".toml"), folder or study
    elif study.is_dir():
        study /= USUAL_NAME
    workspace = Workspace(folder or workspace_beside(study), study=study)
    return study if workspace.newest_session() else find_study(study), workspace


def sessions_in(workspace: Workspace) -> list[Session]:
    """Return the sessions, newest first."""
    return [Session(workspace, folder) for folder in workspace.past_sessions()]


def find_session(workspace: Workspace, name: str = NEWEST) -> Session:
    """Return the session with this number, with or without its zeros."""
    if not (sessions := sessions_in(workspace)):
        raise InputError(
            f"There is no session in {workspace.folder} yet.",
            "run the study first, or name its workspace with --workspace.",
        )
    for session in sessions:
        if name == NEWEST or (name.isdecimal() and name.lstrip("0") == session.name.lstrip("0")):
            return session
    raise InputError(
        f'There is no session "{name}" in {workspace.folder}.',
        f'name one from {sessions[-1].name} to {sessions[0].name}, or "{NEWEST}".',
    )
