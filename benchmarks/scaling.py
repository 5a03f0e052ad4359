"""Whole studies of growing size: each step's time and memory, beside the estimates of `check`.

    python -m benchmarks.scaling --persons 200000 2000000 --out scaling.json
    python -m benchmarks.scaling --study country/study.toml --earlier scaling.json --out country.json

The stage "network" is estimated from the openings of the files, and the others once it has run. Each of
the two parts runs in a new process. The exit status is 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import psutil

from benchmarks.measuring import Options, Row
from engine.threads import claim_cores
from sessions.disk import bytes_under

GIB = 2**30
PERSONS, WALKS, REPEATS = (200_000, 2_000_000), 10, 1
TIME_WITHIN, MEMORY_WITHIN, TOKEN_WITHIN = 2, 0.3, 1.5
COUNTRY_PERSONS, COUNTRY_BYTES = 17_000_000, 20 * GIB
SHORTEST_S = 1
"""A shorter step is not judged, nor the time of a shorter stage: `check` shows them as "under 1 s"."""
MEMORY_EVERY_S, POLLS_PER_DISK = 0.02, 15

Figures = dict[str, Any]


@dataclass
class Measured:
    """One study. A step and a stage have `name`, `seconds`, `memory`, `disk`, and those three `estimated`."""

    study: str
    jobs: int
    persons: int = 0
    ties: int = 0
    check: str = ""
    steps: list[Figures] = field(default_factory=list)
    stages: list[Figures] = field(default_factory=list)

    @property
    def token_seconds(self) -> float | None:
        timed = [step["token_seconds"] for step in self.steps if "token_seconds" in step]
        return median(timed) if timed else None


class _Peaks(Thread):
    """Watches a process's memory and what it adds to a workspace, from outside it."""

    def __init__(self, process: int, workspace: Path) -> None:
        super().__init__(daemon=True)
        self.ended, self._process, self._workspace = Event(), psutil.Process(process), workspace
        self._before, self._memory, self._disk = bytes_under(workspace), 0, 0

    def run(self) -> None:
        polls = 0
        while not self.ended.wait(MEMORY_EVERY_S):
            with suppress(psutil.Error):
                self._memory = max(self._memory, self._process.memory_info().rss)
            if (polls := polls + 1) % POLLS_PER_DISK == 0:
                self._weigh()

    def take(self) -> tuple[int, int]:
        """Return the peaks since the last time."""
        self._weigh()
        peaks, self._memory, self._disk = (self._memory, self._disk), 0, 0
        return peaks

    def _weigh(self) -> None:
        with suppress(OSError):  # a file went while it was counted
            self._disk = max(self._disk, bytes_under(self._workspace) - self._before)


