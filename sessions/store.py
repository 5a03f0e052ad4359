"""The workspace: results under their keys, each written whole or not at all."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from engine.errors import InputError
from sessions.curves import Curves
from sessions.digests import InputDigests, digest_of_file, write_json

FORMAT = 1
MARKER = "tiescope.json"
MANIFEST, CURVES = "result.json", "curves.json"
DRAFTS, LOCK = ".drafts", "run.lock"


@dataclass(frozen=True)
class Result:
    key: str
    folder: Path
    digests: Mapping[str, str]
    """By the name of each file in the folder."""
    seconds: float

    def curves(self) -> Curves:
        """Return the course of the measures that its step reported."""
        path = self.folder / CURVES
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


class Workspace:
    """Opening one writes nothing."""

    def __init__(self, folder: Path, *, defer_large: bool = False) -> None:
        self.folder = folder
        self.results, self.sessions = folder / "results", folder / "sessions"
        self.inputs = InputDigests(self.results / "inputs.json", defer_large=defer_large)
        if (folder / MARKER).is_file() and self._format() != FORMAT:
            raise InputError(
                f"The workspace {folder} is not in format {FORMAT}, the one that this tiescope reads.",
                "upgrade tiescope, or choose another folder with --workspace.",
            )

    def find(self, key: str) -> Result | None:
        """Return the stored result, unless a file of it is gone or has another size."""
        folder, record = self.results / key, self.record(key)
        try:
            files = record["files"]
            if any((folder / name).stat().st_size != file["bytes"] for name, file in files.items()):
                return None
        except (OSError, KeyError):
            return None
        return Result(key, folder, {name: file["sha256"] for name, file in files.items()}, record["seconds"])

    def record(self, key: str) -> dict[str, Any]:
        """Return what made a result and what it holds, or nothing."""
        try:
            return dict(json.loads((self.results / key / MANIFEST).read_bytes()))
        except (OSError, ValueError):
            return {}

    def past_sessions(self) -> list[Path]:
        """Return the folders of the sessions, newest first."""
        numbered = (folder for folder in self.sessions.glob("*") if folder.name.isdecimal())
        return sorted(numbered, key=lambda folder: -int(folder.name))

    def newest_session(self) -> Path | None:
        return next(iter(self.past_sessions()), None)

    def is_held(self) -> bool:
        """Return whether a run may be alive in it."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.results / LOCK, timeout=0):
                return False
        except (Timeout, OSError):
            return True

    @contextmanager
    def held(self) -> Iterator[None]:
        """Make the workspace if need be, and keep other runs out of it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.results / LOCK, timeout=1)  # is_held takes it for an instant
        try:
            self.results.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is busy in {self.folder}.", "wait for it to end.") from None
        except OSError as error:
            raise InputError(
                f"The workspace {self.folder} cannot be written: {error.strerror}.",
                "choose another folder with --workspace.",
            ) from None
        try:
            if not (self.folder / MARKER).exists():
                (self.results / ".gitignore").write_text("# Results hold personal data.\n*\n")
                write_json(self.folder / MARKER, {"format": FORMAT})
            shutil.rmtree(self.results / DRAFTS, ignore_errors=True)  # left by a run that was killed
            yield
        finally:
            lock.release()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield an empty folder, which is removed unless `keep` takes it."""
        folder = self.results / DRAFTS / uuid4().hex[:12]
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, draft: Path, key: str, record: Mapping[str, object], curves: Curves) -> None:
        files = {
            file.name: {"bytes": file.stat().st_size, "sha256": digest_of_file(file)}
            for file in sorted(draft.iterdir())
        }
        if curves:  # not among the digested files: they depend on timing
            write_json(draft / CURVES, curves)
        write_json(draft / MANIFEST, {**record, "files": files})
        shutil.rmtree(self.results / key, ignore_errors=True)  # a damaged earlier one
        draft.rename(self.results / key)

    def _format(self) -> object:
        try:
            return json.loads((self.folder / MARKER).read_bytes())["format"]
        except (ValueError, KeyError, TypeError):
            return None
