"""Every count of persons in a study, decided together: each is a total or a part of others."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from engine.disclosure.decision import SUMS, as_cells
from engine.disclosure.primary import NO_SPREAD, SECONDARY, broken, failed_check, too_common, too_few
from engine.disclosure.tally import marks_of, tally_everyone, tally_persons
from engine.disclosure.variables import LEVEL, VALUES, tally_associations, tally_variable
from engine.explanation.differences import FEW_VALUES
from engine.network.store import degree_bins, open_network
from engine.reading.keys import rows_of
from sessions.exports.desk import TALLY, Desk, given, with_reruns
from sessions.exports.sheet import Sheet, following, named
from sessions.stages.attributes import Attributes
from sessions.stages.networks import TIES
from sessions.stages.people import KEYS
from sessions.stages.respondents import COVARIATES, SPLITS, TARGET
from sessions.steps import Job, Output, task

NETWORK, ATTRIBUTES, RESPONDENTS = "network", "attributes", "respondents"
"""The scopes of cells. The `owner` is the network of the first, and the outcome of the others."""
EVERYONE, WITH_TIES, DEGREE, NUMBER = "everyone", "with ties", "degree", "number"
"""Further roles. A `number` is a count of whom it is not stored who they are."""
ASSOCIATIONS = "associations.parquet"
SOLVED_BY_MOMENTS = 3
"""A number's count, mean and sd give away how many have each value, if it has at most so many."""
ABOUT = {"scope": str, "owner": str, "role": str, "variable": str, "level": str, "lowest": int, "sum": float}
ABOUT |= {"is_number": bool, "distinct": int, "known": int, "others": int}
NUMBERS = {
    "coverage": pl.col("with_ties"),
    "embedding_coverage": pl.col("with_vector"),
    "stability_dimensions": pl.col("persons"),
    "linkage": pl.col("persons").reverse(),
    "networks": pl.col("persons") - pl.col("unlisted"),
    "embeddings": pl.col("persons"),
    "region_networks": pl.col("persons"),
    "outcomes": pl.concat([pl.col("persons") - pl.col("without_household"), pl.col("households")]),
}
"""Of two that differ by too few, the later is hidden."""


def answer_name(outcome: str) -> str:
    return f"{outcome} (outcome)"


@task("network", version=1)
def count_network(job: Job, *, ties: Output, persons: Output | None) -> None:
    network, keys = open_network(ties.folder), ties.frame(KEYS)["key"]
    if persons:
        listed = persons.frame(KEYS)["key"]
        keys = pl.concat([keys, listed.filter(rows_of(listed, keys).is_null())])
    marks, lowest = marks_of(keys), degree_bins(network, len(keys))["lowest"]
    degrees = np.pad(np.diff(network.indptr), (0, len(keys) - network.persons))
    bins = np.searchsorted(lowest, degrees, side="right") - 1
    parts = {
        EVERYONE: tally_everyone(marks),
        WITH_TIES: tally_everyone(marks[degrees > 0]),
        DEGREE: tally_persons(marks, bins, len(lowest)).with_columns(lowest),
    }
    job.save(
        TALLY,
        pl.concat([rows.with_columns(role=pl.lit(role)) for role, rows in parts.items()], how="diagonal"),
    )


@task("network", version=1)
def count_attributes(job: Job, *, attributes: Attributes) -> None:
    marks = marks_of(attributes.persons.frame(KEYS)["key"])
    variables = (tally_variable(marks, attributes.column(name)) for name in attributes.names)
    everyone = tally_everyone(marks).with_columns(role=pl.lit(EVERYONE))
    job.save(TALLY, pl.concat([everyone, *variables], how="diagonal"))


