"""SHA-256 of files and of settings."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar
from uuid import uuid4

SETTLED_AFTER_NS = 3 * 10**9
"""Some file systems keep times in steps of two seconds, so a younger file could change again unseen."""


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamps: dict[Path, list[int]] = {}
        self.seen: dict[Path, str] = {}
        with suppress(OSError, ValueError):  # they can always be computed again
            self._remembered.update(json.loads(path.read_bytes()) | self._remembered)

    def of(self, file: Path) -> str:
        """Return the digest that the file had when this object first looked."""
        if file not in self.seen:
            now, stamp, name = time.time_ns(), _stamp(file), str(file.resolve())
            *known, digest = self._remembered.get(name, [None])
            if known != stamp:
                digest = digest_of_file(file)
                if now - stamp[1] > SETTLED_AFTER_NS:
                    self._remembered[name] = [*stamp, digest]
            self._stamps[file], self.seen[file] = stamp, str(digest)
        return self.seen[file]

    def save(self) -> None:
        names = [str(file.resolve()) for file in self.seen]
        write_json(self._path, {name: self._remembered[name] for name in names if name in self._remembered})

    def changed(self, file: Path) -> bool:
        """Return whether the file has been written since `of` looked at it."""
        return not file.exists() or _stamp(file) != self._stamps[file]


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
