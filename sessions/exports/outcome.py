"""What came of a request, table by table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Status = Literal["passes", "partly hidden", "review", "held"]


@dataclass(frozen=True)
class Checked:
    table: str
    status: Status
    """A table for `review` is written, but holds something that the rules cannot judge."""
    rows: int
    hidden: int
    """The rows with a hidden cell."""
    reasons: list[str]


@dataclass(frozen=True)
class Request:
    rules: str
    tables: list[Checked]
    advice: list[str]
    folder: Path | None = None
    record: Path | None = None
    """Where the workspace keeps it, for later requests to be compared with. A preview has neither."""