@task("network", version=1)
def count_respondents(job: Job, *, name: str, respondents: Output, others: Mapping[str, Output]) -> None:
    keys, answers = respondents.frame(KEYS)["key"], respondents.frame(TARGET).to_series()
    covariates = respondents.frame(COVARIATES) if respondents.has(COVARIATES) else pl.DataFrame()
    marks, table = marks_of(keys), pl.DataFrame([answers.alias(answer_name(name)), *covariates])
    everyone = tally_everyone(marks).with_columns(role=pl.lit(EVERYONE))
    job.save(
        TALLY, pl.concat([everyone, *(tally_variable(marks, column) for column in table)], how="diagonal")
    )
    further = [
        of.frame(TARGET).to_series().gather(rows_of(keys, of.frame(KEYS)["key"])).alias(answer_name(other))
        for other, of in others.items()
    ]
    job.save(ASSOCIATIONS, tally_associations(marks, table.hstack(further)))
    folds = np.load(respondents.path(SPLITS))[0]
    classes = np.zeros_like(folds) if answers.dtype.is_numeric() else answers.rank("dense").to_numpy() - 1
    tested = np.zeros((folds.max() + 1, classes.max() + 1), np.int64)
    np.add.at(tested, (folds, classes), 1)
    job.facts(
        folds=len(tested),
        fewest_in_fold=int(tested.min()),
        fewest_in_class=int(tested.sum(axis=0).min()),
        fewest_trained_on=int(len(folds) - tested.sum(axis=1).max()),
    )


def counted_respondents(desk: Desk) -> dict[str, Output]:
    found = {}
    for step in desk.steps("sample_levels", finished=False):
        name, respondents = given(step)["name"], given(step)["respondents"].step
        call = count_respondents(
            name=name,
            respondents=respondents.output(KEYS, TARGET, COVARIATES, SPLITS),
            others=given(step)["others"],
        )
        found[name] = desk.count(f"the respondents of {name}", call)
    return found


def _tallies(desk: Desk) -> Iterator[pl.DataFrame]:
    def owned(scope: str, owner: object, counted: Output) -> pl.DataFrame:
        return counted.frame(TALLY).with_columns(scope=pl.lit(scope), owner=pl.lit(owner))

    for step in desk.steps("strength"):
        call = count_attributes(attributes=given(step)["attributes"])
        yield owned(ATTRIBUTES, step.labels["outcome"], desk.count("the attributes", call))
    for step in desk.steps("networks", finished=False):
        call = count_network(
            ties=given(step)["ties"].step.output(*TIES, KEYS), persons=given(step)["persons"]
        )
        yield owned(NETWORK, name := step.labels["network"], desk.count(f"the degrees of {name}", call))
    for name, counted in desk.once(counted_respondents).items():
        yield owned(RESPONDENTS, name, counted)


def _numbers(desk: Desk) -> Iterator[pl.DataFrame]:
    for table, numbers in NUMBERS.items():
        if (rows := desk.tables.about(table)).height:
            if table == "region_networks":
                rows = rows.filter(pl.col("network").is_in(list(desk.study.tie_networks)))
            rows = rows.select(persons=numbers.cast(pl.Int64)).drop_nulls()
            yield rows.with_columns(role=pl.lit(NUMBER))


def tallies(desk: Desk) -> pl.DataFrame:
    return as_cells(pl.Schema(ABOUT).to_frame(), *_tallies(desk))


