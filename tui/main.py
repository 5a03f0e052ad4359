"""The entry point: it turns every error into a message without data, and an exit status."""

import io
import os
import signal
import sys
from pathlib import Path

from engine.errors import InputError
from tui.app.launch import has_terminal, launch

FAILED, REFUSED = 1, 2
LOOK_VARIABLES = ("TIESCOPE_GLYPHS", "TIESCOPE_COLORS", "TIESCOPE_THEME")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a label outside the code page must not end the command
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job's time limit tidies up as Ctrl-C does
    try:
        _dispatch(sys.argv[1:])
    except Exception as error:  # never a stack trace: it could quote the data
        from sessions.failures import StepsFailed, debugging, failure_of
        from tui.draw.look import plain

        if debugging():
            raise
        print(
            plain(f"error: {error if isinstance(error, StepsFailed) else failure_of(error)}").plain,
            file=sys.stderr,
        )
        sys.exit(REFUSED if isinstance(error, InputError) else FAILED)


def _dispatch(words: list[str]) -> None:
    """With no option to parse, the workbench opens without Typer, which takes a third of its start-up."""
    plain_open = len(words) == 2 and words[0] == "open" and not words[1].startswith("-")
    if (plain_open or not words) and has_terminal() and not any(map(os.getenv, LOOK_VARIABLES)):
        launch(Path(words[1]) if words else None)
    from tui.commands import app

    app(prog_name="tiescope")
