"""The workspace: results under their keys, each written whole or not at all, and checked before use."""

import hashlib
import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from io import FileIO
from pathlib import Path
from typing import Any
from uuid import uuid4

from engine.errors import InputError
from engine.progress import Progress, silent
from sessions.curves import Curves
from sessions.digests import InputDigests, Stamp, digest_of, digest_of_file, read_json, stamp_of, write_json
from sessions.disk import flush, move
from sessions.failures import is_full
from sessions.lease import Lease
from sessions.places import folder_of

FORMAT = 1
MARKER = "tiescope.json"
MANIFEST, CURVES, EVICTED, TABLE = "result.json", "curves.json", "evicted.json", "table-"
DRAFTS, CHECKPOINTS, VERIFYING, LEASE = ".drafts", ".checkpoints", ".verifying-", "lease"
STORED_SUFFIXES = (".parquet", ".npy", ".json")
DIGEST_LENGTH = 16
READ_EACH_TIME_BYTES = 1 << 22
"""A larger table is read for its digest only when it has been written or copied since the last time."""

Files = Mapping[str, Mapping[str, Any]]
"""By name: `bytes` and `sha256`."""


class Damaged(InputError):
    """A stored file is not what its step wrote."""


@dataclass(frozen=True)
class Result:
    key: str
    folder: Path
    digests: Mapping[str, str]
    """By the name of each file in the folder."""
    seconds: float

    @cached_property
    def digest(self) -> str:
        """Of all its files together."""
        return digest_of(sorted(self.digests.items()))[:DIGEST_LENGTH]

    def record(self) -> dict[str, Any]:
        """Return what made it and what it holds."""
        return read_json(self.folder / MANIFEST)

    def curves(self) -> Curves:
        """Return the course of the measures that its step reported."""
        return read_json(self.folder / CURVES)


