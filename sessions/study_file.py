"""Reading a study file, and saying what is wrong with it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from engine.errors import InputError, choose_from
from engine.reading.text import whole_text
from sessions.input_sections import own_nodes
from sessions.places import folder_of
from sessions.section_values import Section
from sessions.sections import StudyFile

Model = TypeVar("Model", bound=Section)

LARGEST_BYTES = 1 << 20
EXPECTED = {
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "dict_type": "a table, such as { name = ... }",
    "model_type": "a section of its own, such as [outcomes.vote], or a table in braces",
    "too_short": "at least one value",
    "greater_than": "more than {gt}",
    "greater_than_equal": "{ge} or more",
    "less_than": "less than {lt}",
    "less_than_equal": "{le} or less",
    "literal_error": "{expected}",
}


def read_study(path: Path) -> tuple[StudyFile, str]:
    """Return the checked study and its text."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is too large to be a study file.", "name the .toml file, not a data file.")
    text = whole_text(path)
    return parse_study(text, path), text


def parse_study(text: str, path: Path) -> StudyFile:
    """Return the checked study that `text` would be, saved at `path`."""
    try:
        written = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.",
            "mend that line. Text goes in straight quotes, and paths take / rather than \\.",
        ) from None
    study = checked(StudyFile, written, f"{path}, ", folder_of(path))
    _refuse_loose_ends(study, path)
    return study if study.persons else _with_own_nodes(study)


def _with_own_nodes(study: StudyFile) -> StudyFile:
    """Without a table of persons, those that a graph lists count, also if they have no tie."""
    completed = {
        name: network.model_copy(update={"persons": nodes})
        for name, network in study.tie_networks.items()
        if not network.persons and (nodes := own_nodes(network))
    }
    return study.model_copy(update={"networks": study.networks | completed}) if completed else study


def checked(model: type[Model], written: Mapping[str, Any], origin: str, folder: Path = Path()) -> Model:
    """Return the settings as `model`, or refuse the first that is wrong, after `origin` and its place."""
    try:
        return model.model_validate(dict(written), context={"folder": folder})
    except ValidationError as errors:
        error = errors.errors()[0]
        place = ".".join(part for part in error["loc"] if isinstance(part, str)) or "top level"
        problem, fix = _explained(error)
        raise InputError(f"{origin}{place}: {problem}.", fix) from None


def _explained(error: ErrorDetails) -> tuple[str, str]:
    context, value = error.get("ctx", {}), error["input"]
    if error["type"] == "refused":
        return context["problem"], context["fix"]
    if error["type"] == "missing":
        return "this key is needed", f"add {error['loc'][-1]} = ... to the section."
    shown = (
        f'"{value}"' if isinstance(value, str) else "this value" if isinstance(value, dict) else str(value)
    )
    expected = EXPECTED.get(error["type"], error["msg"]).replace("{ name = ... }", "{{ name = ... }}")
    return f"{shown} is not allowed", "write " + expected.format(**context).replace("'", '"') + "."


def _refuse_loose_ends(study: StudyFile, path: Path) -> None:
    """Refuse sections that refer to what the study lacks."""
    if not (study.networks or study.outcomes):
        raise InputError(f"{path} has nothing to run.", 'add a section [networks.NAME] with ties = "FILE".')
    if study.outcomes and not (study.persons or study.survey):
        raise InputError(f"{path} has outcomes but no table to read them from.", "add [survey] or [persons].")
    for name, outcome in study.outcomes.items():
        if not (outcome.covariates or study.tie_networks):
            raise InputError(
                f"{path}, outcomes.{name}: nothing to predict it from.", "add covariates or a network."
            )
    if not study.regions and (
        study.flow_networks or study.model_fields_set & {"connectivity", "communities"}
    ):
        raise InputError(f"{path} compares regions but has no table of them.", "add the section [regions].")
    tables = [network.persons or study.persons for network in study.tie_networks.values()]
    if study.regions and not (study.flow_networks or any(table and table.region for table in tables)):
        raise InputError(
            f"{path} has regions, but no network that can be placed in them.",
            'name the column with each person\'s region, as region = "..." under [persons].',
        )
    for grid in study.embeddings:
        if not study.tie_networks:
            raise InputError(
                f"{path} has embeddings but no network of ties.", "add a section [networks.NAME]."
            )
        for name in grid.networks or ():
            if name not in study.tie_networks:
                problem = f'{path}, embeddings.networks: there is no network of ties "{name}".'
                raise InputError(problem, choose_from(name, study.tie_networks))
