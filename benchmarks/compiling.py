"""A study's first run and export on a computer (cold), beside the same with its machine code kept (warm).

Each starts from an empty workspace. The result is the seconds of compiling in the cold run, as its session
records them. The target is that the warm run compiles nothing.
"""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from benchmarks.measuring import Options, Row, timed
from sessions.demo import copy_demo
from sessions.history.reading import JournalReader
from tui.progress import COMPILING

_RUN = "the whole run"


def run(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        cold, warm = (_Trial(Path(scratch), name, options.jobs) for name in ("cold", "warm"))
    for name, seconds in cold.seconds.items():
        times = f"cold {seconds:.1f} s", f"warm {warm.seconds[name]:.1f} s"
        yield Row(name, *times, f"{cold.compiling[name]:.1f} s", "once", not warm.compiling[name])
    times = f"cold {cold.export_seconds:.1f} s", f"warm {warm.export_seconds:.1f} s"
    yield Row("afterwards, export --preview", *times, "", "once", COMPILING not in warm.export_output)


def _brief_demo(folder: Path) -> Path:
    """Fewer trials and seeds take less time, and need the same kernels."""
    study = copy_demo(folder)
    written = tomlkit.parse(study.read_text(encoding="utf-8")).unwrap()
    written |= {"prediction": {"trials": 2}, "explain": {"repeats": 2}}
    study.write_text(tomlkit.dumps(written), encoding="utf-8")
    return study


class _Trial:
    """The seconds of each stage and of the whole run, and those that went to compiling."""

    def __init__(self, scratch: Path, name: str, jobs: int) -> None:
        study, workspace = _brief_demo(scratch / name), scratch / f"{name}.tiescope"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "cache")}

        def command(*words: str) -> str:
            line = [
                sys.executable,
                "-m",
                "tiescope",
                *words,
                str(study),
                f"--workspace={workspace}",
                f"--jobs={jobs}",
            ]
            return subprocess.run(line, env=environment, capture_output=True, text=True, check=True).stderr

        _, whole = timed(lambda: command("run"))
        self.export_output, self.export_seconds = timed(lambda: command("export", "--preview"))
        self.seconds: dict[str, float] = defaultdict(float)
        self.compiling: dict[str, float] = defaultdict(float)
        stage_of: dict[str, str] = {}
        for event in JournalReader(min(workspace.glob("sessions/*/journal-*.jsonl"))).new_events():
            stage_of |= {step["name"]: step["stage"] for step in event.get("steps", ())}
            if event["event"] in ("step_done", "compiled"):
                tally = self.seconds if event["event"] == "step_done" else self.compiling
                tally[stage_of[event["step"]]] += event["seconds"]
        self.seconds[_RUN], self.compiling[_RUN] = whole, sum(self.compiling.values())
