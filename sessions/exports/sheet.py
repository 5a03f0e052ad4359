"""One table on its way out: which of its cells are hidden, and the evidence for that."""

import numpy as np
import polars as pl

from engine.arrays import Flags
from engine.disclosure.decision import as_cells
from engine.disclosure.primary import SECONDARY, UNCOUNTED, ZERO, rounded
from engine.disclosure.rules import Rules
from sessions.exports.declarations import DECLARED
from sessions.exports.release import HIDDEN_LABEL

ROW, FOUND, MASK = "\0row", "\0found", "\0hidden "
EVERY_ROW = pl.lit(True)
REMEMBERED = ("statistic", "persons", "sketch", "total", "largest", "rule")
EVIDENCE = pl.Schema(
    {
        ROW: int,
        "columns": str,
        "persons": int,
        "fewest": int,
        "largest_share": float,
        "freedom": int,
        "rule": str,
        "against": str,
    }
)


def named(*parts: str | pl.Expr) -> pl.Expr:
    """Return the key of a cell, from columns and expressions."""
    columns = (pl.col(part) if isinstance(part, str) else part for part in parts)
    return pl.concat_str([column.cast(pl.String).fill_null("\1") for column in columns], separator="\0")


def unless_zero(cells: pl.DataFrame) -> pl.DataFrame:
    """That nobody is missing tells nothing of anyone, so nothing else is hidden for it."""
    return cells.with_columns(rule=pl.when(pl.col("rule") != ZERO).then("rule"))


def following(cells: pl.DataFrame, sources: pl.DataFrame, *on: str) -> pl.DataFrame:
    """Return the cells with the rule of any hidden source that they are derived from."""
    hidden = unless_zero(sources).drop_nulls("rule").unique(on, keep="first").select(*on, "rule", "against")
    joined = as_cells(cells).join(hidden, on=on, how="left", nulls_equal=True, maintain_order="left")
    inherited = (pl.coalesce(name, f"{name}_right") for name in ("rule", "against"))
    return joined.with_columns(inherited).drop("rule_right", "against_right")


def coarse(value: pl.Expr, sd: pl.Expr) -> pl.Expr:
    """Round to a hundredth of the sd or finer. All digits of a mean of integers tell their count."""
    step = pl.lit(10.0).pow(sd.log10().floor() - 2)
    return pl.when(sd > 0).then(((value / step).round() * step).round_sig_figs(12)).otherwise(value)


