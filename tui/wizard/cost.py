"""Step 5: what each plan costs on this computer; then the study is saved."""

import os
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from engine.threads import allowed_cores
from sessions.presets import PRESETS, Preset
from sessions.setup.estimates import Estimate, estimate_draft
from sessions.setup.machine import Speeds
from sessions.setup.room import Room, room_at, size
from sessions.setup.writing import refuse_existing, run_command, save, study_of
from tui.wizard.reports import aligned, duration
from tui.wizard.step import ACCENT, GOOD, MUTED, WARNING, Field, Key, Rows, Step, fitted, line, lines

STAGE_NAMES = {
    "network": "read and link",
    "embed": "embeddings",
    "dine": "DINE",
    "predict": "prediction",
    "shap": "SHAP",
    "utility": "edge utility",
}
BAR, MOST_STAGES = 20, 6
TIMING = (
    "Timing this computer. That takes some seconds, and a minute or two the first time. "
    "You need not wait for it."
)


def _free_name(folder: Path) -> Path:
    names = (folder / f"study{f'-{number}' if number > 1 else ''}.toml" for number in count(1))
    return next(path for path in names if not path.exists())


def _about(preset: Preset, predicts: bool) -> str:
    if not predicts:
        return f"Communities, if there are regions, from {preset.louvain_runs:,} runs of Louvain."
    if preset.grid:
        return f"The published grid of {len(preset.grid)} embeddings for each network, for a replication."
    walks = preset.deepwalk.num_walks * preset.deepwalk.epochs
    return f"{walks} walks from each person; {', '.join(preset.estimators)} tuned in {preset.trials} trials."


class CostStep(Step):
    NAME = "Cost"
    DEFAULT_CSS = """
    CostStep > Rows, CostStep > Rows:focus { height: auto; }
    CostStep > #heading { padding-left: 3; color: $text-muted; }
    CostStep > #about { padding: 0 0 1 3; }
    CostStep > #detail { height: 1fr; padding-left: 3; }
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._path = _free_name(folder)
        self._heading, self._plans = Static(id="heading"), Rows()
        self._detail, self._saving = Static(id="detail"), Static()
        self._estimates: dict[str, Estimate] = {}
        self._room: Room | None = None
        self._about = Static(id="about")

    def compose(self) -> ComposeResult:
        yield from (
            self._heading,
            self._plans,
            self._about,
            self._detail,
            Field("The name of the study file"),
            self._saving,
        )

    def enter(self) -> None:
        self.screen.set_focus(self._plans)
        self._estimates = {}
        self.draw(list(PRESETS).index(self.draft.preset))
        self.estimate()

    def estimate(self) -> None:
        self._draw_detail()
        if speeds := self.wizard.speeds:
            self.wizard.work("Estimating", partial(self._estimate, speeds), self._show)
        else:  # the wizard calls this again once the trial has ended
            self.wizard.work(
                "Checking the study", partial(study_of, self.draft, self._path.parent), lambda _: None
            )

    def lead(self) -> Content:
        if self._estimates and (room := self._room):
            if lacking := self._estimates[self.draft.preset].total.lacks(room):
                free = " and ".join(f"{size(getattr(room, name))} of {name}" for name in lacking)
                return line((f"This plan needs more than the {free} that there is.", WARNING))
            return line(
                f"Choose a plan. There is {size(room.memory)} of memory and {size(room.disk)} of disk."
            )
        return line("Choose a plan, and save the study.")

    def keys(self) -> list[Key]:
        if self.query_one(Field).display:
            return self.field_keys(self._rename, "use this name")
        return [
            Key("enter", partial(self._save, run=True), "save and run"),
            Key("w", partial(self._save, run=False), "save only"),
            Key("e", partial(self.query_one(Field).open, self._path.name), "file name"),
        ]

    def draw(self, at: int | None = None) -> None:
        cells = [("plan", "embeddings", "time", "memory", "disk")]
        for name in PRESETS:
            if found := self._estimates.get(name):
                total = found.total
                cells.append(
                    (
                        name,
                        str(found.embeddings),
                        duration(total.seconds),
                        size(total.memory),
                        size(total.disk),
                    )
                )
            else:
                cells.append((name, "·", "·", "·", "·"))
        heading, *plans = aligned(cells, right=(1, 2, 3, 4))
        self._heading.update(line(heading))
        self._plans.fill(
            [line(plan, "  ", self._verdict(name)) for name, plan in zip(PRESETS, plans, strict=True)], at
        )
        self._draw_detail()
        place = self._path
        with suppress(ValueError):
            place = self._path.relative_to(Path.cwd())
        self._saving.update(
            lines(
                [
                    line(("Saves as  ", MUTED), fitted(str(self._path), self.width - 9).rstrip()),
                    line(("Headless  ", MUTED), (run_command(place), ACCENT)),
                ]
            )
        )

    def moved(self, rows: Rows) -> None:
        self.draft.preset = list(PRESETS)[rows.at]
        self._draw_detail()

    def _verdict(self, plan: str) -> tuple[str, str]:
        if plan not in self._estimates or not self._room:
            return "", ""
        return ("! too large", WARNING) if self._estimates[plan].total.lacks(self._room) else ("fits", GOOD)

    def _draw_detail(self) -> None:
        self._about.update(line(_about(PRESETS[self.draft.preset], self.draft.question is not None)))
        if not (found := self._estimates.get(self.draft.preset)):
            waiting = "" if self.wizard.speeds else TIMING
            self._detail.update(line((self.wizard.trial_failure or waiting, MUTED)))
            return
        slowest = sorted(found.stages, key=lambda need: -need.seconds)[:MOST_STAGES]
        longest, shown = slowest[0].seconds, [need for need in found.stages if need in slowest]
        labels = aligned(
            [(STAGE_NAMES.get(need.name, need.name), duration(need.seconds)) for need in shown],
            right=(1,),
        )
        self._detail.update(
            lines(
                line((label, MUTED), "  ", ("█" * round(BAR * need.seconds / longest), ACCENT))
                for label, need in zip(labels, shown, strict=True)
            )
        )

    def _estimate(self, speeds: Speeds) -> tuple[dict[str, Estimate], Room]:
        folder, cores = self._path.parent, allowed_cores()
        estimates = {name: estimate_draft(self.draft, name, folder, speeds, cores) for name in PRESETS}
        return estimates, room_at(folder)

    def _show(self, found: tuple[dict[str, Estimate], Room]) -> None:
        self._estimates, self._room = found
        self.draw()

    def _rename(self, text: str) -> None:
        named = text if text.endswith(".toml") else f"{text}.toml"
        path = Path(os.path.normpath(self._path.parent / Path(named).expanduser()))
        refuse_existing(path)
        self._path = path
        self.close_field()
        self.enter()

    def _save(self, *, run: bool) -> None:
        save(self.draft, self._path)  # not in a thread: leaving meanwhile would leave a file behind
        self.wizard.finish(self._path, run=run)
