"""A table of persons or of regions: its files joined, its columns typed, derived and filtered."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from engine.errors import InputError, choose_from
from engine.reading.columns import Cells, Code, categories, numbers, without
from engine.reading.files import ROW, TableFile, open_table
from engine.reading.keys import (
    KEY,
    WRITTEN_GAPS,
    as_labels,
    keys_of,
    link,
    refuse_empty,
    refuse_footer,
    refuse_repeated,
    respelled_regions,
)


@dataclass(frozen=True)
class Source:
    path: Path
    id: Sequence[str]


@dataclass(frozen=True)
class Recipe:
    """How to read the table. The first source gives the rows; the others add columns to them."""

    section: str
    """What messages call these settings."""
    sources: Sequence[Source]
    missing: Mapping[str, Sequence[Code]] = field(default_factory=dict)
    levels: Mapping[str, Sequence[Code]] = field(default_factory=dict)
    categorical: Collection[str] = ()
    derive: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    of_regions: bool = False
    """Whether the keys are region codes, which are spelled in several ways, and not persons' keys."""


@dataclass(frozen=True)
class Persons:
    """Columns in the order of the keys."""

    keys: pl.Series
    variables: dict[str, pl.Series]
    codes: dict[str, pl.Series]
    dropped: pl.Series
    """The keys of the rows that `where` took out."""

    def without(self, keys: pl.Series) -> "Persons":
        kept = ~self.keys.is_in(keys.implode())
        variables, codes = (
            {n: c.filter(kept) for n, c in part.items()} for part in (self.variables, self.codes)
        )
        return Persons(self.keys.filter(kept), variables, codes, pl.concat([self.dropped, keys]))


