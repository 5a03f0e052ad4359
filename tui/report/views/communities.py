"""Maps of communities, and how alike the partitions are."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from sessions.findings.regions import UNSURE_BELOW
from sessions.stages.connectivity import WEIGHTINGS
from sessions.tables import Row, Tables
from tui.draw.look import CATEGORIES
from tui.report.atlas import NO_MAP, Atlas
from tui.report.exhibits import Exhibits, Gap, Listing, Plate, counted, sentences, written
from tui.report.heat import heat_map
from tui.report.style import INK, MUTED, POINT, SMALLEST_TYPE, TYPE, add_legend, fitted, name_panel
from tui.report.views.connectivity import MEANINGS
from tui.views.communities import letter, lettering, matched

AMI = "Adjusted mutual information (AMI) is 1 for the same partition, and 0 for no more alike than by chance."
PALENESS = 0.4
MOST_CORNERS, FEW_REGIONS = 4, 100


@dataclass(frozen=True)
class Partition:
    name: str
    numbers: Mapping[str, int]
    """By region, the number of its letter."""
    unsure: Collection[str] = ()

    @property
    def size(self) -> str:
        return counted(len(set(self.numbers.values())), "group")


def communities(tables: Tables) -> Exhibits:
    if not (atlas := Atlas.of(tables)):
        yield Gap("Maps of the communities", NO_MAP)
        return
    parents = {region: parent for region, parent in atlas.parents.items() if parent is not None}
    parent_column = next((row["parent_column"] for row in tables.rows("regions")), None)
    for weighting, named in WEIGHTINGS.items():
        rows = tables.rows("communities", weighting=weighting)
        partitions = [
            Partition(network, numbers, {row["region"] for row in rows if _is_unsure(row, network)})
            for network, numbers in lettering(tables, weighting).items()
        ]
        if not partitions:
            continue
        borders = f"Heavy lines are the borders of {parent_column}." if atlas.parent_borders else ""
        if len(set(parents.values())) > 1 and (not borders or len(partitions) % 2 == 0):
            partitions.append(Partition(str(parent_column), matched(parents, partitions[0].numbers)))
        likeness = tables.rows("ami", weighting=weighting)
        if not 2 <= len({row[end] for row in likeness for end in "ab"}) <= MOST_CORNERS:
            likeness = []
        yield Plate(
            f"communities-{weighting}",
            f"Communities of regions by {named}",
            sentences(
                "Regions with the same letter are one community; letters are matched between the maps by"
                " overlap, and left out where there is no room. A lower-case letter marks a region on which"
                f" the runs agreed less than {UNSURE_BELOW:.0%}.",
                borders,
                MEANINGS[weighting],
                likeness and f"The last panel compares the partitions. {AMI}",
            ),
            "A map for each partition. " + " ".join(f"{p.name} has {p.size}." for p in partitions),
            partial(_draw, atlas, partitions, likeness),
        )


def _is_unsure(row: Row, network: str) -> bool:
    return row["network"] == network and row["agreement"] is not None and row["agreement"] < UNSURE_BELOW


def _draw(atlas: Atlas, partitions: Sequence[Partition], likeness: Sequence[Row]) -> Figure:
    figure, maps, room = atlas.sheet(len(partitions) + bool(likeness))
    for number, (axes, partition) in enumerate(zip(maps, partitions, strict=False)):
        atlas.paint(axes, {region: _fill(group) for region, group in partition.numbers.items()})
        atlas.draw_parents(axes)
        _write_letters(axes, atlas, partition, room)
        title = f"{partition.name}, {partition.size}"
        name_panel(axes, number if len(maps) > 1 else None, title, room - 0.3)
    if likeness:
        _draw_likeness(maps[-1], likeness, room)
        name_panel(maps[-1], len(partitions), "AMI of the partitions", room)
    if hatching := atlas.hatching(*(partition.numbers for partition in partitions)):
        add_legend(figure, hatching)
    return figure


def _fill(group: int) -> tuple[float, float, float]:
    red, green, blue = (
        PALENESS + (1 - PALENESS) * part for part in to_rgb(CATEGORIES[group % len(CATEGORIES)])
    )
    return red, green, blue


def _write_letters(axes: Axes, atlas: Atlas, partition: Partition, room: float) -> None:
    """The letters are markers: hundreds of texts on each map would take seconds to draw."""
    size, places = TYPE if len(atlas.centres) <= FEW_REGIONS else SMALLEST_TYPE, defaultdict(list)
    for region in atlas.with_room(partition.numbers, 1.15 * size * POINT, room):
        text = letter(partition.numbers[region])
        places[text.lower() if region in partition.unsure else text].append(atlas.centres[region])
    for text, points in places.items():
        glyph = TextPath((0, 0), text, size=size)
        box = glyph.get_extents()
        marker = glyph.transformed(Affine2D().translate(-(box.x0 + box.x1) / 2, -(box.y0 + box.y1) / 2))
        reach = 2 * np.abs(marker.vertices).max()
        axes.plot(
            *np.array(points).T, linestyle="", marker=marker, markersize=reach, markeredgewidth=0, color=INK
        )


def _draw_likeness(axes: Axes, likeness: Sequence[Row], room: float) -> None:
    names = list(dict.fromkeys(row[end] for row in likeness for end in "ab"))
    turns = [math.tau * (0.75 - (number + 0.5) / len(names)) for number in range(len(names))]
    corners = {
        name: np.array([math.cos(turn), math.sin(turn)]) for name, turn in zip(names, turns, strict=True)
    }
    axes.update_datalim([(-1.4, -1), (1.4, 1.2)])
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    for row in likeness:
        start, end = corners[row["a"]], corners[row["b"]]
        line = {"linestyle": ":"} if row["ami"] is None else {"linewidth": 0.5 + 3 * max(0, row["ami"])}
        axes.plot(*np.array([start, end]).T, color=MUTED)[0].set(**line)
        # The two diagonals of a square cross in the middle.
        x, y = start + (0.3 if len(names) == 4 and np.allclose(start, -end) else 0.5) * (end - start)
        ground = {"facecolor": "white", "linewidth": 0, "pad": 2}
        axes.text(x, y, written(row["ami"], ".2f"), ha="center", va="center", weight="bold", bbox=ground)
    for name, (x, y) in corners.items():
        frame = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6}
        axes.text(x, y, fitted(name, 0.3 * room), ha="center", va="center", bbox=frame)


def likeness(tables: Tables) -> Exhibits:
    def side(row: Row, end: str) -> str:
        return ", ".join(filter(None, [row[end], WEIGHTINGS.get(row[f"weighting_{end}"])]))

    cells = {(side(row, "b"), side(row, "a")): row["ami"] for row in tables.rows("ami")}
    if known := {pair: value for pair, value in cells.items() if value is not None}:
        rows, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        most = max(known, key=known.__getitem__)
        yield Plate(
            "partitions",
            "How alike all the partitions are",
            sentences(
                f"Each cell compares two partitions of the regions. {AMI}",
                len(known) < len(cells) and "Hatched cells have no value.",
            ),
            f"A triangular matrix of AMI. The highest shown, {known[most]:.2f}, is for {' and '.join(most)}.",
            partial(heat_map, cells, rows, columns, "Adjusted mutual information"),
        )


def consensus(tables: Tables) -> Exhibits:
    yield Listing(
        "The consensus behind each partition",
        "Louvain runs until all runs agree. Where they did not settle, the most frequent partition is given.",
        ["Network", "Weighting", "Settled"],
        ["Communities", "Regions", "Modularity", "Runs", "Rounds"],
        [
            [
                row["network"],
                WEIGHTINGS[row["weighting"]],
                {True: "yes", False: "no", None: ""}[row["settled"]],
                *(written(row[key]) for key in ("communities", "regions")),
                written(row["modularity"], ".3f"),
                *(written(row[key]) for key in ("runs", "rounds")),
            ]
            for row in tables.rows("consensus")
        ],
    )
