"""Region codes: their spellings, the regions they were merged into, and those that are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from engine.errors import InputError, listed
from engine.reading.files import Form, open_table
from engine.reading.keys import as_labels, refuse_empty, respelled_regions

COMBINED = "combined"
"""The name of all of a network's layers together."""

MOST_REGIONS = 5000
MERGE_COLUMNS = ("old", "new")


@dataclass(frozen=True)
class RegionCodes:
    codes: Sequence[str]
    """A region's number is its place here."""
    merged: Mapping[str, str]
    """From an old code to its successor's."""
    ignored: Sequence[str]

    def spellings(self, written: pl.Series) -> pl.Series:
        known = pl.Series([*self.codes, *self.merged, *self.ignored], dtype=pl.String).unique()
        return respelled_regions(as_labels(written), known)

    def numbers(self, written: pl.Series, origin: str, *, named_from: int = 1) -> pl.Series:
        """Return each code's region; null for an empty or ignored one. An unknown code is refused.

        The refusal names only codes in `named_from` rows or more, for a rare one may point at a person,
        and none if most are unknown, for then the column may hold persons' keys.
        """
        labels = self.spellings(written).alias("code")
        meanings: dict[str, int | None] = dict.fromkeys(self.ignored)
        meanings |= {code: number for number, code in enumerate(self.codes)}
        meanings |= {old: meanings[new] for old, new in self.merged.items() if new in meanings}
        found = labels.drop_nulls().value_counts().sort("code")
        if (unknown := found.filter(~pl.col("code").is_in(list(meanings)))).height:
            named = unknown.filter(pl.col("count") >= named_from, 2 * unknown.height <= found.height)["code"]
            raise InputError(
                f"{origin}: {unknown.height:,} region code{'s' if unknown.height > 1 else ''}, in "
                f"{unknown['count'].sum():,} rows, not in the table of regions"
                f"{': ' + listed(named) if len(named) else ''}.",
                "add the regions to that table, lead old codes to new ones with regions.merges, "
                "or list the codes under regions.ignore.",
            )
        numbers = pl.Series([meanings[code] for code in found["code"]], dtype=pl.Int64)
        return labels.replace_strict(found["code"], numbers, default=None, return_dtype=pl.Int64)


@dataclass(frozen=True)
class MergeTable:
    path: Path
    old: str
    new: str
    form: Form


def read_merges(table: MergeTable, codes: pl.Series) -> dict[str, str]:
    """Return each old code's last successor."""
    path, columns = table.path, [table.old, table.new]
    file = open_table(path, columns, table.form)
    for key, name in zip(MERGE_COLUMNS, columns, strict=True):
        file.require(name, f"regions.merges.{key}")
    rows = file.read(columns)
    for name in columns:
        refuse_empty(rows[name], rows, [name], path)
    old = respelled_regions(as_labels(rows[table.old]), codes)
    new = respelled_regions(as_labels(rows[table.new]), pl.concat([codes, old]).unique())
    successor: dict[str, str] = {}
    for code, follower in zip(old, new, strict=True):
        if successor.setdefault(code, follower) != follower:
            raise InputError(f'{path}: "{code}" has two successors.', "keep the one that took most people.")
    successor = {code: follower for code, follower in successor.items() if code != follower}
    if kept := [code for code in successor if code in codes]:
        raise InputError(
            f"{path} merges {listed(kept)} away, but the table of regions still has them.",
            "use the table of regions from after the merges, or remove those rows from one of the two.",
        )
    merged = {}
    for code, follower in successor.items():
        for _ in successor:
            follower = successor.get(follower, follower)
        if follower in successor:
            raise InputError(
                f'{path}: the successors of "{code}" run in a circle.', "remove one of the rows."
            )
        merged[code] = follower
    return merged
