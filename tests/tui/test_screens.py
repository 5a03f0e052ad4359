"""Every pane and state, from recorded tables and a fixed clock.

After a change that is meant, run record.py, and look at what has changed in the snapshots.
"""

import json
import os
import re
import time
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from rich.color import ColorType
from sitting import asynchronous, sitting
from textual import events

from sessions.failures import Failure
from sessions.following import RunState
from sessions.session import recorded_steps
from sessions.status import Status, StepStatus
from sessions.store import Workspace
from sessions.tables import Tables
from tui.app import player
from tui.app.desk import Desk
from tui.app.panes import PANES
from tui.app.worker import Ended

HERE = Path(__file__).parent
SIZES = [(120, 36), (80, 24)]
EMBED, PREDICT = "embed DeepWalk 8 register", "predict vote: embeddings, xgb, DeepWalk 8 register"


class Recording(Desk):
    """A study that stands still."""

    def __init__(self, status, run, workspace=None):
        super().__init__(Path("demo/study.toml"), workspace and workspace.folder)
        self._answer, self._run = status, run
        self.look_again()

    def look_again(self):
        self._answers = [self._answer]

    def follow(self):
        return self._run

    def status(self, run):
        return self._answers.pop() if self._answers else None


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The demo's workspace after two runs, with neither the study file nor an input."""
    folder = tmp_path_factory.mktemp("recorded") / "demo" / "study.tiescope"
    with zipfile.ZipFile(HERE / "recorded.zip") as archive:
        archive.extractall(folder)
    return Workspace(folder)


@pytest.fixture(scope="module")
def recorded(workspace):
    return recorded_steps(workspace, workspace.sessions / "0001")


@pytest.fixture(autouse=True)
def _fixed_clock(monkeypatch):
    monkeypatch.setattr(time, "localtime", time.gmtime)
    monkeypatch.setattr(player, "time", SimpleNamespace(monotonic=lambda: 0))


def desk(recorded, before=None, journal=(), state="done", cause=None, workspace=None):
    """Return the study as it stood just before the step `before`, and a run with these events."""
    names = [step.name for step in recorded]
    steps = {}
    for number, step in enumerate(recorded):
        done = before is None or number < names.index(before)
        needs = names[number - 1 : number]
        result, why = (step.result, None) if done else (None, cause)
        steps[step.name] = StepStatus(
            step.name, step.stage, step.tables, step.labels, result, "key", why, needs
        )
    run = RunState(Path("0007") if state != "none" else None, memory=(6.1e9, 16e9))
    for second, event in enumerate(journal):
        run.take({"time": 52_000 + 30 * second, "step": before, "key": "key", **event})
    status = Status(steps, Tables(steps.values(), partial=True), [Tables(recorded)])
    return Recording(
        status, replace(run, state=state, now=run.last_word + (120 if state == "silent" else 0)), workspace
    )


def working(**measures):
    yield {"event": "step_began"}
    for done in range(1, 13):
        values = {name: value(done) for name, value in measures.items()}
        yield {"event": "progress", "done": done, "total": 20, "measures": values}


def assert_snapshot(name, size, screens):
    path, text = HERE / "snapshots" / f"{name}-{size[0]}x{size[1]}.txt", "\n".join(screens)
    if os.getenv("UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8", newline="\n")
    assert "unforeseen" not in text
    assert text == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("size", SIZES)
@asynchronous
async def test_every_view_of_every_pane(recorded, size):
    async with sitting(desk(recorded), size) as seat:
        screens = []
        for number in range(1, len(PANES) + 1):
            screens.append(await seat.press(str(number)))
            screens += [await seat.press("v") for _ in range(len(seat.app.bench.pane.content.views) - 1)]
    assert_snapshot("panes", size, screens)


