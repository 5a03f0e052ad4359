"""Turning utility and strength so that positive means more of the focus class, and which of it is stable.

Stored tables keep the sign that was computed, which is arbitrary. Charts and sentences use these rows.
"""

import polars as pl

from sessions.stages.prediction import DIMENSION
from sessions.tables import Tables

SIGNED = ("mean", "sum", "r", "partial_r", "q", "utility", "quantile")
MODEL = ("outcome", "embedding", "dine", "feature_set")
SIDES = {"top": "bottom", "bottom": "top"}
LAST_DECILE = 9


def direction_of(tables: Tables, outcome: str | None, dimension: int | None) -> int | None:
    """Return 1 if high values of a dimension go with more of the outcome, -1 if with less, or None."""
    for selected in tables.rows("selected", outcome=outcome):
        if dimension == selected["dimension"]:
            return int(selected["direction"]) if selected["direction"] else None
        model = {key: selected[key] for key in MODEL}
        for row in tables.rows("importance", **model, feature=f"{DIMENSION}{dimension}"):
            return int(row["direction"]) if row["direction"] else None
    return None


def oriented(rows: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Return rows of a utility, strength or region table, turned where their dimension's direction is -1."""
    parts = []
    for part in rows.partition_by("outcome", "dimension") if rows.height else ():
        turned = direction_of(tables, part["outcome"][0], part["dimension"][0]) == -1
        parts.append(_turned(part) if turned else part)
    return pl.concat(parts) if parts else rows


def _turned(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(-pl.col(name) for name in SIGNED if rows.schema.get(name, pl.Null) != pl.Null)
    if "lower" in rows:
        rows = rows.with_columns(lower=-pl.col("upper"), upper=-pl.col("lower"))
    if "decile" in rows:
        rows = rows.with_columns(decile=LAST_DECILE - pl.col("decile")).sort("decile", maintain_order=True)
    if "side" in rows:
        rows = rows.with_columns(pl.col("side").replace(SIDES)).reverse()
    return rows


def stable_names(tables: Tables, outcome: str, dimension: int, kind: str) -> set[str]:
    """Return the relations (kind "relation") or an attribute's levels that recur over seeds.

    Only the selected dimension was repeated, so any other has none.
    """
    if not tables.rows("selected", outcome=outcome, dimension=dimension):
        return set()
    return {row["name"] for row in tables.rows("stability", outcome=outcome, kind=kind, stable=True)}
