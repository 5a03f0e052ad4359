"""From the study's status and the user's focus to the lines of the pane, in a thread of its own."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import polars as pl
from rich.console import Console, Group, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from sessions.failures import failure_of
from sessions.findings.leads import LEADS
from sessions.findings.outcomes import has_nothing_to_explain
from sessions.following import RunState
from sessions.status import Status
from sessions.tables import DESCRIPTIONS, Tables
from tui.app import actions
from tui.app.focus import Content, Focus, Spot, Value
from tui.app.marks import marked
from tui.app.notices import notices
from tui.app.panes import PANES, PaneView
from tui.draw.charts import Page, table
from tui.draw.look import GREY, plain
from tui.views.catalogue import VIEWS
from tui.views.details import DETAILS
from tui.views.geography import CRAMPED, region_names
from tui.views.view import Scene

ORDER = "sort"
SHOW_OPTIONS = ("outcome", "network", "dimension", "weighting", ORDER)
NOISE = "Nothing here is a finding: this outcome is predicted no better than chance."
MOST_ROWS, TABLE_WIDTH = 500, 2000
FIRST_REGIONAL_PANE = actions.PANES.index("Regions")
SHAP_PANE = actions.PANES.index("SHAP")
EMBEDDINGS_PANE = actions.PANES.index("Embeddings")


class Painter:
    """Keeps the last chart, so that a progress event redraws only the lines above it."""

    def __init__(self) -> None:
        self._last: tuple[tuple[object, ...], Content] | None = None

    def paint(self, status: Status, run: RunState, focus: Focus, page: Page) -> Content:
        pane, name = PANES[focus.pane], actions.PANES[focus.pane]
        present = set(status.tables.names)
        views = [view for view in pane.views if view.table in present]
        if not views:
            absent = marked(
                "waits", f"Nothing belongs here yet: this pane needs {pane.needs}. Press ? to read more."
            )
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

        wanted = (tables, view, focus, page)
        if self._last is None or self._last[0] != wanted:
            try:
                self._last = wanted, _charted(tables, view, focus, page)
            except Exception as error:  # one chart that cannot be drawn must not end the sitting
                self._last = (
                    wanted,
                    Content(lines=lines_of(marked("failed", str(failure_of(error))), page.width)),
                )
        body = self._last[1]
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
            spots=[replace(spot, line=spot.line + len(top)) for spot in body.spots],
            is_old=is_old,
            table=view.table,
            views=[view.table for view in views],
        )


def lines_of(renderable: RenderableType, width: int) -> list[list[Segment]]:
    console = Console(
        file=io.StringIO(), width=width, color_system="truecolor", legacy_windows=False, highlight=False
    )
    return console.render_lines(renderable, pad=False)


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
            wish = focus.chosen.get(facet.name)
            chosen[facet.name] = wish if wish is not None and wish in values else choices[facet.name][0]
            rows = rows.filter((facet.of == chosen[facet.name]) | facet.of.is_null())
    stepping = next((f.name for f in view.facets if f.steps and len(choices.get(f.name, ())) > 1), "")
    if view.orders:
        stepping, choices[ORDER], wish = ORDER, list(view.orders), focus.chosen.get(ORDER)
        chosen[ORDER] = wish if wish is not None and wish in view.orders else view.orders[0]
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
        list(_spots(lines)),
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


def _body(
    rows: pl.DataFrame, tables: Tables, view: PaneView, focus: Focus, page: Page
) -> list[list[Segment]]:
    if rows.is_empty() and not focus.detail:
        return lines_of(plain("This table has no rows."), page.width)
    if focus.as_table:
        more = plain(
            f"The first {MOST_ROWS} of {rows.height:,} rows; press y for the command that gives all.", GREY
        )
        shown = table(rows.head(MOST_ROWS), replace(page, width=TABLE_WIDTH))
        return lines_of(Group(shown, *([more] if rows.height > MOST_ROWS else [])), TABLE_WIDTH)
    if focus.detail:
        lead, kind = [], str(focus.detail[0])
        charts = list(DETAILS[kind](rows, Scene(tables, page), *focus.detail[1:]))
    else:
        is_noise = focus.pane >= SHAP_PANE and has_nothing_to_explain(
            tables, str(focus.chosen.get("outcome"))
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


def _spots(lines: Sequence[Sequence[Segment]]) -> Iterator[Spot]:
    for number, line in enumerate(lines):
        start = 0
        for item, group in groupby(
            line, lambda segment: segment.style.meta.get("item") if segment.style else None
        ):
            segments = list(group)
            end = start + Segment.get_line_length(segments)
            if item:
                yield Spot(number, start, end, item, "".join(segment.text for segment in segments).strip())
            start = end
