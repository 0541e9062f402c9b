"""File locks, which tell that a process lives even if it is in another container or machine."""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def acquire(path: Path) -> BinaryIO:
    """Waits for the lock. It is held until the file is closed, or the process ends in any way."""
    file = path.open("ab")
    # Some network file systems have no locks. There, nothing counts as abandoned.
    with suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_abandoned(path: Path) -> bool:
    """Whether it is certain that nobody holds the lock."""
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