class Sheet:
    """A column that is not declared free leaves only after a check has been applied to it."""

    def __init__(self, name: str, rows: pl.DataFrame, rules: Rules) -> None:
        self.name, self.rows, self.rules, self.declared = name, rows, rules, DECLARED[name]
        self.notes: list[str] = []
        """How it differs from the stored table. Each is a sentence that can stand alone in a report."""
        self.doubts: list[str] = []
        """What the rules cannot judge, and a person must."""
        self.left_out: str | None = None
        """Why some rows were not even checked."""
        self.ranked_by: str | None = None
        """The column that the rows are in the order of, if that would tell its hidden values."""
        self.stand_in = pl.lit(HIDDEN_LABEL)
        self._hidden: dict[str, Flags] = {}
        self._dropped = np.zeros(rows.height, np.bool_)
        self._evidence = [EVIDENCE.to_frame()]
        self._cells: list[pl.DataFrame] = []

    def hide(
        self, columns: str, cells: pl.DataFrame, /, *on: str, where: pl.Expr = EVERY_ROW, **computed: pl.Expr
    ) -> "Sheet":
        """Hide the columns, named with spaces between, in the rows whose cell is hidden or is not found.

        With a count among the keys, it leaves only if it is the very count that was checked.
        """
        keys = [*on, *computed]
        cells = as_cells(cells)
        found = cells.select(
            *(pl.col(key).alias(f"\0{key}") for key in keys),
            *(*REMEMBERED, "fewest", "freedom", "against"),
            pl.lit(True).alias(FOUND),
            largest_share=pl.when(pl.col("total") > 0).then(pl.col("largest") / pl.col("total")),
        )
        own = {f"\0{key}": computed.get(key, pl.col(key)).cast(cells.schema[key]) for key in keys}
        rows = self.rows.with_row_index(ROW).filter(where).select(ROW, **own)
        rows = rows.join(found, on=list(own), how="left", nulls_equal=True, maintain_order="left_right")
        self._cells.append(rows.select(REMEMBERED))
        rule = pl.when(FOUND).then("rule").otherwise(pl.lit(UNCOUNTED))
        return self._note(columns, rows.with_columns(rule=rule))

    def require(
        self, columns: str, rule: pl.Expr, *, where: pl.Expr = EVERY_ROW, **evidence: pl.Expr
    ) -> "Sheet":
        """Hide the columns in the rows that break a rule by what they hold themselves."""
        rows = self.rows.with_row_index(ROW).filter(where).select(ROW, rule=rule, **evidence)
        return self._note(columns, as_cells(rows).with_columns(largest_share=pl.lit(None, pl.Float64)))

    def rests_on(self, cells: pl.DataFrame) -> "Sheet":
        """Note cells that the table gives away without a row of their own."""
        self._cells.append(as_cells(cells).select(REMEMBERED))
        return self

    def computed_from(self, cells: pl.DataFrame) -> "Sheet":
        """Let through a table that was computed from the shown cells alone."""
        for column in self.declared.meanings:
            self._mask(column)
        return self.rests_on(cells)

    def change(self, **columns: pl.Expr) -> "Sheet":
        self.rows = self.rows.with_columns(**columns)
        return self

    def is_hidden(self, column: str) -> pl.Expr:
        return pl.lit(pl.Series(self._hidden[column]))

    def drop_hidden(self, column: str) -> "Sheet":
        """Leave no trace of the rows in which this column is hidden."""
        self._dropped |= self._hidden[column]
        return self

    @property
    def columns(self) -> list[str]:
        return [column for column in self.rows.columns if column in self.declared.meanings]

    @property
    def values(self) -> str:
        """The columns that are neither free, labels nor counts, as `hide` takes them."""
        others = (*self.declared.free, *self.declared.labels, *self.declared.counts)
        return " ".join(column for column in self.columns if column not in others)

    @property
    def undeclared(self) -> list[str]:
        known = {*self.declared.meanings, *self.declared.withheld}
        return [column for column in self.rows.columns if column not in known]

    def released(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the rows that may leave, and which of their cells are hidden. Counts are rounded last.

        Rows whose label is hidden become one, after the others of their group: neither their number nor
        their place in the order of the labels shows.
        """
        declared = self.declared
        checked = [column for column in self.columns if column not in declared.free]
        labels = [column for column in checked if column in declared.labels]
        masks = {MASK + column: self._hidden[column] for column in checked}

        def shown(column: str) -> pl.Expr:
            value = rounded(pl.col(column), self.rules) if column in declared.counts else pl.col(column)
            return (
                pl.when(~pl.col(MASK + column))
                .then(value)
                .otherwise(self.stand_in if column in labels else None)
            )

        rows = self.rows.with_columns(pl.Series(name, mask) for name, mask in masks.items())
        rows = rows.with_columns(shown(column).alias(column) for column in checked)
        rows = rows.select(*self.columns, *masks).filter(~self._dropped)
        if labels:
            group = [
                column for column in self.columns[: self.columns.index(labels[0])] if column in declared.free
            ]
            is_last = MASK + (self.ranked_by or labels[0])
            order = pl.min(ROW).over(group), is_last, pl.when(is_last).then(labels[0])
            rows = (
                rows.with_row_index(ROW)
                .sort(order, maintain_order=True)
                .drop(ROW)
                .unique(maintain_order=True)
            )
        hidden = rows.select(
            pl.col(MASK + column).alias(column) for column in checked if column not in labels
        )
        return rows.select(self.columns), hidden

    def evidence(self) -> pl.DataFrame:
        """Return a row for each check of each row: its persons, the largest share, and any rule broken."""
        checks = pl.concat(self._evidence).sort(ROW, maintain_order=True)
        about = [column for column in self.columns if column in (*self.declared.free, *self.declared.labels)]
        rows = self.rows.select(pl.col(about).gather(checks[ROW]))
        names = {"persons": "distinct_persons", "rule": "hidden_by", "against": "compared_with"}
        return rows.hstack(checks.drop(ROW).rename(names))

    def hidden_rows(self) -> pl.DataFrame:
        """Return each row that has a hidden cell, with the first rule that it broke."""
        checks = pl.concat(self._evidence)
        return checks.drop_nulls("rule").unique(ROW, keep="first", maintain_order=True)

    def remembered(self) -> list[pl.DataFrame]:
        """Return the cells that later requests must be compared with."""
        keep = (
            pl.col("statistic").is_not_null()
            & (pl.col("persons") > 0)
            & (pl.col("rule") == SECONDARY).fill_null(True)
        )
        return [
            cells.filter(keep).select(pl.exclude("rule"), covers=pl.col("rule").is_not_null())
            for cells in self._cells
        ]

    def _mask(self, column: str) -> Flags:
        return self._hidden.setdefault(column, np.zeros(self.rows.height, np.bool_))

    def _note(self, columns: str, checks: pl.DataFrame) -> "Sheet":
        hidden = checks.drop_nulls("rule")[ROW].to_numpy()
        for column in columns.split():
            self._mask(column)[hidden] = True
        self._evidence.append(checks.with_columns(columns=pl.lit(columns)).select(*EVIDENCE).cast(EVIDENCE))
        return self
