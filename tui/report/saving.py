"""Figures drawn and written to their files, side by side if there are many."""

import signal
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from tui.report.exhibits import Plate
from tui.report.page import FIGURES, Drawn
from tui.report.style import SETTINGS

METADATA: dict[str, dict[str, str | None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None},
    "png": {"Software": None},
}
"""Without a date, the same release gives the same bytes."""
FILES_PER_WORKER = 24
"""Fewer do not pay for starting one. Threads would not help: drawing is mostly Python."""


def save_all(
    plates: Sequence[Plate], folder: Path, formats: Sequence[str], jobs: int
) -> Generator[Drawn, None, None]:
    (folder / FIGURES).mkdir()
    save, numbers = partial(_save, folder, formats), range(1, len(plates) + 1)
    if (workers := min(jobs, len(plates) * len(formats) // FILES_PER_WORKER)) < 2:
        yield from map(save, numbers, plates)
        return
    # Ctrl-C is left to this process, which then lets each worker finish only the figure in hand.
    with ProcessPoolExecutor(
        workers, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        yield from pool.map(save, numbers, plates)


def _save(folder: Path, formats: Sequence[str], number: int, plate: Plate) -> Drawn:
    saved = {form: BytesIO() for form in ("svg", *formats)}
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings(record=True) as warned:
        warnings.filterwarnings("always", "Glyph")
        figure = _laid_out(plate.draw())
        for form, file in saved.items():
            figure.savefig(file, format=form, metadata={"Title": plate.title, **METADATA[form]})
    files = {form: f"{FIGURES}/{number:02}-{plate.kind}.{form}" for form in formats}
    for form, path in files.items():
        (folder / path).write_bytes(saved[form].getvalue())
    width, height = figure.get_size_inches()
    lacks_letters = any("missing from font" in str(warning.message) for warning in warned)
    return Drawn(
        plate.title, plate.caption, plate.alt, saved["svg"].getvalue(), (width, height), files, lacks_letters
    )


def _laid_out(figure: Figure) -> Figure:
    """Fix the layout, so that all formats agree and none pays for it again."""
    if figure.get_layout_engine():
        figure.draw_without_rendering()
        figure.set_layout_engine(None)
        for axes in figure.axes:
            axes.autoscale_view()  # a map has widened its limits to fit a box that it no longer has
    return figure
