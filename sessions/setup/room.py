"""The memory and disk that a run may use."""

import math
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from engine.control_groups import memory_limits
from sessions.disk import bytes_under
from sessions.sections import Limits

GB = 10**9
COMPUTER, FREE = "this computer has", "is free"


@dataclass(frozen=True)
class Room:
    """Bytes, each with words that say whose limit it is."""

    memory: float
    disk: float
    memory_is: str = COMPUTER
    disk_is: str = FREE


def room_at(workspace: Path, limits: Limits | None = None) -> Room:
    """What the study writes under [limits] replaces what is found, so that a user can overrule it.

    Memory that other programs hold counts as room: they may give it up before the step that needs it.
    """
    limits = limits or Limits()
    found = {"[limits] memory_gb allows": limits.memory_gb * GB} if limits.memory_gb else _memory_limits()
    memory_is = min(found, key=found.__getitem__)
    if not limits.disk_gb:
        return Room(found[memory_is], free_disk(workspace), memory_is)
    left = limits.disk_gb * GB - (bytes_under(workspace) if workspace.exists() else 0)
    return Room(found[memory_is], max(0, left), memory_is, "is left of [limits] disk_gb")


def free_disk(place: Path) -> int:
    existing = next(folder for folder in (place.absolute(), *place.absolute().parents) if folder.exists())
    # Some network shares report a disk of no size at all.
    return usage.free if (usage := shutil.disk_usage(existing)).total else sys.maxsize


def idle_memory() -> int:
    """Return what no program holds at this moment. The system's cache of files counts as idle."""
    return int(psutil.virtual_memory().available + psutil.Process().memory_info().rss)


def _memory_limits() -> dict[str, float]:
    limits = {COMPUTER: float(psutil.virtual_memory().total)}
    cores = _number("SLURM_CPUS_ON_NODE") or _number("SLURM_CPUS_PER_TASK")
    if megabytes := _number("SLURM_MEM_PER_NODE") or _number("SLURM_MEM_PER_CPU") * cores:
        limits["Slurm gave this job"] = megabytes << 20
    if sys.platform == "linux":
        import resource

        limits["this job or container may use"] = min(memory_limits(), default=math.inf)
        if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits["ulimit -v allows"] = addresses
    return limits


def _number(variable: str) -> int:
    return int(value) if (value := os.getenv(variable, "")).isdecimal() else 0


def size(count: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if count >= unit * 0.9995:
            return f"{count / unit:.{1 if count < (99.95 if unit >= GB else 9.95) * unit else 0}f} {name}"
    return f"{math.ceil(count / 1000)} kB"
