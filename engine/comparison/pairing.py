"""Verdicts on each factor of a grid, from scores paired by fold; and the plain means of the scores."""

from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from engine.comparison.factors import (
    BEST_SUBSET,
    HAS_EMBEDDING,
    MODEL,
    SETTINGS,
    best_subset,
    gathered,
    level_pairs,
    varying,
)
from engine.prediction.verdicts import paired

ALL = "all"
OF_THE_TIES = ("year", "network", "layers")
VERDICTS = {"factor": str, "subset": str, "estimator": str, "level_1": str, "level_2": str, "runs": int}
VERDICTS |= {"folds": int, "difference": float, "se": float, "lower": float, "upper": float, "verdict": str}


def factor_verdicts(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the verdict on each pair of levels, and then the differences d0, d1, ... of the folds.

    Feature sets are compared for each estimator apart, and again within the best subset.
    """
    subsets = _subsets(scores)
    compared = [
        ("feature_set", subset, estimator, rows.filter(estimator=estimator))
        for subset, rows in subsets.items()
        for estimator in rows["estimator"].unique().sort(descending=True)
    ]
    compared += [(factor, ALL, ALL, scores) for factor in varying(scores) if factor != "feature_set"]
    found = []
    for factor, subset, estimator, rows in compared:
        for first, second, *sides in level_pairs(rows, factor):
            folds = _differences(factor, *(rows.filter(side) for side in sides))
            if folds.height > 1:
                found.append(
                    {"factor": factor, "subset": subset, "estimator": estimator}
                    | {
                        "level_1": first,
                        "level_2": second,
                        "runs": folds["runs"].max(),
                        "folds": folds.height,
                    }
                    | asdict(paired(folds["difference"].to_numpy()))
                    | {f"d{at}": difference for at, difference in enumerate(folds["difference"])}
                )
    return pl.DataFrame(found, VERDICTS | {f"d{at}": float for at in range(scores["fold"].n_unique())})


def _differences(factor: str, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """Return each fold's mean difference between models that are alike in every other factor that both have.

    So a run that one side lacks is left out of the other. Only methods and files are compared although their
    settings differ.
    """
    alike = ["fold"]
    for name in (*MODEL, *SETTINGS):
        own, other = (set(side[name].drop_nulls().unique()) for side in (first, second))
        comes_with_it = name == factor or (factor, name) == ("num_walks", "epochs")
        comes_with_it |= factor in ("method", "embedding") and name not in OF_THE_TIES
        if own & other or (own and other and not comes_with_it):
            alike.append(name)
    a, b = (_means(side, alike) for side in (first, second))
    pairs = a.join(b, on=alike, nulls_equal=True).with_columns(pl.col("score") - pl.col("score_right"))
    runs = pairs.group_by("fold").agg(pl.sum("runs")).sort("fold")["runs"]
    return _means(pairs, ["fold"]).select(runs, difference="score")


def _means(scores: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    return gathered(scores, by).with_columns(pl.col("score").list.mean(), runs=pl.col("score").list.len())


def score_summary(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the mean observed score of each feature set, with a 95% interval.

    All models share their folds, so the interval is that of the folds' means, as for a paired verdict.
    """
    rows = []
    for subset, among in _subsets(scores).items():
        for (name,), own in among.sort("feature_set").group_by("feature_set", maintain_order=True):
            folds = _means(own, ["fold"])["score"]
            found = paired(folds.to_numpy())
            rows.append(
                (subset, name, own["metric"][0], own.height, found.difference, found.lower, found.upper)
            )
    return pl.DataFrame(
        rows, ["subset", "feature_set", "metric", "scores", "mean", "lower", "upper"], orient="row"
    )


def _subsets(scores: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The best subset is named only where it leaves out some embedding."""
    best = best_subset(scores)
    is_proper = 0 < best.filter(HAS_EMBEDDING).height < scores.filter(HAS_EMBEDDING, estimator="xgb").height
    return {ALL: scores} | ({BEST_SUBSET: best} if is_proper else {})
