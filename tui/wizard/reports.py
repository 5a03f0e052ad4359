"""Guesses and amounts in words, for the commands `new` and `check` and for the wizard alike."""

from collections.abc import Sequence
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from engine.errors import listed
from sessions.setup.draft import ATTRIBUTES, IN_A_NETWORK, Draft, Holds, Input, Role, columns_in
from sessions.setup.links import links_of
from sessions.setup.outcomes import likely_outcomes
from sessions.setup.samples import Sample
from sessions.setup.writing import declared_missing, left_out, run_command
from tui.draw.look import plain

TIME_UNITS = ((2 * 86_400, 86_400, "days"), (2 * 3600, 3600, "h"), (120, 60, "min"), (0, 1, "s"))


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    unit, name = next((unit, name) for least, unit, name in TIME_UNITS if seconds >= least)
    amount = seconds / unit
    return f"{amount:.1f} {name}" if amount < 9.95 and unit > 1 else f"{_rounded(amount):,} {name}"


def _rounded(value: float) -> int:
    """Keep two digits at most: an estimate is no surer than that."""
    return round(float(f"{value:.2g}"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rows_in(sample: Sample) -> str:
    return counted(sample.rows, "row") if sample.whole else f"about {_rounded(sample.rows):,} rows"


def held_in(file: Input) -> str:
    return f"{file.holds} of {file.network}" if file.holds in IN_A_NETWORK and file.network else file.holds


def aligned(rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Return rows as lines of columns, of which those numbered in `right` keep to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if at in right else set_cell_size(cell, width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line).plain, flush=True)


def print_draft(draft: Draft, path: Path) -> None:
    unused = left_out(draft)
    for file in draft.inputs:
        if file in unused:
            say(f"{file.sample.path}{file.sample.sheet_in_brackets}: not used: {unused[file]}")
            continue
        say(
            f"{file.sample.path}{file.sample.sheet_in_brackets}: {held_in(file)}"
            + (f", {rows_in(file.sample)}" if file.sample.rows else "")
        )
        roles = [
            name if name == role else f"{name} ({role})"
            for name, role in file.roles.items()
            if role not in (*ATTRIBUTES, Role.VARIABLE)
        ]
        others = len(file.roles) - len(roles)
        noun = "variable" if file.holds in (Holds.REGIONS, Holds.STATISTICS) else "attribute"
        if roles:
            say("  " + ", ".join([*roles, *([counted(others, noun)] if others else [])]))
        for name, codes in declared_missing([file], draft.question).items():
            say(f"  {name}: {', '.join(codes)} declared missing")
        for column in columns_in([file], Role.CODES):
            say(f"  {column.name}: its numbers are taken as codes")
        for good, said in links_of(draft, file):
            if not good:
                say(f"  ! {said}")
    say("", f"Wrote {path}. Read it through: these are guesses.")
    if draft.question:
        covariates = ", ".join(draft.question.covariates) or "none"
        say(f"It predicts {draft.question.column.name}. Covariates: {covariates}.")
    elif likely := likely_outcomes(draft):
        say(f"It has no outcome yet; it lists likely columns, such as {listed(c.name for c in likely[:3])}.")
    say(f"Next: {run_command(path, 'check')}")
