"""Verifying a session, cleaning around it, tracing a table, and opening a workspace made earlier."""

import hashlib
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer
from town import edit, everything_under, key

import tiescope
from engine.errors import InputError
from sessions import steps, verifying
from sessions.closeness import are_close
from sessions.session import recorded_steps
from sessions.store import FORMAT, Workspace
from sessions.tables import Tables
from sessions.verifying import verify
from tui.workspace_commands import verify_session


def tables_of(workspace, session):
    tables = Tables(recorded_steps(workspace, session))
    return {name: tables[name] for name in tables.names if tables.is_current(name)}


def assert_same(tables, others):
    assert list(tables) == list(others) != []
    assert [name for name in tables if not tables[name].equals(others[name])] == []


def run(study, **goal):
    return tiescope.open(study).run(**goal, progress=False)


def verified(study, session):
    return {step.step: (step.outcome, step.detail) for step in verify(tiescope.open(study), session)}


def test_clean_shows_first_keeps_every_table_and_what_it_took_is_computed_again(finished, cli, capsys):
    workspace = Workspace(finished.with_suffix(".tiescope"))
    first = workspace.newest_session()
    tables, old_vectors = tables_of(workspace, first), sorted(workspace.results.rglob("vectors.npy"))
    edit(finished, "num_walks = 20", "num_walks = 21")
    run(finished)
    (evidence := workspace.folder / "exports" / "cells.parquet").parent.mkdir()
    evidence.write_text("kept")
    (workspace.results / ("0" * 32)).mkdir()

    before = everything_under(workspace.folder)
    shown = cli("clean", finished).out
    assert all(
        part in shown for part in ("embed DeepWalk 4 town, of session 0001", "no session names", "--yes")
    )
    assert everything_under(workspace.folder) == before

    assert "Freed" in cli("clean", finished, "--yes").out
    assert not any(path.exists() for path in (*old_vectors, workspace.results / ("0" * 32)))
    assert (run(finished).computed, evidence.read_text()) == ([], "kept")
    assert_same(tables_of(workspace, first), tables)
    assert "nothing to remove" in cli("clean", finished).out

    moved = finished.parent.rename(finished.parent.with_name("moved")) / finished.name
    verify_session(moved, None, moved.with_suffix(".tiescope") / "sessions" / first.name, None)
    said = capsys.readouterr().out
    assert "is verified" in said
    assert said.count("identical  ") == len(tiescope.open(moved).plan().steps)
    assert not list(moved.parent.glob("*/results/.verifying*"))

    edit(moved, "num_walks = 21", "num_walks = 20")
    assert "embed DeepWalk 4 town" in run(moved).computed
    assert tiescope.open(moved).results()["utility"].equals(tables["utility"])


def test_clean_asks_and_spares_what_an_unfinished_study_may_need(finished, cli, monkeypatch):
    with finished.with_name("ties.csv").open("a") as ties:
        ties.write("\n")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    for answer, said in ((False, "Nothing was removed"), (True, "Freed")):
        monkeypatch.setattr(typer, "confirm", lambda *_, answer=answer, **__: answer)
        assert said in cli("clean", finished).out
        assert bool(list(finished.parent.rglob("indices.npy"))) != answer
    assert run(finished).computed == ["import town", "count rows of town"]


def test_one_changed_tie_is_named_as_the_cause_of_all_that_differs(finished, capsys):
    edit(finished.with_name("ties.csv"), f"{key(0)},{key(200)},street", f"{key(0)},{key(201)},street")
    with pytest.raises(typer.Exit) as ended:
        verify_session(finished, None, finished.with_suffix(".tiescope") / "sessions" / "0001", 1)
    said = capsys.readouterr().out
    assert ended.value.exit_code == 1
    assert said.endswith("Likely cause:\n- input: ties.csv has changed\n")
    lines = {" ".join(line.split()) for line in said.splitlines()}
    assert {"different import town", "different embed DeepWalk 4 town"} <= lines
    assert {"identical read persons", "identical predict vote: covariates, linear"} <= lines


