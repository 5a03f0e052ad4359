"""A step's checkpoints on disk, under its key, so that any later run can take the step up again."""

import os
import shutil
import time
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.errors import InputError
from engine.threads import in_order
from sessions.curves import Curves
from sessions.digests import CHUNK_BYTES, digest_of, read_json, write_json
from sessions.disk import flush, move
from sessions.steps import version_of

INTERVAL = "TIESCOPE_CHECKPOINT_SECONDS"
USUAL_INTERVAL_S = 120.0
WORK_PER_SAVE = 20
"""Between two saves the step works at least this many times as long as the first took."""
MOST_SPENT_BYTES = 1 << 32
"""Discarded files that only the last save needs may take this much room before the next save frees it."""
STATE = "state.json"

Sum = tuple[int, int]
"""The length of a file, and the CRC-32 of so many bytes."""


def interval_s() -> float:
    try:
        return float(os.getenv(INTERVAL) or USUAL_INTERVAL_S)
    except ValueError:
        raise InputError(f"{INTERVAL} is not a number.", "set it to seconds, such as 60.") from None


class StoredCheckpoints:
    """`state.json` lists the files of the state with their sums, and replacing it is what saves.

    `guard` raises if the step may no longer store anything. The step's `curves` and its seconds go along.
    """

    def __init__(self, parent: Path, key: str, cores: int, guard: Callable[[], None]) -> None:
        self._folder = parent / f"{key}.{uuid4().hex[:8]}"
        self._cores, self._guard, self._interval = cores, guard, interval_s()
        self._sums: dict[str, Sum] = {}
        self._arrays: dict[str, str] | None = None
        self._spent: dict[str, int] = {}
        self._spent_bytes = 0
        self.curves = Curves()
        self._began = time.perf_counter()
        if earlier := next(parent.glob(f"{key}.*"), None):
            self._take_over(earlier)
        self._next = time.perf_counter() + self._interval

    def __enter__(self) -> "StoredCheckpoints":
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        """Keep the folder only for a step that has not ended, and has saved something."""
        if error is None or not self.is_saved:
            shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def is_saved(self) -> bool:
        return self._arrays is not None

    @property
    def seconds(self) -> float:
        """Of the step so far, with the work of earlier runs that was saved."""
        return round(time.perf_counter() - self._began, 3)

    def last(self) -> Mapping[str, NDArray[Any]] | None:
        if self._arrays is None:
            return None
        return {name: np.asarray(np.load(self._folder / file, "r")) for name, file in self._arrays.items()}

    def due(self) -> bool:
        return time.perf_counter() >= self._next or self._spent_bytes > MOST_SPENT_BYTES

    def save(self, **state: ArrayLike) -> None:
        self._guard()
        began, mark = time.perf_counter(), uuid4().hex[:8]
        arrays = {name: f"{name}-{mark}.npy" for name in state}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for name, file in arrays.items():
                np.save(self._folder / file, state[name], allow_pickle=False)
            self._commit(arrays)
        except OSError:  # with no room for a checkpoint there may still be room for the result
            self._remove(arrays.values())
        self._spent_bytes, now = 0, time.perf_counter()
        self._next = now + max(self._interval, WORK_PER_SAVE * (now - began))

    def folder(self, otherwise: Path) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder

    def discard(self, file: Path) -> None:
        if file.name in self._sums:
            self._spent[file.name] = size = file.stat().st_size
            self._spent_bytes += size
        else:
            file.unlink()

    def _commit(self, arrays: dict[str, str]) -> None:
        self._spent |= dict.fromkeys((self._arrays or {}).values(), 0)
        names = sorted({path.name for path in self._folder.iterdir()} - {STATE, *self._spent})
        sums = dict(zip(names, in_order(self._flushed_sum, names, self._cores), strict=True))
        flush(self._folder)
        state = {"arrays": arrays, "sums": sums, "seconds": self.seconds, "curves": self.curves}
        self._guard()
        write_json(self._folder / STATE, {"state": state, "seal": _seal(state)}, indent=None)
        self._sums, self._arrays = sums, arrays
        flush(self._folder)
        self._remove(list(self._spent))

    def _flushed_sum(self, name: str) -> Sum:
        path, known = self._folder / name, self._sums.get(name, (0, 0))
        if (size := path.stat().st_size) != known[0] or name not in self._sums:
            flush(path)
            return _extended(path, known, size)
        return known

    def _remove(self, names: Collection[str]) -> None:
        for name in names:
            self._spent[name] = 0
            with suppress(OSError):  # Windows keeps a file that is still mapped
                (self._folder / name).unlink(missing_ok=True)
                del self._spent[name]

    def _take_over(self, earlier: Path) -> None:
        """Under a new name, the folder is out of the reach of a run that has lost its lease."""
        try:
            move(earlier, self._folder)
            stored = read_json(self._folder / STATE)
            if (state := stored.get("state")) and stored.get("seal") == _seal(state):
                sums = {name: (size, crc) for name, (size, crc) in state["sums"].items()}
                if self._restored(sums):
                    self._sums, self._arrays, self.curves = sums, state["arrays"], state["curves"]
                    self._began -= state["seconds"]
                    return
        except OSError:
            pass
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder = self._folder.with_suffix(f".{uuid4().hex[:8]}")

    def _restored(self, sums: Mapping[str, Sum]) -> bool:
        """Undo what was written after the save, and return whether all files are as they were then."""
        for path in self._folder.iterdir():
            if path.name in sums:
                os.truncate(path, min(sums[path.name][0], path.stat().st_size))
            elif path.name != STATE:
                path.unlink()

        def is_sound(name: str) -> bool:
            return _extended(self._folder / name, (0, 0), sums[name][0]) == sums[name]

        return all(in_order(is_sound, sums, self._cores))


def saved_seconds(parent: Path, key: str) -> float:
    """Return how much of a step's work its checkpoint holds."""
    states = (read_json(folder / STATE).get("state", {}) for folder in parent.glob(f"{key}.*"))
    return max((state.get("seconds", 0) for state in states), default=0)


def _seal(state: object) -> str:
    """Another version of tiescope may keep its place in another way, and starts afresh."""
    return digest_of([version_of("tiescope"), state])


def _extended(path: Path, known: Sum, size: int) -> Sum:
    """Return the sum of a file's first `size` bytes, given that of fewer."""
    done, crc = known
    with path.open("rb") as file:
        file.seek(done)
        while chunk := file.read(min(CHUNK_BYTES, size - done)):
            done, crc = done + len(chunk), zlib.crc32(chunk, crc)
    return done, crc
