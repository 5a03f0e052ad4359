"""How large the networks and outcomes of a draft seem to be."""

import polars as pl

from sessions.setup.column_roles import same_persons
from sessions.setup.draft import Draft, Holds, Input, Role
from sessions.setup.sizes import FEWEST_RECORDS_EACH, TIES_PER_RECORD, NetworkSize, OutcomeSize, Sizes


def sizes_of_draft(draft: Draft) -> Sizes:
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
    return Sizes(networks, outcomes, persons, max(regions, default=0))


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
