"""Changing one setting in a study file, with its comments and layout kept."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel

from engine.errors import InputError
from engine.reading.text import whole_text
from sessions import input_sections, sections
from sessions.digests import whole
from sessions.exports.section import Export
from sessions.planning import check_headers
from sessions.presets import PRESETS
from sessions.study_file import parse_study
from sessions.toml_text import toml_key, toml_value

Place = tuple[str | int, ...]
"""The keys that lead to a setting; a number picks one of several [[embeddings]]."""

SECTIONS: dict[str, type[BaseModel]] = {
    "persons": input_sections.Persons,
    "survey": input_sections.Survey,
    "prediction": sections.Prediction,
    "explain": sections.Explain,
    "regions": input_sections.Regions,
    "connectivity": sections.Connectivity,
    "communities": sections.Communities,
    "export": Export,
    "limits": sections.Limits,
}
ABOUT = {
    "add another": (
        "The column to predict. It gets the first outcome's covariates; then set its focus or kind."
    ),
    "seed": "Another seed gives other embeddings, and tells whether a pattern recurs.",
    "preset": "quick; standard, with more walks, trials, baselines and seeds; or paper, the published grid.",
    "household": "The column of households, which folds keep whole.",
    "region": "The column of each person's region.",
    "attributes": "Columns to break person strength down by.",
    "missing": "Codes that mean no answer, such as { education = [9999] }.",
    "levels": "Columns of codes, with their order, such as { education = [11, 12, 21] }.",
    "categorical": "Columns whose numbers are codes.",
    "derive": 'New columns, such as { age = "2023 - born" }.',
    "where": "The rows to keep, such as age >= 18.",
    "layers": "Of a network: { school = [501, 503] }. Elsewhere: the names of the layers to use.",
    "focus": "The class to explain.",
    "kind": "class, or number for a regression.",
    "covariates": "The columns that the embeddings must beat.",
    "dimension": "The width of a vector. Several values span a grid.",
    "num_walks": "Walks from each person in each epoch. Several values span a grid.",
    "walk_length": "Persons in a walk. Several values span a grid.",
    "window_size": "How far apart in a walk two persons still count as near.",
    "estimators": "Any of linear, knn and xgb.",
    "trials": "Settings that Optuna tries in each outer fold.",
    "method": "deepwalk, line, or both.",
    "order": "Of LINE: first, second or both.",
    "device": "cpu, or cuda: an NVIDIA GPU for the embeddings and their DINE, or for XGBoost.",
    "baselines": "The rungs between covariates and embeddings: any of region, degree and neighbours.",
    "hold_out": "household, or region to test on places that the model has never seen.",
    "repeats": "Seeds over which a pattern must recur to be called stable; 1 is no test.",
    "second_best": "Whether to explain the second-best model too.",
    "variables": "Columns of numbers to correlate with region strength.",
    "controls": "Columns to hold fixed in a partial correlation.",
    "bins": "Equal-count bins of distance; 200, or one for each 20 pairs.",
    "disk_gb": "Your disk quota for the workspace, which the system may not tell.",
    "memory_gb": "The memory that a run may count on, in place of what is free when it starts.",
    "spare_gb": "How much of the embeddings that have lost may stay on disk.",
    "runs": "Louvain runs in each round of the consensus.",
}
NEW_OUTCOME: Place = ("outcomes", "add another")
NEED_NO_SECTION = ("prediction", "explain", "connectivity", "communities", "export", "limits")


@dataclass(frozen=True)
class Setting:
    place: Place
    written: str
    """As TOML; empty if the study leaves it to the default."""
    default: str

    @property
    def about(self) -> str:
        return ABOUT.get(str(self.place[-1]), "")

    @property
    def name(self) -> str:
        return ".".join(str(key + 1 if isinstance(key, int) else key) for key in self.place)


def settings_in(path: Path) -> list[Setting]:
    """Return every setting of the study's sections, written or not."""
    text = whole_text(path)
    try:
        study = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        parse_study(text, path)  # refuses it, with the line
        raise
    preset = PRESETS.get(str(study.get("preset")), PRESETS["standard"])
    defaults = vars(preset.deepwalk) | vars(preset) | {"runs": preset.louvain_runs}
    settings = []
    for place, model, written in _sections(study):
        for key, field in model.model_fields.items():
            if place or key in ("seed", "preset"):
                default = None if field.is_required() else field.default
                default = defaults.get(key) if default is None else default
                settings.append(Setting((*place, key), _shown(written.get(key)), _shown(default)))
    if "persons" in study or "survey" in study:
        settings.append(Setting(NEW_OUTCOME, "", ""))
    return settings


