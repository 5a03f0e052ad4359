"""The two commands that must answer at once, read without Typer, which would double their start-up.

Each ends the program, or returns and leaves the words to Typer: any slip, --help, and every other option.
"""

import os
import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from tui.app.launch import ColourDepth, GlyphSet, Theme, has_terminal, launch

LOOK_CHOICES = {"glyphs": get_args(GlyphSet), "colors": get_args(ColourDepth), "theme": get_args(Theme)}
EXPANDED = frozenset("~%$*?[")
"""On Windows it is Typer that expands these, and not the shell."""


def open_workbench(words: list[str]) -> None:
    parser = _parser()
    for name in LOOK_CHOICES:
        parser.add_argument(f"--{name}", default=os.getenv(f"TIESCOPE_{name.upper()}") or None)
    if not (has_terminal() and (given := _parsed(parser, words))):
        return
    if all(vars(given)[name] in (None, *choices) for name, choices in LOOK_CHOICES.items()):
        look = {"glyphs": given.glyphs, "colours": given.colors, "theme": given.theme or "dark"}
        launch(given.study, given.workspace, given.jobs, **look)


def repeat_idle_run(words: list[str]) -> None:
    (parser := _parser()).add_argument("--keep-going", action="store_true")
    if given := _parsed(parser, words):
        from tui.run_summary import RunSummary

        if RunSummary().repeat(given.study, given.workspace, given.jobs):
            sys.exit(0)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--workspace", type=Path)
    parser.add_argument("--jobs", type=int)
    return parser


def _parsed(parser: ArgumentParser, words: list[str]) -> Namespace | None:
    """Return the options, with the one `study` that a command takes; with no command it is None."""
    try:
        given, rest = parser.parse_known_args(words[1:])
    except ArgumentError:
        return None
    if (
        len(rest) != len(words[:1])
        or any(word.startswith("-") for word in rest)
        or EXPANDED & set("".join(words))
    ):
        return None
    given.study = Path(*rest) if rest else None
    return given
