"""Choosing the model to explain, its SHAP values, and the edge utility of its embedding."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import polars as pl

from sessions.sections import StudyFile
from sessions.stages.embeddings import VECTORS, Embedding
from sessions.stages.networks import TIES, Layers, naming
from sessions.stages.people import KEYS, People, variable_file
from sessions.stages.prediction import (
    DIMENSION,
    EXTRACT,
    MODEL_LIBRARIES,
    SCORES,
    Cell,
    Model,
    Predictions,
    Scored,
)
from sessions.stages.respondents import GROUPS
from sessions.steps import FACTS, Job, Output, Plan, Step, task

STRENGTH = "strength.npy"
UTILITY_TABLES = ("utility", "utility_histogram", "utility_deciles")
EXPLAINED_ESTIMATORS = ("linear", "xgb")
FEW_VALUES = 12
"""A numeric attribute with at most this many values is also broken down by value."""


@dataclass(frozen=True)
class Explained:
    embedding: Embedding
    shap: Step
    """The step that selects the dimension."""


@task("shap", version=1, tables=["explained"], decides=True)
def choose_model(job: Job, *, scored: Sequence[Scored]) -> None:
    """Choose the DINE cell with the best mean outer score, or the covariates when there is no embedding."""
    has_dine = any(entry.cell.dine for entry in scored)
    means = {
        entry.cell: entry.scores.frame(SCORES)["score"].to_numpy().mean()
        for entry in scored
        if (entry.cell.dine if has_dine else entry.cell.feature_set == "covariates")
    }
    best = max((cell for cell in means if cell.estimator in EXPLAINED_ESTIMATORS), key=means.__getitem__)
    job.facts(**asdict(best))
    row = {
        **asdict(best),
        "score": means[best],
        "cells": len(means),
        "knn_scored_higher": max(means.values()) > means[best],
    }
    job.table("explained", pl.DataFrame([row], schema_overrides={"embedding": pl.String, "dine": pl.Boolean}))


@task("shap", version=1, libraries=MODEL_LIBRARIES, tables=["importance", "shap_deciles", "selected"])
def explain_model(job: Job, *, model: Model, about: Output, select: bool, seed: int) -> None:
    import numpy as np

    from engine.explanation.shap_values import explain

    features, target, folds, search = model.load()
    focus = about.facts()["focus"]
    found = explain(
        features,
        target,
        folds,
        search,
        focus=None if focus is None else target.classes.index(focus),
        dimensions=model.extract.frame(EXTRACT).columns if select and model.extract else [],
        households=np.load(about.path(GROUPS)),
        seed=seed,
        jobs=job.cores,
        progress=job.progress,
    )
    of_class = pl.lit(focus, pl.String).alias("class")
    job.table("importance", found.importance.select(of_class, pl.all()))
    job.table("shap_deciles", found.deciles.select(of_class, pl.all()))
    if select:
        row = asdict(found.selected) if found.selected else {}
        dimension = int(row.pop("feature").removeprefix(DIMENSION)) if row else None
        schema = {"dimension": int, "direction": int, "importance": float}
        schema |= {"shuffled_importance": float, "outranks_shuffled": bool}
        selected = pl.DataFrame([{"dimension": dimension, **row}], schema=schema)
        job.table(
            "selected",
            selected.select(of_class, pl.all(), persons=features.height, settings=pl.lit(found.settings)),
        )


@task("utility", version=1, libraries=["numba"])
def pass_over_ties(job: Job, *, ties: Output, dine: Output) -> None:
    import numpy as np

    from engine.explanation.utility import edge_utility
    from engine.network.store import open_network

    h = np.load(dine.path(VECTORS), mmap_mode="r")
    strength = np.lib.format.open_memmap(job.folder / STRENGTH, "w+", np.float32, h.shape)
    found = edge_utility(open_network(ties.folder), h, strength, jobs=job.cores, progress=job.progress)
    strength.flush()
    for name, frame in zip(UTILITY_TABLES, (found.by_relation, found.histogram, found.deciles), strict=True):
        job.save(f"{name}.parquet", frame)


@task("utility", version=1, tables=UTILITY_TABLES)
def name_relations(job: Job, *, utility: Output, layers: Layers, labels: Mapping[str, str]) -> None:
    """A step of its own, so that renaming a layer does not pass over the ties again."""
    names = naming(utility.frame("utility.parquet")["relation"].unique().to_list(), layers, labels)
    for name in UTILITY_TABLES:
        rows = names.join(utility.frame(f"{name}.parquet"), on="relation", maintain_order="left_right")
        job.table(
            name, rows.select("dimension", pl.exclude("dimension")).sort("dimension", maintain_order=True)
        )


@task("utility", version=1, tables=["strength", "strength_correlations"])
def break_down_strength(
    job: Job, *, utility: Output, ties: Output, persons: Output, attributes: Sequence[str]
) -> None:
    import numpy as np

    from engine.explanation.strength import strength_by_level, strength_correlation
    from engine.reading.columns import natural_order
    from engine.reading.keys import as_labels, rows_of

    strength = np.load(utility.path(STRENGTH), mmap_mode="r")
    rows = rows_of(persons.frame(KEYS)["key"], ties.frame(KEYS)["key"]).fill_null(-1).to_numpy()
    tables: dict[str, list[pl.DataFrame]] = {"strength": [], "strength_correlations": []}
    for done, name in enumerate(attributes, 1):
        values = persons.frame(variable_file(name)).to_series()
        if values.dtype.is_numeric():
            tables["strength_correlations"].append(strength_correlation(strength, rows, values))
            if values.drop_nulls().n_unique() <= FEW_VALUES:
                values = as_labels(values).cast(pl.Enum(natural_order(as_labels(values))))
        if not values.dtype.is_numeric():
            tables["strength"].append(strength_by_level(strength, rows, values))
        job.progress(done, len(attributes))
    for name, frames in tables.items():
        if frames:
            job.table(name, pl.concat(frames).sort("dimension", maintain_order=True))


def plan_explanation(
    plan: Plan, study: StudyFile, people: People, predictions: Predictions, embeddings: Sequence[Embedding]
) -> dict[str, Explained | Step]:
    """Return the outcome's explained embedding, or the step that will choose it; nothing if it has none."""
    outcome, models = predictions.outcome, predictions.models
    name, has_embedding = outcome.name, any(cell.dine for cell in models)
    if not any(cell.estimator in EXPLAINED_ESTIMATORS for cell in models):
        return {}
    choice = plan.add(f"choose {name}", choose_model(scored=predictions.scored), {"outcome": name})
    if not choice.result:
        plan.expect(f"explain {name}", choice, explain_model)
        if not has_embedding:
            return {}
        plan.expect(f"utility for {name}", choice, name_relations, break_down_strength)
        return {name: choice}

    best = Cell(**choice.output(FACTS).facts())
    siblings = [Cell("covariates", best.estimator)] + [
        replace(best, feature_set=feature_set, dine=dine)
        for feature_set in ("embeddings", "embeddings_covariates")
        for dine in (False, True)
    ]
    steps, about = {}, outcome.respondents.output(FACTS, GROUPS)
    for cell in (cell for cell in siblings if cell in models):
        call = explain_model(
            model=models[cell], about=about, select=has_embedding and cell == best, seed=study.seed
        )
        steps[cell] = plan.add(f"explain {name}: {cell.name}", call, cell.labels(name))
    if not has_embedding:
        return {}
    embedding = next(embedding for embedding in embeddings if embedding.name == best.embedding)
    _plan_utility(plan, study, people, name, embedding)
    return {name: Explained(embedding, steps[best])}


def _plan_utility(plan: Plan, study: StudyFile, people: People, outcome: str, embedding: Embedding) -> None:
    network, labels = embedding.network, {"outcome": outcome, "embedding": embedding.name}
    call = pass_over_ties(ties=embedding.ties.output(*TIES), dine=embedding.dine.output(VECTORS))
    utility = plan.add(f"utility {embedding.name}", call)
    summaries = utility.output(*(f"{name}.parquet" for name in UTILITY_TABLES))
    call = name_relations(utility=summaries, layers=network.written.layers, labels=network.written.labels)
    plan.add(f"utility by relation {outcome}", call, labels)
    for written, persons in ((network.written.persons, network.persons), (study.persons, people.persons)):
        if written and written.attributes and persons:
            call = break_down_strength(
                utility=utility.output(STRENGTH),
                ties=network.imported.output(KEYS),
                persons=persons.output(KEYS, *map(variable_file, written.attributes)),
                attributes=written.attributes,
            )
            plan.add(f"strength {outcome}", call, labels)
            break
