"""Sessions listed, compared, annotated and replayed: by command, and in the workbench."""

import json
import re
import shutil
import time
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sitting import asynchronous, sitting
from town import edit, edit_table, everything_under, key, read_events

import tiescope
from sessions.following import RunState
from sessions.history.past import Session, find_session, locate
from sessions.history.timeline import Timeline
from sessions.history.user_journal import user_events
from sessions.store import Workspace
from tui.app import player
from tui.app.desk import Desk

EMBED = "embed DeepWalk 4 town"


@pytest.fixture(scope="module")
def original(_finished_town, tmp_path_factory):
    """A study that has run twice, and what it gave each time."""
    study = shutil.copytree(_finished_town.parent, tmp_path_factory.mktemp("twice") / "town") / "study.toml"
    opened = tiescope.open(study)
    scores, findings = opened.table("scores"), opened.findings()
    edit(study, "num_walks = 20", "num_walks = 3")
    edit_table(study.with_name("survey.csv"), unused=pl.lit(1))
    opened.run(progress=False)
    return SimpleNamespace(study=study, scores=[scores, opened.table("scores")], first_findings=findings)


@pytest.fixture
def twice(original, tmp_path):
    """Only the workspace of two sessions: the study file and the inputs are gone."""
    shutil.copytree(original.study.with_name("study.tiescope"), tmp_path / "study.tiescope")
    return tmp_path / "study.toml"


def session(study, name="last"):
    return find_session(locate(study, None)[1], name)


def journal(study, name):
    (path,) = session(study, name).folder.glob("journal-*.jsonl")
    return path


def test_sessions_say_what_changed_and_keep_notes_as_text(twice, cli):
    assert cli("note", twice, "=1+1 [b]as sent\nto the referee", "--session", "1").status == 0
    rows = json.loads(cli("sessions", twice, "--json").out)
    assert [(row["session"], row["state"], row["changed"], row["notes"]) for row in rows] == [
        ("0002", "done", "num_walks = 3; survey.csv changed", None),
        ("0001", "done", "first run", "=1+1 [b]as sent to the referee"),
    ]
    assert "'=1+1" in cli("sessions", twice, "--csv").out
    assert "note: =1+1 [b]as sent" in cli("sessions", twice.with_name("study.tiescope")).out


def test_a_diff_gives_causes_and_figures_but_no_dimension_number(twice, original, cli):
    record = session(twice).folder / "session.json"
    changed = json.loads(record.read_text())
    changed["versions"]["numba"], changed["cores_used"] = "0.1", 999
    record.write_text(json.dumps(changed))
    rows = {row["name"]: row for row in json.loads(cli("diff", twice, "1", "0002", "--json").out)}
    assert rows["embeddings.1.num_walks"] == {
        "part": "settings",
        "name": "embeddings.1.num_walks",
        "a": "20",
        "b": "3",
    }
    assert [name for name, row in rows.items() if row["part"] == "inputs"] == ["survey.csv"]
    assert (rows["numba"]["b"], rows["cores used"]["b"]) == ("0.1", "999")
    best = [
        scores[scores.feature_set == "embeddings"].groupby("dine").score.mean().max()
        for scores in original.scores
    ]
    assert [rows["vote: best macro AUC, embeddings"][side] for side in "ab"] == [f"{x:.3f}" for x in best]
    importance = rows["vote: |SHAP| of the top dimension"]["a"]
    assert any(
        re.search(rf"SHAP importance are dimension \d \({importance}\)", s) for s in original.first_findings
    )
    assert "scores" in rows
    assert rows["embeddings"]["a"] == "1 row"
    assert not {"networks", "vote: best macro AUC, covariates"} & rows.keys()
    assert "Dimension numbers do not carry over" in " ".join(cli("diff", twice, "1").out.split())
    assert "every table is the same" in " ".join(cli("diff", twice, "2", "2").out.split())


def test_a_session_that_is_not_there_is_refused(twice, town, cli):
    ended = cli("diff", twice, "7", "1")
    assert (ended.status, "from 0001 to 0002" in ended.err) == (2, True)
    assert cli("note", twice, "  ").status == 2
    assert "There is no session in" in cli("replay", town, "--workspace", town.with_name("other")).err
    assert "There is no study file" in cli("sessions", town.with_name("absent.toml")).err


