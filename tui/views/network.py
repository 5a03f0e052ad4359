"""Counts of ties and of persons, as bars."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from sessions.tables import Row
from tui.draw.charts import Line, chart
from tui.draw.tracks import bar
from tui.views.view import Charts, Scene, View, groups


def _bars(title: str, by: str, labels: Callable[[Row], Sequence[object]], count: str, key: str = "") -> View:
    def view(rows: pl.DataFrame, scene: Scene) -> Charts:
        for first, members in groups(rows, by):
            lines = [
                Line(labels(row), partial(bar, row[count], look=scene.page.look), [f"{row[count]:,}"])
                for row in members
            ]
            covers = [0, *(row[count] for row in members)]
            yield chart(f"{title}: {first[by]}", lines, [count], scene.page, covers=covers, key=key)

    return view


def relation_labels(row: Row) -> list[str]:
    named = row["label"] if row["label"] == row["relation"] else f"{row['relation']} {row['label']}"
    return ["" if row["layer"] == row["relation"] else row["layer"], named]


def _degrees(row: Row) -> list[str]:
    lowest, highest = row["lowest"], row["highest"]
    return [
        f"{lowest:,}" + ("" if lowest == highest else " or more" if highest is None else f" to {highest:,}")
    ]


degrees = _bars("Persons by their number of ties", "network", _degrees, "persons")
relations = _bars(
    "Ties by relation type", "network", relation_labels, "ties", "A tie counts under each of its types."
)
layers = _bars(
    "Ties by layer", "network", lambda row: [row["layer"]], "ties", "A tie counts in each of its layers."
)
linkage = _bars("Persons after each join and filter", "outcome", lambda row: [row["stage"]], "persons")
classes = _bars("Persons in each class", "outcome", lambda row: [row["class"]], "persons")
