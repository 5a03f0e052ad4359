"""The wizard, driven by plain keys."""

import asyncio
import threading
import tomllib
from contextlib import asynccontextmanager
from dataclasses import fields
from functools import wraps

import polars as pl
import pytest
from textual.app import App
from town import key

from sessions.setup.machine import Speeds
from sessions.setup.room import Room
from tui.wizard import cost, preview, screen
from tui.wizard.screen import Wizard, WizardResult

SIZES = [(80, 24), (120, 36)]
TO_PREVIEW = ("a", "enter")
TO_COLUMNS = (*TO_PREVIEW, "enter")
TO_OUTCOME = (*TO_COLUMNS, "enter")
TO_COST = (*TO_OUTCOME, "enter")


@pytest.fixture(autouse=True)
def _no_trial(monkeypatch):
    monkeypatch.setattr(screen, "measure_speeds", lambda *_: Speeds(*(1e-4 for _ in fields(Speeds))))


@pytest.fixture
def folder(town):
    town.unlink()
    return town.parent


def driven(test):
    @wraps(test)
    def run(*arguments, **named):
        asyncio.run(asyncio.wait_for(test(*arguments, **named), 60))

    return run


class User:
    def __init__(self, pilot, wizard, results):
        self.pilot, self.wizard, self.results = pilot, wizard, results

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()
        while self.wizard.busy and not self.results:
            await self.pilot.pause(0.01)
        await self.pilot.pause()
        return self.text

    async def see(self, text):
        while text not in self.text:
            await self.pilot.pause(0.01)

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    @property
    def study(self):
        return tomllib.loads(self.results[0].study.read_text(encoding="utf-8"))


@asynccontextmanager
async def wizard_in(folder, size=SIZES[0]):
    app, wizard, results = App(), Wizard(folder), []
    async with app.run_test(size=size) as pilot:
        await app.push_screen(wizard, results.append)
        user = User(pilot, wizard, results)
        await user.press()
        yield user


@driven
async def test_six_keys_typed_ahead_lead_to_a_study_to_run(folder):
    async with wizard_in(folder) as user:
        await user.press(*TO_COST, "enter")
        assert user.results == [WizardResult(folder / "study.toml", run=True)]
        assert user.study["outcomes"] == {"vote": {"column": "vote", "focus": "yes", "covariates": ["age"]}}


@driven
async def test_karnataka_gives_the_study_that_the_command_writes(shared, tmp_path, cli):
    data = shared / "data" / "karnataka"
    async with wizard_in(data) as user:
        await user.press(*TO_OUTCOME, "down", "enter", "e")
        user.wizard.focused.value = str(tmp_path / "study.toml")
        await user.press("enter", "enter")
    cli("new", data, "--outcome", "shgparticipate", "-o", tmp_path / "new.toml")
    assert (tmp_path / "study.toml").read_text() == (tmp_path / "new.toml").read_text()


@pytest.mark.parametrize("size", SIZES)
@driven
async def test_each_step_shows_its_keys_in_known_glyphs_and_goes_back(folder, size):
    async with wizard_in(folder, size) as user:
        for number, keys in enumerate((["a"], ["enter"], ["enter"], ["enter"], ["enter"]), 1):
            text = await user.press(*keys)
            assert f"step {number} of 5" in text
            assert "enter" in text.splitlines()[-1]
            assert "q leave" in text.splitlines()[-1]
            assert all(c.isascii() or "\u2500" <= c <= "\u257f" or c in "√►·▼█░" for c in text)
        assert "√ 3 files" in await user.press("b", "b", "b", "b")
        await user.press("q")
        assert user.results == [None]
    assert not list(folder.glob("*.toml"))


@driven
async def test_files_are_ticked_across_folders(folder):
    (folder / "more").mkdir()
    (folder / "survey.csv").rename(folder / "more" / "survey.csv")
    async with wizard_in(folder / "more") as user:
        assert "No file is ticked" in await user.press("enter")
        assert "more/" in await user.press("left")
        assert "1 ticked" in await user.press("space")
        assert "√ 2 files: survey.csv, persons.csv" in await user.press("down", "space")
        assert "[√] survey.csv" in await user.press("up", "up", "right")
        assert "√ 1 file: persons.csv" in await user.press("space")


@driven
async def test_a_path_can_be_typed_and_its_field_left_by_tab(folder):
    async with wizard_in(folder) as user:
        assert 'did you mean "ties.csv"' in await user.press("slash", *"tiesq.csv", "enter")
        assert "q leave" in await user.press("tab")
        assert "√ 1 file: ties.csv" in await user.press("slash", *"ties.csv", "enter")


@driven
async def test_the_preview_shows_rows_and_a_bad_line_until_it_is_mended(folder):
    (folder / "work.csv").write_text(f"source;target\n{key(1)};{key(2)};oops\n")
    async with wizard_in(folder) as user:
        text = await user.press(*TO_PREVIEW)
        assert "work.csv, row 2: more cells" in text
        assert "Fix: put quotes" in text
        (folder / "work.csv").write_text(f"source;target\n{key(1)};{key(2)}\n")
        text = await user.press("r", "end")
        assert "semicolons · 2 columns · 1 row" in text
        assert f"{key(1)}  {key(2)}" in text


@driven
async def test_roles_of_columns_and_files_can_be_changed(folder):
    async with wizard_in(folder) as user:
        assert "[household ▼]" in await user.press(*TO_COLUMNS)
        assert "b cancel" in await user.press("tab", "down", "down", "space")
        assert "step 3 of 5" in await user.press("b")
        await user.press("space", "end", "enter")  # district: ignore
        await user.press("tab", "down", "space", "up", "enter")  # survey.csv: persons
        await user.press("enter", "enter", "w")
        assert "region" not in user.study["persons"]
        assert user.study["persons"]["join"] == [{"file": "survey.csv", "id": "id"}]


