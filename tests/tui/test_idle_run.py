"""A run with nothing to do answers from a record, and only while a full run would do just the same."""

import json
import os
import shutil

import numpy as np
import pytest
from scipy import sparse
from town import edit, everything_under, in_new_process, key, read_events

import tiescope
from sessions import digests, settled
from sessions.store import Workspace
from sessions.study import Study

TIES = "source,target\na,b\nb,c\n"
CBS_TIES = "RINPERSOONS;RINPERSOON;RINPERSOONSRELATIE;RINPERSOONRELATIE;RELATIE\nR;1;R;2;301\n"


@pytest.fixture
def run(cli, monkeypatch):
    """Run as a fresh process would. The result says whether it `planned`, and what it `computed`."""
    monkeypatch.setattr("tui.run_summary._has_computed", lambda: False)
    runs, full_run = [], Study.run

    def watched(*arguments, **options):
        runs.append(None)
        runs[-1] = full_run(*arguments, **options)
        return runs[-1]

    def run(*arguments):
        runs.clear()
        ended = cli("run", *arguments)
        ended.planned, ended.computed = bool(runs), runs[0].computed if any(runs) else []
        return ended

    monkeypatch.setattr(Study, "run", watched)
    return run


def settle(run, study):
    first, second = run(study), run(study)
    assert (first.status, second.status, first.planned, second.planned) == (0, 0, True, False), first.err
    assert second.out == first.out
    return study


@pytest.fixture
def idle(run, finished):
    return settle(run, finished)


def workspace_of(study):
    return Workspace(study.with_suffix(".tiescope"))


def stored(study, name):
    return next(workspace_of(study).results.glob(f"*/{name}"))


def flip_a_byte(path):
    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "study.toml"


def test_it_prints_and_records_what_a_full_run_does(run, finished):
    full, short = run(finished, "--jobs", 1), run(finished, "--jobs", 1)
    assert (full.planned, short.planned) == (True, False)
    assert (short.out, short.err) == (full.out, full.err)
    assert "up to date" in short.err
    sessions = workspace_of(finished).past_sessions()
    assert [session.name for session in sessions] == ["0003", "0002", "0001"]

    def recorded(session):
        record = json.loads((session / "session.json").read_text()) | {"began": None}
        files = {path.name: path.read_bytes() for path in session.iterdir()}
        files = {name: text for name, text in files.items() if not name.startswith(("journal", "session"))}
        return record, files, [event | {"time": None} for event in read_events(session)]

    assert recorded(sessions[0]) == recorded(sessions[1])
    record = (workspace_of(finished).results / settled.SETTLED).read_bytes()
    for text in (record, everything_under(sessions[0])):
        assert key(0)[:6].encode() not in text
        assert finished.parents[1].name.encode() not in text


def test_it_loads_no_heavy_library(finished):
    script = (
        "import atexit, sys, tiescope\n"
        "heavy = {'numpy', 'polars', 'pydantic', 'typer'}\n"
        "atexit.register(lambda: print(sorted(heavy & set(sys.modules))))\n"
        "tiescope.main()"
    )
    first, second = (in_new_process("-c", script, "run", finished) for _ in range(2))
    assert "polars" in first.out.splitlines()[-1]
    assert second.out.splitlines() == [*first.out.splitlines()[:-1], "[]"]


