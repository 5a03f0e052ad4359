"""The export that the user puts together. `tiescope export` checks and writes it, in its own process."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sessions.exports.outcome import Checked
from tui.app.desk import Desk
from tui.app.worker import Ended, Worker

CHECKING, WRITING = "Checking", "Writing"


@dataclass(frozen=True)
class Request:
    marked: frozenset[str] = frozenset()
    """With none, every table is asked for."""
    doing: str = ""
    progress: str = ""
    checks: Mapping[str, Checked] = field(default_factory=dict)
    grounds: str = ""
    """The digest of the results and rules that the checks hold for."""
    folder: Path | None = None
    """Where it is being written, or has been."""
    problem: str = ""

    @property
    def options(self) -> list[str]:
        return [word for table in sorted(self.marked) for word in ("--table", table)]

    def checks_on(self, grounds: str) -> Mapping[str, Checked]:
        return self.checks if self.grounds == grounds else {}


class Exporter:
    def __init__(self, desk: Desk) -> None:
        self.request, self._desk = Request(), desk
        self._worker: Worker | None = None
        self._is_stopping = False

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def mark(self, table: str) -> None:
        """Mark a table, or take its mark away."""
        self.request = replace(self.request, marked=self.request.marked ^ {table}, folder=None, problem="")

    def start(self, grounds: str, folder: Path | None) -> None:
        """Check the request, and with a folder, write it too."""
        how = f"--out={folder}" if folder else "--preview"
        self._worker = self._desk.worker("export", how, "--json", *self.request.options)
        self._is_stopping = False
        self.request = Request(
            self.request.marked,
            WRITING if folder else CHECKING,
            checks=self.request.checks_on(grounds),
            grounds=grounds,
            folder=folder,
        )

    def poll(self) -> str | None:
        """Return None if nothing has changed; else what to tell the user, if anything."""
        if not self._worker:
            return None
        if ended := self._worker.ended():
            self._worker = None
            return self._finished(ended)
        if (line := self._worker.last_line()) == self.request.progress:
            return None
        self.request = replace(self.request, progress=line)
        return ""

    def stop(self) -> None:
        if self._worker:
            self._is_stopping = True
            self._worker.stop()

    def close(self) -> None:
        """No one would see a preview; an export that is being written goes on."""
        if self.request.doing == CHECKING:
            self.stop()

    def _finished(self, ended: Ended) -> str:
        doing, request = self.request.doing, replace(self.request, doing="", progress="")
        if not ended.status:
            checks = {row["table"]: Checked(**row) for row in json.loads(ended.printed)}
            earlier = {} if request.folder else request.checks  # a written request bears on later checks
            self.request = replace(request, checks={**earlier, **checks})
            return (
                "The export is written." if request.folder else "The export is checked; nothing was written."
            )
        if self._is_stopping:
            self.request = replace(request, folder=None)
            return "The export was stopped."
        problem = ended.error or f"It ended with status {ended.status}; press y for the command."
        self.request = replace(request, folder=None, problem=problem)
        return f"{doing} the export failed; pane 0 says why."
