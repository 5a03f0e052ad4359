"""The Export pane: which tables are asked for, what the disclosure check makes of each, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType
from rich.text import Text

from sessions.exports.outcome import Checked
from sessions.following import RunState
from sessions.status import Status
from sessions.tables import DESCRIPTIONS
from tui.app.exporter import Request
from tui.app.focus import Content, Focus
from tui.app.lines import lines_of, spots_in
from tui.app.marks import marked
from tui.draw.charts import Page, selectable
from tui.draw.look import GREEN, GREY, SKY, VERMILION, YELLOW, plain
from tui.printing import bullets

HELP = (
    "Only an export is checked for disclosure; every other pane shows its figures unchecked. Press m on a "
    "row here, or on a chart in another pane, to mark its table. With none marked, every table is asked "
    "for.\n\n"
    "r checks the request and writes nothing. A table passes, has cells hidden, is left to the output "
    "checker's review, or is held back; enter says why. w checks again and writes the folder. A table "
    "that is out of date or unfinished cannot be exported.\n\n"
    "Passing prepares the site's output check and does not replace it. The rules are those under [export] in "
    "the study file."
)
LOOKS = {
    "passes": ("√", GREEN),
    "partly hidden": ("!", YELLOW),
    "review": ("?", YELLOW),
    "held": ("x", VERMILION),
}
NAME_WIDTH, STATE_WIDTH = 23, len("partly hidden")


def painted(status: Status, run: RunState, request: Request, focus: Focus, page: Page) -> Content:
    if run.is_replayed:
        words = "A replay cannot be exported: an export is of the study as it is now. Press b to leave it."
        return Content("Export", lines=lines_of(marked("waits", words), page.width))
    checks, title = request.checks_on(status.grounds), f"Export · rules: {status.export.rules}"
    if focus.detail and (table := str(focus.detail[1])) in status.tables.names:
        why = _why(table, status, request, checks.get(table))
        return Content(f"Export · {table}", lines=lines_of(Group(*why), page.width), listing="why")
    names = [*status.tables.names, *sorted(request.marked - {*status.tables.names})]
    rows = [_row(name, status, request, checks.get(name), page) for name in names]
    lines = lines_of(Group(*_lead(status, request, checks), Text(), *rows), page.width)
    keys = "enter why · m mark · r check · w write"
    return Content(title, keys, lines, list(spots_in(lines)), listing="export")


def _lead(status: Status, request: Request, checks: Mapping[str, Checked]) -> Iterator[Text]:
    asked = _counted(len(request.marked), "marked table") if request.marked else "all tables"
    if request.doing:
        yield marked("running", f"{request.doing} the export. You can go on working; x stops it.")
        yield plain(request.progress, GREY)
    elif request.problem:
        yield marked("failed", request.problem)
    elif checks and (known := [checks[table] for table in request.marked or checks if table in checks]):
        unchecked = len(request.marked or status.tables.names) - len(known)
        more = f" {_counted(unchecked, 'more table')} to check: press r." if unchecked else ""
        yield plain(_verdict(Counter(check.status for check in known)) + more, "bold")
        if request.folder:
            yield marked("done", f"Written to {request.folder}. Its folder checker must stay inside.")
        else:
            yield plain("This prepares the site's output check, and does not replace it.", GREY)
    elif not any(map(status.is_whole, status.tables.names)):
        yield marked(
            "waits", "Nothing can be exported yet: no table is up to date. Press R to run the study."
        )
    else:
        yield plain(f"The request is for {asked}, and has not been checked.", "bold")
        yield plain("Press r to check it, or m to mark only the tables that you need.", GREY)


def _verdict(counts: Counter[str]) -> str:
    going, hidden, held = counts.total() - counts["held"], counts["partly hidden"], counts["held"]
    return (
        f"{going} of {_counted(counts.total(), 'table')} can go to the checker"
        + (f", {hidden} partly hidden" if hidden else "")
        + (f"; {held} {'is' if held == 1 else 'are'} held back." if held else ".")
    )


def _row(table: str, status: Status, request: Request, check: Checked | None, page: Page) -> Text:
    if not status.is_whole(table):
        state, why = _unfit(table, status)
        verdict, note = (
            marked(state, ("out of date" if state == "stale" else "not run").ljust(STATE_WIDTH)),
            why,
        )
    elif check:
        glyph, colour = LOOKS[check.status]
        verdict = Text.assemble((glyph, f"bold {colour}"), f" {check.status:<{STATE_WIDTH}}")
        note = " ".join(check.reasons) if check.status in ("held", "review") else _size(check)
    else:
        is_asked = table in request.marked or not request.marked
        verdict, note = plain(f"  {'unchecked' * is_asked:<{STATE_WIDTH}}", GREY), DESCRIPTIONS[table]
    box = Text("[m]", f"bold {SKY}") if table in request.marked else Text("[ ]", GREY)
    name = selectable(plain(table), ("table", table))
    row = Text.assemble(
        box, " ", name, " " * max(1, NAME_WIDTH - len(table)), verdict, " ", plain(note, GREY)
    )
    row.truncate(page.width, overflow="ellipsis")
    return row


def _why(table: str, status: Status, request: Request, check: Checked | None) -> Iterator[RenderableType]:
    yield plain(f"{table}: {DESCRIPTIONS[table]}.", "bold")
    yield Text()
    if not status.is_whole(table):
        state, why = _unfit(table, status)
        yield marked(state, f"It cannot be exported: {why}. Press R to run the study.")
    elif check:
        glyph, colour = LOOKS[check.status]
        size = "" if check.status == "held" else f": {_size(check)}"
        yield Text.assemble((glyph, f"bold {colour}"), f" {check.status.capitalize()}{size}.")
        yield bullets(check.reasons)
    elif request.doing:
        yield marked("running", f"{request.doing} the export.")
    elif request.marked and table not in request.marked:
        yield plain("It is not marked, so it stays out of the export. Press m to mark it.")
    else:
        yield plain("It has not been checked in this request. Press r to check.")


def _unfit(table: str, status: Status) -> tuple[str, str]:
    """Return the state of a table that is not whole, and the cause."""
    if cause := next((step.cause for step in status.behind(table) if step.cause), None):
        return "stale", cause
    return "waits", "no run has finished it" if status.tables.pending(
        table
    ) else "the study no longer gives it"


def _size(check: Checked) -> str:
    return _counted(check.rows, "row") + (f", {check.hidden:,} with hidden cells" if check.hidden else "")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
