"""The one error that means "the input is refused"."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Input that cannot be used: what is wrong and where, and how to mend it.

    Messages travel in job logs, so they never hold a person's key or value.
    """

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\n  Fix: {self.fix}"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Return the names in quotes, cut short after `most`."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def choose_from(wrong: str, valid: Iterable[str]) -> str:
    """Return the fix for a name that is not among `valid`: the nearest one, or else the list."""
    by_lower_case = {name.lower(): name for name in valid}
    if near := get_close_matches(wrong.lower(), by_lower_case, n=1):
        return f'did you mean "{by_lower_case[near[0]]}"?'
    return f"use one of {listed(by_lower_case.values(), 30)}."
