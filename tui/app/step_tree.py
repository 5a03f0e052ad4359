"""The steps by stage, each with its state. Only the rows in sight are ever drawn."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from sessions.following import RunState
from tui.app.marks import marked
from tui.draw.look import GREY, plain
from tui.progress import duration

if TYPE_CHECKING:
    from sessions.status import StepStatus

HEADINGS = {
    "network": "Network",
    "embed": "Embeddings",
    "dine": "Embeddings",
    "predict": "Prediction",
    "shap": "SHAP",
    "utility": "Utility",
    "regions": "Regions",
    "connectivity": "Connectivity",
    "communities": "Communities",
}
"""The pane of each stage."""
SHORT = {"embeddings_covariates": "both", "embeddings_baselines": "everything"}
NO_TEXT = Text()


class StepTree(ScrollView, can_focus=True, inherit_bindings=False):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[tuple[Text, StepStatus | None]] = []
        self._headings: list[int] = []
        self._places: dict[str, int] = {}
        self._cursor = 0
        self.run = RunState()

    @property
    def selected(self) -> "StepStatus | None":
        return self._rows[self._cursor][1] if self._rows else None

    def show(self, steps: "Iterable[StepStatus]") -> None:
        was, self._rows = self.selected, []
        stages: dict[str, list[StepStatus]] = {heading: [] for heading in HEADINGS.values()}
        for step in steps:
            stages.setdefault(heading_of(step.stage), []).append(step)
        self._headings = []
        for heading, members in stages.items():
            if members:
                self._headings.append(len(self._rows))
                self._rows.append((plain(heading, "bold"), None))
            for group, models in groupby(members, _group):
                self._rows += [(plain(f" {group}", GREY), None)] if group else []
                self._rows += [(NO_TEXT, step) for step in models]
        self._places = {step.name: at for at, (_, step) in enumerate(self._rows) if step}
        self.virtual_size = Size(1, len(self._rows))
        self._cursor = self._place(was.name if was else "") or self._nearest(
            max(0, min(self._cursor, len(self._rows) - 1)), 1
        )
        self.refresh()

    def select(self, name: str) -> None:
        self._go(self._place(name))

    def reveal(self, name: str) -> None:
        """Scroll to a step without moving the cursor."""
        around = Region(0, max(0, self._place(name) - 2), 1, 5)
        self.scroll_to_region(around, animate=False, force=True, immediate=True)

    def move(self, step: int) -> None:
        if self._rows:
            self._go(self._nearest(max(0, min(len(self._rows) - 1, self._cursor + step)), step))

    def page(self, step: int) -> None:
        self.move(step * (self.size.height - 1))

    def edge(self, step: int) -> None:
        self.move(step * len(self._rows))

    def across(self, step: int) -> None:
        """Go to the first step of the next or previous stage."""
        firsts = [self._nearest(at, 1) for at in self._headings]
        if ahead := [at for at in firsts[::step] if (at - self._cursor) * step > 0]:
            self.scroll_to(y=self._headings[firsts.index(ahead[0])], animate=False, immediate=True)
            self._go(ahead[0])

    def on_click(self, event: events.Click) -> None:
        if place := event.get_content_offset(self):
            self.move(place.y + self.scroll_offset.y - self._cursor)

    def render_line(self, y: int) -> Strip:
        at, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        text, step = self._rows[at] if at < len(self._rows) else (Text(), None)
        if step:
            state = step.state(self.run)
            note = duration(step.result.seconds) if step.result else state
            if state == "running" and (activity := self.run.activities.get(step.name)):
                note = "compiling" if activity.is_compiling else f"{activity.share:.0%}"
            name = marked(state, _shortened(_title(step), width - len(note) - 4))
            name.truncate(width - len(note) - 2, overflow="ellipsis", pad=True)
            if at == self._cursor and self.has_focus:
                name.stylize("reverse", 2)
            text = Text.assemble(
                ">" if at == self._cursor else " ",
                name,
                " ",
                (note, GREY if state in ("done", "waits") else ""),
            )
        return (
            Strip(text.render(self.app.console))
            .apply_style(self.rich_style)
            .crop_extend(0, width, self.rich_style)
        )

    def _place(self, name: str) -> int:
        return self._places.get(name, 0)

    def _nearest(self, at: int, direction: int) -> int:
        """Return the first row from `at` that is a step; above the first step there is only its heading."""
        ahead = (
            range(at, len(self._rows))
            if direction >= 0
            else [*range(at, -1, -1), *range(at, len(self._rows))]
        )
        return next((row for row in ahead if self._rows[row][1]), 0)

    def _go(self, at: int) -> None:
        self._cursor = at
        self.scroll_to_region(Region(0, max(0, at - 1), 1, 2), animate=False, immediate=True)
        self.refresh()


def heading_of(stage: str) -> str:
    return HEADINGS.get(stage, stage.capitalize())


def _group(step: "StepStatus") -> str:
    """Models stand under their outcome and embedding, which would not fit in their rows."""
    if _is_model(step):
        return ", ".join(str(step.labels[key]) for key in ("outcome", "embedding") if step.labels.get(key))
    kind, _, rest = step.name.partition(" ")
    return rest.removesuffix(" with DINE").replace(": ", ", ", 1) if kind == "extract" else ""


def _is_model(step: "StepStatus") -> bool:
    return step.stage == "predict" and {"feature_set", "estimator"} <= step.labels.keys()


def _title(step: "StepStatus") -> str:
    labels, dine = step.labels, ", DINE" if step.name.endswith(" with DINE") else ""
    if _is_model(step):
        features = str(labels["feature_set"])
        return f"{SHORT.get(features, features.replace('covariates_', 'with '))}, {labels['estimator']}{dine}"
    return f"extract{dine}" if _group(step) else step.name.removeprefix("embed ").replace("communities ", "")


def _shortened(name: str, width: int) -> str:
    """Names in a grid differ at either end, so the middle gives way."""
    if cell_len(name) <= width:
        return name
    start = (width - 1) // 2
    return f"{name[:start]}…{name[len(name) - (width - 1 - start) :]}"
