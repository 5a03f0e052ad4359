"""The Sessions pane: the list of sessions, two of them compared, or the steps of a replay."""

from bisect import bisect_right
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from sessions.following import RunState
from sessions.history.differences import compare
from sessions.history.past import sessions_in
from sessions.history.timeline import Span, Timeline
from sessions.store import Workspace
from tui.app.focus import Content, Focus, Spot
from tui.app.lines import lines_of, spots_in
from tui.app.marks import marked
from tui.app.session_text import compared, entries, entry_row, session_rows, story, time_of
from tui.app.telling import clock
from tui.draw.charts import Page
from tui.draw.look import GREY, plain

HELP = (
    "A session is the record of one run: the study as it stood, the digests of its inputs, the versions, the "
    "machine, its events, what you did here, and your notes. Each row says what changed since the one "
    "before.\n\n"
    "Enter follows a session that is running, and replays any other: every pane then shows that moment. A "
    "replay reads no input, computes nothing and changes nothing. In this pane left and right scrub, and up "
    "and down jump by step; in any pane, so do , . and < >.\n\n"
    "Press c on two sessions to compare their settings, inputs, versions, machine and results. Dimension "
    "numbers do not carry over between embeddings, so each session's own top dimension is compared."
)
STAMP_GAP = len("  √ ")


def listed(workspace: Workspace, focus: Focus, page: Page) -> Content:
    sessions = sessions_in(workspace)
    named = {session.name: session for session in sessions}
    pair = [named[str(name)] for name in focus.detail[1:] if name in named]
    if not sessions:
        nothing = marked("waits", "There is no session yet. Each run makes one; press R to run the study.")
        return Content("Sessions", lines=lines_of(nothing, page.width))
    if len(pair) == 2:
        a, b = pair
        rows = session_rows(sessions, {a.name: "A", b.name: "B"})
        lines = lines_of(Group(compared(a, b, compare(a, b)), Text(), *rows), page.width)
        return Content("Sessions · compared", lines=lines, listing="compared")
    count = "There is one session" if len(sessions) == 1 else f"There are {len(sessions):,} sessions"
    verb = (
        "follows the running one and replays any other" if sessions[0].state == "running" else "replays one"
    )
    lead = f"{count}. Enter {verb}."
    if focus.compared:
        lead = f"Go to the session to compare with {focus.compared}, and press c again."
    rows = session_rows(sessions, {focus.compared: "A"})
    lines = lines_of(Group(plain(lead, "bold"), Text(), *rows), page.width)
    return Content("Sessions", "c compare · a note", lines, list(spots_in(lines)), listing="sessions")


def replayed(timeline: Timeline, run: RunState, page: Page) -> Content:
    """Only the entries around the moment are drawn, however many there are."""
    top = lines_of(Group(plain(story(timeline), "bold"), *_notes(timeline), Text()), page.width)
    every, room = entries(timeline), max(3, (page.height or 0) - len(top))
    past = every[: bisect_right(every, run.now, key=time_of)]
    here = next((at for at in reversed(range(len(past))) if isinstance(past[at], Span)), None)
    first = max(0, min((here or 0) - room // 2, len(every) - room))
    rows = [entry_row(entry, timeline, run.now) for entry in every[first : first + room]]
    for row in rows:
        row.truncate(page.width, overflow="ellipsis")
    lines = lines_of(Group(*rows) if rows else plain("Its journal names no step.", GREY), page.width)
    spots = []
    if here is not None and isinstance(span := every[here], Span):
        start = len(clock(0, timeline.ended - timeline.began)) + STAMP_GAP
        end = min(page.width, start + plain(span.step).cell_len)
        spots = [Spot(len(top) + here - first, start, end, ("step", span.step), span.step)]
    keys = "left/right scrub · up/down step · - + speed · b leave"
    return Content(
        f"Sessions · replay of {timeline.session.name}", keys, [*top, *lines], spots, listing="replay"
    )


def _notes(timeline: Timeline) -> Sequence[RenderableType]:
    """The newest note, on one line; the rest are among the entries."""
    return [
        Text.assemble(("note: ", GREY), plain(note), no_wrap=True, overflow="ellipsis")
        for note in timeline.session.notes[-1:]
    ]
