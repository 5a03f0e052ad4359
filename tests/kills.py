"""Kill a study at seeded random moments, resume it each time, and compare its tables with an unbroken run's.

    python tests/kills.py                    50 kills of the sample study, spread over all its stages
    python tests/kills.py --kills 20 --seed 2 --study my/study.toml

A moment is a step and a share of the time that the step took in the unbroken run. The kills follow each other
in one workspace. The run kills itself, so that the kill lands in the step however fast the machine is.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import nullcontext
from itertools import cycle, islice
from pathlib import Path

import tiescope

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows that too ends a process at once
CHECKPOINT_SECONDS = "0.05"


class Stopwatch:
    """Times a step from its last import, because each resumed run must import its libraries again."""

    def __init__(self):
        self.began = time.perf_counter()
        sys.addaudithook(lambda event, _: event == "import" and self.reset())

    def reset(self):
        self.began = time.perf_counter()

    @property
    def seconds(self):
        return time.perf_counter() - self.began


def run(study, workspace, listener):
    tiescope.Study(Path(study), Path(workspace), lambda: nullcontext(listener)).run()


def timed_run(study, workspace):
    """Run unbroken, and print the stage and the seconds of each step."""
    watch, stages, steps = Stopwatch(), {}, {}

    def listen(event):
        if event["event"] == "planned":
            stages.update({step["name"]: step["stage"] for step in event["steps"]})
        elif event["event"] == "step_began":
            watch.reset()
        elif event["event"] == "step_done":
            steps[event["step"]] = stages[event["step"]], watch.seconds

    run(study, workspace, listen)
    print(json.dumps(steps))


def doomed_run(study, workspace, step, seconds, may_finish):
    """Die so many seconds into the step. At the latest, die just before or after its result is stored."""
    watch, target = Stopwatch(), []

    def die():
        os.kill(os.getpid(), KILL)

    def count_down():
        while (left := seconds - watch.seconds) > 0:
            time.sleep(left)
        die()

    def audit(event, arguments):
        if event == "os.rename" and target == [Path(arguments[1]).name] and not may_finish:
            die()

    def listen(event):
        if event["event"] == "step_began" and event["step"] == step:
            watch.reset()
            target.append(event["key"])
            threading.Thread(target=count_down, daemon=True).start()
        elif event["event"] == "step_done" and event["step"] == step:
            die()

    sys.addaudithook(audit)
    run(study, workspace, listen)


def in_child(function, *arguments):
    call = json.dumps([function.__name__, *arguments], default=str)
    environment = os.environ | {"TIESCOPE_CHECKPOINT_SECONDS": CHECKPOINT_SECONDS}
    command = [sys.executable, __file__, "--child", call]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def moments(steps, kills, seed, stages=None):
    """Yield the step, the seconds into what is left of it, and whether this is its last kill.

    The stages take turns, and within a stage a step is drawn by its length.
    """
    generator, shares = random.Random(seed), {name: [] for name in steps}
    for stage in islice(cycle(stages or dict.fromkeys(stage for stage, _ in steps.values())), kills):
        names = [name for name in steps if steps[name][0] == stage]
        [name] = generator.choices(names, [steps[name][1] for name in names])
        shares[name].append(generator.random())
    for name, drawn in shares.items():
        drawn.sort()
        for before, share in zip([0, *drawn], drawn, strict=False):
            yield name, (share - before) * steps[name][1], share == drawn[-1]


def kill_and_compare(study, folder, kills, seed, stages=None, say=print):
    """Return the kills by stage, how often a step went on from a checkpoint, and the tables compared."""
    unbroken, broken = folder / "unbroken", folder / "broken"
    first = in_child(timed_run, study, unbroken)
    assert first.returncode == 0, first.stderr
    steps, killed = json.loads(first.stdout), Counter()
    for step, seconds, is_last in moments(steps, kills, seed, stages):
        ended = in_child(doomed_run, study, broken, step, seconds, is_last)
        assert abs(ended.returncode) == KILL, f"the run outlived {step}: {ended.stderr}"
        killed[steps[step][0]] += 1
        say(f"kill {killed.total()} of {kills}: {seconds:.3f} s into {step}")

    expected, resumed = tiescope.open(study, unbroken), tiescope.open(study, broken)
    resumed.run(progress=False)
    journals = b"".join(path.read_bytes() for path in broken.glob("sessions/*/journal-*.jsonl"))
    assert b"step_failed" not in journals
    assert resumed.tables() == expected.tables() == expected.results().names
    different = [name for name in expected.tables() if not resumed.table(name).equals(expected.table(name))]
    assert not different, f"these tables differ from the unbroken run's: {different}"
    assert not [*broken.glob("results/.drafts/*"), *broken.glob("results/.checkpoints/*")]
    return killed, journals.count(b'"step_resumed"'), expected.tables()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--study", type=Path, default=Path(__file__).parents[1] / "sample_data/study.toml")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        name, *arguments = options.child
        {"timed_run": timed_run, "doomed_run": doomed_run}[name](*arguments)
        return
    study = options.study.absolute()
    # Beside the study, for a workspace holds personal data.
    with tempfile.TemporaryDirectory(".tiescope", "kills-", study.parent) as folder:
        killed, resumed, tables = kill_and_compare(study, Path(folder), options.kills, options.seed)
    print(f"Kills by stage: {dict(killed)}. Steps went on from a checkpoint {resumed} times.")
    print(f"All {len(tables)} tables equal the unbroken run's.")


if __name__ == "__main__":
    main()
