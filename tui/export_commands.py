"""The command that prepares a request to release tables."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from engine.errors import InputError
from tui.options import Jobs, StudyPath, Workspace

if TYPE_CHECKING:
    from sessions.exports.outcome import Request

STYLES = {"passes": "green", "partly hidden": "", "review": "yellow", "held": "yellow"}
REDIRECTED_WIDTH = 120


def export(
    study: StudyPath,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="A new folder for the request.")
    ] = None,
    rules: Annotated[
        str | None,
        Option(metavar="NAME", help="cbs, denmark, opensafely or acro.  [default: the study's, or cbs]"),
    ] = None,
    table: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this table; may be repeated.")
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Check the tables, but write and record no request.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print what came of each table as JSON.")] = False,
    workspace: Workspace = None,
    jobs: Jobs = None,
) -> None:
    """Check the tables against disclosure rules, and prepare a request to release them."""
    from sessions.exports.exporting import export
    from sessions.study import Study
    from tui.progress import showing

    if not (out or preview):
        raise InputError(
            "The request needs a folder.", "name a new one with -o DIR, or look first with --preview."
        )
    folder = None if preview else out
    request = export(
        Study(study, workspace), folder, rules=rules, tables=table or (), jobs=jobs, activity=showing
    )
    if json:
        print(dumps([asdict(checked) for checked in request.tables]))
    else:
        _print(request)


def _print(request: "Request") -> None:
    from rich.console import Console
    from rich.padding import Padding

    from tui.draw.look import GREY, plain

    console = Console(highlight=False, width=None if sys.stdout.isatty() else REDIRECTED_WIDTH)
    width = max(len(checked.table) for checked in request.tables)
    for checked in request.tables:
        rows = f"{checked.rows:>9,} row{'s' * (checked.rows != 1)}" * (checked.status != "held")
        status = plain(f"{checked.status:13}", STYLES[checked.status])
        console.print(plain(f"{checked.table:{width}}  ", "bold") + status + plain(rows))
        for reason in checked.reasons:
            console.print(Padding(plain(reason, GREY), (0, 0, 0, 4), expand=False))
    console.print()
    for sentence in _conclusion(request):
        console.print(plain(sentence), soft_wrap=not console.is_terminal)


def _conclusion(request: "Request") -> list[str]:
    statuses = Counter(checked.status for checked in request.tables)
    passing = statuses["passes"] + statuses["partly hidden"]
    sentences = [
        f"{passing} of {len(request.tables)} tables pass the configured rules ({request.rules}): "
        f"{statuses['passes']} whole, and {statuses['partly hidden']} partly hidden. For review: "
        f"{statuses['review']}. Held: {statuses['held']}.",
        *request.advice,
    ]
    if not (request.folder and request.record):
        return [*sentences, "This is a preview: no request was written or recorded."]
    return [
        *sentences,
        f"For release: {request.folder / 'release'}, also as release.zip. Only the agency can release it.",
        f"For the checker only: {request.folder / 'checker'}. It must stay inside.",
        f"It is request {request.record.name} of this project; later ones are compared with it.",
    ]


COMMANDS: tuple[Callable[..., None], ...] = (export,)