class PersonTable:
    """Opening reads the headers alone, and refuses a recipe that names a column that is not there."""

    def __init__(self, recipe: Recipe, expected: Collection[str] = ()) -> None:
        self.recipe = recipe
        self.files = [open_table(source.path, [*source.id, *expected]) for source in recipe.sources]
        for source, file in zip(recipe.sources, self.files, strict=True):
            for name in source.id:
                file.require(name, f"{recipe.section}.id")
        self._derived: dict[str, pl.Expr] = {}
        for name, text in recipe.derive.items():
            if self.has(name):
                raise InputError(
                    f'{recipe.section}.derive: there already is a column "{name}".', "give it another name."
                )
            self._derived[name] = self._expression(text, f"derive.{name}")
        self._where = self._expression(recipe.where, "where") if recipe.where else None
        for setting in ("missing", "levels", "categorical"):
            for name in getattr(recipe, setting):
                self.require(name, f"{recipe.section}.{setting}")

    @property
    def columns(self) -> list[str]:
        return [*(name for file in self.files for name in file.columns), *self._derived]

    def has(self, name: str) -> bool:
        return name in self._derived or self._file_with(name) is not None

    def require(self, name: str, setting: str) -> None:
        if not self.has(name):
            problem = f'{self.files[0].path} has no column "{name}" ({setting}).'
            raise InputError(problem, choose_from(name, self.columns))

    def read(
        self, variables: Sequence[str], codes: Sequence[str] = (), *, empty_keys: bool = False
    ) -> Persons:
        """Read `variables` as numbers or categories, and `codes` as labels whatever they look like."""
        for name in (*variables, *codes):
            self.require(name, self.recipe.section)
        formulas = [*self._derived.values(), *([] if self._where is None else [self._where])]
        used = [*variables, *codes, *(name for formula in formulas for name in formula.meta.root_names())]
        rows, cells = self._cells(
            [name for name in dict.fromkeys(used) if name not in self._derived], empty_keys
        )
        for name, formula in self._derived.items():
            values = self._evaluate(formula, f"derive.{name}", rows, cells, codes).alias(name)
            origin = f"{self.files[0].path} (derived)"
            cells[name] = Cells(without(values, self.recipe.missing.get(name, ())), rows[ROW], origin)
        order, dropped = rows[KEY].arg_sort(), rows[KEY].clear()
        if self._where is not None:
            keep = self._evaluate(self._where, "where", rows, cells, codes)
            if keep.dtype != pl.Boolean or not keep.any():
                raise InputError(
                    f"{self.recipe.section}.where holds for no row.", 'write a test, such as "age >= 18".'
                )
            order, dropped = order.filter(keep.gather(order)), rows[KEY].filter(~keep.fill_null(False))
        return Persons(
            rows[KEY].gather(order),
            {name: self._variable(cells[name].at(order)) for name in variables},
            {name: self._labels(cells[name].at(order)) for name in codes},
            dropped,
        )

    def _cells(self, names: Sequence[str], empty_keys: bool) -> tuple[pl.DataFrame, dict[str, Cells]]:
        keys, cells = pl.DataFrame(), {}
        for source, file in zip(self.recipe.sources, self.files, strict=True):
            own = [name for name in names if self._file_with(name) is file]
            rows = file.read(list(dict.fromkeys([*source.id, *own])))
            rows = rows.with_columns(keys_of(rows, source.id, file.path))
            if self.recipe.of_regions:
                known = keys.get_column(KEY, default=rows[KEY].clear())
                rows = rows.with_columns(respelled_regions(as_labels(rows[KEY]), known))
            if not empty_keys:
                refuse_empty(rows[KEY], rows, source.id, file.path)
            refuse_footer(rows, file.path)
            refuse_repeated(rows, source.id, file.path)
            if keys.is_empty():
                keys = rows.select(KEY, ROW)
            else:
                places = link(keys[KEY], rows[KEY], f"{self.files[0].path} and {file.path}")
                rows = rows.select(pl.all().gather(places))
            for name in own:
                values = without(rows[name], self._declared(self.recipe.missing, name) or ())
                cells[name] = Cells(values, rows[ROW], str(file.path), file.decimal_comma_is_usual)
        return keys, cells

    def _variable(self, cells: Cells) -> pl.Series:
        name = cells.values.name
        if not self._is_coded(name) and (parsed := numbers(cells)) is not None:
            return parsed
        return categories(cells, self._declared(self.recipe.levels, name) or ())

    def _labels(self, cells: Cells) -> pl.Series:
        name = cells.values.name
        if not (self.recipe.of_regions or self._is_coded(name)) and cells.values.dtype == pl.String:
            for gap in (gap for gap in WRITTEN_GAPS if gap in cells.values):
                raise cells.refuse(
                    (cells.values == gap).fill_null(False),
                    f'"{gap}", which may mean no answer',
                    f'declare missing = {{ {name} = ["{gap}"] }}, or keep it as a code with categorical ='
                    f' ["{name}"].',
                )
        levels = self._declared(self.recipe.levels, name)
        return categories(cells, levels) if levels else as_labels(cells.values)

    def _evaluate(
        self,
        formula: pl.Expr,
        setting: str,
        rows: pl.DataFrame,
        cells: Mapping[str, Cells],
        codes: Sequence[str],
    ) -> pl.Series:
        """Text that is all numbers is tried as numbers, so that `education >= 31` works, and then as text."""
        written = [cells[name] for name in dict.fromkeys(formula.meta.root_names())]
        operands = []
        for column in written:
            insist, is_text = not self._is_coded(column.values.name, codes), column.values.dtype == pl.String
            parsed = numbers(column, insist=insist, padded=True) if is_text else None
            operands.append(column.values if parsed is None else parsed)
        for attempt in (operands, [column.values for column in written]):
            with suppress(pl.exceptions.PolarsError):  # its message quotes cells
                return rows.with_columns(attempt).with_columns(formula.alias(KEY))[KEY]
        kinds = ", ".join(
            f"{c.name} is {'text' if c.dtype == pl.String else c.dtype.base_type()}" for c in operands
        )
        raise InputError(
            f"{self.recipe.section}.{setting} cannot be computed ({kinds}).",
            "compute with numbers only, and compare text with text in single quotes.",
        )

    def _is_coded(self, name: str, codes: Collection[str] = ()) -> bool:
        return any(
            self._same(name, other) for other in (*codes, *self.recipe.levels, *self.recipe.categorical)
        )

    def _declared(self, by_column: Mapping[str, Sequence[Code]], name: str) -> Sequence[Code] | None:
        return next((codes for other, codes in by_column.items() if self._same(name, other)), None)

    def _same(self, name: str, other: str) -> bool:
        """Return whether two spellings in the study name one column."""
        file = self._file_with(name)
        return name == other or (file is not None and file.position(name) == file.position(other))

    def _file_with(self, name: str) -> TableFile | None:
        return next((file for file in self.files if file.has(name)), None)

    def _expression(self, text: str, setting: str) -> pl.Expr:
        setting = f"{self.recipe.section}.{setting}"
        try:
            formula = pl.sql_expr(text)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{setting}: {error}", 'write an SQL expression, such as "2023 - born".'
            ) from None
        for name in formula.meta.root_names():
            self.require(name, setting)
        return formula
