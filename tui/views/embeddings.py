"""How training went."""

import polars as pl
from rich.console import Group
from rich.text import Text

from sessions.curves import Curves
from sessions.tables import Row
from tui.draw.canvas import curve_plot
from tui.draw.charts import Page
from tui.draw.look import GREY, plain
from tui.draw.tracks import progress_bar, sparkline
from tui.views.view import Charts, Scene

PLOT_HEIGHT, PLOT_WIDTH, SPARK_WIDTH = 12, 80, 24
DINE_LOSSES = ("reconstruction", "orthogonality", "size")


def training(rows: pl.DataFrame, scene: Scene) -> Charts:
    for row in rows.iter_rows(named=True):
        plot = loss_plot(scene.tables.curves("embeddings", embedding=row["embedding"]), scene.page)
        title = plain(f"Loss: {row['embedding']}" if plot else row["embedding"], "bold")
        yield Group(title, *plot, plain(f"{row['persons']:,} persons; {_made(row)}.", GREY))


def _made(row: Row) -> str:
    if row["method"] == "file":
        return f"{row['dimension']} dimensions, read from a file"
    if row["method"] == "line":
        orders = "first and second order" if row["order"] == "both" else f"{row['order']} order"
        return (
            f"{orders}, {row['dimension']} wide{' each' * (row['order'] == 'both')}; {row['epochs']} epochs;"
            f" seed {row['seed']}"
        )
    return (
        f"{row['epochs']} x {row['num_walks']} walks of {row['walk_length']} from each; window"
        f" {row['window_size']}; seed"
        f" {row['seed']}{'' if row['reproducible'] else '; gensim never gives the same vectors twice'}"
    )


def dine(rows: pl.DataFrame, scene: Scene) -> Charts:
    for row in rows.iter_rows(named=True):
        bars = [
            Text.assemble(f"|r| {when:<12}", progress_bar(r, SPARK_WIDTH, scene.page.look), f"  {r:.3f}")
            for when in ("before", "after")
            if (r := row[f"correlation_{when}"]) is not None
        ]
        key = (
            f"{row['steps']:,} steps. The losses are those of noisy batches. |r| is the mean correlation"
            " between two dimensions. The reconstruction misses"
            f" {row['reconstruction'] / row['variance']:.1%} of the variance."
        )
        losses = dine_losses(scene.tables.curves("dine", embedding=row["embedding"]), scene.page)
        yield Group(plain(f"DINE: {row['embedding']}", "bold"), *losses, *bars, plain(key, GREY))


def loss_plot(curves: Curves, page: Page) -> list[Text]:
    points = curves.get("loss")
    return (
        curve_plot(points, min(PLOT_WIDTH, page.width), page.rows_for(PLOT_HEIGHT, 4), page.look)
        if points
        else []
    )


def dine_losses(curves: Curves, page: Page) -> list[Text]:
    return [
        Text.assemble(
            f"{name:<16}",
            sparkline(points, SPARK_WIDTH, page.look),
            f"  {points[0][1]:.3g} to {points[-1][1]:.3g}",
        )
        for name in DINE_LOSSES
        if (points := curves.get(name))
    ]
