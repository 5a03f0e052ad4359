"""The limits that Linux's control groups (version 1 or 2) put on this process, in a container or a job."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")


def core_limits() -> list[int]:
    """Return each group's quota of processor time, in whole cores."""
    quotas = []
    for folder in _folders("cpu"):
        words = _text(folder / "cpu.max").split() or [
            _text(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        with suppress(ValueError, ZeroDivisionError):  # no quota is written as "max" or as -1
            quota, period = map(int, words)
            quotas.append(math.ceil(quota / period))
    return [cores for cores in quotas if cores > 0]


def memory_limits() -> list[int]:
    """Return each group's bytes. Above `memory.high` a process is slowed almost to a halt."""
    written = []
    for folder in _folders("memory"):
        written += [_text(folder / f"memory.{name}") for name in ("max", "high", "limit_in_bytes")]
        # Version 1 also tells the limit of the groups above a container, whose folders are hidden.
        written += re.findall(r"hierarchical_memory_limit (\d+)", _text(folder / "memory.stat"))
    return [int(limit) for limit in written if limit.isdecimal()]


def _folders(controller: str) -> Iterator[Path]:
    """Yield the folders of the process's own group and of those above it, whose limits hold too."""
    own = {}
    for line in _text(PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for line in _text(PROCESS / "mountinfo").splitlines():
        place, _, system = line.partition(" - ")
        kind, options = system.partition(" ")[0], system.rpartition(" ")[2].split(",")
        if kind in own and (kind == "cgroup2" or controller in options):
            root, mounted = place.split()[3:5]
            below = own[kind].relative_to(root) if own[kind].is_relative_to(root) else PurePosixPath()
            yield from (Path(mounted, group) for group in (below, *below.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
