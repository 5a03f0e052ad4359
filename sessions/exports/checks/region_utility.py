"""Utility on the map: each region's strength Q, what it correlates with, and the extreme pairs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.disclosure.decision import as_cells
from engine.disclosure.pairs import as_pairs, tally_pair_utility
from engine.disclosure.primary import SECONDARY, broken, rounded, too_few, too_little_freedom
from engine.disclosure.tally import marks_of
from engine.network.store import open_network
from engine.regions.codes import COMBINED
from engine.regions.utility import extreme_pairs
from sessions.exports.checks.pairs import AWAY, ENDS, HOME, pair_cells
from sessions.exports.checks.regions import without_private
from sessions.exports.checks.sources import Source, Vectors, sources
from sessions.exports.desk import TALLY, Desk, given
from sessions.exports.sheet import Sheet, following, named
from sessions.stages.embeddings import mapped_vectors
from sessions.stages.people import KEYS
from sessions.stages.region_table import NAMES
from sessions.stages.region_utility import STRENGTHS, Q, correlate
from sessions.stages.regions import homes_in
from sessions.steps import Job, Output, Plan, Step, task

OF_OUTCOME = pl.col("outcome").is_not_null()
"""The other rows are those of flows, or of the regions' own statistics."""
ABOUT = {
    "outcome": str,
    "network": str,
    "region": str,
    "source": str,
    "target": str,
    "home": int,
    "away": int,
}


@task("regions", version=2)
def count_pair_utility(job: Job, *, vectors: Vectors, persons: Output, homes: Output, regions: int) -> None:
    network, marks = open_network(vectors.ties.folder), marks_of(vectors.keys.frame(KEYS)["key"])
    h, placed = mapped_vectors(vectors.dine), homes_in(vectors.keys, persons, homes)
    job.save(
        TALLY,
        tally_pair_utility(
            network, marks, placed, regions, h, vectors.dimension, jobs=job.cores, progress=job.progress
        ),
    )


@task("regions", version=1)
def keep_strengths(job: Job, *, strengths: Output, dimension: int, shown: Sequence[str]) -> None:
    rows = strengths.frame(STRENGTHS).filter(dimension=dimension)
    job.save(STRENGTHS, rows.with_columns(pl.when(pl.col("region").is_in(shown)).then(Q)))


def _mapped(desk: Desk) -> list[tuple[Source, Step]]:
    steps = {step.labels["outcome"]: step for step in desk.steps("region_strength")}
    return [(s, steps[s.outcome]) for s in desk.once(sources) if not s.repeat and s.outcome in steps]


def _cells_of(desk: Desk, source: Source, step: Step) -> pl.DataFrame:
    """A pair's mean is one term of Q in both its regions, so each person weighs by the ties of their pair."""
    codes, rules = given(step)["regions"].frame(NAMES)["region"], desk.rules
    call = count_pair_utility(
        vectors=source.vectors, persons=given(step)["persons"], homes=given(step)["homes"], regions=len(codes)
    )
    rows = source.counted(desk, "utility by region", call)
    sides, residents = rows.drop_nulls("away"), rows.filter(AWAY.is_null())
    pairs = as_pairs(sides).with_columns(
        key=named(*ENDS),
        rule=too_few(pl.col("fewest"), rules),
        source=pl.lit(codes).gather(HOME),
        target=pl.lit(codes).gather(AWAY),
    )
    pairs = following(pairs, desk.once(pair_cells).filter(layer=COMBINED), "network", "source", "target")
    terms = pl.concat([pairs.select("key", "total", home=end) for end in (HOME, AWAY)]).unique(
        maintain_order=True
    )
    contributions = pl.concat(
        [
            residents.select("largest", "second", "home"),
            sides.filter(HOME != AWAY).select("largest", "second", home=AWAY),
        ]
    )
    top = pl.concat([pl.col("largest"), pl.col("second")]).sort(descending=True)
    regions = (
        residents.drop("total", "largest", "second")
        .join(terms.group_by("home").agg(pl.sum("total")), on="home", maintain_order="left")
        .join(
            contributions.group_by("home").agg(largest=top.get(0), second=top.get(1)),
            on="home",
            maintain_order="left",
        )
        .with_columns(
            key=named(HOME),
            region=pl.lit(codes).gather(HOME),
            statistic=named(pl.lit("residents with ties"), pl.lit(codes).gather(HOME)),
        )
    )
    sums = terms.select(sum=named(HOME), whole=named(HOME), part="key")
    return desk.decide(
        as_cells(regions, pairs),
        sums,
        sides.select("persons", "largest", "second", key=named(*ENDS), side=HOME),
    )