@driven
async def test_a_file_without_a_key_holds_the_wizard_back(folder):
    async with wizard_in(folder) as user:
        text = await user.press(*TO_COLUMNS, "tab", "space", "end", "enter", "enter")
        assert 'persons.csv (persons) has no column for "key"' in text
        assert "step 3 of 5" in text


@driven
async def test_a_file_of_ties_can_become_a_network_of_its_own(folder):
    (folder / "work.csv").write_text(
        "source,target\n" + "".join(f"{key(n)},{key(n + 2)}\n" for n in range(50))
    )
    async with wizard_in(folder) as user:
        await user.press(*TO_COLUMNS, "end", "tab", "space", "end", "enter", "enter", "enter", "w")
        assert len(user.study["networks"]) == 2
        assert user.study["networks"]["work"]["ties"] == "work.csv"


@driven
async def test_the_focus_and_covariates_are_chosen_and_survive_going_back(folder):
    async with wizard_in(folder) as user:
        assert "Predict vote = yes from the network and 1 covariate." in await user.press(*TO_OUTCOME)
        await user.press("tab", "up", "space", "tab", "space")
        await user.press("b", "enter", "enter", "w")
        assert user.study["outcomes"]["vote"] == {
            "column": "vote",
            "focus": "no",
            "covariates": ["mood", "age"],
        }


@driven
async def test_a_number_can_be_the_outcome_and_the_outcome_can_be_skipped(folder):
    async with wizard_in(folder) as user:
        assert "(√) as a number" in await user.press(*TO_OUTCOME, "down")
        await user.press("enter", "w")
        assert user.study["outcomes"]["mood"]["kind"] == "number"
    async with wizard_in(folder) as user:
        await user.press(*TO_OUTCOME, "s", "w")
        assert user.results == [WizardResult(folder / "study-2.toml", run=False)]
        assert "outcomes" not in user.study


@driven
async def test_the_cost_step_says_what_fits_and_never_overwrites(folder, monkeypatch):
    monkeypatch.setattr(cost, "room_at", lambda _: Room(memory=10**8, disk=10**12))
    monkeypatch.chdir(folder)
    (folder / "study.toml").write_text("mine")
    async with wizard_in(folder) as user:
        await user.press(*TO_COST)
        await user.see("needs more than the 100 MB of memory that there is")
        assert user.text.count("! too large") == 3
        assert "already exists" in await user.press("e", *["backspace"] * 7, "enter")
        assert "tiescope run study2.toml" in await user.press("2", "enter")
        await user.press("down", "w")
        assert user.study["preset"] == "standard"
    assert (folder / "study.toml").read_text() == "mine"


@driven
async def test_the_published_grid_is_a_plan(folder):
    async with wizard_in(folder) as user:
        await user.press(*TO_COST)
        await user.see("Choose a plan. There is")
        text = await user.press("down", "down")
        assert "► paper 57 " in " ".join(text.split())
        assert "Headless" in text
        await user.press("w")
        assert user.study["preset"] == "paper"


@driven
async def test_labels_are_never_markup(folder):
    path = folder / "survey.csv"
    survey = pl.read_csv(path, infer_schema=False).rename({"vote": "hours [/week]", "mood": "income [euro]"})
    survey.with_columns(pl.nth(1).replace("yes", "[/b]")).write_csv(folder / "[b]survey.csv")
    path.unlink()
    async with wizard_in(folder) as user:
        assert "[b]survey.csv" in user.text
        for keys in (TO_PREVIEW, ["enter"], ["enter"]):
            text = await user.press(*keys)
            assert all(label in text for label in ("hours [/week]", "income [euro]", "[/b]"))


@pytest.mark.parametrize("place", [(preview, "guess"), (preview, "rows_in")], ids=["thread", "screen"])
@driven
async def test_an_unforeseen_error_shows_no_data(folder, monkeypatch, place):
    def fail(*_):
        raise KeyError(key(7))

    monkeypatch.setattr(*place, fail)
    async with wizard_in(folder) as user:
        text = await user.press(*TO_PREVIEW)
        assert "An unforeseen KeyError" in text
        assert key(7) not in text
        assert "step 1 of 5" in await user.press("b")


@driven
async def test_keys_answer_while_a_file_is_being_read(folder, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(preview, "sample_of", lambda _: release.wait(60))
    async with wizard_in(folder) as user:
        await user.pilot.press(*TO_PREVIEW)
        await user.see("Reading the first rows")
        assert "step 1 of 5" in await user.press("b")
        release.set()


@driven
async def test_the_files_of_cbs_are_recognised(tmp_path, cli):
    cli("sample", tmp_path, "--persons", 1000, "--layout", "cbs")
    (tmp_path / "study.toml").unlink()
    async with wizard_in(tmp_path) as user:
        for name in ("Bevolking", "Inkomen"):
            await user.press("home")
            while name not in user.wizard.focused.get_option_at_index(user.wizard.focused.at).prompt.plain:
                await user.press("down")
            await user.press("space")
        preview_text = await user.press(*TO_PREVIEW)
        assert "SPSS · 8 columns · 1,000 rows" in preview_text
        assert "woman" in preview_text
        await user.press("enter", "enter", "enter", "enter")
        assert user.study["networks"]["register"] == {"layout": "cbs", "ties": "Bevolking", "year": 2022}
        assert user.study["survey"]["link"]["file"] == "link.sav"
        assert user.study["outcomes"]["vote"]["focus"] == "non_populist"
