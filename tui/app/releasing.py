"""The main screen's actions on an export: marking tables, checking them, and writing the folder."""

from itertools import count
from pathlib import Path

from engine.errors import listed
from sessions.failures import failure_of
from tui.app.actions import EXPORT
from tui.app.dialogs import Prompt
from tui.app.exporter import WRITING
from tui.app.recalling import Recalling
from tui.draw.look import plain


class Releasing(Recalling):
    def action_mark(self) -> None:
        table, request = self._table_at_hand(), self.exporter.request
        check = request.checks_on(self.status.grounds).get(table) if self.status else None
        if not (table and self.status):
            self.say("There is no table here to mark.")
        elif request.doing == WRITING:
            self.say("The marks stay as they are until the export is written.")
        elif table not in request.marked and not self.status.is_whole(table):
            self.say(f"{table} is out of date or unfinished, so it cannot be exported.")
        elif table not in request.marked and check and check.status == "held":
            self.say(f"{table} is held back. {' '.join(check.reasons)}")
        else:
            self.exporter.mark(table)
            self.record("mark", table)
            self.repaint()
            marked = self.exporter.request.marked
            self.say(
                f"{'Marked' if table in marked else 'Unmarked'} {table}; {len(marked)} marked for export."
            )

    def check_export(self) -> None:
        if self._may_export() and (problem := self._export(None)):
            self._read("The check did not start", plain(problem))

    def _export(self, folder: Path | None) -> str | None:
        """Start the command, or return why it would not start."""
        try:
            self.exporter.start(self.status.grounds if self.status else "", folder)
        except OSError as error:
            return str(failure_of(error))
        tables = ", ".join(sorted(self.exporter.request.marked)) or "all tables"
        self.record(*(("write", tables) if folder else ("run", f"the export's check of {tables}")))
        self.action_pane(EXPORT)
        return None

    def action_write(self) -> None:
        def accept(typed: str) -> str | None:
            return self._export(Path(typed.strip()).expanduser()) if typed.strip() else "Name a new folder."

        if self._may_export():
            marked = sorted(self.exporter.request.marked)
            about = (
                f"The folder for {listed(marked) if marked else 'all tables'}. The request is recorded, and "
                "later ones are checked against it."
            )
            self.app.push_screen(Prompt("Write the export", str(self._free_folder()), about, accept, "write"))

    def export_commands(self) -> dict[str, str]:
        options = self.exporter.request.options
        return {
            "To check this request": self.desk.command("export", "--preview", *options),
            "To write it": self.desk.command("export", "-o", str(self._free_folder()), *options),
        }

    def _table_at_hand(self) -> str:
        if self.at.pane != EXPORT:
            return self.pane.content.table
        item = self.at.detail or (self.pane.selected.item if self.pane.selected else ())
        return str(item[1]) if item and item[0] == "table" else ""

    def _may_export(self) -> bool:
        """Say why not, if not."""
        status, marked = self.status, sorted(self.exporter.request.marked)
        if self.exporter.is_busy:
            self.say("An export is already going; x stops it.")
        elif not (status and any(map(status.is_whole, status.tables.names))):
            self.say("Nothing can be exported yet: no table is up to date.")
        elif unfit := [table for table in marked if not status.is_whole(table)]:
            self.say(f"Out of date, so not for export: {listed(unfit)}. Run the study, or unmark it.")
        else:
            return True
        return False

    def _free_folder(self) -> Path:
        folders = (self.desk.study.with_name(f"export-{number}") for number in count(1))
        return next(folder for folder in folders if not folder.exists())