def test_a_printed_replay_needs_no_input_and_gives_the_findings_of_its_own_time(twice, original, cli):
    before = everything_under(twice.parent)
    printed = cli("replay", twice, "1")
    assert printed.status == 0
    done = [
        event["step"] for event in read_events(session(twice, "1").folder) if event["event"] == "step_done"
    ]
    assert f"computed {len(done)} steps" in printed.out
    assert all(f" {step} " in printed.out for step in done)
    assert all(sentence in printed.out for sentence in original.first_findings)
    assert everything_under(twice.parent) == before


def test_a_table_appears_when_its_step_ends_whichever_way_time_is_moved(twice):
    timeline = Timeline(session(twice, "1"))
    events = [event for event in read_events(timeline.session.folder) if event["event"] == "step_done"]
    for moment in [
        event["time"] + shift for event in (*events[::-5], *events[::7]) for shift in (-0.0005, 0)
    ]:
        status = timeline.status_at(timeline.run_at(moment))
        done = {event["step"] for event in events if event["time"] <= moment}
        assert {name for name, step in status.steps.items() if step.result} == done
        assert status.tables.is_current("embeddings") == (EMBED in done)


def test_a_journal_cut_anywhere_still_replays(twice):
    path, folder = journal(twice, "1"), session(twice, "1").folder
    whole, workspace = path.read_bytes(), Workspace(twice.with_name("study.tiescope"))
    (folder / "steps.json").unlink()

    @given(st.integers(0, len(whole) - 1))
    def cut(length):
        path.write_bytes(whole[:length])
        timeline = Timeline(Session(workspace, folder))
        assert timeline.run_at(timeline.ended).state == "lost"
        finished = sum(b'"step_done"' in line for line in whole[:length].split(b"\n")[:-1])
        assert sum(bool(step.result) for step in timeline.final_steps()) == finished

    cut()


def test_a_killed_session_says_so_and_what_is_left_out(twice, cli):
    path = journal(twice, "2")
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b'"step_done", "step": "embed')])
    path.with_name("steps.json").unlink()
    assert cli("sessions", twice, "--csv").table["state"].to_list() == ["killed", "done"]
    printed = cli("replay", twice).out
    assert "it was killed, or the journal was cut short" in printed
    assert f"{EMBED}  unfinished after" in printed
    assert "predicts" not in printed
    assert "unfinished" in cli("diff", twice, "1", "2").out


def test_a_damaged_name_in_a_journal_or_record_costs_only_its_line(twice, cli):
    cli("note", twice, "kept", "--session", "1")
    folder, path = session(twice, "1").folder, journal(twice, "1")
    edit(folder / "session.json", '"began": "', '"began": "x')
    edit(next(folder.glob("user/*")), '"text"', '"texu"')
    whole = path.read_text()
    for name in ("time", "step", "key", "steps", "stage", "computed", "measures"):
        path.write_text(whole.replace(f'"{name}":', f'"{name}x":'))
        assert (name, cli("sessions", twice).status, cli("replay", twice, "1").status) == (name, 0, 0)


def test_a_run_that_has_long_been_silent_is_not_said_to_be_running(twice, cli, monkeypatch):
    """A cluster has killed the job, and its lease is still there."""
    path, now = journal(twice, "2"), time.time()
    path.write_bytes(path.read_bytes().rpartition(b'"run_ended"')[0])
    (path.parents[2] / "lease" / "free").rename(
        path.parents[2] / "lease" / f"held-node-a-1-1-{now * 1000:.0f}"
    )
    (path.parent / "pulse.json").write_text(json.dumps({"time": now}))
    assert session(twice).state == "running"
    monkeypatch.setattr("sessions.history.past.time", SimpleNamespace(time=lambda: now + 3600))
    assert cli("sessions", twice, "--csv").table["state"][0] == "silent"
    assert "may have been killed" in cli("replay", twice).out


def test_a_million_events_are_thinned_and_a_clock_that_goes_back_is_held(tmp_path):
    (folder := tmp_path / "sessions" / "0001").mkdir(parents=True)
    line = (
        '{"time": %d, "event": "progress", "step": "s", "done": %d, "total": 1e6, "measures": {"loss": %d}}\n'
    )
    with (folder / "journal-1.jsonl").open("w") as file:
        file.write('{"time": 0, "event": "step_began", "step": "s", "key": "k"}\n')
        file.writelines(line % (n, n, -n) for n in range(1, 10**6))
        file.write('{"time": 1000000, "event": "step_done", "step": "s", "key": "k"}\n')
        file.write('{"time": 5, "event": "run_ended", "ending": "stopped", "computed": 0}\n')
    timeline = Timeline(Session(Workspace(tmp_path), folder))
    for moment in (750_000, 1000, 500_000):
        run = timeline.run_at(moment)
        assert run.state == "running"
        assert moment - 100 < run.activity.share * 10**6 <= moment + 1e-6
    assert (timeline.ended, timeline.run_at(timeline.ended).state) == (10**6, "stopped")


