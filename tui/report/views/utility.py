"""Edge utility and person strength of the selected dimension."""

from collections.abc import Sequence

import polars as pl

from sessions.findings.orientation import oriented
from sessions.stages.recurrence import RELATION
from sessions.tables import Row, Tables
from tui.report.exhibits import HIDDEN, Exhibits, absence, counted, signed, written
from tui.report.rows import PLAIN, Cell, Line, Marks, Track, row_chart, stem
from tui.report.style import MUTED, Mark
from tui.report.views.reading import UTILITY, readings
from tui.report.views.sample import by_layer
from tui.views.explanation import MOST_LEVELS, PER_MILLE
from tui.views.view import groups

SPREAD = Mark(colour=MUTED, shape="s", size=3)
TENTH = Mark("mean of a tenth of the ties", MUTED, "|", size=4)
TWO_TRACKS = (
    "On the left is the mean; on the right it is drawn again on a wider scale, with 2 standard deviations on"
    " each side. These show the spread, not the uncertainty of the mean."
)


def _cells(row: Row, factor: float, count: str, mark: Mark, tenths: Sequence[float] = ()) -> list[Cell]:
    """Return the cells of `_columns`."""
    if row["mean"] is None:
        return [absence(row, count), "", "", written(row[count])]
    mean, reach = factor * row["mean"], None if row["sd"] is None else 2 * factor * row["sd"]
    dots = [*((factor * tenth, TENTH) for tenth in tenths), (mean, SPREAD)]
    spread = Marks(dots, None if reach is None else (mean - reach, mean + reach))
    return [stem(mean, mark), mean, spread, written(row[count])]


def _columns(measure: str, count: str) -> list[Track | str]:
    return [Track(f"Mean {measure}"), "Mean", Track("The mean ± 2 SD"), count]


def by_relation(tables: Tables, outcome: str) -> Exhibits:
    for reading, rows in readings(tables, "utility", outcome):
        yield from row_chart(
            "utility",
            f"Edge utility by relation type for {reading.subject}",
            "Edge utility is how much more the two persons of a tie share in this dimension than in an"
            f" average one. {reading.meaning} {TWO_TRACKS} A tie counts under each of its types.",
            _columns(UTILITY, "Ties"),
            [
                Line(label, _cells(row, PER_MILLE, "ties", reading.mark(RELATION, row["relation"])), layer)
                for layer, label, row in by_layer(rows.to_dicts())
            ],
        )


def strength(tables: Tables, outcome: str) -> Exhibits:
    for reading, rows in readings(tables, "strength", outcome):
        lines = []
        for first, levels in groups(rows, "attribute"):
            name = first["attribute"]
            cut = f" (the first {MOST_LEVELS} of {len(levels):,} levels)" * (len(levels) > MOST_LEVELS)
            lines += [
                Line(row["level"], _cells(row, 1, "persons", reading.mark(name, row["level"])), name + cut)
                for row in levels[:MOST_LEVELS]
            ]
        yield from row_chart(
            "strength",
            f"Person strength by attribute for {reading.subject}",
            "A person's strength is the sum of edge utility over their ties, so it grows with their number of"
            f" ties. {reading.meaning} {TWO_TRACKS}",
            _columns("person strength", "Persons"),
            lines,
        )


def strength_correlations(tables: Tables, outcome: str) -> Exhibits:
    for reading, rows in readings(tables, "strength_correlations", outcome):
        yield from row_chart(
            "strength-correlations",
            f"Person strength and numeric attributes for {reading.subject}",
            f"Each correlation is over the persons who have the attribute. {reading.meaning}",
            [Track("Pearson's r with person strength", covers=[-1, 1]), "r", "Persons"],
            [
                Line(row["attribute"], [stem(row["r"]), signed(row["r"], 2), written(row["persons"])])
                for row in rows.to_dicts()
            ],
        )


def by_difference(tables: Tables, outcome: str) -> Exhibits:
    for reading, rows in readings(tables, "utility_by_difference", outcome):
        lines = []
        tenths = oriented(tables.about("utility_by_difference_deciles", outcome=outcome), tables).to_dicts()
        for row in rows.to_dicts():
            own = [t["mean"] for t in tenths if (t["attribute"], t["bin"]) == (row["attribute"], row["bin"])]
            cells = _cells(row, PER_MILLE, "ties", PLAIN, [mean for mean in own if mean is not None])
            lines.append(Line(_difference(row, rows), cells, f"Difference in {row['attribute']}"))
        yield from row_chart(
            "utility-by-difference",
            f"Edge utility by how much the two persons differ, for {reading.subject}",
            "For a number, the ties are cut into tenths by the difference between their two persons, and each"
            " line names its mean difference. For ordered levels the difference is in steps; other categories"
            f" are the same or different. Ties with an unknown end are left out. {reading.meaning}"
            f" {TWO_TRACKS} A hidden difference has no line, and where no greater one is left, one step"
            ' reads "different".',
            _columns(UTILITY, "Ties"),
            lines,
        )


def _difference(row: Row, rows: pl.DataFrame) -> str:
    if row["kind"] == "level":
        has_steps = (rows.filter(attribute=row["attribute"])["bin"] > 1).any()
        return (
            "the same"
            if not row["bin"]
            else f"{counted(row['bin'], 'step')} apart"
            if has_steps
            else "different"
        )
    difference = row["difference"]
    mean = HIDDEN if difference is None else written(difference, ",.0f" if difference >= 100 else ".3g")
    return f"tenth {row['bin'] + 1}: {mean}"
