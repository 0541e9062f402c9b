"""A remote log directory as a local one, for the server."""

import posixpath
import re
import shutil
import threading
from functools import cached_property
from pathlib import Path

from xplainer.errors import logger
from xplainer.remote.cache import limit_bytes
from xplainer.remote.downloads import Downloads
from xplainer.remote.store import Store

# Captures at the top of an archive are in no folder that could name their run.
_UNNAMED_RUN = "run"


class Mirror:
    """Each run is an empty folder until it is fetched. Safe for many threads."""

    def __init__(self, address: str, downloads: Downloads) -> None:
        self._address, self._downloads = address, downloads
        self.folder = downloads.new_folder()
        downloads.call(self.folder, address.rstrip("/"))
        self._sessions: dict[str, str] = {}
        self._fetched_bytes: dict[str, int] = {}  # By run, least recently used first.
        self._lock = threading.Lock()

    @cached_property
    def _store(self) -> Store:
        return Store(self._address)

    def list_runs(self) -> None:
        sessions = {self._run_name(session): session for session in self._store.sessions()}
        with self._lock:
            for run in self._sessions.keys() - sessions.keys():
                shutil.rmtree(self._folder_of(run))
                self._fetched_bytes.pop(run, None)
            for run in sessions:
                self._folder_of(run).mkdir(parents=True, exist_ok=True)
            self._sessions = sessions

    def fetch_run(self, run: str) -> None:
        """Brings a run up to date, and empties others beyond the limit. Ignores unknown names."""
        if run not in self._sessions:
            self.list_runs()
        with self._lock:
            if run not in self._sessions:
                return
            files = self._store.captures_in(self._sessions[run])
            self._fetched_bytes.pop(run, None)
            self._fetched_bytes[run] = sum(file.size for file in files)
            for old in list(self._fetched_bytes)[:-1]:
                if sum(self._fetched_bytes.values()) > limit_bytes():
                    self._downloads.fetch(self._store, [], self._folder_of(old))
                    del self._fetched_bytes[old]
            self._downloads.fetch(self._store, files, self._folder_of(run))

    def fetch_newest_runs(self) -> None:
        """The newest run, and as many more as the limit allows."""
        total_bytes = 0
        for count, (session, files) in enumerate(self._store.newest_first()):
            total_bytes += sum(file.size for file in files)
            if count > 0 and total_bytes > limit_bytes():
                logger.warning("only the newest %d runs fit in XPLAINER_DOWNLOADS_MB", count)
                return
            self._downloads.fetch(self._store, files, self._folder_of(self._run_name(session)))

    def _run_name(self, session: str) -> str:
        parent, run = posixpath.split(session)
        parent = re.sub("(^|/)plugins/profile$", "", parent)
        return posixpath.join(self._store.relative(parent), run or _UNNAMED_RUN)

    def _folder_of(self, run: str) -> Path:
        parent, name = posixpath.split(run)
        return self.folder / parent / "plugins/profile" / name
