"""The record of one run: the study as run, its inputs, the versions and the machine."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from sessions.digests import write_json
from sessions.steps import Labels, Plan, Step, version_of
from sessions.store import Result, Workspace

STEPS, INPUTS = "steps.json", "inputs.json"


@dataclass(frozen=True)
class Recorded:
    """A step of a past run."""

    workspace: Workspace
    name: str
    stage: str
    tables: Sequence[str]
    labels: Labels
    key: str | None

    @cached_property
    def result(self) -> Result | None:
        return self.workspace.find(self.key) if self.key else None


def begin_session(plan: Plan, study_text: str, cores: int) -> Path:
    """Make the next numbered session in a workspace that this process holds, and return its folder."""
    workspace = plan.workspace
    newest = workspace.newest_session()
    folder = workspace.sessions / f"{int(newest.name) + 1 if newest else 1:04}"
    folder.mkdir(parents=True)
    (folder / "study.toml").write_bytes(study_text.encode())
    steps = plan.steps.values()
    libraries = sorted({name for step in steps if step.call for name in step.call.task.libraries})
    record = {
        "began": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()}
        | {n: version_of(n) for n in ("tiescope", *libraries)},
        "machine": {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()},
        "cores_used": cores,
    }
    write_json(folder / "session.json", record)
    return folder


def record_steps(session: Path, plan: Plan) -> None:
    """Note the digests of the inputs read, and each step's result, so that the tables can be read again."""
    write_json(
        session / INPUTS, {file.as_posix(): digest for file, digest in plan.workspace.inputs.seen.items()}
    )
    write_json(session / STEPS, listing(plan.steps.values()))


def listing(steps: Iterable[Step]) -> list[dict[str, Any]]:
    return [
        {
            "name": s.name,
            "stage": s.stage,
            "tables": s.tables,
            "labels": s.labels,
            "key": s.key if s.result else None,
        }
        for s in steps
    ]


def recorded_steps(workspace: Workspace, session: Path) -> list[Recorded]:
    """Return the steps as a run left them; none if it has not ended."""
    try:
        return [Recorded(workspace, **step) for step in json.loads((session / STEPS).read_bytes())]
    except (OSError, ValueError):
        return []