def change_setting(path: Path, place: Place, typed: str) -> None:
    """Write what was typed, or remove the key if it is empty. A refused value leaves the file as it was."""
    text, refusals = whole_text(path), []
    if place == NEW_OUTCOME:
        text, place = _with_outcome(text, typed.strip()), ("outcomes", typed.strip(), "column")
    for value in _readings(typed.strip()):
        changed = _changed(text, place, value)
        try:
            check_headers(parse_study(changed, path))
        except InputError as refusal:
            refusals.append(refusal)
            continue
        with whole(path.resolve()) as partial:
            partial.write_bytes(changed.encode())
            partial.chmod(path.stat().st_mode)
        return
    raise refusals[0]


def _with_outcome(text: str, column: str) -> str:
    outcomes = dict(_tables(tomllib.loads(text).get("outcomes")))
    if not column or column in outcomes:
        raise InputError("There is no new outcome to add.", "name a column that is not an outcome yet.")
    covariates: str | list[str] = next((outcome.get("covariates", []) for outcome in outcomes.values()), [])
    others = [
        name for name in ([covariates] if isinstance(covariates, str) else covariates) if name != column
    ]
    lines = ["", f"[outcomes.{toml_key(column)}]", f"column = {toml_value(column)}"]
    return text + ("\r\n" if "\r\n" in text else "\n").join(
        [*lines, f"covariates = {toml_value(others)}", ""]
    )


def _sections(study: Mapping[str, Any]) -> Iterator[tuple[Place, type[BaseModel], Mapping[str, Any]]]:
    yield (), sections.StudyFile, study
    for name, network in _tables(study.get("networks")):
        yield (
            ("networks", name),
            input_sections.Flows if "flows" in network else input_sections.Network,
            network,
        )
    for name, outcome in _tables(study.get("outcomes")):
        yield ("outcomes", name), sections.Outcome, outcome
    grids = study.get("embeddings") or [{}]
    if isinstance(grids, dict):
        yield ("embeddings",), sections.Embeddings, grids
    for number, grid in _tables(dict(enumerate(grids)) if isinstance(grids, list) else None):
        yield ("embeddings", number), sections.Embeddings, grid
    for name, section in _tables(
        {name: study.get(name, {} if name in NEED_NO_SECTION else None) for name in SECTIONS}
    ):
        yield (name,), SECTIONS[name], section


def _tables(named: object) -> list[tuple[Any, dict[str, Any]]]:
    return (
        [(name, table) for name, table in named.items() if isinstance(table, dict)]
        if isinstance(named, dict)
        else []
    )


def _readings(typed: str) -> list[object]:
    """Return what the text may mean, as TOML or without quotes and brackets, like `linear, xgb`."""
    if not typed:
        return [None]
    for toml in (typed, f"[{typed}]"):
        try:
            return [tomllib.loads(f"value = {toml}")["value"]]
        except tomllib.TOMLDecodeError:
            continue
    words = [word.strip(" \"'") for word in typed.strip("[]").split(",")]
    return [words, typed] if len(words) > 1 or typed.startswith("[") else [typed]


def _changed(text: str, place: Place, value: object) -> str:
    document: Any = tomlkit.parse(text.replace("\r\n", "\n"))
    table = document
    for key, following in pairwise(place):
        if isinstance(key, str) and not table.get(key):
            if value is None:
                return text
            if isinstance(following, int):
                table[key] = tomlkit.aot()
                table[key].append(tomlkit.table())
            table.setdefault(key, tomlkit.table())
        table = table[key]
    if value is None:
        table.pop(place[-1], None)
    else:
        table[place[-1]] = tomlkit.value(toml_value(value))
    return tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")


def _shown(value: object) -> str:
    return "" if value is None else toml_value(value)
