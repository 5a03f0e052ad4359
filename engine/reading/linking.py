"""A link file, which leads from a survey's own keys to those of the register."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.reading import cbs
from engine.reading.columns import Code, without
from engine.reading.files import Form, TableFile, open_table
from engine.reading.joining import Reading, joined
from engine.reading.keys import KEY, keys_of, link, refuse_repeated, refuse_rounded, without_gaps


@dataclass(frozen=True)
class LinkFile:
    path: Path
    survey: Sequence[str]
    person: Sequence[str]
    form: Form
    is_cbs: bool
    missing: Sequence[Code] = ()
    """What stands in place of a person's key where no link was made."""

    def open(self) -> tuple[TableFile, Sequence[str]]:
        """Return the file and the columns of the persons' key, or refuse a column that it lacks."""
        file = open_table(self.path, [*self.survey, *self.person], self.form)
        person = cbs.key_columns(file, self.person) if self.is_cbs else self.person
        for side, names in (("survey", self.survey), ("person", person)):
            for name in names:
                file.require(name, f"survey.link.{side}")
        return file, person

    def person_keys(self, survey_keys: pl.Series, survey: Path) -> tuple[pl.Series, Reading]:
        """Return each respondent's key in the register, or null where no link was made."""
        file, person = self.open()
        columns = list(dict.fromkeys([*self.survey, *person]))
        rows = without_gaps(file.read(columns), columns)
        rows = rows.with_columns(without(rows[name], self.missing) for name in person)
        refuse_rounded(rows, columns, self.path)
        respondents = keys_of(rows, self.survey, self.path)
        refuse_repeated(rows.with_columns(respondents), self.survey, self.path)
        places = link(survey_keys, respondents, f"{survey} and {self.path}")
        answered = rows.with_columns(keys_of(rows, person, self.path, is_cbs=self.is_cbs))
        answered = answered.select(pl.all().gather(places))
        try:
            refuse_repeated(answered, person, self.path)
        except InputError as error:
            fix = "link each person once; if that key means no link, list it in link as missing = [...]."
            raise InputError(error.problem, fix) from None
        return answered[KEY], joined(Reading(file.tally, rows.height), respondents, places)
