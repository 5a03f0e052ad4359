"""The pages of arrays that are mapped from a file: huge ones for random reads (Linux), and giving them back.

Each step of a walk, and each tie of a pass, lands on another page. With small pages, finding the page takes
as long as reading it. numpy asks for huge pages for its own large arrays.
"""

import mmap
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

_MADV_COLLAPSE = 25
"""Linux 6.1 and later; the module `mmap` has no name for it."""
_BLOCK_BYTES = 2**27


def prefer_huge_pages(array: NDArray[Any]) -> None:
    """Have the parts of the array's file that are not in memory yet read as huge pages."""
    if sys.platform == "linux" and (mapped := _map_behind(array)):
        with suppress(OSError):  # only advice
            mapped.madvise(mmap.MADV_HUGEPAGE)


def merge_small_pages(array: NDArray[Any], report: Callable[[], None] = lambda: None) -> None:
    """Turn the small pages that writing or reading the array's file left in memory into huge ones."""
    if sys.platform == "linux" and (mapped := _map_behind(array)):
        for start in range(0, len(mapped), _BLOCK_BYTES):
            report()
            with suppress(OSError):  # an older system, a network share, or no huge page to be had
                mapped.madvise(_MADV_COLLAPSE, start, _BLOCK_BYTES)


def release_pages(array: NDArray[Any]) -> None:
    """Take the array's file out of the process's memory. Windows takes unused pages back by itself."""
    if sys.platform != "win32" and (mapped := _map_behind(array)):
        mapped.madvise(mmap.MADV_DONTNEED)


def _map_behind(array: object) -> mmap.mmap | None:
    while array is not None and not isinstance(array, mmap.mmap):
        array = getattr(array, "base", None)
    return array
