"""Every feature through the commands, the workbench and Python: its time and its peak memory.

    python -m benchmarks.features --persons 200000

It takes the demo, and a sample of that size. Both get linear models, few walks and one seed, for a run's own
steps have their benchmarks. Each feature runs once, in a new process. The sample goes first and so pays for
any compilation: run it twice after a change. It needs Unix.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import tomlkit

from benchmarks.interface import TIESCOPE, in_terminal
from benchmarks.measuring import Options, Row, timed
from engine.threads import claim_cores
from sessions.demo import copy_demo

PERSONS, WALKS = 200_000, 10
WATCHER = """\
import os, subprocess, sys, time
with open(sys.argv[1], "wb") as out:
    began = time.perf_counter()
    _, status, used = os.wait4(subprocess.Popen(sys.argv[2:], stdout=out).pid, 0)
print(time.perf_counter() - began, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(bool(status))
"""
"""A process starts with the peak of its parent, so a small one goes between."""

OUT = "printed.txt"
COMMANDS = (
    ("new", "new persons.csv survey.csv ties --outcome vote --focus populist -o new.toml"),
    ("check, with the import", "check . --jobs {jobs}"),
    ("check, again", "check . --jobs {jobs}"),
    ("run", "run . --jobs {jobs}"),
    ("run, with nothing to do", "run . --jobs {jobs}"),
    ("show, the list", "show ."),
    ("show, a chart", "show . utility"),
    ("show, the longest table as CSV", "show . utility_histogram --csv"),
    ("show, the scores as CSV", "show . scores --csv"),
    ("compare", "compare scores.csv --jobs {jobs}"),
    ("sessions", "sessions ."),
    ("diff", "diff . 1"),
    ("origin", "origin . utility"),
    ("replay --headless", "replay . 3 --headless"),
    ("graph", "graph . --network register -o regions.graphml"),
    ("persons, to Parquet", "persons . -o all.parquet --jobs {jobs}"),
    ("embed, 10 walks", "embed online_ties.parquet --num-walks 10 -o vectors.parquet --jobs {jobs}"),
    ("export, the first", "export . -o request --jobs {jobs}"),
    ("report", "report request --jobs {jobs}"),
    ("clean", "clean ."),
)
PYTHON = (
    ("run, with nothing to do", "study.run(jobs={jobs})"),
    ("table", "study.table('utility')"),
    ("findings", "study.findings()"),
    ("origin", "study.origin('utility')"),
    ("graph", "study.graph('register')"),
    ("persons, to Parquet", "study.persons('all.parquet', overwrite=True, jobs={jobs})"),
    ("embed, 10 walks", "tiescope.embed('online_ties.parquet', num_walks=10, jobs={jobs})"),
    ("compare", "tiescope.compare('scores.csv', jobs={jobs})"),
    ("export, the second", "study.export('second', jobs={jobs})"),
)
SCREENS = (
    ("open, to the first frame", ["open"], "Network"),
    ("open, to the first results", ["open"], "of the ties are"),
    ("replay, to its track", ["replay", "3"], "playing x"),
)


def _row(case: str, seconds: float, memory: float) -> Row:
    """These have no peer and no target, so the memory stands in the peer's column."""
    return Row(case, f"{seconds:.2f} s", f"{memory / 2**20:,.0f} MiB", "", "", met=True)


def _to_the_end(case: str, command: Sequence[str], folder: Path) -> Row:
    watched = [sys.executable, "-S", "-c", WATCHER, OUT, *command]
    ended = subprocess.run(watched, cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise SystemExit(f"{case} failed:\n{ended.stderr}")
    return _row(case, *map(float, ended.stdout.split()))


def _to_the_screen(case: str, command: list[str], words: str) -> Row:
    """The memory is that in use when the words show."""
    with in_terminal(command) as terminal:
        seconds = timed(lambda: terminal.wait_for(words))[1]
        return _row(case, seconds, psutil.Process(terminal.process).memory_info().rss)


def _features(name: str, study: Path, jobs: int) -> Iterator[Row]:
    written, folder = tomlkit.parse(study.read_text(encoding="utf-8")).unwrap(), study.parent
    written["embeddings"], written["explain"] = [{"num_walks": WALKS}], {"repeats": 1}
    written["prediction"] = {"estimators": ["linear"]}
    study.write_text(tomlkit.dumps(written), encoding="utf-8")
    for case, words in COMMANDS:
        yield _to_the_end(f"{name}: {case}", [*TIESCOPE, *words.format(jobs=jobs).split()], folder)
        if words == "show . scores --csv":
            (folder / OUT).rename(folder / "scores.csv")
    for case, (command, *more), words in SCREENS:
        yield _to_the_screen(f"{name}: {case}", [*TIESCOPE, command, str(study), *more], words)
    for case, code in PYTHON:
        script = f"import tiescope\nstudy = tiescope.open('study.toml')\n{code.format(jobs=jobs)}"
        yield _to_the_end(f"{name}: Python {case}", [sys.executable, "-c", script], folder)


def measure(persons: int, jobs: int, *, demo: bool = True) -> Iterator[Row]:
    with TemporaryDirectory(prefix="features-", dir=Path.cwd()) as scratch:
        folder, name = Path(scratch), f"{persons:,}"
        if persons:
            command = [*TIESCOPE, "sample", "sample", "--persons", str(persons), "--jobs", str(jobs)]
            yield _to_the_end(f"{name}: sample", command, folder)
            yield from _features(name, folder / "sample" / "study.toml", jobs)
        if demo:
            yield from _features("demo", copy_demo(folder / "demo"), jobs)


def run(options: Options) -> Iterator[Row]:
    return measure(PERSONS, options.jobs)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.features", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--persons", type=int, default=PERSONS, help=f"0 for no sample (default: {PERSONS})")
    parser.add_argument("--no-demo", action="store_true", help="take only the sample")
    parser.add_argument("--jobs", type=int, default=2, help="cores (default: 2)")
    given = parser.parse_args()
    for row in measure(given.persons, claim_cores(given.jobs), demo=not given.no_demo):
        print(f"{row.case:<44}{row.ours:>10}{row.peer:>12}", flush=True)


if __name__ == "__main__":
    main()
