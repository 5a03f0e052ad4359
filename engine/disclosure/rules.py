"""The rules of an output check. The study file reads this, so it imports no heavy library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    min_persons: int = 10
    min_freedom: int = 10
    group_share: float = 0.9
    """A level with this share of its group, or more, is hidden."""
    largest_share: float = 0.5
    """No person may hold more than this of a cell's absolute total."""
    top_two_share: float = 0
    """The two largest contributors must together hold less than this; 0 is no limit."""
    rest_share: float = 0
    """All but those two must together hold at least this share of what the largest holds."""
    hide_zeros: bool = True
    round_to: int = 1
    mark_hidden: bool = False
    """Whether a hidden cell says so, or is empty."""
    file_type: str = "csv"
    most_rows: int = 0
    most_bytes: int = 0
    """Both are for one file; 0 is no limit."""


RULE_SETS = {
    "cbs": Rules(),
    "denmark": Rules(min_persons=3, file_type="txt"),
    "opensafely": Rules(
        min_persons=8,
        group_share=1,
        hide_zeros=False,
        round_to=5,
        mark_hidden=True,
        most_rows=5000,
        most_bytes=16_000_000,
    ),
    "acro": Rules(group_share=1, largest_share=1, top_two_share=0.9, rest_share=0.1),
}
