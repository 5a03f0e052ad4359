"""The persons behind the summaries of variables: their levels and means, associations, and SHAP groups."""

from itertools import combinations

import numpy as np
import polars as pl

from engine.arrays import Floats
from engine.bins import equal_count_bins
from engine.disclosure.counting import Marks
from engine.disclosure.tally import tally_everyone, tally_persons, with_values
from engine.explanation.differences import FEW_VALUES
from engine.prediction.encoding import Features
from engine.reading.keys import as_labels

LEVEL, VALUES, SHAP = "level", "values", "shap"
"""The roles of rows: the persons at a level, those with a number, and those with a SHAP value."""


def tally_levels(marks: Marks, column: pl.Series, values: Floats | None = None) -> pl.DataFrame:
    """Return a row for each level, and a last one for the persons without. Many numbers have no levels."""
    present = column.drop_nulls().unique().sort()
    if column.dtype.is_numeric() and len(present) > FEW_VALUES:
        present, codes = present.clear(), -column.is_not_null().cast(pl.Int64)
    else:
        codes = (column.rank("dense").cast(pl.Int64) - 1).fill_null(len(present))
    labels = as_labels(present) if column.dtype.is_numeric() else present.cast(pl.String)
    rows = tally_persons(marks, codes.to_numpy(), len(present) + 1, values)
    return rows.with_columns(variable=pl.lit(column.name), level=labels.extend_constant(None, 1))


def tally_variable(marks: Marks, column: pl.Series) -> pl.DataFrame:
    """`others` are the persons who have a value, but not the commonest."""
    known, parts = column.drop_nulls(), [tally_levels(marks, column).with_columns(role=pl.lit(LEVEL))]
    if column.dtype.is_numeric():
        own = with_values(marks[column.is_not_null().to_numpy()], known)
        rows = tally_everyone(own, known.cast(pl.Float64).to_numpy())
        parts.append(rows.with_columns(variable=pl.lit(column.name), role=pl.lit(VALUES)))
    return pl.concat(parts, how="diagonal").with_columns(
        is_number=column.dtype.is_numeric(),
        distinct=pl.lit(known.n_unique(), pl.Int64),
        known=pl.lit(len(known), pl.Int64),
        others=pl.lit(_others(known), pl.Int64),
    )


def tally_associations(marks: Marks, table: pl.DataFrame) -> pl.DataFrame:
    """Return for each two variables the persons with both, and the `fewest` whom their association describes.

    That of two yes/no variables gives away their four counts, and so the `top_share` of a row or column.
    """
    hashed, parts = {column.name: with_values(np.zeros_like(marks), column) for column in table}, []
    for first, second in combinations(table, 2):
        known = (first.is_not_null() & second.is_not_null()).to_numpy()
        both = pl.DataFrame({"x": first, "y": second}).filter(known)
        fewest, top_share = min(map(_others, both)), None
        if both["x"].n_unique() == both["y"].n_unique() == 2:
            x, y = (column.rank("dense").cast(pl.Int64).to_numpy() - 1 for column in both)
            cells = np.bincount(2 * x + y, minlength=4).reshape(2, 2)
            fewest = int(cells[cells > 0].min())
            top_share = float(max((cells / cells.sum(axis, keepdims=True)).max() for axis in (0, 1)))
        parts.append(
            tally_everyone((marks + hashed[first.name] + hashed[second.name])[known]).with_columns(
                a=pl.lit(first.name),
                b=pl.lit(second.name),
                fewest=fewest,
                top_share=pl.lit(top_share, pl.Float64),
            )
        )
    return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame()


def tally_shap(marks: Marks, features: Features, shap: Floats, groups: int) -> pl.DataFrame:
    """Return the SHAP values and the own values of each feature: of everyone, and by group of SHAP value.

    A feature with two values has its `low` and `high`, and in each group how many are `at_high`. A group
    is `extreme` if all in it have the lowest value, or all the highest.
    """
    parts, numeric = [], len(features.numeric)
    deciles = pl.Series([*range(groups), None], dtype=pl.Int64)
    for column, name in enumerate(features.numeric + features.levels):
        if column < numeric:
            values = features.numbers[:, column]
        else:
            values = (features.codes == column - numeric).any(axis=1).astype(np.float64)
        own, known = shap[:, column], ~np.isnan(values)
        bins, x = equal_count_bins(own, groups), values[known]
        marked, levels = with_values(marks[known], pl.Series(x)), np.unique(x)
        low, high = (levels[0], levels[-1]) if len(levels) else (0.0, 0.0)
        at_low, at_high = (
            pl.Series(np.append(np.bincount(bins[known][x == end], minlength=groups), np.sum(x == end)))
            for end in (low, high)
        )
        of_shap = pl.concat([tally_persons(marks, bins, groups, own), tally_everyone(marks, own)])
        of_values = pl.concat([tally_persons(marked, bins[known], groups, x), tally_everyone(marked, x)])
        of_values = of_values.with_columns(
            at_high=at_high, extreme=(of_values["persons"] == at_low) | (of_values["persons"] == at_high)
        )
        rows = [
            part.with_columns(decile=deciles, role=pl.lit(role))
            for role, part in ((SHAP, of_shap), (VALUES, of_values))
        ]
        parts.append(
            pl.concat(rows, how="diagonal").with_columns(
                feature=pl.lit(name),
                low=pl.lit(float(low) if len(levels) <= 2 else None, pl.Float64),
                high=pl.lit(float(high) if len(levels) <= 2 else None, pl.Float64),
                sd=pl.lit(float(x.std()) if len(x) else None, pl.Float64),
                shap_values=len(np.unique(own.astype(np.float32))),
            )
        )
    return pl.concat(parts)


def _others(known: pl.Series) -> int:
    return len(known) - int(known.unique_counts().to_numpy().max(initial=0))
