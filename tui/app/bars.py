"""The lines around the pane: the header, the tabs, the progress, the last event and the keys."""

import time
from collections import Counter
from collections.abc import Collection

from rich.style import Style
from rich.text import Text

from sessions.following import RunState
from sessions.journal import Event
from tui.app.actions import ACTIONS, ALWAYS_IN_FOOTER, PANES
from tui.app.marks import MARKS, marked
from tui.draw.look import GREY, SKY, Look, plain
from tui.draw.tracks import progress_bar
from tui.progress import duration

TABS_IN_A_ROW, TAB_WIDTH = 4, 18
GIGABYTE = 10**9
ENDINGS = {"lost": "stopped", "refused": "failed"}


def spread(left: Text, right: Text, width: int) -> Text:
    """Return two texts at the two ends of a line; the left one gives way."""
    left = left.copy()
    left.truncate(max(1, width - right.cell_len - 2), overflow="ellipsis", pad=True)
    return Text.assemble(left, "  ", right)


def header(study: str, run: RunState, width: int, *, starting: bool) -> Text:
    session = f" · session {run.session.name}" if run.session else ""
    state = Text()
    if run.is_live:
        words = f"{run.state} {duration(max(0, run.now - run.began)) if run.began else ''}"
        if run.memory:
            words += f" · memory {run.memory[0] / GIGABYTE:.1f} of {run.memory[1] / GIGABYTE:.0f} GB"
        state = marked(run.state, words)
    elif starting:
        state = marked("running", "starting")
    elif run.session:
        ending = ENDINGS.get(run.state, run.state)
        state = marked(ending, f"last run {ending}")
    return spread(Text.assemble(("tiescope", f"bold {SKY}"), plain(f" · {study}{session}")), state, width)


def tabs(pane: int) -> Text:
    text = Text()
    for number, name in enumerate(PANES):
        label = f"[{number + 1} {name}]" if number == pane else f" {number + 1} {name} "
        text.append(
            label, Style(bold=number == pane, color=SKY if number == pane else None, meta={"pane": number})
        )
        text.append("\n" if number == TABS_IN_A_ROW - 1 else " " * (TAB_WIDTH - len(label)))
    return text


def tally(states: Counter[str]) -> Text:
    return Text("  ").join(
        marked(state, f"{states[state]:,} {state}") for state in MARKS if states[state] and state != "running"
    )


def progress(run: RunState, states: Counter[str], look: Look, width: int) -> Text:
    """What the steps would show, for when they are folded away."""
    if not (run.is_live and run.activity):
        return tally(states)
    counts = Text("  ").join(
        marked(state, f"{states[state]:,}") for state in MARKS if states[state] and state != "running"
    )
    right = Text.assemble(progress_bar(run.activity.share, 12, look), f" {run.activity.share:4.0%}  ", counts)
    return spread(marked(run.state, run.activity.step), right, width)


def told(event: Event) -> Text:
    """Return an event as a line of the log."""
    words = {
        "planned": "steps planned",
        "fingerprinting": "{step}: checking whether its files have changed",
        "step_began": "{step}: began",
        "step_done": "{step}: done",
        "step_reused": "{step}: already up to date",
        "step_failed": "{step}: FAILED. {problem}",
        "run_ended": "the run ended: {ending}, {computed} steps computed",
    }.get(event["event"], "{event}")
    return Text.assemble(
        (time.strftime("%H:%M:%S  ", time.localtime(event["time"])), GREY), plain(words.format_map(event))
    )


def footer(applying: Collection[str], width: int) -> Text:
    """Return as many of the keys that apply as fit; help and quit always do."""

    def hint(key: str, words: str) -> Text:
        return Text.assemble((key, f"bold {SKY}"), f" {words}")

    right = Text("  ").join(hint(a.shown, a.footer) for a in ACTIONS if a.call in ALWAYS_IN_FOOTER)
    left = hint(f"1-{len(PANES)}", "pane")
    for action in (action for action in ACTIONS if action.footer and action.call in applying):
        longer = Text("  ").join([left, hint(action.shown, action.footer)])
        if longer.cell_len + right.cell_len + 2 <= width:
            left = longer
    return spread(left, right, width)
