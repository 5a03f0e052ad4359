"""What each file holds, guessed from its names and from which of its values the other files have."""

import re
from collections.abc import Sequence

from engine.reading.files import folded
from engine.reading.layouts import POPNET_EDGES, POPNET_LAYERS, is_popnet, newest_versions
from engine.reading.ties import USUAL_RELATION_COLUMNS, relation_named_after
from engine.regions.codes import MERGE_COLUMNS, MOST_REGIONS
from sessions.setup import names
from sessions.setup.column_roles import (
    CENTROIDS,
    assign,
    ends_of,
    in_regions,
    is_directed,
    key_of,
    places_in,
    region_codes,
    same_persons,
    tie_keys,
)
from sessions.setup.draft import FLOWS, Draft, Holds, Input, Role
from sessions.setup.samples import Column, Sample

SURVEYED_AT_MOST = 0.8
"""A further table with more of the persons than this is joined to them."""
FEWEST_PER_REGION = 10
MOST_LINK_COLUMNS = 4


def guess(samples: Sequence[Sample]) -> Draft:
    draft = Draft([Input(table) for sample in samples for table in (sample, *sample.further)])
    newest = newest_versions(sample.path for sample in samples)
    pairs, tables = [], []
    for file in draft.inputs:
        sample = file.sample
        if sample.problem:
            said = sample.problem.problem.removeprefix(str(sample.path)).rstrip(".")
            file.unused_because = f"it{said}" if said.startswith(" ") else said.lstrip(",: ")
        elif sample.path not in newest:
            file.unused_because = "another file is a higher version of it, or its original"
        elif sample.path.name == POPNET_LAYERS and sample.path.with_name(POPNET_EDGES).is_file():
            file.unused_because = f"it is read together with {POPNET_EDGES}"
        elif sample.is_shapes:
            file.holds = Holds.SHAPES
        elif set(MERGE_COLUMNS) <= set(map(folded, sample.columns)):
            file.holds = Holds.MERGES
        elif ends_of(sample):
            pairs.append(file)
        elif key_of(sample, []):
            tables.append(file)
        else:
            file.unused_because = "it has neither a key that tells its rows apart nor two columns of keys"
    _find_regions(draft, tables)
    for file in pairs:
        _place_pairs(draft, file)
    _find_persons(draft, [file for file in tables if file.holds == Holds.UNUSED])
    _name_networks(draft)
    _give_each_year_its_persons(draft)
    return draft


def change(draft: Draft, file: Input, holds: Holds) -> None:
    """Overrule the guess of what a file holds."""
    assign(draft, file, holds)
    others = [other for other in draft.holding(Holds.TIES) if other is not file]
    if holds == Holds.TIES:
        alike = (other.network for other in others if _one_network(file, other))
        file.network = next(alike, new_network_name(draft, [file]))
    elif holds == Holds.OWN_PERSONS:
        file.network = next((other.network for other in others if _lists(file, other)), "")
    elif holds in FLOWS:
        file.network = new_network_name(draft, [file])


def new_network_name(draft: Draft, files: Sequence[Input]) -> str:
    """Return the words that the files' names share, or else the name of a folder that they lie in."""
    stems = [names.words_of(_stem(file)) for file in files]
    shared = [word for word in stems[0] if all(word in words for words in stems)] or _years(files[0])
    if files[0].is_cbs:
        years = {year for other in draft.inputs if other.is_cbs for year in _years(other)}
        shared = _years(files[0]) if len(years) > 1 else ["register"]
    folders = files[0].sample.path.absolute().parents
    options = [shared, *(names.words_of(folder.name) for folder in list(folders)[:2])]
    telling = ([word for word in words if not re.fullmatch(names.PLAIN_FILE, word)] for words in options)
    name = "_".join(next(filter(None, telling), ["network"]))
    taken = {other.network for other in draft.holding(Holds.TIES, *FLOWS) if other not in files}
    return next(
        free for free in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if free not in taken
    )