def person_cells(desk: Desk) -> pl.DataFrame:
    """The population comes before the respondents, so it is their counts that give way."""
    role, persons, rules = pl.col("role"), pl.col("persons"), desk.rules
    cells = desk.once(tallies).filter(role != VALUES).sort(role == WITH_TIES, maintain_order=True)
    is_part, is_value = role.is_in([LEVEL, DEGREE]), pl.col("is_number") & pl.col("level").is_not_null()
    has_levels = ~pl.col("is_number") | ((pl.col("scope") == ATTRIBUTES) & (pl.col("distinct") <= FEW_VALUES))
    everyone = persons.filter(role == EVERYONE).first().over("scope", "owner")
    group = pl.when(is_value & ~has_levels).then("known").otherwise(everyone)
    rest_is_few = (group - persons).is_between(1, rules.min_persons - 1)
    whole = named("scope", "owner")
    cells = cells.with_columns(
        key=pl.when(role == EVERYONE)
        .then(whole)
        .otherwise(named(whole, "role", "variable", "level", "lowest")),
        statistic=pl.when(is_part).then(pl.lit("persons at a level")).otherwise(pl.lit("persons")),
        rule=pl.when(is_part).then(
            pl.coalesce(
                too_few(persons, rules), too_common(persons, group, rules), broken(SECONDARY, rest_is_few)
            )
        ),
        is_all=persons == everyone,
    ).filter((~is_value | has_levels | (pl.col("distinct") <= SOLVED_BY_MOMENTS)).fill_null(True))
    parts = cells.filter(is_part, has_levels.fill_null(True), ~pl.col("is_all"))
    tied_or_not = cells.filter((role == WITH_TIES) | (pl.col("lowest") == 0))
    sums = [
        rows.select(sum=named(whole, by), whole=whole, part="key")
        for rows, by in ((parts, named("role", "variable")), (tied_or_not, pl.lit(WITH_TIES)))
    ]
    numbers = (
        as_cells(*_numbers(desk))
        .unique("persons", maintain_order=True)
        .with_columns(statistic=pl.lit("persons"))
    )
    return _without_isolated(desk.decide(as_cells(cells, numbers), pl.concat([SUMS.to_frame(), *sums])))


def _without_isolated(cells: pl.DataFrame) -> pl.DataFrame:
    """If all persons without a tie are respondents, the respondents with one tell how many they are."""
    isolated = cells.filter(pl.col("persons") > 0, role=DEGREE, lowest=0).drop_nulls("rule")["persons"]
    respondents = cells.filter(scope=RESPONDENTS, role=EVERYONE)["persons"]
    tells = pl.col("persons").is_in([asked - untied for asked in respondents for untied in isolated])
    return cells.with_columns(rule=pl.coalesce("rule", broken(SECONDARY, tells & (pl.col("role") == NUMBER))))


def counts(desk: Desk, scope: str, role: str) -> pl.DataFrame:
    """Return decided cells, with their owner as `network` or as `outcome`."""
    cells = desk.once(person_cells).filter(scope=scope, role=role)
    cells = cells.rename({"owner": "network" if scope == NETWORK else "outcome"})
    return with_reruns(cells) if scope == RESPONDENTS else cells


def hide_number(desk: Desk, sheet: Sheet, column: str, number: pl.Expr | None = None) -> Sheet:
    """Hide a column as the count is hidden that it holds, or that follows from it."""
    number = pl.col(column) if number is None else number
    cells = desk.once(person_cells).filter(role=NUMBER)
    return sheet.hide(column, cells, where=number.is_not_null(), persons=number)


def hide_respondents(desk: Desk, sheet: Sheet, columns: str = "persons") -> Sheet:
    return sheet.hide(columns, counts(desk, RESPONDENTS, EVERYONE), "outcome")


def column_of(desk: Desk, variable: str) -> pl.Expr:
    """An outcome is compared with other versions of its column, whatever they are called."""
    columns = {answer_name(name): outcome.column for name, outcome in desk.study.outcomes.items()}
    return pl.col(variable).replace(columns)


def number_cells(desk: Desk) -> pl.DataFrame:
    """Return a cell for each numeric variable: its mean among respondents, or an attribute's correlation."""
    levels = desk.once(person_cells).filter(role=LEVEL, is_number=True).drop_nulls("level")
    of_attribute = pl.col("scope") == ATTRIBUTES
    cells = desk.once(tallies).filter(role=VALUES).with_columns(total=pl.when(~of_attribute).then("total"))
    nearly_constant = broken(NO_SPREAD, pl.col("others") < desk.rules.min_persons)
    cells = cells.with_columns(
        statistic=named("scope", column_of(desk, "variable")),
        rule=pl.coalesce(failed_check(desk.rules), nearly_constant),
    )
    cells = following(cells, levels, "scope", "owner", "variable")
    # The mean of an attribute over the same persons is one more sum over its hidden levels.
    cells = following(cells, levels.filter(of_attribute), "variable", "known")
    return desk.decide(cells).rename({"owner": "outcome"})
