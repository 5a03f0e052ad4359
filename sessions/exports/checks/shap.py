"""SHAP importance and deciles."""

import numpy as np
import polars as pl

from engine.disclosure.decision import as_cells
from engine.disclosure.primary import (
    DOMINANCE,
    FEW,
    NO_SPREAD,
    SECONDARY,
    broken,
    rounded,
    too_common,
    too_few,
)
from engine.disclosure.rules import Rules
from engine.disclosure.tally import marks_of
from engine.disclosure.variables import LEVEL, SHAP, VALUES, tally_shap
from engine.explanation.utility import DECILES
from engine.prediction.encoding import MISSING_LEVEL, Features
from sessions.exports.checks.models import MODEL, model_cells
from sessions.exports.checks.persons import (
    EVERYONE,
    RESPONDENTS,
    SOLVED_BY_MOMENTS,
    counts,
    hide_respondents,
    number_cells,
    tallies,
)
from sessions.exports.desk import TALLY, Desk, given, with_reruns
from sessions.exports.release import HIDDEN_LABEL
from sessions.exports.sheet import Sheet, coarse, following, named
from sessions.stages.explanation import SHAP_VALUES
from sessions.stages.people import KEYS
from sessions.stages.prediction import Model
from sessions.steps import Job, Output, task

FEATURE = (*MODEL, "feature")
PERSONS, YES = pl.col("persons"), pl.col("at_high")
IS_GROUP, TWO_VALUED = pl.col("decile").is_not_null(), pl.col("high").is_not_null()


@task("shap", version=2, libraries=["numpy"])
def count_shap(job: Job, *, model: Model, respondents: Output, explained: Output, groups: int) -> None:
    features, shap = Features.of(model.load()[0]), np.load(explained.path(SHAP_VALUES))
    job.save(TALLY, tally_shap(marks_of(respondents.frame(KEYS)["key"]), features, shap, groups))


