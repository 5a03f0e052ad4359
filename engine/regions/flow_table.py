"""Where a table of flows has its columns. Planning reads this, so it imports no heavy library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.reading.files import Form, TableFile, open_table


@dataclass(frozen=True)
class FlowTable:
    section: str
    path: Path
    source: str
    target: str
    counts: Mapping[str, str]
    """For each layer its column; with a column of layers, the one column of counts under any name."""
    layer: str | None
    utility: str | None
    directed: bool
    form: Form
    missing: Sequence[str]
    """What stands in place of a count or a utility that is not given."""

    def open(self) -> tuple[TableFile, list[str]]:
        """Return the file and the columns to read, or refuse a column that it lacks."""
        wanted = [
            ("source", self.source),
            ("target", self.target),
            ("layer", self.layer),
            ("utility", self.utility),
        ]
        wanted += [("count", column) for column in self.counts.values()]
        file = open_table(self.path, [column for _, column in wanted if column], self.form)
        for key, column in wanted:
            if column:
                file.require(column, f"{self.section}.{key}")
        return file, list(dict.fromkeys(column for _, column in wanted if column))
