"""SHA-256 of files and of settings."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

from engine.errors import InputError
from engine.progress import Progress, silent
from sessions.disk import flush, move

SETTLED_AFTER_NS = 3 * 10**9
"""Some file systems keep times in steps of two seconds, so a younger file could change again unseen."""
LARGE_BYTES, CHUNK_BYTES = 1 << 28, 1 << 22

Stamp = list[int]


def digest_of_file(path: Path, progress: Progress = silent) -> str:
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
            progress(file.tell(), size)
    return digest.hexdigest()


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


@contextmanager
def whole(path: Path, *, flushed: bool = True) -> Iterator[Path]:
    """Yield a temporary name beside `path`, with its suffix, that replaces it once it is fully written."""
    partial = path.with_name(f".{uuid4().hex[:12]}-{path.name}")
    try:
        yield partial
        if flushed:
            flush(partial)
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object, *, flushed: bool = True, indent: int | None = 1) -> None:
    with whole(path, flushed=flushed) as partial:
        partial.write_text(json.dumps(value, indent=indent), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a file, or an empty one if the file is gone or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def stamp_of(file: Path | os.DirEntry[str]) -> Stamp:
    """Return what changes when a file is written."""
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


class InputDigests:
    """Digests of input files, remembered between runs by size and times."""

    _remembered: ClassVar[dict[Path, list[object]]] = {}
    """Shared within the process, for a study that has no workspace yet is planned again and again."""

    def __init__(self, path: Path, *, defer_large: bool = False, study_folder: Path = Path()) -> None:
        """A run defers large files to their step's turn, so that it refuses slips at once."""
        self._path, self._defer_large, self.study_folder = path, defer_large, study_folder
        self._stamps: dict[Path, Stamp | None] = {}
        self._stored: dict[str, list[object]] = read_json(path)
        self.seen: dict[Path, str] = {}

    def named(self, file: Path) -> str:
        """Return a file's name as seen from the study. It stays the same when the project moves."""
        home = os.path.expanduser("~")  # noqa: PTH111  (pathlib raises for a user without one)
        for start, folder in (("", self.study_folder.absolute()), ("~", home)):
            if file.absolute().is_relative_to(folder):
                return Path(start, file.absolute().relative_to(folder)).as_posix()
        return file.as_posix()

    def is_deferred(self, file: Path) -> bool:
        return (
            self._defer_large
            and file not in self.seen
            and file.stat().st_size > LARGE_BYTES
            and not self._recalled(file)
        )

    def of(self, file: Path, progress: Progress = silent) -> str:
        """Return the digest that the file had when this object first looked."""
        if file not in self.seen:
            self._stamps[file], self.seen[file] = _settled_stamp(file), self.current(file, progress)
        return self.seen[file]

    def current(self, file: Path, progress: Progress = silent) -> str:
        """Return the digest that the file has now."""
        stamp = _settled_stamp(file)
        digest = self._recalled(file) or digest_of_file(file, progress)
        if stamp and self._stored.get(entry := self._entry(file)) != [*stamp, digest]:
            self._remembered[file.resolve()] = self._stored[entry] = [*stamp, digest]
            with suppress(OSError):  # the workspace is read-only, or not there yet
                write_json(self._path, self._stored, flushed=False)
        return digest

    def confirm(self, file: Path) -> Stamp:
        """Refuse a file that no longer holds what `of` found in it, and return its stamp."""
        if not file.exists():
            raise changed_during_run(file)
        if (stamp := stamp_of(file)) != self._stamps[file]:
            settled = _settled_stamp(file)
            if self.current(file) != self.seen[file]:
                raise changed_during_run(file)
            self._stamps[file] = settled
        return stamp

    def _recalled(self, file: Path) -> str | None:
        entries = self._stored.get(self._entry(file), []), self._remembered.get(file.resolve(), [])
        stamp = stamp_of(file)
        return next((str(entry[-1]) for entry in entries if entry[:-1] == stamp), None)

    def _entry(self, file: Path) -> str:
        """Return a name that shows no path, and holds when the files move together with the workspace."""
        try:
            return digest_of(os.path.relpath(file.absolute(), self._path.absolute()))
        except ValueError:  # on another Windows drive
            return digest_of(str(file.absolute()))


def changed_during_run(file: Path) -> InputError:
    return InputError(f"{file} changed during the run.", "run again once it is fully written.")


def _settled_stamp(file: Path) -> Stamp | None:
    stamp = stamp_of(file)
    return stamp if abs(time.time_ns() - stamp[1]) > SETTLED_AFTER_NS else None
