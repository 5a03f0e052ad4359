"""Whole numbers that a program has written as decimal ones: 101.0, 1.01e2, or R's 1e+05."""

import polars as pl

SCIENTIFIC = r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d\d?$"
"""With a point or a plus, so that a code such as 1E2 stays a code."""
ROUNDED = r"^\d([.,]\d+)?(E\+\d\d|e\+(1[5-9]|[2-9]\d))$|^\d[.,]\d+E\d\d?$"
"""A spreadsheet writes a capital E and keeps six digits. R and NumPy write a small one and keep fifteen."""
EXACT_BELOW = 10**15


def in_digits(text: pl.Series) -> pl.Series:
    """Return the text with its whole numbers in digits alone. Zeros in front stay."""
    if (scientific := text.str.contains(SCIENTIFIC).fill_null(False)).any():
        number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        is_whole = scientific & (number == number.floor()) & (number.abs() < EXACT_BELOW)
        text = number.cast(pl.Int64, strict=False).cast(pl.String).zip_with(is_whole, text)
    return text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")
