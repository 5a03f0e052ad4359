"""Findings on an outcome. A claim needs a paired interval that excludes 0."""

from collections.abc import Iterator, Mapping

import polars as pl

from engine.errors import listed
from sessions.stages.prediction import BEST
from sessions.tables import Row, Tables

METRICS = {"macro_auc": "macro AUC", "weighted_auc": "weighted AUC", "r2": "R2"}
ESTIMATORS = {"linear": "linear", "knn": "kNN", "xgb": "XGBoost"}
TOP_PREDICTORS, MOST_CLASSES_NAMED = 3, 6
SIZEABLE = (0.1, 0.05)
"""A gain over chance in AUC, and in R2."""
COMPARED = {
    "better": "score better than",
    "worse": "score worse than",
    "no clear difference": "show no clear difference from",
}
ADDED = "As an addition, "
GAINS = {
    (True, True): "embeddings beat the covariates, and also {}.",
    (True, False): "embeddings beat the covariates, but not {}: the gain may be only where people live.",
    (False, True): "embeddings do not beat the covariates, though they beat {}.",
    (False, False): "embeddings beat neither the covariates nor {}.",
}
"""By whether they beat the covariates, and the covariates with the region."""


def headline_verdicts(tables: Tables, outcome: str) -> dict[tuple[str, str], Row]:
    """Return, by the two sides, the verdicts that take each side's best cell in each fold."""
    rows = tables.about("verdicts", outcome=outcome, estimator=BEST)
    return {(row["a"], row["b"]): row for row in rows.iter_rows(named=True)}


def has_nothing_to_explain(tables: Tables, outcome: str) -> bool:
    verdicts = headline_verdicts(tables, outcome)
    test = verdicts.get(("embeddings", "chance")) or verdicts.get(("covariates", "chance"))
    return test is not None and test["verdict"] != "better"


def explains_something(tables: Tables, outcome: str) -> bool:
    """Return whether the outcome's selected dimension is more than noise."""
    outranks = any(row["outranks_shuffled"] for row in tables.rows("selected", outcome=outcome))
    return outranks and not has_nothing_to_explain(tables, outcome)


def higher(outcome: Row, direction: int) -> str:
    """Return what a direction means for the outcome, such as: a lower chance of vote = "populist"."""
    what = f'chance of {outcome["column"]} = "{outcome["focus"]}"' if outcome["focus"] else outcome["column"]
    return f"a {'higher' if direction > 0 else 'lower'} {what}"


def outcome_findings(tables: Tables, outcome: Row) -> Iterator[str]:
    name = outcome["outcome"]
    verdicts = headline_verdicts(tables, name)
    alone, covariates = verdicts.get(("embeddings", "chance")), verdicts.get(("covariates", "chance"))
    if alone and _wins(alone):
        yield f"A person's place in the network predicts {_against_chance(alone)}."
        yield from _gains(verdicts, outcome)
    else:
        if alone:
            yield f"There is nothing to explain: the embeddings predict {_against_chance(alone)}."
            if alone["upper"] > SIZEABLE[alone["metric"] == "r2"]:
                yield (
                    "That interval is wide: with so few persons or folds, a sizeable effect could be missed."
                )
        if covariates:
            yield f"The covariates predict {_against_chance(covariates)}."
    if verdicts and not has_nothing_to_explain(tables, name):
        yield from _predictors(tables, name)
        yield from _ties(tables, outcome)
    yield from _basis(tables, outcome)


def _wins(verdict: Row | None) -> bool:
    return verdict is not None and verdict["verdict"] == "better"


def _against_chance(verdict: Row) -> str:
    return f"{verdict['outcome']} {'' if _wins(verdict) else 'no '}better than chance {_evidence(verdict)}"


def _gains(verdicts: Mapping[tuple[str, str], Row], outcome: Row) -> Iterator[str]:
    plain = verdicts.get(("embeddings_covariates", "covariates"))
    place = verdicts.get(("embeddings_covariates" if plain else "embeddings", "covariates_region"))
    baseline = f"{'covariates with ' if plain else ''}the {outcome['region']}"
    if plain and place:
        yield ADDED + GAINS[_wins(plain), _wins(place)].format(baseline)
    elif only := plain or place:
        rival = "the covariates" if plain else baseline
        verb = "beat" if _wins(only) else "do not beat"
        yield f"{ADDED}embeddings {verb} {rival}." if plain else f"Embeddings alone {verb} {rival}."
    subject = "Embeddings with covariates" if plain else "Embeddings"
    for row, other in ((plain, "the covariates alone"), (place, baseline)):
        if row:
            yield f"{subject} {COMPARED[row['verdict']]} {other} {_evidence(row)}."


