"""The settings as run, for a release. Only those named here leave, for others can hold data."""

import platform
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from engine.disclosure.rules import Rules
from sessions.exports.release import NOTES
from sessions.exports.sheet import Sheet
from sessions.sections import StudyFile
from sessions.steps import Plan, version_of

SHOWN = {
    "persons": ("household", "region", "attributes"),
    "survey": ("household",),
    "networks": ("layout", "directed", "public", "population", "censored_below"),
    "outcomes": ("column", "kind", "covariates", "min_class", "metric"),
    "prediction": ("estimators", "trials", "folds", "inner_folds", "prune", "baselines", "hold_out"),
    "explain": ("embedding", "feature_set", "estimator", "dimension", "repeats", "second_best"),
    "regions": ("parent", "variables", "controls", "outcome", "pair_count_over"),
    "connectivity": ("layers", "bins", "min_distance_km"),
    "communities": ("runs",),
}
"""Names of columns, and choices of method."""
MENTIONED = ("where", "derive", "recode", "exclude", "missing_as")
"""They can quote keys and values, so the table says only that they are set."""
IS_SET = "set; its text does not leave"


def study_table(
    study: StudyFile, plan: Plan, rules_name: str, rules: Rules, sheets: Sequence[Sheet]
) -> pl.DataFrame:
    rows = [
        (section, key, text)
        for section, settings in _sections(study, plan, rules_name, rules)
        for key, value in settings.items()
        if (text := _text(value))
    ]
    rows += [(NOTES, sheet.name, note) for sheet in sheets for note in sheet.notes]
    return pl.DataFrame(rows, dict.fromkeys(("section", "key", "value"), str), orient="row")


def _sections(
    study: StudyFile, plan: Plan, rules_name: str, rules: Rules
) -> Iterator[tuple[str, Mapping[str, object]]]:
    yield "study", {"seed": study.seed, "preset": study.preset}
    defaults = {**vars(study.design), "runs": study.design.louvain_runs}
    absent = ("prediction", "explain") * (not study.outcomes) + ("connectivity", "communities") * (
        not study.regions
    )
    for kind, keys in SHOWN.items():
        written = None if kind in absent else getattr(study, kind)
        sections = (
            {f"{kind}.{name}": one for name, one in written.items()}
            if isinstance(written, dict)
            else {kind: written}
        )
        for name, section in sections.items() if written else ():
            shown = {key: defaults.get(key, getattr(section, key, None)) for key in keys}
            yield name, shown | {key: IS_SET for key in MENTIONED if getattr(section, key, None)}
    yield "export", {"rules": rules_name, **vars(rules), "population": study.export.population}
    libraries = sorted(
        {name for step in plan.steps.values() if step.call for name in step.call.task.libraries}
    )
    yield (
        "versions",
        {"python": platform.python_version()} | {name: version_of(name) for name in ("tiescope", *libraries)},
    )


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
