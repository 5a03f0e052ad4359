"""The commands that look after a workspace, and say where its tables came from."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tui.options import StudyPath, Workspace

if TYPE_CHECKING:
    from sessions.cleaning import DiskUse
    from sessions.provenance import Origin

MOST_LISTED, MOST_IN_A_LINE = 20, 6
DIFFERS = 1


def clean(
    study: StudyPath,
    yes: Annotated[bool, Option("--yes", "-y", help="Remove without asking.")] = False,
    workspace: Workspace = None,
) -> None:
    """Show the disk use, and free what the study no longer needs. Every session keeps its tables."""
    from rich.filesize import decimal

    from sessions import cleaning
    from sessions.study import Study
    from tui.progress import print_wait

    opened = Study(study, workspace)
    plan = opened.plan()
    _print_disk_use(use := cleaning.disk_use(plan), opened.workspace)
    if not use.removals:
        return
    can_ask = sys.stdin is not None and sys.stdin.isatty()
    if not (yes or (can_ask and typer.confirm("Remove it?", err=True))):
        print("Nothing was removed." + ("" if can_ask else " Add --yes to remove it."))
        return
    plan = opened.plan()  # the study may have changed, or run, while the question waited
    with plan.workspace.held(print_wait):
        cleaning.clean(plan, use)
    left = sum(removal.bytes for removal in cleaning.disk_use(plan).removals)
    print(f"Freed {decimal(max(0, sum(removal.bytes for removal in use.removals) - left))}.")


def origin(
    study: StudyPath,
    table: Annotated[str, Argument(metavar="TABLE", help="`tiescope show STUDY` lists them.")],
    session: Annotated[
        str | None, Option(metavar="N", help="The table as this session left it: a number, or last.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print it in full, as JSON.")] = False,
    workspace: Workspace = None,
) -> None:
    """Say where a table came from: its steps, their settings, the inputs and the seed."""
    from sessions.study import Study

    if session is None:
        found = Study(study, workspace).origin(table)
    else:
        from sessions.history.past import find_session, locate

        path, opened = locate(study, workspace)
        number = int(find_session(opened, session).name)
        found = Study(path, opened.folder, must_run=False).origin(table, number)
    if as_json:
        print(json.dumps(asdict(found), indent=1))
    else:
        _print_origin(found)


def verify_session(study_path: Path, workspace: Path | None, session: Path, jobs: int | None) -> None:
    """Compute a session again and print how each step compares. Exit with 1 unless all of them hold."""
    from engine.threads import claim_cores
    from sessions.study import Study
    from tui.progress import watching

    claim_cores(jobs)
    from sessions.verifying import verify

    verified = verify(Study(study_path, workspace, must_run=False), session, jobs=jobs, watcher=watching)
    for step in verified:
        _say(f"{step.outcome:17} {step.step}" + (f"\n{'':19} {step.detail}" if step.detail else ""))
    counts = ", ".join(
        f"{count:,} {outcome}" for outcome, count in Counter(v.outcome for v in verified).items()
    )
    if causes := list(dict.fromkeys(step.detail for step in verified if not step.holds)):
        _say(f"\nSession {session.name} does not come out the same. Steps: {counts}. Likely cause:")
        _say("\n".join(f"- {cause}" for cause in causes))
        raise typer.Exit(DIFFERS)
    _say(f"\nSession {session.name} is verified: computed again from its inputs. Steps: {counts}.")
    for remark in dict.fromkeys(step.detail for step in verified if step.detail):
        _say(f"- {remark}")


def _print_disk_use(use: "DiskUse", folder: Path) -> None:
    from rich.filesize import decimal

    spare = sum(removal.bytes for removal in use.removals)
    _say(f"{folder} holds {decimal(spare + sum(use.kept.values()))}.")
    if kept := [f"{decimal(size):>11}  {what}" for what, size in use.kept.items() if size]:
        _say("\n".join(["\nTo keep:", *kept]))
    if not use.removals:
        _say("\nThere is nothing to remove.")
        return
    _say(f"\nTo remove, {decimal(spare)} in all. Tables stay, and what is needed again is computed again:")
    for removal in use.removals[:MOST_LISTED]:
        _say(f"{decimal(removal.bytes):>11}  {removal.what}")
    if rest := use.removals[MOST_LISTED:]:
        _say(f"{decimal(sum(removal.bytes for removal in rest)):>11}  {len(rest):,} smaller ones")
    sys.stdout.flush()


def _print_origin(found: "Origin") -> None:
    _say(f'The table "{found.table}" comes from these inputs and steps, with seed {found.seed}.')
    _say("\nInputs, with their SHA-256:")
    for name, digest in found.inputs.items():
        _say(f"  {digest}  {name}")
    _say("\nSteps, in order; those with * give its rows:")
    for source in found.steps:
        computed = f", computed in session {source.session}" if source.session else ""
        _say(f"\n{'*' if source.gives_rows else ' '} {source.step}{computed}")
        needs = [f'"{need}"' for need in source.needs]
        if len(needs) > MOST_IN_A_LINE:
            needs[MOST_IN_A_LINE:] = [f"{len(needs) - MOST_IN_A_LINE:,} more of the steps above"]
        lines = {
            "reads": [*source.inputs, *needs],
            "settings": _settings_lines(source.settings),
            "versions": [f"{name} {version}" for name, version in source.versions.items()],
        }
        for heading, items in lines.items():
            if items:
                _say(f"    {heading:9} " + (f"\n{'':14}" if heading == "settings" else ", ").join(items))


def _settings_lines(settings: Mapping[str, object]) -> list[str]:
    """A choice lists each model that it compared, and a grid has hundreds."""
    given = [name for name, value in settings.items() if value not in (None, [], "")]
    left_out = {*[name for name in given if any(map(str.isdecimal, name.split(".")))][MOST_LISTED:]}
    lines = [
        f"{name} = {json.dumps(settings[name], ensure_ascii=False)}" for name in given if name not in left_out
    ]
    return lines + [f"and {len(left_out):,} more, which --json lists"] * bool(left_out)


def _say(text: str) -> None:
    from tui.draw.look import plain

    print(plain(text).plain)


COMMANDS: tuple[Callable[..., None], ...] = (origin, clean)
