"""Damage, a disk that fails and inputs that change: none gives a wrong table, loses work or quotes data."""

import errno
import json
import logging
import os
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from traceback import format_exception

import numpy as np
import polars as pl
import pytest
from town import edit, everything_under, key

import tiescope
from engine.errors import InputError
from sessions import store
from sessions.digests import digest_of_file
from sessions.failures import failure_of
from sessions.session import recorded_steps
from sessions.steps import Job
from sessions.store import Damaged, Workspace

ONLOOKERS = []


def _audit(event, arguments):
    if ONLOOKERS and event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        writes = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes and not (event == "os.mkdir" and Path(arguments[0]).is_dir()):
            ONLOOKERS[-1](event, str(arguments[0]))


sys.addaudithook(_audit)


@contextmanager
def on_each_write(onlooker):
    """Rights do not bind root, and filling a real disk is slow, so failures are made where Python writes."""
    ONLOOKERS.append(onlooker)
    try:
        yield
    finally:
        ONLOOKERS.pop()


def flip(path):
    """Change one bit, and leave the size and the time as they were."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def step_of(study, name):
    return tiescope.open(study).plan().steps[name]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("table-relations.parquet", flip),
        ("table-relations.parquet", Path.unlink),
        ("result.json", lambda path: path.write_text("[]")),
    ],
)
def test_a_damaged_table_is_never_shown_and_is_computed_again(finished, cli, damage, file):
    before = cli("show", finished, "relations", "--csv")
    damage(step_of(finished, "describe town").result.folder / file)
    assert "not up to date" in cli("show", finished, "relations", "--csv").err
    assert tiescope.open(finished).run(progress=False).computed == ["describe town"]
    assert cli("show", finished, "relations", "--csv") == before


def test_a_large_table_is_read_for_its_digest_once_and_again_when_it_changes(finished, monkeypatch):
    monkeypatch.setattr(store, "READ_EACH_TIME_BYTES", 0)
    monkeypatch.setattr("sessions.digests.SETTLED_AFTER_NS", -1)
    folder = step_of(finished, "describe town").result.folder
    with monkeypatch.context() as patch:
        patch.setattr("sessions.digests.digest_of_file", lambda *_: pytest.fail("it was read again"))
        assert step_of(finished, "describe town").result
    flip(folder / "table-relations.parquet")
    assert not step_of(finished, "describe town").result


def test_a_flipped_bit_in_a_large_file_feeds_no_step_and_is_not_read_for_show(finished, cli, monkeypatch):
    ties = step_of(finished, "import town").result.folder / "indices.npy"
    sound, relations = ties.read_bytes(), cli("show", finished, "relations", "--csv").table
    flip(ties)
    read = set()
    with monkeypatch.context() as patch:
        patch.setattr(store, "digest_of_file", lambda path, _: read.add(path.suffix) or digest_of_file(path))
        assert cli("run", finished).status == cli("show", finished, "utility").status == 0
    assert read <= {".json"}
    edit(finished, "leisure", "clubs")
    computed = tiescope.open(finished).run(progress=False).computed
    assert computed[:2] == ["import town", "describe town"]
    assert not [name for name in computed if name.startswith(("embed", "predict"))]
    assert ties.read_bytes() == sound
    assert cli("show", finished, "relations", "--csv").table["ties"].equals(relations["ties"])


def test_a_damaged_file_is_refused_outside_a_run_and_the_next_run_mends_it(finished):
    step = step_of(finished, "import town")
    flip(step.result.folder / "keys.parquet")
    with pytest.raises(Damaged, match="run the study"):
        step.output("keys.parquet").frame("keys.parquet")
    assert tiescope.open(finished).run(progress=False).computed == ["import town"]


def test_every_file_of_a_result_is_flushed_before_it_gets_its_name(town, monkeypatch):
    flushed, stored = set(), []

    def check(event, path):
        if event == "os.rename" and Path(path).parent.name == ".drafts":
            stored.append({file.stat().st_ino for file in Path(path).iterdir()} <= flushed)
            flushed.clear()

    monkeypatch.setattr(os, "fsync", lambda handle: flushed.add(os.fstat(handle).st_ino))
    with on_each_write(check):
        tiescope.open(town).run(only="read persons", progress=False)
    assert stored == [True, True]


def test_a_disk_that_fills_at_any_write_gives_a_clear_message_and_loses_nothing(town, cli, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    expected = None
    for room in count():
        workspace, writes = town.with_name(f"room-{room}"), count()

        def fill(event, path, room=room, writes=writes):
            if event in ("open", "os.mkdir") and "room-" in path and next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

        with on_each_write(fill):
            ended = cli("run", town, "--only", "read survey", "--workspace", workspace)
        was_stored = bool(list(workspace.glob("results/*/result.json")))
        study = tiescope.open(town, workspace)
        assert study.run(only="read survey", progress=False).computed == (
            [] if was_stored else ["read survey"]
        )
        digest = study.plan().steps["read survey"].result.digest
        assert digest == (expected := expected or digest)
        if ended.status == 0:
            break
        assert "free some disk space" in ended.err
    assert room > 15


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of files")
def test_a_write_that_polars_or_numpy_cannot_finish_is_told_as_a_full_disk(tmp_path):
    import resource

    job, numbers = Job(tmp_path, 1, print), np.random.default_rng(0).random(1 << 19)
    writes = [
        lambda: job.save("a.parquet", pl.DataFrame({"a": numbers})),
        lambda: pl.LazyFrame({"a": numbers}).sink_parquet(tmp_path / "b.parquet"),
        lambda: np.save(tmp_path / "c.npy", numbers),
        lambda: job.array("d.npy", np.float64, numbers.shape),
    ]
    usual, fixes = resource.getrlimit(resource.RLIMIT_FSIZE), []
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 21, usual[1]))
    try:
        for write in writes:
            try:
                write()
            except Exception as error:
                fixes.append(failure_of(error).fix[:20])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert fixes == ["free some disk space"] * 4
    assert job.array("e.npy", np.int8, (3, 2)).tolist() == [[0, 0]] * 3


def test_a_read_only_workspace_is_shown_and_a_run_is_refused(finished, cli):
    def refuse(event, path):
        if ".tiescope" in path:
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    with on_each_write(refuse):
        assert cli("show", finished, "networks", "--csv").table["persons"].item() == 400
        assert cli("origin", finished, "networks").status == cli("clean", finished).status == 0
        ended = cli("run", finished)
    assert ended.status == 2
    assert "cannot be written: Read-only file system" in ended.err


@pytest.mark.parametrize("name", ["lease", "results"])
def test_a_folder_with_the_users_own_files_is_not_taken_for_a_workspace(town, cli, name):
    (own := town.with_name(name) / "inputs.json").parent.mkdir()
    own.write_text("mine")
    ended = cli("run", town, "--only", "read survey", "--workspace", town.parent)
    assert (ended.status, f'a folder "{name}" of its own' in ended.err) == (2, True)
    assert everything_under(own.parent) == b"mine"


def test_a_run_goes_on_when_its_progress_can_no_longer_be_printed(town, cli):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "tiescope", "run", town, "--only", "read persons"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=writing, check=False)
    os.close(writing)
    assert cli("sessions", town, "--csv").table["state"].to_list() == ["done"]


def test_a_session_cut_short_loses_no_result_and_keeps_its_tables(finished, cli):
    workspace = Workspace(finished.with_suffix(".tiescope"))
    session = workspace.newest_session()
    for path in (*session.glob("journal-*"), session / "session.json", workspace.results / "inputs.json"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] if path.exists() else b"[")
    (session / "finished.jsonl").write_text('{"name": "read su')
    assert tiescope.open(finished).run(progress=False).computed == []
    assert all(step.result for step in recorded_steps(workspace, session))


@pytest.mark.parametrize("after", ["read survey", "import town"])
def test_an_input_that_changes_before_or_after_its_step_is_named(town, cli, after):
    def listener(event):
        if event["event"] == "step_done" and event["step"] == after:
            edit(town.with_name("ties.csv"), "street", "avenue")

    with pytest.raises(InputError, match=r"ties\.csv changed during the run"):
        tiescope.Study(town, watcher=lambda: nullcontext(listener)).run(only="relations")
    assert "ties.csv changed during the run." in cli("replay", town).out
    assert os.fsencode(town.parent) not in everything_under(town.with_suffix(".tiescope") / "sessions")
    study = tiescope.open(town)
    assert "relations" not in study.tables()
    assert "read survey" not in study.run(only="relations", progress=False).computed
    assert "avenue" in set(study.table("relations")["relation"])


def test_an_input_that_is_only_touched_between_steps_stops_nothing(town):
    def listener(event):
        if event["event"] == "step_done":
            os.utime(town.with_name("ties.csv"), (1e9, 1e9))

    assert (
        "import town"
        in tiescope.Study(town, watcher=lambda: nullcontext(listener)).run(only="layers").computed
    )


def test_a_moved_project_computes_nothing_and_its_sessions_name_no_path(finished, tmp_path, monkeypatch):
    moved = finished.parent.rename(tmp_path / "elsewhere")
    monkeypatch.chdir(moved)
    session = tiescope.Study(Path("study.toml")).run().session
    assert tiescope.open(moved).run(progress=False).computed == []
    inputs = [json.loads(path.read_text()) for path in moved.glob("*/sessions/*/inputs.json")]
    assert inputs == [inputs[0]] * 3
    assert sorted(inputs[0]) == ["persons.csv", "survey.csv", "ties.csv"]
    record = json.loads((session / "session.json").read_text())
    assert record["versions"]["polars"] == pl.__version__
    assert {"system", "processor", "model", "vector_features", "cores"} == set(record["machine"])
    assert os.fsencode(tmp_path.parent) not in everything_under(moved / "study.tiescope")


def test_pitfall_15_a_row_cut_short_is_named_by_its_place(town, cli):
    rows = town.with_name("ties.csv").read_text().splitlines()
    town.with_name("ties.csv").write_text("\n".join([*rows[:6], key(904), *rows[6:]]))
    ended, sessions = cli("run", town), everything_under(town.with_suffix(".tiescope") / "sessions")
    assert ended.status == 2
    assert all(part in ended.err for part in ("ties.csv", "row 7", '"target"'))
    assert b"731904" not in (ended.out + ended.err).encode() + sessions
    assert b"row 7" in sessions
    assert os.fsencode(town.parent) not in sessions


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("place", ["sessions.stages.people._store", "sessions.planning.plan_people"])
@pytest.mark.parametrize(
    "error", [ValueError(key(904)), OSError(2, key(904)), pl.exceptions.PanicException(key(904))]
)
def test_pitfall_15_no_unforeseen_error_is_quoted(town, cli, monkeypatch, place, error):
    monkeypatch.setattr(place, raising(error))
    ended = cli("run", town, "--only", "read survey")
    assert (ended.status, "Fix:" in ended.err) == (1, True)
    assert b"731904" not in ended.err.encode() + everything_under(town.with_suffix(".tiescope"))


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (None, "ModuleNotFoundError"),
        ("import its_missing_part", "ModuleNotFoundError"),
        ("raise OSError(22, 'Error loading c10.dll')", "OSError"),
        ("raise ValueError('libomp.dylib could not be loaded')", "ValueError"),
    ],
)
def test_a_library_that_cannot_load_is_named(town, cli, monkeypatch, tmp_path, source, kind):
    if source:
        (tmp_path / "brittle.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sessions.stages.people._store", lambda *_: __import__("brittle"))
    ended = cli("run", town, "--only", "read survey")
    assert ended.status == 1
    assert f"The library brittle cannot be loaded ({kind})" in ended.err
    assert "Check the installation" in ended.err
    assert "a fault in tiescope" in failure_of(ImportError(name="engine.gone")).fix


@pytest.mark.filterwarnings("always")
def test_pitfall_15_nor_is_a_warning_or_an_error_in_a_thread_or_finaliser(town, cli, monkeypatch):
    def be_noisy(*_):
        warnings.warn(key(904), stacklevel=1)
        (thread := threading.Thread(target=raising(KeyError(key(904))))).start()
        thread.join()
        type("Doomed", (), {"__del__": raising(KeyError(key(904)))})()

    monkeypatch.setattr("sessions.stages.people._store", be_noisy)
    said = cli("run", town, "--only", "read survey").err
    assert (said.count("warning: "), "731904" in said) == (3, False)


def test_pitfall_15_nor_what_a_library_logs(town, cli, monkeypatch):
    def log(*_):
        logging.getLogger("some.library").warning("cannot parse %s", key(904))
        logging.getLogger("tiescope").warning("Note: a doubt")

    monkeypatch.setattr(logging.root, "handlers", [])  # as outside pytest
    monkeypatch.setattr("sessions.stages.people._store", log)
    said = cli("run", town, "--only", "read survey").err
    assert ("warning: a log message at" in said, "Note: a doubt" in said, "731904" in said) == (
        True,
        True,
        False,
    )


def test_pitfall_15_nor_an_error_that_a_changed_input_caused(town, monkeypatch):
    def change_and_fail(*_):
        edit(town.with_name("survey.csv"), ",no,", ",yes,")
        raise KeyError(key(904))

    monkeypatch.setattr("sessions.stages.people._store", change_and_fail)
    with pytest.raises(InputError, match="changed during the run") as raised:
        tiescope.open(town).run(progress=False)
    assert "731904" not in "".join(format_exception(raised.value))
