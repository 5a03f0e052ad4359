"""How large a study's networks and outcomes are: counted after reading them, or judged from a draft."""

from dataclasses import dataclass

import polars as pl

from sessions.sections import StudyFile
from sessions.setup.column_roles import same_persons
from sessions.setup.draft import Draft, Holds, Input, Role
from sessions.tables import Tables

TIES_PER_RECORD = 0.6
"""Most files list a tie from both of its ends, and some under several relations."""
FEWEST_RECORDS_EACH = 10


@dataclass(frozen=True)
class NetworkSize:
    persons: int
    records: int
    ties: int


@dataclass(frozen=True)
class OutcomeSize:
    respondents: int
    classes: int
    """0 for a number."""
    covariates: int
    """A category counts once: its columns of noughts and ones cost together about what one number does."""


@dataclass(frozen=True)
class Sizes:
    networks: dict[str, NetworkSize]
    outcomes: dict[str, OutcomeSize]
    persons: int
    """In the largest table of persons or network."""
    regions: int
    counted: bool


def counted_sizes(study: StudyFile, tables: Tables) -> Sizes:
    """Return the sizes of a study whose stage "network" has run."""
    networks = {
        row["network"]: NetworkSize(row["persons"] - row["isolated"], row["records"], row["ties"])
        for row in tables.rows("networks")
    }
    outcomes = {
        name: OutcomeSize(
            tables.about("outcomes", outcome=name)["persons"].item(),
            tables.about("classes", outcome=name).height,
            len(outcome.covariates),
        )
        for name, outcome in study.outcomes.items()
    }
    persons = max((row["persons"] for row in tables.rows("networks")), default=0)
    return Sizes(networks, outcomes, persons, tables.about("regions").height, counted=True)


def judged_sizes(draft: Draft) -> Sizes:
    """Return sizes from the openings of the files alone."""
    networks = {name: _network(draft, files) for name, files in draft.networks(Holds.TIES).items()}
    outcomes = {}
    if question := draft.question:
        column = question.column
        rows = next(file.sample.rows for file in draft.inputs if column in file.sample.columns.values())
        classes = 0 if question.is_number else len(column.classes)
        outcomes[column.name] = OutcomeSize(round(rows * column.filled), classes, len(question.covariates))
    tables = draft.holding(Holds.PERSONS, Holds.OWN_PERSONS)
    persons = max([0, *(file.sample.rows for file in tables), *(size.persons for size in networks.values())])
    regions = [file.sample.rows for file in draft.holding(Holds.REGIONS)]
    return Sizes(networks, outcomes, persons, max(regions, default=0), counted=False)


def _network(draft: Draft, files: list[Input]) -> NetworkSize:
    ends = [file.key(role)[-1] for file in files for role in (Role.SOURCE, Role.TARGET)]
    records = sum(file.sample.rows for file in files)
    persons = seen = pl.concat([end.distinct for end in ends]).n_unique()
    if not all(file.sample.whole for file in files):
        listed = [
            table.sample.rows
            for table in draft.holding(Holds.PERSONS, Holds.OWN_PERSONS)
            if any(same_persons(table.key()[-1], end) for end in ends)
        ]
        # Without a table of persons, new ones are taken to turn up ever more slowly.
        read = sum(len(end.labels) for end in ends) / 2
        persons = max(
            listed, default=min(round(seen * (records / read) ** 0.5), records // FEWEST_RECORDS_EACH)
        )
    return NetworkSize(max(seen, persons), records, round(records * TIES_PER_RECORD))