def test_an_input_that_changed_to_no_effect_is_named_all_the_same(town, cli):
    run(town, only="networks")
    ties = town.with_name("ties.csv")
    ties.write_bytes(ties.read_bytes().replace(b"\n", b"\r\n"))
    ended = cli("replay", town, "--verify")
    assert ended.status == 0
    assert ended.out.endswith("identical.\n- input: ties.csv has changed, to no effect here\n")


@pytest.mark.parametrize("damage", [Path.unlink, Path.touch, lambda path: path.write_text("seed = [")])
def test_a_sessions_damaged_copy_of_the_study_is_not_taken_for_the_study(town, cli, damage):
    edit(town, "preset", "seed = 7\npreset")
    run(town, only="networks")
    copy = run(town, only="networks").session / "study.toml"
    copy.write_text("")
    damage(copy)
    for command in (["replay", town, "--verify"], ["origin", town, "networks", "--session", "2"]):
        ended = cli(*command)
        assert (ended.status, "the study as it ran, is gone or has been changed" in ended.err) == (2, True)
    said = " ".join(cli("diff", town, "1", "2").out.split())
    assert ("settings are not compared" in said, "same settings" in said, "seed" in said) == (
        True,
        False,
        False,
    )
    assert cli("sessions", town, "--csv").table["changed"][0] == "settings unknown"


def test_an_input_that_is_now_refused_is_a_difference(town):
    session = run(town, only="networks").session
    edit(town.with_name("ties.csv"), f"{key(0)},{key(1)},household", key(0))
    found = verified(town, session)
    assert found["import town"][0] == "different"
    assert found["import town"][1].startswith("input: ties.csv has changed. Now it fails:")
    assert found["describe town"] == ("not run", "input: ties.csv has changed")


@pytest.fixture
def drift(monkeypatch):
    """Add a column to the table `degrees`, with the number that this list holds."""
    number, store = [1.0], steps.Job.table

    def table(self, name, frame):
        store(self, name, frame.with_columns(drift=number[0]) if name == "degrees" else frame)

    monkeypatch.setattr(steps.Job, "table", table)
    return number


def test_verify_bypasses_the_store_and_tells_rounding_from_a_difference(town, drift, monkeypatch):
    session = run(town, only="degrees").session
    drift[0] = 1 + 1e-9
    outcome, detail = verified(town, session)["describe town"]
    assert (outcome, "1e-06" in detail) == ("within tolerance", True)
    drift[0] = 1.001
    assert verified(town, session)["describe town"][1].startswith("cause unknown")
    edit(session / "session.json", '"python": "', '"python": "2.')
    assert verified(town, session)["describe town"][1].startswith('version: python was "2.3.')
    machine = verifying.this_machine() | {"vector_features": "other"}
    monkeypatch.setattr(verifying, "this_machine", lambda: machine)
    found = verified(town, session)
    assert found["describe town"][1].startswith("processor: vector features was")
    assert (found["describe town"][0], found["import town"][0]) == ("different", "identical")


def test_pitfall_5_a_back_end_that_cannot_repeat_itself_is_named(town, monkeypatch):
    def embed(indptr, *_, **__):
        return random.random((len(indptr) - 1, 4), np.float32)

    random = np.random.default_rng(0)
    monkeypatch.setattr("engine.embedding.methods.deepwalk", embed)
    edit(town, "num_walks = 20", 'num_walks = 20\nbackend = "gensim"')
    found = verified(town, run(town, until="embed").session)
    assert [(outcome, detail[:16]) for outcome, detail in found.values() if detail] == [
        ("different", "back end: gensim")
    ]


def test_a_result_that_is_computed_again_differently_leaves_the_old_session_its_own_table(town, drift, cli):
    workspace, first = Workspace(town.with_suffix(".tiescope")), run(town, only="degrees").session
    result = tiescope.open(town).plan().steps["describe town"].result
    record = result.record()
    record["files"]["large.npy"] = {"bytes": 1, "sha256": "cleaned away"}
    (result.folder / "result.json").write_text(json.dumps(record))
    edit(first / "steps.json", result.digest, workspace.recorded(result.key).digest)
    drift[0] = 2.0
    second = run(town, only="degrees").session
    assert cli("clean", town, "--yes").status == 0
    assert [tables_of(workspace, session)["degrees"]["drift"][0] for session in (first, second)] == [1, 2]


