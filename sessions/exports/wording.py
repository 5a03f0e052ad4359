"""The rules, and what they did to a table, in sentences."""

from collections import Counter
from collections.abc import Iterator

from engine.disclosure import primary
from engine.disclosure.decision import THIS_REQUEST
from engine.disclosure.rules import Rules
from engine.errors import listed
from sessions.exports.earlier import FOLDER
from sessions.exports.release import HIDDEN_LABEL, REDACTED
from sessions.exports.sheet import Sheet
from sessions.sections import StudyFile


def _percent(share: float) -> str:
    return f"{share * 100:g}%"


def rule_sentences(rules: Rules) -> Iterator[str]:
    """Yield the checks in their order."""
    yield (
        f"Count. A cell needs {rules.min_persons} distinct persons; a pair of regions needs so many on each "
        f"side. A count of zero {'is hidden' if rules.hide_zeros else 'may stay'}. A model or a correlation "
        f"needs {rules.min_freedom} degrees of freedom."
    )
    limits = [f"no person holds more than {_percent(rules.largest_share)}"] * (rules.largest_share < 1)
    limits += [f"the two largest hold less than {_percent(rules.top_two_share)}"] * bool(rules.top_two_share)
    limits += [f"all others hold at least {_percent(rules.rest_share)} of what the largest holds"] * bool(
        rules.rest_share
    )
    yield (
        f"Dominance. Of a cell's absolute total, {' and '.join(limits)}. A tie counts in full for both its "
        "persons."
        if limits
        else "Dominance. No limit is set."
    )
    yield f"Group share. A level that {_percent(rules.group_share)} or more of its group have is hidden."
    yield (
        "Secondary hiding. Where a total is released or known, further cells are hidden, until the hidden "
        "ones are at least two, pass these checks together, and cannot be solved from the totals."
    )
    yield (
        f"Differencing. A cell is hidden if its persons differ by fewer than {rules.min_persons}, but by "
        "some, from those of another version of it, in this request or in an earlier one of the project."
    )
    yield (
        f"Rounding. Counts are then rounded to the nearest {rules.round_to}, and rates and indices computed "
        "from them."
        if rules.round_to > 1
        else "Rounding. Counts are not rounded."
    )


def how_hidden(rules: Rules) -> str:
    shown = (
        f"reads {REDACTED}, and an undefined one is empty"
        if rules.mark_hidden
        else "is empty, like an undefined one"
    )
    return (
        f"A hidden cell {shown}. What is derived from it is hidden too. The hidden levels of a variable are "
        f"one row, named {HIDDEN_LABEL}. The files do not tell which check hid a cell."
    )


def unchecked_flows(study: StudyFile) -> Iterator[str]:
    if public := [name for name, flows in study.flow_networks.items() if flows.public]:
        yield (
            f"Rows of the flows {listed(public)} are not checked, and may hold small counts: the study "
            "declares them public."
        )


def cause(rule: str, against: str | None, rules: Rules) -> str:
    if rule == primary.DIFFERENCING:
        other = "another cell of this request" if against in (None, THIS_REQUEST) else f"a cell of {against}"
        return f"fewer than {rules.min_persons} persons away from {other}"
    return {
        primary.FEW: f"fewer than {rules.min_persons} persons",
        primary.ZERO: "a count of zero",
        primary.DOMINANCE: "too large a share of one or two persons",
        primary.GROUP_SHARE: f"{_percent(rules.group_share)} or more of a group alike",
        primary.NO_SPREAD: "all or nearly all with the same value",
        primary.FREEDOM: f"fewer than {rules.min_freedom} degrees of freedom",
        primary.SECONDARY: f"to prevent subtraction{f', as in {against}' if against else ''}",
        primary.UNCOUNTED: "not the persons who were checked, as when some have no vector",
    }[rule]


def reasons_of(sheet: Sheet) -> Iterator[str]:
    counts = Counter[str]()
    for rule, against, count in (
        sheet.hidden_rows().group_by("rule", "against", maintain_order=True).len().rows()
    ):
        counts[cause(rule, against, sheet.rules)] += count
    for text, count in counts.items():
        yield f"Hidden in {count:,} row{'s' * (count > 1)}: {text}."
    if sheet.undeclared:
        yield f"Left out, for want of a declared rule: {', '.join(sheet.undeclared)}."
    yield from filter(None, [sheet.left_out, *sheet.doubts, *sheet.notes])


def advice_on(against: list[str]) -> str:
    folders = ", ".join(f"{FOLDER}/{name.split()[-1]}" for name in against)
    return (
        f"Some cells are hidden because of {' and '.join(against)}. If such a request never left, delete its "
        f"folder from the workspace ({folders}) and export again."
    )
