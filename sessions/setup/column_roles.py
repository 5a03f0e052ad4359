"""The role of each column, once it is known what the file holds."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

from engine.reading.columns import FEW_LEVELS
from engine.reading.doubts import CODED
from engine.reading.files import folded
from engine.reading.keys import respelled_regions
from engine.reading.layouts import POPNET_EDGES, POPNET_KEY, POPNET_NODES
from engine.reading.ties import USUAL_RELATION_COLUMNS
from engine.regions.codes import MOST_REGIONS
from sessions.setup import names
from sessions.setup.draft import FLOWS, ROLES, Draft, Holds, Input, Role
from sessions.setup.samples import Column, Sample

SAME_FROM = 0.3
"""Two columns hold the same persons if one has this share of the other's keys."""
MOST_ATTRIBUTES = 20
MOST_RELATIONS = 100
LARGEST_MEAN_HOUSEHOLD = 8
COUNTS_FROM = 100
BY_NAME = {
    Role.NAME: names.NAME,
    Role.PARENT: names.PARENT,
    Role.POPULATION: names.POPULATION,
}
CENTROIDS = ({Role.X: names.X, Role.Y: names.Y}, {Role.LAT: names.LAT, Role.LON: names.LON})


def overlap(a: Column, b: Column) -> float:
    return a.share_in(b) if len(a.distinct) < len(b.distinct) else b.share_in(a)


def same_persons(a: Column, b: Column) -> bool:
    """The openings of two large files may share nobody, so there the spelling of the keys counts too."""
    return overlap(a, b) >= SAME_FROM or (not (a.whole and b.whole) and a.pattern == b.pattern)


def in_regions(column: Column, codes: Column) -> float:
    """Return the share of a column's distinct values that are among the region codes, however spelled."""
    if not 0 < len(column.distinct) <= 2 * MOST_REGIONS or len(codes.distinct) > MOST_REGIONS:
        return 0
    spelled = respelled_regions(column.distinct, codes.distinct)
    return float(spelled.is_in(codes.distinct.implode()).sum()) / len(spelled)


def places_in(column: Column, codes: Column) -> bool:
    """Return whether a column of persons holds these regions. Bare numbers could as well be ages."""
    telling = (column.numbers is None and not column.cells.is_labelled) or names.is_called(
        column.name, names.REGION
    )
    return telling and column.rows_per_value > 2 and in_regions(column, codes) > 0.5


def ends_of(sample: Sample) -> tuple[Column, Column] | None:
    """Return the two ends, if each row is a pair: by their names, or as two columns of the same keys."""
    sources, targets = sample.named(names.SOURCE), sample.named(names.TARGET)
    if sources and targets:
        return sources[0], targets[0]
    if sample.named("rinpersoon"):  # it may repeat, under another letter
        return None
    keys = [column for column in sample.columns.values() if column.could_be_keys and column.filled == 1]
    if not keys or any(column.is_unique and len(column.distinct) > FEW_LEVELS for column in keys[:1]):
        return None
    most = max(len(column.distinct) for column in keys)
    keys = [column for column in keys if len(column.distinct) > most / 100 and not column.is_unique]
    if any(column.is_unique for column in sample.named(names.PERSON_KEY)):
        return None
    return next(((a, b) for a, b in combinations(keys[:6], 2) if same_persons(a, b)), None)


def key_of(sample: Sample, known: Sequence[Column]) -> Column | None:
    """Return the column that tells rows apart: by its name, by the `known` keys in it, or else the first."""
    if sample.path.name in POPNET_NODES and sample.path.with_name(POPNET_EDGES).is_file():
        return next(iter(sample.named(POPNET_KEY)), None)

    def evidence(column: Column) -> tuple[bool, bool, bool]:
        named = names.is_called(column.name, f"{names.PERSON_KEY}|{names.REGION_KEY}")
        return any(same_persons(column, other) for other in known), named, column.filled == 1

    # A key by name may repeat: it may be half of a key, and otherwise the run names the rows.
    candidates = [
        column
        for column in sample.columns.values()
        if column.could_be_keys
        and (
            column.is_unique or (names.is_called(column.name, names.PERSON_KEY) and column.rows_per_value < 2)
        )
    ]
    return max(candidates, key=evidence, default=None)


