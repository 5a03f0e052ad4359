"""The entry point: it turns every error into a message without data, and an exit status."""

import io
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import InputError
from tui.shortcuts import open_workbench, repeat_idle_run

FAILED, REFUSED, INTERRUPTED = 1, 2, 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a label outside the code page must not end the command
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job's time limit tidies up as Ctrl-C does
    try:
        with _discreet():
            _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit:
        raise
    except BaseException as error:  # never a stack trace: it could quote the data
        from sessions.failures import debugging

        if debugging():
            raise
        _report("error", error)
        sys.exit(REFUSED if isinstance(error, InputError) else FAILED)


def _report(kind: str, error: BaseException | None) -> None:
    from sessions.failures import StepsFailed, failure_of
    from tui.draw.look import plain

    if error and not isinstance(error, KeyboardInterrupt | SystemExit):
        message = error if isinstance(error, StepsFailed) else failure_of(error)
        print(plain(f"{kind}: {message}").plain, file=sys.stderr)


@contextmanager
def _discreet() -> Iterator[None]:
    """Withhold the text of what Python prints by itself: warnings, logs, errors in threads and finalisers."""
    from sessions.failures import debugging

    def warn(message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        _withheld(category.__name__, filename, lineno)

    def is_ours(record: logging.LogRecord) -> bool:
        if record.name != "tiescope":
            _withheld("log message", record.pathname, record.lineno)
        return record.name == "tiescope"

    usual = threading.excepthook, sys.unraisablehook, warnings.showwarning
    printer = logging.lastResort or logging.NullHandler()
    if not debugging():
        printer.addFilter(is_ours)
        threading.excepthook = lambda raised: _report("warning", raised.exc_value)
        sys.unraisablehook = lambda raised: _report("warning", raised.exc_value)
        warnings.showwarning = warn  # type: ignore[assignment]
    try:
        yield
    finally:
        threading.excepthook, sys.unraisablehook, warnings.showwarning = usual
        printer.removeFilter(is_ours)


def _withheld(kind: str, filename: str, line: int) -> None:
    place = "/".join(Path(filename).parts[-2:])
    print(f"warning: a {kind} at {place}:{line}. Its text is withheld.", file=sys.stderr)


def _dispatch(words: list[str]) -> None:
    if words[:1] in ([], ["open"]):
        open_workbench(words)
    elif words[0] == "run":
        repeat_idle_run(words)
    from tui.commands import app

    app(prog_name="tiescope")
