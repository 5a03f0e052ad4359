"""The workbench on a real study, with real workers."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import polars as pl
import psutil
import pytest
from sitting import PATIENCE_S, asynchronous, sitting
from town import edit, edit_table, everything_under, in_new_process, key, read_events

import tiescope
from sessions import following
from sessions.following import Follower
from sessions.journal import Journal
from sessions.store import Workspace
from tui.app.desk import Desk

LONG = ("num_walks = 20", "num_walks = 100000\nepochs = 20")


def session(study, number=1):
    return study.with_name("study.tiescope") / "sessions" / f"{number:04}"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def _no_worker_is_left(tmp_path):
    yield
    for marker in tmp_path.rglob("journal-*.jsonl"):
        number = int(marker.stem.partition("-")[2])
        with suppress(psutil.Error):  # it has ended by itself
            if str(tmp_path) in " ".join(psutil.Process(number).cmdline()):
                psutil.Process(number).kill()


@asynchronous
async def test_a_pane_runs_only_what_it_needs_and_fills_in(town, monkeypatch):
    town.with_name("engine.py").write_text("raise SystemExit('the worker took this for its own')")
    monkeypatch.chdir(town.parent)
    async with sitting(Desk(town)) as seat:
        assert "Not run yet" in await seat.press("2")
        await seat.press("r")
        await seat.until("last run done")
        await seat.until("DINE: DeepWalk 4 town")
        assert "Not run yet" in await seat.press("3")
        await seat.press("R")
        await seat.until("As an addition, embeddings beat the covariates")
        await seat.until(lambda: session(town, 2).joinpath("steps.json").exists())
    assert not [event for event in read_events(session(town)) if "predict" in event.get("step", "")]


@asynchronous
async def test_an_edit_keeps_the_comments_and_shows_what_is_stale_and_why(finished):
    edit(finished, "num_walks = 20", "# how long\nnum_walks = 20  # few")
    before = finished.read_text()
    async with sitting(Desk(finished)) as seat:
        await seat.press("5", "e")
        await seat.type("num_walks")
        assert "write 1 or more" in await seat.type("0")
        assert finished.read_text() == before
        await seat.press("backspace")
        await seat.type("30")
        await seat.until("Out of date: num_walks changed from 20 to 30")
        assert "Edge utility" in seat.text
        assert finished.read_text() == before.replace("= 20  # few", "= 30  # few")
        edit(finished, "= 30", "= 20")
        edit_table(finished.with_name("survey.csv"), mood=pl.col("mood").reverse())
        await seat.until("Out of date: survey.csv changed")
        edit(finished, "trials", "trails")
        await seat.until('did you mean "trials"')


@asynchronous
async def test_a_headless_run_is_followed_and_stopped(town):
    edit(town, *LONG)
    command = [sys.executable, "-m", "tiescope", "run", town]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        async with sitting(Desk(town)) as seat:
            await seat.press("2")
            await seat.until("► embed DeepWalk 4 town")
            assert "0001  ► running" in await seat.press("9")
            assert "[2 Embeddings]" in await seat.press("enter")
            assert "already going" in await seat.press("R")
            await seat.press("x", "y")
            await seat.until('Stopped in "embed DeepWalk 4 town"')
        assert run.wait(PATIENCE_S) == 130
    assert "networks" in tiescope.open(town).tables()


@asynchronous
async def test_a_failed_step_shows_its_cause_and_fix_while_the_others_go_on(town, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr("engine.embedding.methods.deepwalk", fail)
    with pytest.raises(tiescope.StepsFailed):
        tiescope.open(town).run(progress=False)
    async with sitting(Desk(town)) as seat:
        text = await seat.press("3")
        assert "embed DeepWalk 4 town failed. The memory ran out." in text
        assert "Fix: close other programs" in text
        assert "covariates + region" in text


@asynchronous
async def test_pitfall_14_labels_show_letter_for_letter(finished):
    edit(finished, "leisure", '"income [euro]"')
    edit(finished, "outcomes.vote", 'outcomes."hours [/week]"')
    tiescope.open(finished).run(progress=False)
    async with sitting(Desk(finished)) as seat:
        assert "income [euro]" in seat.text
        assert "prepare hours [/week]" in seat.text
        assert "income [euro]" in await seat.press("t")
        assert "hours [/week]" in await seat.press("3")
        assert "Outcome hours [/week]" in await seat.press("i")
        assert "outcomes.hours [/week].focus" in await seat.press("enter", "e")
        await seat.type("covariates")
        assert 'no column "[/b]"' in await seat.type('"[/b]"')


CRASH = """
import sys
from pathlib import Path
from tui.app.app import Tiescope
from tui.app.desk import Desk

def follow(self):
    person = "%s"
    raise KeyError(person)