def tie_keys(draft: Draft) -> list[Column]:
    return [
        file.key(end)[-1]
        for file in draft.holding(Holds.TIES)
        for end in ROLES[Holds.TIES][:2]
        if file.key(end)
    ]


def region_codes(draft: Draft) -> Column | None:
    return next((file.key()[-1] for file in draft.holding(Holds.REGIONS) if file.key()), None)


def assign(draft: Draft, file: Input, holds: Holds) -> None:
    """Say what a file holds, and guess the roles of its columns."""
    file.holds, file.roles, file.unused_because = holds, {}, ""
    if holds in (Holds.TIES, *FLOWS):
        _pairs(file)
    elif holds == Holds.LINK:
        _link(draft, file)
    elif holds in (Holds.REGIONS, Holds.STATISTICS):
        _regions(draft, file)
    elif holds in ROLES:
        _persons(draft, file)
    _add_key_letters(draft, file)


def is_directed(file: Input) -> bool:
    """Return whether some pair of regions has different counts in its two directions."""
    columns = [file.columns(role) for role in (Role.SOURCE, Role.TARGET, Role.COUNT)]
    if not all(columns):
        return False
    layer = file.columns(Role.RELATION)
    rows = pl.DataFrame(dict(zip(("a", "b", "count"), (found[0].labels for found in columns), strict=True)))
    rows = rows.with_columns(layer=layer[0].labels if layer else pl.lit(""))
    both = rows.join(rows, left_on=["layer", "a", "b"], right_on=["layer", "b", "a"])
    return bool((both["count"] != both["count_right"]).any())


def _free(file: Input, columns: Sequence[Column] | None = None) -> list[Column]:
    columns = list(file.sample.columns.values()) if columns is None else columns
    return [
        column
        for column in columns
        if column.name not in file.roles and folded(column.name) not in names.KEY_LETTERS.values()
    ]


def _give_first(file: Input, role: Role, columns: Sequence[Column]) -> None:
    if free := _free(file, columns):
        file.give(free[0].name, role)


def _pairs(file: Input) -> None:
    sample = file.sample
    for role, column in zip((Role.SOURCE, Role.TARGET), ends_of(sample) or _free(file), strict=False):
        file.give(column.name, role)
    few = [column for column in _free(file) if column.filled == 1 and len(column.distinct) <= MOST_RELATIONS]
    named = [column for column in few if names.is_called(column.name, names.RELATION)]
    worded = [
        column
        for column in few
        if column.numbers is None and not column.is_unique and "9" not in column.pattern
    ]
    coded = [column for column in few if column.cells.is_labelled or names.says(column.name, CODED)]
    usual = sample.named("|".join(USUAL_RELATION_COLUMNS))
    _give_first(file, Role.RELATION, [*usual, *named, *worded, *coded])
    if file.holds in FLOWS:
        numeric = [column for column in _free(file) if column.numbers is not None]
        _give_first(file, Role.COUNT, [*sample.named(names.COUNT), *numeric])
        if len(utilities := [column for column in numeric if names.says(column.name, "utility")]) == 1:
            _give_first(file, Role.UTILITY, utilities)


def _link(draft: Draft, file: Input) -> None:
    known = [*tie_keys(draft), *(key for other in draft.holding(Holds.PERSONS) for key in other.key()[-1:])]
    if key := key_of(file.sample, known):
        file.give(key.name, Role.KEY)
    keys = [column for column in _free(file) if column.could_be_keys]
    _give_first(file, Role.SURVEY_KEY, sorted(keys, key=lambda column: column.rows_per_value))