def shap_tallies(desk: Desk) -> pl.DataFrame:
    """The models that select a dimension come first, so it is the groups of the others that give way."""
    parts, everyone = [], counts(desk, RESPONDENTS, EVERYONE)
    for step in sorted(desk.steps("importance"), key=lambda step: not given(step)["select"]):
        persons = everyone.filter(outcome=step.labels["outcome"])["persons"].item()
        call = count_shap(
            model=given(step)["model"],
            respondents=given(step)["about"].step.output(KEYS),
            explained=step.output(SHAP_VALUES),
            groups=min(DECILES, max(1, persons // desk.rules.min_persons)),
        )
        counted = desk.count(step.name.replace("explain", "the SHAP values of", 1), call)
        labels = {key: pl.lit(step.labels[key], pl.Boolean if key == "dine" else pl.String) for key in MODEL}
        parts.append(counted.frame(TALLY).with_columns(**labels, rule=pl.lit(None, pl.String)))
    return following(as_cells(*parts), desk.once(model_cells), *MODEL)


def feature_cells(desk: Desk) -> pl.DataFrame:
    """Return the covariates' features, with the rule of their count and whether they are `rare`.

    A number counts as a level would if it has very few values, or if nearly everyone has the same.
    """
    fewest = desk.rules.min_persons
    levels = counts(desk, RESPONDENTS, LEVEL)
    own = levels.filter(~pl.col("is_number")).with_columns(
        feature=pl.format("{}={}", "variable", pl.col("level").fill_null(MISSING_LEVEL)),
        rare=(pl.col("persons") < fewest) | (PERSONS.sum().over("outcome", "variable") - PERSONS < fewest),
    )
    numbers = desk.once(tallies).filter(scope=RESPONDENTS, role=VALUES).rename({"owner": "outcome"})
    numbers = with_reruns(numbers).select(
        "outcome", "variable", "persons", feature="variable", rare=pl.col("others") < fewest
    )
    numbers = following(numbers, levels.drop_nulls("level"), "outcome", "variable")
    return as_cells(own, numbers).with_columns(rule=pl.coalesce("rule", broken(FEW, pl.col("rare"))))


def _of_covariates(desk: Desk, cells: pl.DataFrame, *, only_rare: bool = False) -> pl.DataFrame:
    features = desk.once(feature_cells)
    return following(cells, features.filter("rare") if only_rare else features, "outcome", "feature")


def _hide_labels(desk: Desk, sheet: Sheet) -> Sheet:
    """The name of a level that few have, or all but a few, is itself a value of theirs."""
    levels = desk.once(feature_cells).filter(role=LEVEL).unique(["outcome", "feature"], maintain_order=True)
    levels = levels.with_columns(rule=pl.when("rare").then("rule"), statistic=None)
    sheet.rows = sheet.rows.join(
        levels.select("outcome", "feature", _variable="variable"),
        on=["outcome", "feature"],
        how="left",
        maintain_order="left",
    )
    sheet.stand_in = pl.lit(sheet.rows["_variable"]) + f"={HIDDEN_LABEL}"
    sheet.hide("feature", levels, "outcome", "feature", where=pl.col("_variable").is_not_null())
    sheet.rows = sheet.rows.drop("_variable")
    return sheet.hide("class", desk.once(model_cells), *MODEL)


def importance(desk: Desk) -> Sheet:
    """In a linear model the two means together give a level's count, so one follows that count."""
    cells = desk.decide(
        _of_covariates(desk, desk.once(shap_tallies).filter(~IS_GROUP, role=SHAP), only_rare=True)
    )
    sheet = desk.sheet("importance").hide("importance mean_absolute direction", cells, *FEATURE)
    sheet.ranked_by = "importance"
    sheet.hide("mean_absolute", _of_covariates(desk, cells), *FEATURE)
    return _hide_labels(desk, hide_respondents(desk, sheet))


def _value_cells(desk: Desk) -> pl.DataFrame:
    """Decide each group's mean of the feature itself. That of a yes/no feature is two counts."""
    rules, yes, no = desk.rules, YES, PERSONS - YES
    of_counts = [
        check for part in (yes, no) for check in (too_few(part, rules), too_common(part, PERSONS, rules))
    ]
    own = (
        pl.when(TWO_VALUED)
        .then(pl.coalesce(of_counts))
        .otherwise(broken(NO_SPREAD, pl.col("extreme") & (PERSONS > 0)))
    )
    means = with_reruns(desk.once(number_cells).filter(scope=RESPONDENTS)).rename({"variable": "feature"})
    cells = _of_covariates(desk, desk.once(shap_tallies).filter(role=VALUES))
    cells = following(cells, means, "outcome", "feature").with_columns(
        key=named(*FEATURE, "decile"),
        rule=pl.coalesce("rule", pl.when(IS_GROUP).then(own)),
        statistic=pl.when(IS_GROUP).then(named(pl.lit("mean in a group"), "feature")),
        total=pl.when(~TWO_VALUED).then("total"),
    )
    whole = named(*FEATURE, pl.lit(None))
    sums = cells.filter(IS_GROUP).select(sum=whole, whole=whole, part="key")
    cells = desk.decide(cells, sums)
    levels = (
        desk.once(feature_cells)
        .filter(role=LEVEL)
        .select("outcome", "feature", "variable")
        .unique(["outcome", "feature"])
    )
    groups = (
        desk.once(shap_tallies)
        .filter(role=SHAP)
        .select(key=named(*FEATURE, "decile"), members=pl.col("sketch").arr.sum())
    )
    cells = cells.join(levels, on=["outcome", "feature"], how="left", maintain_order="left").join(
        groups, on="key", maintain_order="left"
    )
    # The levels of a variable add up to 1 wherever their groups hold the same persons.
    together = (*MODEL, "variable", "members")
    rest = PERSONS - yes.sum().over(together)
    exposed = pl.col("rule").is_not_null().any().over(together) | rest.is_between(1, rules.min_persons - 1)
    of_levels = broken(SECONDARY, IS_GROUP & pl.col("variable").is_not_null() & exposed)
    hidden = None
    while hidden != (hidden := cells["rule"].count()):
        cells = cells.with_columns(rule=pl.coalesce("rule", of_levels))
        for part in (yes, no):
            counted = cells.select("key", "rule", persons=pl.when(TWO_VALUED).then(part).otherwise(PERSONS))
            rule = desk.decide(counted, sums)["rule"]
            cells = cells.with_columns(rule=pl.when(IS_GROUP).then(rule).otherwise("rule"))
    return cells.filter(IS_GROUP)


def _group_cells(desk: Desk, values: pl.DataFrame) -> pl.DataFrame:
    """A feature's groups add up to its importance, in two ways, so if one mean is hidden all are."""
    groups = _of_covariates(desk, desk.once(shap_tallies).filter(IS_GROUP, role=SHAP), only_rare=True)
    # Where the feature alone fixes the SHAP value, the means tell a level's count, or a number's own means.
    tells_count = pl.col("shap_values") <= SOLVED_BY_MOMENTS
    groups = as_cells(_of_covariates(desk, groups.filter(tells_count)), groups.filter(~tells_count))
    groups = desk.decide(following(groups, values.filter(estimator="linear", rule=DOMINANCE), *FEATURE))
    return following(groups, groups, *FEATURE)


def _mean_value(rules: Rules) -> pl.Expr:
    mean = pl.col("sum") / PERSONS
    if rules.round_to > 1:
        yes, no = rounded(YES, rules), rounded(PERSONS - YES, rules)
        mean = (
            pl.when(TWO_VALUED).then((yes * pl.col("high") + no * pl.col("low")) / (yes + no)).otherwise(mean)
        )
    return pl.when(_is_blurred(rules)).then(coarse(mean, pl.col("sd"))).otherwise(mean).fill_nan(None)


def _is_blurred(rules: Rules) -> pl.Expr:
    """Where a mean's digits would tell a count, or beside linear SHAP means a hidden mean."""
    some_lack = (pl.col("size") - PERSONS).sum().over(FEATURE) > 0
    has_copy = (
        (pl.col("rule").is_not_null() & (pl.col("estimator") == "linear") & ~TWO_VALUED).any().over("feature")
    )
    return some_lack | has_copy | (rules.round_to > 1)


def shap_deciles(desk: Desk) -> Sheet:
    values, stored, on = _value_cells(desk), desk.tables["shap_deciles"], [*FEATURE, "decile"]
    groups = _group_cells(desk, values)
    means = groups.select(*on, size="persons", mean_shap=pl.col("sum") / PERSONS).join(
        values, on=on, nulls_equal=True
    )
    is_blurred = means.select(_is_blurred(desk.rules).any()).item()
    means = means.select(*on, "mean_shap", persons="size", mean_value=_mean_value(desk.rules))
    used = desk.tables["importance"].filter(pl.col("mean_absolute") > 0)
    rows = (
        stored.drop("persons", "mean_shap", "mean_value")
        .join(means, on=on, nulls_equal=True, maintain_order="left")
        .join(used, on=FEATURE, how="semi", nulls_equal=True, maintain_order="left")
    )
    sheet = desk.sheet("shap_deciles", rows.select(stored.columns))
    if means.select((pl.len().over(FEATURE) < DECILES).any()).item():
        sheet.notes.append("With so few persons there are fewer groups than ten; importance is that of ten.")
    if is_blurred:
        sheet.notes.append("Some means of the predictors themselves are rounded to a hundredth of their sd.")
    sheet.hide("mean_shap", groups, *on).hide("mean_value", values, *on)
    return _hide_labels(desk, hide_respondents(desk, sheet)).drop_hidden("mean_shap")


CHECKS = (importance, shap_deciles)
