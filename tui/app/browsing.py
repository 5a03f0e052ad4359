"""The main screen's actions that move about and choose what to look at."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import TYPE_CHECKING, TypeVar

from rich.console import RenderableType

from tui.app.actions import PANES
from tui.app.bench import Bench
from tui.app.dialogs import Chooser, Reading
from tui.app.focus import Item, Spot, Value, model_label
from tui.app.lines import text_of
from tui.app.pane_widget import PaneWidget
from tui.app.step_tree import HEADINGS, StepTree
from tui.draw.look import plain

if TYPE_CHECKING:
    from sessions.status import StepStatus

Answer = TypeVar("Answer")
Option = tuple[str, str, Callable[[], object]]
"""A name, a note beside it, and what to do if it is chosen."""
UTILITY, CONNECTIVITY = PANES.index("Utility"), PANES.index("Connectivity")


class Browsing(Bench):
    def record(self, call: str, subject: str = "") -> None:
        """Note an action in the session. A replay leaves no trace."""
        if not self.player:
            self.desk.recorder.record(call, subject)

    @property
    def _focused_list(self) -> StepTree | PaneWidget:
        return self.steps if self.steps.has_focus else self.pane

    # Moving

    def action_pane(self, number: int) -> None:
        self.turn(pane=number, detail=(), as_table=False)
        self._enter_pane()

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

    def action_edge(self, step: int) -> None:
        self._focused_list.edge(step)
        self.write_bars()

    def action_across(self, step: int) -> None:
        content = self.pane.content
        if self.steps.has_focus or not content.stepping or self.at.as_table:
            self._focused_list.across(step)
            self.write_bars()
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
            self._open_step(step)
        elif spot := self.pane.selected:
            self._open(spot.item)

    def _open_step(self, step: "StepStatus") -> None:
        from tui.app.panes import PANES as CONTENTS

        self.record("open", step.name)
        drawn = {view.table: number for number, pane in enumerate(CONTENTS) for view in pane.views}
        table = next((table for table in step.tables if table in drawn), None)
        number = drawn[table] if table else self.pane_of(step)
        chosen = {key: value for key, value in step.labels.items() if isinstance(value, str)}
        if "feature_set" in chosen:
            chosen["model"] = model_label(chosen["feature_set"], bool(step.labels.get("dine")))
        views = {**self.at.views, number: table} if table else self.at.views
        self.turn(pane=number, views=views, chosen={**self.at.chosen, **chosen}, detail=(), as_table=False)
        self._enter_pane()
        if step.state(self.run) == "failed":
            self._read(f"{step.name} failed", plain(self.run.failures[step.name][1]))

    def pane_of(self, step: "StepStatus") -> int:
        return PANES.index(HEADINGS[step.stage]) if step.stage in HEADINGS else self.at.pane

    def on_pane_widget_opened(self) -> None:
        self.action_open()

    def _open(self, item: Item) -> None:
        kind, value = item[0], item[1]
        self.record("open", _named(item))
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

    def action_view(self, step: int) -> None:
        content = self.pane.content
        if tables := list(content.views):
            wish = self.at.views.get(self.at.pane, "")
            table = tables[(tables.index(wish if wish in tables else content.table) + step) % len(tables)]
            self.show_view(self.at.pane, table, f"view({step})")

    def show_view(self, pane: int, table: str, call: str = "choose") -> None:
        self.record(call, table)
        self.turn(pane=pane, views={**self.at.views, pane: table}, detail=())
        self._enter_pane()

    def action_table(self) -> None:
        self.turn(as_table=not self.at.as_table)

    def action_choose(self) -> None:
        content, shown = self.pane.content, {True: " (shown)", False: ""}

        def pick(name: str, value: Value) -> None:
            self.record("choose", f"{name} {value}")
            self._choose({name: value})

        def facets(*, stepped: bool) -> list[Option]:
            return [
                (str(value), name + shown[value == content.chosen[name]], partial(pick, name, value))
                for name, values in content.choices.items()
                for value in values
                if len(values) > 1 and (name == content.stepping) == stepped
            ]

        views: list[Option] = [
            (title, "view" + shown[table == content.table], partial(self.show_view, self.at.pane, table))
            for table, title in content.views.items()
            if len(content.views) > 1
        ]
        options = [*facets(stepped=False), *views, *facets(stepped=True)]
        self._ask("Show", options, call, "There is nothing to choose in this view.")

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
        elif content.regions and not self.at.as_table:
            regions: list[tuple[str, str, Item]] = [
                (name, code, ("region", code)) for code, name in content.regions.items()
            ]
            self._ask("Find a region", sorted(regions, key=lambda option: option[0]), self._open, nothing)
        else:
            self._ask("Find", self._rows(), call, nothing)

    def _rows(self) -> list[Option]:
        """A row may leave out or cut short a label, so its item is searched too."""
        content = self.pane.content
        if content.spots:
            return [(spot.text, _named(spot.item[1:]), partial(self._found, spot)) for spot in content.spots]
        texts = (" ".join(text_of(line).split()) for line in content.lines)
        return [(text, "", partial(self.pane.find, line)) for line, text in enumerate(texts) if text]

    def _found(self, spot: Spot) -> None:
        self.pane.select(spot)
        self._open(spot.item)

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


def _named(item: Item) -> str:
    """Items mark DINE's models with True."""
    return " ".join(
        "DINE" if part is True else str(part) for part in item if part is not None and part is not False
    )