def _persons(draft: Draft, file: Input) -> None:
    sample, codes = file.sample, region_codes(draft)
    known = [
        *tie_keys(draft),
        *(key for link in draft.holding(Holds.LINK) for key in link.key(Role.SURVEY_KEY)),
    ]
    if key := key_of(sample, known):
        file.give(key.name, Role.KEY)
    if file.holds != Holds.SURVEY:
        placed = [column for column in _free(file) if codes and places_in(column, codes)]
        named = sorted(sample.named(names.REGION), key=lambda column: -len(column.distinct))
        _give_first(file, Role.REGION, [*placed, *(column for column in named if column.rows_per_value > 2)])
    small_groups = [column for column in _free(file) if column.rows_per_value <= LARGEST_MEAN_HOUSEHOLD]
    named = [column for column in small_groups if names.is_called(column.name, names.HOUSEHOLD)]
    _give_first(file, Role.HOUSEHOLD, [*named, *filter(_is_like_households, small_groups)])
    variables = [column for column in _free(file) if column.is_variable]
    variables.sort(key=lambda column: not names.says(column.name, names.DEMOGRAPHIC))
    for column in variables[: None if file.holds == Holds.SURVEY else MOST_ATTRIBUTES]:
        file.give(column.name, Role.CODES if column.looks_coded else Role.ATTRIBUTE)


def _is_like_households(column: Column) -> bool:
    """Many small groups, under codes or under numbers that stand together; incomes repeat too, but apart."""
    if not column.could_be_keys or column.rows_per_value < 1.2 or len(column.distinct) <= FEW_LEVELS:
        return False
    if column.numbers is None:
        return "999" in column.pattern and "-99" not in column.pattern  # not a date
    return len(column.labels.drop_nulls().rle()) == len(column.distinct)


def _regions(draft: Draft, file: Input) -> None:
    sample = file.sample
    known = [other.key(Role.SOURCE)[-1] for other in draft.holding(*FLOWS) if other.key(Role.SOURCE)]
    if key := key_of(sample, [*known, *filter(None, [region_codes(draft)])]):
        file.give(key.name, Role.KEY)
    pairs = [pair for pair in CENTROIDS if all(map(sample.named, pair.values()))]
    for role, pattern in (BY_NAME | (pairs[0] if pairs else {})).items():
        _give_first(file, role, sample.named(pattern))
    if file.holds == Holds.REGIONS:
        worded = [column for column in _free(file) if column.numbers is None and column.filled == 1]
        _give_first(file, Role.NAME, [] if file.columns(Role.NAME) else [c for c in worded if c.is_unique])
        parents = [column for column in worded if len(column.distinct) > 1 and column.rows_per_value > 2]
        _give_first(file, Role.PARENT, [] if file.columns(Role.PARENT) else parents)
    coordinates = "|".join(pattern for pair in pairs for pattern in pair.values())
    for column in _free(file):
        values = column.numbers
        if values is None or not column.is_variable or names.is_called(column.name, coordinates):
            continue
        # A count, such as of votes, would only tell how large the region is.
        if (values % 1 > 0).any() or (values < COUNTS_FROM).all():
            file.give(column.name, Role.VARIABLE)


def _add_key_letters(draft: Draft, file: Input) -> None:
    """Add the letter to a key of Statistics Netherlands, unless a file has the number alone.

    With its ties among the files, that does not matter: their layout gives such a file the usual letter.
    """
    headers = [set(map(folded, other.sample.columns)) for other in draft.inputs]
    has_ties = any(names.KEY_LETTERS.keys() <= header for header in headers)
    for number, letter in names.KEY_LETTERS.items():
        if has_ties or all("rinpersoons" in header for header in headers if "rinpersoon" in header):
            for column, beside in zip(file.sample.named(number), file.sample.named(letter), strict=False):
                if column.name in file.roles:
                    file.give(beside.name, file.roles[column.name])
