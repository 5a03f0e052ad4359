"""Who is analysed for each outcome: the survey linked, the answers coded, and the folds drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from engine.errors import InputError
from engine.reading.answers import (
    Coding,
    answer_classes,
    attrition_of_classes,
    attrition_of_numbers,
    classes_of,
    focus_of,
    is_excluded,
    labels_meant,
    refuse_unknown_answers,
)
from engine.reading.columns import codes_meant, with_labels
from engine.reading.keys import link, rows_of
from sessions import sections
from sessions.sections import StudyFile
from sessions.stages.networks import HOUSEHOLDS, TIES, Network, find_households, household_relations
from sessions.stages.people import KEYS, Columns, People, codes_file, columns_of, value_labels, variable_file
from sessions.steps import FACTS, Call, Job, Output, Plan, Step, task

if TYPE_CHECKING:
    from engine.arrays import Ints
    from engine.prediction.target import Target

TARGET, SPLITS, GROUPS = "target.parquet", "folds.npy", "groups.npy"
COVARIATES, REGION, ROWS = "covariates.parquet", "region.parquet", "rows.npy"

# Working columns, under names that no file can have.
_KEY, _ANSWER, _HOUSEHOLD, _REGION = "\0key", "\0answer", "\0household", "\0region"


@dataclass(frozen=True)
class Question:
    column: str
    is_number: bool
    coding: Coding
    focus: str | None
    covariates: Sequence[str]
    household: str | None
    register_households: bool
    """Whether that column is in the table of persons, not in the survey."""
    region: str | None
    hold_out: str
    folds: int
    inner_folds: int


@dataclass(frozen=True)
class Outcome:
    name: str
    written: sections.Outcome
    respondents: Step
    has_region: bool
    links: dict[str, Step] = field(default_factory=dict)
    """By network: the step that finds the respondents in it."""

    def links_to(self, network: Network) -> bool:
        """A network counts as linked until its step has found nobody."""
        step = self.links.get(network.name)
        return step is not None and (not step.result or bool(step.output(FACTS).facts()["with_ties"]))


@task(
    "network",
    version=3,
    libraries=["polars", "numpy"],
    tables=["linkage", "outcomes", "classes", "answers", "attrition", "covariates"],
)
def prepare_outcome(
    job: Job, *, question: Question, survey: Output | None, persons: Output | None, in_ties: Output | None
) -> None:
    """Store the respondents' rows in the order of their keys, so that no file's order matters."""
    import numpy as np

    from engine.prediction.folds import make_folds

    section = question.coding.section
    rows, counts, answers, labels = _linked(question, survey, persons, in_ties)
    question = _as_labelled(question, labels)
    refuse_unknown_answers(answers, question.coding)
    if question.coding.exclude:
        rows = rows.filter(~is_excluded(rows[_ANSWER], question.coding))
        counts["not excluded"] = rows.height
    if question.coding.missing_as is None:
        rows = rows.drop_nulls(_ANSWER)
        counts["with an outcome"] = rows.height
    if question.hold_out == "region":
        rows = rows.drop_nulls(_REGION)
        counts["with a region"] = rows.height
    if rows.is_empty():
        raise InputError(f"{section}: no linked person has an outcome.", "check its column, and exclude.")

    values, focus = rows[_ANSWER].alias(question.column), None
    if not question.is_number:
        values = classes_of(values, question.coding)
        focus = focus_of(values, question.focus, section)
        classes = values.alias("class").value_counts(name="persons").sort("class").cast({"class": pl.String})
        coded = answer_classes(answers, rows[_ANSWER], classes["class"].to_list(), question.coding)
        job.table("classes", classes)
        job.table("answers", coded)
        job.table("attrition", attrition_of_classes(coded, classes["class"].to_list()))
    elif values.dtype == pl.Float64:
        job.table(
            "attrition", attrition_of_numbers(answers.filter(~is_excluded(answers, question.coding)), values)
        )
    else:
        raise InputError(
            f'{section}: kind is "number", but column "{question.column}" holds text or declared categories.',
            'remove kind, or declare the text that means no answer under "missing".',
        )
    groups = _groups(rows)
    whole = _regions(rows, groups) if question.hold_out == "region" else groups
    try:
        folds = make_folds(target_of(values), whole, question.folds, question.inner_folds, question.hold_out)
    except InputError as error:
        raise InputError(f"{section}: {error.problem}", error.fix) from None

    job.save(KEYS, rows.select(key=_KEY))
    job.save(TARGET, values.to_frame("outcome"))
    if question.covariates:
        covariates = pl.DataFrame([rows[name] for name in question.covariates])
        job.table(
            "covariates", pl.DataFrame(map(_described, covariates), schema_overrides={"levels": pl.Int64})
        )
        job.save(COVARIATES, covariates.with_columns(pl.col(pl.Enum).cast(pl.String)))
    if _REGION in rows.columns:
        job.save(REGION, rows.select(pl.col(_REGION).cast(pl.String).alias(question.region or "")))
    np.save(job.folder / SPLITS, np.vstack([folds.outer, folds.inner]))
    np.save(job.folder / GROUPS, groups)
    job.facts(focus=focus)
    job.table("linkage", pl.DataFrame({"stage": counts.keys(), "persons": counts.values()}))
    homes = rows.get_column(_HOUSEHOLD, default=pl.repeat(None, rows.height, eager=True))
    summary = {
        "column": question.column,
        "kind": "number" if question.is_number else "class",
        "focus": pl.Series([focus], dtype=pl.String),
        "persons": rows.height,
        "households": homes.drop_nulls().n_unique(),
        "without_household": homes.null_count(),
        "region": pl.Series([question.region], dtype=pl.String),
        "hold_out": question.hold_out,
    }
    job.table("outcomes", pl.DataFrame(summary))


def _as_labelled(question: Question, labels: Mapping[str, str]) -> Question:
    """A study names an answer by its code or its value label. Classes show the label; numbers do not."""
    coding, focus = question.coding, question.focus
    if question.is_number:
        return replace(question, coding=replace(coding, exclude=codes_meant(coding.exclude, labels)))
    if focus is not None and focus not in (*coding.recode, coding.missing_as):
        (focus,) = labels_meant([focus], labels)
    return replace(question, coding=coding.in_labels(labels), focus=focus)


def _described(covariate: pl.Series) -> dict[str, object]:
    is_number = covariate.dtype.is_numeric()
    return {
        "covariate": covariate.name,
        "kind": "number" if is_number else "category",
        "levels": None if is_number else covariate.drop_nulls().n_unique(),
        "persons": covariate.count(),
        "missing": covariate.null_count(),
    }


def target_of(values: pl.Series, metric: str | None = None) -> "Target":
    """Return numbers or an Enum of classes as a target, by default with the usual metric of its kind."""
    from engine.prediction.target import Target

    if isinstance(values.dtype, pl.Enum):
        codes = values.to_physical().cast(pl.Int64).to_numpy()
        return Target(codes, tuple(values.dtype.categories), metric or "macro_auc")
    return Target(values.to_numpy(), (), "r2")


def _linked(
    question: Question, survey: Output | None, persons: Output | None, in_ties: Output | None
) -> tuple[pl.DataFrame, dict[str, int], pl.Series, Mapping[str, str]]:
    """Return the linked rows, the count after each join, everybody's answers, and their value labels."""
    first = survey or persons
    assert first is not None
    keys = first.frame(KEYS)["key"]
    places = {first: pl.int_range(len(keys), eager=True)}
    kept = keys.is_not_null()
    counts: dict[str, int] = first.facts()["counts"]
    if keys.has_nulls():
        counts["with a person key"] = keys.count()
    if survey and (register := persons or in_ties):
        where = "the table of persons" if persons else "the ties"
        places[register] = link(keys, register.frame(KEYS)["key"], f"The survey and {where}")
        kept = places[register].is_not_null()
        counts[f"found in {where}"] = places[register].count()

    def table_with(file: str, tables: Sequence[Output | None] = (survey, persons)) -> Output:
        return next(table for table in tables if table and table.has(file))

    def column(file: str, tables: Sequence[Output | None] = (survey, persons)) -> pl.Series:
        table = table_with(file, tables)
        return table.frame(file).to_series().gather(places[table])

    file = (variable_file if question.is_number else codes_file)(question.column)
    answers, labels = column(file), value_labels(table_with(file), question.column)
    if not question.is_number:
        answers = with_labels(answers, labels)
    columns = {_KEY: keys, _ANSWER: answers} | {
        name: column(variable_file(name)) for name in question.covariates
    }
    if question.household:
        columns[_HOUSEHOLD] = column(
            codes_file(question.household), [persons if question.register_households else survey]
        )
    elif in_ties and in_ties.has(HOUSEHOLDS):
        households = in_ties.frame(HOUSEHOLDS)
        columns[_HOUSEHOLD] = households["household"].gather(rows_of(keys, households["key"]))
    if question.region:
        columns[_REGION] = column(codes_file(question.region), [persons])
    return pl.DataFrame(columns).filter(kept).sort(_KEY), counts, answers, labels


