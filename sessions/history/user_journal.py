"""What the user adds to a session: notes, and what they did in the workbench.

It is a journal in a folder of its own, so it is read without the run's many events, and is never taken
for a sign of life from the run.
"""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError
from sessions.history.reading import JournalReader, journals_in
from sessions.journal import Event, Journal

FOLDER = "user"
ACTED, NOTE = "acted", "note"
MOST_WAITING, LONGEST_NOTE = 1000, 2000


class Recorder:
    """Keeps actions until there is a session to hold them, and a thread that may wait for the disk."""

    def __init__(self) -> None:
        self._waiting: deque[dict[str, object]] = deque(maxlen=MOST_WAITING)

    def record(self, action: str, subject: str = "") -> None:
        """`subject` is a name from the study or its tables. Typed text could be a person's key."""
        self._waiting.append({"time": round(time.time(), 3), "action": action, "subject": subject})

    def write_to(self, session: Path) -> None:
        while self._waiting:
            with suppress(OSError):  # a read-only workspace can still be looked at
                details = self._waiting.popleft()
                _journal(session).write(ACTED, **details)


def add_note(session: Path, text: str) -> None:
    text = " ".join(text.split())
    if not text:
        raise InputError("The note is empty.", "write what you will want to know about this session later.")
    if len(text) > LONGEST_NOTE:
        raise InputError(f"The note has {len(text):,} characters.", f"keep it to {LONGEST_NOTE:,}.")
    _journal(session).write(NOTE, text=text)


def user_events(session: Path) -> list[Event]:
    events = (event for path in journals_in(session / FOLDER) for event in JournalReader(path).new_events())
    return sorted(events, key=lambda event: event["time"])


def _journal(session: Path) -> Journal:
    (session / FOLDER).mkdir(exist_ok=True)
    return Journal(session / FOLDER)
