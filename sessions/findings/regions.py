"""Findings on regions: who is left out, utility on the map, connectivity and communities."""

from collections.abc import Iterator
from itertools import groupby

from sessions.findings.gates import explains_something, positive_side
from sessions.findings.orientation import oriented
from sessions.findings.phrases import named
from sessions.reruns import SECOND_BEST
from sessions.stages.connectivity import WEIGHTINGS
from sessions.tables import Row, Tables

SMALLEST_M, FEWEST_BINS = 2000, 10
UNSURE_BELOW = 0.8
"""A region whose agreement is lower lies on an uncertain border."""
SAME_EXPONENT_WITHIN = 0.05


def region_findings(tables: Tables) -> Iterator[str]:
    if coverage := tables.rows("region_coverage"):
        left_out = sorted(
            (row for row in coverage if not row["compared"]), key=lambda r: (r["reason"], r["name"])
        )
        yield f"{len(coverage) - len(left_out):,} of {len(coverage):,} regions are compared."
        for reason, rows in groupby(left_out, lambda row: row["reason"]):
            yield f"Left out, with {reason}: {named([row['name'] for row in rows])}."
    placed = tables.rows("region_networks")
    for row in placed:
        if row["without_region"]:
            yield (
                f"{row['without_region']:,.0f} ties of {row['network']} are left out: an end is in no region"
                " that is used."
            )
        if any(other["layers_left_out"] for other in placed):
            yield f"Of {row['network']}, " + (
                f"only {row['layers']} is used." if row["layers_left_out"] else "all ties are used."
            )
        if row["combined"] == "sum":
            yield f"The layers of {row['network']} are added up, so a tie in two layers counts twice."
    for row in tables.rows("networks") if placed else ():
        if row["network"] not in {other["network"] for other in placed}:
            yield f"{row['network']} is not compared: its persons have no region."
    planar = [row for row in tables.rows("regions", in_degrees=False) if None not in (row["x"], row["y"])]
    if planar and all(
        max(r[axis] for r in planar) - min(r[axis] for r in planar) < SMALLEST_M for axis in "xy"
    ):
        yield (
            "Take care: x and y are taken as metres, but look like kilometres, or like degrees (lon and lat)."
        )
    yield from _strength(tables)


def _strength(tables: Tables) -> Iterator[str]:
    correlations = oriented(tables.about("region_correlations"), tables).to_dicts()
    outcome_column = next((row["outcome_column"] for row in tables.rows("regions")), None)
    for (network, outcome), group in groupby(correlations, lambda row: (row["network"], row["outcome"])):
        rows, subject = list(group), f"Region strength Q in {network}"
        if network is None:
            subject = str(outcome_column)
        elif outcome is not None:
            if outcome.endswith(SECOND_BEST) or not explains_something(tables, outcome):
                continue
            (selected,) = tables.rows("selected", outcome=outcome)
            rows = [row for row in rows if row["dimension"] == selected["dimension"]]
            subject += f" (dimension {selected['dimension']}; high means {positive_side(tables, outcome)})"
        elif rows[0]["dimension"] is not None:
            subject += f" (dimension {rows[0]['dimension']})"
        for row in (row for row in rows if row["variable"] == outcome_column):
            yield f"{subject} and {outcome_column}: {_correlation(row)}."
            subject = "Q"
        if others := [row for row in rows if row["variable"] != outcome_column and row["r"] is not None]:
            best = max(others, key=lambda row: abs(row["r"]))
            yield f"{subject} goes most closely with {best['variable']}: {_correlation(best)}."


def _correlation(row: Row) -> str:
    if row["r"] is None:
        return f"no correlation ({row['reason']})"
    held = (
        f", and {row['partial_r']:+.2f} with {row['controls']} held fixed"
        if row["partial_r"] is not None
        else ""
    )
    return f"r = {row['r']:+.2f} over {row['regions']:,} regions{held}"


def connectivity_findings(tables: Tables) -> Iterator[str]:
    for (a, b), group in groupby(
        tables.rows("similarity", layer="combined"), lambda row: (row["a"], row["b"])
    ):
        rows = list(group)
        if known := [row for row in rows if row["r"] is not None]:
            values = named([f"{row['r']:.2f} in {WEIGHTINGS[row['weighting']]}" for row in known])
            yield f"The log weights of {a} and {b} correlate {values}, over {known[0]['pairs']:,} pairs."
        for reason, missing in groupby((row for row in rows if row["r"] is None), lambda row: row["reason"]):
            names = named([WEIGHTINGS[row["weighting"]] for row in missing])
            yield f"{a} and {b} cannot be compared in {names}: {reason}."
    yield from decay_findings(tables)


def decay_findings(tables: Tables) -> Iterator[str]:
    decay = tables.rows("decay")
    for row in decay:
        if row["exponent"] is None:
            yield f"{row['network']} has no decay exponent: {row['reason']}."
    if known := sorted(
        (row for row in decay if row["exponent"] is not None), key=lambda row: -row["exponent"]
    ):
        values = named([f"{_exponent(row)} in {row['network']}" for row in known])
        ranges = [
            [value for value in (r["exponent"], r["exponent_at_most"]) if value is not None] for r in known
        ]
        farthest = len(known) > 1 and min(ranges[0]) > max(map(max, ranges[1:])) + SAME_EXPONENT_WITHIN
        farthest = farthest and all(row["exponent"] < 0 and row["bins"] >= FEWEST_BINS for row in known)
        reach = (
            f": {known[0]['network']} reaches {'farther' if len(known) == 2 else 'farthest'}"
            if farthest
            else ""
        )
        yield f"SCI changes with distance to the power {values}{reach}."


def _exponent(row: Row) -> str:
    bound = row["exponent_at_most"]
    return f"{row['exponent']:.2f}" + (
        "" if bound is None else f" (or {bound:.2f}, with censored pairs at their most)"
    )


def community_findings(tables: Tables) -> Iterator[str]:
    ami = [row for row in tables.rows("ami") if row["weighting"] in WEIGHTINGS and row["ami"] is not None]
    if len({row["parent"] for row in tables.rows("regions")} - {None}) < 2:  # one parent is no partition
        ami = [row for row in ami if row["weighting_b"]]
    for network, group in groupby(tables.rows("consensus"), lambda row: row["network"]):
        rows = list(group)
        counts = [
            f"{row['communities']:,} by {WEIGHTINGS[row['weighting']]}" for row in rows if row["communities"]
        ]
        yield (
            f"Communities in {network}: {named(counts)}."
            if counts
            else f"{network} has no ties between regions."
        )
        for row in rows:
            if not row["settled"]:
                yield (
                    f"Take care: its {WEIGHTINGS[row['weighting']]} consensus did not settle in "
                    f"{row['rounds']} rounds; the most frequent partition is given."
                )
    for (a, b), group in groupby(
        sorted(ami, key=lambda row: (row["b"], row["a"])), lambda row: (row["a"], row["b"])
    ):
        rows = list(group)
        values = named([f"{row['ami']:.2f} by {WEIGHTINGS[row['weighting']]}" for row in rows])
        fewest = min(row["regions"] for row in rows)
        yield f"The communities of {a} match those of {b} with AMI {values}, over {fewest:,} regions."
    if ami:
        yield "An AMI of 1 means the same partition, and 0 no more alike than by chance."
