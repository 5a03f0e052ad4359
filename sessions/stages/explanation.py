"""Choosing the model to explain, and its SHAP values."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

import polars as pl

from engine.errors import InputError, choose_from
from sessions import sections
from sessions.reruns import SECOND_BEST
from sessions.sections import ALL_BUT_ONE, EACH_ALONE, StudyFile
from sessions.stages.attributes import Attributes, attributes_of
from sessions.stages.comparison import CELL, GATHERED
from sessions.stages.embeddings import Embedding, of_all_layers
from sessions.stages.grid import width_of
from sessions.stages.people import People
from sessions.stages.prediction import DIMENSION, EXTRACT, MODEL_LIBRARIES, Cell, Model, Predictions
from sessions.stages.respondents import GROUPS
from sessions.stages.utility import (
    Utility,
    break_down_strength,
    name_relations,
    pass_over_differences,
    plan_differences,
    plan_utility,
    work_example,
)
from sessions.steps import FACTS, Call, Contest, Entry, Job, Output, Plan, Step, task

SHAP_VALUES = "shap.npy"
"""Each respondent's, from which an export finds the persons who dominate a mean."""
EXPLAINED_ESTIMATORS = ("linear", "xgb")


@dataclass(frozen=True)
class Explained:
    embedding: Embedding
    shap: Step
    """The step that selects the dimension."""
    model: Model
    attributes: Attributes | None
    utility: Utility
    circular: Sequence[str]
    """The attributes that restate the outcome."""


@task("shap", version=2, tables=["explained"], decides=True)
def choose_model(job: Job, *, gathered: Output, candidates: Sequence[Cell], second: bool) -> None:
    """Choose the candidate with the best mean outer score.

    The `second` is the best on another embedding if there is one, for the same vectors would test little.
    """
    scores = gathered.frame(GATHERED).group_by(*CELL, maintain_order=True).agg("score")
    means = {
        Cell(**{key: row[key] for key in CELL}): fmean(row["score"]) for row in scores.iter_rows(named=True)
    }
    chosen, *rest = sorted(candidates, key=lambda cell: -means[cell])
    if second:
        chosen = next((cell for cell in rest if cell.embedding != chosen.embedding), rest[0])
    rivals = {replace(cell, estimator="knn") for cell in candidates} & means.keys()
    job.facts(**asdict(chosen))
    row = {
        **asdict(chosen),
        "score": means[chosen],
        "cells": len(candidates),
        "knn_scored_higher": any(means[cell] > means[chosen] for cell in rivals),
    }
    job.table("explained", pl.DataFrame([row], schema_overrides={"embedding": pl.String, "dine": pl.Boolean}))


@task(
    "shap",
    version=3,
    libraries=[*MODEL_LIBRARIES, "numba"],
    tables=["importance", "shap_deciles", "selected"],
)
def explain_model(
    job: Job, *, model: Model, about: Output, select: bool, pinned: int | None, seed: int
) -> None:
    """With `select`, also find the dimension that matters most, or test the `pinned` one."""
    import numpy as np

    from engine.explanation.shap_values import explain

    features, target, folds, search = model.load()
    focus = about.facts()["focus"]
    dimensions = model.extract.frame(EXTRACT).columns if select and model.extract else []
    _refuse_absent(pinned, len(dimensions))
    found = explain(
        features,
        target,
        folds,
        search,
        focus=None if focus is None else target.classes.index(focus),
        dimensions=dimensions if pinned is None else [dimensions[pinned]],
        households=np.load(about.path(GROUPS)),
        seed=seed,
        jobs=job.cores,
        progress=job.progress,
        checkpoints=job.checkpoints,
    )
    np.save(job.folder / SHAP_VALUES, found.values)
    of_class = pl.lit(focus, pl.String).alias("class")
    job.table("importance", found.importance.select(of_class, pl.all()))
    job.table("shap_deciles", found.deciles.select(of_class, pl.all()))
    if select:
        row = asdict(found.selected) if found.selected else {}
        dimension = int(row.pop("feature").removeprefix(DIMENSION)) if row else pinned
        schema = {"dimension": int, "direction": int, "importance": float}
        schema |= {"shuffled_importance": float, "outranks_shuffled": bool}
        selected = pl.DataFrame([{"dimension": dimension, **row}], schema=schema)
        job.table(
            "selected",
            selected.select(
                of_class,
                pl.all(),
                pinned=pinned is not None,
                persons=features.height,
                settings=pl.lit(found.settings),
            ),
        )