FAILED = {
    "event": "step_failed",
    "problem": "The memory ran out.",
    "fix": "ask for more.",
    "trace": ["at a.py:1"],
}
LOSS = {"loss": lambda done: 1 + 3 / done}
STATES = {
    "waiting": ("4", {"before": "read survey", "state": "none"}, "Not run yet"),
    "training": (
        "2",
        {"before": EMBED, "journal": list(working(**LOSS)), "state": "running"},
        "60%, about 4 min left",
    ),
    "tuning": (
        "3",
        {"before": PREDICT, "journal": list(working(best=lambda done: 0.7 - 0.1 / done)), "state": "running"},
        "best inner",
    ),
    "consensus": (
        "8",
        {
            "before": "communities online, count",
            "journal": list(working(round=lambda _: 2)),
            "state": "running",
        },
        "round 2",
    ),
    "stale": (
        "5",
        {"before": EMBED, "cause": "num_walks changed from 40 to 80"},
        "Out of date: num_walks changed",
    ),
    "failed": ("3", {"before": EMBED, "journal": [FAILED], "state": "failed"}, "Fix: ask for more."),
    "silent": (
        "2",
        {"before": EMBED, "journal": list(working(**LOSS)), "state": "silent"},
        "No word from the worker for 2 min",
    ),
    "stopped": ("3", {"before": PREDICT, "journal": list(working()), "state": "stopped"}, "Stopped in"),
    "lost": ("3", {"before": PREDICT, "journal": list(working()), "state": "lost"}, "ended without a word"),
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("state", STATES)
@asynchronous
async def test_every_state(recorded, state, size):
    key, moment, words = STATES[state]
    async with sitting(desk(recorded, **moment), size) as seat:
        screen = await seat.press(key)
        for other in "1234567890":
            assert "unforeseen" not in await seat.press(other)
    assert words in screen
    assert_snapshot(state, size, [screen])


@asynchronous
async def test_a_study_that_cannot_be_read_and_a_terminal_that_is_too_small():
    async with sitting(Recording(Failure("A key is wrong.", "mend it."), RunState()), (80, 24)) as seat:
        screens = [seat.text]
        await seat.pilot.resize_terminal(60, 20)
        await seat.settle()
        assert_snapshot("unreadable", (80, 24), [*screens, seat.text])


@pytest.mark.parametrize("size", SIZES)
@asynchronous
async def test_exploring(recorded, size):
    tables = Tables(recorded)
    order = [
        name
        for name in tables.about("importance", dine=True, feature_set=tables["selected"]["feature_set"][0])[
            "feature"
        ]
        if name.startswith("dimension")
    ]
    place = tables["regions"].row(7, named=True)
    async with sitting(desk(recorded), size) as seat:
        screens = [await seat.press("4", "down", "enter")]
        assert "[5 Utility]" in seat.text
        assert f"◄ {order[1]}, 2 of 8 ►" in seat.text
        assert f"◄ {order[2]}, 3 of 8 ►" in await seat.press("right")
        assert f"◄ {order[0]}, 1 of 8 ►" in await seat.press("left", "left")
        await seat.press("slash")
        screens.append(await seat.type("univ"))
        assert "university: " in seat.text
        screens.append(await seat.press("b", "t"))
        screens.append(await seat.press("3", "down", "enter"))
        assert "vote, macro AUC; covariates: XGBoost" in seat.text
        screens.append(await seat.press("8", "v", "down", "down", "enter"))
        assert "register Count" in seat.text
        assert "online Count" in seat.text
        await seat.press("slash")
        screens.append(await seat.type(place["name"].upper()))
        assert f"{place['name']} ({place['region']})" in seat.text
        assert "scatter" in await seat.press("7", "right", "enter")
        assert "◄ sci, 2 of 3 ►" in seat.text
        screens.append(await seat.press("y"))
        assert "tiescope show demo/study.toml similarity_scatter --weighting sci" in seat.text.replace(
            "\\", "/"
        )
        await seat.press("enter", "1", "f")
        assert re.search(r"Network · layers 1/\d+ · online", await seat.type("online"))
        screens += [
            await seat.press(*keys) for keys in (["question_mark"], ["q", "i"], ["q", "colon"], ["tab", "z"])
        ]
    assert_snapshot("exploring", size, screens)


@asynchronous
async def test_pitfall_14_every_dialog_is_left_without_esc_and_help_is_always_offered(recorded):
    async with sitting(desk(recorded, PREDICT, list(working()), "running"), (80, 24)) as seat:
        start = await seat.press("1")
        assert start.splitlines()[-1].endswith("? help  q quit")
        for opening, leaving in zip("?liyx:foaw/", ["enter"] * 4 + ["n"] + ["tab"] * 6, strict=True):
            await seat.press(opening)
            assert any(f"{leaving} {verb}" in seat.text for verb in ("close", "no", "cancel"))
            assert seat.app.screen is not seat.app.bench
            assert await seat.press(leaving) == start
        assert "Steps" in await seat.press("s")
        assert await seat.press("s") == start


@pytest.mark.parametrize("glyphs", ["ascii", "cp437"])
@asynchronous
async def test_an_old_terminal_gets_only_glyphs_that_it_has(recorded, workspace, glyphs):
    async with sitting(desk(recorded, workspace=workspace), glyphs=glyphs, colours="16") as seat:
        for key in [*"12v3456vv7vvvv8v?q:", "tab", "f", "tab", *"09cjcb", "enter", *"g..."]:
            text = await seat.press(key)
            assert text.encode(glyphs, "ignore").decode(glyphs) == text
            assert text.count("?") <= 2  # the help key; never a glyph without a stand-in
            colours = [
                c
                for strip in seat.strips
                for s in strip
                if s.style
                for c in (s.style.color, s.style.bgcolor)
                if c
            ]
            assert {colour.type for colour in colours} <= {ColorType.DEFAULT, ColorType.STANDARD}


@asynchronous
async def test_the_palette_changes_theme_and_colours(recorded):
    def colours(seat):
        return {
            s.style.color.name.lower() for strip in seat.strips for s in strip if s.style and s.style.color
        }

    async with sitting(desk(recorded)) as seat:
        await seat.press("5")
        assert "#e69f00" in colours(seat)
        for command, expected in (("colours 256", "color(178)"), ("theme light", "#b36b00")):
            await seat.press("colon")
            await seat.type(command)
            assert expected in colours(seat)
        await seat.press("colon")
        await seat.type("colours none")
        assert colours(seat) == set()
        assert "> 506 university" in seat.text or "> 504 vocational" in seat.text


@asynchronous
async def test_the_start_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text("")
    async with sitting(None, (80, 24)) as seat:
        assert_snapshot("start", (80, 24), [seat.text])
        await seat.pilot.press("n")
        await seat.until("Files")


@asynchronous
async def test_keys_that_arrive_together_keep_their_order(recorded):
    place = Tables(recorded)["regions"]["name"][20]
    async with sitting(desk(recorded)) as seat:
        await seat.press("6")
        for key, character in [("slash", "/"), *zip(place, place, strict=True), ("enter", None), ("z", "z")]:
            seat.app.post_message(events.Key(key, character))
        await seat.until(f"{place} (GM")
        assert seat.app.bench.zoomed


@asynchronous
async def test_an_old_result_is_marked_while_its_successor_is_computed(recorded):
    running = desk(recorded, EMBED, list(working(**LOSS)), "running", "seed changed from 1 to 2")
    async with sitting(running) as seat:
        text = await seat.press("5")
    assert "Below is the earlier result" in text
    assert "~ out of date" in text


@pytest.mark.parametrize("size", SIZES)
@asynchronous
async def test_sessions_compared_and_replayed(recorded, workspace, size):
    async with sitting(desk(recorded, workspace=workspace), size) as seat:
        screens = [await seat.press("9"), await seat.press("down", "c", "up", "c")]
        assert "Sessions 0001 and 0002 differ in settings" in seat.text
        await seat.press("b", "down", "enter", "slash")
        screens.append(await seat.type(PREDICT))
        assert "replay · read-only" in seat.text
        screens.append(await seat.press("3"))
        assert f"► {PREDICT}" in seat.text
        screens.append(await seat.press("9", "G"))
        assert "at end" in seat.text
    assert_snapshot("sessions", size, screens)


class Exported:
    """Stands for the command's process."""

    def __init__(self, rows):
        self._ended = Ended(0, json.dumps(rows), "")

    def ended(self):
        return self._ended


@pytest.mark.parametrize("size", SIZES)
@asynchronous
async def test_an_export_checked(recorded, size):
    answers = [
        ("layers", "passes", 6, 0, ["Each row rests on at least 10 persons."]),
        ("scores", "review", 60, 0, ["A model's scores are for the checker to judge."]),
        ("utility", "partly hidden", 30, 2, ["1 row rests on under 10 persons.", "1 prevents subtraction."]),
        ("utility_histogram", "held", 0, 0, ["Its ends describe single ties."]),
    ]
    still = desk(recorded)
    columns = ("table", "status", "rows", "hidden", "reasons")
    still.worker = lambda *_: Exported([dict(zip(columns, row, strict=True)) for row in answers])
    async with sitting(still, size) as seat:
        for table, *_ in answers:
            seat.app.bench.exporter.mark(table)
        screens = [await seat.press("0")]
        await seat.press("r")
        await seat.until("3 of 4 tables can go to the checker, 1 partly hidden; 1 is held back.")
        screens.append(await seat.press("slash") and await seat.type("utility"))
        assert "1 prevents subtraction." in seat.text
        screens += [await seat.press("b"), await seat.press("w")]
        assert "2 of 3 tables can go" in await seat.press("tab", "m", "g")
    assert_snapshot("export", size, screens)


@asynchronous
async def test_views_are_reached_backwards_by_name_and_from_the_palette(recorded):
    async with sitting(desk(recorded)) as seat:
        last = PANES[6].views[-1].title
        assert f"Connectivity · {last}" in await seat.press("7", "V")
        await seat.press("f")
        assert "Connectivity · distance decay" in await seat.type("decay")
        await seat.press("colon")
        assert "Communities · profiles" in await seat.type("communities profiles")


@asynchronous
async def test_a_long_table_is_searched_and_a_list_is_taken_up_where_it_was_left(recorded):
    heaviest = Tables(recorded).about("heaviest_pairs", weighting="count").row(-1, named=True)
    wanted = " ".join(str(heaviest[column]) for column in ("rank", "source", "target"))
    async with sitting(desk(recorded), (80, 24)) as seat:
        await seat.press("7", "f")
        await seat.type("heaviest")
        assert wanted not in " ".join((await seat.press("t")).split())
        await seat.press("slash")
        assert wanted in " ".join((await seat.type(f"{heaviest['network']} count {wanted}")).split())
        await seat.press("5", "G")
        last = seat.app.bench.pane.selected
        assert last == seat.app.bench.pane.content.spots[-1]
        await seat.press("enter", "b")
        await seat.until(f"> {last.text}")


@asynchronous
async def test_thousands_of_steps_with_names_and_stages_of_any_kind():
    names = [f"a step of a kind that is new, with a very long name, number {n}" for n in range(5000)]
    steps = {
        name: StepStatus(name, ("embed", "predict", "novel")[n // 2000], (), {"estimator": "xgb"})
        for n, name in enumerate(names)
    }
    async with sitting(Recording(Status(steps, Tables([])), RunState())) as seat:
        assert "number 4000 waits" in await seat.press("tab", "right", "right")
        assert "Novel" in seat.text
        assert seat.app.bench.steps.selected.name == names[4000]
        await seat.press("G")
        assert seat.app.bench.steps.selected.name == names[-1]
        assert "200 of 5,000" in await seat.press("slash")
        await seat.type("number 321")
        assert seat.app.bench.steps.selected.name == names[321]


@asynchronous
async def test_a_second_best_rerun_leads_to_its_own_outcome_in_other_panes(recorded):
    tables = Tables(recorded)

    def also(name, outcome):
        return pl.concat([tables[name].with_columns(outcome=pl.lit(outcome)), tables[name]])

    frames = {
        name: also(name, "other") if "outcome" in tables[name] else tables[name] for name in tables.names
    }
    frames |= {name: also(name, "vote (second best)") for name in ("selected", "importance", "utility")}
    async with sitting(Recording(Status({}, Tables.of(frames)), RunState())) as seat:
        assert "· other ═" in await seat.press("3")
        await seat.press("5", "f")
        assert "· vote (second best) ═" in await seat.type("second best")
        assert "unforeseen" not in seat.text
        assert "· vote ═" in await seat.press("3")
