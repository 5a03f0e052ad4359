"""The factors of a table of fold scores, and the pairs of their levels that are compared.

Such a table has the columns estimator, feature_set, fold and score, and any of `SETTINGS`. Levels are text.
A setting that does not apply to a row is missing.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import polars as pl

SETTINGS = (
    "year",
    "network",
    "layers",
    "dine",
    "walk_length",
    "num_walks",
    "window_size",
    "method",
    "dimension",
    "order",
    "embedding",
    "epochs",
    "negatives",
    "learning_rate",
    "downsample",
    "backend",
)
"""Of the embedding; "embedding" itself is the name of one whose settings are not known."""
MODEL = ("estimator", "feature_set")
HAS_EMBEDDING = pl.col("feature_set").str.contains("embedding")
BEST_SUBSET = "best_subset"
BEST_SETTINGS = {"num_walks": "100", "walk_length": "20", "dimension": "32"}


def with_all_settings(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that have a score, with every setting as a column of text."""
    return scores.drop_nulls("score").with_columns(
        pl.col(name).cast(pl.String) if name in scores else pl.lit(None, pl.String).alias(name)
        for name in SETTINGS
    )


def gathered(scores: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return each group's scores as a sorted list: no sum then depends on the order of rows or threads."""
    return scores.group_by(by).agg("score").with_columns(pl.col("score").list.sort()).sort(by)


def best_subset(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the embedding study's best models: XGBoost on DeepWalk, 32 wide, with 100 walks of 20.

    Rows without an embedding stay, unless they belong to a run with other settings.
    """
    is_best = pl.all_horizontal(pl.col(name).eq_missing(level) for name, level in BEST_SETTINGS.items())
    best = scores.filter(is_best | (~HAS_EMBEDDING & pl.col("dimension").is_null()), estimator="xgb")
    return best if best.select(HAS_EMBEDDING.any()).item() else best.clear()


def varying(scores: pl.DataFrame) -> list[str]:
    """Return the factors with several levels; not `epochs` where it follows from the method and walks."""
    rows = scores.filter(HAS_EMBEDDING)
    found = [name for name in MODEL if scores[name].n_unique() > 1]
    found += [name for name in SETTINGS if rows[name].drop_nulls().n_unique() > 1]
    return [name for name in found if name != "epochs" or not epochs_follow_walks(rows)]


def epochs_follow_walks(scores: pl.DataFrame) -> bool:
    """In the published grid, 10 walks have 20 epochs and 100 have 2: that is one factor, not two."""
    return scores.n_unique(["method", "num_walks"]) == scores.n_unique(["method", "num_walks", "epochs"])


def level_pairs(scores: pl.DataFrame, factor: str) -> Iterator[tuple[str, str, pl.Expr, pl.Expr]]:
    """Yield the names of two levels, and which rows have each.

    Widths are compared within a method only.
    The level that is later as text comes first, as in the published tables; there DeepWalk precedes LINE.
    """
    applies = HAS_EMBEDDING if factor in SETTINGS else pl.lit(True)
    parts = [("", applies)]
    if factor == "dimension":
        widths = scores.filter(applies).select("method", factor).unique().drop_nulls(factor)
        is_shared = widths[factor].is_duplicated().any()
        parts = [
            (f"{method} " if is_shared else "", applies & pl.col("method").eq_missing(method))
            for method in widths["method"].unique().sort(descending=True)
        ]
    for prefix, within in parts:
        levels = sorted(scores.filter(within)[factor].drop_nulls().unique(), reverse=factor == "method")
        for second, first in combinations(levels, 2):
            has_first, has_second = (within & pl.col(factor).eq_missing(level) for level in (first, second))
            yield prefix + first, prefix + second, has_first, has_second
