"""SHA-256 of files and of settings."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar
from uuid import uuid4

from engine.progress import Progress, silent

SETTLED_AFTER_NS = 3 * 10**9
"""Some file systems keep times in steps of two seconds, so a younger file could change again unseen."""
LARGE_BYTES, CHUNK_BYTES = 1 << 28, 1 << 22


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
def whole(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, with its suffix, that replaces it once it is fully written."""
    partial = path.with_name(f".{uuid4().hex[:12]}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with whole(path) as partial:
        partial.write_text(json.dumps(value, indent=1), encoding="utf-8")


class InputDigests:
    """Digests of input files, remembered between runs by size and times."""

    _remembered: ClassVar[dict[str, list[object]]] = {}
    """Shared within the process, for a study that has no workspace yet is planned again and again."""

    def __init__(self, path: Path, *, defer_large: bool = False) -> None:
        """A run defers large files to their step's turn, so that it refuses slips at once."""
        self._path, self._defer_large = path, defer_large
        self._stamps: dict[Path, list[int]] = {}
        self._stored: dict[str, list[object]] = {}
        self.seen: dict[Path, str] = {}
        with suppress(OSError, ValueError):  # they can always be computed again
            self._stored = json.loads(path.read_bytes())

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
            now, stamp, name = time.time_ns(), _stamp(file), str(file.resolve())
            digest = self._recalled(file) or digest_of_file(file, progress)
            if now - stamp[1] > SETTLED_AFTER_NS and self._stored.get(name) != [*stamp, digest]:
                self._remembered[name] = self._stored[name] = [*stamp, digest]
                with suppress(OSError):  # the workspace is read-only, or not there yet
                    write_json(self._path, self._stored)
            self._stamps[file], self.seen[file] = stamp, digest
        return self.seen[file]

    def _recalled(self, file: Path) -> str | None:
        name, stamp = str(file.resolve()), _stamp(file)
        entries = (memory.get(name, []) for memory in (self._stored, self._remembered))
        return next((str(entry[-1]) for entry in entries if entry[:-1] == stamp), None)

    def changed(self, file: Path) -> bool:
        """Return whether the file has been written since `of` looked at it."""
        return not file.exists() or _stamp(file) != self._stamps[file]


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
