"""Reading journals that may be long, still growing, or cut short."""

import heapq
import json
import os
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

from sessions.journal import Event

CHUNK_BYTES = 1 << 19
PROGRESS_PER_CHUNK = 100
END_BYTES = 1 << 16
FIELDS = {
    "planned": {"steps"},
    "fingerprinting": {"step"},
    "step_began": {"step"},
    "step_resumed": {"step"},
    "compiling": {"step"},
    "compiled": {"step", "seconds"},
    "step_interrupted": {"step", "problem"},
    "workers": {"ready", "awaited", "why"},
    "damage_found": {"step"},
    "progress": {"step", "done", "total", "measures"},
    "step_done": {"step", "key"},
    "evicted": {"step"},
    "step_reused": {"step", "key"},
    "step_failed": {"step", "key", "problem", "fix", "trace"},
    "run_ended": {"ending", "computed"},
    "acted": {"action", "subject"},
    "note": {"text"},
}
"""What is read of each kind of event, besides its time."""
STEP_FIELDS = {"name", "stage", "tables", "labels", "key"}


class JournalReader:
    """Gives a file's events since the last call, and leaves a half-written line for the next."""

    def __init__(self, path: Path, progress_per_chunk: int = PROGRESS_PER_CHUNK) -> None:
        """Of a long backlog, a sample of the progress events draws the same curves."""
        self._path, self._progress_per_chunk = path, progress_per_chunk
        self._offset = 0

    def new_events(self) -> Iterator[Event]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while lines := file.readlines(CHUNK_BYTES):
                if not lines[-1].endswith(b"\n"):
                    lines.pop()
                self._offset += sum(map(len, lines))
                every = 1 + len(lines) // self._progress_per_chunk
                yield from _events(
                    line
                    for to_go, line in enumerate(lines, 1 - len(lines))
                    if to_go % every == 0 or b'"event": "progress"' not in line
                )
                if self._offset != file.tell():
                    return


class SessionReader:
    """Gives the new events of all of a session's journals, or those of some `writers`, in order of time."""

    def __init__(self, session: Path, writers: str = "*") -> None:
        self._session, self._writers = session, writers
        self._readers: dict[Path, JournalReader] = {}

    def new_events(self) -> Iterator[Event]:
        for path in journals_in(self._session, self._writers):
            self._readers.setdefault(path, JournalReader(path))
        news = [list(reader.new_events()) for reader in self._readers.values()]
        return heapq.merge(*news, key=itemgetter("time"))


def journals_in(folder: Path, writers: str = "*") -> list[Path]:
    return sorted(folder.glob(f"journal-{writers}.jsonl"))


def last_events(path: Path) -> list[Event]:
    """Return the events near the end of a journal, however long it is."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - END_BYTES))
        return list(_events(file.read().split(b"\n")[:-1]))


def _events(lines: Iterable[bytes]) -> Iterator[Event]:
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:  # a line that a full disk cut short
            continue
        if _is_whole(event):
            yield event


def _is_whole(event: object) -> bool:
    """A damaged line may still be JSON."""
    match event:
        case {"event": str(kind), "time": int() | float(), **details}:
            steps: Any = details.get("steps", ())
            return details.keys() >= FIELDS.get(kind, set()) and all(
                set(step) - {"digest"} == STEP_FIELDS for step in steps
            )
    return False
