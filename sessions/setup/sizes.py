"""How large a study's inputs are: counted if a step has read them, and otherwise judged from their files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from engine.errors import InputError
from engine.reading.files import Form, open_table
from sessions import input_sections
from sessions.digests import read_json
from sessions.sections import StudyFile
from sessions.stages.people import form_of, variable_file
from sessions.steps import FACTS, Plan, Step
from sessions.tables import Tables

TIES_PER_RECORD, FEWEST_TIES_PER_RECORD = 0.5, 0.2
"""Most files list a tie from both of its ends, and some under several relations."""
FEWEST_RECORDS_EACH, USUAL_RECORDS_EACH, MOST_RECORDS_EACH = 10, 100, 150
"""For one person. A national register has about 180, but then its table of persons sets the number."""
SURE_SHARE = 0.9
"""Of the rows that a text file's opening promises: later rows may be longer."""
SMALL_FILE_BYTES = 1 << 25
USUAL_LAYERS, USUAL_LEVELS, MOST_LEVELS = 5, 2, 20
HEADER_BYTES = 128
"""Of a stored array."""
READERS = ("read_persons", "read_survey", "read_regions")


@dataclass(frozen=True)
class NetworkSize:
    persons: int
    records: int
    ties: int
    layers: int = USUAL_LAYERS


@dataclass(frozen=True)
class OutcomeSize:
    respondents: int
    classes: int
    """0 for a number."""
    covariates: int
    """A category counts once: its columns of noughts and ones cost together about what one number does."""


@dataclass(frozen=True)
class Sizes:
    networks: Mapping[str, NetworkSize]
    outcomes: Mapping[str, OutcomeSize]
    persons: int
    """In the largest table of persons or network."""
    regions: int
    rows: Mapping[Step, int] = field(default_factory=dict)
    """By the step that reads a table."""
    parts: Mapping[Step, int] = field(default_factory=dict)
    """Ties, by the step that chooses some layers."""
    are_counted: bool = False
    """Whether all networks have been imported."""
    are_least: bool = False
    """Whether what is not known is put at the least that it can well be, and not at the likeliest."""


def sizes_of(study: StudyFile, plan: Plan, *, least: bool = False) -> Sizes:
    """No more of an input is read than its opening, and with `least` nothing of a small one."""
    rows = {step: _table_rows(step, least) for step in steps_of(plan, *READERS)}
    by_name = {step.name: count for step, count in rows.items()}
    networks = {}
    for name, written in study.tie_networks.items():
        listed = by_name.get(f"read networks.{name}.persons", by_name.get("read persons"))
        imported = plan.steps[f"import {name}"]
        networks[name] = _counted(imported, written) if imported.result else _judged(written, listed, least)
    tables = Tables((step for step in plan.steps.values() if step.stage == "network"), partial=True)
    asked = 0 if least else by_name.get("read survey", by_name.get("read persons", 0))
    outcomes = {}
    for name, outcome in study.outcomes.items():
        found = tables.rows("outcomes", outcome=name)
        classes = tables.about("classes", outcome=name).height
        outcomes[name] = OutcomeSize(
            found[0]["persons"] if found else asked, classes, len(outcome.covariates)
        )
    parts = {step: _ties_of_layers(step, networks, least) for step in steps_of(plan, "choose_layers")}
    persons = max([0, *rows.values(), *(network.persons for network in networks.values())])
    are_counted = all(step.result for step in steps_of(plan, "import_ties"))
    return Sizes(networks, outcomes, persons, by_name.get("read regions", 0), rows, parts, are_counted, least)


def unread_records(study: StudyFile, plan: Plan) -> int:
    """Return the least number of rows in the files of ties that have yet to be imported."""
    unread = (
        written for name, written in study.tie_networks.items() if not plan.steps[f"import {name}"].result
    )
    return sum(_judged(written, None, least=True).records for written in unread)


def task_of(step: Step) -> str:
    return step.call.task.function.__name__ if step.call else ""


def arguments_of(step: Step) -> Mapping[str, Any]:
    return step.call.arguments if step.call else {}


def steps_of(plan: Plan, *tasks: str) -> Iterator[Step]:
    return (step for step in plan.steps.values() if task_of(step) in tasks)


def network_named_by(imported: Step) -> str:
    return imported.name.removeprefix("import ")


def contact_columns(persons: Step, attribute: str) -> int:
    """Return the columns that an attribute gives each layer of contacts: a mean, or each level's share."""
    name = variable_file(attribute)
    if not (persons.result and persons.workspace.is_sound(persons.result, name)):
        return USUAL_LEVELS
    (kind,) = pl.read_parquet_schema(persons.result.folder / name).values()
    return min(MOST_LEVELS, len(kind.categories)) if isinstance(kind, pl.Enum) else 1


def rows_in(path: Path, form: Form, expected: Sequence[str], least: bool) -> int:
    """Return the rows of a file, by the share of it that its first rows take."""
    if least and path.is_file() and path.stat().st_size < SMALL_FILE_BYTES:
        return 0
    with suppress(InputError):  # the step that reads it will say what is wrong
        opening, share = (file := open_table(path, expected, form)).opening()
        is_exact = share == 1 or file.format == "Parquet"
        return round(opening.height / share * (SURE_SHARE if least and not is_exact else 1))
    return 0


def _table_rows(step: Step, least: bool) -> int:
    if step.result and (counts := read_json(step.result.folder / FACTS).get("counts")):
        return int([*counts.values()][-1])
    recipe = arguments_of(step)["recipe"]
    first = recipe.sources[0]
    return 0 if least and recipe.where else rows_in(first.path, first.form, first.id, least)


def _counted(imported: Step, written: input_sections.Network) -> NetworkSize:
    assert imported.result is not None
    folder = imported.result.folder
    offsets, arcs = ((folder / f"{name}.npy").stat().st_size - HEADER_BYTES for name in ("indptr", "indices"))
    relations = json.loads((folder / "relations.json").read_bytes())
    layer_of = {relation: layer for layer, members in written.layers.items() for relation in members}
    layers = len({layer_of.get(relation, relation) for relation in relations})
    return NetworkSize(offsets // 8 - 1, sum(read_json(folder / FACTS)["records"]), arcs // 8, layers)


def _judged(written: input_sections.Network, listed: int | None, least: bool) -> NetworkSize:
    """`listed` are the rows of its table of persons, which may hold many more than have a tie."""
    ends = [*written.source, *written.target]
    records = sum(rows_in(path, form_of(written), ends, least) for path in written.ties)
    size = NetworkSize(0, records, 0, len(written.layers) or USUAL_LAYERS)
    if least:
        persons = min(listed or 0, records // MOST_RECORDS_EACH)
        return replace(size, persons=persons, ties=round(records * FEWEST_TIES_PER_RECORD))
    persons = min(listed, records) if listed else records // USUAL_RECORDS_EACH
    return replace(size, persons=persons, ties=round(records * TIES_PER_RECORD))


def _ties_of_layers(choosing: Step, networks: Mapping[str, NetworkSize], least: bool) -> int:
    imported, checked = (arguments_of(choosing)[name].step for name in ("ties", "chosen"))
    if imported.result and checked.result:
        from engine.network.store import open_network

        relations = read_json(checked.result.folder / FACTS)["relations"]
        return open_network(imported.result.folder).ties_with(relations)
    whole = networks[network_named_by(imported)]
    return 0 if least else round(whole.ties * min(1, len(arguments_of(checked)["chosen"]) / whole.layers))
