"""Step 3: what each file holds and the role of each column, guessed and open to change."""

from collections.abc import Callable, Mapping
from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from sessions.setup.draft import ATTRIBUTES, ROLES, Holds, Input, Role
from sessions.setup.guessing import change, new_network_name
from sessions.setup.links import links_of
from sessions.setup.samples import Column
from sessions.setup.writing import left_out, refuse_unfinished
from tui.wizard.reports import held_in
from tui.wizard.step import ACCENT, GOOD, MUTED, WARNING, Key, Part, Rows, Step, fitted, line, lines, widest

EXAMPLES = 6
MEANINGS: Mapping[str, str] = {
    Holds.TIES: "a row for each tie between two persons",
    Holds.PERSONS: "a row for each person; several are joined",
    Holds.SURVEY: "answers of some of the persons",
    Holds.LINK: "leads from survey keys to person keys",
    Holds.OWN_PERSONS: "the persons of a second network alone",
    Holds.REGIONS: "a row for each region",
    Holds.STATISTICS: "more columns for the regions",
    Holds.MERGES: "old and new region codes",
    Holds.SHAPES: "outlines for maps",
    Holds.FLOWS: "counts for pairs of regions",
    Holds.DIRECTED_FLOWS: "the same, with two directions to add",
    Role.KEY: "tells the rows apart; may be several columns",
    Role.SOURCE: "one end",
    Role.TARGET: "the other end",
    Role.RELATION: "the type of tie",
    Role.HOUSEHOLD: "kept together when models are tested",
    Role.REGION: "where the person lives",
    Role.ATTRIBUTE: "a quantity, or categories in words",
    Role.CODES: "numbers that stand for categories",
    Role.SURVEY_KEY: "the respondent's key in the survey",
    Role.PARENT: "a larger area, such as the province",
    Role.X: "centroid, metres east",
    Role.Y: "centroid, metres north",
    Role.LAT: "centroid, degrees north",
    Role.LON: "centroid, degrees east",
    Role.VARIABLE: "a statistic to correlate",
    Role.OUTCOME: "what the statistics are correlated with",
    Role.COUNT: "ties or moves between the two regions",
    Role.UTILITY: "mean edge utility, computed elsewhere",
}


def _dropdown(value: str, width: int, *, idle: bool = False) -> Part:
    return (f"  [{fitted(value, width)} ▼]  ", MUTED if idle else ACCENT)


