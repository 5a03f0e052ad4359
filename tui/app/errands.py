"""Work that must not hold up a key."""

import threading
from collections.abc import Callable
from typing import TypeVar

from textual.message_pump import MessagePump

Answer = TypeVar("Answer")
PATIENCE_S = 3


class Errands:
    """A thread that does only the newest job that it was given, and hands the answer to the app's thread.

    Textual's own thread workers would overlap, and would keep the program from ending while one reads a
    large file.
    """

    def __init__(self, owner: MessagePump) -> None:
        self._owner = owner
        self._waiting: Callable[[], None] | None = None
        self._changed = threading.Condition()
        self._closed = False
        self._given = self._answered = 0
        self._thread = threading.Thread(target=self._work, daemon=True)

    @property
    def is_busy(self) -> bool:
        return self._answered != self._given

    def give(self, job: Callable[[], Answer], then: Callable[[Answer], None]) -> None:
        """An error in the job is raised in the app's thread."""
        self._given = number = self._given + 1

        def deliver(finish: Callable[[], None]) -> None:
            self._answered = number
            finish()

        def do() -> None:
            try:
                answer = job()
            except BaseException as error:  # a panic in polars is no Exception
                self._owner.call_later(deliver, _raising(error))
            else:
                self._owner.call_later(deliver, lambda: then(answer))

        with self._changed:
            self._waiting = do
            self._changed.notify()
        if number == 1:
            self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join(PATIENCE_S)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                do, self._waiting = self._waiting, None
            if self._closed or do is None:
                return
            do()


def _raising(error: BaseException) -> Callable[[], None]:
    def finish() -> None:
        raise error if isinstance(error, Exception) else RuntimeError().with_traceback(error.__traceback__)

    return finish
