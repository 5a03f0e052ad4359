"""Labels that a spreadsheet would run as formulas, guarded so that they stay text."""

import polars as pl

GUARD = "'"


def as_text(labels: pl.Expr) -> pl.Expr:
    """Put an apostrophe before a label that a spreadsheet would run as a formula."""
    return pl.when(_needs_guard(labels)).then(GUARD + labels).otherwise(labels).name.keep()


def as_written(labels: pl.Expr) -> pl.Expr:
    """Undo `as_text`."""
    bare = labels.str.strip_prefix(GUARD)
    return pl.when(_needs_guard(bare)).then(bare).otherwise(labels).name.keep()


def _needs_guard(labels: pl.Expr) -> pl.Expr:
    """A label that only looks guarded gets a guard too, so that undoing it is beyond doubt."""
    return labels.str.contains(r"^'*\s*[=+@-]") & ~labels.str.contains(r"^[+-]?[\d.]*$")
