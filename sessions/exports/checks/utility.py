"""Edge utility and person strength on the selected dimension, and their stability over seeds."""

from collections.abc import Sequence

import polars as pl

from engine.disclosure.decision import as_cells
from engine.disclosure.primary import NO_SPREAD, broken, too_few, too_little_freedom
from engine.disclosure.tally import as_tie_counts
from engine.disclosure.variables import LEVEL
from engine.explanation.strength import UNKNOWN
from sessions.exports.checks.models import worst_model
from sessions.exports.checks.persons import ATTRIBUTES, EVERYONE, counts, hide_number, number_cells
from sessions.exports.checks.sources import (
    BINS,
    DIFFERENCE,
    GROUP,
    TENTH,
    WHOLE,
    count_differences,
    count_strength,
    count_utility,
    of_selected,
    sources,
)
from sessions.exports.checks.ties import (
    LAYER,
    RELATION,
    SHARED_PERSONS,
    mirrored,
    names_of,
    tie_cells,
    tie_counts,
)
from sessions.exports.desk import Desk, given
from sessions.exports.sheet import Sheet, following, named, unless_zero

ABOUT = {"outcome": str, "repeat": int, "network": str, "version": str, "role": str, "relation": str}
ABOUT |= {"attribute": str, "variable": str, "level": str, "bin": int, "decile": int}
ABOUT |= dict.fromkeys(("sum", "ties", "most_ties", "next_ties"), float)
ROLE, OF_SOURCE = pl.col("role"), named("outcome", "repeat")
ALIKE = 1 + 1e-9
DIGITS = 3


