"""What this computer has free, and how fast it works."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from sessions.digests import write_json
from sessions.steps import version_of

SPEEDS = "speeds.json"
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Room:
    """Free bytes."""

    memory: int
    disk: int


@dataclass(frozen=True)
class Speeds:
    """Seconds for one unit of each kind of work, as `costs` counts them."""

    loading: float
    """To import the libraries that a run computes with."""
    record: float
    token: float
    dine: float
    linear: float
    knn: float
    xgb: float
    arc: float
    louvain: float


def room_at(workspace: Path) -> Room:
    memory = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # no container, or a limit of "max"
        memory.append(int(CONTAINER_LIMIT.read_text()))
    if (megabytes := os.getenv("SLURM_MEM_PER_NODE", "")).isdecimal() and int(megabytes):
        memory.append(int(megabytes) << 20)
    existing = next(
        folder for folder in (workspace.absolute(), *workspace.absolute().parents) if folder.exists()
    )
    return Room(min(memory), shutil.disk_usage(existing).free)


def measure_speeds(cores: int, cancelled: Callable[[], bool] = lambda: False) -> Speeds:
    """Run the trial in a process of its own, where compiling holds up no screen and can be cut short."""
    command = [sys.executable, "-P", "-m", "sessions.setup.trial", str(cores)]  # -P: not the user's engine.py
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as trial:
        while trial.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                trial.wait(0.1)
            if cancelled():
                trial.kill()
        printed, _ = trial.communicate()
    if trial.returncode:
        raise ChildProcessError("the timed trial did not finish")
    return Speeds(**json.loads(printed))


def remembered_speeds(
    workspace: Path, cores: int, timing: Callable[[], AbstractContextManager[object]]
) -> Speeds:
    """Return the speeds that the workspace has of this computer, or measure them within `timing`."""
    path, taken_on = workspace / SPEEDS, [platform.node(), cores, version_of("tiescope")]
    with suppress(OSError, ValueError, KeyError, TypeError):  # they can always be measured again
        if (kept := json.loads(path.read_bytes()))["taken_on"] == taken_on:
            return Speeds(**kept["speeds"])
    with timing():
        speeds = measure_speeds(cores)
    write_json(path, {"taken_on": taken_on, "speeds": asdict(speeds)})
    return speeds
