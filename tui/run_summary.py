"""The summary of a run, which is kept so that a run with nothing to do prints it without planning."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from rich.segment import Segment, Segments

from engine.threads import allowed_cores
from sessions import settled
from sessions.digests import digest_of
from sessions.places import find_study, workspace_beside
from sessions.store import Workspace
from tui.draw.look import standard_output
from tui.progress import watching

if TYPE_CHECKING:
    from sessions.study import Study

DRAWING_VARIABLES = ("TIESCOPE_", "POLARS_FMT_", "UNICODE_VERSION")


class RunSummary:
    """Made before the run, so that it notes the code that is loaded and not what is on disk hours later."""

    def __init__(self) -> None:
        self._console = standard_output()
        # An old Windows console is coloured by calls, which no text can repeat.
        is_able = not self._console.legacy_windows and not _has_computed()
        self._code = settled.code_in_use() if is_able else None

    def repeat(self, study: Path, workspace: Path | None, jobs: int | None) -> bool:
        """Do all that a whole run would, and return True, if it is known to have nothing to compute."""
        if not self._code:
            return False
        study = find_study(study)
        opened = Workspace(workspace or workspace_beside(study), defer_large=True, study=study)
        with watching() as listener:
            summary = settled.repeat(study, opened, self._conditions(), allowed_cores(jobs), listener)
        if summary is not None:
            self._write(summary)
        return summary is not None

    def print(self, study: "Study") -> None:
        """Print it after a run, and keep it if the study has nothing left to do."""
        from sessions.tables import Tables
        from tui.printing import print_summary

        self._console = standard_output()  # the window may have another size by now
        if not (self._code and (found := settled.find(study.path))):
            print_summary(study.results(), self._console)
            return
        plan, conditions = study.plan(), self._conditions()
        with self._console.capture() as summary:
            print_summary(Tables(plan.steps.values()), self._console)
        self._write(summary.get())
        if conditions == self._conditions():
            settled.remember(plan, study.path, found, conditions, summary.get())

    def _write(self, drawn: str) -> None:
        self._console.print(Segments([Segment(drawn)]), crop=False)

    def _conditions(self) -> str:
        console = self._console
        look = console.width, console.is_terminal, console.encoding, console.color_system, console.no_color
        variables = sorted(pair for pair in os.environ.items() if pair[0].startswith(DRAWING_VARIABLES))
        return digest_of([self._code, look, variables])


def _has_computed() -> bool:
    """In such a process a record saves little, and the source on disk may not be the code in memory."""
    return "polars" in sys.modules
