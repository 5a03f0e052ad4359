"""From the scores of an outcome's models to what they say: verdicts, the ladder, rankings and contrasts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from operator import itemgetter
from typing import Any

import polars as pl

from sessions.stages.embeddings import SETTINGS, Embedding, of_all_layers
from sessions.stages.grid import ALL_LAYERS, FromFile, layer_names
from sessions.stages.prediction import BEST, SCORES, Predictions, Scored
from sessions.steps import Job, Output, Plan, task

GATHERED = "scores.parquet"
CELL = {"embedding": pl.String, "dine": pl.Boolean, "feature_set": pl.String, "estimator": pl.String}
STUDIED = ("covariates", "embeddings", "embeddings_covariates")
"""The feature sets of the embedding study."""
CHANCE = "chance"
COMPARISONS = [
    ("embeddings", CHANCE),
    ("covariates", CHANCE),
    ("embeddings_covariates", "covariates"),
    ("embeddings_covariates", "covariates_region"),
    ("embeddings", "covariates"),
    ("embeddings", "covariates_region"),
    ("covariates_region", "covariates"),
]


@dataclass(frozen=True)
class LayerSet:
    """The embeddings of one network that have the same layers."""

    network: str
    layers: Sequence[str]
    left_out: Sequence[str]
    embeddings: Sequence[str]


@task("predict", version=1, libraries=["optuna"], tables=["leaderboard", "hyperparameters"])
def rank_models(job: Job, *, scored: Sequence[Scored]) -> None:
    """Also store all fold scores in one file, so that later steps need not read thousands."""
    from engine.prediction.tuning import LEARNERS

    parts = [entry.scores.frame(SCORES) for entry in scored]
    cells = pl.DataFrame(
        [asdict(e.cell) for e, part in zip(scored, parts, strict=True) for _ in range(part.height)], CELL
    )
    scores = cells.hstack(pl.concat(parts))
    job.save(GATHERED, scores)
    # Lists, because polars may add up a group in an order that depends on its threads.
    folds = scores.group_by(*CELL, "metric", maintain_order=True).agg(
        "score", "inner_score", pl.sum("persons")
    )
    score = pl.col("score").list
    means = folds.select(
        *CELL,
        "metric",
        score.mean(),
        score.std().alias("sd"),
        pl.col("inner_score").list.mean(),
        score.len().alias("folds"),
        "persons",
    )
    ranked = means.sort("score", descending=True, maintain_order=True).with_row_index("rank", 1)
    job.table(
        "leaderboard", ranked.select(*CELL, pl.exclude(*CELL)).cast({"rank": pl.Int64, "folds": pl.Int64})
    )

    has_classes = scores["metric"][0] != "r2"
    spaces = {name: LEARNERS[name].searched(has_classes) for name in scores["estimator"].unique()}
    rows = [
        (*cell, name, *spaces[cell[-1]][name], fold, value)
        for *cell, fold, settings in scores.select(*CELL, "fold", "settings").iter_rows()
        for name, value in json.loads(settings).items()
    ]
    schema = {
        "parameter": str,
        "scale": str,
        "searched_from": float,
        "searched_to": float,
        "fold": int,
        "value": float,
    }
    job.table("hyperparameters", pl.DataFrame(rows, CELL | schema, orient="row"))


def _verdict(first: pl.DataFrame, second: pl.DataFrame | None) -> dict[str, Any]:
    """Pair two sides fold by fold, each with its best model by inner score; no second side is chance."""
    import numpy as np

    from engine.prediction import target
    from engine.prediction.verdicts import best_per_fold, paired

    metric, a = first["metric"][0], best_per_fold(first)
    b = np.full(len(a), target.CHANCE[metric]) if second is None else best_per_fold(second)
    found = paired(a - b)
    return {
        "difference": found.difference,
        "lower": found.lower,
        "upper": found.upper,
        "verdict": found.verdict,
        "metric": metric,
        "score_a": a.mean(),
        "score_b": b.mean(),
        "folds": len(a),
        "folds_better": int((a > b).sum()),
        "persons": first["persons"][: len(a)].sum(),
    }


@task("predict", version=2, tables=["verdicts"])
def judge(job: Job, *, gathered: Output) -> None:
    """Compare feature sets fold by fold: first each side's best cell by inner score, then cell by cell."""
    scores = gathered.frame(GATHERED)
    sides = {name: rows for (name,), rows in scores.partition_by("feature_set", as_dict=True).items()}
    cells = scores.partition_by(*CELL, as_dict=True)
    compared = [(a, b) for a, b in COMPARISONS if a in sides and (b in sides or b == CHANCE)]
    rows = [
        {"embedding": BEST, "dine": None, "estimator": BEST, "a": a, "b": b}
        | _verdict(sides[a], sides.get(b))
        for a, b in compared
    ]
    rows += [
        {"embedding": embedding, "dine": dine, "estimator": estimator, "a": a, "b": b}
        | _verdict(own, cells.get((None, None, b, estimator)))
        for a, b in compared
        for (embedding, dine, feature_set, estimator), own in cells.items()
        if feature_set == a
    ]
    job.table("verdicts", pl.DataFrame(rows, schema_overrides={"dine": pl.Boolean}, infer_schema_length=None))


