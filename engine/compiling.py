"""Who is told when a kernel compiles. It imports no numba, so listening costs nothing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_listeners: list[tuple[Callable[[], None], Callable[[float], None]]] = []


@contextmanager
def on_compiling(began: Callable[[], None], ended: Callable[[float], None]) -> Iterator[None]:
    """Meanwhile, call `began` and `ended(seconds)` around each compilation, on the thread that compiles."""
    _listeners.append((began, ended))
    try:
        yield
    finally:
        _listeners.remove((began, ended))


@contextmanager
def announced() -> Iterator[None]:
    """Tell the listeners of a compilation."""
    listeners, start = _listeners.copy(), time.perf_counter()
    for began, _ in listeners:
        began()
    try:
        yield
    finally:
        for _, ended in listeners:
            ended(time.perf_counter() - start)
