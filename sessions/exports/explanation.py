"""The texts of a request: one that explains the release, and one for the checker."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from engine.disclosure.rules import RULE_SETS, Rules
from sessions.exports.outcome import Checked
from sessions.exports.release import COLUMNS, STUDY
from sessions.exports.sheet import Sheet
from sessions.exports.wording import how_hidden, rule_sentences, unchecked_flows
from sessions.sections import StudyFile
from sessions.steps import version_of
from sessions.tables import DESCRIPTIONS, Row

WIDTH = 100
METHODS = {
    (
        "embeddings",
        "dine",
        "scores",
        "verdicts",
    ): "Each person gets a vector from their place in the network (an "
    "embedding), learnt from the ties or read from a file. Models predict each outcome from the vectors and "
    "from covariates, and are scored on persons whom they have not seen, by nested cross-validation.",
    ("importance", "shap_deciles", "utility", "strength"): "SHAP values tell how much each input adds to a "
    "prediction, and select one dimension of the embedding. Its edge utility is what it adds to the "
    "similarity of two tied persons; a person's strength is the sum over their ties.",
    ("connectivity", "decay", "similarity", "communities"): "Ties are summed by pair of regions, weighed by "
    "population and by distance, and the regions grouped into communities. The regions' codes, names, places "
    "and populations are taken to be public.",
}
"""By the tables that call for each."""


def release_text(
    sheets: Sequence[Sheet],
    released: Mapping[str, pl.DataFrame],
    rules_name: str,
    rules: Rules,
    study: StudyFile,
) -> str:
    """It draws on the released tables alone, so it tells no more than they do."""
    parts = [
        _heading("Tables for release", "="),
        _paragraph(
            f"These tables were prepared by tiescope {version_of('tiescope')}. Each passes the configured "
            "rules, which are stated below. Only the agency's output check can release them. They hold no "
            "key, no row of a person or a tie, no fitted model, and no minimum or maximum of persons."
        ),
        _heading("Population"),
        *map(
            _paragraph,
            [*filter(None, [study.export.population]), *_population(released)]
            or ["No table here counts it."],
        ),
        _heading("Method"),
        *(_paragraph(text) for tables, text in METHODS.items() if any(table in released for table in tables)),
        _paragraph(
            f"The table {STUDY} has the settings as run, and the table {COLUMNS} the type of every column."
        ),
        *_rules(rules_name, rules),
        *map(_paragraph, [*unchecked_flows(study), how_hidden(rules)]),
        _paragraph(
            "A label that a spreadsheet would take for a formula has an apostrophe in front. Files are UTF-8."
        ),
    ]
    for sheet in sheets:
        parts += [
            _heading(f"{sheet.name}: {DESCRIPTIONS[sheet.name]}"),
            _paragraph(
                " ".join(filter(None, [sheet.declared.rule, *sheet.notes, sheet.left_out, *sheet.doubts]))
            ),
            _listing((column, sheet.declared.meanings[column]) for column in sheet.columns),
        ]
    return "\n\n".join(parts) + "\n"


def checker_text(sheets: Sequence[Sheet], checked: Sequence[Checked], rules_name: str, rules: Rules) -> str:
    columns = {
        "columns": "the released columns that this check decides; a row of a table may have several checks",
        "distinct_persons": "the persons behind the cell, unweighted and unrounded",
        "fewest": "those in its smallest part that must pass by itself: a side of a pair, a class in a fold",
        "largest_share": "the largest contribution of one person, over the cell's absolute total",
        "freedom": "the degrees of freedom of a model or a correlation",
        "hidden_by": "the rule that hid it, or the cell that it is derived from; empty if it passes",
        "compared_with": "the request that it was compared with",
    }
    parts = [
        _heading("FOR THE OUTPUT CHECKER ONLY. NOT FOR RELEASE", "="),
        _paragraph(
            "This folder shows small counts and hidden labels, and must stay in the secure environment. Each "
            "file is the evidence for the released table of the same name. After the columns that name a row "
            "come:"
        ),
        _listing(columns.items()),
        _paragraph(
            "A table without a file rests on no persons, or was computed from the released pairs of regions."
        ),
        *_rules(rules_name, rules),
    ]
    withheld = {sheet.name: sheet.declared.withheld for sheet in sheets}
    for table in checked:
        left_out = [
            f"The column {name} is withheld: {why}." for name, why in withheld.get(table.table, {}).items()
        ]
        parts += [
            _heading(f"{table.table}: {table.status}"),
            _paragraph(" ".join([*table.reasons, *left_out])),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _population(released: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    def amount(count: float | None, unit: str) -> str:
        return f"a hidden number of {unit}" if count is None else f"{count:,.0f} {unit}"

    def rows(table: str) -> list[Row]:
        return released[table].to_dicts() if table in released else []

    for row in rows("networks"):
        sizes = amount(row["persons"], "persons"), amount(row["ties"], "ties")
        yield f'The network "{row["network"]}" has {" and ".join(sizes)}.'
    for row in rows("outcomes"):
        yield f'The outcome "{row["outcome"]}" is analysed for {amount(row["persons"], "persons")}.'
    for row in rows("region_networks"):
        persons = amount(row["persons"], "persons")
        yield f'By region, "{row["network"]}" covers {persons} in {row["regions"]:,} regions.'


def _rules(name: str, rules: Rules) -> Iterator[str]:
    usual = vars(RULE_SETS[name])
    changed = [
        f"{key} = {value} (usually {usual[key]})" for key, value in vars(rules).items() if value != usual[key]
    ]
    yield _heading("Rules")
    yield _paragraph(
        f'The set of rules is "{name}"'
        + (f", with the project's own {'; '.join(changed)}." if changed else ".")
    )
    yield "\n".join(_paragraph(text, f"{number}. ") for number, text in enumerate(rule_sentences(rules), 1))


def _heading(text: str, line: str = "-") -> str:
    return f"{text}\n{line * len(text)}"


def _paragraph(text: str, start: str = "") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start))


def _listing(meanings: Iterable[tuple[str, str]]) -> str:
    return "\n".join(_paragraph(meaning, f"  {column:20} ") for column, meaning in meanings)