@task("predict", version=2, tables=["ladder"])
def climb(job: Job, *, gathered: Output, rungs: Sequence[tuple[str, str]]) -> None:
    """Judge each rung, given as what it adds and its feature set, against the one below.

    To be credited it must also beat chance, and the best of the lower rungs: making up for a loss is no gain.
    """
    scores, lower, rows = gathered.frame(GATHERED), list[tuple[float, pl.DataFrame]](), []
    for rung, (adds, feature_set) in enumerate(rungs):
        own = scores.filter(feature_set=feature_set)
        rivals = [lower[-1][1], max(lower, key=itemgetter(0))[1], None] if lower else [None]
        found = [_verdict(own, rival) for rival in rivals]
        credited = all(verdict["verdict"] == "better" for verdict in found)
        rows.append({"rung": rung, "adds": adds, "feature_set": feature_set, "credited": credited} | found[0])
        lower.append((found[0]["score_a"], own))
    job.table(
        "ladder",
        pl.DataFrame(rows).select(
            *(
                "rung",
                "adds",
                "feature_set",
                "metric",
                pl.col("score_a").alias("score"),
                pl.col("difference").alias("gain"),
            ),
            *("lower", "upper", "verdict", "credited", "folds", "persons"),
        ),
    )


@task("predict", version=1, tables=["layer_ranking"])
def rank_layers(job: Job, *, gathered: Output, sets: Sequence[LayerSet]) -> None:
    """Rank by the embeddings alone: what a set of layers gains over chance, or all lose without one layer."""
    scores, rows = gathered.frame(GATHERED).filter(feature_set="embeddings"), []

    def of(chosen: LayerSet) -> pl.DataFrame:
        return scores.filter(pl.col("embedding").is_in(chosen.embeddings))

    whole = {chosen.network: of(chosen) for chosen in sets if not chosen.left_out}
    for chosen in sets:
        is_alone = len(chosen.layers) == 1
        named = {
            "network": chosen.network,
            "layers": " + ".join(chosen.layers) if chosen.left_out else ALL_LAYERS,
        }
        is_left_out = len(chosen.left_out) == 1 and chosen.network in whole
        if is_left_out:
            found = _verdict(whole[chosen.network], of(chosen))
            rows.append(
                found
                | named
                | {
                    "design": "left out",
                    "layers": chosen.left_out[0],
                    "score_a": found["score_b"],
                    "against": ALL_LAYERS,
                }
            )
        if is_alone or not is_left_out:
            rows.append(
                _verdict(of(chosen), None)
                | named
                | {"design": "alone" if is_alone else "set", "against": CHANCE}
            )
    ranked = pl.DataFrame(rows).sort(
        "network", "design", "difference", descending=[False, False, True], maintain_order=True
    )
    job.table(
        "layer_ranking",
        ranked.select(
            *(
                "network",
                "design",
                "layers",
                (pl.int_range(pl.len()) + 1).over("network", "design").alias("rank"),
            ),
            *(
                "metric",
                pl.col("score_a").alias("score"),
                "difference",
                "lower",
                "upper",
                "verdict",
                "against",
                "folds",
                "persons",
            ),
        ),
    )