def _groups(rows: pl.DataFrame) -> "Ints":
    """Number the households by their first member; a person without one is a household alone."""
    place = pl.int_range(pl.len())
    first = place
    if _HOUSEHOLD in rows.columns:
        first = (
            pl.when(pl.col(_HOUSEHOLD).is_null())
            .then(place)
            .otherwise(pl.col("\0place").min().over(_HOUSEHOLD))
        )
    numbered = rows.with_columns(place.alias("\0place")).select(first.rank("dense").cast(pl.Int64) - 1)
    return numbered.to_series().to_numpy()


def _regions(rows: pl.DataFrame, households: "Ints") -> "Ints":
    """Number the regions. A household stays whole, in the region of its first member."""
    homes = pl.DataFrame({"region": rows[_REGION].cast(pl.String), "household": households})
    return (
        homes.select(pl.first("region").over("household").rank("dense").cast(pl.Int64)).to_series().to_numpy()
    )


@task("network", version=1, tables=["coverage"], decides=True)
def find_respondents(job: Job, *, respondents: Output, ties: Output, between: str, optional: bool) -> None:
    import numpy as np

    keys = respondents.frame(KEYS)["key"]
    rows = link(keys, ties.frame(KEYS)["key"], between, may_match_nobody=optional).fill_null(-1).to_numpy()
    indptr = np.load(ties.path("indptr.npy"), mmap_mode="r")
    with_ties = int(np.count_nonzero((rows >= 0) & (indptr[rows + 1] > indptr[rows])))
    np.save(job.folder / ROWS, rows)
    job.facts(with_ties=with_ties)
    job.table("coverage", pl.DataFrame({"persons": [len(keys)], "with_ties": [with_ties]}))