def map_cells(desk: Desk) -> pl.DataFrame:
    """Return the cells of Q, which have a `region`, and those of the pairs' mean utility."""
    return as_cells(
        pl.Schema(ABOUT).to_frame(), *(_cells_of(desk, source, step) for source, step in _mapped(desk))
    )


def _with_outcomes(desk: Desk, table: str, again: Sequence[pl.DataFrame]) -> Sheet:
    """Return the rows of public flows as they are stored, and for the outcomes those given."""
    sheet = without_private(desk, table)
    rows = pl.concat([sheet.rows.filter(~OF_OUTCOME), *again], how="diagonal_relaxed")
    return without_private(desk, table, rows.select(sheet.rows.columns))


def region_strength(desk: Desk) -> Sheet:
    again = [
        desk.tables.about("region_strength", outcome=source.outcome, dimension=source.vectors.dimension)
        for source, _ in _mapped(desk)
    ]
    cells = desk.once(map_cells).drop_nulls("region")
    sheet = _with_outcomes(desk, "region_strength", again)
    without_ties = sheet.rows.filter(OF_OUTCOME).join(cells, on=["outcome", "region"], how="anti")
    cells = as_cells(cells, desk.decide(without_ties.select("outcome", "region", persons=0)))
    return sheet.hide("q reason", cells, "outcome", "region", where=OF_OUTCOME)


def region_correlations(desk: Desk) -> Sheet:
    plan, cells = Plan(desk.plan.workspace), desk.once(map_cells).drop_nulls("region")
    correlated = {step.labels["outcome"]: step for step in desk.steps("region_correlations")}
    for source, step in _mapped(desk):
        if source.outcome in correlated:
            shown = cells.filter(pl.col("rule").is_null(), outcome=source.outcome)["region"].to_list()
            call = keep_strengths(
                strengths=step.output(STRENGTHS), dimension=source.vectors.dimension, shown=shown
            )
            kept = plan.add(f"keep the regions of {source.outcome} that may leave", call).output(STRENGTHS)
            call = correlate(given=given(correlated[source.outcome])["given"], strengths=kept)
            plan.add(f"correlate utility for {source.outcome}", call, step.labels)
    sheet = _with_outcomes(desk, "region_correlations", [desk.table_of(plan, "region_correlations")])
    if cells["rule"].count():
        sheet.notes.append("Correlations with Q are over only the regions whose Q is shown.")
    controls = len(desk.study.regions.controls) if desk.study.regions else 0
    for column, freedom in (
        ("r", pl.col("regions") - 2),
        ("partial_r", pl.col("partial_regions") - 2 - controls),
    ):
        sheet.require(
            column,
            too_little_freedom(freedom, desk.rules),
            where=pl.col(column).is_not_null(),
            freedom=freedom,
        )
    return sheet.rests_on(cells)


def _extremes(desk: Desk, source: Source, step: Step) -> pl.DataFrame:
    codes = given(step)["regions"].frame(NAMES)["region"]
    pairs = desk.once(map_cells).filter(pl.col("rule").is_null(), outcome=source.outcome).drop_nulls("source")
    gamma, ties = np.full((2, len(codes), len(codes)), np.nan)
    for ends in (("home", "away"), ("away", "home")):
        at = tuple(pairs[end].to_numpy() for end in ends)
        gamma[at], ties[at] = pairs["sum"], pairs["ties"]
    rows = extreme_pairs(gamma, ties, given(step)["count_over"])
    return rows.with_columns(
        *(codes.gather(rows[end]).alias(end) for end in ("source", "target")),
        network=pl.lit(source.network),
        outcome=pl.lit(source.outcome),
        dimension=pl.lit(source.vectors.dimension, pl.Int64),
    )


def region_pair_extremes(desk: Desk) -> Sheet:
    """A count leaves only where it is that of `connectivity`: any other would be one more total."""
    sheet = _with_outcomes(
        desk, "region_pair_extremes", [_extremes(desk, *mapped) for mapped in _mapped(desk)]
    )
    if desk.once(map_cells).drop_nulls("source")["rule"].count():
        sheet.notes.append("The extremes of all pairs of regions, the hidden ones too, can be other pairs.")
    on = ["network", "source", "target"]
    combined = desk.once(pair_cells).filter(layer=COMBINED).drop_nulls("place")
    counted = sheet.rows.select(on).join(combined, on=on, how="left", maintain_order="left")["ties"]
    sheet.hide(
        "utility quantile count", desk.once(map_cells), "outcome", "source", "target", where=OF_OUTCOME
    )
    count = pl.col("count")
    sheet.require("count", broken(SECONDARY, OF_OUTCOME & count.ne_missing(counted)))
    return sheet.change(count=pl.when(OF_OUTCOME).then(rounded(count, desk.rules)).otherwise(count))


CHECKS = (region_strength, region_correlations, region_pair_extremes)
