"""The command that draws a report from an export."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tui.options import Jobs


class Format(StrEnum):
    SVG = "svg"
    PDF = "pdf"
    PNG = "png"


def report(
    export: Annotated[Path, Argument(metavar="DIR", help="An export, its release folder, or its zip.")],
    out: Annotated[
        Path | None,
        Option(
            "--out", "-o", metavar="OUT", help="The folder to write.  [default: report, beside the release]"
        ),
    ] = None,
    formats: Annotated[
        list[Format] | None,
        Option("--format", metavar="NAME", help="Only svg, pdf or png; may be repeated.  [default: all]"),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Draw the figures of an export, and a page with its findings."""
    from engine.threads import claim_cores

    cores = claim_cores(jobs)
    from tui.progress import showing
    from tui.report.exhibits import counted
    from tui.report.writing import write_report

    chosen = [form.value for form in Format if form in (formats or Format)]
    with showing("draw the report") as progress:
        page, composed = write_report(export, out, chosen, jobs=cores, progress=progress)
    print(
        f"Wrote {page}, with {counted(composed.figures, 'figure')} and {counted(composed.tables, 'table')}."
    )
    if composed.lacks_letters:
        print(
            "Take care: the font of the PDF and PNG files lacks some letters of your labels, and shows a box"
            " for each. The page and the SVG files use your browser's fonts for them.",
            file=sys.stderr,
        )


COMMANDS: tuple[Callable[..., None], ...] = (report,)
