"""The SQL expressions of `derive` and `where`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

import polars as pl

from engine.errors import InputError
from engine.reading.columns import Cells, numbers, with_labels

QUOTED = r"'((?:[^']|'')*)'"
AS_TEXT = re.compile(rf'(?i){QUOTED}|\bCAST\(\s*"?(?P<column>(?<=")[^"]+|\w+)"?\s+AS\s+(?:TEXT|VARCHAR)\s*\)')
IN_WORDS = " (label)"
"""Added to a column's name for its value labels."""


class Formula:
    """A column with value labels stands for its codes, unless it is compared with a label or cast to text."""

    def __init__(self, text: str, setting: str) -> None:
        self.setting = setting
        self._words = {word.replace("''", "'") for word in re.findall(QUOTED, text)}
        self.literals = re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", text)
        """The numbers written in it."""
        plain = AS_TEXT.sub(
            lambda found: f'"{found["column"]}{IN_WORDS}"' if found["column"] else found[0], text
        )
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
        """Return the result, and the columns that went into it as numbers.

        Text that is all numbers is tried as numbers, so that `education >= 31` works, and then as text.
        """
        written, parsed = [], []
        for name in self._names:
            column = cells[name.removesuffix(IN_WORDS)]
            if name.endswith(IN_WORDS) or self._words & ({*column.labels.values()} - {*column.labels}):
                written.append(with_labels(column.values, column.labels).cast(pl.String).alias(name))
                parsed.append(written[-1])
                continue
            is_text = column.values.dtype == pl.String
            found = numbers(column, insist=not is_coded(name), padded=True) if is_text else None
            written.append(column.values.alias(name))
            parsed.append(written[-1] if found is None else found.alias(name))
        rows = pl.DataFrame({"\0": pl.int_range(height, eager=True)})
        for operands in (parsed, written):
            with suppress(pl.exceptions.PolarsError):  # its message quotes cells
                result = rows.with_columns(operands).with_columns(self._expression.alias("\0"))["\0"]
                return result, [column for column in operands if column.dtype.is_numeric()]
        kinds = ", ".join(
            f"{column.name} is {'text' if column.dtype == pl.String else column.dtype.base_type()}"
            for column in parsed
        )
        raise InputError(
            f"{self.setting} cannot be computed ({kinds}).",
            "compute with numbers only, and compare text with text in single quotes.",
        )
