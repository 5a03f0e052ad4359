"""What may leave of each table, as declarations.toml states it."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Declaration:
    rule: str
    """What a cell is and how it is checked, for the checker."""
    free: Sequence[str]
    labels: Sequence[str]
    counts: Sequence[str]
    meanings: Mapping[str, str]
    """Of every column that may leave."""
    withheld: Mapping[str, str]
    """Why the others may not."""
    needs: Sequence[str]


def _declaration(written: dict[str, Any], usual: Mapping[str, str]) -> Declaration:
    free, labels, counts, values = (
        written.get(kind, "").split() for kind in ("free", "labels", "counts", "values")
    )
    meanings = {**usual, **written.get("means", {})}
    released = {column: meanings[column] for column in (*free, *labels, *counts, *values)}
    return Declaration(
        written["rule"],
        free,
        labels,
        counts,
        released,
        written.get("withheld", {}),
        written.get("needs", "").split(),
    )


_WRITTEN = tomllib.loads(files(__package__).joinpath("declarations.toml").read_text(encoding="utf-8"))
DECLARED = {name: _declaration(table, _WRITTEN["means"]) for name, table in _WRITTEN["tables"].items()}
HELD: Mapping[str, str] = _WRITTEN["held"]
"""Why these tables never leave."""
