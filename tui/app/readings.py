"""The longer texts that a key opens: help, the log, the findings and a step's story."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sessions.findings.summary import findings
from sessions.following import RunState
from sessions.status import Status
from sessions.tables import Tables
from tui.app import actions, export_pane, sessions_pane
from tui.app.marks import MARKS, marked
from tui.app.panes import PANES
from tui.app.telling import told
from tui.draw.look import CATEGORIES, GREY, SKY, Look, plain
from tui.printing import bullets

STEPS_HELP = (
    "A step is run only when it has no current result. One is stale when a setting, an input or an earlier"
    " step has changed since it ran. Enter shows its pane; r runs it and what it needs. A run goes on after"
    " you quit. Left and right jump by stage, and / finds a step."
)
OWN_HELP = {None: STEPS_HELP, actions.SESSIONS: sessions_pane.HELP, actions.EXPORT: export_pane.HELP}


def help_on(pane: int | None, look: Look) -> RenderableType:
    """Return how to read a pane, or with None the steps, and then the keys."""
    keys = Table.grid(padding=(0, 2))
    keys.add_row(plain(f"{actions.DIGITS[0]}-{actions.DIGITS[-1]}", SKY), "Show a pane")
    for action in actions.ACTIONS[len(actions.PANES) :]:
        if action.keys:
            keys.add_row(plain(action.shown, SKY), action.help)
    card = Text.assemble(
        f"{look.ramp} {look.spark} {look.dots} {look.line}{look.zero} ",
        *((look.block, c) for c in CATEGORIES),
    )
    return Group(
        plain(OWN_HELP[pane] if pane is None or pane in OWN_HELP else PANES[pane].help),
        plain("\nKeys", "bold"),
        keys,
        plain("\nStates", "bold"),
        Text("  ").join(marked(state, state) for state in MARKS),
        plain("\nTest card", "bold"),
        card,
        plain("If this shows boxes or question marks, press : and choose other glyphs.", GREY),
        plain("\nOnly what the Export pane writes has been checked for release; no screen has.", GREY),
    )


def log_of(run: RunState) -> RenderableType:
    lines: list[Text] = []
    for event in run.log:
        lines.append(told(event))
        if event["event"] == "step_failed":
            lines += [
                *(plain(f"  {place}", GREY) for place in event["trace"]),
                plain(f"  Fix: {event['fix']}"),
            ]
    return Group(*lines) if lines else plain("This study has not run yet.")


def findings_of(status: Status) -> RenderableType:
    parts: Sequence[RenderableType] = [
        part
        for heading, sentences in findings(Tables(status.steps.values(), before=status.tables)).items()
        for part in (Text(), plain(heading, "bold"), bullets(sentences))
    ]
    if parts and not all(step.result for step in status.steps.values()):
        parts = [*parts, Text(), marked("stale", "Results that are out of date or unfinished are left out.")]
    return Group(*parts[1:]) if parts else plain("There are no findings yet.")
