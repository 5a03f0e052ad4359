"""The tables that describe the persons: the networks' own, and the respondents."""

import polars as pl

from engine.disclosure.decision import as_cells
from engine.disclosure.primary import EXACTLY, FEW, GROUP_SHARE, broken, rounded, too_few, too_little_freedom
from engine.disclosure.variables import LEVEL
from sessions.exports.checks.persons import (
    ASSOCIATIONS,
    DEGREE,
    EVERYONE,
    NETWORK,
    RESPONDENTS,
    SOLVED_BY_MOMENTS,
    answer_name,
    column_of,
    counted_respondents,
    counts,
    hide_number,
    hide_respondents,
    number_cells,
)
from sessions.exports.checks.ties import ALL, hidden_layers, tie_counts
from sessions.exports.desk import Desk
from sessions.exports.sheet import Sheet, coarse, named, unless_zero

PERSONS = pl.col("persons")


def networks(desk: Desk) -> Sheet:
    sheet, unlisted = desk.sheet("networks"), pl.col("unlisted")
    sheet.hide("persons unlisted", counts(desk, NETWORK, EVERYONE), "network")
    sheet.hide("isolated", counts(desk, NETWORK, DEGREE).filter(lowest=0), "network")
    sheet.hide("ties", tie_counts(desk, ALL), "network")
    sheet.require("unlisted", too_few(unlisted, desk.rules), persons=unlisted)
    return hide_number(desk, sheet, "unlisted", PERSONS - unlisted)


def degrees(desk: Desk) -> Sheet:
    sheet = desk.sheet("degrees").hide(
        "persons", counts(desk, NETWORK, DEGREE), "network", "lowest", "persons"
    )
    return sheet.drop_hidden("persons").rests_on(counts(desk, NETWORK, EVERYONE))


def embeddings(desk: Desk) -> Sheet:
    sheet = hide_number(desk, desk.sheet("embeddings"), "persons")
    chosen = sheet.rows.select("network", layer=pl.col("layers").str.split(" + ")).explode("layer")
    if chosen.join(hidden_layers(desk), on=["network", "layer"]).height:
        sheet.doubts.append("The names of some embeddings hold a layer whose name is hidden elsewhere.")
    return sheet


def dine(desk: Desk) -> Sheet:
    embedded = desk.tables["embeddings"].select("embedding", "persons")
    sheet = desk.sheet("dine")
    cells = embedded.with_columns(freedom=PERSONS - 2).with_columns(
        rule=pl.coalesce(too_few(PERSONS, desk.rules), too_little_freedom(pl.col("freedom"), desk.rules))
    )
    return sheet.hide(sheet.values, cells, "embedding")


def linkage(desk: Desk) -> Sheet:
    return hide_number(desk, desk.sheet("linkage"), "persons")


def coverage(desk: Desk) -> Sheet:
    return hide_number(desk, hide_respondents(desk, desk.sheet("coverage")), "with_ties")


def embedding_coverage(desk: Desk) -> Sheet:
    return hide_number(desk, hide_respondents(desk, desk.sheet("embedding_coverage")), "with_vector")


def outcomes(desk: Desk) -> Sheet:
    sheet = hide_respondents(desk, desk.sheet("outcomes"), "persons without_household")
    alone = pl.col("without_household")
    sheet.require("without_household", too_few(alone, desk.rules), persons=alone)
    hide_number(desk, sheet, "without_household", pl.when(alone < PERSONS).then(PERSONS - alone))
    answers = _answers(desk).select("outcome", "persons", focus="level", rule=too_few(PERSONS, desk.rules))
    sheet.hide("focus", answers, "outcome", "focus", where=pl.col("focus").is_not_null())
    return hide_number(desk, sheet, "households")


def _answers(desk: Desk) -> pl.DataFrame:
    names = {outcome: answer_name(outcome) for outcome in desk.study.outcomes}
    return counts(desk, RESPONDENTS, LEVEL).filter(pl.col("variable") == pl.col("outcome").replace(names))


def classes(desk: Desk) -> Sheet:
    sheet = desk.sheet("classes").hide(
        "class persons", _answers(desk), "outcome", "persons", level=pl.col("class")
    )
    return sheet.rests_on(counts(desk, RESPONDENTS, EVERYONE))


