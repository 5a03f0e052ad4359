"""Comparing fold scores that were made elsewhere."""

from pathlib import Path

import polars as pl
from threadpoolctl import threadpool_limits

from engine.comparison.contrasts import contrasts
from engine.comparison.factors import HAS_EMBEDDING, MODEL, SETTINGS, with_all_settings
from engine.comparison.pairing import factor_verdicts
from engine.comparison.regression import fit
from engine.errors import InputError, listed
from engine.reading.columns import Cells, natural_order, numbers
from engine.reading.files import ROW, open_table
from engine.reading.keys import as_labels

SCORE_COLUMNS = ("score", "r2", "macro_auc", "weighted_auc", "auc")
NEEDED = (*MODEL, "fold")
GAPS = ["na", "nan", "null", "none"]
DINE = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def compare_scores(path: Path, *, paired: bool, cores: int) -> pl.DataFrame:
    """Return the contrasts of the beta regression, or the paired verdicts, for each outcome in the file."""
    tables = []
    for (outcome,), scores in _read(path).partition_by("outcome", as_dict=True).items():
        if scores["metric"].n_unique() > 1:
            raise InputError(f'{path}: outcome "{outcome}" has several metrics.', "keep the rows of one.")
        with threadpool_limits(cores):
            posterior = None if paired else fit(scores)
            if not (paired or posterior):
                raise InputError(
                    f'{path}: too few scores of "{outcome}" are above 0 and vary, as the regression needs.',
                    "use --paired.",
                )
            rows = contrasts(posterior) if posterior else factor_verdicts(scores)
        tables.append(rows.select(pl.lit(outcome).alias("outcome"), pl.all()))
    if (found := pl.concat(tables, how="diagonal")).is_empty():
        raise InputError(
            f"{path} has no two models to compare on the same folds.",
            f"give two or more folds, and several levels of one of {listed((*MODEL, *SETTINGS), 30)}.",
        )
    return found


def _read(path: Path) -> pl.DataFrame:
    file = open_table(path, [*NEEDED, *SCORE_COLUMNS])
    for name in NEEDED:
        file.require(name, "a table of scores needs it")
    if len(named := [name for name in SCORE_COLUMNS if file.has(name)]) != 1:
        raise InputError(
            f"{path} has {'several columns' if named else 'no column'} of scores.",
            f"give exactly one column one of the names {listed(SCORE_COLUMNS)}.",
        )
    labels = [name for name in (*NEEDED, "outcome", "metric", *SETTINGS) if file.has(name)]
    read = file.read([*labels, *named])
    scores = pl.DataFrame([_known(as_labels(read[name])) for name in labels])
    cells = Cells(_known(read[named[0]].cast(pl.String)), read[ROW], str(path), file.decimal_comma_is_usual)
    if (values := numbers(cells, padded=True)) is None:
        raise InputError(f'{path}, column "{named[0]}" holds text.', "give each model's score as a number.")
    for name in NEEDED:
        if (empty := scores[name].is_null()).any():
            raise Cells(scores[name], read[ROW], str(path)).refuse(empty, "an empty cell", "fill it in.")
    if (beyond := (values > 1).fill_null(False)).any():
        raise cells.refuse(beyond, "a score above 1", "give AUC or R2 as a share, not as a percentage.")
    if values.count() == 0:
        raise InputError(f'{path}, column "{named[0]}" is empty.', "give each model's score.")
    defaults = {"outcome": path.name.split(".")[0], "metric": named[0]}
    scores = with_all_settings(
        scores.with_columns(
            *(
                pl.coalesce(*([name] if name in labels else []), pl.lit(value)).alias(name)
                for name, value in defaults.items()
            ),
            score=values,
        )
    ).with_columns(pl.col(*MODEL, "metric", "method", "dine").str.to_lowercase())
    unmarked = scores.filter(~HAS_EMBEDDING, ~pl.col("feature_set").str.starts_with("covariates"))
    if unmarked.height:
        raise InputError(
            f'{path}: it is unclear whether feature set "{unmarked["feature_set"][0]}" holds an embedding.',
            'use names such as "covariates", "embeddings" and "embeddings_covariates".',
        )
    # An embedding's name is a factor only where no column gives its settings.
    has_settings = bool(set(labels) & set(SETTINGS) - {"embedding", "dine"})
    return scores.with_columns(
        pl.col("dine").replace(DINE),
        pl.when(not has_settings).then("embedding"),
        pl.col("fold").cast(pl.Enum(natural_order(scores["fold"]))),
    )


def _known(text: pl.Series) -> pl.Series:
    """Return the text with R's and pandas' words for a gap made missing."""
    return text.set(text.str.to_lowercase().is_in(GAPS).fill_null(False), None)
