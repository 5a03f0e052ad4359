"""Whether the patterns recur: with other seeds, and with the second-best model."""

from collections.abc import Sequence

from sessions.findings.checks import seeds_of
from sessions.reruns import SECOND_BEST
from sessions.stages.recurrence import FEWEST_RANKED, RELATION
from sessions.tables import Row, Tables
from tui.draw.look import VERMILION
from tui.report.exhibits import HIDDEN, Exhibits, Listing, signed, written
from tui.report.rows import Cell, Line, Marks, Track, dot, row_chart
from tui.report.style import INK, Mark
from tui.report.views.reading import STABLE, UNSTABLE, UTILITY, readings, sign_meaning
from tui.report.views.sample import by_layer
from tui.views.explanation import MOST_LEVELS, PER_MILLE
from tui.views.view import groups

THRESHOLD = Mark("what chance reaches", INK, "|", size=8)
RERUNS = (Mark("main model"), Mark("second-best model", VERMILION, "s", filled=False, size=5))


def stability(tables: Tables, outcome: str) -> Exhibits:
    patterns = tables.about("stability", outcome=outcome)
    if patterns.is_empty():
        return
    ties = patterns.filter(kind=RELATION).sort("mean", descending=True, nulls_last=True, maintain_order=True)
    levels = [
        row
        for first, rows in groups(patterns, "kind")
        if first["kind"] != RELATION
        for row in rows[:MOST_LEVELS]
    ]
    is_cut = len(levels) + ties.height < patterns.height
    cut = f" An attribute's first {MOST_LEVELS} levels are drawn." if is_cut else ""
    # A relation type that is alone cannot differ from all ties.
    for rows, what, measure, unit, whole in (
        (ties.to_dicts() if ties.height > 1 else [], "relation types", UTILITY, PER_MILLE, "ties"),
        (levels, "attributes", "person strength", 1, "persons"),
    ):
        seeds = next((seeds_of([row], tables) for row in rows if row["repeats"]), "seeds")
        yield from row_chart(
            "stability",
            f"Stability of the {what} for {outcome}, over {seeds}",
            "The explanation was repeated with other seeds. On the left is the mean"
            f" over the seeds, with their range. {sign_meaning(tables, outcome)} On the right is the size of"
            " that mean, in standard deviations over the dimensions. A pattern is stable if all seeds agree"
            " in sign and its size passes the stroke, which the largest pattern of randomly drawn dimensions"
            " passes one time in twenty." + (cut if whole == "persons" else ""),
            [Track(f"Mean {measure}, less that of all {whole}"), "Mean", Track("Size (SD)"), "Stable"],
            [
                Line(row["label"], _stability_cells(row, unit), "" if whole == "ties" else row["kind"])
                for row in rows
            ],
        )


def _stability_cells(row: Row, unit: float) -> list[Cell]:
    if row["mean"] is None or row["stable"] is None:
        return [HIDDEN, "", "", ""]
    mark = STABLE if row["stable"] else UNSTABLE
    mean, lowest, highest = (row[key] and row[key] * unit for key in ("mean", "lowest", "highest"))
    sizes = [
        (value, own)
        for value, own in ((row["threshold"], THRESHOLD), (row["size"], mark))
        if value is not None
    ]
    return [dot(mean, lowest, highest, mark), mean, Marks(sizes), "yes" if row["stable"] else "no"]


def dimensions(tables: Tables, outcome: str) -> Exhibits:
    def cells(row: Row) -> list[str]:
        numbers = [
            written(row[key], form)
            for key, form in (("dimension", "d"), ("direction", "+d"), ("best_match", "d"), ("r", "+.2f"))
        ]
        return [written(row["seed"], "d"), *numbers]

    yield Listing(
        f"The dimension that each seed selects for {outcome}",
        "The best match is the seed's dimension that is most like the first seed's selected one, and r is"
        " their correlation. Dimensions seldom recur; patterns of ties can.",
        [],
        ["Seed", "Selected dimension", "Direction", "Best match", "r"],
        [cells(row) for row in tables.rows("stability_dimensions", outcome=outcome)],
    )


def sensitivity(tables: Tables, outcome: str) -> Exhibits:
    def correlation(row: Row) -> str:
        too_few = row["items"] is not None and row["items"] < FEWEST_RANKED
        return "too few items" if too_few else signed(row["rank_correlation"], 2)

    yield Listing(
        f"The main model against the second-best for {outcome}",
        "A rank correlation of 1 means that both models put the items in the same order.",
        ["Pattern"],
        ["Items", "Rank correlation"],
        [
            [row["pattern"], written(row["items"]), correlation(row)]
            for row in tables.rows("sensitivity", outcome=outcome)
        ],
    )
    runs = [found for name in (outcome, outcome + SECOND_BEST) for found in readings(tables, "utility", name)]
    if len(runs) == len(RERUNS):
        (_, main), (rerun, second) = runs
        means = dict(second.select("relation", "mean").rows())
        yield from row_chart(
            "sensitivity",
            f"Edge utility under the main and the second-best model for {outcome}",
            "Each model selects its own dimension, so compare the order of the relation types that both have,"
            f" and not the sizes. Of the main model: {sign_meaning(tables, outcome)} Of the second-best:"
            f" {rerun.meaning}",
            [Track(f"Mean {UTILITY}"), "Main", "Second"],
            [
                Line(label, _both([row["mean"], means[row["relation"]]]), layer)
                for layer, label, row in by_layer(main.to_dicts())
                if row["relation"] in means
            ],
        )


def _both(means: Sequence[float | None]) -> list[Cell]:
    scaled = [mean and mean * PER_MILLE for mean in means]
    dots = [(mean, mark) for mean, mark in zip(scaled, RERUNS, strict=True) if mean is not None]
    return [Marks(dots) if dots else HIDDEN, *(HIDDEN if mean is None else mean for mean in scaled)]