def test_what_the_user_does_is_no_sign_of_life_from_the_run():
    run = RunState()
    run.take({"time": 9, "event": "acted", "action": "help", "subject": ""})
    assert (run.last_word, run.changes, len(run.log)) == (0, 0, 1)


@asynchronous
async def test_a_replay_plays_scrubs_and_jumps_and_changes_nothing(twice, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(player, "time", clock)
    twice.write_text("not a study [")
    before = everything_under(twice.parent)
    async with sitting(Desk(twice), (80, 24), session(twice, "1")) as seat:
        replay = seat.app.bench.player
        began, ended = replay.timeline.began, replay.timeline.ended
        assert "replay · read-only" in seat.text
        assert "playing x1 " in seat.text
        assert "playing x0.5" in await seat.press("minus")
        clock.now += (ended - began) / 2
        assert "paused" in await seat.press("space")
        clock.now += 1000
        assert replay.now == pytest.approx(began + (ended - began) / 4, abs=1e-3)
        await seat.press("right", "full_stop", "left")
        assert replay.now == pytest.approx(began + (ended - began) * 0.27, abs=1e-3)
        await seat.press("slash")
        await seat.type(EMBED)
        assert f"► {EMBED}" in await seat.press("enter")
        assert "[2 Embeddings]" in seat.text
        assert "Edge utility" not in await seat.press("5")
        assert "► dine DeepWalk 4 town" in await seat.press("2", "greater_than_sign")
        assert f"► {EMBED}" in await seat.press("less_than_sign")
        for refused in "rRxeamw":
            assert "A replay is read-only" in await seat.press(refused)
        await seat.press("space")
        clock.now += 10**6
        await seat.until("at end")
        assert "Edge utility" in await seat.press("5")
        assert "cannot be exported" in await seat.press("0")
        assert "The study cannot be read" in await seat.press("b")
        assert "There are 2 sessions" in (text := await seat.press("9"))
        assert "read-only" not in text
    shutil.rmtree(session(twice).folder / "user")  # pressing 9 came after the replay
    assert everything_under(twice.parent) == before


@asynchronous
async def test_the_session_records_actions_and_notes_but_nothing_else_that_is_typed(finished, cli):
    async with sitting(Desk(finished)) as seat:
        await seat.press("5", "down", "v", "slash")
        await seat.type(key(7))
        await seat.press("tab", "e")
        await seat.type("persons.where")
        await seat.type(f"\"id != '{key(7)}'\"")
        await seat.press("9", "a")
        assert "note: fewer walks next" in await seat.type("fewer walks next")
    events = user_events(session(finished).folder)
    assert [(event.get("action"), event.get("subject")) for event in events] == [
        ("pane(4)", ""),
        ("view(1)", "utility_histogram"),
        ("find", ""),
        ("edit", "persons.where"),
        ("pane(8)", ""),
        (None, None),
    ]
    assert key(7).encode() not in everything_under(session(finished).folder)
    assert "user: Edit the study's settings (persons.where)" in cli("replay", finished).out


@asynchronous
async def test_the_export_pane_checks_and_writes_only_what_is_marked_and_current(finished):
    async with sitting(Desk(finished), (80, 24)) as seat:
        assert "marked · not checked for release" in await seat.press("1", "m")
        await seat.press("0", "r")
        await seat.until("1 of 1 table can go to the checker")
        assert not list(finished.parent.glob("export-*"))
        await seat.press("w", "enter")
        await seat.until("The export is written")
        released = {path.stem for path in (finished.with_name("export-1") / "release").glob("*.csv")}
        assert released == {"layers", "columns", "study"}
        edit(finished.with_name("ties.csv"), "street", "lane")
        await seat.until("out of date")
        assert "Out of date, so not for export" in await seat.press("w")
        assert "cannot be exported" in await seat.press("5", "m")


def test_replay_verify_recomputes_the_session(finished, cli):
    ended = cli("replay", finished, "1", "--verify")
    assert (ended.status, "identical" in ended.out) == (0, True)
