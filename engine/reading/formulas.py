"""The SQL expressions of `derive` and `where`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

import polars as pl

from engine.errors import InputError
from engine.reading.columns import Cells, numbers, with_labels
from engine.reading.keys import as_labels
from engine.reading.notation import EXACT_BELOW

QUOTED = r"'((?:[^']|'')*)'"
COLUMN, TEXT = r'"[^"]+"|\w+', r"(?:TEXT|STRING|VARCHAR(?:\(\d+\))?)"
AS_TEXT = re.compile(rf"(?i){QUOTED}|\bCAST\(\s*({COLUMN})\s+AS\s+{TEXT}\s*\)|({COLUMN})::{TEXT}")
WITH_TRUTH = re.compile(rf"(?i)({COLUMN})\s*(?:=|<>|!=|\sIS(?:\s+NOT)?\s)\s*(?:TRUE|FALSE)\b")
JOINS_TEXT = re.compile(r"(?i)\|\||\bCONCAT(_WS)?\s*\(")
TRUTHS = {"TRUE": True, "FALSE": False, "True": True, "False": False, "true": True, "false": False}
IN_WORDS = " (label)"
"""Added to a column's name for its value labels."""


class Formula:
    """A column with value labels stands for its codes, unless it is compared with a label or cast to text."""

    def __init__(self, text: str, setting: str) -> None:
        self.setting = setting
        self._words = {word.replace("''", "'") for word in re.findall(QUOTED, text)}
        self.literals = [*re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", text), *self._words]
        """The numbers and the words written in it."""
        self._joins_text = JOINS_TEXT.search(re.sub(QUOTED, "", text)) is not None
        self._truths = {name.strip('"') for name in WITH_TRUTH.findall(re.sub(QUOTED, "", text))}
        plain = AS_TEXT.sub(_in_words, text)
        try:
            self._expression = pl.sql_expr(plain)
            self._names = list(dict.fromkeys(self._expression.meta.root_names()))
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{setting}: {error}", 'write an SQL expression, such as "2023 - born".'
            ) from None
        self.columns = list(dict.fromkeys(name.removesuffix(IN_WORDS) for name in self._names))

    def evaluate(
        self, cells: Mapping[str, Cells], height: int, is_coded: Callable[[str], bool]
    ) -> tuple[pl.Series, list[pl.Series]]:
        """Return the result, and the columns that went into it as numbers or as text without labels.

        Text that is all numbers is tried as numbers, so that `education >= 31` works, and then as text.
        A formula that joins text takes all as text, or 03 and 63 would give 3.063.0.
        """
        written, parsed = [], []
        for name in self._names:
            column = cells[name.removesuffix(IN_WORDS)]
            if name.endswith(IN_WORDS) or self._words & ({*column.labels.values()} - {*column.labels}):
                written.append(with_labels(column.values, column.labels).cast(pl.String).alias(name))
                parsed.append(written[-1])
                continue
            written.append(
                (as_labels(column.values) if self._joins_text else _wide(column.values)).alias(name)
            )
            is_text = column.values.dtype == pl.String and not self._joins_text
            found = self._parsed(column, insist=not is_coded(name)) if is_text else None
            parsed.append(written[-1] if found is None else found.alias(name))
        for other in (
            column for column in parsed if column.name in self._truths and column.dtype == pl.String
        ):
            raise InputError(  # polars would compare it with the word "true", and find nobody
                f'{self.setting} compares "{other.name}" with TRUE or FALSE, but it holds other text.',
                'declare under "missing" what means no answer, or compare it with text in single quotes.',
            )
        rows = pl.DataFrame({"\0": pl.int_range(height, eager=True)})
        for operands in (parsed, written):
            with suppress(pl.exceptions.PolarsError):  # its message quotes cells
                result = rows.with_columns(operands).with_columns(self._expression.alias("\0"))["\0"]
                return result, [
                    column
                    for column in operands
                    if column.dtype.is_numeric()
                    or (column.dtype == pl.String and column.name in cells and not cells[column.name].labels)
                ]
        kinds = ", ".join(
            f"{column.name} is {'text' if column.dtype == pl.String else column.dtype.base_type()}"
            for column in parsed
        )
        raise InputError(
            f"{self.setting} cannot be computed ({kinds}).",
            "compute and join text in separate formulas."
            if self._joins_text
            else "compute with numbers only, compare text with text in single quotes, and write DATE(born) "
            "for a date in text.",
        )

    def _parsed(self, column: Cells, *, insist: bool) -> pl.Series | None:
        """Return text as numbers, or as truth values unless the formula quotes one."""
        if (
            column.values.count()
            and column.values.is_in(list(TRUTHS)).all()
            and self._words.isdisjoint(TRUTHS)
        ):
            return column.values.replace_strict(TRUTHS, return_dtype=pl.Boolean)
        if column.values.str.contains(r"^\d{16,}$").any():  # keys, which a number would round
            return None
        return numbers(column, insist=insist, padded=True)


def _in_words(found: re.Match[str]) -> str:
    column = (found[2] or found[3] or "").strip('"')
    return f'"{column}{IN_WORDS}"' if column else found[0]


def _wide(values: pl.Series) -> pl.Series:
    """Numbers compute as they would from text: in a byte, 45 * 45 is -23. Very long ones are keys."""
    if not values.dtype.is_numeric():
        return values
    wide = values.cast(pl.Float64)
    return values if values.dtype.is_integer() and (wide.abs() >= EXACT_BELOW).any() else wide
