"""From a release to the files of a report."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from engine.progress import Progress
from sessions.findings.phrases import named
from sessions.tables import Tables
from tui.report.catalogue import exhibits_of
from tui.report.exhibits import Plate
from tui.report.findings import released_findings
from tui.report.methods import methods, preface
from tui.report.page import PAGE, Contents, Drawn, page
from tui.report.release import Release
from tui.report.saving import save_all


@dataclass(frozen=True)
class Composed:
    figures: int
    tables: int
    lacks_letters: bool


def compose(
    release: Release, folder: Path, formats: Sequence[str], *, jobs: int, progress: Progress
) -> Composed:
    planned, gaps = exhibits_of(release.tables)
    exhibits = [exhibit for section in planned.values() for exhibit in section]
    plates, drawn = [exhibit for exhibit in exhibits if isinstance(exhibit, Plate)], list[Drawn]()
    with closing(save_all(plates, folder, formats, jobs)) as saving:
        for figure in saving:
            drawn.append(figure)
            progress(len(drawn), len(plates))
    in_turn = iter(drawn)
    sections = {
        heading: [next(in_turn) if isinstance(exhibit, Plate) else exhibit for exhibit in section]
        for heading, section in planned.items()
    }
    contents = Contents(
        _title(release.tables), preface(release), released_findings(release), sections, methods(release), gaps
    )
    (folder / PAGE).write_bytes(page(contents))
    return Composed(len(plates), len(exhibits) - len(plates), any(figure.lacks_letters for figure in drawn))


def _title(tables: Tables) -> str:
    if outcomes := [row["outcome"] for row in tables.rows("outcomes")]:
        return f"A network study of {named(outcomes)}"
    if networks := [row["network"] for row in tables.rows("region_networks")]:
        return f"Ties between regions in {named(networks)}"
    return "A network study"