def _evidence(row: Row) -> str:
    return (
        f"({METRICS[row['metric']]} {row['score_a']:.3f} against {row['score_b']:.3f}; difference "
        f"{_signed(row['difference'])}, 95% interval {_signed(row['lower'])} to {_signed(row['upper'])})"
    )


def _signed(value: float) -> str:
    """Never -0.000: the side of 0 is the point."""
    return f"{value:+.3f}" if abs(value) >= 0.001 else f"{value:+.5f}"


def _predictors(tables: Tables, outcome: str) -> Iterator[str]:
    if "explained" not in tables.names:
        yield "No model is explained: SHAP values need the linear or the XGBoost estimator."
    for model in tables.rows("explained", outcome=outcome):
        cell = {key: model[key] for key in ("outcome", "embedding", "dine", "feature_set")}
        if (importance := tables.about("importance", **cell)).is_empty():
            continue
        used = importance.filter(pl.col("importance") > 0).head(TOP_PREDICTORS)
        top = ", ".join(f"{row['feature']} ({row['importance']:.3g})" for row in used.iter_rows(named=True))
        source = f" on {model['embedding']} with DINE" if model["dine"] else ""
        knn = "; kNN scored higher, but has no exact SHAP values" if model["knn_scored_higher"] else ""
        yield (
            f"The top predictors by SHAP importance are {top or 'none'}. The model, "
            f"{ESTIMATORS[model['estimator']]}{source}, was picked on these same folds{knn}."
        )


def _ties(tables: Tables, outcome: Row) -> Iterator[str]:
    for selected in tables.rows("selected", outcome=outcome["outcome"]):
        dimension, direction = selected["dimension"], selected["direction"]
        if dimension is None:
            yield "That model uses no dimension of the embedding, so it says nothing about kinds of ties."
        elif not selected["outranks_shuffled"]:
            yield (
                f"Its strongest dimension, {dimension}, does not outrank shuffled copies of the dimensions: "
                "it is noise, so its edge utility says nothing about the outcome."
            )
        else:
            meaning = higher(outcome, direction)
            yield f"Of the embedding, dimension {dimension} matters most; high values go with {meaning}."
            yield from _ends(
                tables.about("utility", outcome=outcome["outcome"], dimension=dimension), meaning
            )


def _ends(utility: pl.DataFrame, meaning: str) -> Iterator[str]:
    ranked = sorted((row for row in utility.to_dicts() if row["ties"]), key=lambda row: -row["mean"])
    if len(ranked) > 1:
        most, least = (
            f'"{row["label"]}" ({row["mean"] * 1000:+.3g}, over {row["ties"]:,} ties)'
            for row in (ranked[0], ranked[-1])
        )
        yield (
            f"Its mean edge utility x 1000 is highest for {most}, the side of {meaning}, and lowest for "
            f"{least}. Another seed selects another dimension, so trust this order only if it recurs."
        )


def _basis(tables: Tables, outcome: Row) -> Iterator[str]:
    name, persons, alone = outcome["outcome"], outcome["persons"], outcome["without_household"]
    first, classes = tables.rows("linkage", outcome=name)[0], tables.rows("classes", outcome=name)
    among = (
        f" The classes are {listed((row['class'] for row in classes), MOST_CLASSES_NAMED)}."
        if classes
        else ""
    )
    yield f"This rests on {persons:,} of the {first['persons']:,} persons {first['stage']}.{among}"
    if outcome["households"]:
        yield f"The folds keep their {outcome['households']:,} households whole."
    if alone:
        whose = "Their households are" if alone == persons else f"For {alone:,} of them the household is"
        yield f"{whose} not known: if housemates answer alike, the scores are too high."
    with_ties = set()
    for row in tables.rows("coverage", outcome=name):
        with_ties.add(row["with_ties"])
        if not row["with_ties"]:
            yield f"None of them is in {row['network']}, so it is not used for {name}."
        elif without := persons - row["with_ties"]:
            yield f"{without:,} of them have no tie in {row['network']}; they are kept, with no embedding."
    fewer = [
        row for row in tables.rows("embedding_coverage", outcome=name) if row["with_vector"] not in with_ties
    ]
    if fewer:
        least = min(fewer, key=lambda row: row["with_vector"])
        yield (
            f"Take care: an embedding of some layers reaches fewer of them, and only {least['with_vector']:,}"
            f" have a vector in {least['embedding']}."
        )
