"""All that passes between a run and a worker. Neither an order nor a reply holds a person's data."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

Found = TypeVar("Found")

WORKER = "worker-"
"""How the names of workers' journals go on."""
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.05, 2.0


@dataclass(frozen=True)
class Order:
    study: str
    """Where the study file lies, for the names of its inputs. Its text comes from the session."""
    workspace: str
    session: str
    step: str
    key: str
    holder: str
    """Of the lease."""
    permit: str
    """The name of its folder among the drafts."""
    behind_s: float
    """How far the worker's clock is behind that of the run."""


@dataclass(frozen=True)
class Reply:
    ending: Literal["done", "damaged", "refused", "failed", "interrupted", "unfit"]
    """`unfit`: the worker can compute no step of this run."""
    problem: str = ""
    fix: str = ""
    trace: Sequence[str] = ()
    seconds: float = 0
    digest: str = ""
    notes: Sequence[str] = ()
    """What tiescope itself would have told the user during the step."""


def once_visible(find: Callable[[], Found | None], folder: Path, patience_s: float) -> Found | None:
    """Return what another machine has put in a folder, or None if it does not show in time.

    A network share remembers for up to a minute that a name was absent. Opening the folder refreshes it.
    """
    deadline, pause = time.monotonic() + patience_s, FIRST_PAUSE_S
    while True:
        with suppress(OSError):
            os.scandir(folder).close()
        if (found := find()) or time.monotonic() >= deadline:
            return found
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_S)
