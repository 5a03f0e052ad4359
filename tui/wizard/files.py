"""Step 1: tick the files."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from engine.errors import InputError
from sessions.setup.room import size
from sessions.setup.samples import files_under, is_data_file, is_data_folder
from tui.wizard.reports import counted
from tui.wizard.step import ACCENT, GOOD, MUTED, Field, Key, Rows, Step, fitted, line, tick, widest


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str
    bytes: int | None = None
    """None for a folder."""


def _entries(folder: Path) -> list[Entry]:
    paths = sorted(folder.iterdir(), key=lambda path: path.name.casefold())
    return [
        *([Entry(folder.parent, "../")] if folder.parent != folder else []),
        *(Entry(path, f"{path.name}/") for path in paths if is_data_folder(path)),
        *(
            Entry(path, path.name, path.stat().st_size)
            for path in paths
            if is_data_file(path) and path.is_file()
        ),
    ]


class FilesStep(Step):
    NAME = "Files"
    DEFAULT_CSS = "FilesStep > Static { max-height: 2; }"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._entries = folder, list[Entry]()
        self._rows, self._ticked = Rows(), Static()

    def compose(self) -> ComposeResult:
        yield self._rows
        yield Field("The path of a file or folder")
        yield self._ticked

    def enter(self) -> None:
        self.screen.set_focus(self._rows)
        self._open(self._folder)

    def lead(self) -> Content:
        return line("Tick the files of the study: ties, and any on persons, a survey or regions.")

    def keys(self) -> list[Key]:
        if self.query_one(Field).display:
            return self.field_keys(self._take_path, "open the folder, or tick the file")
        here = self._here()
        on_folder = here is not None and here.bytes is None
        opens = on_folder and not self.wizard.choices.files
        return [
            Key("space", self.pick, "tick"),
            Key("a", self._tick_all, "all"),
            Key("left backspace", partial(self._open, self._folder.parent), "folder up"),
            Key("right", self._open_here, "open" if on_folder and not opens else ""),
            Key("slash", self.query_one(Field).open, "path", "/"),
            Key("enter", self._open_here, "open") if opens else Key("enter", self._go_on, "next"),
        ]

    def draw(self, at: int | None = None) -> None:
        files = self.wizard.choices.files
        names, rows = widest((entry.label for entry in self._entries), self.width - 18), []
        for entry in self._entries:
            label = fitted(entry.label, names)
            if entry.bytes is not None:
                rows.append(line(tick(entry.path in files), label, (f"  {size(entry.bytes):>7}", MUTED)))
            elif self._is_up(entry):
                rows.append(line("    ", (label, MUTED)))
            else:
                inside = sum(entry.path in file.parents for file in files)
                rows.append(
                    line(tick(inside > 0), (label, ACCENT), (f"  {inside} ticked" if inside else "", MUTED))
                )
        self._rows.fill(rows, at)
        self._rows.border_title = line(fitted(str(self._folder), self.width - 4).rstrip())
        if files:
            listing = shorten(", ".join(file.name for file in files), 2 * self.width - 40, placeholder=" ...")
            self._ticked.update(line((f"√ {counted(len(files), 'file')}: ", GOOD), listing))
        else:
            self._ticked.update(
                line(("Listed are folders, text, Parquet, SPSS, Stata, Excel, graphs and GeoJSON.", MUTED))
            )

    def pick(self) -> None:
        if (here := self._here()) is None:
            return
        inside = [file for file in self.wizard.choices.files if here.path in file.parents]
        if self._is_up(here):
            self._open_here()
        elif here.bytes is not None:
            self._toggle([here.path])
            self._rows.go_to(self._rows.at + 1)
        elif inside:
            self._toggle(inside)
        else:
            self.wizard.work("Looking for files", partial(files_under, [here.path]), self._toggle)

    def _here(self) -> Entry | None:
        return self._entries[self._rows.at] if self._entries else None

    def _is_up(self, entry: Entry) -> bool:
        return entry.path == self._folder.parent

    def _toggle(self, paths: list[Path]) -> None:
        """Tick them all, or untick them if they all are."""
        files = self.wizard.choices.files
        if all(path in files for path in paths):
            files[:] = [file for file in files if file not in paths]
        else:
            files += [path for path in paths if path not in files]
        self.draw()

    def _tick_all(self) -> None:
        self._toggle([entry.path for entry in self._entries if entry.bytes is not None])

    def _open_here(self) -> None:
        if (here := self._here()) and here.bytes is None:
            self._open(here.path)

    def _open(self, folder: Path, on: Path | None = None) -> None:
        def show(entries: list[Entry]) -> None:
            wanted, self._folder, self._entries = on or self._folder, folder, entries
            ranks = [
                (
                    entry.path == wanted and not self._is_up(entry),
                    entry.bytes is not None,
                    not self._is_up(entry),
                )
                for entry in entries
            ]
            self.draw(ranks.index(max(ranks)) if ranks else 0)

        self.wizard.work("Opening the folder", partial(_entries, folder), show)

    def _take_path(self, text: str) -> None:
        def find() -> tuple[Path, bool]:
            path = Path(os.path.normpath(self._folder / Path(text).expanduser()))
            return (path, True) if path.is_dir() else (files_under([path])[0], False)

        def take(found: tuple[Path, bool]) -> None:
            path, is_folder = found
            self.close_field()
            if not is_folder and path not in self.wizard.choices.files:
                self._toggle([path])
            self._open(path if is_folder else path.parent, path)

        self.wizard.work("Looking for it", find, take)

    def _go_on(self) -> None:
        if not self.wizard.choices.files:
            raise InputError("No file is ticked.", "press space on each file, or a for all in this folder.")
        self.wizard.go_on()
