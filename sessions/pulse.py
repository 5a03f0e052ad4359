"""How a run shows that it is alive and hears that it should stop: by files, which work on any share."""

import _thread
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from sessions.digests import read_json, write_json

PULSE, STOP = "pulse.json", "stop"
BEAT_S = 1.0


class Stopped(KeyboardInterrupt):
    """The run was asked to stop. Finished steps are kept."""


class Pulse:
    """Beats for as long as it is entered."""

    def __init__(self, session: Path) -> None:
        self._session = session
        self._ended, self._asked = threading.Event(), threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._in_main_thread = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> "Pulse":
        if sys.platform != "win32":  # polars sets Ctrl-C so that it no longer wakes a thread that waits
            signal.siginterrupt(signal.SIGINT, True)
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._ended.set()
        self._thread.join()

    def check(self) -> None:
        if self._asked.is_set():
            self._is_stopping = True
            raise Stopped

    def _beat(self) -> None:
        while not self._ended.wait(BEAT_S):
            import psutil  # here, for a run with nothing to do ends before its first beat

            if self._asked.is_set() and self._in_main_thread and not self._is_stopping:
                self._is_stopping = True
                _interrupt()
            memory = {"used": psutil.Process().memory_info().rss, "total": psutil.virtual_memory().total}
            with suppress(OSError):  # the disk is full, or the share is away
                if (self._session / STOP).exists():
                    self._asked.set()
                write_json(self._session / PULSE, {"time": time.time(), **memory}, flushed=False)


def _interrupt() -> None:
    """Stop a step that has reported no progress for a whole beat, as Ctrl-C would."""
    for number in (signal.SIGTERM, signal.SIGINT):
        if signal.getsignal(number) is signal.default_int_handler:
            if sys.platform == "win32":
                _thread.interrupt_main(number)
            else:  # only a real signal wakes a thread that waits
                signal.pthread_kill(threading.main_thread().ident or 0, number)
            return


def last_beat(session: Path) -> dict[str, float]:
    """Return the time and the bytes of memory at the last beat, or nothing."""
    return read_json(session / PULSE)


def ask_to_stop(session: Path) -> None:
    (session / STOP).touch()
