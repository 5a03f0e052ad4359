"""The tables of persons and of respondents. Each column is stored apart, so that an edit reruns little."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from engine.errors import InputError, choose_from
from engine.reading.columns import labels_of
from engine.reading.doubts import SENTINEL
from engine.reading.files import Form, folded
from engine.reading.linking import LinkFile
from engine.reading.persons import Persons, PersonTable, Recipe, Source
from sessions import input_sections, sections
from sessions.digests import digest_of
from sessions.sections import StudyFile
from sessions.stages.reading_report import READING_TABLES, report_reading
from sessions.steps import Job, Output, Plan, Step, task

KEYS = "keys.parquet"

Settled = Mapping[str, Sequence[str]]


def variable_file(column: str) -> str:
    return f"variable-{digest_of(column)[:12]}.parquet"


def codes_file(column: str) -> str:
    return f"codes-{digest_of(column)[:12]}.parquet"


def labels_file(column: str) -> str:
    return f"labels-{digest_of(column)[:12]}.parquet"


def value_labels(table: Output, column: str) -> dict[str, str]:
    """Return the labels that the column's file gives its codes."""
    return dict(table.frame(labels_file(column)).iter_rows()) if table.has(labels_file(column)) else {}


@dataclass(frozen=True)
class Columns:
    """What to read: `variables` as numbers or categories, `codes` as labels."""

    variables: Sequence[str] = ()
    codes: Sequence[str] = ()
    quantities: Sequence[str] = ()
    """The variables that must be numbers."""

    def __add__(self, other: "Columns") -> "Columns":
        return Columns(
            sorted({*self.variables, *other.variables}),
            sorted({*self.codes, *other.codes}),
            sorted({*self.quantities, *other.quantities}),
        )

    @property
    def names(self) -> list[str]:
        return [*self.variables, *self.codes]

    @property
    def files(self) -> list[str]:
        return [
            *map(variable_file, self.variables),
            *map(codes_file, self.codes),
            *map(labels_file, self.names),
        ]


@dataclass(frozen=True)
class People:
    persons: Step | None
    survey: Step | None


@task("network", version=3, libraries=["polars"], tables=READING_TABLES)
def read_survey(
    job: Job,
    *,
    recipe: Recipe,
    columns: Columns,
    link_file: LinkFile | None,
    settled: Settled,
    file_names: Sequence[str],
) -> None:
    """Store those of the columns that the survey has, under the keys of the register."""
    table = PersonTable(recipe, columns.names)
    variables, codes = (
        [name for name in names if table.has(name)] for names in (columns.variables, columns.codes)
    )
    survey = table.read(variables, codes, quantities=columns.quantities, settled=settled, empty_keys=True)
    if link_file:
        keys, reading = link_file.person_keys(survey.keys, recipe.sources[0].path)
        survey = replace(survey, keys=keys, readings=[*survey.readings, reading])
    _store(job, survey, recipe, "in the survey", file_names)


@task("network", version=3, libraries=["polars"], tables=READING_TABLES)
def read_persons(
    job: Job,
    *,
    recipe: Recipe,
    own: Columns,
    for_outcomes: Columns,
    in_survey: Output | None,
    settled: Settled,
    file_names: Sequence[str],
) -> None:
    """Store the table's own columns, and those that outcomes need and the survey does not have."""
    columns = own + Columns(
        [name for name in for_outcomes.variables if not (in_survey and in_survey.has(variable_file(name)))],
        [name for name in for_outcomes.codes if not (in_survey and in_survey.has(codes_file(name)))],
    )
    table = PersonTable(recipe, columns.names)
    persons = table.read(
        columns.variables, columns.codes, quantities=for_outcomes.quantities, settled=settled
    )
    _store(job, persons, recipe, "in the table of persons", file_names)


def _store(job: Job, persons: Persons, recipe: Recipe, stage: str, file_names: Sequence[str]) -> None:
    job.save(KEYS, persons.keys.to_frame("key"))
    for name, column in persons.variables.items():
        job.save(variable_file(name), column.to_frame())
    for name, column in persons.codes.items():
        job.save(codes_file(name), column.to_frame())
    for name, labels in persons.labels.items():
        job.save(labels_file(name), pl.DataFrame({"code": labels.keys(), "label": labels.values()}))
    job.facts(
        counts={stage: len(persons.keys) + len(persons.dropped)}
        | ({"kept by where": len(persons.keys)} if recipe.where else {})
    )
    report_reading(job, recipe.section, file_names, persons.readings, persons.doubts)


def form_of(section: input_sections.Formed) -> Form:
    return Form(section.columns, section.sheet)


def recipe_of(table: input_sections.Table, section: str, *, is_cbs: bool = False) -> Recipe:
    joins = (
        Source(join.file, join.id or join.on or table.id, form_of(join), join.prefix, join.on)
        for join in table.join
    )
    return Recipe(
        section,
        [Source(table.file, table.id, form_of(table)), *joins],
        table.missing,
        table.levels,
        table.categorical,
        table.derive,
        table.where,
        of_regions=isinstance(table, input_sections.Regions),
        numeric=table.numeric,
        real=table.real,
        region=table.region if isinstance(table, input_sections.Persons) else None,
        is_cbs=is_cbs,
    )


def file_names_of(recipe: Recipe) -> list[str]:
    """A step's key knows files by their contents, so the names that a table shows are given apart."""
    return [source.path.name for source in recipe.sources]