def test_a_change_of_the_study_or_of_an_input_is_seen(run, idle):
    edit(idle, 'preset = "quick"\n\n', '\npreset = "quick"\n')
    assert run(idle).planned
    assert not run(idle).planned
    survey, before = idle.with_name("survey.csv"), idle.with_name("survey.csv").stat()
    edit(survey, "id,vote,", "id,veto,")
    os.utime(survey, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert 'no column "vote"' in run(idle).err
    survey.unlink()
    assert "there is no file" in run(idle).err


def test_a_large_input_that_may_have_changed_is_left_to_the_run(run, idle, monkeypatch):
    monkeypatch.setattr(digests, "LARGE_BYTES", 100)
    idle.with_name("ties.csv").touch()
    assert run(idle).planned


@pytest.mark.parametrize(
    ("network", "files", "later"),
    [
        (
            'ties = "ties/*/*.csv"',
            {"ties/a/1.csv": TIES, "ties/b/note": ""},
            {"ties/b/2.csv": TIES + "c,d\n"},
        ),
        (
            'layout = "cbs"\nties = "."',
            {"FAMILIENETWERKTAB/FAMILIENETWERK2021TABV1.csv": CBS_TIES},
            {"FAMILIENETWERKTAB/FAMILIENETWERK2021TABV2.csv": CBS_TIES + "R;2;R;3;301\n"},
        ),
        (
            'layout = "popnet"\nties = "."',
            {"nodes.csv": "label\na\nb\n", "layers.csv": "layer,label,binary\n1,kin,1\n"},
            {"layers.csv": "layer,label,binary\n1,job,1\n"},
        ),
    ],
)
def test_a_file_that_a_pattern_or_a_folder_newly_stands_for_is_seen(run, tmp_path, network, files, later):
    if "popnet" in network:
        sparse.save_npz(tmp_path / "edges.npz", sparse.csr_array(np.array([[0, 1], [1, 0]], np.uint64)))
    study = settle(run, write(tmp_path, files | {"study.toml": f"[networks.n]\n{network}\n"}))
    write(tmp_path, later)
    assert run(study).computed


def test_an_input_that_it_cannot_follow_leaves_no_record(run, finished, monkeypatch):
    monkeypatch.setattr(settled, "PATH_KEYS", ("file",))
    assert [run(finished).planned for _ in range(2)] == [True, True]


def evict(path):
    workspace = Workspace(path.parents[2])
    with workspace.held():
        workspace.evict(workspace.find(path.parent.name), [path.name])


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("table-degrees.parquet", flip_a_byte),
        ("table-degrees.parquet", lambda path: shutil.rmtree(path.parent)),
        ("strength.npy", lambda path: path.unlink()),
        ("strength.npy", lambda path: path.write_bytes(path.read_bytes()[:-8])),
        ("strength.npy", evict),
    ],
)
def test_a_result_that_is_damaged_gone_or_evicted_is_computed_again(run, idle, name, harm):
    harm(stored(idle, name))
    assert run(idle).computed
    assert not run(idle).planned


def test_a_damaged_record_is_not_printed(run, idle):
    record, summary = workspace_of(idle).results / settled.SETTLED, run(idle).out
    for text in (
        record.read_text().replace("chess", "darts"),
        record.read_text()[:-9],
        "[]",
        '{"record": 1}',
    ):
        record.write_text(text)
        ended = run(idle)
        assert (ended.planned, ended.out) == (True, summary)


def test_a_checkpoint_is_still_removed(run, idle):
    (unwanted := workspace_of(idle).checkpoints / ("0" * 32)).mkdir(parents=True)
    assert run(idle).planned
    assert not unwanted.exists()