@pytest.mark.parametrize(
    ("new", "is_close"),
    [([1.0000001, None], True), ([1.00001, None], False), ([1.0, float("nan")], False), ([1.0], False)],
)
def test_closeness_is_of_values_and_a_gap_is_no_number(tmp_path, new, is_close):
    for name, values in (("old", [1.0, None]), ("new", new)):
        pl.DataFrame({"a": values}).write_parquet(tmp_path / f"{name}.parquet")
        (tmp_path / f"{name}.json").write_text(json.dumps({"a": values}))
    for suffix in (".parquet", ".json"):
        assert are_close(tmp_path / f"old{suffix}", tmp_path / f"new{suffix}") == is_close


def test_a_table_names_its_steps_settings_inputs_and_seed(finished, cli):
    study = tiescope.open(finished)
    digest = hashlib.sha256(finished.with_name("ties.csv").read_bytes()).hexdigest()
    origin = study.origin("embeddings")
    assert (origin.seed, origin.inputs) == (1, {"ties.csv": digest})
    assert [(source.step, source.gives_rows) for source in origin.steps] == [
        ("import town", False),
        ("embed DeepWalk 4 town", True),
    ]
    assert origin.steps[1].settings.items() >= {"settings.num_walks": 20, "seed": 1}.items()
    assert not [
        name for source in origin.steps for name in source.settings if name.startswith(("ties", "paths"))
    ]
    said = cli("origin", finished, "utility").out
    assert all(part in said for part in (digest, "survey.csv", "num_walks = 20", "computed in session 0001"))
    assert "000731" not in said
    assert ("scored.1." in said, "scored.7." in said, "more, which --json lists" in said) == (
        True,
        False,
        True,
    )

    edit(finished, "preset", "seed = 2\npreset")
    assert "not up to date" in cli("origin", finished, "embeddings").err
    assert study.origin("embeddings", session=1) == origin
    finished.with_name("ties.csv").unlink()
    assert json.loads(cli("origin", finished, "embeddings", "--session", "1", "--json").out)["seed"] == 1
    by_workspace = cli("origin", finished.with_suffix(".tiescope"), "embeddings", "--session", "last")
    assert digest in by_workspace.out
    assert 'did you mean "scores"' in cli("origin", finished, "score", "--session", "1").err


@pytest.mark.parametrize("format_", range(1, FORMAT + 1))
def test_a_workspace_of_each_format_opens_whole(tmp_path, format_):
    with zipfile.ZipFile(Path(__file__).with_name(f"format-{format_}.zip")) as archive:
        archive.extractall(tmp_path)
    workspace, expected = (
        Workspace(tmp_path / "study.tiescope"),
        json.loads((tmp_path / "rows.json").read_text()),
    )
    sessions = {session.name: tables_of(workspace, session) for session in workspace.past_sessions()}
    assert {
        number: {name: table.height for name, table in tables.items()} for number, tables in sessions.items()
    } == expected
    assert [tables["networks"]["persons"].item() for tables in sessions.values()] == [400, 400]
    assert [tables["embeddings"]["num_walks"].item() for tables in sessions.values()] == [21, 20]
    origin = tiescope.Study(tmp_path / "study.toml", must_run=False).origin("utility", session=1)
    assert sorted(origin.inputs) == ["persons.csv", "survey.csv", "ties.csv"]
    with workspace.held():
        assert workspace.is_held()


@pytest.mark.parametrize("marker", ['{"format": 2}', '{"form'])
def test_no_command_touches_a_workspace_of_a_newer_or_unknown_format(finished, cli, marker):
    workspace = finished.with_suffix(".tiescope")
    (workspace / "tiescope.json").write_text(marker)
    before = {path: path.stat().st_mtime_ns for path in workspace.rglob("*")}
    for command in (["run"], ["show"], ["clean", "--yes"], ["origin", "scores"]):
        ended = cli(command[0], finished, *command[1:])
        assert (ended.status, "format" in ended.err) == (2, True)
    with pytest.raises(InputError, match="format"):
        verify(tiescope.open(finished), workspace / "sessions" / "0001")
    assert {path: path.stat().st_mtime_ns for path in workspace.rglob("*")} == before
