"""Unforeseen errors, described without the data that their own messages may quote."""

import errno
import os
import re
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path

from engine.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
POLARS_SYSTEM_ERROR = re.compile(r"\(os error (\d{1,3})\)")
NUMPY_SHORT_WRITE = re.compile(r"\d+ requested and \d+ written")
NOT_LIBRARIES = ("", "__main__", "tiescope", "engine", "sessions", "tui")


@dataclass(frozen=True)
class Failure:
    problem: str
    fix: str
    trace: tuple[str, ...] = ()
    """Files, lines and functions; never a variable or an exception's text."""

    def __str__(self) -> str:
        return "\n  ".join([self.problem, *self.trace, f"Fix: {self.fix}"])

    def details(self) -> dict[str, object]:
        return asdict(self)


class WithAside(InputError):
    """Its fix ends in an `aside` that may name a computer or its user, which no session may hold."""

    def __init__(self, problem: str, fix: str, aside: str) -> None:
        super().__init__(problem, f"{fix} {aside}")
        self.public_fix = f"{fix} In a terminal, the same command says more."


class StepsFailed(Exception):
    """Some steps failed; all that did not need them have run."""

    def __init__(self, failures: dict[str, Failure]) -> None:
        super().__init__("\n".join(f"{step}: {failure}" for step, failure in failures.items()))
        self.failures = failures


class Failed(Exception):
    """A step failed in another process, which told only this of it."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(str(failure))
        self.failure = failure


class Interrupted(Failed):
    """A step lost its worker, and is to be tried again."""


def debugging() -> bool:
    """Return whether the user asked for Python's own traceback, which may quote data."""
    return os.getenv("TIESCOPE_TRACEBACK") == "1"


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, Failed):
        return error.failure
    if isinstance(error, InputError):
        return Failure(error.problem, error.fix)
    if isinstance(error, MemoryError):
        return Failure("The memory ran out.", "close other programs or ask for more memory, then run again.")
    if library := _unloadable(error):
        return Failure(
            f"The library {library} cannot be loaded ({type(error).__name__}).",
            f'`python -c "import {library}"` shows why. See "Check the installation" in docs/installing.md, '
            "then run again: finished steps are kept.",
        )
    if number := _system_error(error):
        file = error.filename if isinstance(error, OSError) else None
        fix = (
            "free some disk space; `tiescope clean` may help. Then run again: finished steps are kept."
            if number in NO_ROOM
            else "check the file or folder and your rights to it, then run again."
        )
        return Failure(f"{os.strerror(number)}{f' ({file})' if file else ''}.", fix)
    frames = traceback.extract_tb(error.__traceback__)
    return Failure(
        f"An unforeseen {type(error).__name__}. Its text is withheld, because it may quote your data.",
        "this is a fault in tiescope; please report these lines. Finished steps are kept.",
        tuple(f"at {'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} in {f.name}" for f in frames),
    )


def for_the_record(error: BaseException, study_folder: Path) -> Failure:
    """Return a failure without any aside or the path of the study's folder, which may name its user."""
    failure, start = failure_of(error), f"{os.path.normpath(study_folder.absolute())}{os.sep}"
    fix = error.public_fix if isinstance(error, WithAside) else failure.fix
    return Failure(failure.problem.replace(start, ""), fix.replace(start, ""), failure.trace)


def is_full(error: BaseException) -> bool:
    return _system_error(error) in NO_ROOM


def _unloadable(error: BaseException) -> str | None:
    """Return the library in whose import an error arose. A missing DLL can raise an error of any kind."""
    modules = [
        frame.f_globals["__name__"]
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if (frame.f_code.co_name, frame.f_code.co_filename) == ("<module>", frame.f_globals.get("__file__"))
    ]
    if isinstance(error, ImportError):
        modules.append(error.name or "")
    packages = (module.partition(".")[0] for module in modules)
    return next((package for package in packages if package not in NOT_LIBRARIES), None)


def _system_error(error: BaseException) -> int | None:
    """Return the system's number for an error. polars and numpy tell of a failed write only in words."""
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return error.errno
    if found := POLARS_SYSTEM_ERROR.search(str(error)):
        return OSError(0, "", None, int(found[1])).errno or int(found[1])  # Windows has numbers of its own
    return errno.ENOSPC if isinstance(error, OSError) and NUMPY_SHORT_WRITE.search(str(error)) else None
