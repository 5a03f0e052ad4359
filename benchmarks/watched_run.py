"""Run a study in this process, and print a line of JSON for each step. `scaling` starts it."""

import json
import re
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from sessions.journal import Event
from sessions.study import Study

PROCESS = Path("/proc/self")


def _peak_since_last() -> int | None:
    """Return the most that was resident, mapped pages included. Only Linux can start that count afresh."""
    if sys.platform != "linux":
        return None
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", (PROCESS / "status").read_text())
    (PROCESS / "clear_refs").write_text("5")
    return int(kilobytes) << 10


class Watch:
    """A step's time runs from the end of the one before, so it includes digests, compiling and planning."""

    def __init__(self) -> None:
        self._began = time.perf_counter(), time.process_time()
        self._training: list[Event] = []

    def __call__(self, event: Event) -> None:
        if event["event"] == "progress" and "loss" in event["measures"]:
            self._training.append(event)
        elif event["event"] == "step_done":
            now = time.perf_counter(), time.process_time()
            step = {
                "name": event["step"],
                "seconds": now[0] - self._began[0],
                "cpu_seconds": now[1] - self._began[1],
                "memory": _peak_since_last(),
            }
            if event["step"].startswith("embed DeepWalk") and len(self._training) > 1:
                first, *_, last = self._training
                step["token_seconds"] = (last["time"] - first["time"]) / (last["done"] - first["done"])
            print(json.dumps(step), flush=True)
            self._began, self._training = now, []


if __name__ == "__main__":
    study, workspace, until, jobs = sys.argv[1:]
    Study(Path(study), Path(workspace), lambda: nullcontext(Watch())).run(until, jobs=int(jobs))
