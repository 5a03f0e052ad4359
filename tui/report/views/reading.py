"""How to read a dimension's utility and strength: what its sign means, and which of it is stable."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from sessions.findings.gates import explains_something, positive_side
from sessions.findings.orientation import direction_of, oriented, stable_names
from sessions.tables import Tables
from tui.draw.look import VERMILION
from tui.report.findings import is_judged
from tui.report.rows import PLAIN
from tui.report.style import Mark

UTILITY = "edge utility \N{MULTIPLICATION SIGN} 1,000"
STABLE = Mark("stable over seeds", VERMILION, "D")
UNSTABLE = Mark("not stable", filled=False)


@dataclass(frozen=True)
class Reading:
    subject: str
    meaning: str
    marks: Mapping[tuple[str, str], Mark] = field(default_factory=dict)
    """By kind and name, for the patterns that were tested with other seeds."""

    def mark(self, kind: str, name: str) -> Mark:
        return self.marks.get((kind, name), PLAIN)


def given(network: str, dimension: int | None) -> Reading:
    """Return the reading of a utility that came with its network."""
    subject = network if dimension is None else f"{network}, dimension {dimension}"
    return Reading(subject, "The utility was computed elsewhere, and its sign is as it came.")


def readings(tables: Tables, name: str, outcome: str) -> Iterator[tuple[Reading, pl.DataFrame]]:
    """Yield a table's rows for the outcome's selected dimension, oriented."""
    rows = tables.about(name, outcome=outcome)
    if rows.is_empty():
        return
    dimension = rows["dimension"][0]
    for selected in tables.rows("selected", outcome=outcome):
        dimension = selected["dimension"] if selected["dimension"] in rows["dimension"] else dimension
    direction = direction_of(tables, outcome, dimension)
    meaning = (
        sign_meaning(tables, outcome)
        if direction
        else "This dimension has no direction in the release, so the sign says nothing by itself."
    )
    meaning += " The released table has the opposite signs." * (direction == -1)
    reading = Reading(f"{outcome}, dimension {dimension}", meaning, _marks(tables, outcome, dimension))
    yield reading, oriented(rows.filter(pl.col("dimension").eq_missing(dimension)), tables)


def sign_meaning(tables: Tables, outcome: str) -> str:
    if not is_judged(tables, outcome):
        return (
            "Positive means more of the outcome, or of its class in focus. The release does not tell whether"
            " this dimension is more than noise."
        )
    if not explains_something(tables, outcome):
        return "The selected dimension is noise, so nothing here is a finding about the outcome."
    return f"Positive means {positive_side(tables, outcome)}."


def _marks(tables: Tables, outcome: str, dimension: int) -> dict[tuple[str, str], Mark]:
    if not (is_judged(tables, outcome) and explains_something(tables, outcome)):
        return {}
    tested = [row for row in tables.rows("stability", outcome=outcome) if row["stable"] is not None]
    stable = {
        kind: stable_names(tables, outcome, dimension, kind) for kind in {row["kind"] for row in tested}
    }
    return {
        (row["kind"], row["name"]): STABLE if row["name"] in stable[row["kind"]] else UNSTABLE
        for row in tested
    }
