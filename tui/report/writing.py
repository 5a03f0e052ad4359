"""The report's folder: where it goes, and how it replaces an earlier one."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.progress import Progress, silent
from sessions.exports.release import RELEASE
from tui.report.page import FIGURES, GENERATOR, PAGE
from tui.report.release import locate, open_release

if TYPE_CHECKING:
    from tui.report.composing import Composed

LINKED = re.compile(rf'<a href="({FIGURES}/[\w-]+\.\w+)"'.encode())


def write_report(
    export: Path, out: Path | None, formats: Sequence[str], *, jobs: int, progress: Progress = silent
) -> tuple[Path, "Composed"]:
    """Return the page, and what it holds. An earlier report stays as it is until the new one is whole."""
    source = locate(export)
    out = out or source.with_name("report" if source.stem == RELEASE else f"{source.stem}-report")
    if out.resolve().is_relative_to(source if source.is_dir() else source.with_suffix("")):
        raise InputError(
            f"{out} is inside the release, which may hold only checked files.", "name another folder with -o."
        )
    earlier = _earlier_files(out)
    with _scratch(out) as scratch:
        release = open_release(source, scratch)
        with _own_matplotlib(scratch):
            from tui.report.composing import compose

            (draft := scratch / "draft").mkdir()
            composed = compose(release, draft, formats, jobs=jobs, progress=progress)
        for path in earlier:
            path.unlink(missing_ok=True)
        for path in (*draft.glob(f"{FIGURES}/*"), draft / PAGE):
            place = out / path.relative_to(draft)
            place.parent.mkdir(exist_ok=True)
            path.replace(place)
    return out / PAGE, composed


def _earlier_files(out: Path) -> list[Path]:
    """Return the figures that an earlier page links to. Whatever else the user keeps there is left alone."""
    if not (out / PAGE).exists():
        return []
    page = (out / PAGE).read_bytes()
    if f'<meta name="generator" content="{GENERATOR}">'.encode() not in page:
        raise InputError(f"{out / PAGE} exists, and is not a report.", "name another folder with -o.")
    return [out / link.decode() for link in LINKED.findall(page)]


@contextmanager
def _scratch(out: Path) -> Iterator[Path]:
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=".", dir=out) as scratch:
            yield Path(scratch)
    finally:
        if is_new and not any(out.iterdir()):
            out.rmdir()


@contextmanager
def _own_matplotlib(scratch: Path) -> Iterator[None]:
    """On import, matplotlib reads the user's settings, lists their fonts, and writes to their home folder."""
    before = dict(os.environ)
    (scratch / "matplotlibrc").touch()
    os.environ.update(
        MPLCONFIGDIR=str(scratch), MATPLOTLIBRC=str(scratch), MPLBACKEND="agg", MPL_IGNORE_SYSTEM_FONTS="1"
    )
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
