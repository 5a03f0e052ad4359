"""A command of tiescope in a process of its own, which outlives the terminal."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO


@dataclass(frozen=True)
class Ended:
    status: int
    printed: str
    error: str
    """The problem and the fix, if it gave one."""


class Worker:
    def __init__(self, arguments: Sequence[str], workspace: Path) -> None:
        """Start it at a low priority, so that keys answer first.

        It prints to nameless files at the workspace, for a pipe would break when the workbench ends.
        """
        near = next(folder for folder in (workspace, *workspace.resolve().parents) if folder.is_dir())
        self._out, self._err = (tempfile.TemporaryFile("a+b", dir=near) for _ in range(2))  # noqa: SIM115
        start = partial(
            subprocess.Popen,
            [sys.executable, "-P", "-m", "tiescope", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=self._out,
            stderr=self._err,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        )
        if sys.platform == "win32":
            apart = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            apart |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
            try:  # OpenSSH ends every process of its job with the connection
                self._process = start(creationflags=apart | subprocess.CREATE_BREAKAWAY_FROM_JOB)
            except PermissionError:  # the job allows none to leave it
                self._process = start(creationflags=apart)
        else:
            self._process = start(start_new_session=True)
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, 5)

    def last_line(self) -> str:
        """Return its latest line of progress."""
        return _text(self._err).strip().rpartition("\n")[2]

    def ended(self) -> Ended | None:
        """Return how it ended, once; None while it runs."""
        if (status := self._process.poll()) is None:
            return None
        with self._out, self._err:
            return Ended(status, _text(self._out), _text(self._err).partition("error: ")[2].strip())

    def stop(self) -> None:
        self._process.terminate()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").replace("\r\n", "\n")