def _cells(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return as_cells(pl.Schema(ABOUT).to_frame(), *parts)


def _decided(
    desk: Desk, cells: pl.DataFrame, statistic: pl.Expr, group: pl.Expr, within: pl.Expr
) -> pl.DataFrame:
    """Decide the groups, which make up a whole `within` each breakdown, and then their tenths."""
    cells = cells.with_columns(
        key=pl.when(ROLE == WHOLE).then(OF_SOURCE).otherwise(named(OF_SOURCE, group, "decile")),
        parent=named(OF_SOURCE, group, pl.lit(None)),
        statistic=pl.when(ROLE == TENTH).then(named(statistic, pl.lit(TENTH))).otherwise(statistic),
    )
    sums = cells.filter(role=GROUP).select(sum=named(OF_SOURCE, within), whole=OF_SOURCE, part="key")
    groups = desk.decide(cells.filter(ROLE != TENTH), sums)
    tenths = following(cells.filter(role=TENTH), groups.filter(role=GROUP), "parent")
    sums = tenths.select(sum="parent", whole="parent", part="key")
    tenths = desk.decide(as_cells(groups.with_columns(statistic=None), tenths), sums)
    return as_cells(groups, tenths.filter(role=TENTH))


def example_tie(desk: Desk) -> Sheet:
    return desk.sheet("example_tie")


def relation_tallies(desk: Desk) -> pl.DataFrame:
    parts = [s.counted(desk, "utility", count_utility(vectors=s.vectors)) for s in desk.once(sources)]
    return _cells(parts).with_columns(side=SHARED_PERSONS)


def relation_cells(desk: Desk) -> pl.DataFrame:
    cells = following(desk.once(relation_tallies), tie_counts(desk, RELATION), "network", "relation")
    return _decided(desk, cells, named(pl.lit("utility"), "version"), mirrored(), pl.lit(RELATION))


def _with_network(desk: Desk, cells: pl.DataFrame) -> pl.DataFrame:
    """Return the cells of networks under each outcome that is explained in them."""
    outcomes = (
        desk.tables["selected"].join(desk.tables["embeddings"], on="embedding").select("outcome", "network")
    )
    return cells.join(outcomes, on="network", maintain_order="left_right")


def _by_relation(desk: Desk, table: str, ties: pl.Expr) -> Sheet:
    """A count leaves only if it is the network's. It is less where some persons have no vector."""
    on, counted = ("outcome", "relation"), _with_network(desk, tie_counts(desk, RELATION))
    sheet = desk.sheet(table, of_selected(desk, table)).hide("ties", counted, *on, ties=ties)
    return sheet.hide("layer relation label", names_of(counted), *on)


def utility(desk: Desk) -> Sheet:
    cells = desk.once(relation_cells).filter(role=GROUP, repeat=0)
    return _by_relation(desk, "utility", pl.col("ties")).hide("mean sd", cells, "outcome", "relation")


def utility_deciles(desk: Desk) -> Sheet:
    cells = desk.once(relation_cells).filter(role=TENTH, repeat=0)
    sheet = _by_relation(desk, "utility_deciles", pl.sum("ties").over("outcome", "relation"))
    return sheet.hide("ties mean", cells, "outcome", "relation", "decile").drop_hidden("mean")


def _embedded_ties(desk: Desk) -> pl.DataFrame:
    """Return for each outcome the cell of all ties with a utility, which the bins of difference add up to.

    It is one more total over the layers that the embedding has, unless it has all of its network's.
    """
    tallies = desk.once(relation_tallies).filter(repeat=0)
    layers = _with_network(desk, tie_counts(desk, LAYER))
    wholes = as_tie_counts(tallies.filter(role=WHOLE)).with_columns(
        statistic=pl.lit("ties"), origin="version"
    )
    wholes = desk.decide(as_cells(desk.once(tie_cells), wholes)).filter(role=WHOLE)
    used = tallies.join(tie_counts(desk, RELATION), on=["network", "relation"]).select("outcome", "layer")
    chosen = layers.join(used, on=["outcome", "layer"], how="semi")
    of_some = layers.join(used, on=["outcome", "layer"], how="anti")
    return following(wholes, chosen.join(of_some, on="outcome", how="semi"), "outcome")


def difference_cells(desk: Desk) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the cells of the numbers of ties, and those of the means."""
    firsts, parts = {source.outcome: source for source in desk.once(sources) if not source.repeat}, []
    for step in desk.steps("utility_by_difference"):
        outcome = str(step.labels["outcome"])
        if desk.tables.about("utility_by_difference", outcome=outcome).height:
            source = firsts[outcome]
            call = count_differences(
                vectors=source.vectors, attributes=given(step)["attributes"], bins=step.output(BINS)
            )
            parts.append(source.counted(desk, "utility by difference", call))
    wholes = desk.once(relation_tallies).filter(role=WHOLE, repeat=0)
    cells, group = _cells([wholes, *parts]).with_columns(side=SHARED_PERSONS), named("attribute", "bin")
    bins = as_tie_counts(cells.filter(role=GROUP)).with_columns(rule=too_few(pl.col("fewest"), desk.rules))
    ties = as_cells(_embedded_ties(desk), bins)
    ties = _decided(desk, ties, pl.lit("ties by difference"), group, pl.col("attribute"))
    cells = following(cells, ties.filter(role=GROUP), "outcome", "attribute", "bin")
    means = _decided(
        desk,
        cells.filter(ROLE != DIFFERENCE),
        named(pl.lit("by difference"), "version"),
        group,
        pl.col("attribute"),
    )
    return ties, as_cells(means, desk.decide(cells.filter(role=DIFFERENCE)))


def utility_by_difference(desk: Desk) -> Sheet:
    """A bin with too few ties has no row: the last one would show the greatest difference."""
    ties, means = desk.once(difference_cells)
    on, is_number = ("outcome", "attribute", "bin"), pl.col("kind") == "number"
    sheet = desk.sheet("utility_by_difference").hide("ties difference", ties.filter(role=GROUP), *on)
    sheet.drop_hidden("ties").hide("mean sd", means.filter(role=GROUP), *on)
    sheet.hide("difference", means.filter(role=DIFFERENCE), *on, where=is_number)
    # One tenth gives the count of all ten, and so that of the ties with an unknown end, or of all ties.
    unknown = unless_zero(ties.filter(pl.col("bin").is_null(), role=GROUP))
    sheet.hide("ties", unknown, "outcome", "attribute", where=is_number)
    sheet.hide("ties", ties.filter(role=WHOLE), "outcome", where=is_number)
    # All digits of a mean of whole numbers tell their count.
    blurs = is_number & (sheet.is_hidden("ties") | (desk.rules.round_to > 1))
    if sheet.rows.filter(blurs).height:
        sheet.notes.append(
            f"Where the exact number of ties does not leave, a mean difference keeps {DIGITS} digits."
        )
    difference = pl.col("difference")
    return sheet.change(
        difference=pl.when(blurs).then(difference.round_sig_figs(DIGITS)).otherwise(difference)
    )


def utility_by_difference_deciles(desk: Desk) -> Sheet:
    tenths = desk.once(difference_cells)[1].filter(role=TENTH)
    sheet = desk.sheet("utility_by_difference_deciles")
    return sheet.hide("ties mean", tenths, "outcome", "attribute", "bin", "decile").drop_hidden("mean")


def strength_cells(desk: Desk) -> pl.DataFrame:
    attributes = {step.labels["outcome"]: given(step)["attributes"] for step in desk.steps("strength")}
    parts = []
    for source in (source for source in desk.once(sources) if source.outcome in attributes):
        call = count_strength(
            strength=source.strength,
            keys=source.vectors.keys,
            dimension=source.vectors.dimension,
            attributes=attributes[source.outcome],
        )
        parts.append(source.counted(desk, "strength", call))
    has_levels = pl.col("level").is_not_null().any().over("outcome", "variable")
    cells = _cells(parts).filter((ROLE == WHOLE) | has_levels, pl.col("persons") > 0)
    cells = following(cells, counts(desk, ATTRIBUTES, LEVEL), "outcome", "variable", "level")
    all_alike = pl.col("largest") * pl.col("persons") <= pl.col("sum").abs() * ALIKE
    cells = cells.with_columns(rule=pl.coalesce("rule", broken(NO_SPREAD, all_alike)))
    cells = cells.filter((ROLE == WHOLE) | (pl.len().over("outcome", "repeat", "variable") > 1))
    return _decided(
        desk, cells, named(pl.lit("strength"), "version"), named("variable", "level"), pl.col("variable")
    )


def _level(name: str) -> pl.Expr:
    return pl.when(pl.col(name) != UNKNOWN).then(name)


def strength(desk: Desk) -> Sheet:
    sheet, cells = desk.sheet("strength", of_selected(desk, "strength")), desk.once(strength_cells)
    about = {"variable": pl.col("attribute"), "level": _level("level")}
    sheet.hide("level", counts(desk, ATTRIBUTES, LEVEL), "outcome", **about)
    sheet.hide("persons", counts(desk, ATTRIBUTES, LEVEL), "outcome", "persons", **about)
    sheet.hide("mean sd", cells.filter(role=GROUP, repeat=0), "outcome", **about)
    return sheet.rests_on(counts(desk, ATTRIBUTES, EVERYONE))


def strength_correlations(desk: Desk) -> Sheet:
    """With levels, a correlation is one more sum over them, so it is hidden if one of them is."""
    sheet = desk.sheet("strength_correlations", of_selected(desk, "strength_correlations"))
    missing = counts(desk, ATTRIBUTES, LEVEL).filter(pl.col("level").is_null())
    attribute, persons = pl.col("attribute"), pl.col("persons")
    sheet.hide("persons", unless_zero(missing), "outcome", variable=attribute, known=persons)
    sheet.hide("persons", counts(desk, ATTRIBUTES, EVERYONE), "outcome")
    cells = desk.once(number_cells).filter(scope=ATTRIBUTES)
    cells = following(cells, desk.once(strength_cells).filter(repeat=0), "outcome", "variable")
    return _as_correlation(sheet.hide("r", cells, "outcome", variable=attribute))


def _as_correlation(sheet: Sheet) -> Sheet:
    persons = pl.col("persons")
    rule = pl.coalesce(too_few(persons, sheet.rules), too_little_freedom(persons - 2, sheet.rules))
    return sheet.require("r", rule, persons=persons, freedom=persons - 2)


def stability(desk: Desk) -> Sheet:
    """A row is hidden if the cell of any repeat is."""
    sheet, count, is_relation = desk.sheet("stability"), pl.col("count"), pl.col("kind") == RELATION
    counted, about = _with_network(desk, tie_counts(desk, RELATION)), {"relation": pl.col("name")}
    sheet.hide("name label", names_of(counted), "outcome", **about, where=is_relation)
    sheet.hide("count", counted, "outcome", **about, ties=count, where=is_relation)
    sheet.hide(
        sheet.values, desk.once(relation_cells).filter(role=GROUP), "outcome", **about, where=is_relation
    )
    counted, about = counts(desk, ATTRIBUTES, LEVEL), {"variable": pl.col("kind"), "level": _level("name")}
    sheet.hide("name label", counted, "outcome", **about, where=~is_relation)
    sheet.hide("count", counted, "outcome", **about, persons=count, where=~is_relation)
    return sheet.hide(
        sheet.values, desk.once(strength_cells).filter(role=GROUP), "outcome", **about, where=~is_relation
    )


def stability_dimensions(desk: Desk) -> Sheet:
    sheet = _as_correlation(desk.sheet("stability_dimensions"))
    sheet.hide("r", worst_model(desk, "outcome", among=["embeddings"]), "outcome")
    return hide_number(desk, sheet, "persons")


CHECKS = (
    example_tie,
    utility,
    utility_deciles,
    utility_by_difference,
    utility_by_difference_deciles,
    strength,
    strength_correlations,
    stability,
    stability_dimensions,
)
