"""The columns that could be predicted, and sensible settings for the one that is chosen."""

from engine.errors import InputError, choose_from
from engine.reading.answers import NAMED_FROM, Coding, classes_of, focus_of, labels_meant
from engine.reading.columns import with_labels, without
from engine.reading.files import folded
from sessions.setup import names
from sessions.setup.draft import ATTRIBUTES, Draft, Holds, Question, Role, columns_in
from sessions.setup.samples import Column

MOST_CLASSES_SHOWN = 8


def variables(draft: Draft, *roles: Role) -> list[Column]:
    """Return the survey's and the persons' columns with these roles."""
    return columns_in(draft.table(Holds.SURVEY, Holds.PERSONS), *roles)


def likely_outcomes(draft: Draft) -> list[Column]:
    """Return all that could be predicted: answers before background, and two classes before more."""
    asked = columns_in(draft.table(Holds.SURVEY), *ATTRIBUTES)
    usable = [*variables(draft, *ATTRIBUTES), *(c for c in variables(draft, Role.IGNORE) if c.is_variable)]
    return sorted(
        usable,
        key=lambda column: (
            names.says(column.name, names.DEMOGRAPHIC),
            not names.says(column.name, names.OUTCOME),
            column not in asked and column.filled == 1,
            len(column.classes) != 2,
        ),
    )


def named_classes(column: Column) -> list[str]:
    """Return the classes that enough persons share for their names to be written down."""
    return [label for label, persons in column.classes.items() if persons >= NAMED_FROM]


def described(column: Column) -> str:
    if column.numbers is not None and len(column.classes) != 2:
        return f"{len(column.classes)} codes" if column.looks_coded else "numbers"
    return f"{len(column.classes)} classes"


def question_about(draft: Draft, column: Column) -> Question:
    """Only background is a covariate by default: another answer may follow from the outcome."""
    is_scale = column.numbers is not None and column not in variables(draft, Role.CODES)
    is_number = is_scale and len(column.classes) != 2
    covariates = [
        other.name
        for other in variables(draft, *ATTRIBUTES)
        if other is not column and names.says(other.name, names.DEMOGRAPHIC)
    ]
    two = named_classes(column) if len(column.classes) == 2 else []
    return Question(column, is_number, two[1] if len(two) == 2 else None, covariates)


def choose_outcome(draft: Draft, name: str, focus: str | None) -> None:
    """Make the named column the outcome, of persons or else of regions, or refuse."""
    of_persons = likely_outcomes(draft)
    regions = draft.table(Holds.REGIONS, Holds.STATISTICS)
    of_regions = [c for c in columns_in(regions, Role.VARIABLE, Role.IGNORE) if c.numbers is not None]
    column = next((c for c in (*of_persons, *of_regions) if folded(c.name) == folded(name)), None)
    if column is None:
        for file in draft.holding(Holds.UNUSED):
            if folded(name) in map(folded, file.sample.columns):
                raise InputError(
                    f'--outcome: "{name}" is in the unused {file.sample.name}: {file.unused_because}.',
                    "give it the persons' keys, spelled as in the other files, or add its link file.",
                )
        known = [other.name for other in (*of_persons, *of_regions)]
        raise InputError(
            f'--outcome: no table of persons or regions has a column "{name}" of numbers or a few classes.',
            choose_from(name, known) if known else "add the file that holds it.",
        )
    if column in of_regions:
        if focus is not None:
            raise InputError(f'--focus: "{column.name}" is a number for each region.', "leave --focus out.")
        next(file for file in regions if column in file.sample.columns.values()).give(
            column.name, Role.OUTCOME
        )
        return
    draft.question = question = question_about(draft, column)
    if focus is not None or not (question.is_number or len(column.classes) == 2):
        answers, labels = without(column.labels, column.missing).drop_nulls(), column.cells.labels
        classes = classes_of(with_labels(answers, labels), Coding("--outcome"))
        if focus is None:
            fix = f"name the class to explain with --focus: {choose_from('', named_classes(column))}"
            raise InputError(f'--outcome: "{column.name}" has {len(column.classes)} classes.', fix)
        question.is_number, question.focus = (
            False,
            focus_of(classes, labels_meant([focus], labels)[0], "outcome"),
        )
