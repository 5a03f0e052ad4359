"""How a run shows that it is alive and hears that it should stop: by files, which work on any share."""

import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from sessions.digests import write_json

PULSE, STOP = "pulse.json", "stop"
BEAT_S = 1.0


class Stopped(KeyboardInterrupt):
    """The run was asked to stop. Finished steps are kept."""


class Pulse:
    """Beats for as long as it is entered."""

    def __init__(self, session: Path) -> None:
        self._session = session
        self._ended, self._asked = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> "Pulse":
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._ended.set()
        self._thread.join()

    def check(self) -> None:
        if self._asked.is_set():
            raise Stopped

    def _beat(self) -> None:
        while not self._ended.wait(BEAT_S):
            import psutil  # here, for a run with nothing to do ends before its first beat

            if (self._session / STOP).exists():
                self._asked.set()
            memory = {"used": psutil.Process().memory_info().rss, "total": psutil.virtual_memory().total}
            with suppress(OSError):  # on Windows, a reader may have the file open
                write_json(self._session / PULSE, {"time": time.time(), **memory})


def last_beat(session: Path) -> dict[str, float]:
    """Return the time and the bytes of memory at the last beat, or nothing."""
    try:
        return dict(json.loads((session / PULSE).read_bytes()))
    except (OSError, ValueError):
        return {}


def ask_to_stop(session: Path) -> None:
    (session / STOP).touch()
