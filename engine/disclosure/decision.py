"""All checks of a set of cells: which of them are hidden, and by what rule."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from engine.arrays import Ints
from engine.disclosure.differencing import EARLIER, NONE, likeness
from engine.disclosure.primary import DIFFERENCING, SECONDARY, broken, failed_check
from engine.disclosure.rules import Rules
from engine.disclosure.secondary import hide_more
from engine.disclosure.tally import SKETCH

THIS_REQUEST = "this request"
CELLS = pl.Schema(
    {
        "key": pl.String(),
        "statistic": pl.String(),
        "persons": pl.Int64(),
        "sketch": SKETCH,
        "total": pl.Float64(),
        "largest": pl.Float64(),
        "second": pl.Float64(),
        "side": pl.String(),
        "origin": pl.String(),
        "fewest": pl.Int64(),
        "freedom": pl.Int64(),
        "rule": pl.String(),
        "against": pl.String(),
    }
)
SUMS = pl.Schema({"sum": str, "whole": str, "part": str})


def as_cells(*frames: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with all columns of CELLS, and any others that they have."""
    return pl.concat([CELLS.to_frame(), *frames], how="diagonal_relaxed")


def decide(
    cells: pl.DataFrame,
    rules: Rules,
    sums: pl.DataFrame | None = None,
    sides: pl.DataFrame | None = None,
    earlier: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Return the cells with the `rule` that hides each, if any, and the request that it was held `against`.

    A cell needs only `persons`. With `total`, `largest` and `second` it is checked for dominance, and a
    `rule` that it comes with stays. Cells of one `statistic` are compared by their `sketch`: with the same
    persons they are one cell, and with nearly the same the later is hidden. So are cells with one `key` one
    cell, and `sums` and `sides` name them by it. Cells share persons only if they have the same `side`.
    A cell of another `origin`, or of an earlier request, may be the same ties less those of a few persons.
    """
    earlier = EARLIER.to_frame() if earlier is None else earlier
    cells = as_cells(cells).with_columns(rule=pl.coalesce("rule", failed_check(rules)))
    if cells.is_empty():
        return cells
    alike = likeness(cells, cells["rule"].is_null().to_numpy(), earlier, rules.min_persons)
    near = pl.Series(alike.near).replace(NONE, None).clip(upper_bound=earlier.height)
    blockers = pl.concat(
        [earlier.select("request", "covers"), pl.DataFrame({"request": THIS_REQUEST, "covers": False})]
    )
    blocker = blockers.select(pl.all().gather(near))
    first = _first_of_each(cells["key"], alike.same)
    cells = cells.with_columns(
        rule=pl.coalesce(
            "rule",
            broken(SECONDARY, pl.lit(blocker["covers"])),
            broken(DIFFERENCING, pl.lit(near).is_not_null()),
        ),
        against=pl.coalesce("against", blocker["request"]),
    ).with_columns(
        pl.coalesce(name, pl.col(name).drop_nulls().first().over(pl.lit(pl.Series(first))))
        for name in ("rule", "against")
    )
    if sums is None or sums.is_empty():
        return cells

    numbers = cells.select("key", cell=first, is_first=first == np.arange(len(first))).drop_nulls("key")
    numbers = numbers.unique("key", keep="first", maintain_order=True)
    if sides is None:
        own = cells.with_columns(cell=pl.int_range(pl.len()))
        sides = own.select(
            "cell", "persons", "largest", "second", side=pl.coalesce("side", pl.format("\0{}", "cell"))
        )
    else:
        sides = sides.join(numbers.filter("is_first"), on="key", maintain_order="left")
    hidden, known = cells["rule"].is_not_null().to_numpy(), np.bincount(first, alike.known, len(first)) > 0
    numbered = _numbered(sums, numbers)
    for told in ([known] if known.any() else []) + [np.zeros_like(known)]:  # it must also stand by itself
        hidden = hide_more(cells, numbered, sides, hidden, told, rules)
    return cells.with_columns(rule=pl.coalesce("rule", broken(SECONDARY, pl.lit(pl.Series(hidden[first])))))


def _first_of_each(keys: pl.Series, same: Ints) -> Ints:
    """Return for each cell the first of those that are one with it."""
    rows = np.arange(len(same))
    by_key = pl.DataFrame({"key": keys, "row": rows}).select(
        pl.when(pl.col("key").is_null()).then("row").otherwise(pl.min("row").over("key"))
    )
    links = np.tile(rows, 2), np.append(same, by_key.to_series())
    components = connected_components(
        coo_array((np.ones(2 * len(rows)), links), (len(rows),) * 2), directed=False
    )[1]
    return np.asarray(np.unique(components, return_index=True)[1][components], np.int64)


def _numbered(sums: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """A sum whose whole is one of its own parts tells nothing of the others."""
    sums = sums.select(
        pl.col("sum").rank("dense"),
        pl.col("whole", "part").replace_strict(numbers["key"], numbers["cell"], return_dtype=pl.Int64),
    )
    return sums.unique(maintain_order=True).filter((pl.col("whole") != pl.col("part")).all().over("sum"))