class Workspace:
    """Opening one writes nothing. A scratch workspace `inside` another is written under the other's lease."""

    def __init__(
        self,
        folder: Path,
        *,
        defer_large: bool = False,
        study: Path | None = None,
        inside: "Workspace | None" = None,
    ) -> None:
        self.folder = folder
        self.results, self.sessions = folder / "results", folder / "sessions"
        self.checkpoints = self.results / CHECKPOINTS
        self.lease: Lease = inside.lease if inside else Lease(folder / LEASE)
        self.outermost: Path = inside.folder if inside else folder
        """The folder that a quota is on."""
        self.inputs = InputDigests(
            self.results / "inputs.json", defer_large=defer_large, study_folder=folder_of(study or folder)
        )
        self._sound: dict[Path, tuple[Stamp, str]] = {}
        if (folder / MARKER).is_file():
            self._refuse_other_format()
        elif not inside:
            self._refuse_other_use()

    def find(self, key: str) -> Result | None:
        """Return the stored result, unless a file of it is lost or has another size, or a table is damaged.

        Its other files may be many gigabytes, and are read for their digests only by `checked`. One that was
        evicted is not lost.
        """
        return self._result(key, key, lambda _: True)

    def find_tables(self, key: str, digest: str | None = None) -> Result | None:
        """Return a result for its tables alone, which outlast `clean`. `digest` says which, of several."""
        found = self.recorded(key, digest)
        return found and self._result(key, found.folder.name, is_table)

    def recorded(self, key: str, digest: str | None = None) -> Result | None:
        """Return what a result held, whether or not its files are still there."""
        found = (self._result(key, name, lambda _: False) for name in (key, f"{key}_{digest}"))
        return next((result for result in found if result and digest in (None, result.digest)), None)

    def record(self, key: str) -> dict[str, Any]:
        """Return what made a result and what it holds, or nothing."""
        return read_json(self.results / key / MANIFEST)

    def is_sound(self, result: Result, name: str, progress: Progress = silent) -> bool:
        """Return whether a file of a result is as it was written. It is read once, and after each change."""
        path = result.folder / name
        try:
            wanted = stamp_of(path), result.digests[name]
            if self._sound.get(path) != wanted:
                self._sound[path] = wanted[0], digest_of_file(path, progress)
        except FileNotFoundError:
            return False
        return self._sound[path] == wanted

    def checked(self, result: Result, name: str, progress: Progress = silent) -> Path:
        """Return the path of a sound file. A damaged one is removed, so that a run computes it again."""
        path = result.folder / name
        if self.is_sound(result, name, progress):
            return path
        if self.recorded(result.key) == result:  # or else a run has just replaced it
            with suppress(OSError):
                path.unlink()
        raise Damaged(f"The stored result {path} is damaged or gone.", "run the study, to compute it again.")

    def evict(self, result: Result, names: Collection[str]) -> None:
        """Remove files that can be computed again. The result stays current."""
        self.lease.renew()
        write_json(result.folder / EVICTED, {"files": list(names)})
        for name in names:
            with suppress(OSError):  # Windows keeps a file that another command has mapped
                (result.folder / name).unlink()

    def past_sessions(self) -> list[Path]:
        """Return the folders of the sessions, newest first."""
        numbered = (folder for folder in self.sessions.glob("*") if folder.name.isdecimal())
        return sorted(numbered, key=lambda folder: -int(folder.name))

    def newest_session(self) -> Path | None:
        return next(iter(self.past_sessions()), None)

    def is_held(self) -> bool:
        """Return whether a run may be alive in it."""
        return self.lease.is_held()

    @contextmanager
    def held(self, waiting: Callable[[float], None] | None = None) -> Iterator[None]:
        """Make the workspace if need be, and keep other commands from writing in it."""
        with ExitStack() as holding:
            try:
                holding.enter_context(self.lease.held(waiting))
                self.remove_drafts()
                if not (ignored := self.results / ".gitignore").exists():
                    self.results.mkdir(exist_ok=True)
                    ignored.write_text("# Results hold personal data.\n*\n")
                if not (self.folder / MARKER).exists():
                    write_json(self.folder / MARKER, {"format": FORMAT})
            except OSError as error:
                first = "free some disk space" if is_full(error) else "get the right to write in it"
                raise InputError(
                    f"The workspace {self.folder} cannot be written: {error.strerror}.",
                    f"{first}, or choose another folder with --workspace. `tiescope show` only reads.",
                ) from None
            yield

    def remove_drafts(self) -> None:
        """Remove what a run that was killed had half written."""
        shutil.rmtree(self.results / DRAFTS, ignore_errors=True)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield an empty folder, which is removed unless `keep` takes it."""
        folder = self.results / DRAFTS / uuid4().hex[:12]
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(
        self, draft: Path, key: str, record: Mapping[str, object], curves: Curves, progress: Progress = silent
    ) -> None:
        digests = {file.name: digest_of_file(file, progress) for file in sorted(draft.iterdir())}
        files = {name: {"bytes": (draft / name).stat().st_size, "sha256": d} for name, d in digests.items()}
        if curves:  # not among the digested files: they depend on timing
            write_json(draft / CURVES, curves, flushed=False, indent=None)
        write_json(draft / MANIFEST, {**record, "files": files}, flushed=False)
        for path in (*draft.iterdir(), draft):
            flush(path)
        self.lease.renew()
        if (folder := self.results / key).exists():
            self._set_aside(key, digests)
        move(draft, folder)
        flush(self.results)
        self._sound |= {folder / name: (stamp_of(folder / name), digest) for name, digest in digests.items()}

    def _set_aside(self, key: str, new_digests: Mapping[str, str]) -> None:
        """Make room. gensim or another processor may give other tables, and sessions name the old ones."""
        old = self.find_tables(key)
        if (
            old
            and old.digests != new_digests
            and not (aside := self.results / f"{key}_{old.digest}").exists()
        ):
            move(old.folder, aside)
        else:
            with self.draft() as unwanted:
                move(self.results / key, unwanted / key)

    def _result(self, key: str, name: str, is_needed: Callable[[str], bool]) -> Result | None:
        place = f"{self.results}/{name}"  # pathlib would take longer than the reading, in a large plan
        try:
            record = json.loads(_read(f"{place}/{MANIFEST}"))
            files: Files = record["files"]
            if not all(self._looks_sound(place, file, files[file]) for file in filter(is_needed, files)):
                return None
            return Result(
                key, self.results / name, {n: f["sha256"] for n, f in files.items()}, record["seconds"]
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError):  # the manifest too may be damaged
            return None

    def _looks_sound(self, place: str, name: str, file: Mapping[str, Any]) -> bool:
        """Tables and facts are read by those who hold no lease, so they are checked in full."""
        if not (is_table(name) or name.endswith(".json")):
            try:
                return bool(Path(place, name).stat().st_size == file["bytes"])
            except FileNotFoundError:
                return is_evicted(Path(place), name)
        if file["bytes"] > READ_EACH_TIME_BYTES:
            return bool(self.inputs.current(Path(place, name)) == file["sha256"])
        return bool(hashlib.sha256(_read(f"{place}/{name}")).hexdigest() == file["sha256"])

    def _refuse_other_use(self) -> None:
        """The lease is the first thing that tiescope writes, so files that came before it are the user's."""
        for name in (LEASE, self.results.name):
            if any((self.folder / name).glob("*")) and not self.lease.exists():
                raise InputError(
                    f'{self.folder} is not a workspace, and has a folder "{name}" of its own.',
                    "name a new or empty folder with --workspace.",
                )

    def _refuse_other_format(self) -> None:
        marker = self.folder / MARKER
        if not isinstance(found := read_json(marker).get("format"), int):
            raise InputError(
                f"{marker} is damaged or cannot be read, so the format of the workspace is not known.",
                "check your rights to it. If this version of tiescope made the workspace, remove that file.",
            )
        if found != FORMAT:
            raise InputError(
                f"The workspace {self.folder} is in format {found}, and this tiescope reads format {FORMAT}.",
                "upgrade tiescope, or choose another folder with --workspace.",
            )


def is_table(name: str) -> bool:
    """Return whether a file of a result holds rows of a result table, and so names no person."""
    return name.startswith(TABLE)


def is_evicted(folder: Path, name: str) -> bool:
    """Return whether a file of a result was removed on purpose."""
    return not (folder / name).exists() and name in read_json(folder / EVICTED).get("files", ())


def _read(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()