Desk.follow = follow
app = Tiescope(Desk(Path(sys.argv[1])))
app.run(headless=True)
sys.exit(app.return_code)
"""


def test_a_crash_prints_no_variable(town):
    ended = in_new_process("-c", CRASH % key(904), town)
    assert ended.status == 1
    assert "An unforeseen KeyError" in ended.out + ended.err
    assert "731904" not in ended.out + ended.err


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_a_run_outlives_its_terminal_and_is_picked_up_again(town):
    server = ["tmux", "-u", "-L", f"tiescope-{uuid.uuid4().hex[:8]}"]

    def tmux(*words):
        return subprocess.run([*server, *words], capture_output=True, encoding="utf-8", check=False).stdout

    def open_terminal():
        tmux("new-session", "-d", "-x", "100", "-y", "30", f"'{sys.executable}' -m tiescope open '{town}'")

    def see(words):
        wait_for(lambda: words in tmux("capture-pane", "-p"))

    edit(town, *LONG)
    try:
        open_terminal()
        see("Not run yet")
        tmux("send-keys", "R", "2")
        see("progress")
        tmux("kill-server")
        events = len(read_events(session(town)))
        wait_for(lambda: len(read_events(session(town))) > events + 3)
        open_terminal()
        see("running")
        tmux("send-keys", "x")
        see("Stop the run?")
        tmux("send-keys", "y")
        see("last run stopped")
    finally:
        tmux("kill-server")
    assert b"000731" not in everything_under(session(town))


def test_a_follower_takes_a_long_backlog_a_half_line_and_a_dead_worker(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    (folder := workspace.sessions / "0001").mkdir(parents=True)
    Journal(folder).write("step_began", step="embed", key="k")
    line = {"v": 1, "time": time.time(), "event": "progress", "step": "embed", "total": 100_000}
    with (folder / f"journal-{os.getpid()}.jsonl").open("a") as file:
        file.writelines(
            json.dumps(line | {"done": n, "measures": {"loss": -n}}) + "\n" for n in range(50_001)
        )
        rest = json.dumps(line | {"done": 75_000, "measures": {}}) + "\n"
        file.write(rest[:40])
        file.flush()
        follower = Follower(workspace)
        activity = follower.poll().activity
        assert (activity.share, activity.curves["loss"][-1]) == (0.5, (0.5, -50_000))
        assert 50 < len(activity.curves["loss"]) < 250
        file.write(rest[40:])
    assert follower.poll().activity.share == 0.75
    monkeypatch.setattr(following, "QUIET_AFTER_S", -1)
    with workspace.held():
        assert follower.poll().state == "silent"
    assert follower.poll().state == "lost"


@asynchronous
async def test_a_refused_file_holds_up_only_the_steps_that_need_it(town):
    edit(town.with_name("survey.csv"), key(5), key(6))
    async with sitting(Desk(town)) as seat:
        await seat.press("R", "3")
        await seat.until("last run failed")
        await seat.until("read survey failed")
        assert "keep one row for each key" in " ".join(seat.text.replace("║", " ").split())
        await seat.press("2")
        await seat.until("DINE: DeepWalk 4 town")


@asynchronous
async def test_new_files_deleted_results_and_a_replaced_embedding_are_noticed(finished):
    edit(finished, '"ties.csv"', '"ties*.csv"')
    async with sitting(Desk(finished)) as seat:
        await seat.press("5")
        finished.with_name("ties2.csv").write_text(f"source,target\n{key(1)},{key(399)}\n")
        await seat.until("Out of date: the list of files changed")
        finished.with_name("ties2.csv").unlink()
        edit(finished, "dimension = 4", "dimension = 6")
        await seat.until('"embed DeepWalk 6 town" takes the place of')
        shutil.rmtree(finished.with_name("study.tiescope") / "results")
        await seat.press("4", "1", "v")
        await seat.until("Steps · 0 of")


@asynchronous
async def test_an_outcome_is_added_and_noise_is_called_noise_in_every_pane(finished):
    edit_table(finished.with_name("survey.csv"), coin=pl.int_range(pl.len()).shuffle(3) % 2)
    async with sitting(Desk(finished)) as seat:
        await seat.press("e")
        await seat.type("add another")
        await seat.type("coin")
        assert finished.read_text().endswith(
            '[outcomes.coin]\ncolumn = "coin"\ncovariates = ["age", "mood"]\n'
        )
        tiescope.open(finished).run(progress=False)
        await seat.press("3")
        await seat.until("f choose")
        assert "vote, macro AUC; covariates" in await seat.press("enter")
        await seat.press("f")
        await seat.type("coin")
        await seat.until("There is nothing to explain")
        for pane in "45":
            await seat.press(pane)
            await seat.until("Nothing here is a finding")
