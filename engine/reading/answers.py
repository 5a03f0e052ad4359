"""From a column of answers to the classes of an outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from engine.errors import InputError, choose_from
from engine.reading.columns import Code, labels_of, natural_order
from engine.reading.keys import as_labels

POOLED = "other"
MOST_CLASSES = 100
NAMED_FROM = 10
"""A message names only an answer or a code that this many persons have."""


@dataclass(frozen=True)
class Coding:
    """Applied in this order. `section` is what messages call these settings."""

    section: str
    exclude: Sequence[Code] = ()
    recode: Mapping[str, Sequence[Code]] = field(default_factory=dict)
    missing_as: str | None = None
    min_class: int = 0


def refuse_unknown_answers(answers: pl.Series, coding: Coding) -> None:
    """Refuse an `exclude` or `recode` of an answer that nobody gave: it is likely a slip."""
    for code in coding.exclude:
        _require(answers, code, f"{coding.section}.exclude")
    recoded = [label for codes in coding.recode.values() for label in set(labels_of(codes))]
    for label in recoded:
        _require(answers, label, f"{coding.section}.recode")
        if recoded.count(label) > 1:
            raise InputError(f'{coding.section}.recode puts "{label}" in two classes.', "keep it in one.")


def is_excluded(answers: pl.Series, coding: Coding) -> pl.Series:
    labels = as_labels(answers)
    return labels.is_in(labels_of(coding.exclude)).fill_null(False)


def classes_of(answers: pl.Series, coding: Coding) -> pl.Series:
    """Return the answers as an Enum of the classes that occur."""
    declared = list(answers.dtype.categories) if isinstance(answers.dtype, pl.Enum) else []
    new_names = {label: name for name, codes in coding.recode.items() for label in labels_of(codes)}
    labels = answers.cast(pl.String).replace(new_names)
    if coding.missing_as is not None:
        labels = labels.fill_null(coding.missing_as)
    rare = [
        label for label, persons in labels.value_counts(name="\0").iter_rows() if persons < coding.min_class
    ]
    labels = labels.replace(dict.fromkeys(rare, POOLED))
    present = natural_order(labels).to_list()
    if not 2 <= len(present) <= min(MOST_CLASSES, len(labels) // 2):
        raise InputError(
            f"{coding.section} has {len(present):,} classes among {len(labels):,} persons; "
            f"it needs 2 to {MOST_CLASSES}, each with several persons.",
            'check its column, group the answers with recode or min_class, or write kind = "number".',
        )
    order = dict.fromkeys([*(label for label in declared if label in present), *present])
    return labels.cast(pl.Enum(list(order)))


def focus_of(classes: pl.Series, focus: Code | None, section: str) -> str:
    """Return the class to explain; of two classes it is the second unless one is named."""
    if focus is not None:
        return _require(classes, focus, f"{section}.focus")
    assert isinstance(classes.dtype, pl.Enum)
    if len(names := classes.dtype.categories) > 2:
        raise InputError(
            f"{section} has {len(names)} classes and no focus.",
            f'write kind = "number" if the answers are a scale, or name the class to explain as focus: '
            f"{choose_from('', _common(classes))}",
        )
    return str(names[1])


def _require(answers: pl.Series, code: Code, setting: str) -> str:
    (label,) = labels_of([code])
    if label not in as_labels(answers):
        common = _common(answers)
        fix = choose_from(label, common) if common else "write an answer as it stands in the column."
        raise InputError(f'{setting}: nobody has "{label}" in column "{answers.name}".', fix)
    return label


def _common(answers: pl.Series) -> list[str]:
    counts = as_labels(answers).drop_nulls().alias("label").value_counts()
    return natural_order(counts.filter(pl.col("count") >= NAMED_FROM)["label"]).to_list()
