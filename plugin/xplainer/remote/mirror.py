"""A remote log directory as a local one, for the server."""

import posixpath
import shutil
import threading
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from xplainer.errors import Error, logger
from xplainer.remote.cache import limit_bytes
from xplainer.remote.downloads import Downloads
from xplainer.remote.search import Search
from xplainer.remote.store import NotFoundError, RemoteFile, Store

# Captures at the top of an archive are in no folder that could name their run.
_UNNAMED_RUN = "run"


class Mirror:
    """Each run is an empty folder until it is fetched. Safe for many threads."""

    def __init__(self, address: str, downloads: Downloads) -> None:
        self._address, self._downloads = address, downloads
        self.folder = downloads.new_folder()
        downloads.call(self.folder, address.rstrip("/"))
        self._runs: dict[str, list[RemoteFile]] = {}  # Newest first.
        self._listings: dict[str, object] = {}  # What each run's folders held when last fetched.
        self._fetched_bytes: dict[str, int] = {}  # By run, least recently used first.
        self._lock = threading.RLock()

    @cached_property
    def _store(self) -> Store:
        return Store(self._address)

    def list_runs(self) -> None:
        with self._lock:
            runs = self._search()
            for name in self._runs.keys() - runs.keys():
                shutil.rmtree(self._folder_of(name))
                self._fetched_bytes.pop(name, None)
            for name in runs:
                self._folder_of(name).mkdir(parents=True, exist_ok=True)
            self._runs = runs

    def fetch_run(self, run: str) -> None:
        """Brings a run up to date, and empties others beyond the limit. Ignores unknown names."""
        with self._lock:
            # Searching reads from many files, so it is repeated only if the run's folders change.
            listing = self._listing(run)
            if not listing or listing != self._listings.get(run):
                self.list_runs()
                self._listings[run] = listing
            if run not in self._runs:
                return
            self._fetched_bytes.pop(run, None)
            self._fetched_bytes[run] = sum(file.size for file in self._runs[run])
            for old in list(self._fetched_bytes)[:-1]:
                if sum(self._fetched_bytes.values()) > limit_bytes():
                    self._fill(old, [])
                    del self._fetched_bytes[old]
            self._fill(run, self._runs[run])

    def fetch_newest_runs(self) -> None:
        """The newest run, and as many more as the limit allows."""
        self.list_runs()
        if not any(self._runs.values()):
            raise Error(f"{self._address}: no capture in this folder or below it")
        total_bytes = fetched = 0
        for run, files in self._runs.items():
            total_bytes += sum(file.size for file in files)
            if files and (fetched == 0 or total_bytes <= limit_bytes()):
                self._fill(run, files)
                fetched += 1
            else:
                self._folder_of(run).rmdir()
        if fetched < sum(map(bool, self._runs.values())):
            logger.warning("only the newest %d runs fit in XPLAINER_DOWNLOADS_MB", fetched)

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
