"""Networks that are already by region: tables of source, target and count."""

import numpy as np
import polars as pl

from engine.arrays import Floats
from engine.errors import InputError
from engine.reading.columns import cells_of, natural_order, numbers, without
from engine.reading.files import ROW, TableFile
from engine.reading.joining import Reading
from engine.reading.keys import as_labels, refuse_empty
from engine.regions.codes import RegionCodes
from engine.regions.flow_table import FlowTable

USUAL_LAYER_COLUMN = "layer"
IF_SUPPRESSED = "if it is suppressed, empty the cell, or list its mark under the network as missing = [...]."


class Flows:
    """The rows, checked, with each pair once in each layer (once in each direction, if directed)."""

    def __init__(self, table: FlowTable, regions: RegionCodes) -> None:
        self._table, self._regions = table, len(regions.codes)
        file, columns = table.open()
        layer = table.layer or (
            USUAL_LAYER_COLUMN if len(table.counts) == 1 and file.has(USUAL_LAYER_COLUMN) else None
        )
        rows = file.read(list(dict.fromkeys([*columns, *([layer] if layer else [])])))
        figures = {*table.counts.values(), *filter(None, [table.utility])}
        rows = rows.with_columns(without(rows[name], table.missing) for name in figures)
        for name in (table.source, table.target, *([layer] if layer else [])):
            refuse_empty(rows[name], rows, [name], file.path)
        ends = pl.concat([as_labels(rows[table.source]), as_labels(rows[table.target])])
        places, spelled = regions.numbers(ends, str(file.path)), regions.spellings(ends)
        pairs = pl.DataFrame(
            {
                "row": rows[ROW],
                "from": spelled[: rows.height],
                "to": spelled[rows.height :],
                "i": places[: rows.height],
                "j": places[rows.height :],
                "utility": _numbers(file, rows, table.utility) if table.utility else None,
            }
        )
        listed = pl.concat(
            pairs.with_columns(
                layer=as_labels(rows[layer]) if layer else pl.lit(name), count=_counts(file, rows, column)
            )
            for name, column in table.counts.items()
        )
        self.layers: list[str] = natural_order(listed["layer"]).to_list()
        self._listed = self._once(listed.drop_nulls("count"))
        self._rows = self._listed.drop_nulls(["i", "j"])
        self.reading = Reading(file.tally, self._rows["row"].n_unique())

    def left_out(self, layers: list[str]) -> float:
        """Return the total count of the rows with an ignored region."""
        ignored = pl.col("i").is_null() | pl.col("j").is_null()
        return float(self._listed.filter(ignored, pl.col("layer").is_in(layers))["count"].sum())

    def counts(self, layer: str) -> Floats:
        """Return the symmetric matrix of counts."""
        rows = self._rows.filter(pl.col("layer") == layer)
        return self._matrix(rows, rows["count"])

    def listings(self, layer: str) -> Floats:
        """Return how many rows stand behind each pair: fewer than expected, and some were censored."""
        rows = self._rows.filter(pl.col("layer") == layer)
        return self._matrix(rows, pl.ones(rows.height, eager=True))

    def utility(self, layers: list[str]) -> Floats:
        """Return each pair's mean utility, NaN without one. Rows that fall on one pair weigh by count."""
        rows = self._rows.filter(pl.col("layer").is_in(layers)).drop_nulls("utility")
        weights = self._matrix(rows, rows["count"])
        return self._matrix(rows, rows["count"] * rows["utility"]) / np.where(weights > 0, weights, np.nan)

    def _matrix(self, rows: pl.DataFrame, values: pl.Series) -> Floats:
        """A row goes to both sides of the diagonal, unless it is on it in the file."""
        i, j, weights = rows["i"].to_numpy(), rows["j"].to_numpy(), values.to_numpy()
        mirrored = weights * (rows["from"] != rows["to"]).to_numpy()
        cells = np.concatenate([i * self._regions + j, j * self._regions + i])
        total = np.bincount(cells, np.concatenate([weights, mirrored]), self._regions**2)
        return total.reshape(self._regions, -1).astype(np.float64, copy=False)

    def _once(self, rows: pl.DataFrame) -> pl.DataFrame:
        path, section = self._table.path, self._table.section
        rows = rows.with_columns(first=pl.col("row").min().over("layer", "from", "to"))
        if (again := rows.filter(pl.col("row") != pl.col("first"))).height:
            first = again.row(0, named=True)
            raise InputError(
                f'{path}: rows {first["first"]} and {first["row"]} both go from "{first["from"]}" '
                f'to "{first["to"]}".',
                f"keep one row for each pair, or name the column that tells them apart as {section}.layer.",
            )
        if self._table.directed:
            return rows
        pair = (
            "layer",
            pl.min_horizontal("from", "to").alias("a"),
            pl.max_horizontal("from", "to").alias("b"),
        )
        rows = rows.with_columns(
            first=pl.col("row").min().over(*pair), other=pl.col("count").first().over(*pair)
        )
        if (unequal := rows.filter(pl.col("count") != pl.col("other"))).height:
            first = unequal.row(0, named=True)
            raise InputError(
                f'{path}: rows {first["first"]} and {first["row"]} give "{first["from"]}" and '
                f'"{first["to"]}" different counts in the two directions; {unequal.height:,} pairs do.',
                f"write directed = true under [{section}] to add the two directions.",
            )
        return rows.filter(pl.col("row") == pl.col("first"))


def _numbers(file: TableFile, rows: pl.DataFrame, column: str) -> pl.Series:
    cells = cells_of(file, rows, column)
    if (values := numbers(cells, insist=False)) is None:
        words = ~cells.values.str.contains(r"^[-+]?(0|[1-9]\d*)?([.,]\d+)*([eE][-+]?\d+)?$").fill_null(True)
        raise cells.refuse(words, "not a number", f"write a number; {IF_SUPPRESSED}")
    return values


def _counts(file: TableFile, rows: pl.DataFrame, column: str) -> pl.Series:
    counts = _numbers(file, rows, column)
    if (negative := (counts < 0).fill_null(False)).any():
        raise cells_of(file, rows, column).refuse(negative, "a negative count", IF_SUPPRESSED)
    return counts
