"""Local copies of remote captures, in a cache of bounded size that processes can share.

A cached file is named after its address and version, and never changes. Each user of the cache
reads hard links of its own, so nobody's files vanish when another trims the cache. They lie in a
folder with a lock, which tells others that its owner lives.
"""

import hashlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from xplainer.errors import Error, logger, without_secrets
from xplainer.remote import locks
from xplainer.remote.store import PARALLEL_REQUESTS, RemoteFile, Store

_DEFAULT_LIMIT_MB = 10_000
_LOCK, _ADDRESSES = "lock", "addresses"


def limit_bytes() -> int:
    text = os.environ.get("XPLAINER_DOWNLOADS_MB") or str(_DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise Error(f"XPLAINER_DOWNLOADS_MB must be a whole number, not {text!r}")
    return int(text) * 1_000_000


@contextmanager
def _in_cache() -> Iterator[None]:
    """Turns a failure of the disk into an `Error`, without the paths of the cache."""
    try:
        yield
    except OSError as error:
        raise Error(f"the download cache: {error.strerror}; XDG_CACHE_HOME moves it") from None


class Downloads:
    """A private folder of copies. Close it to remove them and to trim the cache."""

    def __init__(self) -> None:
        self._limit_bytes = limit_bytes()
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self._root = Path(home, "xplainer/downloads").absolute()
        self._cache, self._users = self._root / "files", self._root / "users"
        with _in_cache():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._cache.mkdir(exist_ok=True)
            self._users.mkdir(exist_ok=True)
            with locks.acquire(self._root / _LOCK):
                self.folder = Path(tempfile.mkdtemp(dir=self._users))
                self.lock = locks.acquire(self.folder / _LOCK)

    @property
    def environment(self) -> dict[str, str]:
        """For the program, whose messages then name each copy by its address."""
        return {**os.environ, "XPLAINER_ADDRESSES": str(self.folder / _ADDRESSES)}

    def close(self) -> None:
        self.lock.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.trim()

    def new_folder(self) -> Path:
        with _in_cache():
            return Path(tempfile.mkdtemp(prefix="copy-", dir=self.folder))

    def call(self, copy: Path, address: str) -> None:
        """Has the program say `address` wherever it would say the path `copy`."""
        with _in_cache(), (self.folder / _ADDRESSES).open("ab") as pairs:
            pairs.write(os.fsencode(f"{copy}\0{without_secrets(address)}\0"))

    def local_path(self, address: str) -> str:
        """A copy of the file or session that `address` stands for."""
        store = Store(address)
        folder = self.new_folder()
        if file := store.as_file():
            self.fetch(store, [file], folder)
            self.call(folder / file.name, address)
            return str(folder / file.name)
        session, files = store.session()
        if session != store.root:
            logger.warning("using session %s", store.address_of(session))
        folder /= os.path.basename(session)
        self.fetch(store, files, folder)
        self.call(folder, store.address_of(session))
        return str(folder)

    @_in_cache()
    def fetch(self, store: Store, files: Sequence[RemoteFile], folder: Path) -> None:
        """Makes `folder` hold the current versions of `files`, and no other file."""
        folder.mkdir(parents=True, exist_ok=True)
        names = {file.name for file in files}
        for path in folder.iterdir():
            if path.name not in names and not path.is_dir():
                path.unlink()
        missing = [
            file for file in files if not self._link(self._entry(store, file), folder / file.name)
        ]
        if not missing:
            return
        missing_bytes = sum(file.size for file in missing)
        self.trim(room_bytes=missing_bytes)
        progress = _Progress(missing_bytes)
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            try:
                list(pool.map(lambda file: self._download(store, file, folder, progress), missing))
            finally:
                progress.finish()

    @_in_cache()
    def trim(self, room_bytes: int = 0) -> None:
        """Removes the least recently used files, and what killed processes left behind."""
        with locks.acquire(self._root / _LOCK):
            for folder in self._users.iterdir():
                if locks.is_abandoned(folder / _LOCK):
                    shutil.rmtree(folder, ignore_errors=True)
        entries = []
        for path in self._cache.iterdir():
            with suppress(FileNotFoundError):
                entries.append((path.stat(), path))
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            room_bytes += status.st_size
            if room_bytes > self._limit_bytes:
                path.unlink(missing_ok=True)

    def _entry(self, store: Store, file: RemoteFile) -> Path:
        identity = f"{store.address_of(file.path)}\n{file.size}\n{file.version}"
        return self._cache / hashlib.sha256(identity.encode()).hexdigest()

    def _link(self, entry: Path, copy: Path) -> bool:
        """False if the cache does not have the file."""
        try:
            if copy.exists() and copy.samefile(entry):
                return True
            os.utime(entry)
            draft = self.folder / f".{entry.name}"
            os.link(entry, draft)
        except FileNotFoundError:
            return False
        draft.replace(copy)
        return True

    def _download(
        self, store: Store, file: RemoteFile, folder: Path, progress: "_Progress"
    ) -> None:
        entry = self._entry(store, file)
        draft = self.folder / f".{entry.name}"
        try:
            with draft.open("wb") as out:
                for piece in store.read(file):
                    progress.add(out.write(piece))
            # Without a version, a later change could not be noticed.
            if file.version is not None:
                with suppress(FileExistsError):
                    os.link(draft, entry)
            draft.replace(folder / file.name)
        finally:
            draft.unlink(missing_ok=True)


class _Progress:
    """A line on standard error, if that is a terminal."""

    def __init__(self, total_bytes: int) -> None:
        self._total_bytes, self._done_bytes = total_bytes, 0
        self._lock = threading.Lock()
        self._finished = False
        self._show()

    def add(self, count: int) -> None:
        """Raises once the download is over, so that a failure or Ctrl-C stops the other threads."""
        with self._lock:
            if self._finished:
                raise InterruptedError
            self._done_bytes += count
            self._show()

    def finish(self) -> None:
        with self._lock:
            self._finished = True
            self._write("")

    def _show(self) -> None:
        self._write(
            f"downloading... {self._done_bytes / 1e6:.0f} of {self._total_bytes / 1e6:.0f} MB"
        )

    def _write(self, line: str) -> None:
        if sys.stderr is not None and sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
