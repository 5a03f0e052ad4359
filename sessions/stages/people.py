"""The tables of persons and of respondents. Each column is stored apart, so that an edit reruns little."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from engine.errors import InputError, choose_from
from engine.reading.files import folded, open_table
from engine.reading.keys import KEY, keys_of, link, refuse_repeated
from engine.reading.persons import Persons, PersonTable, Recipe, Source
from sessions import input_sections, sections
from sessions.digests import digest_of
from sessions.sections import StudyFile
from sessions.steps import Job, Output, Plan, Step, task

KEYS = "keys.parquet"


def variable_file(column: str) -> str:
    return f"variable-{digest_of(column)[:12]}.parquet"


def codes_file(column: str) -> str:
    return f"codes-{digest_of(column)[:12]}.parquet"


@dataclass(frozen=True)
class Columns:
    """What to read: `variables` as numbers or categories, `codes` as labels."""

    variables: Sequence[str] = ()
    codes: Sequence[str] = ()

    def __add__(self, other: "Columns") -> "Columns":
        return Columns(sorted({*self.variables, *other.variables}), sorted({*self.codes, *other.codes}))

    @property
    def names(self) -> list[str]:
        return [*self.variables, *self.codes]

    @property
    def files(self) -> list[str]:
        return [*map(variable_file, self.variables), *map(codes_file, self.codes)]


@dataclass(frozen=True)
class LinkFile:
    path: Path
    survey: Sequence[str]
    person: Sequence[str]


@dataclass(frozen=True)
class People:
    persons: Step | None
    survey: Step | None


@task("network", version=1, libraries=["polars"])
def read_survey(job: Job, *, recipe: Recipe, columns: Columns, link_file: LinkFile | None) -> None:
    """Store those of the columns that the survey has, under the keys of the register."""
    table = PersonTable(recipe, columns.names)
    variables, codes = (
        [name for name in names if table.has(name)] for names in (columns.variables, columns.codes)
    )
    survey = table.read(variables, codes, empty_keys=True)
    keys = survey.keys if link_file is None else _person_keys(survey.keys, recipe, link_file)
    _store(job, replace(survey, keys=keys), recipe, "in the survey")


@task("network", version=1, libraries=["polars"])
def read_persons(
    job: Job, *, recipe: Recipe, own: Columns, for_outcomes: Columns, in_survey: Output | None
) -> None:
    """Store the table's own columns, and those that outcomes need and the survey does not have."""
    columns = own + Columns(
        [name for name in for_outcomes.variables if not (in_survey and in_survey.has(variable_file(name)))],
        [name for name in for_outcomes.codes if not (in_survey and in_survey.has(codes_file(name)))],
    )
    persons = PersonTable(recipe, columns.names).read(columns.variables, columns.codes)
    _store(job, persons, recipe, "in the table of persons")


def _store(job: Job, persons: Persons, recipe: Recipe, stage: str) -> None:
    job.save(KEYS, persons.keys.to_frame("key"))
    for name, column in persons.variables.items():
        job.save(variable_file(name), column.to_frame())
    for name, column in persons.codes.items():
        job.save(codes_file(name), column.to_frame())
    job.facts(
        counts={stage: len(persons.keys) + len(persons.dropped)}
        | ({"kept by where": len(persons.keys)} if recipe.where else {})
    )


def _person_keys(survey_keys: pl.Series, recipe: Recipe, link_file: LinkFile) -> pl.Series:
    names = [*link_file.survey, *link_file.person]
    rows = open_table(link_file.path, names).read(list(dict.fromkeys(names)))
    persons, respondents = (
        keys_of(rows, side, link_file.path) for side in (link_file.person, link_file.survey)
    )
    refuse_repeated(rows.with_columns(respondents), link_file.survey, link_file.path)
    places = link(survey_keys, respondents, f"{recipe.sources[0].path} and {link_file.path}")
    answered = rows.with_columns(persons.alias(KEY)).select(pl.all().gather(places))
    refuse_repeated(answered, link_file.person, link_file.path)
    return answered[KEY]


def recipe_of(table: input_sections.Table, section: str) -> Recipe:
    region = [table.region] if isinstance(table, input_sections.Persons) and table.region else []
    return Recipe(
        section,
        [Source(table.file, table.id), *(Source(join.file, join.id or table.id) for join in table.join)],
        table.missing,
        table.levels,
        [*table.categorical, *region],
        table.derive,
        table.where,
        isinstance(table, input_sections.Regions),
    )


def columns_of(outcome: sections.Outcome) -> Columns:
    if outcome.kind == "number":
        return Columns([outcome.column, *outcome.covariates])
    return Columns(outcome.covariates, [outcome.column])