def _hide_known(desk: Desk, sheet: Sheet, variable: str) -> Sheet:
    """Those with a value and those without make up the respondents."""
    missing = counts(desk, RESPONDENTS, LEVEL).filter(pl.col("level").is_null())
    sheet.hide("missing", missing, "outcome", variable=pl.col(variable))
    sheet.hide("persons", unless_zero(missing), "outcome", variable=pl.col(variable))
    return hide_respondents(desk, sheet)


def covariates(desk: Desk) -> Sheet:
    levels = counts(desk, RESPONDENTS, LEVEL).drop_nulls("level").sort("rule", nulls_last=True)
    sheet = _hide_known(desk, desk.sheet("covariates"), "covariate")
    of_each = levels.unique(["outcome", "variable"], keep="first")
    return sheet.hide("levels", of_each, "outcome", variable=pl.col("covariate"), where=pl.col("levels") > 0)


def sample_numbers(desk: Desk) -> Sheet:
    sheet = _hide_known(desk, desk.sheet("sample_numbers"), "variable")
    sheet.hide("mean sd", desk.once(number_cells).filter(scope=RESPONDENTS), "outcome", "variable")
    is_rounded = desk.rules.round_to > 1
    if is_rounded:
        sheet.rows = sheet.rows.update(_from_rounded_counts(desk), on=["outcome", "variable"])
    blurs = sheet.is_hidden("persons") | is_rounded
    if sheet.rows.filter(blurs).height:
        sheet.notes.append(
            "Where the exact count does not leave, mean and sd are rounded to a hundredth of the sd."
        )
    return sheet.change(
        **{
            name: pl.when(blurs).then(coarse(pl.col(name), pl.col("sd"))).otherwise(name)
            for name in ("mean", "sd")
        }
    )


def _from_rounded_counts(desk: Desk) -> pl.DataFrame:
    """The mean of a number with very few values is a rate."""
    levels = counts(desk, RESPONDENTS, LEVEL).filter("is_number", pl.col("distinct") <= SOLVED_BY_MOMENTS)
    weight, value = rounded(PERSONS, desk.rules), pl.col("level").cast(pl.Float64)
    mean = (weight * value).sum() / weight.sum()
    sd = ((weight * (value - mean) ** 2).sum() / (weight.sum() - 1)).sqrt()
    return levels.drop_nulls("level").group_by("outcome", "variable").agg(mean=mean, sd=sd).fill_nan(None)


def sample_levels(desk: Desk) -> Sheet:
    sheet = desk.sheet("sample_levels")
    sheet.hide(
        "level persons share", counts(desk, RESPONDENTS, LEVEL), "outcome", "variable", "level", "persons"
    )
    if desk.rules.round_to > 1:
        shown, of = rounded(PERSONS, desk.rules), ("outcome", "variable")
        sheet.change(lost=sheet.is_hidden("persons"))
        total = (
            pl.when(pl.col("lost").any().over(of))
            .then(rounded(PERSONS.sum().over(of), desk.rules))
            .otherwise(shown.sum().over(of))
        )
        sheet.rows = sheet.rows.with_columns(share=shown / total).drop("lost")
    return hide_respondents(desk, sheet, "share")


def associations(desk: Desk) -> Sheet:
    parts = [
        rows.with_columns(outcome=pl.lit(name))
        for name, counted in desk.once(counted_respondents).items()
        if (rows := counted.frame(ASSOCIATIONS)).height
    ]
    sheet, rules = desk.sheet("associations"), desk.rules
    if not parts:
        return sheet.computed_from(as_cells())
    names = column_of(desk, "a"), column_of(desk, "b")
    cells = as_cells(*parts).with_columns(
        statistic=named(pl.lit("association"), pl.min_horizontal(names), pl.max_horizontal(names)),
        freedom=PERSONS - 2,
        rule=pl.coalesce(
            broken(FEW, pl.col("fewest") < rules.min_persons),
            broken(GROUP_SHARE, pl.col("top_share") >= rules.group_share - EXACTLY),
            too_little_freedom(PERSONS - 2, rules),
        ),
    )
    return sheet.hide("value", desk.decide(cells), "outcome", "a", "b")


CHECKS = (
    networks,
    degrees,
    embeddings,
    dine,
    linkage,
    coverage,
    embedding_coverage,
    outcomes,
    classes,
    covariates,
    sample_numbers,
    sample_levels,
    associations,
)