@task(
    "predict",
    version=2,
    libraries=["numpy", "scipy"],
    tables=["score_summary", "factor_verdicts", "contrasts", "predictive_check"],
)
def compare_factors(job: Job, *, gathered: Output, factors: Mapping[str, Mapping[str, str | None]]) -> None:
    """`factors` has the levels of each embedding that is compared."""
    from engine.comparison.contrasts import contrasts, predictive_check
    from engine.comparison.factors import with_all_settings
    from engine.comparison.pairing import VERDICTS, factor_verdicts, score_summary
    from engine.comparison.regression import fit

    scores = (
        gathered.frame(GATHERED).filter(pl.col("feature_set").is_in(STUDIED)).rename({"embedding": "name"})
    )
    scores = scores.filter(pl.col("name").is_in(list(factors)).fill_null(True))
    if factors:
        levels = pl.DataFrame(
            [{"name": name, **own} for name, own in factors.items()], infer_schema_length=None
        )
        scores = scores.join(levels, on="name", how="left", maintain_order="left")
    scores = with_all_settings(scores.cast({"dine": pl.Int8}))
    job.table("score_summary", score_summary(scores))
    job.table("factor_verdicts", factor_verdicts(scores).select(*VERDICTS))
    posterior = fit(scores)
    job.table("contrasts", contrasts(posterior))
    job.table("predictive_check", predictive_check(posterior))


def _levels(embedding: Embedding) -> dict[str, str | None]:
    cell = embedding.cell
    is_read = isinstance(cell.settings, FromFile)
    values = {key: getattr(cell.settings, key, None) for key in SETTINGS}
    return {
        "network": cell.network,
        "layers": cell.brief_layers,
        "method": cell.method,
        **{key: None if value is None else str(value) for key, value in values.items()},
        "embedding": embedding.name if is_read else None,
    }


def _layer_sets(embeddings: Sequence[Embedding]) -> list[LayerSet]:
    """Return the sets of layers of the networks that have several. Layers do not change a file's vectors."""
    names: dict[str, dict[tuple[str, ...], list[str]]] = {}
    layers = {
        name: layer_names(network)
        for name, network in {e.cell.network: e.network for e in embeddings}.items()
    }
    for embedding in embeddings:
        cell = embedding.cell
        if not isinstance(cell.settings, FromFile):
            chosen = cell.layers or tuple(sorted(layers[cell.network]))
            names.setdefault(cell.network, {}).setdefault(chosen, []).append(embedding.name)
    return [
        LayerSet(network, chosen, [layer for layer in layers[network] if layer not in chosen], members)
        for network, sets in names.items()
        for chosen, members in sets.items()
        if len(sets) > 1
    ]


def plan_comparison(plan: Plan, predictions: Predictions) -> Output:
    """Return the scores of all the outcome's models."""
    name, embeddings = predictions.outcome.name, predictions.embeddings
    labels = {"outcome": name}
    gathered = plan.add(f"rank models of {name}", rank_models(scored=predictions.scored), labels).output(
        GATHERED
    )
    plan.add(f"compare {name}", judge(gathered=gathered), labels)
    if len(predictions.ladder) > 1:
        plan.add(f"ladder of {name}", climb(gathered=gathered, rungs=predictions.ladder), labels)
    if sets := _layer_sets(embeddings):
        plan.add(f"rank layers for {name}", rank_layers(gathered=gathered, sets=sets), labels)
    # Embeddings of some layers would dilute every other comparison, and have a ranking of their own.
    factors = {embedding.name: _levels(embedding) for embedding in of_all_layers(embeddings)}
    plan.add(f"contrast {name}", compare_factors(gathered=gathered, factors=factors), labels)
    return gathered
