"""The right to write in a workspace. It needs no file locks, no common clock and no free disk space.

The lease is one empty file, and its name says who holds it. Taking it, each heartbeat and giving it back are
all renames. A rename fails if the old name is gone, so of two who saw the same name only one gets the lease,
and a holder that has lost it finds out with its next beat.
"""

import math
import os
import platform
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from uuid import uuid4

from engine.errors import InputError
from sessions.digests import digest_of

FREE = "free"
HELD = re.compile(r"held-(?P<computer>\w+)-(?P<place>\w+)-(?P<process>\d+)-(?P<since>\d+)-(?P<beat_ms>\d+)")
BEAT_S, LOOK_EVERY_S = 1.0, 0.2
SILENCE_S = 30.0
"""A holder on another computer is taken for dead when it has been watched for so long without a beat."""
NOTICE_AFTER_S = 3.0
FRESH_S = 3.0
"""A worker stores something only so soon after it has seen a beat of its run."""
CLOCKS_DIFFER_S = 2 * 24 * 3600
START_UNSURE_S = 2
PROCESS_NUMBERS = Path("/proc/self/ns/pid")

_beating, _last_beat_ms = threading.Lock(), 0


class Busy(InputError):
    """Another command has the workspace."""


class Lease:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._token: Path | None = None
        self._renaming = threading.Lock()
        self._watched: tuple[list[str], float] = [], 0.0

    def exists(self) -> bool:
        return bool(self._tokens())

    def is_held(self) -> bool:
        """Return whether a holder may be alive, without waiting. Asked again and again, it learns more."""
        tokens = self._tokens()
        if not (unknown := [token for token in tokens if self._holder(token) == "unknown"]):
            return any(self._holder(token) == "alive" for token in tokens)
        last_beat = max(int(token.rpartition("-")[2]) for token in unknown) / 1000
        return self._silence(unknown) < SILENCE_S and time.time() - last_beat < CLOCKS_DIFFER_S

    @contextmanager
    def held(self, waiting: Callable[[float], None] | None = None) -> Iterator[None]:
        """Take the lease or raise Busy. `waiting` is told the seconds that finding out may still take."""
        assert self._token is None, "it is held already"
        ended = threading.Event()
        heart = threading.Thread(target=self._beat, args=[ended], daemon=True)
        try:
            self._take(waiting)
            heart.start()
            yield
        finally:
            ended.set()
            with self._renaming, suppress(OSError):
                if token := self._token:
                    self._token = None
                    token.rename(self._folder / FREE)

    def check(self) -> None:
        """Raise Busy if the last heartbeat found the lease gone."""
        if self._token is None:
            raise Busy(
                f"This command no longer holds {self._folder.parent}: the folder was moved or removed, or "
                "another command took it over while this one was silent.",
                "let the other command finish, then run again. Finished steps are kept.",
            )

    def renew(self) -> None:
        """Beat now, and raise Busy if the lease is gone. It is called before anything is stored."""
        with self._renaming, suppress(PermissionError):  # on Windows, while a scanner has the file open
            if token := self._token:
                self._token = self._renamed(token, token.name.rpartition("-")[0])
        self.check()

    def holder(self) -> str:
        """Return the name by which workers know this hold on the lease."""
        self.renew()
        return self._token.name.rpartition("-")[0] if self._token else ""

    def silence_of(self, holder: str) -> float:
        """Return for how long a holder has been watched without a beat. For ever, if it is gone."""
        tokens = self._tokens()  # a listing made during a rename may be empty
        own = [token for token in tokens if token.startswith(f"{holder}-")]
        known = {self._holder(token) for token in own}
        if tokens and not known - {"none"}:
            return math.inf
        return 0 if "alive" in known else self._silence(own)

    def _beat(self, ended: threading.Event) -> None:
        """A thread is enough, for numba's kernels and polars compute without the interpreter lock."""
        while not ended.wait(BEAT_S):
            with suppress(OSError, Busy):  # a share may be away for a while
                self.renew()

    def _take(self, waiting: Callable[[float], None] | None) -> None:
        holder = f"held-{_computer()}-{self._place()}-{os.getpid()}-{int(time.time())}"
        first_seen: list[str] = []
        while self._token is None:
            if not (tokens := self._tokens()):
                self._provide()
                continue
            holders = {token: self._holder(token) for token in tokens}
            unknown = [token for token in tokens if holders[token] == "unknown"]
            first_seen = first_seen or unknown
            if "alive" in holders.values() or (unknown and unknown != first_seen):
                alive = [HELD.sub(r"\g<process>", token) for token in tokens if holders[token] == "alive"]
                where = "another computer" if unknown else f"this computer (process {alive[0]})"
                raise Busy(
                    f"Another command, on {where}, is busy in {self._folder.parent}.",
                    "wait for it to end. `tiescope open` follows a run, and can stop it.",
                )
            if unknown and (silence := self._silence(unknown)) < SILENCE_S:
                if waiting and silence > NOTICE_AFTER_S:
                    waiting(SILENCE_S - silence)
                    waiting = None
            elif taken := self._renamed(self._folder / tokens[0], holder):
                self._token = taken
                for spare in tokens[1:]:  # left by copying one workspace over another
                    (self._folder / spare).unlink(missing_ok=True)
                return
            time.sleep(LOOK_EVERY_S)

    def _renamed(self, token: Path, holder: str) -> Path | None:
        new = self._folder / f"{holder}-{_next_beat_ms()}"
        try:
            return token.rename(new)
        except FileNotFoundError:  # NFS may send a rename twice, and report that the second failed
            return new if new.exists() else None

    def _tokens(self) -> list[str]:
        names = (path.name for path in self._folder.glob("*"))
        return sorted(name for name in names if name == FREE or HELD.fullmatch(name))

    def _provide(self) -> None:
        """Put a folder with a free lease in place, which succeeds only if no other has a file in it."""
        fresh = self._folder.with_name(f".{uuid4().hex[:12]}-{self._folder.name}")
        try:
            fresh.mkdir(parents=True)
            (fresh / FREE).touch()
            with suppress(FileNotFoundError):
                for stray in self._folder.iterdir():
                    if stray.name != FREE and not HELD.fullmatch(stray.name):
                        stray.unlink()
                self._folder.rmdir()
            fresh.rename(self._folder)
        except OSError:
            if not self._tokens():
                raise
        finally:
            shutil.rmtree(fresh, ignore_errors=True)

    def _silence(self, tokens: list[str]) -> float:
        """Return for how long this object has seen the same names, by its own clock."""
        if tokens != self._watched[0]:
            self._watched = tokens, time.monotonic()
        return time.monotonic() - self._watched[1]

    def _holder(self, token: str) -> Literal["none", "alive", "unknown"]:
        if not (held := HELD.fullmatch(token)):
            return "none"
        if held["computer"] != _computer():
            return "unknown"
        if not is_running(int(held["process"]), int(held["since"])):
            return "none"
        return "alive" if held["place"] == self._place() else "unknown"  # a copy made during a run

    def _place(self) -> str:
        return digest_of(str(self._folder.resolve()))[:8]