def columns_agree(a: Input, b: Input) -> bool:
    """Return whether one section of a study can name the columns of both files of ties."""

    def settings(file: Input) -> list[list[str]]:
        found = [[folded(column.name) for column in file.key(role)] for role in (Role.SOURCE, Role.TARGET)]
        relation = [folded(column.name) for column in file.columns(Role.RELATION)]
        return [*found, [name for name in relation if name not in USUAL_RELATION_COLUMNS]]

    if any(is_popnet(file.sample.path) for file in (a, b)):  # its layout takes one folder
        return False
    return a.sample.form == b.sample.form and (settings(a) == settings(b) or (a.is_cbs and b.is_cbs))


def _stem(file: Input) -> str:
    return relation_named_after(file.sample.path) + file.sample.sheet_in_brackets


def _years(file: Input) -> list[str]:
    return re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", _stem(file))


def _ends(file: Input) -> list[Column]:
    return [column for role in (Role.SOURCE, Role.TARGET) for column in file.key(role)[-1:]]


def _share_persons(a: Sequence[Column], b: Sequence[Column]) -> bool:
    return any(same_persons(one, other) for one in a for other in b)


def _lists(table: Input, ties: Input) -> bool:
    return _share_persons(table.key()[-1:], _ends(ties))


def _one_network(a: Input, b: Input) -> bool:
    return columns_agree(a, b) and _years(a) == _years(b) and (a.is_cbs or _share_persons(_ends(a), _ends(b)))


def _find_regions(draft: Draft, tables: Sequence[Input]) -> None:
    keys = {file: key for file in tables if (key := key_of(file.sample, [])) and _could_be_regions(file, key)}

    def evidence(file: Input) -> int:
        sample, key = file.sample, keys[file]
        has_residents = any(
            places_in(column, key)
            for other in tables
            if other.sample.rows >= FEWEST_PER_REGION * sample.rows
            for column in other.sample.columns.values()
        )
        return sum(
            (
                has_residents,
                any(all(map(sample.named, pair.values())) for pair in CENTROIDS),
                bool(sample.named(names.POPULATION)),
                names.says(_stem(file), names.REGIONS_FILE),
                names.is_called(key.name, names.REGION_KEY) and bool(sample.named(names.NAME)),
            )
        )

    if not keys or not evidence(main := max(keys, key=evidence)):
        return
    assign(draft, main, Holds.REGIONS)
    for file, key in keys.items():
        if file is not main and in_regions(key, keys[main]) > 0.5:
            assign(draft, file, Holds.STATISTICS)


def _could_be_regions(file: Input, key: Column) -> bool:
    sample = file.sample
    of_persons = sample.named(f"{names.HOUSEHOLD}|{names.DEMOGRAPHIC}") or (
        names.is_called(key.name, names.PERSON_KEY) and folded(key.name) != "id"
    )
    is_region = names.is_called(key.name, names.REGION_KEY) or sample.named(names.POPULATION)
    return sample.whole and sample.rows <= MOST_REGIONS and bool(is_region or not of_persons)


def _place_pairs(draft: Draft, file: Input) -> None:
    assign(draft, file, Holds.FLOWS)
    codes = region_codes(draft)
    if not (codes and file.columns(Role.COUNT) and all(in_regions(end, codes) > 0.5 for end in _ends(file))):
        assign(draft, file, Holds.TIES)
    elif is_directed(file):
        file.holds = Holds.DIRECTED_FLOWS


def _find_persons(draft: Draft, tables: list[Input]) -> None:
    """Sort the tables by whose keys they have: the study's persons, another network's, or respondents'."""
    for file in tables:
        assign(draft, file, Holds.PERSONS)
    linked = _find_link(draft, tables)
    tables = [file for file in tables if file not in linked]
    ties = draft.holding(Holds.TIES)
    populations: list[list[Input]] = []
    for file in sorted(tables, key=lambda file: (_is_called_survey(file), -file.sample.rows)):
        for population in populations:
            through_ties = any(_lists(file, other) and _lists(population[0], other) for other in ties)
            if through_ties or _share_persons(file.key()[-1:], population[0].key()[-1:]):
                population.append(file)
                break
        else:
            populations.append([file])
    populations.sort(
        key=lambda files: (
            not any(_lists(files[0], other) for other in ties),
            -sum(len(file.sample.columns) for file in files),
        )
    )
    for first, *more in populations[:1]:
        for file in (first, *more):
            few = file.sample.rows <= SURVEYED_AT_MOST * first.sample.rows
            if not linked and (_is_called_survey(file) or few):
                assign(draft, file, Holds.SURVEY)
    for file in (file for population in populations[1:] for file in population):
        if any(_lists(file, other) for other in ties):
            file.holds = Holds.OWN_PERSONS
        else:
            file.holds, file.unused_because = Holds.UNUSED, _why_apart(file, populations[0])


