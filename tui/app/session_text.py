"""Sessions, timelines and comparisons as text, for the Sessions pane and for the commands."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sessions.history.differences import Comparison, what_changed
from sessions.history.past import Session
from sessions.history.timeline import Span, Timeline
from sessions.journal import Event
from tui.app.marks import ENDINGS, marked
from tui.app.telling import clock, day_and_time, words
from tui.draw.charts import selectable
from tui.draw.look import GREY, YELLOW, plain
from tui.progress import duration

Entry = Span | Event
ABSENT = {"settings": "(default)", "inputs": "(not read)"}
HEADINGS = {"tables": "Tables that differ"}
ENDED = {
    "done": "It finished in {}.",
    "failed": "It ended after {}, with a failed step.",
    "refused": "It refused its input after {}.",
    "stopped": "It was stopped after {}.",
    "lost": "Its journal ends after {} without a last word: it was killed, or the journal was cut short.",
    "running": "It is still running; its first {} are recorded.",
    "silent": "It has been silent for minutes, and may have been killed; its first {} are recorded.",
}


def session_rows(sessions: Sequence[Session], letters: dict[str, str]) -> Iterator[RenderableType]:
    """Yield a line for each session, newest first, and its notes. `letters` mark the compared ones."""
    for session, before in zip(sessions, [*sessions[1:], None], strict=True):
        if len(letters) < 2 or session.name in letters:
            yield _row(session, letters.get(session.name, " "), what_changed(before, session))
            for note in session.notes:
                yield Padding(Text.assemble(("note: ", GREY), plain(note)), (0, 0, 0, 8), expand=False)


def _row(session: Session, letter: str, changed: str) -> Text:
    took = "" if session.seconds is None or session.state == "running" else duration(session.seconds)
    return Text.assemble(
        (f"{letter} ", f"bold {YELLOW}"),
        selectable(plain(session.name), ("session", session.name)),
        "  ",
        marked(ENDINGS.get(session.state, session.state), f"{session.state_in_words:<8}"),
        f"{day_and_time(session.began):>17}{took:>8}  ",
        plain(changed or "no change", "" if changed else GREY),
        no_wrap=True,
        overflow="ellipsis",
    )


def compared(a: Session, b: Session, comparison: Comparison) -> RenderableType:
    """Return one sentence, the differences by part, and what to keep in mind."""
    parts = list(dict.fromkeys(difference.part for difference in comparison.differences))
    causes = [part for part in parts if part not in ("results", "tables")]
    given = f"differ in {_and(causes)}" if causes else f"have the same {_and(comparison.compared)}"
    other = sum(difference.part == "tables" for difference in comparison.differences)
    if other:
        found = f"{other} of {other + comparison.same_tables} tables {'differs' if other == 1 else 'differ'}"
    else:
        found = "every table is the same" if comparison.same_tables else "neither finished a table"
    rows = Table.grid(padding=(0, 2))
    for _ in range(3):
        rows.add_column(overflow="fold")
    for part, differences in groupby(comparison.differences, lambda difference: difference.part):
        rows.add_row()
        heading = HEADINGS.get(part, part.capitalize())
        rows.add_row(plain(heading, "bold"), plain(f"A {a.name}", GREY), plain(f"B {b.name}", GREY))
        absent = plain(ABSENT.get(part, "(none)"), GREY)
        for difference in differences:
            sides = (absent if side is None else plain(side) for side in (difference.a, difference.b))
            rows.add_row(plain(difference.name), *sides)
    return Group(
        plain(f"Sessions {a.name} and {b.name} {given}; {found}.", "bold"),
        *(plain(caution, GREY) for caution in comparison.cautions),
        *([rows] if parts else []),
    )


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def story(timeline: Timeline) -> str:
    """Return when a session began, what it computed and how it ended."""
    session, done = timeline.session, sum(span.ending == "done" for span in timeline.spans)
    began = f"of {day_and_time(timeline.began)} " if timeline.began else ""
    ending = ENDED.get(session.state, "It ended after {}.").format(duration(timeline.ended - timeline.began))
    computed = f"Session {session.name} {began}computed {done:,} step{'' if done == 1 else 's'}."
    return " ".join(filter(None, [computed, ending, session.last_event.get("problem")]))


def entries(timeline: Timeline) -> list[Entry]:
    """Return the steps that were worked on and what the user did, in order."""
    return sorted([*timeline.spans, *timeline.session.user_events], key=time_of)


def time_of(entry: Entry) -> float:
    return entry.began if isinstance(entry, Span) else entry["time"]


def entry_row(entry: Entry, timeline: Timeline, now: float) -> Text:
    """Return an entry as it stood at a moment. What the user did before or after the run has its date."""
    when, whole = time_of(entry), timeline.ended - timeline.began
    into = clock(when - timeline.began, whole)
    if not isinstance(entry, Span):
        is_within = timeline.began <= when <= timeline.ended
        dated = "" if is_within else f"  {day_and_time(when)}"
        return Text.assemble(
            (into if is_within else " " * len(into), GREY), "    ", plain(words(entry)), (dated, GREY)
        )
    goes_on = entry.ending == "stopped" and not entry.problem and timeline.session.state == "running"
    is_over = now >= entry.ended and not goes_on
    state = entry.ending if is_over else "running" if now >= when else "waits"
    how = {"done": "", "stopped": "unfinished after "}.get(state, "failed after ")
    took = f"  {how}{duration(entry.ended - when)}" if is_over else ""
    problem = f": {entry.problem}" if state == "failed" else ""
    return Text.assemble((into, GREY), "  ", marked(state, entry.step), (took, GREY), plain(problem))