def own_columns(persons: input_sections.Persons) -> Columns:
    return Columns(persons.attributes, [name for name in (persons.household, persons.region) if name])


def plan_persons(plan: Plan, persons: input_sections.Persons, section: str) -> Step:
    """Add the reading of a table of persons that no outcome draws on."""
    recipe, own = recipe_of(persons, section), own_columns(persons)
    return plan.add(
        f"read {section}", read_persons(recipe=recipe, own=own, for_outcomes=Columns(), in_survey=None)
    )


def plan_people(plan: Plan, study: StudyFile) -> People:
    wanted = sum(map(columns_of, study.outcomes.values()), Columns())
    survey = persons = None
    if study.survey:
        written = study.survey.link
        call = read_survey(
            recipe=recipe_of(study.survey, "survey"),
            columns=wanted + Columns(codes=[study.survey.household] if study.survey.household else []),
            link_file=LinkFile(written.file, written.survey, written.person) if written else None,
        )
        survey = plan.add("read survey", call)
    if study.persons:
        call = read_persons(
            recipe=recipe_of(study.persons, "persons"),
            own=own_columns(study.persons),
            for_outcomes=wanted,
            in_survey=survey.output() if survey else None,
        )
        persons = plan.add("read persons", call)
    return People(persons, survey)


def check_people(study: StudyFile) -> None:
    """Refuse, from the headers alone, a column that is not there or must not be used so."""
    wanted = sum(map(columns_of, study.outcomes.values()), Columns()).names
    tables = []
    if survey := study.survey:
        tables.append(PersonTable(recipe_of(survey, "survey"), wanted))
        if survey.household:
            tables[-1].require(survey.household, "survey.household")
        if survey.link:
            file = open_table(survey.link.file, [*survey.link.survey, *survey.link.person])
            for side, names in (("survey", survey.link.survey), ("person", survey.link.person)):
                for name in names:
                    file.require(name, f"survey.link.{side}")
    if study.persons:
        tables.append(_checked_persons(study.persons, "persons", wanted))
    for name, network in study.tie_networks.items():
        if network.persons:
            _checked_persons(network.persons, f"networks.{name}.persons", [])

    for name, outcome in study.outcomes.items():
        for key, columns in (("column", [outcome.column]), ("covariates", outcome.covariates)):
            setting = f"outcomes.{name}.{key}"
            for column in columns:
                if not any(table.has(column) for table in tables):
                    files = " or ".join(str(table.files[0].path) for table in tables)
                    known = [other for table in tables for other in table.columns]
                    raise InputError(
                        f'There is no column "{column}" in {files} ({setting}).', choose_from(column, known)
                    )
                if study.persons and study.survey and tables[0].has(column):
                    _refuse_bypassed(study.persons, study.survey, column, setting)
            for section in (study.persons, study.survey):
                if section:
                    _refuse_keys(section, columns, setting)
        if folded(outcome.column) in map(folded, outcome.covariates):
            raise InputError(
                f"outcomes.{name}: the outcome is among its own covariates.", "remove it from them."
            )


def _checked_persons(persons: input_sections.Persons, section: str, expected: Sequence[str]) -> PersonTable:
    table = PersonTable(recipe_of(persons, section), [*own_columns(persons).names, *expected])
    for key, columns in (
        ("household", [persons.household]),
        ("region", [persons.region]),
        ("attributes", persons.attributes),
    ):
        for column in filter(None, columns):
            table.require(column, f"{section}.{key}")
    _refuse_keys(persons, persons.attributes, f"{section}.attributes")
    _refuse_keys(persons, [persons.region] if persons.region else [], f"{section}.region")
    return table


def _refuse_bypassed(
    persons: input_sections.Persons, survey: input_sections.Survey, column: str, setting: str
) -> None:
    """The survey's column is the one used, so what is declared for the persons' would do nothing."""

    def declares(table: input_sections.Table) -> bool:
        return folded(column) in map(folded, (*table.missing, *table.levels, *table.categorical))

    if declares(persons) and not declares(survey):
        raise InputError(
            f'{setting}: "{column}" is read from the survey, but its codes are declared only under'
            " [persons].",
            "declare them under [survey] too, or give the persons' column another name with derive.",
        )


def _refuse_keys(
    table: input_sections.Persons | input_sections.Survey, columns: Sequence[str], setting: str
) -> None:
    keys = {folded(name) for name in (*table.id, table.household) if name}
    for column in columns:
        if folded(column) in keys:
            raise InputError(
                f'{setting}: "{column}" is a key of persons or households, and result tables would show it.',
                "use another column.",
            )
