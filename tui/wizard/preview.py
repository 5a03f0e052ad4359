"""Step 2: the first rows of each file, or what is wrong with it. The rows go to the screen alone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from engine.errors import InputError
from engine.reading.columns import with_labels
from engine.reading.keys import as_labels
from sessions.setup.draft import Draft
from sessions.setup.guessing import guess
from sessions.setup.samples import Sample, sample_of
from tui.wizard.reports import counted, rows_in
from tui.wizard.step import ERROR, GOOD, MUTED, Key, Rows, Step, fitted, line, lines, widest

SHOWN_ROWS, WIDEST_CELL = 40, 20


def _read(paths: Sequence[Path]) -> Draft:
    return guess([sample_of(path) for path in paths])


def _about(sample: Sample) -> str:
    if sample.problem:
        return "cannot be read"
    if sample.is_shapes:
        return "GeoJSON"
    return f"{sample.format} · {counted(len(sample.columns), 'column')} · {rows_in(sample)}"


class PreviewStep(Step):
    NAME = "Preview"
    DEFAULT_CSS = """
    PreviewStep > Rows, PreviewStep > Rows:focus { height: auto; max-height: 40%; }
    PreviewStep > Static {
        height: 1fr;
        padding: 0 1;
        border: solid $foreground 25%;
        border-title-color: $text-muted;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._rows, self._table = Rows("Files"), Static()
        self._first_column, self._more_columns = 0, False

    def compose(self) -> ComposeResult:
        yield self._rows
        yield self._table

    def enter(self) -> None:
        self.screen.set_focus(self._rows)
        if list(dict.fromkeys(file.sample.path for file in self.draft.inputs)) == self.wizard.choices.files:
            self.draw()
        else:
            self._read()

    def lead(self) -> Content:
        if broken := sum(file.sample.problem is not None for file in self.draft.inputs):
            return line(f"{counted(broken, 'file')} cannot be read: mend and read again, or go on without.")
        return line("Check that each file is split into the right columns.")

    def keys(self) -> list[Key]:
        scrolls = self._first_column or self._more_columns
        return [
            Key("up", partial(self.wizard.move, -1), "file", "up/down"),
            Key("left", partial(self._shift, -1), "columns" if scrolls else "", "left/right"),
            Key("right", partial(self._shift, 1)),
            Key("r", self._read, "reread"),
            Key("enter", self._go_on, "next"),
        ]

    def draw(self, at: int | None = None) -> None:
        samples = [file.sample for file in self.draft.inputs]
        names = widest((sample.name for sample in samples), self.width - 4 - widest(map(_about, samples), 50))
        self._rows.fill(
            [
                line(
                    ("x ", ERROR) if sample.problem else ("√ ", GOOD),
                    fitted(sample.name, names),
                    (f"  {_about(sample)}", ERROR if sample.problem else MUTED),
                )
                for sample in samples
            ],
            at,
        )
        self._draw_table()

    def moved(self, rows: Rows) -> None:
        self._first_column = 0
        self._draw_table()

    def _draw_table(self) -> None:
        self._more_columns, self._table.border_title = False, line("First rows")
        if not self.draft.inputs:
            self._table.update("")
            return
        sample = self.draft.inputs[self._rows.at].sample
        if problem := sample.problem:
            self._table.border_title = line("What is wrong")
            said = problem.problem.replace(str(sample.path), sample.name)
            self._table.update(lines([line((said, ERROR)), line(("Fix: ", "bold"), problem.fix)]))
        elif sample.is_shapes:
            self._table.update(line(("Outlines of regions, for maps.", MUTED)))
        else:
            self._table.update(self._first_rows(sample))

    def _first_rows(self, sample: Sample) -> Content:
        shown: list[list[str]] = []
        room = self.width + 3
        for column in list(sample.columns.values())[self._first_column :]:
            values = column.cells.values.head(SHOWN_ROWS)
            values = with_labels(as_labels(values), column.cells.labels)
            cells = [column.name, *values.cast(str).fill_null("")]
            width = widest(cells, WIDEST_CELL)
            if (room := room - width - 2) < 0:
                self._more_columns = True
                break
            shown.append([fitted(cell, width) for cell in cells])
        if len(shown) < len(sample.columns):
            first, last = self._first_column + 1, self._first_column + len(shown)
            self._table.border_title = line(f"First rows · columns {first}-{last} of {len(sample.columns)}")
        rows = ["  ".join(cells) for cells in zip(*shown, strict=True)]
        return lines(line((row, "" if number else "bold")) for number, row in enumerate(rows))

    def _shift(self, by: int) -> None:
        if self._more_columns if by > 0 else self._first_column:
            self._first_column += by
            self._draw_table()

    def _read(self) -> None:
        def show(draft: Draft) -> None:
            self.wizard.choices.draft, self._first_column = draft, 0
            self.draw(next((at for at, file in enumerate(draft.inputs) if file.sample.problem), 0))

        self.wizard.choices.draft = Draft([])
        self.draw()
        self.wizard.work("Reading the first rows", partial(_read, list(self.wizard.choices.files)), show)

    def _go_on(self) -> None:
        if all(file.sample.problem for file in self.draft.inputs):
            raise InputError("No file could be read.", "mend one and press r, or press b and tick others.")
        self.wizard.go_on()
