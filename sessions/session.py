"""The record of one run: the study as run, its inputs, the versions and the machine."""

import os
import platform
from datetime import UTC, datetime
from pathlib import Path

from sessions.digests import write_json
from sessions.steps import Plan, version_of


def begin_session(plan: Plan, study_text: str, cores: int) -> Path:
    """Make the next numbered session in a workspace that this process holds, and return its folder."""
    workspace = plan.workspace
    numbers = [int(folder.name) for folder in workspace.sessions.glob("*") if folder.name.isdecimal()]
    folder = workspace.sessions / f"{max(numbers, default=0) + 1:04}"
    folder.mkdir(parents=True)
    (folder / "study.toml").write_bytes(study_text.encode())
    steps = plan.steps.values()
    libraries = sorted({name for step in steps if step.call for name in step.call.task.libraries})
    record = {
        "began": datetime.now(UTC).isoformat(timespec="seconds"),
        "inputs": {file.as_posix(): workspace.inputs.of(file) for step in steps for file in step.files},
        "versions": {"python": platform.python_version()}
        | {n: version_of(n) for n in ("tiescope", *libraries)},
        "machine": {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()},
        "cores_used": cores,
    }
    write_json(folder / "session.json", record)
    return folder
