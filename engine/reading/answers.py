"""From a column of answers to the classes of an outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from engine.errors import InputError, choose_from
from engine.reading.columns import Code, codes_meant, labels_of, natural_order
from engine.reading.keys import as_labels

POOLED = "other"
RARE = "(rare answers)"
MOST_CLASSES = 100
STAGES = {"before linking": "asked", "analysed": "analysed"}
ATTRITION = pl.Schema(
    {"stage": pl.String, "class": pl.String, "persons": pl.Int64}
    | dict.fromkeys(("share", "mean", "sd"), pl.Float64)
)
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

    def in_labels(self, labels: Mapping[str, str]) -> "Coding":
        """Return the same for answers that show these value labels."""
        recode = {name: labels_meant(codes, labels) for name, codes in self.recode.items()}
        return replace(self, exclude=labels_meant(self.exclude, labels), recode=recode)


def labels_meant(written: Sequence[Code], labels: Mapping[str, str]) -> list[str]:
    """Return the value label of each answer that a study names by its code or by that label."""
    return [labels.get(code, code) for code in codes_meant(written, labels)]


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
    labels = _recoded(answers, coding)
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


def _recoded(answers: pl.Series, coding: Coding) -> pl.Series:
    new_names = {label: name for name, codes in coding.recode.items() for label in labels_of(codes)}
    labels = answers.cast(pl.String).replace(new_names)
    return labels if coding.missing_as is None else labels.fill_null(coding.missing_as)


def answer_classes(
    asked: pl.Series, analysed: pl.Series, classes: Sequence[str], coding: Coding
) -> pl.DataFrame:
    """Return each raw answer, its class or None, and its persons among the `asked` and the `analysed`.

    A null answer is no answer. Where answers are too many to be codes, the rare ones are not named.
    """
    rows = asked.alias("answer").value_counts(name="asked")
    is_enum = isinstance(asked.dtype, pl.Enum)
    rows = rows.sort(
        *([] if is_enum else [pl.col("answer").cast(pl.Float64, strict=False)]), "answer", nulls_last=True
    )
    found = analysed.alias("answer").value_counts(name="analysed")
    rows = rows.join(found, "answer", "left", nulls_equal=True, maintain_order="left").cast(
        {"answer": pl.String}
    )
    named = pl.lit(_recoded(rows["answer"], coding))
    if coding.min_class:
        named = pl.when(~named.is_in(list(classes))).then(pl.lit(POOLED)).otherwise(named)
    rows = rows.with_columns(pl.when(~is_excluded(rows["answer"], coding)).then(named).alias("class"))
    if rows.height > MOST_CLASSES:
        is_rare = (pl.col("asked") < NAMED_FROM) & pl.col("answer").is_not_null()
        rows = rows.with_columns(answer=pl.when(is_rare).then(pl.lit(RARE)).otherwise("answer"))
    return rows.group_by("answer", "class", maintain_order=True).agg(
        pl.col("asked", "analysed").sum().cast(pl.Int64)
    )


def attrition_of_classes(answers: pl.DataFrame, classes: Sequence[str]) -> pl.DataFrame:
    """Return the persons and the share of each class at both stages, from `answer_classes`."""
    order = dict.fromkeys([*classes, *answers["class"].drop_nulls()])
    rows = []
    for stage, column in STAGES.items():
        persons = {name: int(answers.filter(pl.col("class") == name)[column].sum()) for name in order}
        rows += [
            (stage, name, count, count / sum(persons.values()), None, None) for name, count in persons.items()
        ]
    return pl.DataFrame(rows, ATTRITION, orient="row")


def attrition_of_numbers(asked: pl.Series, analysed: pl.Series) -> pl.DataFrame:
    rows = [
        (stage, None, values.count(), None, values.mean(), values.std())
        for stage, values in zip(STAGES, (asked, analysed), strict=True)
    ]
    return pl.DataFrame(rows, ATTRITION, orient="row")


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
