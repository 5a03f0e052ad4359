"""Starting the workbench from a command."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.errors import InputError
from sessions.places import find_study

if TYPE_CHECKING:
    from sessions.history.past import Session

GlyphSet = Literal["unicode", "cp437", "ascii"]
ColourDepth = Literal["true", "256", "16", "none"]
Theme = Literal["dark", "light"]


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def launch(
    study: Path | None,
    workspace: Path | None = None,
    jobs: int | None = None,
    *,
    run: bool = False,
    cluster: Sequence[str] = (),
    glyphs: str | None = None,
    colours: str | None = None,
    theme: str = "dark",
    replayed: "Session | None" = None,
) -> None:
    """With `replayed` it opens that session's replay, which needs no study file."""
    study = study if replayed else study and find_study(study)
    if not has_terminal():
        raise InputError(
            "The workbench needs a terminal.", "use `tiescope run` and `tiescope show` in scripts."
        )
    from engine.threads import claim_cores
    from tui.app.app import Tiescope
    from tui.app.appearance import Appearance
    from tui.app.desk import Desk

    claim_cores(jobs)
    desk = Desk(study, workspace, jobs, cluster) if study else None
    app = Tiescope(desk, Appearance.guessed(glyphs, colours, theme), run=run, replayed=replayed)
    # Planning thousands of steps in a thread must not keep a key waiting, for the lock or for the collector.
    sys.setswitchinterval(0.001)
    gc.set_threshold(100_000)
    app.run()
    if app.bench and (app.bench.has_live_run or app.bench.desk.is_starting):
        print(f"The run carries on. To watch it again: {app.bench.desk.command('open')}")
    sys.exit(app.return_code)
