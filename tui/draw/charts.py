"""A chart of labelled rows, and a plain table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tui.draw.look import GREY, SKY, Look, plain
from tui.draw.tracks import Scale, axis

Item = tuple[str | int | bool | None, ...]
"""What a row or cell stands for, kind first. The workbench lets the user select and open it."""

GAP, CELL, LOWEST_PLOT = 2, 7, 8
ASCII_HEAD = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
NARROWEST_TRACK, WIDEST_TRACK = 16, 64


@dataclass(frozen=True)
class Page:
    width: int
    look: Look
    height: int | None = None
    """None where the page scrolls away, as in a command's output."""

    def rows_for(self, wanted: int, beside: int = 3) -> int:
        """Return the height of a plot or map that leaves room for `beside` other lines."""
        return wanted if self.height is None else max(LOWEST_PLOT, min(wanted, self.height - beside))


@dataclass(frozen=True)
class Line:
    labels: Sequence[object]
    draw: Callable[[Scale], Text]
    notes: Sequence[str]
    item: Item = ()


def chart(
    title: str,
    lines: Sequence[Line],
    headings: Sequence[str],
    page: Page,
    *,
    covers: Iterable[float | None],
    reference: float | None = None,
    key: str = "",
) -> RenderableType:
    """Return lines on one scale that `covers` some values. `headings` name the notes; `key` is a legend."""
    if not lines:
        return Group(plain(title, "bold"), plain("There is nothing to draw.", GREY))
    labels = [[plain(str(label).replace("\n", " ")) for label in line.labels] for line in lines]
    for at in range(len(lines) - 1, 0, -1):  # a first label that repeats is written once
        if len(labels[at]) > 1 and labels[at][0] == labels[at - 1][0]:
            labels[at][0] = Text()
    label_widths = [max(label.cell_len for label in column) for column in zip(*labels, strict=True)]
    note_widths = [
        max(map(len, column)) for column in zip(headings, *(line.notes for line in lines), strict=True)
    ]
    room = page.width - sum(note_widths) - GAP * (len(label_widths) + len(note_widths))
    while room - sum(label_widths) < NARROWEST_TRACK and max(label_widths) > GAP:
        label_widths[label_widths.index(max(label_widths))] -= 1
    scale = Scale.around(covers, max(NARROWEST_TRACK, min(WIDEST_TRACK, room - sum(label_widths))), reference)

    def row(
        names: Sequence[Text], track: Text, notes: Sequence[str], style: str = "", item: Item = ()
    ) -> Text:
        cells = [fitted(name, width, page.look) for name, width in zip(names, label_widths, strict=True)]
        cells[-1] = selectable(cells[-1], item)
        figures = [Text(note.rjust(width), style) for note, width in zip(notes, note_widths, strict=True)]
        return Text(" " * GAP, no_wrap=True, overflow="crop").join([*cells, track, *figures])

    body = [
        row(names, line.draw(scale), line.notes, item=line.item)
        for names, line in zip(labels, lines, strict=True)
    ]
    foot = row([Text()] * len(label_widths), axis(scale, page.look), headings, GREY)
    return Group(plain(title, "bold"), *body, foot, *([plain(key, GREY)] if key else []))


def grid(
    title: str,
    cells: Mapping[tuple[str, str], float | None],
    page: Page,
    key: str,
    order: Sequence[str] = (),
    items: Mapping[tuple[str, str], Item] | None = None,
    signed: bool = False,
) -> RenderableType:
    """Return values of at most 1 by row and column, each after a shade for its size."""
    rows, columns = (list(dict.fromkeys(place[axis] for place in cells)) for axis in (0, 1))
    ramp, width = " " + page.look.ramp[1:], max(plain(name).cell_len for name in (*rows, *order))

    def cell(place: tuple[str, str]) -> Text:
        if (value := cells.get(place)) is None:
            return Text(("-" if place in cells else "").rjust(CELL))
        shade = ramp[max(0, min(len(ramp) - 1, int((abs(value) if signed else value) * len(ramp))))]
        return Text.assemble(
            " ", (shade, SKY), selectable(Text(f"{value:5.2f}"), (items or {}).get(place, ()))
        )

    lines, across = [], max(1, (page.width - width) // CELL)
    for start in range(0, len(columns), across):
        shown = columns[start : start + across]
        lines.append(Text(" " * width + "".join(name.rjust(CELL) for name in shown), GREY))
        lines += [
            Text.assemble(fitted(plain(name), width, page.look), *(cell((name, column)) for column in shown))
            for name in order or rows
        ]
    return Group(plain(title, "bold"), *lines, plain(key, GREY))


def selectable(text: Text, item: Item) -> Text:
    if item:
        text.apply_meta({"item": item})
    return text


def figure(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def fits_across(rows: pl.DataFrame, page: Page) -> bool:
    """Return whether each row of a table fits on one line."""
    widths = [
        max([len(column.name), *(plain(figure(value)).cell_len for value in column)]) for column in rows
    ]
    return sum(widths) + GAP * (len(widths) - 1) <= page.width


def table(rows: pl.DataFrame, page: Page) -> RenderableType:
    """Return rows as a table, or one below the other where the page is too narrow: no figure is ever cut."""
    cells = [[plain(figure(value)) for value in row] for row in rows.iter_rows()]
    if not fits_across(rows, page):
        pairs = Table.grid(padding=(0, GAP))
        pairs.add_column(style=GREY)
        pairs.add_column(overflow="fold")
        for row in cells:
            for name, cell in zip(rows.columns, row, strict=True):
                pairs.add_row(name, cell)
            pairs.add_row()
        return pairs
    whole = Table(
        box=box.SIMPLE_HEAD if page.look.line == "─" else ASCII_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
    )
    for name, dtype in rows.schema.items():
        whole.add_column(name, justify="right" if dtype.is_numeric() else "left")
    for row in cells:
        whole.add_row(*row)
    return whole


def fitted(text: Text, width: int, look: Look) -> Text:
    text = text.copy()
    if text.cell_len > width:
        text.truncate(width - 1, overflow="crop")
        text.append(look.more)
    text.truncate(width, pad=True)
    return text
