"""Similarity of networks, distance decay, and the heaviest pairs."""

import math
from functools import partial
from itertools import cycle

import polars as pl
from rich.console import Group
from rich.text import Text

from sessions.stages.connectivity import WEIGHTINGS
from tui.draw.canvas import log_plot
from tui.draw.charts import Line, chart, grid, table
from tui.draw.look import GREY, SERIES, SKY, plain
from tui.draw.tracks import signed_bar
from tui.views.geography import atlas_of, maps, region_names, web, web_key
from tui.views.view import Charts, Scene, groups

PLOT_HEIGHT, PLOT_WIDTH = 18, 72
LISTED = 5


def similarity(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "a", "b"):
        cells = {(row["layer"], WEIGHTINGS[row["weighting"]]): row["r"] for row in members}
        items = {("combined", label): ("weighting", name) for name, label in WEIGHTINGS.items()}
        reasons = "".join(
            f" Missing: {reason}." for reason in dict.fromkeys(r["reason"] for r in members) if reason
        )
        key = (
            f"Pearson r of log weights, on the {first['pairs']:,} pairs with ties in both (fewer by layer). "
            f"SCI divides Count by the possible ties; DSCI divides SCI by its mean at that distance.{reasons}"
        )
        yield grid(f"Similarity: {first['a']} and {first['b']}", cells, scene.page, key, items=items)


def similarity_by_distance(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "a", "b"):
        lines = [
            Line(
                [f"{row['from_km']:.3g} to {row['to_km']:.3g} km"],
                partial(signed_bar, row["r"], look=scene.page.look),
                ["-" if row["r"] is None else f"{row['r']:.2f}", f"{row['pairs']:,}"],
            )
            for row in members
        ]
        title = f"DSCI similarity by distance: {first['a']} and {first['b']}"
        key = " ".join(
            f"Missing: {reason}." for reason in dict.fromkeys(r["reason"] for r in members) if reason
        )
        yield chart(
            title,
            lines,
            ["r", "pairs"],
            scene.page,
            covers=[1, *(r["r"] for r in members)],
            reference=0,
            key=key,
        )


def scatter(rows: pl.DataFrame, scene: Scene) -> Charts:
    look = scene.page.look
    for first, cells in groups(rows, "a", "b", "weighting"):
        fullest = math.log1p(max(cell["pairs"] for cell in cells))
        points = [
            (
                c["weight_a"],
                c["weight_b"],
                (look.ramp[round(math.log1p(c["pairs"]) / fullest * (len(look.ramp) - 1))], SKY),
            )
            for c in sorted(cells, key=lambda cell: cell["pairs"])
        ]
        pair = {key: first[key] for key in ("a", "b", "weighting")}
        r = "".join(
            f", r = {row['r']:.2f}"
            for row in scene.tables.rows("similarity", layer="combined", **pair)
            if row["r"] is not None
        )
        yield Group(
            plain(
                f"{WEIGHTINGS[first['weighting']]} of each pair: {first['b']} (up) against {first['a']}{r}",
                "bold",
            ),
            *log_plot(points, min(PLOT_WIDTH, scene.page.width), scene.page.rows_for(PLOT_HEIGHT, 5), look),
            plain(f"Both axes are logarithmic; {look.ramp} runs from few pairs to many.", GREY),
        )


def decay(rows: pl.DataFrame, scene: Scene) -> Charts:
    look, points, legend = scene.page.look, [], []
    for (first, _), glyph, colour in zip(groups(rows, "network"), cycle(look.markers), cycle(SERIES)):
        network = first["network"]
        points += [
            (b["distance_km"], b["sci"], (glyph, colour))
            for b in scene.tables.rows("decay_bins", network=network)
        ]
        for row in scene.tables.rows("decay", network=network):
            slope = (
                f"no exponent: {row['reason']}"
                if row["exponent"] is None
                else f"exponent {row['exponent']:.2f}"
            )
            bound = "" if row["exponent_at_most"] is None else f" to {row['exponent_at_most']:.2f} (censored)"
            legend.append(Text.assemble((glyph, colour), " ", plain(f"{network}: {slope}{bound}")))
    plot = (
        log_plot(points, min(PLOT_WIDTH, scene.page.width), scene.page.rows_for(PLOT_HEIGHT, 5), look)
        if points
        else []
    )
    key = plain(
        "Both axes are logarithmic. Compare slopes, not heights: the networks' populations differ.", GREY
    )
    yield Group(
        plain("Distance decay: mean SCI by distance in km", "bold"), *plot, *legend, *([key] if plot else [])
    )


def heaviest(rows: pl.DataFrame, scene: Scene) -> Charts:
    atlas, names = atlas_of(scene), region_names(scene)
    for part in rows.partition_by("weighting", maintain_order=True):
        if atlas:
            panels = []
            for (first, pairs), colour in zip(groups(part, "network"), cycle(SERIES)):
                drawn = web(atlas, [(pair["source"], pair["target"]) for pair in pairs], colour, {}, scene)
                panels.append([plain(f"{first['network']}: {len(pairs)} pairs"), *drawn])
            yield maps(
                f"The heaviest pairs by {WEIGHTINGS[part['weighting'][0]]}", panels, web_key(scene), scene
            )
        top = part.filter(pl.col("rank") <= LISTED).with_columns(pl.col("source", "target").replace(names))
        yield table(top.select("network", "weighting", "source", "target", "weight"), scene.page)
