"""From the study's status and the user's focus to the lines of the pane, in a thread of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from rich.cells import cell_len
from rich.console import Group
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from sessions.failures import failure_of
from sessions.findings.gates import has_nothing_to_explain
from sessions.findings.leads import LEADS
from sessions.following import RunState
from sessions.reruns import base_outcome
from sessions.status import Status
from sessions.tables import DESCRIPTIONS, Tables
from tui.app import actions, export_pane, sessions_pane
from tui.app.focus import ORDER, Content, Focus, Value
from tui.app.lines import lines_of, spots_in, width_of
from tui.app.marks import marked
from tui.app.notices import notices
from tui.app.panes import PANES, PaneView
from tui.app.sight import Sight
from tui.draw.charts import Page, figure
from tui.draw.look import CONTROL, GREY, plain
from tui.views.catalogue import VIEWS
from tui.views.details import DETAILS
from tui.views.geography import CRAMPED, region_names
from tui.views.view import Scene

SHOW_OPTIONS = ("outcome", "network", "dimension", "weighting", ORDER)
NOISE = "Nothing here is a finding: this outcome is predicted no better than chance."
MOST_ROWS = 5000
FIRST_REGIONAL_PANE = actions.PANES.index("Regions")
SHAP_PANE = actions.PANES.index("SHAP")
EMBEDDINGS_PANE = actions.PANES.index("Embeddings")


class Painter:
    """Keeps the last chart, so that a progress event redraws only the lines above it."""

    def __init__(self) -> None:
        self._last: tuple[tuple[object, ...], Content] | None = None

    def paint(self, sight: Sight) -> Content:
        focus, run, page = sight.focus, sight.run, Page(sight.width, sight.look, sight.height)
        if focus.pane == actions.SESSIONS and sight.timeline:
            return sessions_pane.replayed(sight.timeline, run, page)
        if focus.pane == actions.SESSIONS:
            listing = partial(sessions_pane.listed, sight.workspace, focus, page)
            return self._drawn(listing, page, focus, run.session, run.state, sight.notes_added)
        if sight.status is None:
            advice = "Press e to edit the settings, or mend the file; it is read again as you save."
            problem = marked("failed", f"{sight.problem}\n\n{advice}")
            return Content("The study cannot be read", lines=lines_of(problem, page.width))
        if focus.pane == actions.EXPORT:
            return export_pane.painted(sight.status, run, sight.request, focus, page)
        return self._results(sight.status, run, focus, page)

    def _drawn(self, draw: Callable[[], Content], page: Page, *grounds: object) -> Content:
        """Draw again only if the page or the `grounds` are others than last time."""
        if self._last is None or self._last[0] != (page, grounds):
            try:
                content = draw()
            except Exception as error:  # one chart that cannot be drawn must not end the sitting
                content = Content(lines=lines_of(marked("failed", str(failure_of(error))), page.width))
            self._last = (page, grounds), content
        return self._last[1]

    def _results(self, status: Status, run: RunState, focus: Focus, page: Page) -> Content:
        pane, name = PANES[focus.pane], actions.PANES[focus.pane]
        present = set(status.tables.names)
        views = [view for view in pane.views if view.table in present]
        if not views:
            lack = "This session has nothing here" if run.is_replayed else "Nothing belongs here yet"
            absent = marked("waits", f"{lack}: this pane needs {pane.needs}. Press ? to read more.")
            return Content(name, lines=lines_of(absent, page.width))
        view = next((view for view in views if view.table == focus.views.get(focus.pane)), views[0])
        steps = status.behind(view.table)
        if focus.pane == EMBEDDINGS_PANE:  # DINE's progress shows in either view
            steps = list({step.name: step for other in views for step in status.behind(other.table)}.values())
        tables = status.tables
        if (
            tables.pending(view.table)
            and any(step.cause for step in steps)
            and not (run.is_live and tables.is_current(view.table))
        ):
            tables = next((old for old in status.earlier if old.is_current(view.table)), tables)
        is_old = tables is not status.tables
        above = notices(steps, run, page, plot=focus.pane == EMBEDDINGS_PANE, is_old=is_old)

        body = self._drawn(partial(_charted, tables, view, focus, page), page, tables, view, focus)
        top = lines_of(Group(*above, *([Text()] if above else [])), page.width)
        lines = (
            [list(Segment.apply_style(line, post_style=Style(dim=True))) for line in body.lines]
            if is_old
            else body.lines
        )
        number = f" {views.index(view) + 1}/{len(views)}" if len(views) > 1 else ""
        return replace(
            body,
            title=" · ".join(
                [
                    name,
                    str(focus.detail[0]) if focus.detail else view.title + number,
                    *([body.title] if body.title else []),
                ]
            ),
            lines=[*top, *lines],
            spots=[replace(spot, line=spot.line + len(top)) for spot in body.spots] if top else body.spots,
            is_old=is_old,
            table=view.table,
            views={view.table: view.title for view in views},
        )


def _charted(tables: Tables, view: PaneView, focus: Focus, page: Page) -> Content:
    if not tables.is_current(view.table):
        return Content(
            lines=lines_of(plain(f"This view will show {DESCRIPTIONS[view.table]}.", GREY), page.width)
        )
    rows, choices, chosen = tables[view.table], dict[str, list[Value]](), dict[str, Value]()
    for facet in view.facets:
        if values := rows.select(facet.of).to_series().drop_nulls().unique(maintain_order=True).to_list():
            choices[facet.name] = list(
                dict.fromkeys([*(v for v in facet.preferred(rows, tables) if v in values), *values])
            )
            chosen[facet.name] = _granted(focus.chosen.get(facet.name), choices[facet.name])
            rows = rows.filter((facet.of == chosen[facet.name]) | facet.of.is_null())
    stepping = next((f.name for f in view.facets if f.steps and len(choices.get(f.name, ())) > 1), "")
    if view.orders:
        stepping, choices[ORDER] = ORDER, list(view.orders)
        chosen[ORDER] = _granted(focus.chosen.get(ORDER), view.orders)
        rows = rows.sort(str(chosen[ORDER]), maintain_order=True, nulls_last=True)
    lines = _body(rows, tables, view, replace(focus, chosen=chosen), page)
    corner = ""
    if stepping:
        value, values = chosen[stepping], choices[stepping]
        label = f"{stepping} {value}" if isinstance(value, int) or view.orders else value
        corner = f"◄ {label}, {values.index(value) + 1} of {len(values)} ►"
    return Content(
        " · ".join(
            str(value) for name, value in chosen.items() if name != stepping and len(choices[name]) > 1
        ),
        corner,
        lines,
        list(spots_in(lines)),
        width_of(lines),
        repr((view.table, focus.detail, focus.as_table, chosen.get(ORDER))),
        choices=choices,
        chosen=chosen,
        options=[
            word
            for name in SHOW_OPTIONS
            if name in chosen and (name == ORDER or chosen[name] in rows[name])
            for word in (f"--{name}", str(chosen[name]))
        ],
        stepping=stepping,
        regions=region_names(Scene(tables, page)) if focus.pane >= FIRST_REGIONAL_PANE else {},
    )


def _granted(wish: Value | None, values: Sequence[Value]) -> Value:
    """A table without an outcome's second-best rerun shows the outcome itself, not another."""
    wishes = (wish, base_outcome(wish) if isinstance(wish, str) else None)
    return next((value for value in wishes if value is not None and value in values), values[0])


