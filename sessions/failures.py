"""Unforeseen errors, described without the data that their own messages may quote."""

import errno
import os
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path

from engine.errors import InputError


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


class StepsFailed(Exception):
    """Some steps failed; all that did not need them have run."""

    def __init__(self, failures: dict[str, Failure]) -> None:
        super().__init__("\n".join(f"{step}: {failure}" for step, failure in failures.items()))
        self.failures = failures


def debugging() -> bool:
    """Return whether the user asked for Python's own traceback, which may quote data."""
    return os.getenv("TIESCOPE_TRACEBACK") == "1"


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, InputError):
        return Failure(error.problem, error.fix)
    if isinstance(error, MemoryError):
        return Failure("The memory ran out.", "close other programs or ask for more memory, then run again.")
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "free some disk space" if full else "check the file or folder and your rights to it"
        return Failure(f"{error.strerror}{place}.", f"{fix}, then run again.")
    frames = traceback.extract_tb(error.__traceback__)
    return Failure(
        f"An unforeseen {type(error).__name__}. Its text is withheld, because it may quote your data.",
        "this is a fault in tiescope; please report these lines. Finished steps are kept.",
        tuple(f"at {'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} in {f.name}" for f in frames),
    )
