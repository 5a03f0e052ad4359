"""Runs on the real Slurm that tests/slurm.sh starts. No other Slurm is ever sent a job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clusters import assert_same_tables, events_of, plant, watched, write_grid
from town import everything_under

import tiescope
from sessions.cluster.orders import once_visible

SETTINGS = Path(os.getenv("SLURM_CONF", ""))
pytestmark = pytest.mark.skipif(
    not (
        shutil.which("sbatch") and SETTINGS.is_file() and "ClusterName=tiescope-test" in SETTINGS.read_text()
    ),
    reason="they need sbatch, and SLURM_CONF of a Slurm started by tests/slurm.sh",
)
ON_LOOPBACK = {"cluster": "slurm", "interface": "lo", "cores": 1}
WORDS = [f"--{name}={value}" for name, value in ON_LOOPBACK.items()]


def jobs(form="%i"):
    listing = subprocess.run(["squeue", "-h", "-o", form], capture_output=True, text=True, check=True)
    return listing.stdout.splitlines()


@pytest.fixture(autouse=True)
def no_job_or_stray_file_is_left(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    (here / "engine.py").write_text("raise SystemExit")
    monkeypatch.chdir(here)
    yield
    assert once_visible(lambda: not jobs(), here, 30)
    assert [path.name for path in here.iterdir()] == ["engine.py"]


def test_a_grid_with_a_cancelled_job_gives_the_tables_of_a_plain_run(tmp_path, monkeypatch):
    tiescope.open(plain := write_grid(tmp_path / "plain")).run(progress=False)
    plant(
        tmp_path,
        monkeypatch,
        'if has_saved(path) and in_task("_embed") and is_first():',
        '    os.system("scancel $SLURM_JOB_ID"), time.sleep(60)',
    )
    study, asked = write_grid(tmp_path / "100% a study"), set()

    def listen(event):
        if event["event"] == "workers":
            asked.update(jobs("%c %l %P"))

    prologue = ["export TIESCOPE_CHECKPOINT_SECONDS=0"]
    events = events_of(watched(study, listen).run(workers=2, prologue=prologue, **ON_LOOPBACK).session)
    (lost,) = [event["step"] for event in events if event["event"] == "step_interrupted"]
    assert [event["step"] for event in events if event["event"] == "step_resumed"] == [lost]
    assert asked == {"1 4:00:00 main"}
    assert_same_tables(study, plain)


def test_a_job_that_proves_too_small_is_replaced(town, monkeypatch):
    def needed(study, plan, cores):
        return (4 if plan.steps["import town"].result else 1) * 2**30

    monkeypatch.setattr("sessions.cluster.opening.peak_memory", needed)
    asked = {}

    def listen(event):
        if event["event"] == "step_began":
            asked[event["step"]] = jobs("%T %m")

    watched(town, listen).run(only="describe town", workers=1, **ON_LOOPBACK)
    assert ("RUNNING 2G" in asked["import town"], "RUNNING 5G" in asked["describe town"]) == (True, True), (
        asked
    )


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--partition=nowhere"], "invalid partition"),
        (["--memory=900GB"], "Slurm refused"),
        (["--gpus=1"], "generic resource"),
        (["--memory=64"], "not a size"),
        (["--time=9-0"], "never start a worker's job: PartitionTimeLimit"),
        (["--partition=closed", "--wait=0.15"], "Slurm says PartitionDown"),
    ],
)
def test_a_job_that_cannot_start_ends_the_run_with_the_reason(town, cli, words, told):
    ended = cli("run", town, *WORDS, *words)
    assert (ended.status, told in ended.err) == (2, True), ended.err


def test_a_failing_prologue_leaves_private_logs_and_no_key(town, cli):
    ended = cli("run", town, *WORDS, "--workers=3", "--prologue=echo no such module; exit 1")
    (folder,) = town.parent.glob("*.tiescope/results/.drafts/cluster-*")
    assert (ended.status, folder.name in ended.err, folder.stat().st_mode & 0o777) == (2, True, 0o700)
    assert (folder / "worker-1.log").read_text() == "no such module\n"
    assert b"PRIVATE KEY" not in everything_under(folder)


def test_sigterm_cancels_running_and_queued_jobs(town, tmp_path, monkeypatch):
    plant(tmp_path, monkeypatch, 'if ".drafts" in path and (is_first() or True): time.sleep(120)')
    command = [sys.executable, "-m", "tiescope", "run", town, *WORDS, "--cores=2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        try:
            assert once_visible((tmp_path / "planted" / "struck").exists, tmp_path, 60)
            assert {*jobs("%T")} == {"RUNNING", "PENDING"}
        finally:
            run.terminate()
    assert run.returncode == 130
    assert not {*jobs("%T")} & {"RUNNING", "PENDING"}


def test_a_step_outlives_the_time_limit_of_its_job(town, tmp_path, monkeypatch):
    plant(tmp_path, monkeypatch, 'if ".drafts" in path and is_first(): time.sleep(600)')
    run = tiescope.open(town).run(only="read survey", time="0:01:00", **ON_LOOPBACK)
    ends = [event["event"] for event in events_of(run.session) if event["event"].startswith("step")]
    assert ends == ["step_began", "step_interrupted", "step_began", "step_done"]
