"""Runs that are killed, stopped or started twice, as processes of their own."""

import json
import signal
import subprocess
import sys

import pytest
from kills import kill_and_compare
from town import edit, in_new_process, read_events

import tiescope
from sessions.session import recorded_steps
from sessions.store import Workspace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they send POSIX signals")

KILLED_AFTER_EIGHT = """
import os, signal, sys, threading, tiescope
from engine.prediction.boosting import Boosting
from sessions import checkpoints

checkpoints.WORK_PER_SAVE, fit, tried = 0, Boosting.fit, set()
save, saved = checkpoints.StoredCheckpoints.save, threading.Event()

def save_and_tell(self, **state):
    save(self, **state)
    if tried:
        saved.set()

def fit_or_die(self, settings):
    tried.add(str(settings))
    if len(tried) > 8:
        saved.wait(60)  # these fits are so small that eight can outrun the first save
        os.kill(os.getpid(), signal.SIGKILL)
    return fit(self, settings)

Boosting.fit, checkpoints.StoredCheckpoints.save = fit_or_die, save_and_tell
tiescope.open(sys.argv[1]).run("predict", jobs=1, progress=False)
"""
TUNING = """
[survey]
file = "survey.csv"

[outcomes.vote]
column = "vote"
focus = "yes"
covariates = ["mood"]

[prediction]
estimators = ["xgb"]
trials = 20
folds = 2
inner_folds = 2
"""
WAITING_STEP = """
import sys, threading, tiescope
from engine.reading.persons import PersonTable

def wait(*_, **__):
    print("waiting", flush=True)
    threading.Event().wait()

PersonTable.read = wait
sys.argv[0] = "tiescope"
tiescope.main()
"""


def test_a_study_killed_again_and_again_ends_with_the_tables_of_an_unbroken_run(town, tmp_path):
    edit(town, "num_walks = 20", "num_walks = 400")
    stages = ["network", "embed", "network", "dine"]
    killed, _, tables = kill_and_compare(town, tmp_path, len(stages), seed=1, stages=stages)
    assert killed == {"network": 2, "embed": 1, "dine": 1}
    assert {"scores", "importance", "utility"} <= set(tables)


def test_pitfall_9_tuning_killed_after_8_of_20_trials_goes_on_as_if_unbroken(town, tmp_path, monkeypatch):
    from engine.prediction.boosting import Boosting

    town.write_text(TUNING)
    killed = in_new_process("-c", KILLED_AFTER_EIGHT, town, TIESCOPE_CHECKPOINT_SECONDS="0")
    assert killed.status == -signal.SIGKILL, killed.err

    workspace = Workspace(town.with_suffix(".tiescope"))
    session = workspace.newest_session()
    finished = [event["step"] for event in read_events(session) if event["event"] == "step_done"]
    assert [step.name for step in recorded_steps(workspace, session) if step.result] == finished != []
    assert list(json.loads((session / "inputs.json").read_text())) == ["survey.csv"]
    assert not workspace.is_held()

    fit, fits = Boosting.fit, []
    monkeypatch.setattr(Boosting, "fit", lambda *arguments: fits.append(None) or fit(*arguments))
    resumed, unbroken = tiescope.open(town), tiescope.open(town, tmp_path / "unbroken")
    resumed.run("predict", progress=False)
    after_the_kill = len(fits)
    unbroken.run("predict", progress=False)
    assert 0 < after_the_kill < len(fits) - after_the_kill
    assert resumed.table("trials").groupby("fold").size().tolist() == [20, 20]
    for name in ("trials", "scores"):
        assert resumed.table(name).equals(unbroken.table(name))


def test_pitfall_9_of_two_commands_at_once_both_finish_or_one_is_told(town):
    command = [sys.executable, "-m", "tiescope", "run", town, "--only", "read persons"]
    runs = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    said = "".join(run.communicate()[1] for run in runs)
    assert sorted(run.returncode for run in runs) == ([0, 2] if "is busy" in said else [0, 0]), said
    assert tiescope.open(town).run(only="read persons", progress=False).computed == []


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "file"])
def test_a_step_that_reports_no_progress_is_stopped_all_the_same(town, how):
    workspace = Workspace(town.with_suffix(".tiescope"))
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", heeding + WAITING_STEP, "run", town]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() == "waiting\n"
            assert workspace.is_held()
            if how == "file":
                (workspace.newest_session() / "stop").touch()
            else:
                run.send_signal(getattr(signal, how))
            said = run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert (run.returncode, "Stopped." in said, "Traceback" in said) == (130, True, False)
    assert read_events(workspace.newest_session())[-1]["ending"] == "stopped"
    assert [path.name for path in workspace.folder.glob("lease/*")] == ["free"]
    assert not list(workspace.results.glob(".drafts/*"))
