"""The tables that compare networks by region. Nearly all are computed again, from the pairs that leave."""

import numpy as np
import polars as pl

from engine.disclosure.decision import as_cells
from engine.disclosure.primary import FEW, SECONDARY, broken
from engine.errors import listed
from engine.regions.codes import COMBINED
from engine.regions.connectivity import decay_exponent
from sessions.exports.checks.pairs import Released, pair_cells, private_flows, released_networks, weighings
from sessions.exports.checks.persons import NUMBER, hide_number, person_cells
from sessions.exports.checks.ties import hidden_layers
from sessions.exports.desk import Desk, given
from sessions.exports.sheet import Sheet
from sessions.stages.communities import plan_communities
from sessions.stages.connectivity import plan_connectivity
from sessions.stages.regions import POPULATION
from sessions.steps import Plan

DECIMALS = 3
NETWORK, RULE = pl.col("network"), pl.col("rule")
PAIRS_LEFT_OUT = "Of {}, only the pairs of regions that pass the rules take part."
FOUND_AGAIN = (
    "The communities of {} were found again for the release, from only the pairs of regions that pass the "
    "rules: those of all pairs, and their AMI, can differ."
)
BLURRED_DSCI = (
    "DSCI is approximate in {}: the hidden pairs' part in the mean SCI at each distance is blurred."
)


def without_private(desk: Desk, table: str, rows: pl.DataFrame | None = None) -> Sheet:
    """Flows name no persons, so none can be counted: only those that are already public may leave."""
    stored, private = desk.tables[table], private_flows(desk)
    about = [
        pl.col(column).is_in(private).fill_null(False)
        for column in ("network", "a", "b")
        if column in stored.columns
    ]
    if rows is None:
        rows = stored.filter(~pl.any_horizontal(about))
    sheet = desk.sheet(table, rows if rows.width else stored.clear())
    if stored.filter(pl.any_horizontal(about)).height:
        sheet.left_out = (
            f"The flows of {', '.join(private)} are left out: their persons cannot be counted, and the study "
            "does not declare them with public = true."
        )
    return sheet


def release_plan(desk: Desk) -> Plan:
    plan, networks = Plan(desk.plan.workspace), desk.once(released_networks)
    if networks:
        regions = given(next(iter(weighings(desk).values())))["regions"].step
        plan_connectivity(plan, desk.study, regions, networks)
        plan_communities(plan, desk.study, regions, networks)
    return plan


def _changed(desk: Desk) -> dict[str, Released]:
    return {
        name: network
        for name, network in desk.once(released_networks).items()
        if isinstance(network, Released)
    }


def _noted(desk: Desk, sheet: Sheet, *notes: str) -> Sheet:
    """Each note has a place for the networks that are not released whole."""
    if names := _changed(desk):
        sheet.notes += [note.format(listed(names)) for note in notes]
    return sheet


def _again(desk: Desk, table: str, *notes: str) -> Sheet:
    sheet = _noted(desk, without_private(desk, table, desk.table_of(desk.once(release_plan), table)), *notes)
    return sheet.computed_from(desk.once(pair_cells).filter(layer=COMBINED))


def _telling_populations(desk: Desk, sheet: Sheet) -> Sheet:
    """The persons of the regions add up to a total, and any one region's follow from that and the others'."""
    fewest, hidden = desk.rules.min_persons, desk.once(person_cells).filter(role=NUMBER).drop_nulls("rule")
    for name, step in weighings(desk).items():
        if name in desk.study.tie_networks:
            persons = np.load(given(step)["weighted"].network.path(POPULATION))
            if ((persons > 0) & (persons < fewest)).any() or int(persons.sum()) in hidden["persons"]:
                sheet.doubts.append(
                    f'It tells how many persons of "{name}" live in regions, from which a count follows that '
                    "the rules would hide. It may leave if those populations are already published."
                )
    return sheet


def regions(desk: Desk) -> Sheet:
    sheet = desk.sheet("regions")
    if sheet.rows["outcome_value"].count():
        sheet.doubts.append(
            "outcome_value is copied from the study's file of regions, and no persons behind it could be "
            "counted. It may leave if it is already published."
        )
    return sheet


def region_shapes(desk: Desk) -> Sheet:
    return desk.sheet("region_shapes")


def region_coverage(desk: Desk) -> Sheet:
    return desk.sheet("region_coverage")


def region_networks(desk: Desk) -> Sheet:
    """A total over pairs leaves only if all of them do."""
    sheet, of_ties = without_private(desk, "region_networks"), NETWORK.is_in(list(desk.study.tie_networks))
    shown = desk.once(pair_cells).filter(RULE.is_null(), layer=COMBINED).drop_nulls("place")
    ties = dict(shown.group_by("network").agg(pl.sum("ties")).rows())
    covers = pl.col("between_regions") != NETWORK.replace_strict(ties, default=0, return_dtype=pl.Float64)
    sheet.require("pairs between_regions", broken(SECONDARY, covers), where=of_ties)
    sheet.require(
        "layers", broken(FEW, NETWORK.is_in(hidden_layers(desk)["network"].implode())), where=of_ties
    )
    return hide_number(desk, sheet, "persons", pl.when(of_ties).then("persons"))


