"""The networks, and the persons who are analysed."""

from functools import partial

from sessions.tables import Row, Tables
from tui.report.exhibits import HIDDEN, Exhibits, Listing, Plate, absence, written
from tui.report.heat import heat_map
from tui.report.rows import Line, Track, row_chart, stem
from tui.views.explanation import MOST_LEVELS
from tui.views.network import relation_labels
from tui.views.view import groups

MOST_VARIABLES = 60


def by_layer(rows: list[Row]) -> list[tuple[str, str, Row]]:
    """Return each relation's group and label. Those that are a layer of their own come last, together."""
    layers = list(dict.fromkeys(row["layer"] for row in rows))
    named = [(layer, label, row) for row in rows for layer, label in [relation_labels(row)]]
    named.sort(key=lambda entry: layers.index(entry[0]) if entry[0] else len(layers))
    others = "Other relation types" * any(layer for layer, *_ in named)
    return [(layer or others, label, row) for layer, label, row in named]


def networks(tables: Tables) -> Exhibits:
    yield Listing(
        "The networks",
        "A tie is an unordered pair of persons, whatever relations join them.",
        ["Network"],
        ["Persons", "Without a tie", "Ties"],
        [
            [row["network"], *(written(row[key]) for key in ("persons", "isolated", "ties"))]
            for row in tables.rows("networks")
        ],
    )


def relations(tables: Tables) -> Exhibits:
    for first, rows in groups(tables.about("relations"), "network"):
        if len(rows) > 1:
            yield from row_chart(
                "relations",
                f"Ties by relation type in {first['network']}",
                "A tie counts under each of its relation types, so the lines can add up to more than the"
                " network.",
                [Track("Number of ties"), "Ties"],
                [
                    Line(label, [stem(row["ties"], absent=absence(row)), written(row["ties"])], layer)
                    for layer, label, row in by_layer(rows)
                ],
            )


def linkage(tables: Tables, outcome: str) -> Exhibits:
    yield Listing(
        f"From respondents to the sample for {outcome}",
        "The persons left after each join and filter. Those of the last row are analysed.",
        ["Stage"],
        ["Persons"],
        [[row["stage"], written(row["persons"])] for row in tables.rows("linkage", outcome=outcome)],
    )


def numbers(tables: Tables, outcome: str) -> Exhibits:
    yield Listing(
        f"Numeric variables of the sample for {outcome}",
        "The mean and standard deviation are of the persons who have a value.",
        ["Variable"],
        ["Mean", "SD", "Persons", "Missing"],
        [
            [
                row["variable"],
                *(_measured(row[key]) for key in ("mean", "sd")),
                written(row["persons"]),
                written(row["missing"]),
            ]
            for row in tables.rows("sample_numbers", outcome=outcome)
        ],
    )


def _measured(value: float | None) -> str:
    return written(value, ".2g" if value and abs(value) < 0.1 else ",.2f")


def levels(tables: Tables, outcome: str) -> Exhibits:
    rows = []
    for first, members in groups(tables.about("sample_levels", outcome=outcome), "variable"):
        for number, row in enumerate(members[:MOST_LEVELS]):
            level = "(missing)" if row["level"] is None else row["level"]
            share = HIDDEN if row["persons"] is None else written(row["share"], ".1%")
            rows.append(["" if number else first["variable"], level, written(row["persons"]), share])
        if len(members) > MOST_LEVELS:
            rows.append(
                ["", f"({len(members) - MOST_LEVELS:,} more levels are in the released table)", "", ""]
            )
    yield Listing(
        f"Categorical variables of the sample for {outcome}",
        "Shares are of all the persons analysed, those with a missing value included.",
        ["Variable", "Level"],
        ["Persons", "Share"],
        rows,
    )


def associations(tables: Tables, outcome: str) -> Exhibits:
    rows = [row for row in tables.rows("associations", outcome=outcome) if row["a"] != row["b"]]
    names = list(dict.fromkeys(row[end] for row in rows for end in "ab"))
    drawn = names[:MOST_VARIABLES]
    values = {frozenset((row["a"], row["b"])): row["value"] for row in rows}
    cells = {(a, b): values.get(frozenset((a, b))) for at, a in enumerate(drawn) for b in drawn[:at]}
    if known := {pair: value for pair, value in cells.items() if value is not None}:
        closest = max(known, key=lambda pair: abs(known[pair]))
        yield Plate(
            "associations",
            f"Associations between the variables for {outcome}",
            "Pearson's r for two numbers, point-biserial r for a number and two categories, the correlation"
            " ratio for a number and more categories, and Cramér's V for two categorical variables. The last"
            " two have no sign, and run from 0 to 1."
            + " Hatched cells are hidden or undefined." * (len(known) < len(cells))
            + f" The first {len(drawn)} of {len(names)} variables are drawn." * (len(drawn) < len(names)),
            f"A triangular matrix of {len(drawn)} variables. The closest association shown,"
            f" {known[closest]:.2f}, is between {' and '.join(closest)}.",
            partial(heat_map, cells, drawn[1:], drawn[:-1], "Association"),
        )
