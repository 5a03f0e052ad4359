"""The main screen's actions."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar

from rich.console import RenderableType
from textual import events
from textual.binding import Binding, BindingType

from engine.errors import InputError
from sessions.failures import failure_of
from tui.app.actions import ACTIONS, PANES
from tui.app.bench import Bench
from tui.app.dialogs import Chooser, Prompt, Question, Reading
from tui.app.focus import Item, Value, model_label
from tui.app.pane_widget import PaneWidget
from tui.app.step_tree import HEADINGS, StepTree
from tui.draw.look import plain

if TYPE_CHECKING:
    from sessions.editing import Setting

Answer = TypeVar("Answer")
UTILITY, CONNECTIVITY = PANES.index("Utility"), PANES.index("Connectivity")


class Workbench(Bench):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.keys, a.call, a.help, show=False, priority=True) for a in ACTIONS if a.keys
    ]

    @property
    def _focused_list(self) -> StepTree | PaneWidget:
        return self.steps if self.steps.has_focus else self.pane

    # Moving

    def action_pane(self, number: int) -> None:
        self.turn(pane=number, detail=(), as_table=False)
        self._enter_pane()

    def on_click(self, event: events.Click) -> None:
        if (number := event.style.meta.get("pane")) is not None:
            self.action_pane(number)

    def action_switch(self) -> None:
        if self.steps.has_focus:
            self._enter_pane()
        elif self.steps.display:
            self.steps.focus()
        else:
            self.action_steps()

    def action_steps(self) -> None:
        self.zoomed, self.steps_toggled = False, not self.steps_toggled
        self.lay_out()
        if self.steps.display:
            self.steps.focus()

    def action_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self.lay_out()

    def action_move(self, step: int) -> None:
        self._focused_list.move(step)
        self.write_bars()

    def action_page(self, step: int) -> None:
        self._focused_list.page(step)
        self.write_bars()

    def action_across(self, step: int) -> None:
        content = self.pane.content
        if not content.stepping or self.at.as_table:
            self.pane.across(step)
            return
        values, wish = list(content.choices[content.stepping]), self.at.chosen.get(content.stepping)
        here = values.index(wish if wish is not None and wish in values else content.chosen[content.stepping])
        self._choose({content.stepping: values[(here + step) % len(values)]})

    def _enter_pane(self) -> None:
        if self.steps.display and self.steps_toggled:  # on a narrow screen the steps only slide in
            self.action_steps()
        self.pane.focus()

    # Looking

    def action_open(self) -> None:
        if self.steps.has_focus and (step := self.steps.selected):
            number = PANES.index(HEADINGS[step.stage])
            chosen = {key: value for key, value in step.labels.items() if isinstance(value, str)}
            if "feature_set" in chosen:
                chosen["model"] = model_label(chosen["feature_set"], bool(step.labels["dine"]))
            views = {**self.at.views, number: step.tables[0]} if step.tables else self.at.views
            self.turn(
                pane=number, views=views, chosen={**self.at.chosen, **chosen}, detail=(), as_table=False
            )
            self._enter_pane()
            if step.state(self.run) == "failed":
                self.app.push_screen(Reading(f"{step.name} failed", plain(self.run.failures[step.name][1])))
        elif spot := self.pane.selected:
            self._open(spot.item)

    def on_pane_widget_opened(self) -> None:
        self.action_open()

    def _open(self, item: Item) -> None:
        kind, value = item[0], item[1]
        if kind in ("dimension", "weighting") and value is not None:
            number, table = (
                (UTILITY, "utility") if kind == "dimension" else (CONNECTIVITY, "similarity_scatter")
            )
            chosen = {**self.at.chosen, **self.pane.content.chosen, str(kind): value}
            self.turn(pane=number, views={**self.at.views, number: table}, chosen=chosen)
        else:
            self.turn(detail=item, as_table=False)

    def action_back(self) -> None:
        if self.at.as_table or self.at.detail:
            self.turn(as_table=False, detail=self.at.detail if self.at.as_table else ())
        elif self.zoomed:
            self.action_zoom()
        else:
            self._enter_pane()

    def action_view(self) -> None:
        if views := list(self.pane.content.views):
            wish = self.at.views.get(self.at.pane, "")
            following = views[
                (views.index(wish if wish in views else self.pane.content.table) + 1) % len(views)
            ]
            self.turn(views={**self.at.views, self.at.pane: following}, detail=())

    def action_table(self) -> None:
        self.turn(as_table=not self.at.as_table)

    def action_choose(self) -> None:
        content = self.pane.content
        options = [
            (str(value), name + (" (shown)" if value == content.chosen[name] else ""), {name: value})
            for name, values in content.choices.items()
            for value in values
            if len(values) > 1
        ]
        self._ask("Show", options, self._choose, "There is nothing to choose in this view.")

    def _choose(self, chosen: dict[str, Value]) -> None:
        """A dimension's number and an open detail belong to one outcome, and do not carry over."""
        if "outcome" in chosen:
            self.turn(
                chosen={k: v for k, v in self.at.chosen.items() if k != "dimension"} | chosen, detail=()
            )
        else:
            self.turn(chosen={**self.at.chosen, **chosen})

    def action_find(self) -> None:
        content, nothing = self.pane.content, "There is nothing to find here."
        if self.steps.has_focus and self.status:
            steps = [(name, step.state(self.run), name) for name, step in self.status.steps.items()]
            self._ask("Find a step", steps, self.steps.select, nothing)
        elif content.regions:
            regions: list[tuple[str, str, Item]] = [
                (name, code, ("region", code)) for code, name in content.regions.items()
            ]
            self._ask("Find a region", sorted(regions, key=lambda option: option[0]), self._open, nothing)
        else:
            self._ask("Find", [(spot.text, "", spot.item) for spot in content.spots], self._open, nothing)

    def action_help(self) -> None:
        from tui.app.readings import help_on

        pane = None if self.steps.has_focus else self.at.pane
        self.app.push_screen(
            Reading(f"Help: {'steps' if pane is None else PANES[pane]}", help_on(pane, self.appearance.look))
        )

    def action_log(self) -> None:
        from tui.app.readings import log_of

        self.app.push_screen(Reading("Log", log_of(self.run), from_end=True))

    def action_findings(self) -> None:
        from tui.app.readings import findings_of

        if self.status:
            self.in_background(partial(findings_of, self.status), lambda text: self._read("Findings", text))

    def action_palette(self) -> None:
        options = [(action.help, action.shown, action.call) for action in ACTIONS if action.call != "palette"]
        self._ask("Commands", options, self.run_action)

    # Acting

    def action_run(self) -> None:
        if goal := self._goal():
            self._start(goal)
        else:
            self.say("There is nothing to run here; R runs the whole study.")

    def action_run_all(self) -> None:
        self._start([])

    def _goal(self) -> list[str]:
        """Return the options of `run` for the selected step, or for all the views of the pane."""
        names = list(self.pane.content.views)
        if self.steps.has_focus and (step := self.steps.selected):
            names = [step.tables[0] if step.is_placeholder else step.name]
        return [word for name in names for word in ("--only", name)]

    def _start(self, options: list[str]) -> None:
        if self.run.is_live or self.desk.is_starting:
            self.say("A run is already going; x stops it.")
        else:
            self.desk.start(options)
            self.say("Starting; the run goes on if you quit.")

    def action_stop(self) -> None:
        def answered(yes: bool | None) -> None:
            if yes:
                self.desk.stop(self.run)
                self.say("Asked the run to stop.")

        if self.run.is_live or self.desk.is_starting:
            self.app.push_screen(
                Question("Stop the run?", "Finished steps are kept. The running step will start over."),
                answered,
            )
        else:
            self.say("Nothing is running.")

    def action_command(self) -> None:
        content = self.pane.content
        lines = ["To run this:", self.desk.command("run", *self._goal()), ""]
        if content.table and not self.steps.has_focus:
            lines += [
                "To draw this view; add --csv for its rows:",
                self.desk.command("show", content.table, *content.options),
                "",
            ]
        self._read(
            "The same, headless", plain("\n".join([*lines, "To run everything:", self.desk.command("run")]))
        )

    def action_edit(self) -> None:
        from sessions.editing import settings_in
        from tui.app.panes import PANES as CONTENTS

        try:
            settings = settings_in(self.desk.study)
        except (InputError, OSError) as error:
            self._read("The settings cannot be edited", plain(failure_of(error)))
            return
        step = self.steps.selected if self.steps.has_focus else None
        near = CONTENTS[PANES.index(HEADINGS[step.stage]) if step else self.at.pane].sections
        settings.sort(key=lambda setting: not setting.written)
        settings.sort(
            key=lambda setting: near.index(str(setting.place[0])) if setting.place[0] in near else len(near)
        )
        options = [(s.name, s.written or (f"({s.default})" if s.default else ""), s) for s in settings]
        self._ask("Settings; defaults are in brackets", options, self._edit)

    def _edit(self, setting: "Setting") -> None:
        from sessions.editing import change_setting

        def accept(typed: str) -> str | None:
            try:
                change_setting(self.desk.study, setting.place, typed)
            except (InputError, OSError) as error:
                return str(failure_of(error))
            self.say(
                f"Saved {setting.name}: {typed.strip() or 'the default'}."
                + (" The run in progress keeps the old value." if self.run.is_live else "")
            )
            return None

        default = f"the default, {setting.default}" if setting.default else "no value"
        about = f"{setting.about}\nSeparate several values with commas. Empty means {default}.".strip()
        self.app.push_screen(Prompt(setting.name, setting.written, about, accept))

    def _ask(
        self,
        title: str,
        options: list[tuple[str, str, Answer]],
        then: Callable[[Answer], object],
        nothing: str = "",
    ) -> None:
        if options:
            self.app.push_screen(Chooser(title, options, then))
        else:
            self.say(nothing)

    def _read(self, title: str, text: RenderableType) -> None:
        self.app.push_screen(Reading(title, text))
