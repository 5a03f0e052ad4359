"""SPSS and Stata files. What a column declares missing is null, and its value labels are kept beside it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from engine.errors import InputError
from engine.reading.files import SPSS, Block, BlockSize, TableFile
from engine.reading.keys import as_labels

DAMAGE = (
    pyreadstat.ReadstatError,
    pyreadstat.PyreadstatError,
    ValueError,
    ArithmeticError,
    LookupError,
    OSError,
)
CODE, LONG_CODE, MANY_CODES = r"[A-Za-z_]*-?\d+", r"\d{3}", 30


class LabelledFile(TableFile):
    def __init__(self, path: Path) -> None:
        self.path, self.format = path, "SPSS" if path.suffix.lower() in SPSS else "Stata"
        self._about = self._read(metadataonly=True)[1]
        if not all(self._about.column_names):
            raise self._damaged()
        super().__init__(path, self._about.column_names)

    def value_labels(self, name: str) -> Mapping[str, str]:
        labels = self._labels(self.columns[self.require(name, "a column name")])
        if _are_the_values(labels):
            return {}
        times = Counter(labels.values())
        # A label must stand for one code only, and must not pass for another code.
        return {
            code: f"{label} ({code})" if times[label] > 1 or (label.isdecimal() and label != code) else label
            for code, label in labels.items()
        }

    def _labels(self, column: str) -> dict[str, str]:
        stored = self._about.variable_value_labels.get(column, {})
        return {_as_text(code): label.strip() for code, label in stored.items() if label.strip()}

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        stored = {self.columns[at]: str(at) for at in wanted.values()}
        done, total = 0, self._about.number_rows  # None if the file does not say
        while total is None or done < total:
            cells = self._read(usecols=list(stored), row_offset=done, row_limit=size.rows)[0]
            frame = pl.DataFrame(self._series(name, cells.pop(name)).alias(at) for name, at in stored.items())
            if frame.is_empty():
                break
            rows = pl.int_range(done + 1, done + 1 + frame.height, eager=True)
            done += frame.height
            yield self._typed_block(frame, wanted, rows), done / (total or 2 * done)
        if total not in (None, done):
            raise self._damaged()

    def _series(self, name: str, values: list[Any]) -> pl.Series:
        series = pl.Series(values)
        if _are_the_values(labels := self._labels(name)):
            return as_labels(series).replace(labels)
        # Stata's default type holds seven digits, and the check of keys must be able to tell.
        is_single = self._about.readstat_variable_types[name] == "float" and series.dtype.is_float()
        return series.cast(pl.Float32) if is_single else series

    def _read(self, **options: Any) -> tuple[Any, Any]:
        read = pyreadstat.read_sav if self.format == "SPSS" else pyreadstat.read_dta
        try:
            with warnings.catch_warnings(action="ignore"):
                cells, about = read(self.path, output_format="dict", **options)
        except DAMAGE:  # their messages may quote a cell
            raise self._damaged() from None
        return cells, about

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.path} is not a whole {self.format} file, or its text is not in its stated encoding.",
            f"copy it again, or open it in {self.format} and save it in Unicode.",
        )


def _are_the_values(labels: Mapping[str, str]) -> bool:
    """Return whether the labels are keys or codes themselves, which were merely numbered from 0 or 1.

    Stata's encode does that, and so do R and pandas when they save categories. Each file is numbered apart.
    """
    return (
        any(labels.keys() == set(map(str, range(first, first + len(labels)))) for first in (0, 1))
        and all(re.fullmatch(CODE, label) for label in labels.values())
        and (len(labels) > MANY_CODES or all(re.search(LONG_CODE, label) for label in labels.values()))
        and any(code != label for code, label in labels.items())
    )


def _as_text(code: str | float) -> str:
    return code.strip() if isinstance(code, str) else str(code).removesuffix(".0")
