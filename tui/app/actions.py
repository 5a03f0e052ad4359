"""Every action, declared once. The keys, the footer, the palette and the help all read this."""

from dataclasses import dataclass

PANES = ("Network", "Embeddings", "Prediction", "SHAP", "Utility", "Regions", "Connectivity", "Communities")


@dataclass(frozen=True)
class Action:
    call: str
    """The Textual action of the workbench."""
    keys: str
    """Textual's names; empty for an action that only the palette offers."""
    shown: str
    help: str
    footer: str = ""


ACTIONS = [
    *(Action(f"pane({n})", str(n + 1), str(n + 1), f"Show the {name} pane") for n, name in enumerate(PANES)),
    Action("switch", "tab,shift+tab", "tab", "Go to the steps, or to the pane", "focus"),
    Action("steps", "s", "s", "Show or hide the steps", "steps"),
    Action("move(-1)", "up,k", "up", "Previous row"),
    Action("move(1)", "down,j", "down", "Next row"),
    Action("page(-1)", "pageup", "pgup", "A page up"),
    Action("page(1)", "pagedown,space", "pgdn", "A page down"),
    Action("across(-1)", "left", "left", "Previous dimension, model, weighting or cell"),
    Action("across(1)", "right", "right", "Next dimension, model, weighting or cell"),
    Action("open", "enter", "enter", "Open the selected row", "open"),
    Action("back", "escape,backspace,b", "b", "Go back (also esc or backspace)", "back"),
    Action("run", "r", "r", "Run this step or pane, and what it needs", "run"),
    Action("run_all", "R", "R", "Run all missing or stale steps", "run all"),
    Action("stop", "x", "x", "Stop the run; finished steps are kept", "stop"),
    Action("view", "v", "v", "Next view of this pane", "view"),
    Action("table", "t", "t", "The table, or the chart", "table"),
    Action("choose", "f", "f", "Choose the outcome, network, model or attribute", "choose"),
    Action("find", "slash", "/", "Find a region, a relation or a step by name", "find"),
    Action("edit", "e", "e", "Edit the study's settings", "edit"),
    Action("findings", "i", "i", "The findings so far, in plain sentences", "findings"),
    Action("command", "y", "y", "The same as a headless command"),
    Action("zoom", "z", "z", "Give the pane the whole screen, or take it back"),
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
    Action("palette", "colon", ":", "List every action", "commands"),
    Action("help", "question_mark", "?", "How to read this pane, and the keys", "help"),
    Action("app.quit", "q", "q", "Quit; a run carries on", "quit"),
]
ALWAYS_IN_FOOTER = ("palette", "help", "app.quit")