def connectivity(desk: Desk) -> Sheet:
    sheet = _telling_populations(desk, _noted(desk, without_private(desk, "connectivity"), BLURRED_DSCI))
    cells = desk.once(pair_cells)
    on = ["network", "layer", "source", "target"]
    if _changed(desk):
        again = desk.table_of(desk.once(release_plan), "connectivity")
        sheet.rows = sheet.rows.update(again, on=on, include_nulls=True)
    sheet.hide(
        sheet.values, cells.drop_nulls("place"), *on, where=NETWORK.is_in(list(desk.study.tie_networks))
    )
    return sheet.drop_hidden("count").rests_on(cells.filter(pl.col("place").is_null()))


def decay_bins(desk: Desk) -> Sheet:
    sheet = without_private(desk, "decay_bins")
    of_ties = pl.col("network").is_in(list(desk.study.tie_networks))
    cells = desk.once(pair_cells).filter(pl.col("place").is_null(), layer=COMBINED)
    empty = sheet.rows.filter(of_ties, sci=0).select("network", "bin", persons=0)
    sheet.hide("sci", as_cells(cells, desk.decide(empty)), "network", "bin", where=of_ties)
    for name, network in _changed(desk).items():
        means = pl.lit(pl.Series(network.bin_means[COMBINED], nan_to_null=True)).gather(pl.col("bin"))
        sheet.change(sci=pl.when(network=name).then(means).otherwise("sci"))
    return _noted(
        desk, sheet, "The mean SCI of a bin is approximate in {}: the hidden pairs' part is blurred."
    )


def _are_many(desk: Desk, hidden_pairs: pl.Expr) -> pl.Expr:
    """A statistic over all pairs may leave if it has the degrees of freedom among the hidden ones alone."""
    return hidden_pairs - 2 >= desk.rules.min_freedom


def decay(desk: Desk) -> Sheet:
    sheet, cells = without_private(desk, "decay"), desk.once(pair_cells).filter(layer=COMBINED)
    for name, network in _changed(desk).items():
        if distances := network.distances():
            found = decay_exponent(
                network.bin_means[COMBINED][distances.bins],
                distances,
                desk.study.connectivity.min_distance_km,
            )
            are_many = _are_many(desk, pl.lit(cells.filter(network=name).drop_nulls("place")["rule"].count()))
            how = "is that of all pairs" if pl.select(are_many).item() else "comes from the released bins"
            sheet.notes.append(f'The decay exponent of "{name}" {how}, to {DECIMALS} decimals.')
            again = {"exponent": found.value, "bins": found.n, "reason": found.reason}
            sheet.change(
                **{
                    key: pl.when(~are_many, network=name).then(pl.lit(value)).otherwise(key)
                    for key, value in again.items()
                }
            )
            sheet.change(
                exponent=pl.when(network=name).then(pl.col("exponent").round(DECIMALS)).otherwise("exponent")
            )
    return sheet.computed_from(cells)


def _correlations(desk: Desk, table: str, *on: str) -> Sheet:
    sheet, keys = _again(desk, table), ["a", "b", *on]
    stored = sheet.rows.select(keys).join(desk.tables[table], on=keys, how="left", maintain_order="left")
    are_many = _are_many(desk, pl.lit(stored["pairs"]) - pl.col("pairs"))
    of_all, of_released = (sheet.rows.filter(which).height for which in (are_many, ~are_many))
    over_all = f"over all pairs of regions, the hidden ones too, to {DECIMALS} decimals."
    if of_released:
        only = "Networks are correlated over only the pairs of regions of {} that pass the rules"
        _noted(desk, sheet, only + (f"; where many are hidden, {over_all}" if of_all else "."), BLURRED_DSCI)
    elif of_all:
        _noted(desk, sheet, f"Networks are correlated {over_all}")
    whole = stored.select(pl.col("r").round(DECIMALS), "pairs", "reason")
    return sheet.change(
        **{column.name: pl.when(are_many).then(column).otherwise(column.name) for column in whole}
    )


def similarity(desk: Desk) -> Sheet:
    sheet = _correlations(desk, "similarity", "layer", "weighting")
    sheet.require("r", broken(FEW, pl.col("layer").is_in(hidden_layers(desk)["layer"].implode())))
    return sheet.drop_hidden("r")


def similarity_by_distance(desk: Desk) -> Sheet:
    return _correlations(desk, "similarity_by_distance", "range")


def communities(desk: Desk) -> Sheet:
    reason = pl.col("reason").replace("no ties to other regions", "no pair that passes the rules")
    return _again(desk, "communities", FOUND_AGAIN, BLURRED_DSCI).change(
        reason=pl.when(NETWORK.is_in(list(_changed(desk)))).then(reason).otherwise("reason")
    )


def heaviest_pairs(desk: Desk) -> Sheet:
    return _telling_populations(desk, _again(desk, "heaviest_pairs", PAIRS_LEFT_OUT, BLURRED_DSCI))


def similarity_scatter(desk: Desk) -> Sheet:
    return _again(desk, "similarity_scatter", PAIRS_LEFT_OUT, BLURRED_DSCI)


def community_profiles(desk: Desk) -> Sheet:
    return _telling_populations(desk, _again(desk, "community_profiles", FOUND_AGAIN, BLURRED_DSCI))


def consensus(desk: Desk) -> Sheet:
    return _again(desk, "consensus", FOUND_AGAIN, BLURRED_DSCI)


def ami(desk: Desk) -> Sheet:
    return _again(desk, "ami", FOUND_AGAIN, BLURRED_DSCI)


CHECKS = (
    regions,
    region_shapes,
    region_coverage,
    region_networks,
    connectivity,
    heaviest_pairs,
    decay,
    decay_bins,
    similarity,
    similarity_by_distance,
    similarity_scatter,
    communities,
    community_profiles,
    consensus,
    ami,
)
