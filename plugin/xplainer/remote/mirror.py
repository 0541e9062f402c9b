"""A remote log directory as a local one, for the server."""

import posixpath
import shutil
import threading
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from xplainer.errors import Error, logger
from xplainer.remote.cache import limit_bytes
from xplainer.remote.downloads import Downloads
from xplainer.remote.patience import Patience
from xplainer.remote.search import Search
from xplainer.remote.store import NotFoundError, RemoteFile, Store

# Captures at the top of an archive are in no folder that could name their run.
_UNNAMED_RUN = "run"


def _size(files: list[RemoteFile]) -> int:
    return sum(file.size for file in files)


class Mirror:
    """Each run is an empty folder until it is fetched. Safe for many threads.

    What has been fetched waits neither for another run's download nor for a store that is down.
    """

    def __init__(self, address: str, downloads: Downloads) -> None:
        self._address, self._downloads = address, downloads
        self.folder = downloads.new_folder()
        downloads.call(self.folder, address.rstrip("/"))
        self._patience = Patience(address)
        self._runs: dict[str, list[RemoteFile]] = {}  # Newest first.
        self._listings: dict[str, object] = {}  # What each run's folders held when last fetched.
        self._fetched: dict[str, list[RemoteFile]] = {}  # Whole copies, least recently used first.
        self._search_lock = threading.Lock()
        self._run_locks: dict[str, threading.Lock] = {}  # Each is held to change the run's folder.

    @cached_property
    def _store(self) -> Store:
        return Store(self._address)

    def list_runs(self) -> list[str]:
        """Brings the folders up to date, and returns notes for the user."""
        try:
            if self._runs:
                with suppress(NotFoundError):
                    self._patience.ask("", self._store.as_file)
            return self._update_runs()
        except Error as error:
            if not self._runs:
                raise
            return [f"{error}; these are the runs that it had before"]

    def fetch_run(self, run: str) -> list[str]:
        """Brings a run up to date, and returns notes for the user. Ignores unknown names."""
        if run not in self._fetched:
            listing = self._listing(run)
        else:
            try:
                listing = self._patience.ask(run, lambda: self._listing(run))
            except Error as error:
                return [f"{error}; {run} is shown as it was last downloaded"]
        # Searching reads from many files, so it is repeated only if the run's folders change.
        if not listing or listing != self._listings.get(run):
            self._update_runs()
            self._listings[run] = listing
        if run in self._runs:
            with self._run_locks[run]:
                self._update_copy(run, self._runs.get(run, []))
        return []

    def fetch_newest_runs(self) -> None:
        """The newest run, and as many more as the limit allows."""
        self._set_runs(self._search())
        if not any(self._runs.values()):
            raise Error(f"{self._address}: no capture in this folder or below it")
        total_bytes = fetched = 0
        for run, files in self._runs.items():
            total_bytes += _size(files)
            if files and (fetched == 0 or total_bytes <= limit_bytes()):
                self._fill(run, files)
                fetched += 1
            else:
                self._folder_of(run).rmdir()
        if fetched < sum(map(bool, self._runs.values())):
            logger.warning("only the newest %d runs fit in XPLAINER_DOWNLOADS_MB", fetched)

    def _update_runs(self) -> list[str]:
        """Returns why there are none, if the job has not written the log directory yet."""
        with self._search_lock:
            try:
                self._set_runs(self._search())
            except NotFoundError as error:
                self._set_runs({})
                return [str(error)]
        return []

    def _set_runs(self, runs: dict[str, list[RemoteFile]]) -> None:
        for name in self._runs.keys() - runs.keys():
            self._fetched.pop(name, None)
            shutil.rmtree(self._folder_of(name), ignore_errors=True)
        for name in runs:
            self._folder_of(name).mkdir(parents=True, exist_ok=True)
            self._run_locks.setdefault(name, threading.Lock())
        self._runs = runs

    def _update_copy(self, run: str, files: list[RemoteFile]) -> None:
        # A file without a version may have changed unseen.
        if self._fetched.pop(run, None) != files or not all(file.version for file in files):
            self._make_room(_size(files))
            self._fill(run, files)
        self._fetched[run] = files

    def _make_room(self, room_bytes: int) -> None:
        """Empties the least recently used runs that are beyond the limit."""
        for run, files in reversed(self._fetched.copy().items()):
            room_bytes += _size(files)
            if room_bytes > limit_bytes() and self._run_locks[run].acquire(blocking=False):
                try:
                    self._fetched.pop(run, None)
                    self._fill(run, [])
                finally:
                    self._run_locks[run].release()

    def _search(self) -> dict[str, list[RemoteFile]]:
        search = Search([self._address])
        runs: dict[str, list[RemoteFile]] = {}
        for run in reversed(search.all()):
            wanted = run.name or posixpath.basename(self._store.root) or _UNNAMED_RUN
            names = chain([wanted], (f"{wanted}#{copy}" for copy in count(2)))
            name = next(name for name in names if name not in runs)
            runs[name] = [search.file(path)[1] for path in run.files]
        return runs

    def _listing(self, run: str) -> list[object]:
        """Empty if the run is unknown or has gone."""
        folders = {posixpath.dirname(file.path) for file in self._runs.get(run, [])}
        try:
            return [self._store.entries(folder) for folder in sorted(folders)]
        except NotFoundError:
            return []

    def _fill(self, run: str, files: list[RemoteFile]) -> None:
        """Makes the run's folder hold these files, in their places, and no others."""
        folder = self._folder_of(run)
        paths = ["/" + file.plain_path.lstrip("/") for file in files]
        top = posixpath.commonpath([posixpath.dirname(path) for path in paths] or ["/"])
        copies = {
            folder / posixpath.relpath(path, top): file
            for path, file in zip(paths, files, strict=True)
        }
        self._downloads.keep_only(copies, folder)
        self._downloads.fetch(self._store, copies)

    def _folder_of(self, run: str) -> Path:
        parent, name = posixpath.split(run)
        return self.folder / parent / "plugins/profile" / name
