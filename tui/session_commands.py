"""The commands that look back at sessions. None reads an input, or even the study file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tui.app.launch import has_terminal, launch
from tui.options import AsCsv, AsJson, Colours, Glyphs, Jobs, StudyPath, ThemeName, Workspace, form_of

if TYPE_CHECKING:
    from sessions.history.past import Session

WHICH = "A session's number, or last."


def sessions(study: StudyPath, csv: AsCsv = False, json: AsJson = False, workspace: Workspace = None) -> None:
    """List the sessions: when each ran, how it ended, what had changed, and your notes."""
    from sessions.history.past import locate, sessions_in

    form, found = form_of(csv, json, otherwise="rows"), sessions_in(locate(study, workspace)[1])
    from tui.session_printing import print_sessions

    print_sessions(found, form)


def diff(
    study: StudyPath,
    a: Annotated[str, Argument(metavar="A", help=WHICH)],
    b: Annotated[str, Argument(metavar="[B]", help=WHICH)] = "last",
    csv: AsCsv = False,
    json: AsJson = False,
    workspace: Workspace = None,
) -> None:
    """Show what differs between two sessions: settings, inputs, versions, machine and results."""
    form, pair = form_of(csv, json, otherwise="rows"), [_session(study, workspace, name) for name in (a, b)]
    from tui.session_printing import print_differences

    print_differences(pair[0], pair[1], form)


def note(
    study: StudyPath,
    text: Annotated[str, Argument(metavar="TEXT", help="Kept as typed, so name no person in it.")],
    session: Annotated[str, Option(metavar="N", help=WHICH)] = "last",
    workspace: Workspace = None,
) -> None:
    """Add a note to a session."""
    from sessions.history.user_journal import add_note

    found = _session(study, workspace, session)
    add_note(found.folder, text)
    print(f"Added the note to session {found.name}.")


def replay(
    study: StudyPath,
    session: Annotated[str, Argument(metavar="[SESSION]", help=WHICH)] = "last",
    verify: Annotated[
        bool, Option("--verify", help="Compute it again from its inputs, and compare each step.")
    ] = False,
    headless: Annotated[
        bool, Option("--headless", help="Print the timeline and the findings; do not open the workbench.")
    ] = False,
    workspace: Workspace = None,
    jobs: Jobs = None,
    glyphs: Glyphs = None,
    colours: Colours = None,
    theme: ThemeName = "dark",
) -> None:
    """Play a session back in the workbench; without a terminal, print its timeline and findings."""
    from sessions.history.past import find_session, locate

    path, opened = locate(study, workspace)
    found = find_session(opened, session)
    if verify:
        from tui.workspace_commands import verify_session

        verify_session(path, opened.folder, found.folder, jobs)
    elif has_terminal() and not headless:
        named = workspace or (study if study == opened.folder else None)
        launch(path, named, jobs, glyphs=glyphs, colours=colours, theme=theme, replayed=found)
    else:
        from tui.session_printing import print_timeline

        print_timeline(found)


def _session(study: Path, workspace: Path | None, name: str) -> "Session":
    from sessions.history.past import find_session, locate

    return find_session(locate(study, workspace)[1], name)


COMMANDS: tuple[Callable[..., None], ...] = (sessions, diff, note, replay)
