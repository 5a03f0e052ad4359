"""A first run says that it compiles, and leaves that out of the time left."""

from collections import Counter

from engine.compiling import announced
from sessions.following import RunState
from sessions.history.reading import JournalReader, journals_in
from sessions.journal import Journal
from tui import progress
from tui.app import bars
from tui.draw.look import UNICODE

EVENTS = [
    {"time": 100, "event": "step_began"},
    {"time": 101, "event": "progress", "done": 0, "total": 100, "measures": {}},
    {"time": 102, "event": "compiling"},
    {"time": 132, "event": "compiled", "seconds": 30},
    {"time": 141, "event": "progress", "done": 20, "total": 100, "measures": {}},
]


def run_after(events):
    run = RunState(state="running")
    for event in events:
        run.take({"step": "embed", **event})
    return run


def test_the_time_left_goes_by_the_seconds_of_work():
    assert run_after(EVENTS).activity.ends == 141 + 40
    progress_last = sorted(EVENTS, key=lambda event: event["event"] == "progress")  # as a replay takes them
    assert run_after(progress_last).activity.ends == 141 + 40


def test_the_workbench_says_so_while_it_compiles():
    lines = [bars.progress(run_after(EVENTS[:count]), Counter(), UNICODE, 80).plain for count in (2, 3, 4)]
    assert ["compiling, once" in line for line in lines] == [False, True, False]


def test_a_command_says_so_once_and_gives_the_seconds(monkeypatch, capsys):
    clock = iter([0, 0, 20, 40, 40, 80])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    display = progress.Display()
    display.begin("embed", "embed")
    display.report("embed", 0, 100)
    for seconds in (18, 12):
        display.compiling("embed")
        display.compiled("embed", seconds)
    display.report("embed", 20, 100)
    display.end("embed")
    assert capsys.readouterr().err.splitlines() == [
        "embed: compiling, once",
        "embed: 20%, about 40 s left",
        "embed: done in 80 s, of which 30 s compiling",
    ]


def test_the_journal_records_the_compilations_of_a_step(tmp_path):
    with Journal(tmp_path).compiling_in("embed"), announced():
        pass
    with announced():
        pass
    began, ended = JournalReader(*journals_in(tmp_path)).new_events()
    assert (began["event"], ended["event"], ended["step"]) == ("compiling", "compiled", "embed")
    assert 0 <= ended["seconds"] < 60