def _body(
    rows: pl.DataFrame, tables: Tables, view: PaneView, focus: Focus, page: Page
) -> list[list[Segment]]:
    if rows.is_empty() and not focus.detail:
        return lines_of(plain("This table has no rows."), page.width)
    if focus.as_table:
        more = f"The first {MOST_ROWS:,} of {rows.height:,} rows; press y for the command that gives all."
        rest = lines_of(plain(more, GREY), page.width) if rows.height > MOST_ROWS else []
        return [*_tabulated(rows.head(MOST_ROWS), page), *rest]
    if focus.detail:
        lead, kind = [], str(focus.detail[0])
        charts = list(DETAILS[kind](rows, Scene(tables, page), *focus.detail[1:]))
    else:
        is_noise = focus.pane >= SHAP_PANE and has_nothing_to_explain(
            tables, base_outcome(str(focus.chosen.get("outcome")))
        )
        lead = lines_of(
            plain(NOISE if is_noise else LEADS[view.table](rows.to_dicts(), tables), "bold"), page.width
        )
        lead += [[]] if (page.height or 0) >= CRAMPED else []
        scene = Scene(tables, replace(page, height=page.height and page.height - len(lead)))
        charts = list(VIEWS[view.table](rows, scene))
        if view.also and tables.is_current(view.also):
            same = [facet.of == focus.chosen[facet.name] for facet in view.facets]
            charts += VIEWS[view.also](tables[view.also].filter(same), scene)
    drawn = [line for chart in charts for line in ([], *lines_of(chart, page.width))]
    return [*lead, *drawn[1:]]


def _tabulated(rows: pl.DataFrame, page: Page) -> list[list[Segment]]:
    """The pane scrolls sideways, so nothing needs fitting, which takes Rich seconds for thousands of rows."""
    columns = []
    for column in rows:
        cells = [CONTROL.sub("?", figure(value)).replace("\n", " ") for value in (column.name, *column)]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        sides = (gaps, cells) if column.dtype.is_numeric() else (cells, gaps)
        columns.append([left + right for left, right in zip(*sides, strict=True)])
    head, *body = ("  ".join(cells) for cells in zip(*columns, strict=True))
    rule = page.look.line * cell_len(head)
    return [[Segment(head, Style(bold=True))], *([Segment(line)] for line in (rule, *body))]
