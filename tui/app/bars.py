"""The lines around the pane: the header, the tabs, the progress, the last event and the keys."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby

from rich.style import Style
from rich.text import Text

from sessions.following import RunState
from tui.app.actions import ACTIONS, ALWAYS_IN_FOOTER, DIGITS, PANES
from tui.app.marks import ENDINGS, MARKS, marked
from tui.draw.look import SKY, YELLOW, Look, plain
from tui.draw.tracks import progress_bar
from tui.progress import COMPILING, duration, workers_in_words

TABS_IN_A_ROW, TAB_GAP = 5, 2
GIGABYTE = 10**9


def spread(left: Text, right: Text, width: int) -> Text:
    """Return two texts at the two ends of a line; the left one gives way."""
    left = left.copy()
    left.truncate(max(1, width - right.cell_len - 2), overflow="ellipsis", pad=True)
    return Text.assemble(left, "  ", right)


def header(study: str, run: RunState, width: int, *, starting: bool) -> Text:
    session = f" · session {run.session.name}" if run.session else ""
    state = Text()
    if run.is_replayed:
        ending = ENDINGS.get(run.state, run.state)
        then = Text("  ") + marked(ending, ending) if run.session else Text()
        state = Text.assemble(("replay · read-only", f"bold {YELLOW}"), then)
    elif run.is_live:
        words = f"{run.state} {duration(max(0, run.now - run.began)) if run.began else ''}"
        if run.workers:  # the memory is that of the run's own process, which then computes nothing
            words += f" · {workers_in_words(run.workers, with_why=False)}"
        elif run.memory:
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
        label = f"[{DIGITS[number]} {name}]" if number == pane else f" {DIGITS[number]} {name} "
        text.append(
            label, Style(bold=number == pane, color=SKY if number == pane else None, meta={"pane": number})
        )
        widest = max(map(len, PANES[number % TABS_IN_A_ROW :: TABS_IN_A_ROW]))
        text.append("\n" if number == TABS_IN_A_ROW - 1 else " " * (widest - len(name) + TAB_GAP))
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
    bar = Text.assemble(progress_bar(run.activity.share, 12, look), f" {run.activity.share:4.0%}")
    others = f"+{len(run.activities) - 1}  " if len(run.activities) > 1 else ""
    right = Text.assemble(others, COMPILING if run.activity.is_compiling else bar, "  ", counts)
    return spread(marked(run.state, run.activity.step), right, width)


def footer(applying: Collection[str], width: int) -> Text:
    """Return as many of the keys that apply as fit; help and quit always do."""

    def hint(key: str, words: str) -> Text:
        return Text.assemble((key, f"bold {SKY}"), f" {words}")

    right = Text("  ").join(hint(a.shown, a.footer) for a in ACTIONS if a.call in ALWAYS_IN_FOOTER)
    left = hint(f"{DIGITS[0]}-{DIGITS[-1]}", "pane")
    offered = (action for action in ACTIONS if action.footer and action.call.partition("(")[0] in applying)
    for words, alike in groupby(offered, lambda action: action.footer):
        longer = Text("  ").join([left, hint(" ".join(action.shown for action in alike), words)])
        if longer.cell_len + right.cell_len + 2 <= width:
            left = longer
    return spread(left, right, width)
