"""What a view is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl
from rich.console import RenderableType

from sessions.tables import Row, Tables
from tui.draw.charts import Page

Charts = Iterator[RenderableType]


@dataclass(frozen=True)
class Scene:
    tables: Tables
    page: Page
    brief: bool = False
    """Whether to draw the main chart only."""


View = Callable[[pl.DataFrame, Scene], Charts]
"""From the rows of its table, perhaps narrowed by the user, to charts."""


def groups(rows: pl.DataFrame, *by: str) -> Iterator[tuple[Row, list[Row]]]:
    """Yield each group's first row and all its rows, in the table's order."""
    for part in rows.partition_by(by, maintain_order=True):
        members = part.to_dicts()
        yield members[0], members