class Permit(Lease):
    """A worker's right to store one step under its run's lease: a folder among the drafts, with a file in it.

    The worker renames that file as a holder does. So it finds out at once, whatever a share has cached, when
    the run has taken the folder away, or a later command has cleared the drafts.
    """

    def __init__(self, folder: Path, lease: Lease, holder: str) -> None:
        super().__init__(folder)
        self.folder, self._lease, self._run = folder, lease, holder

    @staticmethod
    def offer(folder: Path) -> None:
        folder.mkdir(parents=True)
        (folder / FREE).touch()

    @staticmethod
    def revoke(folder: Path) -> None:
        revoked = folder.with_name(f"{folder.name}-revoked")
        with suppress(OSError):  # Windows keeps the name of a folder with an open file
            folder.rename(revoked)
        for place in (folder, revoked, revoked):  # the worker may have written while it was being removed
            shutil.rmtree(place, ignore_errors=True)

    def take(self) -> None:
        """Raise Busy if it was revoked, or another worker has it."""
        self._token = self._renamed(self.folder / FREE, "taken")
        self.check()

    def beat(self) -> bool:
        """Return whether it still holds."""
        with suppress(Busy):
            super().renew()
        return self._token is not None

    def renew(self) -> None:
        """Raise Busy unless the permit holds and its run is alive: a killed run revokes nothing."""
        while FRESH_S < (silence := self._lease.silence_of(self._run)) < SILENCE_S:
            time.sleep(LOOK_EVERY_S)
        if silence >= SILENCE_S:
            self._token = None
        super().renew()


def _next_beat_ms() -> int:
    """Return the time, but never the same twice: two threads of one process must not pick one name."""
    global _last_beat_ms
    with _beating:
        _last_beat_ms = max(_last_beat_ms + 1, time.time_ns() // 10**6)
        return _last_beat_ms


def _computer() -> str:
    """Return a name for the processes that this one can see. A container or another user may hide some."""
    view = []
    with suppress(OSError):
        view = [PROCESS_NUMBERS.stat().st_ino, PROCESS_NUMBERS.parent.stat().st_uid]
    return digest_of([platform.node(), *view])[:12]


def is_running(process: int, since: int) -> bool:
    import psutil

    try:
        found = psutil.Process(process)
        is_the_same = found.create_time() <= since + START_UNSURE_S  # a later one may have its number
        return is_the_same and found.status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess:
        return False
