"""Sessions on standard output: their list, two compared, and one's timeline."""

from collections.abc import Sequence
from dataclasses import astuple

import polars as pl
from rich.text import Text

from sessions.history.differences import compare, what_changed
from sessions.history.past import Session
from sessions.history.timeline import Timeline
from sessions.tables import Tables
from tui.app.session_text import compared, entries, entry_row, session_rows, story
from tui.draw.look import plain, standard_output
from tui.options import Form
from tui.printing import print_summary, write_rows

SESSION_COLUMNS = {"session": str, "state": str, "began": str, "seconds": float, "changed": str, "notes": str}
DIFFERENCE_COLUMNS = dict.fromkeys(("part", "name", "a", "b"), str)


def print_sessions(sessions: Sequence[Session], form: Form) -> None:
    if form != "rows":
        rows = [
            (
                session.name,
                session.state_in_words,
                session.record.get("began"),
                session.seconds and round(session.seconds, 1),
                what_changed(before, session) or None,
                "\n".join(session.notes) or None,
            )
            for session, before in zip(sessions, [*sessions[1:], None], strict=False)
        ]
        write_rows(pl.LazyFrame(rows, SESSION_COLUMNS, orient="row"), form)
    elif sessions:
        console = standard_output()
        for row in session_rows(sessions, {}):
            console.print(row, soft_wrap=isinstance(row, Text))
    else:
        print("There is no session yet. Each run makes one.")


def print_differences(a: Session, b: Session, form: Form) -> None:
    comparison = compare(a, b)
    if form == "rows":
        standard_output().print(compared(a, b, comparison))
    else:
        write_rows(
            pl.LazyFrame(list(map(astuple, comparison.differences)), DIFFERENCE_COLUMNS, orient="row"), form
        )


def print_timeline(session: Session) -> None:
    """Print what happened, then the findings of the tables that the session left whole."""
    timeline, console = Timeline(session), standard_output()
    console.print(plain(story(timeline), "bold"), soft_wrap=True)
    console.print()
    for entry in entries(timeline):
        console.print(entry_row(entry, timeline, timeline.ended), soft_wrap=True)
    steps = timeline.final_steps()
    lacking = {
        "were not finished": sum(not (step.result or step.cause) for step in steps),
        "no longer have their stored result": sum(bool(step.cause) for step in steps),
    }
    for why, count in lacking.items():
        if count:
            console.print(f"\nOf its {len(steps):,} steps, {count:,} {why}; the findings leave them out.")
    console.print()
    print_summary(Tables(steps), console)
