"""The figures that two sessions are compared on, under names that hold for any embedding."""

from collections.abc import Iterator

import polars as pl

from sessions.findings.phrases import METRICS
from sessions.stages.prediction import BEST, DIMENSION
from sessions.tables import Tables

Figure = tuple[str, str]

PLAIN_FIGURES = (
    ("networks", "{network}: persons", "persons", ","),
    ("networks", "{network}: ties", "ties", ","),
    ("outcomes", "{outcome}: persons analysed", "persons", ","),
    ("decay", "{network}: decay exponent", "exponent", ".3f"),
    ("similarity", "r of {a} and {b}, {layer}, {weighting}", "r", ".3f"),
    ("consensus", "{network}, {weighting}: communities", "communities", ","),
    ("ami", "AMI of {a} and {b}, {weighting}", "ami", ".3f"),
)
"""The table, the name of a row's figure, its column and its format."""


def figures(tables: Tables) -> dict[str, str]:
    """Return the main figures of the tables that are whole. None names a dimension by its number."""
    return dict(
        [*_scores(tables), *_verdicts(tables), *_relations(tables), *_importance(tables), *_plain(tables)]
    )


def _plain(tables: Tables) -> Iterator[Figure]:
    for table, name, column, form in PLAIN_FIGURES:
        for row in tables.rows(table):
            if row[column] is not None:
                yield name.format_map(row), format(row[column], form)


def _scores(tables: Tables) -> Iterator[Figure]:
    if (scores := tables.about("scores")).is_empty():
        return
    kind = ("outcome", "metric", "feature_set")
    models = scores.group_by(*kind, "embedding", "dine", "estimator", maintain_order=True).agg(
        pl.mean("score")
    )
    best = models.group_by(kind, maintain_order=True).agg(pl.max("score")).drop_nulls("score")
    for outcome, metric, feature_set, score in best.iter_rows():
        yield f"{outcome}: best {METRICS[metric]}, {feature_set}", f"{score:.3f}"


def _verdicts(tables: Tables) -> Iterator[Figure]:
    for row in tables.rows("verdicts", estimator=BEST):
        yield f"{row['outcome']}: {row['a']} vs {row['b']}", row["verdict"]


def _importance(tables: Tables) -> Iterator[Figure]:
    """As the findings give it. That in `selected` is from the refit with shuffled dimensions."""
    for selected in tables.rows("selected"):
        model = {
            name: selected[name] for name in ("outcome", "embedding", "dine", "feature_set", "estimator")
        }
        for row in tables.rows("importance", **model, feature=f"{DIMENSION}{selected['dimension']}"):
            yield f"{row['outcome']}: |SHAP| of the top dimension", f"{row['importance']:.3g}"


def _relations(tables: Tables) -> Iterator[Figure]:
    """Utility is turned by the dimension's direction, which is as arbitrary as its number."""
    for selected in tables.rows("selected"):
        outcome, dimension = selected["outcome"], selected["dimension"]
        rows = tables.rows("utility", outcome=outcome, dimension=dimension)
        if known := [row for row in rows if row["relation"] is not None and row["mean"] is not None]:
            known.sort(key=lambda row: row["mean"] * selected["direction"])
            for side, row in (("highest", known[-1]), ("lowest", known[0])):
                yield f"{outcome}: relation with the {side} utility", row["label"] or row["relation"]
