"""How fast this computer works."""

import json
import platform
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from sessions.digests import write_json
from sessions.failures import Failed, Failure
from sessions.steps import version_of

SPEEDS = "speeds.json"


@dataclass(frozen=True)
class Speeds:
    """Seconds for one unit of each kind of work, as `costs` counts them."""

    loading: float
    """To import the libraries that a run computes with."""
    compiling: float
    """To compile one small kernel."""
    byte: float
    """To read a byte for its digest."""
    key: float
    """To find one person's key among the others."""
    record: float
    token: float
    dine: float
    linear: float
    knn: float
    xgb: float
    arc: float
    louvain: float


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
        fix = "it needs about 1 GB of memory, so try where there is more. `tiescope run` needs no trial."
        raise Failed(Failure("The trial that times this computer was ended.", fix))
    if failure := (told := json.loads(printed)).get("failure"):
        raise Failed(Failure(**failure))
    return Speeds(**told)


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
    with suppress(OSError):  # a run will say that the workspace cannot be written
        workspace.mkdir(parents=True, exist_ok=True)
        write_json(path, {"taken_on": taken_on, "speeds": asdict(speeds)})
    return speeds