def _steps_run(study: Path, workspace: Path, until: str, jobs: int) -> Iterator[Figures]:
    command = [sys.executable, "-m", "benchmarks.watched_run", str(study), str(workspace), until, str(jobs)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        (peaks := _Peaks(child.pid, workspace)).start()
        for line in child.stdout:
            step, (memory, disk) = json.loads(line), peaks.take()
            yield step | {"memory": step["memory"] or memory, "disk": disk}
        peaks.ended.set()
    if child.returncode:
        raise SystemExit(f"The run of {study} ended with status {child.returncode}.")


def _line(figures: Figures) -> str:
    """A step that is too small for a line of `check`, or that it names otherwise, has no estimate."""
    estimated, cells = figures["estimated"], []
    for what, unit in (("seconds", 1), ("memory", GIB), ("disk", 10**9)):
        cells += [f"{figures[what] / unit:.2f}", f"{estimated[what] / unit:.2f}" if estimated else ""]
    return "".join(f"{cell:>10}" for cell in cells) + f"  {figures['name']}"


def measure(study: Path, workspace: Path | None, jobs: int, kept: list[Measured], out: Path | None) -> None:
    """Add a study's figures to `kept`, print them and save them, as they come."""
    from sessions.setup.estimates import Need, estimate_study, planned
    from sessions.setup.machine import remembered_speeds
    from sessions.steps import STAGES
    from sessions.study import Study

    def note(among: list[Figures], figures: Figures, need: Need | None) -> None:
        among.append(figures | {"estimated": need and asdict(need)})
        if among is found.stages or max(figures["seconds"], need.seconds if need else 0) >= SHORTEST_S / 4:
            print(_line(among[-1]), flush=True)
        if out:
            out.write_text(json.dumps([asdict(own) for own in kept], indent=1), encoding="utf-8")

    opened, found = Study(study, workspace), Measured(str(study), jobs)
    kept.append(found)
    speeds = remembered_speeds(opened.workspace, jobs, nullcontext)
    headings = ("seconds", "estimate", "GiB", "estimate", "disk, GB", "estimate")
    print(f"\n{study}\n" + "".join(f"{heading:>10}" for heading in headings), flush=True)
    stages: dict[str, Need] = {}
    for until in (STAGES[0], STAGES[-1]):
        if until != STAGES[0]:
            command = [sys.executable, "-m", "tiescope", "check", str(study), "--jobs", str(jobs)]
            command += ["--workspace", str(opened.workspace)]
            found.check = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            largest = max(opened.results().rows("networks"), key=lambda row: row["ties"], default={})
            found.persons, found.ties = largest.get("persons", 0), largest.get("ties", 0)
        estimate = estimate_study(opened, speeds, jobs)
        stages |= {need.name: need for need in estimate.stages}
        needs = {moment.name: Need.of(moment.name, [moment]) for moment in estimate.moments}
        for step in _steps_run(study, opened.workspace, until, jobs):
            note(found.steps, step, needs.get(step["name"]))

    print(f"By stage, for {found.persons:,} persons and {found.ties:,} ties:", flush=True)
    stage_of = {name: step.stage for name, step in planned(opened)[1].steps.items()}
    for stage in STAGES:
        if steps := [step for step in found.steps if stage_of.get(step["name"]) == stage]:
            sums = {what: sum(step[what] for step in steps) for what in ("seconds", "cpu_seconds")}
            peaks = {what: max(step[what] for step in steps) for what in ("memory", "disk")}
            note(found.stages, {"name": stage, **sums, **peaks}, stages.get(stage))
    print(f"The workspace ends at {bytes_under(opened.workspace) / 1e9:.2f} GB.", flush=True)
    if found.token_seconds:
        print(f"DeepWalk takes {found.token_seconds * 1e9:.1f} ns a token.", flush=True)


def measure_sample(
    persons: int, walks: int, repeats: int, folder: Path, jobs: int, kept: list[Measured], out: Path | None
) -> None:
    """The sample's study with linear models and the whole ladder. Its files are removed afterwards."""
    import tomlkit

    with TemporaryDirectory(prefix="scaling-", dir=folder) as scratch:
        command = [sys.executable, "-m", "tiescope", "sample", scratch, "--persons", str(persons)]
        subprocess.run([*command, "--jobs", str(jobs)], check=True, capture_output=True)
        study = Path(scratch, "study.toml")
        written = tomlkit.parse(study.read_text(encoding="utf-8")).unwrap()
        written["embeddings"], written["explain"] = [{"num_walks": walks}], {"repeats": repeats}
        written["prediction"] = {"estimators": ["linear"], "baselines": ["region", "degree", "neighbours"]}
        study.write_text(tomlkit.dumps(written), encoding="utf-8")
        measure(study, None, jobs, kept, out)


def _estimates(found: Measured) -> Iterator[Row]:
    """Judge the estimate that is furthest off, of the stages and of the steps."""
    for kind, all_figures in (("stage", found.stages), ("step", found.steps)):
        for what, unit, scale in (("seconds", "s", 1), ("memory", "GiB", GIB)):
            known = [own for own in all_figures if own["estimated"]]
            if (kind, what) != ("stage", "memory"):
                known = [
                    own for own in known if max(own["seconds"], own["estimated"]["seconds"]) >= SHORTEST_S
                ]
            if pairs := [(own["estimated"][what], own[what], own["name"]) for own in known]:
                estimated, real, name = max(pairs, key=lambda pair: _miss(what, pair[0] / pair[1]))
                yield Row(
                    f"{found.persons:,}, worst {kind}: {name}"[:43],
                    f"{estimated / scale:.2f} {unit}",
                    f"{real / scale:.2f} {unit}",
                    f"{estimated / real:.2f}x",
                    f"{MEMORY_WITHIN:.0%}" if what == "memory" else f"{TIME_WITHIN}x",
                    _miss(what, estimated / real) <= 1,
                )


def _miss(what: str, ratio: float) -> float:
    """Return how far off an estimate is, as a share of what is allowed."""
    return abs(ratio - 1) / MEMORY_WITHIN if what == "memory" else max(ratio, 1 / ratio) / TIME_WITHIN


def _growth(small: Measured, large: Measured) -> Iterator[Row]:
    job = max(large.persons / small.persons, large.ties / small.ties)
    before = {stage["name"]: stage for stage in small.stages}
    for stage in (stage for stage in large.stages if stage["name"] in before):
        for what, unit, scale in (("seconds", "s", 1), ("memory", "GiB", GIB)):
            ours, earlier = stage[what] / scale, before[stage["name"]][what] / scale
            case = f"{small.persons:,} to {large.persons:,}: {stage['name']}"
            cells = f"{ours:.2f} {unit}", f"{earlier:.2f} {unit}", f"{ours / earlier:.1f}x", f"{job:.1f}x"
            yield Row(case, *cells, ours / earlier <= job)


def verdicts(studies: Sequence[Measured]) -> Iterator[Row]:
    """The column of the peer holds the run, beside an estimate; and the smaller study, beside a larger."""
    studies = sorted((found for found in studies if found.ties), key=lambda found: found.persons)
    for found in studies:
        yield from _estimates(found)
    for small, large in pairwise(studies):
        if large.persons < COUNTRY_PERSONS:
            yield from _growth(small, large)
        elif small.token_seconds and large.token_seconds:
            ratio, times = (
                large.token_seconds / small.token_seconds,
                (large.token_seconds, small.token_seconds),
            )
            ours, smaller = (f"{seconds * 1e9:.1f} ns" for seconds in times)
            case = f"a token, beside {small.persons:,} persons"
            yield Row(case, ours, smaller, f"{ratio:.2f}x", f"{TOKEN_WITHIN}x", ratio <= TOKEN_WITHIN)
    for found in studies:
        if found.persons >= COUNTRY_PERSONS and found.steps:
            peak = max(step["memory"] for step in found.steps)
            case, most = f"{found.persons:,} persons: peak memory", f"{COUNTRY_BYTES // GIB} GiB"
            yield Row(case, f"{peak / GIB:.1f} GiB", "", "", most, peak <= COUNTRY_BYTES)


def run(options: Options) -> Iterator[Row]:
    studies: list[Measured] = []
    for persons in PERSONS:
        measure_sample(persons, WALKS, REPEATS, Path(), options.jobs, studies, None)
    return verdicts(studies)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.scaling",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--persons", type=int, nargs="*", help="sizes of samples (default: 200000 2000000)")
    parser.add_argument("--walks", type=int, default=WALKS, help=f"from each person (default: {WALKS})")
    parser.add_argument("--repeats", type=int, default=REPEATS, help=f"seeds (default: {REPEATS})")
    parser.add_argument("--folder", type=Path, default=Path(), help="where samples lie while they run")
    parser.add_argument("--study", type=Path, help="run this study as it is written, and keep its results")
    parser.add_argument("--workspace", type=Path, help="the workspace of --study")
    parser.add_argument("--earlier", type=Path, help="the --out of other sizes, to judge with these")
    parser.add_argument("--out", type=Path, help="a JSON file for all figures, rewritten after each step")
    parser.add_argument("--jobs", type=int, default=2, help="cores (default: 2)")
    given = parser.parse_args()
    jobs = claim_cores(given.jobs)
    studies = [Measured(**own) for own in json.loads(given.earlier.read_bytes())] if given.earlier else []
    for persons in given.persons or (() if given.study or given.earlier else PERSONS):
        measure_sample(persons, given.walks, given.repeats, given.folder, jobs, studies, given.out)
    if given.study:
        measure(given.study, given.workspace, jobs, studies, given.out)
    rows = list(verdicts(studies))
    print("\nEstimates beside runs, then larger studies beside smaller ones:", *map(Row.line, rows), sep="\n")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
