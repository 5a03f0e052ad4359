"""A table of persons or of regions: its files joined, its columns typed, derived and filtered."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from engine.errors import InputError
from engine.reading.columns import Cells, Code, categories, codes_meant, numbers, with_labels, without
from engine.reading.doubts import Doubt, Scrutiny
from engine.reading.files import ROW
from engine.reading.formulas import Formula
from engine.reading.joining import Part, Reading, Source, side_by_side
from engine.reading.keys import (
    HAS_ROUNDED,
    KEY,
    WRITE_AGAIN,
    WRITTEN_GAPS,
    as_labels,
    in_one_spelling,
    refuse_repeated,
)
from engine.reading.notation import ROUNDED

__all__ = ["PersonTable", "Persons", "Recipe", "Source"]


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
    numeric: Collection[str] = ()
    """Quantities, although they have value labels or look like codes."""
    real: Mapping[str, Sequence[Code]] = field(default_factory=dict)
    """Values that look like a code for "no answer", and are not."""
    region: str | None = None
    """The column that says where each person lives."""
    is_cbs: bool = False
    """Whether the keys are those of Statistics Netherlands."""


@dataclass(frozen=True)
class Persons:
    """Columns in the order of the keys."""

    keys: pl.Series
    variables: dict[str, pl.Series]
    codes: dict[str, pl.Series]
    dropped: pl.Series
    """The keys that `where` took out."""
    labels: dict[str, Mapping[str, str]]
    """Value labels, for the columns that have them. Categories show them; `codes` and numbers do not."""
    readings: list[Reading]
    """For each source."""
    doubts: list[Doubt]

    def without(self, keys: pl.Series) -> "Persons":
        kept = ~self.keys.is_in(keys.implode())
        variables, codes = (
            {n: c.filter(kept) for n, c in part.items()} for part in (self.variables, self.codes)
        )
        dropped = pl.concat([self.dropped, keys])
        return replace(self, keys=self.keys.filter(kept), variables=variables, codes=codes, dropped=dropped)


class PersonTable:
    """Opening reads the headers alone, and refuses a recipe that names a column that is not there."""

    def __init__(self, recipe: Recipe, expected: Collection[str] = ()) -> None:
        self.recipe, section = recipe, recipe.section
        self._parts: list[Part] = []
        self._derived: dict[str, Formula] = {}
        for source in recipe.sources:
            for name in source.on:
                self.require(name, f"{section}.join.on")
            setting = f"{section}.join.id" if self._parts else f"{section}.id"
            self._parts.append(Part(source, list(expected), setting, is_cbs=recipe.is_cbs))
        self.files = [part.file for part in self._parts]
        for name, text in recipe.derive.items():
            if self.has(name):
                raise InputError(
                    f'{section}.derive: there already is a column "{name}".', "give it another name."
                )
            self._derived[name] = self._formula(text, f"derive.{name}")
        self._where = self._formula(recipe.where, "where") if recipe.where else None
        for setting in ("missing", "levels", "categorical", "numeric", "real"):
            for name in getattr(recipe, setting):
                self.require(name, f"{section}.{setting}")
        for name in filter(self._is_coded, recipe.numeric):
            raise InputError(
                f'{section}: "{name}" is declared both numeric and coded.', "keep one of the two."
            )

    @property
    def columns(self) -> list[str]:
        return [*(name for part in self._parts for name in part.columns), *self._derived]

    @property
    def key_columns(self) -> list[str]:
        """The columns that hold the table's keys, in any of its files."""
        return [part.source.prefix + name for part in self._parts if not part.source.on for name in part.id]

    def has(self, name: str) -> bool:
        return name in self._derived or self._part_with(name) is not None

    def require(self, name: str, setting: str) -> None:
        if not self.has(name):
            raise self._parts[0].file.lacks(name, setting, self.columns)

    def read(
        self,
        variables: Sequence[str],
        codes: Sequence[str] = (),
        *,
        quantities: Collection[str] = (),
        settled: Mapping[str, Sequence[Code]] | None = None,
        empty_keys: bool = False,
    ) -> Persons:
        """Read `variables` as numbers or categories, and `codes` as text whatever they look like.

        Those among `quantities` are numbers even if they have value labels. `settled` are, by column, the
        codes that the caller deals with, and that so raise no doubt.
        """
        for name in (*variables, *codes):
            self.require(name, self.recipe.section)
        rows, cells, readings = self._cells([*variables, *codes], empty_keys)
        operands: list[tuple[Formula, pl.Series]] = []

        def evaluate(formula: Formula) -> pl.Series:
            result, used = formula.evaluate(cells, rows.height, lambda name: self._is_coded(name, codes))
            # Where a formula gives nothing, what went into it does no harm.
            operands.extend((formula, column.set(result.is_null(), None)) for column in used)
            return result

        for name, formula in self._derived.items():
            origin = f"{self.files[0].path} (derived)"
            cells[name] = self._without_missing(Cells(evaluate(formula).alias(name), rows[ROW], origin))
        keep = evaluate(self._where) if self._where else pl.repeat(True, rows.height, eager=True)
        if keep.dtype != pl.Boolean or not keep.any():
            raise InputError(
                f"{self.recipe.section}.where holds for no row.", 'write a test, such as "age >= 18".'
            )
        keep = keep.fill_null(False)
        refuse_repeated(rows.filter(keep), self._parts[0].id, self.files[0].path)
        order = rows[KEY].arg_sort()
        order = order.filter(keep.gather(order))
        keys, lost = rows[KEY].gather(order), rows[KEY].filter(~keep)
        dropped = lost.filter(lost.is_null() | (lost.is_first_distinct() & ~lost.is_in(keys.implode())))
        readings[0] = replace(readings[0], used=len(keys), filtered=len(lost))

        typed = {name: self._variable(cells[name].at(order), name in quantities) for name in variables}
        coded = {name: self._codes(cells[name].at(order)) for name in codes}
        operands = [(formula, column.gather(order)) for formula, column in operands]
        doubts = self._doubts(cells, operands, [*typed.values(), *coded.values()], quantities, settled or {})
        labels = {name: cells[name].labels for name in (*variables, *codes) if cells[name].labels}
        return Persons(keys, typed, coded, dropped, labels, readings, doubts)

    def _cells(
        self, wanted: Sequence[str], empty_keys: bool
    ) -> tuple[pl.DataFrame, dict[str, Cells], list[Reading]]:
        formulas = [*self._derived.values(), *filter(None, [self._where])]
        names = [*wanted, *(name for formula in formulas for name in formula.columns)]
        names += [name for source in self.recipe.sources for name in source.on]
        columns = [
            [name for name in dict.fromkeys(names) if self._part_with(name) is part] for part in self._parts
        ]
        rows, cells, readings = side_by_side(
            self._parts, columns, of_regions=self.recipe.of_regions, empty_keys=empty_keys
        )
        return rows, {name: self._without_missing(column) for name, column in cells.items()}, readings

    def _without_missing(self, cells: Cells) -> Cells:
        missing = codes_meant(self._declared(self.recipe.missing, cells.values.name), cells.labels)
        return replace(cells, values=without(cells.values, missing))

    def _variable(self, cells: Cells, is_quantity: bool) -> pl.Series:
        name = cells.values.name
        is_numeric = self._is_among(name, self.recipe.numeric)
        if not self._is_coded(name) and (is_quantity or is_numeric or not cells.is_labelled):
            if (parsed := numbers(cells, padded=is_numeric)) is not None:
                return parsed
            if is_numeric:
                raise InputError(
                    f'{cells.origin}, column "{name}" holds text, but is declared numeric.',
                    f'take it out of {self.recipe.section}.numeric, or declare the text under "missing".',
                )
        return with_labels(
            categories(self._respelled(cells), self._declared(self.recipe.levels, name)), cells.labels
        )

    def _codes(self, cells: Cells) -> pl.Series:
        name = cells.values.name
        if not (self.recipe.of_regions or self._is_coded(name)) and cells.values.dtype == pl.String:
            for gap in (gap for gap in WRITTEN_GAPS if gap in cells.values):
                raise cells.refuse(
                    (cells.values == gap).fill_null(False),
                    f'"{gap}", which may mean no answer',
                    f'declare missing = {{ {name} = ["{gap}"] }}, or keep it as a code with categorical ='
                    f' ["{name}"].',
                )
        is_text = cells.values.dtype == pl.String
        if is_text and (rounded := cells.values.str.contains(ROUNDED).fill_null(False)).any():
            raise cells.refuse(rounded, f"a code {HAS_ROUNDED}", WRITE_AGAIN)
        levels = self._declared(self.recipe.levels, name)
        return categories(cells, levels) if levels else as_labels(self._respelled(cells).values)

    def _respelled(self, cells: Cells) -> Cells:
        if not self._is_region(cells.values.name):
            return cells
        return replace(cells, values=in_one_spelling(as_labels(cells.values)))

    def _doubts(
        self,
        cells: Mapping[str, Cells],
        operands: Sequence[tuple[Formula, pl.Series]],
        typed: Sequence[pl.Series],
        quantities: Collection[str],
        settled: Mapping[str, Sequence[Code]],
    ) -> list[Doubt]:
        """Return what is doubtful in the columns, or refuse a blatant sentinel among numbers."""
        recipe, doubts = self.recipe, []

        def look(name: str, dealt_with: Sequence[Code]) -> Scrutiny:
            vouched = codes_meant([*self._declared(recipe.real, name), *dealt_with], cells[name].labels)
            return Scrutiny(cells[name].origin, recipe.section, vouched)

        for formula, column in operands:  # a formula that names a code has dealt with it
            scrutiny = look(column.name, formula.literals)
            doubts += scrutiny.of_numbers(column) if column.dtype.is_numeric() else scrutiny.of_gaps(column)
        for column in typed:
            name = column.name
            if column.dtype.is_numeric():
                doubts += look(name, settled.get(name, ())).of_numbers(column)
                if not self._is_among(name, [*quantities, *recipe.numeric]):
                    doubts += look(name, ()).of_quantity(column)
                continue
            doubts += look(name, ()).of_spelling(column)
            if not (recipe.of_regions or self._is_region(name) or self._declared(recipe.levels, name)):
                labels = cells[name].labels
                scrutiny = look(name, [*settled.get(name, ()), *labels])
                doubts += scrutiny.of_codes(column) + ([] if labels else scrutiny.of_gaps(column))
        return list(dict.fromkeys(doubts))

    def _is_region(self, name: str) -> bool:
        return self.recipe.region is not None and self._same(name, self.recipe.region)

    def _is_coded(self, name: str, codes: Collection[str] = ()) -> bool:
        declared = [*codes, *self.recipe.levels, *self.recipe.categorical]
        return self._is_region(name) or self._is_among(name, declared)

    def _is_among(self, name: str, others: Collection[str]) -> bool:
        return any(self._same(name, other) for other in others)

    def _declared(self, by_column: Mapping[str, Sequence[Code]], name: str) -> Sequence[Code]:
        return next((codes for other, codes in by_column.items() if self._same(name, other)), ())

    def _same(self, name: str, other: str) -> bool:
        """Return whether two spellings in the study name one column."""
        part = self._part_with(name)
        return name == other or (part is not None and part.stored_name(name) == part.stored_name(other))

    def _part_with(self, name: str) -> Part | None:
        return next((part for part in self._parts if part.stored_name(name) is not None), None)

    def _formula(self, text: str, setting: str) -> Formula:
        formula = Formula(text, f"{self.recipe.section}.{setting}")
        for name in formula.columns:
            self.require(name, formula.setting)
        return formula
