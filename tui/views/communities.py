"""Maps of communities, and how alike the partitions are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from string import ascii_uppercase

import polars as pl
from rich.text import Text

from sessions.findings.regions import UNSURE_BELOW
from sessions.stages.connectivity import WEIGHTINGS
from sessions.tables import Row, Tables
from tui.draw.canvas import Cell
from tui.draw.charts import Line, chart, grid
from tui.draw.look import CATEGORIES, GREY, Look, plain
from tui.draw.maps import Atlas
from tui.draw.tracks import bar
from tui.views.geography import GAP, atlas_of, maps
from tui.views.view import Charts, Scene, groups

KEY = (
    f"A letter is a community, small where the runs agreed less than {UNSURE_BELOW:.0%}; a dot has none. "
    "Letters are matched between maps by overlap."
)
SIDES = ("a", "weighting_a", "b", "weighting_b")
NARROWEST = 16
ROOMY = 110
"""From this width three maps stand side by side."""


def communities(rows: pl.DataFrame, scene: Scene) -> Charts:
    beside = 3 if scene.page.width >= ROOMY and not scene.brief else 2
    if not (atlas := atlas_of(scene, beside)):
        yield from profiles(
            scene.tables.about("community_profiles").join(rows, on=["network", "weighting"], how="semi"),
            scene,
        )
        return
    fitting = (scene.page.width + GAP) // (max(atlas.width, NARROWEST) + GAP)
    regions, look = scene.tables.rows("regions"), scene.page.look
    parents = {row["region"]: row["parent"] for row in regions if row["parent"] is not None}
    sides = rows.filter(weighting="dsci") if scene.brief else rows
    for part in sides.drop_nulls("community").partition_by("weighting", maintain_order=True):
        numbers = lettering(scene.tables, part["weighting"][0])
        panels = [
            panel(f"{name}: {len(set(numbers[name].values()))}", atlas, numbers[name], members, look)
            for name, members in ((first["network"], members) for first, members in groups(part, "network"))
        ]
        earlier = next(iter(numbers.values()))
        if parents and not scene.brief and (scene.page.height is None or len(panels) % fitting):
            panels.append(panel(regions[0]["parent_column"], atlas, matched(parents, earlier), [], look))
        yield maps(f"Communities by {WEIGHTINGS[part['weighting'][0]]}", panels, KEY, scene, fitting)


def profiles(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "network", "weighting"):
        labels = {key: first[key] for key in ("network", "weighting")}
        numbers = lettering(scene.tables, first["weighting"])[first["network"]]
        letters = {
            row["community"]: letter(numbers[row["region"]])
            for row in scene.tables.rows("communities", **labels)
            if row["region"] in numbers
        }
        lines = [
            Line(
                [letters[row["community"]], row["largest"]],
                partial(bar, row["regions"], look=scene.page.look),
                [f"{row['regions']:,}", f"{row['agreement']:.0%}", str(row["community"])],
            )
            for row in members
        ]
        title = f"Communities and their largest regions: {first['network']}, {WEIGHTINGS[first['weighting']]}"
        yield chart(
            title,
            lines,
            ["regions", "sure", "number"],
            scene.page,
            covers=[0, *(row["regions"] for row in members)],
        )


def lettering(tables: Tables, weighting: str) -> dict[str, dict[str, int]]:
    """Return by network and region the number of its letter; later networks are matched to the first."""
    numbers: dict[str, dict[str, int]] = {}
    for first, members in groups(
        tables.about("communities", weighting=weighting).drop_nulls("community"), "network"
    ):
        earlier = next(iter(numbers.values()), {})
        numbers[first["network"]] = matched({row["region"]: row["community"] for row in members}, earlier)
    return numbers


def letter(number: int) -> str:
    return ascii_uppercase[number] if number < len(ascii_uppercase) else "+"


def ami(rows: pl.DataFrame, scene: Scene) -> Charts:
    def side(row: Row, end: str) -> str:
        return f"{row[end]} {WEIGHTINGS.get(row[f'weighting_{end}'], '')}".strip()

    values = {(side(row, "b"), side(row, "a")): row["ami"] for row in rows.iter_rows(named=True)}
    numbers = {
        name: str(n) for n, name in enumerate(dict.fromkeys(name for b, a in values for name in (a, b)), 1)
    }
    cells = {(f"{numbers[b]} {b}", numbers[a]): value for (b, a), value in values.items()}
    items = {
        (f"{numbers[side(row, 'b')]} {side(row, 'b')}", numbers[side(row, "a")]): (
            "partitions",
            *(row[key] for key in SIDES),
        )
        for row in rows.iter_rows(named=True)
    }
    order = [f"{number} {name}" for name, number in numbers.items()]
    key = (
        "Adjusted mutual information: 1 is the same partition, 0 is chance. Columns are numbered as the rows."
    )
    yield grid("Likeness of the partitions", cells, scene.page, key, order, items)


def matched(partition: Mapping[str, object], earlier: Mapping[str, int]) -> dict[str, int]:
    """Number the groups so that each takes the number of the earlier group that it overlaps most."""
    numbers: dict[object, int] = {}
    for (group, number), _ in Counter(
        (g, earlier[r]) for r, g in partition.items() if r in earlier
    ).most_common():
        if group not in numbers and number not in numbers.values():
            numbers[group] = number
    fresh = max(earlier.values(), default=-1)
    for group, _ in Counter(partition.values()).most_common():
        if group not in numbers:
            numbers[group] = fresh = fresh + 1
    return {region: numbers[group] for region, group in partition.items()}


def panel(
    caption: str, atlas: Atlas, numbers: Mapping[str, int], members: Sequence[Row], look: Look
) -> list[Text]:
    unsure = {row["region"] for row in members if row["agreement"] < UNSURE_BELOW}

    def mark(region: str, number: int) -> Cell:
        style = f"black on {CATEGORIES[number % len(CATEGORIES)]}" if look.colour else ""
        return letter(number).lower() if region in unsure else letter(number), style

    return [plain(caption), *atlas.marked({r: mark(r, n) for r, n in numbers.items()}, (".", GREY)).lines()]
