"""Hiding further cells, until no hidden one follows from the totals.

Cells are row numbers. In `sums`, each row says that `part` is one of the cells whose `sum` is `whole`. In
`sides`, a cell's persons are split over sides that share nobody, such as the two regions of a pair.
"""

from itertools import count

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsmr

from engine.arrays import Flags, Ints
from engine.disclosure.primary import failed_check
from engine.disclosure.rules import Rules

PROBES, SOLVED_BELOW = 3, 1e-6
PATIENCE = 8
"""A sum that is still exposed after each so many rounds loses one more part a round."""


def hide_more(
    cells: pl.DataFrame, sums: pl.DataFrame, sides: pl.DataFrame, hidden: Flags, known: Flags, rules: Rules
) -> Flags:
    """Return `hidden` with the further cells. One that is `known` from elsewhere can cover nothing.

    In each sum the hidden parts must be two or more, and pass the checks as one cell. Until they do, the
    smallest other part is hidden, and if there is none, the whole. An empty cell needs and gives no cover.
    """
    hidden, persons = hidden.copy(), cells["persons"].to_numpy()
    sums = sums.with_columns(size=cells["persons"].gather(sums["part"])).filter(pl.col("size") > 0)
    sums = sums.sort("size", "part")
    parts, wholes = sums["part"].to_numpy(), sums["whole"].to_numpy()

    def state_of(hidden: Flags) -> pl.DataFrame:
        secret, shown = hidden & ~known & (persons > 0), ~hidden & ~known
        return sums.with_columns(
            secret=secret[parts], shown=shown[parts], whole_secret=secret[wholes], whole_shown=shown[wholes]
        )

    if known.any():  # what follows from the known cells alone is known too
        known = known.copy()
        known[_unknowns(state_of(~known)).filter("solved")["cell"].to_numpy()] = True
    for done in count():
        state = state_of(hidden)
        more = _next_to_hide(state, _uncovered(state, cells, sides, rules), 1 + done // PATIENCE)
        if not (len(more) or len(more := _against_solving(state))):
            break
        hidden[more] = True
    return hidden


def pooled(parts: pl.DataFrame, sides: pl.DataFrame) -> pl.DataFrame:
    """Return, for the parts of each sum taken as one cell, the least persons and greatest contributions."""
    by_side = (
        parts.select("sum", cell="part")
        .join(sides, on="cell", maintain_order="left_right")
        .group_by("sum", "side", maintain_order=True)
        .agg(pl.max("persons"), pl.sum("largest", "second"))
    )
    runner_up = pl.col("largest").sort(descending=True).slice(1, 1).sum()
    return by_side.group_by("sum", maintain_order=True).agg(
        pl.sum("persons"), pl.max("largest"), second=pl.max_horizontal(pl.max("second"), runner_up)
    )


def solvable(equations: csr_array) -> Flags:
    """Return which unknowns the equations fix: those in which all solutions of A x = 0 are 0.

    A few random vectors are projected on those solutions, which needs no dense matrix.
    """
    random, freedom = np.random.default_rng(0), np.zeros(equations.shape[1])
    for _ in range(PROBES):
        probe = random.normal(size=len(freedom))
        fixed = lsmr(equations, equations @ probe, atol=1e-14, btol=1e-14, conlim=0, maxiter=100_000)[0]
        freedom = np.maximum(freedom, np.abs(probe - fixed))
    return freedom < SOLVED_BELOW


def _uncovered(state: pl.DataFrame, cells: pl.DataFrame, sides: pl.DataFrame, rules: Rules) -> pl.Series:
    """A hidden whole counts as known to its parts: another version of it may be out."""
    hidden = state.filter("secret")
    totals = hidden.select("sum", total=cells["total"].gather(hidden["part"]))
    sums = (
        state.group_by("sum")
        .agg(pl.first("whole", "whole_secret"), hidden=pl.sum("secret"), parts=pl.len())
        .join(pooled(hidden, sides), on="sum", how="left")
        .join(totals.group_by("sum").agg(pl.sum("total")), on="sum", how="left")
    )
    sums = sums.with_columns(  # nobody holds more of some parts than of the whole
        pl.min_horizontal(name, cells[name].gather(sums["whole"]).alias("of whole"))
        for name in ("largest", "second")
    )
    number = pl.col("hidden")
    fails = failed_check(rules).is_not_null() & (number > 1) & (number < pl.col("parts"))
    return sums.filter(fails | (number == 1) | ((number == 0) & pl.col("whole_secret")))["sum"]


def _unknowns(state: pl.DataFrame) -> pl.DataFrame:
    """Return each sum's hidden cells, and whether they can be `solved` from all sums together."""
    parts = state.filter("secret").select("sum", cell="part", sign=pl.lit(1.0))
    wholes = state.filter("whole_secret").select("sum", cell="whole", sign=pl.lit(-1.0))
    terms = pl.concat([parts, wholes.unique(maintain_order=True)])
    if terms.is_empty():
        return terms.with_columns(solved=False)
    rows, columns = (terms[name].rank("dense").cast(pl.Int64).to_numpy() - 1 for name in ("sum", "cell"))
    return terms.with_columns(
        solved=solvable(csr_array((terms["sign"].to_numpy(), (rows, columns))))[columns]
    )


def _against_solving(state: pl.DataFrame) -> Ints:
    """Hide more in the sums of the solvable cells; if those have nothing left, in the sums next to them."""
    terms = _unknowns(state)
    exposed = terms.filter("solved")["sum"].unique()
    while not len(more := _next_to_hide(state, exposed, 1)):
        wider = terms.filter(pl.col("sum").is_in(exposed.implode()).any().over("cell"))["sum"].unique()
        if len(wider) == len(exposed):
            break
        exposed = wider
    return more


def _next_to_hide(state: pl.DataFrame, exposed: pl.Series, most: int) -> Ints:
    rows = state.filter(pl.col("sum").is_in(exposed.implode()))
    parts = rows.filter("shown").group_by("sum").head(most)["part"]
    return np.asarray(parts if len(parts) else rows.filter("whole_shown")["whole"], np.int64)
