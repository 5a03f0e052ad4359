"""Keys and relation codes of Statistics Netherlands (CBS), however a conversion has spelled them."""

from collections.abc import Mapping, Sequence

import polars as pl

from engine.network.codes import LABELS
from engine.reading.files import TableFile, folded
from engine.reading.layouts import CBS_SOURCE, CBS_TARGET
from engine.reading.notation import ROUNDED, in_digits

DIGITS, USUAL_LETTER = 9, "R"
USUAL_LETTER_IN_WORDS = r"\bWEL IN (DE )?(GBA|BRP)"
DUTCH_LABELS = {
    101: "buur",
    102: "buurtgenoot",
    201: "collega",
    301: "ouder",
    302: "co-ouder",
    303: "grootouder",
    304: "kind",
    305: "kleinkind",
    306: "volle broer/zus",
    307: "halfbroer/halfzus",
    308: "broer/zus (vol of half onbekend)",
    309: "volle neef/nicht",
    310: "neef/nicht",
    311: "oom/tante",
    312: "gehuwde partner",
    313: "ongehuwde partner",
    314: "schoonouder",
    315: "schoonkind",
    316: "zwager/schoonzus",
    317: "stiefouder",
    318: "stiefkind",
    319: "stiefbroer/stiefzus",
    320: "aangetrouwde volle neef/nicht",
    321: "aangetrouwde neef/nicht",
    322: "aangetrouwde oom/tante",
    401: "huisgenoot",
    402: "huisgenoot (institutioneel)",
    501: "klasgenoot basisonderwijs",
    502: "klasgenoot speciaal onderwijs",
    503: "klasgenoot voortgezet onderwijs",
    504: "klasgenoot mbo",
    505: "klasgenoot hbo",
    506: "klasgenoot wo",
}
"""Translations, not the official wording, so a study can give its own."""


def key_columns(file: TableFile, written: Sequence[str]) -> Sequence[str]:
    """Return a key's columns as letter and number if the file has both, or else the number alone."""
    for letter, number in (CBS_SOURCE, CBS_TARGET):
        if set(map(folded, written)) - {folded(letter)} == {folded(number)}:
            return [letter, number] if file.has(letter) else [number]
    return written


def whole_keys(parts: Sequence[pl.Series]) -> list[pl.Series]:
    """Return a key's parts as a letter and nine digits. A number alone has the usual letter."""
    if len(parts) == 2:
        return [_letters(parts[0]), padded(parts[1])]
    if len(parts) == 1:
        numbers = padded(parts[0].str.replace(r"^([A-Z])(\d{9})$", "${1}|${2}"))
        return [numbers.str.replace(r"^(\d{9})$", USUAL_LETTER + "|${1}")]
    return list(parts)


def padded(numbers: pl.Series) -> pl.Series:
    """Give back the zeros in front that a spreadsheet took, and drop the ".0" that it added."""
    if ((numbers.str.len_bytes() == DIGITS) & ~numbers.str.ends_with(".0")).all():
        return numbers
    bare = numbers.str.extract(r"^(\d{1,9})([.,]0+)?$")
    if bare.null_count() > numbers.null_count():  # R writes 100000 as 1e+05
        exact = numbers.set(numbers.str.contains(ROUNDED).fill_null(False), None)
        bare = in_digits(exact).str.extract(r"^(\d{1,9})$")
    return bare.str.zfill(DIGITS).fill_null(numbers)


def _letters(letters: pl.Series) -> pl.Series:
    if (letters == USUAL_LETTER).all():
        return letters
    distinct = letters.drop_nulls().unique()
    capitals = distinct.str.to_uppercase()
    return letters.replace(distinct, capitals.str.replace(f"^.*{USUAL_LETTER_IN_WORDS}.*$", USUAL_LETTER))


def relation_codes(relations: pl.Series, own: Mapping[str, str]) -> pl.Series:
    """Return codes in place of labels: the study's `own`, then ours. What is not known stays as it is."""
    if (relations.str.len_bytes() == 3).all() and not own:
        return relations
    codes = {folded(label): str(code) for labels in (LABELS, DUTCH_LABELS) for code, label in labels.items()}
    codes |= {folded(label): code for label, code in own.items()}
    distinct = relations.drop_nulls().unique()
    numbers = in_digits(distinct).str.extract(r"^(\d{3})($|\s)").fill_null(distinct)
    meant = [codes.get(folded(label), number) for label, number in zip(distinct, numbers, strict=True)]
    return relations.replace(distinct, pl.Series(meant, dtype=pl.String))
