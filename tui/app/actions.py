"""Every action, declared once: for the keys, the footer, the palette, the help and the session's record."""

from dataclasses import dataclass
from typing import Literal

PANES = (
    "Network",
    "Embeddings",
    "Prediction",
    "SHAP",
    "Utility",
    "Regions",
    "Connectivity",
    "Communities",
    "Sessions",
    "Export",
)
SESSIONS, EXPORT = PANES.index("Sessions"), PANES.index("Export")
DIGITS = "1234567890"


@dataclass(frozen=True)
class Action:
    call: str
    """The Textual action of the workbench."""
    keys: str
    """Textual's names; empty for an action that only the palette offers."""
    shown: str
    help: str
    footer: str = ""
    """Neighbours with the same word share one hint."""
    kind: Literal["moves", "looks", "picks", "changes"] = "looks"
    """The session records what `looks` at once, what `picks` or `changes` when it takes effect, with its
    subject, and never what `moves`. A replay refuses what `changes`."""


ACTIONS = [
    *(Action(f"pane({n})", DIGITS[n], DIGITS[n], f"Show the {name} pane") for n, name in enumerate(PANES)),
    Action("switch", "tab,shift+tab", "tab", "Go to the steps, or to the pane", "focus", "moves"),
    Action("steps", "s", "s", "Show or hide the steps", "steps", "moves"),
    Action("move(-1)", "up,k", "up", "Previous row", kind="moves"),
    Action("move(1)", "down,j", "down", "Next row", kind="moves"),
    Action("page(-1)", "pageup", "pgup", "A page up", kind="moves"),
    Action("page(1)", "pagedown", "pgdn", "A page down", kind="moves"),
    Action("edge(-1)", "home,g", "g", "First row (also home)", kind="moves"),
    Action("edge(1)", "end,G", "G", "Last row (also end)", kind="moves"),
    Action("across(-1)", "left", "left", "Previous dimension, model, order, cell or stage", kind="moves"),
    Action("across(1)", "right", "right", "Next dimension, model, order, cell or stage", kind="moves"),
    Action("play", "space", "space", "Play or pause a replay; elsewhere, a page down", "play", "moves"),
    Action("scrub(-1)", "comma", ",", "Replay: a little earlier", "scrub", "moves"),
    Action("scrub(1)", "full_stop", ".", "Replay: a little later", "scrub", "moves"),
    Action("jump(-1)", "less_than_sign", "<", "Replay: to the previous step", "step", "moves"),
    Action("jump(1)", "greater_than_sign", ">", "Replay: to the next step", "step", "moves"),
    Action("speed(-1)", "minus", "-", "Replay: slower", "speed", "moves"),
    Action("speed(1)", "plus,equals_sign", "+", "Replay: faster", "speed", "moves"),
    Action("open", "enter", "enter", "Open the selected row", "open", "picks"),
    Action("back", "escape,backspace,b", "b", "Go back, or leave a replay (also esc)", "back", "moves"),
    Action("run", "r", "r", "Run this step or pane, and what it needs", "run", "changes"),
    Action("run_all", "R", "R", "Run all missing or stale steps", "run all", "changes"),
    Action("stop", "x", "x", "Stop the run; finished steps are kept", "stop", "changes"),
    Action("view(1)", "v", "v", "Next view of this pane", "view", "picks"),
    Action("view(-1)", "V", "V", "Previous view of this pane", kind="picks"),
    Action("table", "t", "t", "The table, or the chart", "table"),
    Action("choose", "f", "f", "Choose a view, outcome, network, model or attribute", "choose", "picks"),
    Action("find", "slash", "/", "Find a row, a region or a step by name", "find"),
    Action("compare", "c", "c", "Compare two sessions", "compare", "picks"),
    Action("note", "a", "a", "Add a note to the session", "note", "changes"),
    Action("mark", "m", "m", "Mark or unmark this table for export", "mark", "changes"),
    Action("write", "w", "w", "Check the marked tables and write the export", "write", "changes"),
    Action("edit", "e", "e", "Edit the study's settings", "edit", "changes"),
    Action("findings", "i", "i", "The findings so far, in plain sentences", "findings"),
    Action("command", "y", "y", "The same as a headless command"),
    Action("zoom", "z", "z", "Give the pane the whole screen, or take it back", kind="moves"),
    Action("log", "l", "l", "The log of the last run", "log"),
    Action("app.new_study", "n", "n", "Make a new study"),
    Action("app.open_study", "o", "o", "Open another study"),
    *(Action(f"app.restyle('theme', '{name}')", "", "", f"Theme: {name}") for name in ("dark", "light")),
    *(
        Action(f"app.restyle('glyphs', '{name}')", "", "", f"Glyphs: {name}")
        for name in ("unicode", "cp437", "ascii")
    ),
    *(
        Action(f"app.restyle('colours', '{name}')", "", "", f"Colours: {name}")
        for name in ("true", "256", "16", "none")
    ),
    Action("palette", "colon", ":", "List every action and view", "commands", "moves"),
    Action("help", "question_mark", "?", "How to read this pane, and the keys", "help"),
    Action("app.quit", "q", "q", "Quit; a run carries on", "quit"),
]
BY_CALL = {action.call: action for action in ACTIONS}
ALWAYS_IN_FOOTER = ("palette", "help", "app.quit")
