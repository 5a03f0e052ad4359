"""Findings on an outcome. A claim needs a paired interval that excludes 0."""

from collections.abc import Iterator, Mapping

import polars as pl

from engine.errors import listed
from sessions.findings import checks
from sessions.findings.gates import (
    explains_something,
    has_nothing_to_explain,
    headline_verdicts,
    is_unsure,
    positive_side,
    wins,
)
from sessions.findings.orientation import oriented
from sessions.findings.phrases import ESTIMATORS, METRICS, with_interval
from sessions.tables import Row, Tables

TOP_PREDICTORS, MOST_CLASSES_NAMED = 3, 6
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


def outcome_findings(tables: Tables, outcome: Row) -> Iterator[str]:
    name = outcome["outcome"]
    verdicts = headline_verdicts(tables, name)
    alone, covariates = verdicts.get(("embeddings", "chance")), verdicts.get(("covariates", "chance"))
    if alone and wins(alone):
        yield f"A person's place in the network predicts {_against_chance(alone)}."
        yield from _gains(verdicts, outcome)
    else:
        if alone:
            yield f"There is nothing to explain: the embeddings predict {_against_chance(alone)}."
            if is_unsure(tables, name):
                yield (
                    "That interval is wide: with so few persons or folds, a sizeable effect could be missed."
                )
        if covariates:
            yield f"The covariates predict {_against_chance(covariates)}."
    rungs = tables.rows("ladder", outcome=name)
    if any(rung["credited"] for rung in rungs):
        yield from checks.ladder_findings(rungs, tables)
    if wins(alone):
        yield from checks.layer_findings(tables.rows("layer_ranking", outcome=name))
        if len(tables.rows("embeddings")) > 1:
            yield from checks.factor_findings(tables.rows("factor_verdicts", outcome=name))
    if verdicts and not has_nothing_to_explain(tables, name):
        yield from _predictors(tables, name)
        yield from _ties(tables, outcome)
    if explains_something(tables, name):
        yield from checks.stability_findings(tables.rows("stability", outcome=name), tables)
        yield from checks.sensitivity_findings(tables.rows("sensitivity", outcome=name), tables)
    yield from _basis(tables, outcome)


def _against_chance(verdict: Row) -> str:
    return f"{verdict['outcome']} {'' if wins(verdict) else 'no '}better than chance {_evidence(verdict)}"


def _gains(verdicts: Mapping[tuple[str, str], Row], outcome: Row) -> Iterator[str]:
    plain = verdicts.get(("embeddings_covariates", "covariates"))
    place = verdicts.get(("embeddings_covariates" if plain else "embeddings", "covariates_region"))
    baseline = f"{'covariates with ' if plain else ''}the {outcome['region']}"
    if plain and place:
        yield ADDED + GAINS[wins(plain), wins(place)].format(baseline)
    elif only := plain or place:
        rival = "the covariates" if plain else baseline
        verb = "beat" if wins(only) else "do not beat"
        yield f"{ADDED}embeddings {verb} {rival}." if plain else f"Embeddings alone {verb} {rival}."
    subject = "Embeddings with covariates" if plain else "Embeddings"
    for row, other in ((plain, "the covariates alone"), (place, baseline)):
        if row:
            yield f"{subject} {COMPARED[row['verdict']]} {other} {_evidence(row)}."


def _evidence(row: Row) -> str:
    return (
        f"({METRICS[row['metric']]} {row['score_a']:.3f} against {row['score_b']:.3f}; difference "
        f"{with_interval(row)})"
    )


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
        how = "was picked on these same folds" if model["cells"] > 1 else "was the only candidate"
        yield (
            f"The top predictors by SHAP importance are {top or 'none'}. The model, "
            f"{ESTIMATORS[model['estimator']]}{source}, {how}{knn}."
        )


def _ties(tables: Tables, outcome: Row) -> Iterator[str]:
    name = outcome["outcome"]
    for selected in tables.rows("selected", outcome=name):
        dimension, direction = selected["dimension"], selected["direction"]
        if dimension is None:
            yield "That model uses no dimension of the embedding, so it says nothing about kinds of ties."
        elif not selected["outranks_shuffled"]:
            yield (
                f"Its {'pinned' if selected['pinned'] else 'strongest'} dimension, {dimension}, does not"
                " outrank shuffled copies: it is noise, so its edge utility says nothing about the outcome."
            )
        else:
            which = "is pinned" if selected["pinned"] else "matters most"
            yield (
                f"Of the embedding, dimension {dimension} {which}; high values go with"
                f" {positive_side(tables, name, direction)}."
            )
            added = headline_verdicts(tables, name).get((selected["feature_set"], "covariates"))
            if selected["feature_set"] != "embeddings" and added and not wins(added):
                yield (
                    "Take care: the embeddings add nothing clear to the covariates, so that direction may be"
                    " the opposite of how the dimension goes with the outcome by itself."
                )
            utility = tables.about("utility", outcome=name, dimension=dimension)
            yield from _ends(
                oriented(utility, tables),
                positive_side(tables, name),
                bool(tables.rows("stability", outcome=name)),
            )


def _ends(utility: pl.DataFrame, meaning: str, is_repeated: bool) -> Iterator[str]:
    ranked = sorted((row for row in utility.to_dicts() if row["ties"]), key=lambda row: -row["mean"])
    if len(ranked) > 1:
        most, least = (
            f'"{row["label"]}" ({row["mean"] * 1000:+.3g}, over {row["ties"]:,} ties)'
            for row in (ranked[0], ranked[-1])
        )
        doubt = (
            ""
            if is_repeated
            else " Another seed selects another dimension, so trust this order only if it recurs."
        )
        yield (
            f"Signed so that positive means {meaning}, its mean edge utility x 1000 is highest for {most} and"
            f" lowest for {least}.{doubt}"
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
    if outcome["hold_out"] == "region":
        yield f"Each fold holds out whole regions, so every score is for a {outcome['region']} never seen."
    if alone and outcome["hold_out"] != "region":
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
            "Take care: an embedding of some layers, or from a file, reaches fewer of them, and only"
            f" {least['with_vector']:,} have a vector in {least['embedding']}."
        )