class ColumnsStep(Step):
    NAME = "Columns"
    DEFAULT_CSS = """
    ColumnsStep { layers: lists menu; }
    ColumnsStep > #files { height: auto; max-height: 40%; }
    ColumnsStep > Static { max-height: 3; }
    ColumnsStep > #menu {
        display: none;
        layer: menu;
        dock: right;
        width: 70;
        height: auto;
        max-height: 100%;
        background: $panel;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._files, self._columns, self._menu = Rows("Files", "files"), Rows(), Rows(id="menu")
        self._links = Static()
        self._found: dict[Input, list[tuple[bool, str]]] = {}
        self._options: list[Callable[[], None]] = []
        self._opened_from = self._files

    def compose(self) -> ComposeResult:
        yield from (self._files, self._columns, self._links, self._menu)

    def enter(self) -> None:
        self.screen.set_focus(self._files)
        self._found = {}
        self.draw()
        self._apply(lambda: None)

    def lead(self) -> Content:
        return line("These roles are guessed. Change any that is wrong.")

    def keys(self) -> list[Key]:
        if self._menu.display:
            return [
                Key("up", partial(self.wizard.move, -1), "move", "up/down"),
                Key("enter space", self.pick, "choose"),
                Key("b q tab shift+tab left escape", self._close_menu, "cancel"),
            ]
        on_files = self.screen.focused is self._files
        return [
            Key("space", self.pick, "change"),
            Key("tab", self.screen.focus_next, "columns" if on_files else "files"),
            Key("enter", self._go_on, "next"),
        ]

    def draw(self) -> None:
        files, unused = self.draft.inputs, left_out(self.draft)
        names = widest((file.sample.name for file in files), self.width // 2 - 6)
        held = widest(map(held_in, files), self.width // 2 - 10)
        self._files.fill(
            [
                line(
                    fitted(file.sample.name, names),
                    _dropdown(held_in(file), held, idle=file in unused),
                    ("! see below" if self._warnings(file) else "", WARNING),
                )
                for file in files
            ]
        )
        self._draw_columns()

    def moved(self, rows: Rows) -> None:
        if rows is not self._menu:  # a click beside the menu closes it
            self._menu.display = False
        if rows is self._files:
            self._draw_columns(0)

    def pick(self) -> None:
        file = self._file
        if self._menu.display:
            chosen = self._options[self._menu.at]
            self._close_menu()
            self._apply(chosen)
        elif self.screen.focused is self._files:
            self._offer_holds(file)
        elif self._has_network(file) and self._columns.at == 0:
            self._offer_networks(file)
        elif file.holds in ROLES:
            name = list(file.sample.columns)[self._columns.at - self._has_network(file)]
            options = {
                str(role): partial(file.give, name, role) for role in (*ROLES[file.holds], Role.IGNORE)
            }
            self._open_menu(name, options, file.roles.get(name, Role.IGNORE))

    @property
    def _file(self) -> Input:
        return self.draft.inputs[self._files.at]

    def _has_network(self, file: Input) -> bool:
        return file.holds in (Holds.TIES, Holds.OWN_PERSONS)

    def _warnings(self, file: Input) -> list[str]:
        if reason := left_out(self.draft).get(file):
            return [f"not used: {reason}"]
        lacking = [f"no column is the {role}" for role in file.lacks()]
        return [*lacking, *(said for good, said in self._found.get(file, ()) if not good)]

    def _draw_columns(self, at: int | None = None) -> None:
        file = self._file
        columns = list(file.sample.columns.values()) if file.holds in ROLES else []
        network = ["(network)"] if self._has_network(file) else []
        names = widest([*network, *(column.name for column in columns)], self.width // 3)
        roles = widest([file.network * len(network), *file.roles.values(), Role.IGNORE], 18)
        rows = [line((fitted(name, names), MUTED), _dropdown(file.network, roles)) for name in network]
        for column in columns:
            role = file.roles.get(column.name, Role.IGNORE)
            dropdown = _dropdown(role, roles, idle=role == Role.IGNORE)
            rows.append(
                line(
                    fitted(column.name, names),
                    dropdown,
                    *self._examples(column, role, self.width - names - roles - 8),
                )
            )
        self._columns.fill(rows, at)
        self._columns.border_title = line(f"Columns of {fitted(file.sample.name, self.width - 16).rstrip()}")
        good = [line(("√ ", GOOD), said) for good, said in self._found.get(file, ()) if good]
        self._links.update(lines([line((f"! {said}", WARNING)) for said in self._warnings(file)] or good))

    def _examples(self, column: Column, role: Role, room: int) -> list[Part]:
        missing = column.missing if role in (*ATTRIBUTES, Role.VARIABLE) else []
        note = f"{', '.join(missing)} is missing · " if missing else ""
        values = [value for value in column.distinct.head(EXAMPLES) if value not in missing]
        values = [column.cells.labels.get(value, value) for value in values]
        while len(values) > 1 and len(note + ", ".join(values)) > room:
            values.pop()
        return [(note, WARNING), (fitted(", ".join(values), room - len(note)), MUTED)]

    def _offer_holds(self, file: Input) -> None:
        kinds = (
            [Holds.SHAPES, Holds.UNUSED] if file.sample.is_shapes else [k for k in Holds if k != Holds.SHAPES]
        )
        options = {str(kind): partial(change, self.draft, file, kind) for kind in kinds}
        if not file.sample.problem:
            self._open_menu(file.sample.name, options, file.holds)

    def _offer_networks(self, file: Input) -> None:
        names = list(self.draft.networks(Holds.TIES))
        if file.holds == Holds.TIES:
            names.append(new_network_name(self.draft, [file]))
        if names:
            self._open_menu(
                "Network", {name: partial(setattr, file, "network", name) for name in names}, file.network
            )

    def _open_menu(self, title: str, options: Mapping[str, Callable[[], None]], current: str) -> None:
        self._opened_from = self._files if self.screen.focused is self._files else self._columns
        self._options = [(lambda: None) if name == current else act for name, act in options.items()]
        width = widest(options, 40)
        rows = [line(fitted(name, width), (f"  {MEANINGS.get(name, '')}", MUTED)) for name in options]
        self._menu.fill(rows, list(options).index(current) if current in options else 0)
        self._menu.border_title, self._menu.display = line(fitted(title, 60).rstrip()), True
        self.screen.set_focus(self._menu)

    def _close_menu(self) -> None:
        self.screen.set_focus(self._opened_from)
        self._menu.display = False

    def _apply(self, edit: Callable[[], None]) -> None:
        draft = self.draft

        def edited() -> dict[Input, list[tuple[bool, str]]]:
            edit()
            return {file: links_of(draft, file) for file in draft.inputs}

        def show(found: dict[Input, list[tuple[bool, str]]]) -> None:
            self._found = found
            self.draw()

        self.wizard.work("Comparing the keys", edited, show)

    def _go_on(self) -> None:
        refuse_unfinished(self.draft)
        self.wizard.go_on()
