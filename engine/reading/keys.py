"""Person keys: always text, matched exactly, and never shown."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from engine.errors import InputError, listed
from engine.reading.cbs import whole_keys
from engine.reading.files import ROW
from engine.reading.notation import EXACT_BELOW, ROUNDED, SCIENTIFIC, in_digits

KEY = "\0key"
"""The column that holds the whole key."""

WRITTEN_GAPS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
"""What R, pandas, databases and spreadsheets write for a missing value."""
MANY_KEYS, MANY_LOOKALIKES = 30, 10
HAS_ROUNDED = "written like 1.23457E+11, which has lost its last digits"
WRITE_AGAIN = "write the file again from its source, with the keys as text or integers."
FOOTER, FOOTER_ROWS = r"(?i)^((grand )?total|totaal|sum)$|^(source|bron|notes?)\s*:|^[*#`©]", 5


def as_labels(column: pl.Series) -> pl.Series:
    """Return codes as text. Whole numbers lose the ".0" that a gap in their column gave them.

    An accent is the same whether it is stored with its letter or, as macOS may do, after it.
    """
    if column.dtype == pl.Boolean:
        column = column.cast(pl.Int8)
    text = column.cast(pl.String)
    return in_digits(text.str.normalize("NFC")) if text.str.contains("[^0-9]").any() else text


def keys_of(
    rows: pl.DataFrame, columns: Sequence[str], origin: Path | str, *, is_cbs: bool = False
) -> pl.Series:
    """Return each row's key; the parts of a key of several columns are joined by "|".

    A key of Statistics Netherlands comes out as its letter and nine digits: R|000004217.
    """
    parts = [_key_part(rows[name], origin) for name in columns]
    if is_cbs:
        parts = whole_keys(parts)
    if len(parts) == 1:
        return parts[0].alias(KEY)
    return pl.select(pl.concat_str(parts, separator="|").alias(KEY)).to_series()


def without_gaps(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return the rows with NA and the like emptied, for columns in which a person may lack a key."""
    text = [name for name in columns if rows[name].dtype == pl.String]
    return rows.with_columns(pl.when(~pl.col(name).is_in(WRITTEN_GAPS)).then(name) for name in text)


def refuse_rounded(rows: pl.DataFrame, columns: Sequence[str], origin: Path | str) -> None:
    """Refuse keys that a spreadsheet has shortened: different persons would be one."""
    for name in columns:
        if (
            rows[name].dtype == pl.String
            and (rounded := rows.filter(pl.col(name).str.contains(ROUNDED))).height
        ):
            raise InputError(
                f'{origin}, column "{name}", row {rounded[ROW][0]}: a key {HAS_ROUNDED}.', WRITE_AGAIN
            )


def refuse_empty(values: pl.Series, rows: pl.DataFrame, columns: Sequence[str], origin: Path | str) -> None:
    """Refuse if one of `values`, which were read from `columns` of `rows`, is empty."""
    if count := values.null_count():
        row = rows[ROW].filter(values.is_null())[0]
        more = f" So is it in {count - 1:,} or more later rows." if count > 1 else ""
        raise InputError(
            f"{origin}, row {row}: column {listed(columns)} is empty.{more}",
            "fill it in, or remove the row (a note below the table counts as a row).",
        )


def refuse_footer(rows: pl.DataFrame, origin: Path | str) -> None:
    """Refuse a total or a note below the table, which would otherwise count as a person or a region."""
    last = rows.tail(FOOTER_ROWS)
    if (footer := last.filter(pl.col(KEY).str.contains(FOOTER))).height:
        raise InputError(f"{origin}, row {footer[ROW][0]}: a total or a note, not a key.", "remove the row.")


def refuse_false_persons(keys: pl.Series) -> None:
    """Refuse the distinct keys of a network if some are plainly no persons, or are one person twice."""
    if keys.str.contains("\n", literal=True).any():
        raise InputError("A key in the ties runs over several lines.", "look for a stray quotation mark.")
    words = keys.filter(~keys.str.contains(r"\d"))
    strays = words.filter(words.is_in(WRITTEN_GAPS) | words.str.contains(FOOTER))
    if len(keys) >= MANY_KEYS and len(words) and len(strays) == len(words):
        gap = next((f'"{gap}"' for gap in WRITTEN_GAPS if gap in strays), "a total or a note")
        raise InputError(f"The ties have {gap} in place of a person's key.", "remove those rows.")
    padded = keys.filter(keys.str.contains(r"(^|\|)0\d|^-?\d+[.,]0+$|\d[eE]\+?\d\d?$"))
    if padded.str.replace(r"^.*\|", "").str.contains(ROUNDED).any():
        raise InputError(f"The ties have a key {HAS_ROUNDED}.", WRITE_AGAIN)
    bare = _unpadded(padded)
    twice = padded.filter(bare.is_in(keys.implode()) & (bare != padded) | bare.is_duplicated())
    # 007 and 7 may be two persons, but 1e+05 and 100000 never are.
    if len(twice) >= MANY_LOOKALIKES or twice.str.contains(SCIENTIFIC).any():
        raise InputError(
            f'The ties spell {len(twice):,} keys in two ways, with and without zeros in front, a ".0" behind '
            "or an exponent (1e+05), so those persons would count twice.",
            "save the keys as text, the same letter for letter in every file and column.",
        )


