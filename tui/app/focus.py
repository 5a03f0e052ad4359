"""What the user is looking at, and what the pane was found to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rich.segment import Segment

Item = tuple[str | int | bool | None, ...]
Value = str | int
ORDER = "sort"


@dataclass(frozen=True)
class Focus:
    pane: int = 0
    views: Mapping[int, str] = field(default_factory=dict)
    """For each pane that has been turned, the table of its view."""
    chosen: Mapping[str, Value] = field(default_factory=dict)
    as_table: bool = False
    detail: Item = ()
    compared: str = ""
    """The session that waits for another to be compared with."""


@dataclass(frozen=True)
class Spot:
    """Where an item can be selected."""

    line: int
    start: int
    end: int
    item: Item
    text: str


@dataclass(frozen=True)
class Content:
    title: str = ""
    corner: str = ""
    lines: Sequence[Sequence[Segment]] = ()
    spots: Sequence[Spot] = ()
    width: int = 0
    """Of the longest line."""
    listing: str = ""
    """Names the list that is shown, so that the cursor can return to its row."""
    table: str = ""
    views: Mapping[str, str] = field(default_factory=dict)
    """The titles of the views that this study has, by their table."""
    choices: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    chosen: Mapping[str, Value] = field(default_factory=dict)
    options: Sequence[str] = ()
    """What `tiescope show` needs to give the same rows."""
    is_old: bool = False
    stepping: str = ""
    """The facet that left and right step through."""
    regions: Mapping[str, str] = field(default_factory=dict)
    """Names by code, if regions can be looked up here."""


def model_label(feature_set: str, dine: bool) -> str:
    return feature_set.replace("embeddings_covariates", "both") + (", DINE" if dine else "")
