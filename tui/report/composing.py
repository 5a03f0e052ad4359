"""From a release to the files of a report."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import matplotlib.style

from engine.progress import Progress
from sessions.findings.phrases import named
from tui.report.catalogue import exhibits_of
from tui.report.exhibits import Listing, Plate
from tui.report.findings import released_findings
from tui.report.methods import methods, preface
from tui.report.page import FIGURES, PAGE, Contents, Drawn, page
from tui.report.release import Release
from tui.report.style import SETTINGS

METADATA: dict[str, dict[str, str | None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None},
    "png": {"Software": None},
}
"""Without a date, the same release gives the same bytes."""


@dataclass(frozen=True)
class Composed:
    figures: int
    tables: int
    lacks_letters: bool
    """Whether a label has letters that the figures' font has not."""


def compose(release: Release, folder: Path, formats: Sequence[str], progress: Progress) -> Composed:
    planned, gaps = exhibits_of(release.tables)
    figures = sum(isinstance(exhibit, Plate) for exhibits in planned.values() for exhibit in exhibits)
    sections: dict[str, list[Drawn | Listing]] = {heading: [] for heading in planned}
    number = 0
    (folder / FIGURES).mkdir()
    with _drawing() as warned:
        for heading, exhibits in planned.items():
            for exhibit in exhibits:
                if isinstance(exhibit, Listing):
                    sections[heading].append(exhibit)
                    continue
                number += 1
                sections[heading].append(_save(exhibit, folder, f"{number:02}-{exhibit.kind}", formats))
                progress(number, figures)
    contents = Contents(
        _title(release), preface(release), released_findings(release), sections, methods(release), gaps
    )
    (folder / PAGE).write_bytes(page(contents))
    lacks_letters = any("missing from font" in str(warning.message) for warning in warned)
    return Composed(figures, sum(map(len, sections.values())) - figures, lacks_letters)


@contextmanager
def _drawing() -> Iterator[list[warnings.WarningMessage]]:
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings(record=True) as warned:
        warnings.filterwarnings("always", "Glyph")
        yield warned


def _save(plate: Plate, folder: Path, stem: str, formats: Sequence[str]) -> Drawn:
    figure = plate.draw()
    if figure.get_layout_engine():
        # Laid out once, so that all formats agree and none pays for it again.
        figure.draw_without_rendering()
        figure.set_layout_engine(None)
        for axes in figure.axes:
            axes.autoscale_view()  # a map has widened its limits to fit a box that it no longer has
    saved = {}
    for form in dict.fromkeys(["svg", *formats]):
        figure.savefig(file := BytesIO(), format=form, metadata={"Title": plate.title, **METADATA[form]})
        saved[form] = file.getvalue()
    files = {form: f"{FIGURES}/{stem}.{form}" for form in formats}
    for form, path in files.items():
        (folder / path).write_bytes(saved[form])
    width, height = figure.get_size_inches()
    return Drawn(plate, saved["svg"], (width, height), files)


def _title(release: Release) -> str:
    outcomes = [row["outcome"] for row in release.tables.rows("outcomes")]
    networks = [
        row["network"] for name in ("networks", "region_networks") for row in release.tables.rows(name)
    ]
    if outcomes:
        return f"The network and {named(outcomes)}"
    return (
        f"Regions and their ties: {named(list(dict.fromkeys(networks)))}" if networks else "Released results"
    )