def test_other_versions_and_edited_source_are_seen(run, finished, tmp_path, monkeypatch):
    write(site := tmp_path / "site", {"drawing/__init__.py": "", "drawing/bars/wide.py": "WIDTH = 1\n"})
    (site / "drawing-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(site)
    assert {"engine", "sessions", "tui"} < set(settled.PLANNING_PACKAGES)
    monkeypatch.setattr(settled, "PLANNING_PACKAGES", ("drawing",))
    settle(run, finished)
    (site / "drawing-1.0.dist-info").rename(site / "drawing-1.1.dist-info")
    settle(run, finished)
    edit(site / "drawing/bars/wide.py", "1", "2")
    settle(run, finished)


def test_source_that_is_edited_during_a_run_is_seen(run, finished, monkeypatch):
    code, full_run = ["loaded"], Study.run
    monkeypatch.setattr(settled, "code_in_use", lambda: code[-1])
    monkeypatch.setattr(
        Study, "run", lambda *given, **more: code.append("edited") or full_run(*given, **more)
    )
    assert [run(finished).planned for _ in range(3)] == [True, True, False]


def test_a_study_that_is_edited_during_a_run_is_checked_by_the_next(run, finished, monkeypatch):
    full_run, edited = Study.run, finished.read_text() + "# a remark\n"
    monkeypatch.setattr(
        Study, "run", lambda *given, **more: (full_run(*given, **more), finished.write_text(edited))[0]
    )
    assert [run(finished).planned for _ in range(3)] == [True, True, False]


def test_each_kind_of_terminal_gets_its_own_summary(run, idle, monkeypatch):
    for name in ("NO_COLOR", "COLORTERM", "COLUMNS", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    summaries = [run(idle).out]
    for change in (
        lambda: monkeypatch.setattr("tui.draw.look.REDIRECTED_WIDTH", 70),
        lambda: [monkeypatch.setenv(*pair) for pair in (("FORCE_COLOR", "1"), ("TERM", "xterm"))],
        lambda: monkeypatch.setenv("NO_COLOR", "1"),
        lambda: monkeypatch.setattr("rich.console.Console.encoding", "cp1252"),
    ):
        change()
        first, second = run(idle), run(idle)
        assert (first.planned, second.planned, second.out) == (True, False, first.out)
        summaries.append(first.out)
    assert len(set(summaries)) == len(summaries)
    monkeypatch.delenv("NO_COLOR")
    settle(run, idle)
    monkeypatch.setenv("TERM", "xterm-256color")
    assert run(idle).planned


def test_options_are_heeded(run, idle, tmp_path):
    assert run(idle, "--until", "network").planned
    assert run(idle, "--only", "nothing").status == 2
    assert run(idle, "--jobs", 0).status == 2
    assert run(idle, "--workspace", tmp_path / "other", "--until", "network").computed
    assert not run(idle.parent, "--keep-going").planned


def test_an_unfinished_study_leaves_no_record(run, finished):
    shutil.rmtree(stored(finished, "table-utility.parquet").parent)
    found = settled.find(finished)
    settled.remember(tiescope.open(finished).plan(), finished, found, "conditions", "half a summary")
    assert not (workspace_of(finished).results / settled.SETTLED).exists()


def test_a_busy_or_read_only_workspace_is_refused(run, idle, monkeypatch):
    def read_only(*_):
        raise PermissionError(13, "Permission denied")

    sessions = workspace_of(idle).past_sessions()
    with workspace_of(idle).held():
        busy = run(idle)
    monkeypatch.setattr("pathlib.Path.rename", read_only)
    for ended, words in ((busy, "is busy"), (run(idle), "cannot be written")):
        assert (ended.status, ended.out, words in ended.err) == (2, "", True)
    assert workspace_of(idle).past_sessions() == sessions


@pytest.mark.parametrize(
    ("words", "opened"),
    [
        ("", (None, None, None, None, "light")),
        ("open s --jobs 2 --workspace=w --glyphs ascii", ("s", "w", 2, "ascii", "light")),
        ("open --theme dark s", ("s", None, None, None, "dark")),
        *((f"open {slip}", None) for slip in ("", "s t", "s --jobs x", "s --job 2", "s --glyphs x", "s -h")),
    ],
)
def test_the_workbench_opens_without_typer_unless_there_is_a_slip(cli, monkeypatch, words, opened):
    launched = []

    def launch(study, workspace, jobs, *, glyphs, colours, theme):
        launched.append((study and str(study), workspace and str(workspace), jobs, glyphs, theme))
        raise SystemExit(0)

    monkeypatch.setenv("TIESCOPE_THEME", "light")
    monkeypatch.setattr("tui.shortcuts.has_terminal", lambda: True)
    monkeypatch.setattr("tui.shortcuts.launch", launch)
    ended = cli(*words.split())
    assert launched == ([opened] if opened else [])
    assert opened or "Usage:" in ended.out + ended.err
