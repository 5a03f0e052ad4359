"""What the tests of clusters share: a small grid, and faults planted in the processes that compute."""

import json
import os
from contextlib import nullcontext

from town import edit, write_town

import tiescope

PLANTED = """
import os, signal, sys, time, traceback

def in_task(name):
    return any(frame.f_code.co_name == name for frame, _ in traceback.walk_stack(sys._getframe()))

def has_saved(path):
    return ".checkpoints" in path and os.path.exists(os.path.join(path, "state.json"))

def is_first(name="struck"):
    try:
        os.mkdir(os.path.join(os.path.dirname(__file__), name))
    except FileExistsError:
        return False
    return True

def on_open(path):
{fault}

if "serve-steps" in sys.orig_argv:
    sys.addaudithook(lambda event, given: on_open(str(given[0])) if event == "open" else None)
"""


def write_grid(folder):
    folder.mkdir(parents=True, exist_ok=True)
    edit(
        study := write_town(folder),
        "num_walks = 20\n",
        "num_walks = [2, 5, 10, 20]\n[limits]\nspare_gb = 0\n",
    )
    return study


def plant(folder, monkeypatch, *fault):
    """Have each process that computes for a worker run these lines whenever it opens a file `path`."""
    (planted := folder / "planted").mkdir()
    lines = "\n".join(f"    {line}" for line in fault)
    (planted / "sitecustomize.py").write_text(PLANTED.format(fault=lines))
    monkeypatch.setenv("PYTHONPATH", str(planted), prepend=os.pathsep if os.getenv("PYTHONPATH") else None)


def watched(study, listen):
    return tiescope.Study(study, watcher=lambda: nullcontext(listen))


def events_of(session, writers="*"):
    journals = session.glob(f"journal-{writers}.jsonl")
    return [json.loads(line) for path in journals for line in path.read_bytes().splitlines()]


def assert_same_tables(study, other):
    first, second = tiescope.open(study), tiescope.open(other)
    assert first.tables() == second.tables()
    assert "utility" in first.tables()
    for name in first.tables():
        assert first.table(name).equals(second.table(name)), name
