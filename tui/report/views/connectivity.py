"""The heaviest pairs, the similarity of networks, and distance decay."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from statistics import fmean

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator

from sessions.stages.connectivity import HEAVIEST, WEIGHTINGS
from sessions.tables import Row, Tables
from tui.report.atlas import NO_MAP, Atlas
from tui.report.exhibits import HIDDEN, Exhibits, Gap, Plate, absence, counted, written
from tui.report.heat import heat_map
from tui.report.rows import Line, Track, row_chart, stem
from tui.report.style import (
    BLUE,
    DOUBLE,
    INK,
    PAPER,
    SINGLE,
    add_legend,
    fitted,
    log_axes,
    name_panel,
    panels,
    series,
    tick,
)
from tui.views.view import groups

LINES_PER_REGION = 2
"""More would cover a map of few regions with nearly all its pairs."""
MEANINGS = {
    "count": "Count is the number of ties between two regions.",
    "sci": "SCI is the number of ties between two regions over the number possible.",
    "dsci": "DSCI is SCI over the mean SCI of the pairs at that distance.",
}


def heaviest_pairs(tables: Tables) -> Exhibits:
    if not (atlas := Atlas.of(tables)):
        yield Gap("The heaviest pairs of regions", NO_MAP)
        return
    names = {row["region"]: row["name"] for row in tables.rows("regions")}
    shown = tables.about("heaviest_pairs").drop_nulls("weight").sort("rank", maintain_order=True)
    most = min(HEAVIEST, LINES_PER_REGION * len(atlas.centres))
    for part in shown.partition_by("weighting", maintain_order=True):
        weighting, networks = part["weighting"][0], [pairs[:most] for _, pairs in groups(part, "network")]
        tops = [
            f"In {top['network']} the heaviest shown joins"
            f" {' and '.join(names.get(top[end]) or top[end] for end in ('source', 'target'))}."
            for top, *_ in networks
        ]
        yield Plate(
            f"heaviest-pairs-{weighting}",
            f"The heaviest pairs of regions by {WEIGHTINGS[weighting]}",
            f"A line joins each of a network's heaviest released pairs, {most} at most; thicker lines"
            f" rank higher. {MEANINGS[weighting]}",
            f"A map for each network, with lines between regions. {' '.join(tops)}",
            partial(_draw_heaviest, atlas, networks),
        )


def _draw_heaviest(atlas: Atlas, networks: Sequence[Sequence[Row]]) -> Figure:
    figure, maps, room = atlas.sheet(len(networks))
    for number, (axes, pairs) in enumerate(zip(maps, networks, strict=True)):
        atlas.paint(axes, dict.fromkeys(atlas.outlines, PAPER))
        atlas.join(axes, [(pair["source"], pair["target"]) for pair in pairs], BLUE)
        title = f"{pairs[0]['network']} by {WEIGHTINGS[pairs[0]['weighting']]}, {counted(len(pairs), 'pair')}"
        name_panel(axes, number if len(maps) > 1 else None, title, room - 0.3)
    return figure


def scatter(tables: Tables) -> Exhibits:
    shown = tables.about("similarity_scatter").drop_nulls(["weight_a", "weight_b", "pairs"])
    for part in shown.partition_by("a", "b", maintain_order=True):
        a, b = part["a"][0], part["b"][0]
        r = {row["weighting"]: row["r"] for row in tables.rows("similarity", a=a, b=b, layer="combined")}
        grids = {
            WEIGHTINGS[name] + ("" if r.get(name) is None else f", r = {written(r[name], '.2f')}"): cells
            for name, cells in ((first["weighting"], cells) for first, cells in groups(part, "weighting"))
        }
        yield Plate(
            "pair-weights",
            f"The weight of each pair of regions in {a} and in {b}",
            "Pairs with ties in both networks are counted on a grid; a square is shaded by the number of"
            " pairs in it. Both axes are logarithmic, and r is the correlation of the logarithms. The"
            " narrower the cloud, the more the networks agree.",
            f"A scatter plot for each weighting: {'; '.join(grids)}.",
            partial(_draw_scatter, grids),
        )


def _draw_scatter(grids: dict[str, list[Row]]) -> Figure:
    width = DOUBLE if len(grids) > 1 else SINGLE
    figure, plots = panels(len(grids), width, len(grids), 2.3 if len(grids) == 3 else 2.8)
    scale = LogNorm(1, max(2, *(cell["pairs"] for cells in grids.values() for cell in cells)))
    for number, (axes, (title, cells)) in enumerate(zip(plots, grids.items(), strict=True)):
        xs, ys, pairs = ([cell[key] for cell in cells] for key in ("weight_a", "weight_b", "pairs"))
        squares = axes.scatter(xs, ys, 4, pairs, marker="s", linewidths=0, cmap="viridis", norm=scale)
        axes.set(xscale="log", yscale="log")
        log_axes(axes)
        first, room = cells[0], width / len(grids) - 0.7
        name = WEIGHTINGS[first["weighting"]]
        axes.set(
            xlabel=fitted(f"{name} in {first['a']}", room), ylabel=fitted(f"{name} in {first['b']}", 1.7)
        )
        name_panel(axes, number if len(plots) > 1 else None, title, room)
    ticks = LogLocator(subs=(1, 3))
    bar = figure.colorbar(squares, ax=plots, label="Pairs of regions", aspect=30, pad=0.02, ticks=ticks)
    bar.formatter = FuncFormatter(tick)
    bar.minorticks_off()
    return figure


def similarity(tables: Tables) -> Exhibits:
    for first, members in groups(tables.about("similarity"), "a", "b"):
        title = f"The similarity of {first['a']} and {first['b']}, by layer and weighting"
        layers, weightings = list(dict.fromkeys(row["layer"] for row in members)), list(WEIGHTINGS.values())
        cells = dict.fromkeys(product(layers, weightings))  # a hidden cell may have no row
        cells |= {(row["layer"], WEIGHTINGS[row["weighting"]]): row["r"] for row in members}
        reasons = "; ".join(dict.fromkeys(absence(row) for row in members if row["r"] is None))
        if all(r is None for r in cells.values()):
            yield Gap(title, f"None of its values is in the release: {reasons}.")
            continue
        told = [
            f"{layer} by {name} {written(r, '.2f')}" for (layer, name), r in cells.items() if r is not None
        ]
        yield Plate(
            "similarity",
            title,
            "Pearson's r between the logarithms of the two networks' weights, on the pairs of regions with"
            " ties in both. A network that lacks a layer takes part with all its ties. "
            + " ".join(MEANINGS.values())
            + (f" Hatched cells have no value ({reasons or HIDDEN})." if None in cells.values() else ""),
            f"A matrix of correlations: {', '.join(told)}.",
            partial(heat_map, cells, layers, weightings, "Pearson's r of the log weights"),
        )


def similarity_by_distance(tables: Tables) -> Exhibits:
    for first, members in groups(tables.about("similarity_by_distance"), "a", "b"):
        yield from row_chart(
            "similarity-by-distance",
            f"The similarity of {first['a']} and {first['b']}, by distance",
            "The pairs of regions are cut by distance into ranges of equal count. Within each range, r"
            f" correlates the logarithms of DSCI in the two networks. {MEANINGS['dsci']}",
            [Track("Pearson's r of log DSCI", covers=[1]), "r", "Pairs"],
            [
                Line(
                    _range(row),
                    [stem(row["r"], absent=absence(row)), written(row["r"], ".2f"), written(row["pairs"])],
                )
                for row in members
            ],
        )


def _range(row: Row) -> str:
    if None in (row["from_km"], row["to_km"]):
        return f"range {row['range']}"
    form = ",.0f" if row["to_km"] >= 10 else ".1f"
    return f"{row['from_km']:{form}} to {row['to_km']:{form}} km"


def decay(tables: Tables) -> Exhibits:
    networks, undrawn = {}, []
    exponents = {row["network"]: row for row in tables.rows("decay")}
    for first, bins in groups(tables.about("decay_bins"), "network"):
        name = first["network"]
        if shown := [(row["distance_km"], row["sci"]) for row in bins if row["sci"] and row["distance_km"]]:
            networks[name + _exponent(exponents.get(name))] = shown, exponents.get(name, {}).get("exponent")
        if len(shown) < len(bins):
            undrawn.append(f"{len(bins) - len(shown):,} of the {len(bins):,} bins of {name}")
    if networks:
        yield Plate(
            "distance-decay",
            "How ties thin out with distance",
            "Each mark is the mean SCI of the pairs of regions in one bin of distance. Both axes are"
            " logarithmic, so the exponent is a slope: the dashed line has it, and is laid through the middle"
            " of the marks. Compare slopes, not heights, since the networks' populations differ."
            + (f" Hidden or without ties, and not drawn: {', '.join(undrawn)}." if undrawn else ""),
            f"A plot of mean SCI against distance. {'; '.join(networks)}.",
            partial(_draw_decay, networks),
        )


def _exponent(row: Row | None) -> str:
    if row is None:
        return ""
    if row["exponent"] is None:
        return f": no exponent ({absence(row)})"
    bound = row["exponent_at_most"]
    censored = "" if bound is None else f" ({written(bound, '.2f')} with censored pairs at their most)"
    return f": exponent {written(row['exponent'], '.2f')}{censored}"


def _draw_decay(networks: dict[str, tuple[list[tuple[float, float]], float | None]]) -> Figure:
    figure, (axes,) = panels(1, SINGLE, 1, 2.7)
    axes.set(xscale="log", yscale="log", xlabel="Distance (km)", ylabel="Mean SCI (ties per possible tie)")
    handles = []
    for number, (name, (bins, exponent)) in enumerate(networks.items()):
        mark, (km, sci) = series(name, number), zip(*bins, strict=True)
        handles.append(axes.add_line(mark.at(km, sci)))
        if exponent is not None:
            middle_km, middle_sci = (math.exp(fmean(map(math.log, values))) for values in (km, sci))
            ends = np.array([min(km), max(km)])
            slope = middle_sci * (ends / middle_km) ** exponent
            axes.add_line(Line2D(ends, slope, color=INK, linestyle="--", linewidth=0.6, zorder=4))
    axes.autoscale_view()
    log_axes(axes)
    add_legend(figure, handles)
    return figure
