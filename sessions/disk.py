"""Writing so that it lasts: flush, then rename."""

import errno
import os
import sys
import time
from pathlib import Path

RETRIES_S = (0.05, 0.2, 1.0, 3.0) if sys.platform == "win32" else ()
"""Windows refuses a rename while a reader or a virus scanner has a file open."""
CANNOT_FLUSH = (errno.EINVAL, errno.ENOTSUP)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk, so that it outlasts a power cut."""
    if sys.platform == "win32" and path.is_dir():  # it cannot be opened, and NTFS logs names itself
        return
    handle = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in CANNOT_FLUSH:
            raise
    finally:
        os.close(handle)


def move(source: Path, target: Path) -> None:
    for pause in RETRIES_S:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


def bytes_under(path: Path) -> int:
    """What is not there counts as nothing: a run renames its lease and its drafts all the time."""
    try:
        return sum(map(bytes_under, path.iterdir())) if path.is_dir() else path.lstat().st_size
    except FileNotFoundError:
        return 0
