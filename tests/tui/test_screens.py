"""Every pane and state, from recorded tables and a fixed clock.

After a change that is meant, look at the screens and run this file with UPDATE_SNAPSHOTS=1.
"""

import os
import zipfile
from dataclasses import replace
from pathlib import Path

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
from tui.app import bars
from tui.app.desk import Desk
from tui.app.panes import PANES

HERE = Path(__file__).parent
SIZES = [(120, 36), (80, 24)]
EMBED, PREDICT = "embed DeepWalk 8 register", "predict vote: embeddings, xgb, DeepWalk 8 register"


class Recording(Desk):
    """A study that stands still."""

    def __init__(self, status, run):
        super().__init__(Path("demo/study.toml"))
        self._answers, self._run = [status], run

    def follow(self):
        return self._run

    def status(self, run):
        return self._answers.pop() if self._answers else None


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with zipfile.ZipFile(HERE / "recorded.zip") as archive:
        archive.extractall(folder)
    return recorded_steps(Workspace(folder), folder / "sessions" / "0001")


@pytest.fixture(autouse=True)
def _fixed_clock(monkeypatch):
    monkeypatch.setattr(bars.time, "localtime", bars.time.gmtime)


def desk(recorded, before=None, journal=(), state="done", cause=None):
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
    return Recording(status, replace(run, state=state, now=run.last_word + (120 if state == "silent" else 0)))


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
        screens = [
            await seat.press(str(n)) if turn == 0 else await seat.press("v")
            for n, pane in enumerate(PANES, 1)
            for turn in range(len(pane.views))
        ]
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
        for other in "12345678":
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
        assert "Network · layers 1/5 · online" in await seat.type("online")
        screens += [
            await seat.press(*keys) for keys in (["question_mark"], ["q", "i"], ["q", "colon"], ["tab", "z"])
        ]
    assert_snapshot("exploring", size, screens)


@asynchronous
async def test_pitfall_14_every_dialog_is_left_without_esc_and_help_is_always_offered(recorded):
    async with sitting(desk(recorded, PREDICT, list(working()), "running"), (80, 24)) as seat:
        start = await seat.press("1")
        assert start.splitlines()[-1].endswith("? help  q quit")
        for opening, leaving in zip("?liyx:fo", ["enter"] * 4 + ["n"] + ["tab"] * 3, strict=True):
            await seat.press(opening)
            assert any(f"{leaving} {verb}" in seat.text for verb in ("close", "no", "cancel"))
            assert seat.app.screen is not seat.app.bench
            assert await seat.press(leaving) == start
        assert "Steps" in await seat.press("s")
        assert await seat.press("s") == start


@pytest.mark.parametrize("glyphs", ["ascii", "cp437"])
@asynchronous
async def test_an_old_terminal_gets_only_glyphs_that_it_has(recorded, glyphs):
    async with sitting(desk(recorded), glyphs=glyphs, colours="16") as seat:
        for key in [*"12v3456vv7vvvv8v?q:", "tab", "f"]:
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
