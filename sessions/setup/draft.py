"""A study in the making: the role of each file and of each of its columns."""

from dataclasses import dataclass, field
from enum import StrEnum

from engine.reading.files import folded
from engine.reading.layouts import CBS_SOURCE, CBS_TARGET
from sessions.setup.samples import Column, Sample


class Holds(StrEnum):
    """What a file holds. Of several tables of persons or survey files, the largest gives the rows."""

    TIES = "ties"
    PERSONS = "persons"
    SURVEY = "survey"
    LINK = "link file"
    OWN_PERSONS = "own persons"
    REGIONS = "regions"
    STATISTICS = "region statistics"
    MERGES = "region merges"
    SHAPES = "shapes"
    FLOWS = "flows"
    DIRECTED_FLOWS = "directed flows"
    UNUSED = "not used"


class Role(StrEnum):
    KEY = "key"
    SOURCE = "source"
    TARGET = "target"
    RELATION = "relation"
    HOUSEHOLD = "household"
    REGION = "region"
    ATTRIBUTE = "attribute"
    CODES = "coded attribute"
    SURVEY_KEY = "survey key"
    NAME = "name"
    PARENT = "parent"
    POPULATION = "population"
    X = "x"
    Y = "y"
    LAT = "lat"
    LON = "lon"
    VARIABLE = "variable"
    OUTCOME = "regional outcome"
    COUNT = "count"
    UTILITY = "utility"
    IGNORE = "ignore"


FLOWS = (Holds.FLOWS, Holds.DIRECTED_FLOWS)
IN_A_NETWORK = (Holds.TIES, Holds.OWN_PERSONS, *FLOWS)
ATTRIBUTES = (Role.ATTRIBUTE, Role.CODES)
GEOGRAPHY = (Role.NAME, Role.PARENT, Role.X, Role.Y, Role.LAT, Role.LON)
_OF_PERSONS = (Role.KEY, Role.HOUSEHOLD, Role.REGION, *ATTRIBUTES)
_OF_REGIONS = (Role.KEY, *GEOGRAPHY, Role.POPULATION, Role.VARIABLE, Role.OUTCOME)
_OF_FLOWS = (Role.SOURCE, Role.TARGET, Role.COUNT, Role.RELATION, Role.UTILITY)
ROLES = {
    Holds.TIES: (Role.SOURCE, Role.TARGET, Role.RELATION),
    Holds.PERSONS: _OF_PERSONS,
    Holds.OWN_PERSONS: _OF_PERSONS,
    Holds.SURVEY: (Role.KEY, Role.HOUSEHOLD, *ATTRIBUTES),
    Holds.LINK: (Role.KEY, Role.SURVEY_KEY),
    Holds.REGIONS: _OF_REGIONS,
    Holds.STATISTICS: _OF_REGIONS,
    Holds.FLOWS: _OF_FLOWS,
    Holds.DIRECTED_FLOWS: _OF_FLOWS,
}
"""The roles that a file's columns can have, besides being ignored."""
NEEDED = (Role.KEY, Role.SURVEY_KEY, Role.SOURCE, Role.TARGET, Role.COUNT)
SHARED = (Role.KEY, Role.SURVEY_KEY, Role.SOURCE, Role.TARGET, *ATTRIBUTES, Role.VARIABLE, Role.IGNORE)
"""The roles that several columns of one file can have; a key may be made of several."""


@dataclass(eq=False)
class Input:
    sample: Sample
    holds: Holds = Holds.UNUSED
    roles: dict[str, Role] = field(default_factory=dict)
    """By column. One that is not here is ignored."""
    network: str = ""
    unused_because: str = ""

    def columns(self, *roles: Role) -> list[Column]:
        return [column for name, column in self.sample.columns.items() if self.roles.get(name) in roles]

    def key(self, role: Role = Role.KEY) -> list[Column]:
        """Return a key's columns in an order that is the same in every file: the most telling one last."""
        return sorted(self.columns(role), key=lambda column: len(column.distinct))

    def give(self, name: str, role: Role) -> None:
        """Give a column a role, which another loses if only one can have it."""
        if role not in SHARED:
            self.roles = {other: held for other, held in self.roles.items() if held != role}
        self.roles[name] = role

    @property
    def is_cbs(self) -> bool:
        """Whether it holds ties with the keys of Statistics Netherlands."""
        ends = [folded(column.name) for role in (Role.SOURCE, Role.TARGET) for column in self.key(role)[-1:]]
        return self.holds == Holds.TIES and ends == [folded(CBS_SOURCE[-1]), folded(CBS_TARGET[-1])]

    def lacks(self) -> list[Role]:
        return [role for role in ROLES.get(self.holds, ()) if role in NEEDED and not self.columns(role)]


@dataclass
class Question:
    """The outcome, and what it is predicted from besides the network."""

    column: Column
    is_number: bool
    focus: str | None
    covariates: list[str]


@dataclass
class Draft:
    inputs: list[Input]
    question: Question | None = None
    preset: str = "quick"

    def holding(self, *kinds: Holds) -> list[Input]:
        return [file for file in self.inputs if file.holds in kinds]

    def table(self, *kinds: Holds, network: str | None = None) -> list[Input]:
        """Return the files that are joined into one table, first the one that gives the rows."""
        files = [file for file in self.holding(*kinds) if network in (None, file.network)]
        return sorted(
            files,
            key=lambda file: (kinds.index(file.holds), not file.columns(Role.HOUSEHOLD), -file.sample.rows),
        )

    def networks(self, *kinds: Holds) -> dict[str, list[Input]]:
        found: dict[str, list[Input]] = {}
        for file in self.holding(*kinds):
            found.setdefault(file.network, []).append(file)
        return found


def columns_in(table: list[Input], *roles: Role) -> list[Column]:
    """Return a table's columns with these roles. Of two with one name, a join keeps the first."""
    first: dict[str, tuple[Column, Role]] = {}
    for file in table:
        for name, column in file.sample.columns.items():
            first.setdefault(folded(name), (column, file.roles.get(name, Role.IGNORE)))
    return [column for column, role in first.values() if role in roles]
