"""Ties that are already in Python: a networkx graph, a scipy matrix, or a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from engine.errors import InputError, choose_from
from engine.reading.files import ROW
from engine.reading.keys import keys_of
from engine.reading.ties import Records, TieColumns, records_of

TABLE = "The table of ties"


@dataclass(frozen=True)
class Graph:
    nodes: "pd.Index[Any]"
    """The caller's own names for the persons, those without ties included."""
    keys: pl.Series
    """The same as text."""
    records: Records


def graph_of(ties: Any, source: str, target: str) -> Graph:
    if sparse.issparse(ties):
        if ties.ndim != 2 or ties.shape[0] != ties.shape[1]:
            raise InputError(
                f"The matrix has shape {ties.shape}.", "pass a square matrix, persons by persons."
            )
        nodes = pd.RangeIndex(ties.shape[0])
        return _numbered(nodes, pl.int_range(len(nodes), eager=True).cast(pl.String), *ties.nonzero())
    if hasattr(ties, "nodes") and hasattr(ties, "edges"):
        numbers = {node: number for number, node in enumerate(ties.nodes)}
        keys = pl.Series([str(node) for node in numbers], dtype=pl.String)
        if keys.n_unique() < len(keys):
            raise InputError('Two nodes have the same name as text, as 1 and "1" do.', "rename one of them.")
        ends = np.array([(numbers[u], numbers[v]) for u, v in ties.edges()], np.int64).reshape(-1, 2)
        return _numbered(pd.Index(list(numbers), tupleize_cols=False), keys, ends[:, 0], ends[:, 1])
    if isinstance(ties, pd.DataFrame | pl.DataFrame):
        return _from_table(ties, source, target)
    raise InputError(
        f"Ties cannot be read from a {type(ties).__name__}.",
        "pass a networkx graph, a scipy sparse matrix, a pandas or polars table, or a file's path.",
    )


def _numbered(nodes: "pd.Index[Any]", keys: pl.Series, sources: Any, targets: Any) -> Graph:
    return Graph(nodes, keys, Records(keys.gather(sources), keys.gather(targets), pl.Series(["tie"])))


def _column(column: "pd.Series[Any] | pl.Series") -> pl.Series:
    """pandas lets numbers and text share a column; they are then all text."""
    return pl.Series(
        column.astype("string") if isinstance(column, pd.Series) and column.dtype == object else column
    )


def _from_table(ties: pd.DataFrame | pl.DataFrame, source: str, target: str) -> Graph:
    for role, name in (("source", source), ("target", target)):
        if name not in ties.columns:
            fix = f"name it with {role}=; {choose_from(name, map(str, ties.columns))}"
            raise InputError(f'{TABLE} has no column "{name}".', fix)
    rows = pl.DataFrame({"source": _column(ties[source]), "target": _column(ties[target])})
    rows = rows.fill_nan(None).with_row_index(ROW, 1)
    records = records_of(rows, TieColumns(), TABLE, "tie")
    names = pl.concat([rows.select(id=end) for end in ("source", "target")], how="vertical_relaxed")
    names = names.with_columns(key=pl.concat([keys_of(rows, [end], TABLE) for end in ("source", "target")]))
    names = names.unique("key").sort("id")
    return Graph(pd.Index(names["id"].to_numpy()), names["key"], records)
