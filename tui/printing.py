"""Results on standard output: the summary of a run, the list of tables, and one table."""

import sys
from collections.abc import Iterable, Mapping

import polars as pl
from rich.console import Console, RenderableType
from rich.table import Table

from engine.errors import InputError, choose_from
from sessions.findings.gates import has_nothing_to_explain
from sessions.findings.summary import findings
from sessions.spreadsheets import as_text
from sessions.tables import DESCRIPTIONS, Tables
from tui.draw.charts import Page, figure, fits_across, table
from tui.draw.look import GREY, look_for, plain, standard_output
from tui.options import Form
from tui.views.catalogue import VIEWS
from tui.views.view import Scene

MOST_LINES = 500


def print_summary(tables: Tables, console: Console) -> None:
    """Print the main charts, then the findings."""
    scene = Scene(tables, _page(console), brief=True)
    for outcome in tables.about("outcomes").get_column("outcome", default=[]):
        for name in (
            ["scores"]
            if has_nothing_to_explain(tables, outcome)
            else ["scores", "ladder", "layer_ranking", "importance", "utility"]
        ):
            if (rows := tables.about(name, outcome=outcome)).height:
                _print(console, VIEWS[name](rows, scene))
    for name in ("similarity", "decay", "communities"):
        if (rows := tables.about(name)).height:
            _print(console, VIEWS[name](rows, scene))
    for heading, sentences in findings(tables).items():
        console.print(plain(heading, "bold"))
        if console.is_terminal:
            console.print(bullets(sentences))
        else:  # a sentence a line, for those who search a log
            console.print(*(plain(f"- {sentence}") for sentence in sentences), sep="\n", soft_wrap=True)
        console.print()


def bullets(sentences: Iterable[str]) -> RenderableType:
    points = Table.grid(padding=(0, 1))
    points.add_column()
    points.add_column(overflow="fold")
    for sentence in sentences:
        points.add_row("-", plain(sentence))
    return points


def print_catalogue(tables: Tables, form: Form) -> None:
    rows = [
        (name, "ready" if tables.is_current(name) else "to run", DESCRIPTIONS[name]) for name in tables.names
    ]
    if form in ("csv", "json"):
        write_rows(pl.LazyFrame(rows, ["table", "state", "holds"], orient="row"), form)
        return
    listing = Table.grid(padding=(0, 2))
    for name, state, holds in rows:
        listing.add_row(
            plain(name, "bold"), plain(state, "" if state == "ready" else "yellow"), plain(holds, GREY)
        )
    standard_output().print(listing)


def print_table(
    tables: Tables,
    name: str,
    form: Form,
    only: Mapping[str, object],
    *,
    partial: bool = False,
    sort: str | None = None,
) -> None:
    """Print a table's rows that have the values in `only`, by the column `sort`; "-score" is downwards."""
    rows, console = _narrowed(tables.scan(name, partial=partial), name, only), standard_output()
    if sort:
        if (column := sort.removeprefix("-")) not in (columns := rows.collect_schema().names()):
            raise InputError(f'The table "{name}" has no column "{column}".', choose_from(column, columns))
        rows = rows.sort(column, descending=column != sort, nulls_last=True, maintain_order=True)
    if form in ("csv", "json"):
        write_rows(rows, form)
    elif not (count := rows.select(pl.len()).collect().item()):
        console.print(plain(f'The table "{name}" has no rows.'))
    elif form == "chart" and name in VIEWS:
        _print(console, VIEWS[name](rows.collect(), Scene(tables, _page(console))))
    else:
        _print_rows(rows.head(MOST_LINES).collect(), count, console)


def _print_rows(first: pl.DataFrame, count: int, console: Console) -> None:
    """On a narrow page, what all rows share is said once. If that is too little, a row takes many lines."""
    page = _page(console)
    if first.height > 1 and not fits_across(first, page):
        shared = [column.name for column in first if column.n_unique() == 1]
        for name in shared:
            console.print(plain(f"{name}: {figure(first[name][0])}", GREY))
        first = first.drop(shared)
    if not fits_across(first, page):
        first = first.head(MOST_LINES // (first.width + 1))
    console.print(table(first, page))
    if count > first.height:
        console.print(plain(f"The first {first.height} of {count:,} rows; --csv gives them all.", GREY))


def _narrowed(rows: pl.LazyFrame, name: str, only: Mapping[str, object]) -> pl.LazyFrame:
    """A row with no value in a column belongs to all of its values, and stays."""
    for column, value in only.items():
        if column not in rows.collect_schema():
            raise InputError(f'The table "{name}" has no column "{column}".', f"leave out --{column}.")
        known = rows.select(pl.col(column).drop_nulls().unique().sort()).collect().to_series().to_list()
        if value not in known:
            fix = (
                f"use {known[0]} to {known[-1]}."
                if known and isinstance(value, int)
                else choose_from(str(value), known)
            )
            raise InputError(f'The table "{name}" has no {column} "{value}".', fix)
        rows = rows.filter((pl.col(column) == value) | pl.col(column).is_null())
    return rows


def write_rows(rows: pl.LazyFrame, form: Form) -> None:
    """Write UTF-8 whatever the terminal's code page, so that no label is changed."""
    out = sys.stdout.buffer
    if form == "json":
        out.write(rows.collect().write_json().encode() + b"\n")
        return
    rows = rows.with_columns(as_text(pl.col(pl.String)))
    out.write(rows.clear().collect().write_csv().encode())
    for block in rows.collect_batches():
        out.write(block.write_csv(include_header=False).encode())


def _page(console: Console) -> Page:
    return Page(console.width, look_for(console))


def _print(console: Console, charts: Iterable[RenderableType]) -> None:
    for chart in charts:
        console.print(chart)
        console.print()
