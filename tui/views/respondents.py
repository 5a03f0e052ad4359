"""Who the respondents are."""

from functools import partial

import polars as pl
from rich.console import Group

from tui.draw.charts import Line, chart, grid, table
from tui.draw.look import plain
from tui.draw.tracks import bar
from tui.views.view import Charts, Scene, groups

MISSING = "(missing)"


def numbers(rows: pl.DataFrame, scene: Scene) -> Charts:
    for part in rows.partition_by("outcome"):
        title = plain(f"The respondents' numbers: {part['outcome'][0]}", "bold")
        yield Group(title, table(part.drop("outcome"), scene.page))


def levels(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "outcome"):
        lines = [
            Line(
                [row["variable"], MISSING if row["level"] is None else row["level"]],
                partial(bar, row["share"], look=scene.page.look),
                [f"{row['share']:.1%}", f"{row['persons']:,}"],
            )
            for row in members
        ]
        title = f"The respondents' categories: {first['outcome']}"
        yield chart(title, lines, ["share", "persons"], scene.page, covers=[0, 1])


def associations(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "outcome"):
        names = list(dict.fromkeys(row[side] for row in members for side in "ab"))
        number = {name: str(at) for at, name in enumerate(names, 1)}
        label = {name: f"{number[name]:>2} {name}" for name in names}
        yield grid(
            f"Associations: {first['outcome']}",
            {(label[row["b"]], number[row["a"]]): row["value"] for row in members},
            scene.page,
            "Pearson's r for two numbers, and Cramer's V for two sets of categories. For one of each, the"
            " point-biserial r, or with over two levels the correlation ratio. Only r has a sign.",
            order=list(label.values()),
            signed=True,
        )