def refuse_repeated(rows: pl.DataFrame, columns: Sequence[str], origin: Path | str) -> None:
    """Refuse if two rows have one `KEY`."""
    keys = rows[KEY].drop_nulls()
    if extra := len(keys) - keys.n_unique():
        again = rows.filter(pl.col(KEY).is_not_null() & ~pl.col(KEY).is_first_distinct())
        first = rows.filter(pl.col(KEY) == again[KEY][0])
        raise InputError(
            f"{origin}: rows {first[ROW][0]} and {again[ROW][0]} have the same key in {listed(columns)}; "
            f"{extra:,} in all repeat an earlier row's.",
            "keep one row for each key, or name all the columns that together are the key.",
        )


def rows_of(wanted: pl.Series, keys: pl.Series) -> pl.Series:
    """Return where each of `wanted` stands in the distinct `keys`, or null."""
    places = pl.DataFrame({KEY: keys}).with_row_index("place")
    found = pl.DataFrame({KEY: wanted}).join(places, on=KEY, how="left", maintain_order="left")
    return found["place"].cast(pl.Int64)


def link(wanted: pl.Series, keys: pl.Series, between: str, *, may_match_nobody: bool = False) -> pl.Series:
    """Return `rows_of`, but refuse a join that matches nobody or that loses persons to their spelling."""
    rows = rows_of(wanted, keys)
    if may_match_nobody and rows.null_count() == len(rows):
        return rows
    lost = wanted.filter(rows.is_null()).drop_nulls()
    if len(lost):
        unused = keys.filter(~keys.is_in(wanted.implode()))
        if respelled := int(_loosely(lost).is_in(_loosely(unused).implode()).sum()):
            raise InputError(
                f"{between} spell {respelled:,} keys differently: with and without zeros in front, "
                'a ".0" behind, an exponent (1e+05), or capitals. A spreadsheet does this, and so does R.',
                "save the key column as text in both, so that the keys are the same letter for letter.",
            )
    if rows.null_count() == len(rows):
        raise InputError(f"{between} have no key in common.", "check which columns hold the person keys.")
    return rows


def respelled_regions(written: pl.Series, codes: pl.Series) -> pl.Series:
    """Return region codes as `codes` spells them, where that is beyond doubt: 363 and 0363 are GM0363."""

    def parts(labels: pl.Series) -> pl.DataFrame:
        loose = _loosely(labels).str.extract_groups(r"^(?<letters>\D*?)0*(?<digits>\d*)$").struct.unnest()
        return loose.with_columns(
            pl.col("letters").fill_null(_loosely(labels)), pl.col("digits").fill_null("")
        )

    by_digits: dict[str, list[tuple[str, str]]] = {}
    for code, (letters, digits) in zip(codes, parts(codes).iter_rows(), strict=True):
        by_digits.setdefault(digits, []).append((letters, code))
    distinct = written.drop_nulls().unique()
    distinct = distinct.filter(~distinct.is_in(codes.implode()))
    spellings = {}
    for label, (letters, digits) in zip(distinct, parts(distinct).iter_rows(), strict=True):
        alike = [
            code
            for others, code in by_digits.get(digits, ())
            if others == letters or (digits and not (others and letters))
        ]
        if len(alike) == 1:
            spellings[label] = alike[0]
    return written.replace(spellings)


def in_one_spelling(regions: pl.Series) -> pl.Series:
    """Return a column of region codes with the fullest spelling of each: beside GM0363, 363 is GM0363."""
    codes = pl.DataFrame({"code": regions.drop_nulls().unique()})
    codes = codes.with_columns(number=pl.col("code").str.extract(r"^(?i:GM)?0*(\d+)$")).drop_nulls()
    fullest = pl.col("code").sort_by(pl.col("code").str.len_bytes(), "code", descending=[True, False]).first()
    return regions.replace(codes["code"], codes.select(fullest.over("number")).to_series())


def _loosely(keys: pl.Series) -> pl.Series:
    return _unpadded(keys).str.to_lowercase()


def _unpadded(keys: pl.Series) -> pl.Series:
    return as_labels(keys).str.replace_all(r"(^|\|)0+(\d)", "${1}${2}")


def _key_part(column: pl.Series, origin: Path | str) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        raise InputError(
            f'{origin}: column "{column.name}" holds {column.dtype.base_type()} values, not keys.',
            "name another column, or save this one as text.",
        )
    if not column.dtype.is_float():
        return column.cast(pl.String)
    exact_below = 2**24 if column.dtype == pl.Float32 else EXACT_BELOW
    if ((column != column.floor()) | (column.abs() >= exact_below)).any():
        raise InputError(
            f'{origin}: the keys in column "{column.name}" are stored as decimal numbers, which may have '
            "rounded them.",
            WRITE_AGAIN,
        )
    return column.cast(pl.Int64).cast(pl.String)
