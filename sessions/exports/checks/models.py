"""The scores of models, and the tables that compare them."""

from collections.abc import Sequence

import polars as pl

from engine.disclosure.primary import FEW, SECONDARY, broken, too_little_freedom
from engine.disclosure.variables import LEVEL
from engine.prediction.encoding import Features
from sessions.exports.checks.persons import (
    ATTRIBUTES,
    EVERYONE,
    RESPONDENTS,
    counted_respondents,
    counts,
    hide_respondents,
    tallies,
)
from sessions.exports.checks.ties import RELATION, names_of, tie_counts
from sessions.exports.desk import Desk, given, with_reruns
from sessions.exports.sheet import Sheet
from sessions.stages.comparison import CHANCE, STUDIED
from sessions.stages.prediction import Model
from sessions.steps import Job, task

MODEL = ("outcome", "embedding", "dine", "feature_set", "estimator")
FEWEST_FOLDS_POOLED = 3
"""The mean and the spread of two folds give both."""


@task("predict", version=1)
def count_inputs(job: Job, *, models: Sequence[Model]) -> None:
    widths = []
    for model in models:
        features = Features.of(model.load()[0])
        widths.append(len(features.numeric) + len(features.levels))
        job.progress(len(widths), len(models))
    job.facts(inputs=widths)


def model_cells(desk: Desk) -> pl.DataFrame:
    """Return a cell for each model: its mean over the folds. `folds_pass` says whether each fold may show."""
    rules, models = desk.rules, []
    for outcome, counted in desk.once(counted_respondents).items():
        steps = [step for step in desk.steps("scores") if step.labels["outcome"] == outcome]
        call = count_inputs(models=[given(step)["model"] for step in steps])
        inputs = desk.count(f"the models of {outcome}", call).facts()["inputs"]
        models += [
            {**step.labels, **counted.facts(), "inputs": n} for step, n in zip(steps, inputs, strict=True)
        ]
    columns = {name: f"scores of {outcome.column}" for name, outcome in desk.study.outcomes.items()}
    respondents = desk.once(tallies).filter(scope=RESPONDENTS, role=EVERYONE).rename({"owner": "outcome"})
    respondents = desk.decide(respondents.with_columns(statistic=pl.col("outcome").replace(columns)))
    cells = pl.DataFrame(models, schema_overrides={"embedding": pl.String, "dine": pl.Boolean})
    cells = cells.join(respondents, on="outcome", maintain_order="left").with_columns(
        freedom=pl.col("fewest_trained_on") - pl.col("inputs") - 1,
        folds_pass=pl.col("fewest_in_fold") >= rules.min_persons,
    )
    is_pooled = (pl.col("fewest_in_class") >= rules.min_persons) & (pl.col("folds") >= FEWEST_FOLDS_POOLED)
    own = broken(FEW, ~pl.col("folds_pass") & ~is_pooled), too_little_freedom(pl.col("freedom"), rules)
    fewest = pl.when("folds_pass").then("fewest_in_fold").otherwise("fewest_in_class")
    return with_reruns(cells.with_columns(rule=pl.coalesce("rule", *own), fewest=fewest))


def worst_model(desk: Desk, *by: str, among: Sequence[str] = ()) -> pl.DataFrame:
    """What is derived from several models, all or those `among` some feature sets, is hidden with any."""
    cells = desk.once(model_cells).filter(pl.col("feature_set").is_in(among) if among else True)
    return cells.sort("rule", "freedom", nulls_last=True).unique(by, keep="first")


def _of_models(desk: Desk, sheet: Sheet, *by: str, among: Sequence[str] = ()) -> Sheet:
    sheet.hide(sheet.values, worst_model(desk, *by, among=among), *by)
    return hide_respondents(desk, sheet, " ".join(sheet.declared.counts)) if sheet.declared.counts else sheet


def _by_fold(desk: Desk, table: str) -> Sheet:
    """Where only the folds together pass, a model has one row, with their mean."""
    rows, too_small = desk.tables[table], desk.once(model_cells).filter(~pl.col("folds_pass"))["outcome"]
    is_small = pl.col("outcome").is_in(too_small.implode())
    means = (
        rows.filter(is_small)
        .group_by(*MODEL, "metric", maintain_order=True)
        .agg(pl.col("^.*score$").mean(), pl.col("^persons$").sum())
    )
    sheet = desk.sheet(table, pl.concat([rows.filter(~is_small), means], how="diagonal_relaxed"))
    if means.height:
        sheet.notes.append(
            "A score without a fold is the mean over folds that are too small to be shown alone."
        )
    return _of_models(desk, sheet, *MODEL)


def scores(desk: Desk) -> Sheet:
    return _by_fold(desk, "scores")


def other_scores(desk: Desk) -> Sheet:
    return _by_fold(desk, "other_scores")


def leaderboard(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("leaderboard"), *MODEL)


def hyperparameters(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("hyperparameters"), *MODEL)


def explained(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("explained"), *MODEL)


def selected(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("selected"), *MODEL)


def verdicts(desk: Desk) -> Sheet:
    sheet, cells = desk.sheet("verdicts"), worst_model(desk, "outcome", "feature_set")
    for side in map(pl.col, "ab"):
        sheet.hide(sheet.values, cells, "outcome", feature_set=side, where=side != CHANCE)
    return hide_respondents(desk, sheet)


def score_summary(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("score_summary"), "outcome", "feature_set")


def ladder(desk: Desk) -> Sheet:
    """A rung's model has all inputs of those below it, so it is hidden whenever they are."""
    return _of_models(desk, desk.sheet("ladder"), "outcome", "feature_set")


def layer_ranking(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("layer_ranking"), "outcome", among=["embeddings"])


def factor_verdicts(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("factor_verdicts"), "outcome", among=STUDIED)


def contrasts(desk: Desk) -> Sheet:
    return _of_models(desk, desk.sheet("contrasts"), "outcome", among=STUDIED)


def predictive_check(desk: Desk) -> Sheet:
    """The observed distribution shows single folds."""
    sheet = _of_models(desk, desk.sheet("predictive_check"), "outcome", among=STUDIED)
    folds = worst_model(desk, "outcome").select(
        "outcome", persons="fewest_in_fold", rule=broken(FEW, ~pl.col("folds_pass"))
    )
    return sheet.hide(sheet.values, folds, "outcome").drop_hidden("density")


def sensitivity(desk: Desk) -> Sheet:
    """The number of items would tell how many levels, or relations, have a name that is hidden."""
    sheet, pattern = desk.sheet("sensitivity"), pl.col("pattern")
    sheet.hide("rank_correlation", worst_model(desk, "outcome", among=STUDIED), "outcome")
    levels = counts(desk, ATTRIBUTES, LEVEL).filter(pl.col("persons") > 0).drop_nulls("rule")
    is_of_hidden = pattern.is_in(levels["variable"].implode())
    if names_of(tie_counts(desk, RELATION))["rule"].count():
        is_of_hidden |= pattern == "relations"
    return sheet.require("items", broken(SECONDARY, is_of_hidden))


CHECKS = (
    scores,
    other_scores,
    leaderboard,
    hyperparameters,
    explained,
    selected,
    verdicts,
    score_summary,
    ladder,
    layer_ranking,
    factor_verdicts,
    contrasts,
    predictive_check,
    sensitivity,
)