def _why_apart(file: Input, tables: Sequence[Input]) -> str:
    for home in (column for table in tables for column in table.columns(Role.HOUSEHOLD)):
        if _share_persons(file.key()[-1:], [home]):
            return f'its rows are households; to use it, add it to join with on = "{home.name}"'
    return "its keys are in none of the other files"


def _is_called_survey(file: Input) -> bool:
    return names.says(_stem(file), names.SURVEY_FILE)


def _find_link(draft: Draft, tables: Sequence[Input]) -> list[Input]:
    """Find a narrow file that leads from the keys of one table to other keys; return it and those tables."""
    narrow = [file for file in tables if 2 <= len(file.sample.columns) <= MOST_LINK_COLUMNS]
    for file in sorted(narrow, key=lambda file: len(file.sample.columns)):
        others = [other for other in tables if other is not file]
        register = tie_keys(draft) or [max(tables, key=lambda other: other.sample.rows).key()[-1]]
        keys = [
            column for column in file.sample.columns.values() if column.is_unique and column.could_be_keys
        ]
        foreign = [key for key in keys if not _share_persons([key], register)]
        surveys = [
            other
            for other in others
            if _share_persons(other.key()[-1:], foreign) and not _share_persons(other.key()[-1:], register)
        ]
        if surveys and len(foreign) < len(keys):
            file.holds = Holds.LINK
            for survey in surveys:
                assign(draft, survey, Holds.SURVEY)
            assign(draft, file, Holds.LINK)
            return [file, *surveys]
    return []


def _name_networks(draft: Draft) -> None:
    """Files of ties among the same persons, in the same year, are one network."""
    tables = draft.holding(Holds.PERSONS, Holds.OWN_PERSONS)
    some_are_listed = any(_lists(table, file) for table in tables for file in draft.holding(Holds.TIES))
    networks: list[list[Input]] = []
    for file in draft.holding(Holds.TIES):
        lists = [table for table in tables if _lists(table, file)]
        if some_are_listed and draft.holding(Holds.PERSONS) and not lists:
            file.holds, file.unused_because = Holds.UNUSED, "its persons are in no table of persons"
            continue
        for network in networks:
            first = network[0]
            listed_together = any(_lists(table, first) for table in lists) and _years(file) == _years(first)
            if _one_network(file, first) or (listed_together and columns_agree(file, first)):
                network.append(file)
                break
        else:
            networks.append([file])
    for network in (*networks, *([file] for file in draft.holding(*FLOWS))):
        name = new_network_name(draft, network)
        for file in network:
            file.network = name
    for table in draft.holding(Holds.OWN_PERSONS):
        table.network = next(file.network for file in draft.holding(Holds.TIES) if _lists(table, file))


def _give_each_year_its_persons(draft: Draft) -> None:
    """Of tables of addresses that differ only in their year, the earlier ones go to that year's network."""
    series: dict[str, list[Input]] = {}
    for table in draft.holding(Holds.PERSONS):
        if _years(table) and table.columns(Role.REGION):
            series.setdefault(re.sub(r"\d+", "", _stem(table)), []).append(table)
    for tables in series.values():
        for table in sorted(tables, key=_years)[:-1]:
            of_its_year = (
                file.network for file in draft.holding(Holds.TIES) if _years(file) == _years(table)
            )
            if network := next(of_its_year, None):
                table.holds, table.network = Holds.OWN_PERSONS, network
