"""Signs that a column is not what it is taken for: codes used as numbers, and undeclared missing codes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from engine.errors import InputError, listed
from engine.reading.keys import WRITTEN_GAPS, as_labels

SENTINEL = r"^(-[1-35-9]|[89]|-?(9+[6-9]|66+|77+|88+|99+\.9+)|10{8,})$"
"""Not -4, so that a scale from -5 to 5 keeps a value below 0. A float of Stata holds 99999999 as 1e8."""
APART, SPIKE = 3, 10
MOST_CODES, MOST_WORDS = 20, 100
CODED = (
    r"code|type|category|class|label|status|education|opleiding|religion|caste|ethnicity|occupation|party"
    r"|abroad|herkomst"
)
"""Words in the name of a column that holds a few codes."""
MANY_CODES = r"code|postcode|zipcode|municipality|gemeente|region|district|village|sector|isco|nace"


@dataclass(frozen=True)
class Doubt:
    column: str
    problem: str
    fix: str


@dataclass(frozen=True)
class Scrutiny:
    """Looks a column over. `section` is what messages call its table; `vouched` codes raise no doubt."""

    origin: str
    section: str
    vouched: Collection[str]

    def of_numbers(self, column: pl.Series) -> list[Doubt]:
        """Refuse a blatant sentinel, which would distort every figure, and name a lesser one."""
        column = column.cast(pl.Float64)
        if apart := self._unvouched(sentinels(column)):
            doubt = self._about_codes(column, apart, "a number", "far from its other values")
            if any(map(is_blatant, apart)):
                raise InputError(f"{self.origin}: {doubt.problem}", doubt.fix)
            return [doubt]
        common = self._unvouched(spikes(column))
        return [self._about_codes(column, common, "a number", "more than any other value")] if common else []

    def of_codes(self, column: pl.Series) -> list[Doubt]:
        """As a category or a class, "no answer" may be meant, so it is only named."""
        column = column.cast(pl.String).cast(pl.Float64, strict=False)
        apart = list(filter(is_blatant, self._unvouched(sentinels(column))))
        return [self._about_codes(column, apart, "codes", "far from its other codes")] if apart else []

    def of_spelling(self, column: pl.Series) -> list[Doubt]:
        """Name categories such as "man", "MAN" and "man.", which were likely meant to be one."""
        words = column.drop_nulls().unique().cast(pl.String)
        if len(words) > MOST_WORDS:  # these are keys of households, or the like
            return []
        loose = words.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if not (alike := int(loose.is_duplicated().sum())):
            return []
        problem = (
            f'column "{column.name}" has {alike} categories that differ only in capitals or a full stop.'
        )
        return [
            Doubt(column.name, problem, "if they are the same, spell them so, in the file or with derive.")
        ]

    def of_gaps(self, column: pl.Series) -> list[Doubt]:
        """Name NA, a dash and the like among words: they would count as an answer."""
        words = column.drop_nulls().unique().cast(pl.String).sort()
        gaps = self._unvouched(
            words.filter(words.is_in(WRITTEN_GAPS) | words.str.contains(r"^[-.?]+$")).to_list()
        )
        if not gaps:
            return []
        problem = f'column "{column.name}" has {listed(gaps)} as a category.'
        return [Doubt(column.name, problem, self._declaring(column.name, listed(gaps)))]

    def of_quantity(self, column: pl.Series) -> list[Doubt]:
        if not looks_coded(column):
            return []
        fix = (
            f'if they are codes, write categorical = ["{column.name}"] or its levels under [{self.section}]; '
            f'if it is a quantity, write numeric = ["{column.name}"].'
        )
        return [Doubt(column.name, f'column "{column.name}" is used as a number, but looks like codes.', fix)]

    def _unvouched(self, codes: Sequence[str]) -> list[str]:
        return [code for code in codes if code not in self.vouched]

    def _about_codes(self, column: pl.Series, codes: Sequence[str], use: str, how: str) -> Doubt:
        name, written = column.name, ", ".join(codes)
        rows = int(column.is_in([float(code) for code in codes]).sum())
        return Doubt(
            name,
            f'column "{name}" is used as {use}, but holds {written} in {rows:,} '
            f"row{'s' * (rows > 1)}, {how}.",
            self._declaring(name, written),
        )

    def _declaring(self, name: str, codes: str) -> str:
        setting = f"{{ {name if name.isidentifier() and name.isascii() else listed([name])} = [{codes}] }}"
        return (
            f"if that means no answer, write missing = {setting} under [{self.section}]; "
            f"if it is a real value, write real = {setting}."
        )


def sentinels(numbers: pl.Series) -> list[str]:
    """Return the usual codes for "no answer" that lie far from the other values.

    One among the others, such as an age of 99 or the -1 of a scale, is an answer.
    """
    values = numbers.drop_nulls().unique().sort()
    suspect = as_labels(values).str.contains(SENTINEL)
    if (others := values.filter(~suspect)).is_empty():
        return []
    low, high = others[0], others[-1]
    candidates = values.filter(suspect)
    above = candidates > APART * abs(high)
    below = (candidates < APART * min(low, 0)) & ((candidates <= -7) | (high > APART))
    return as_labels(candidates.filter(above | below)).to_list()


def is_blatant(sentinel: str) -> bool:
    """A lone -9 or 9 may well be real. A 99 or -999 that lies apart hardly ever is."""
    return len(sentinel.lstrip("-")) > 1


def spikes(numbers: pl.Series) -> list[str]:
    """Return codes such as 9999 that lie among the values, but are far more common than any other."""
    counts = numbers.drop_nulls().alias("value").value_counts().filter(pl.col("value") != 0)
    suspect = as_labels(counts["value"]).str.contains(r"^-?99+[7-9]$")
    most = counts.filter(~suspect).select(pl.col("count").max().fill_null(len(numbers))).item()
    return as_labels(counts.filter(suspect, pl.col("count") >= SPIKE * most)["value"].sort()).to_list()


def looks_coded(numbers: pl.Series) -> bool:
    """Return whether whole numbers are few and leave gaps, as 11, 12, 21, 31 do, or have a code's name."""
    counts = numbers.drop_nulls().alias("value").value_counts().sort("value")
    values = counts["value"]
    if len(values) <= 2 or not ((values >= 0) & (values == values.floor())).all():
        return False
    words = re.findall(r"[^\W_]+", numbers.name.casefold())
    if len(values) > MOST_CODES:
        return bool(words) and re.fullmatch(MANY_CODES, words[-1]) is not None
    common = values.filter(counts["count"] >= max(2, numbers.count() / 100))
    return (common.diff() > 1).sum() > 1 or any(re.fullmatch(f"{CODED}|{MANY_CODES}", word) for word in words)
