"""Downloaded files, up to a limit on their size, which processes and containers can share.

    files/NAME   a download, which never changes
    used/NAME    an empty file with the time of its last use
    users/*/     a folder for each user of the cache, with symbolic links to the files that it reads

A file stays while a link leads to it, and a user's folder stays while its owner holds the lock in
it. Nothing touches a file or makes a hard link to it: a server that is reading it would take the
new change time for new content.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xplainer.errors import Error

_DEFAULT_LIMIT_MB = 10_000
_LOCK = "lock"


def limit_bytes() -> int:
    text = os.environ.get("XPLAINER_DOWNLOADS_MB") or str(_DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise Error(f"XPLAINER_DOWNLOADS_MB must be a whole number, not {text!r}")
    return int(text) * 1_000_000


@contextmanager
def in_cache() -> Iterator[None]:
    """Turns a failure of the disk into an `Error`, without the paths of the cache."""
    try:
        yield
    except OSError as error:
        raise Error(f"the download cache: {error.strerror}; XDG_CACHE_HOME moves it") from None


class Cache:
    def __init__(self) -> None:
        self.limit_bytes = limit_bytes()
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        root = Path(home, "xplainer/downloads").absolute()
        self._files, self._used, self._users = root / "files", root / "used", root / "users"
        # Held briefly, so that a trim sees each new user and each new link.
        self._lock_path = root / _LOCK
        for folder in root, self._files, self._used, self._users:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add_user(self) -> tuple[Path, BinaryIO]:
        """A new folder, and the open file whose lock keeps it."""
        with _acquire(self._lock_path):
            folder = Path(tempfile.mkdtemp(dir=self._users))
            return folder, _acquire(folder / _LOCK)

    def provide(self, name: str, path: Path) -> bool:
        """Makes the new `path`, in a user's folder, lead to a file. False if there is none."""
        with _acquire(self._lock_path):
            if not (self._files / name).exists():
                return False
            source = self._link_or_open(name, path)
        _copy(source, path)
        return True

    def take(self, name: str, path: Path) -> None:
        """Moves the download at `path` into the cache, and makes `path` lead to it."""
        with _acquire(self._lock_path):
            if (self._files / name).exists():
                path.unlink()
            else:
                path.rename(self._files / name)
            source = self._link_or_open(name, path)
        _copy(source, path)

    def move(self, path: Path, new_path: Path) -> None:
        """Renames within a user's folder. A trim could otherwise miss the link under both names."""
        with _acquire(self._lock_path):
            path.replace(new_path)

    def trim(self, room_bytes: int = 0) -> None:
        """Removes what killed processes left behind, and the least recently used files."""
        with _acquire(self._lock_path):
            for folder in self._users.iterdir():
                if _is_abandoned(folder / _LOCK):
                    shutil.rmtree(folder, ignore_errors=True)
            sizes = {path.name: path.stat().st_size for path in self._files.iterdir()}
            excess_bytes = sum(sizes.values()) + room_bytes - self.limit_bytes
            if excess_bytes <= 0:
                return
            for name in sorted(sizes.keys() - self._linked_names(), key=self._last_use_ns):
                if excess_bytes > 0:
                    excess_bytes -= sizes[name]
                    (self._files / name).unlink(missing_ok=True)
                    (self._used / name).unlink(missing_ok=True)

    def _link_or_open(self, name: str, path: Path) -> BinaryIO | None:
        """The open file, to be copied, on a file system without links, such as exFAT."""
        (self._used / name).touch()
        try:
            path.symlink_to(self._files / name)
        except OSError:
            return (self._files / name).open("rb")
        return None

    def _linked_names(self) -> set[str]:
        linked = set()
        for folder, _, names in os.walk(self._users):
            for name in names:
                with suppress(OSError):  # It is no link, or its owner has just removed it.
                    linked.add(Path(folder, name).readlink().name)
        return linked

    def _last_use_ns(self, name: str) -> int:
        marker = self._used / name
        return marker.stat().st_mtime_ns if marker.exists() else 0


def _copy(source: BinaryIO | None, path: Path) -> None:
    if source:
        with source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)


def _acquire(path: Path) -> BinaryIO:
    """Waits for the lock. It is held until the file is closed, or the process ends in any way."""
    file = path.open("ab")
    # Some network file systems have no locks. There, nothing counts as abandoned.
    with suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_EX)
    return file


def _is_abandoned(path: Path) -> bool:
    """Whether it is certain that nobody holds the lock, in any container or on any machine."""
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