def _call(study: StudyFile, name: str, people: People, in_ties: Step | None) -> Call:
    written, persons = study.outcomes[name], study.persons
    question = Question(
        written.column,
        written.kind == "number",
        Coding(f"outcomes.{name}", written.exclude, written.recode, written.missing_as, written.min_class),
        written.focus,
        written.covariates,
        _household_column(study),
        bool(persons and persons.household),
        persons.region if persons else None,
        study.holds_out(written),
        study.prediction.folds,
        study.design.inner_folds,
    )
    codes = [column for column in (question.household, question.region) if column]
    files = (KEYS, FACTS, *(columns_of(written) + Columns(codes=codes)).files)
    return prepare_outcome(
        question=question,
        survey=people.survey.output(*files) if people.survey else None,
        persons=people.persons.output(*files) if people.persons else None,
        in_ties=in_ties.output(KEYS, HOUSEHOLDS) if in_ties else None,
    )


def _household_column(study: StudyFile) -> str | None:
    """The register's households come first: they are the ones that the ties reflect."""
    return next(
        (table.household for table in (study.persons, study.survey) if table and table.household), None
    )


def _needs_ties(study: StudyFile) -> bool:
    return any(network.link for network in study.tie_networks.values()) and not (
        study.persons and _household_column(study)
    )


def plan_early_outcomes(plan: Plan, study: StudyFile, people: People) -> None:
    """Prepare each outcome before the import; if that needs the ties, rehearse it, to refuse slips early."""
    for name in study.outcomes:
        if _needs_ties(study):
            plan.add(f"check {name}", _call(study, name, people, None))
        else:
            plan.add(f"prepare {name}", _call(study, name, people, None), {"outcome": name})


def plan_outcomes(plan: Plan, study: StudyFile, people: People, networks: Sequence[Network]) -> list[Outcome]:
    in_ties, linkable = None, [network for network in networks if network.written.link]
    if study.outcomes and _needs_ties(study):
        ties = [network.imported.output(*TIES, KEYS) for network in linkable]
        relations = [household_relations(network.written) for network in linkable]
        in_ties = plan.add("find households", find_households(networks=ties, relations=relations))
    outcomes = []
    for name, written in study.outcomes.items():
        respondents = plan.add(f"prepare {name}", _call(study, name, people, in_ties), {"outcome": name})
        outcome = Outcome(name, written, respondents, bool(study.persons and study.persons.region))
        for network in linkable:
            call = find_respondents(
                respondents=respondents.output(KEYS),
                ties=network.imported.output(KEYS, "indptr.npy"),
                between=f'The respondents of "{name}" and the ties of "{network.name}"',
                optional=network.written.persons is not None and len(linkable) > 1,
            )
            labels = {"outcome": name, "network": network.name}
            outcome.links[network.name] = plan.add(f"link {name} to {network.name}", call, labels)
        outcomes.append(outcome)
    return outcomes