def plan_explanation(
    plan: Plan, study: StudyFile, people: People, predictions: Predictions, gathered: Output
) -> dict[str, Explained | Step]:
    """Return the explained embedding of the outcome and of its rerun, or the step that will choose it."""
    pins, models, explained = study.explain, predictions.models, dict[str, Explained | Step]()
    if not all(embedding.network.imported.result for embedding in predictions.embeddings) and any(
        layers in ([EACH_ALONE], [ALL_BUT_ONE]) for grid in study.embeddings for layers in grid.layers or ()
    ):  # until the ties are read, the layers are not known, nor so the names of the embeddings
        pins = pins.model_copy(update={"embedding": None, "dimension": None})
    candidates = _candidates(pins, predictions)
    names = [predictions.outcome.name, predictions.outcome.name + SECOND_BEST]
    for rank, name in enumerate(names[: min(len(candidates), 1 + study.design.second_best)]):
        call = choose_model(gathered=gathered, candidates=candidates, second=bool(rank))
        choice = plan.add(f"choose {name}", call, {"outcome": name})
        if not choice.result:
            plan.contests.append(_contest(predictions, candidates, places=1 + rank))
            plan.expect(f"explain {name}", choice, explain_model)
            if predictions.embeddings:
                plan.expect(
                    f"utility for {name}", choice, name_relations, break_down_strength, pass_over_differences
                )
                explained[name] = choice
            continue
        best = Cell(**choice.output(FACTS).facts())
        siblings = [Cell("covariates", best.estimator)] + [
            replace(best, feature_set=feature_set, dine=dine)
            for feature_set in ("embeddings", "embeddings_covariates")
            for dine in (False, True)
        ]
        steps = {}
        for cell in (cell for cell in siblings if cell in models):
            selects = bool(cell.dine) and cell == best
            call = explain_call(
                predictions,
                models[cell],
                study.seed,
                selects,
                pins.dimension if selects and not rank else None,
            )
            steps[cell] = plan.add(f"explain {name}: {cell.name}", call, cell.labels(name))
        for embedding in (
            embedding for embedding in predictions.embeddings if embedding.name == best.embedding
        ):
            plan.kept.update(embedding.steps)
            attributes = attributes_of(study, people, embedding.network)
            utility = plan_utility(
                plan, embedding, attributes, name, {"outcome": name, "embedding": embedding.name}
            )
            apart = attributes_of(study, people, embedding.network, [predictions.outcome.written.column])
            circular = [a for a in attributes.names if not (apart and a in apart.names)] if attributes else []
            if attributes:
                plan_differences(plan, embedding, attributes, steps[best], name)
            explained[name] = Explained(embedding, steps[best], models[best], attributes, utility, circular)
    if explained:
        plan.add("work an example of utility", work_example(), {})
    return explained


def _contest(predictions: Predictions, candidates: Sequence[Cell], places: int) -> Contest:
    scores: dict[str | None, list[Output]] = {}
    may_win = set(candidates)
    for scored in predictions.scored:
        if scored.cell in may_win:
            scores.setdefault(scored.cell.embedding, []).append(scored.scores)
    return Contest(
        [Entry(e.steps, scores[e.name]) for e in predictions.embeddings if e.name in scores], places
    )


def explain_call(
    predictions: Predictions, model: Model, seed: int, select: bool, dimension: int | None = None
) -> Call:
    about = predictions.outcome.respondents.output(FACTS, GROUPS)
    return explain_model(model=model, about=about, select=select, pinned=dimension, seed=seed)


def _candidates(pins: sections.Explain, predictions: Predictions) -> list[Cell]:
    """Return the cells that may be explained: with DINE, or the covariates when there is no embedding."""
    has_embedding = bool(predictions.embeddings)
    cells = [
        cell
        for cell in predictions.models
        if cell.estimator in EXPLAINED_ESTIMATORS
        and (cell.dine if has_embedding else cell.feature_set == "covariates")
    ]
    for key in ("embedding", "feature_set", "estimator") if has_embedding else ("estimator",):
        if (pin := getattr(pins, key)) and pin not in (
            known := dict.fromkeys(getattr(cell, key) for cell in cells)
        ):
            raise InputError(
                f'explain.{key}: outcome "{predictions.outcome.name}" has no model with "{pin}".',
                choose_from(pin, known) if known else 'add "linear" or "xgb" to prediction.estimators.',
            )
        cells = [cell for cell in cells if pin in (None, getattr(cell, key))]
    # Utility can compare only the ties that the embedding saw, so one of all layers goes before a better one.
    whole = {embedding.name for embedding in of_all_layers(predictions.embeddings)}
    cells = [cell for cell in cells if cell.embedding in whole] or cells
    if pins.dimension is not None and len({cell.embedding for cell in cells}) > 1:
        raise InputError(
            "explain.dimension: the number of a dimension means nothing across embeddings.",
            'name its embedding too, as embedding = "...".',
        )
    for embedding in predictions.embeddings if cells else ():
        if embedding.name == cells[0].embedding and (width := width_of(embedding.cell.settings)):
            _refuse_absent(pins.dimension, width)
    return cells


def _refuse_absent(dimension: int | None, width: int) -> None:
    if dimension is not None and dimension >= width:
        raise InputError(
            f"explain.dimension: the embedding has no dimension {dimension}.", f"use 0 to {width - 1}."
        )
