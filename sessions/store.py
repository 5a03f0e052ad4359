"""The workspace: results under their keys, each written whole or not at all."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from engine.errors import InputError
from sessions.digests import InputDigests, digest_of_file, write_json

FORMAT = 1
MARKER = "tiescope.json"
MANIFEST = "result.json"
DRAFTS = ".drafts"


@dataclass(frozen=True)
class Result:
    key: str
    folder: Path
    digests: Mapping[str, str]
    """By the name of each file in the folder."""


class Workspace:
    """Opening one writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results, self.sessions = folder / "results", folder / "sessions"
        self.inputs = InputDigests(self.results / "inputs.json")
        if (folder / MARKER).is_file() and self._format() != FORMAT:
            raise InputError(
                f"The workspace {folder} is not in format {FORMAT}, the one that this tiescope reads.",
                "upgrade tiescope, or choose another folder with --workspace.",
            )

    def find(self, key: str) -> Result | None:
        """Return the stored result, unless a file of it is gone or has another size."""
        folder = self.results / key
        try:
            files = json.loads((folder / MANIFEST).read_bytes())["files"]
            if any((folder / name).stat().st_size != file["bytes"] for name, file in files.items()):
                return None
        except (OSError, ValueError, KeyError):
            return None
        return Result(key, folder, {name: file["sha256"] for name, file in files.items()})

    @contextmanager
    def held(self) -> Iterator[None]:
        """Make the workspace if need be, and keep other runs out of it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.results / "run.lock", timeout=0)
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

    def keep(self, draft: Path, key: str, record: Mapping[str, object]) -> Result:
        files = {
            file.name: {"bytes": file.stat().st_size, "sha256": digest_of_file(file)}
            for file in sorted(draft.iterdir())
        }
        write_json(draft / MANIFEST, {**record, "files": files})
        shutil.rmtree(self.results / key, ignore_errors=True)  # a damaged earlier one
        folder = draft.rename(self.results / key)
        return Result(key, folder, {name: str(file["sha256"]) for name, file in files.items()})

    def _format(self) -> object:
        try:
            return json.loads((self.folder / MARKER).read_bytes())["format"]
        except (ValueError, KeyError, TypeError):
            return None