def has_cbs_keys(study: StudyFile) -> bool:
    """Return whether the study's persons are those of a network of Statistics Netherlands."""
    return any(network.layout == "cbs" and network.link for network in study.tie_networks.values())


def _survey_recipe(study: StudyFile, survey: input_sections.Survey) -> tuple[Recipe, LinkFile | None]:
    link, is_cbs = survey.link, has_cbs_keys(study)
    link_file = (
        LinkFile(link.file, link.survey, link.person, form_of(link), is_cbs, link.missing) if link else None
    )
    return recipe_of(survey, "survey", is_cbs=is_cbs and not link), link_file


def columns_of(outcome: sections.Outcome) -> Columns:
    if outcome.kind == "number":
        return Columns([outcome.column, *outcome.covariates], quantities=[outcome.column])
    return Columns(outcome.covariates, [outcome.column])


def _settled(study: StudyFile) -> Settled:
    """Return the codes such as -999 that every outcome on a column names, if the column has no other use."""
    elsewhere = {name for outcome in study.outcomes.values() for name in outcome.covariates}
    elsewhere |= set(study.persons.attributes if study.persons else ())
    named: dict[str, set[str]] = {}
    for outcome in study.outcomes.values():
        codes = [*outcome.exclude, *(code for members in outcome.recode.values() for code in members)]
        # Other codes stay out of the step's key, so that a change in them reads no file again.
        suspect = {code for code in labels_of(codes) if re.match(SENTINEL, code)}
        named[outcome.column] = named.get(outcome.column, suspect) & suspect
    return {column: sorted(codes) for column, codes in named.items() if codes and column not in elsewhere}


def own_columns(persons: input_sections.Persons) -> Columns:
    return Columns(persons.attributes, [name for name in (persons.household, persons.region) if name])


def plan_persons(plan: Plan, persons: input_sections.Persons, section: str, *, is_cbs: bool) -> Step:
    """Add the reading of a table of persons that no outcome draws on."""
    recipe, own = recipe_of(persons, section, is_cbs=is_cbs), own_columns(persons)
    call = read_persons(
        recipe=recipe,
        own=own,
        for_outcomes=Columns(),
        in_survey=None,
        settled={},
        file_names=file_names_of(recipe),
    )
    return plan.add(f"read {section}", call, {})


def plan_people(plan: Plan, study: StudyFile) -> People:
    wanted = sum(map(columns_of, study.outcomes.values()), Columns())
    survey = persons = None
    if study.survey:
        recipe, link_file = _survey_recipe(study, study.survey)
        call = read_survey(
            recipe=recipe,
            columns=wanted + Columns(codes=[study.survey.household] if study.survey.household else []),
            link_file=link_file,
            settled=_settled(study),
            file_names=[*file_names_of(recipe), *([link_file.path.name] if link_file else [])],
        )
        survey = plan.add("read survey", call, {})
    if study.persons:
        recipe = recipe_of(study.persons, "persons", is_cbs=has_cbs_keys(study))
        call = read_persons(
            recipe=recipe,
            own=own_columns(study.persons),
            for_outcomes=wanted,
            in_survey=survey.output(*wanted.files) if survey and wanted.names else None,
            settled=_settled(study),
            file_names=file_names_of(recipe),
        )
        persons = plan.add("read persons", call, {})
    return People(persons, survey)


def check_people(study: StudyFile) -> None:
    """Refuse, from the headers alone, a column that is not there or must not be used so."""
    wanted = sum(map(columns_of, study.outcomes.values()), Columns()).names
    tables, households = [], [table.household for table in (study.survey, study.persons) if table]
    if survey := study.survey:
        recipe, link_file = _survey_recipe(study, survey)
        tables.append(PersonTable(recipe, wanted))
        if survey.household:
            tables[-1].require(survey.household, "survey.household")
        if link_file:
            link_file.open()
    if study.persons:
        tables.append(_checked_persons(study.persons, "persons", wanted, has_cbs_keys(study)))
    for name, network in study.tie_networks.items():
        if network.persons:
            _checked_persons(network.persons, f"networks.{name}.persons", [], network.layout == "cbs")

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
            for table, household in zip(tables, households, strict=True):
                _refuse_keys(table, household, columns, setting)
        if folded(outcome.column) in map(folded, outcome.covariates):
            raise InputError(
                f"outcomes.{name}: the outcome is among its own covariates.", "remove it from them."
            )


def _checked_persons(
    persons: input_sections.Persons, section: str, expected: Sequence[str], is_cbs: bool
) -> PersonTable:
    table = PersonTable(recipe_of(persons, section, is_cbs=is_cbs), [*own_columns(persons).names, *expected])
    for key, columns in (
        ("household", [persons.household]),
        ("region", [persons.region]),
        ("attributes", persons.attributes),
    ):
        for column in filter(None, columns):
            table.require(column, f"{section}.{key}")
    _refuse_keys(table, persons.household, persons.attributes, f"{section}.attributes")
    _refuse_keys(table, persons.household, [persons.region] if persons.region else [], f"{section}.region")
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


def _refuse_keys(table: PersonTable, household: str | None, columns: Sequence[str], setting: str) -> None:
    keys = {folded(name) for name in (*table.key_columns, household) if name}
    for column in columns:
        if folded(column) in keys:
            raise InputError(
                f'{setting}: "{column}" is a key of persons or households, and result tables would show it.',
                "use another column.",
            )
