"""An fsspec filesystem that threads can share, and that outlasts a dropped connection."""

import threading
from typing import Any

from xplainer.errors import Error
from xplainer.remote import ftp


class Connection:
    """Enter it for each use of `filesystem`."""

    def __init__(self, address: str) -> None:
        self._address = address
        self.filesystem, self.root = self._connect()
        # The others, such as FTP and tar, have one connection or one position in a file.
        self._is_concurrent = self.filesystem.async_impl
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        if self._is_concurrent:
            return
        self._lock.acquire()
        try:
            if ftp.is_dropped(self.filesystem):
                self.filesystem, _ = self._connect()
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        if not self._is_concurrent:
            self._lock.release()

    def _connect(self) -> tuple[Any, str]:
        try:
            import fsspec  # type: ignore[import-untyped]
        except ImportError as error:
            raise Error("this needs fsspec: pip install fsspec") from error
        filesystem, root = fsspec.core.url_to_fs(self._address)
        return filesystem, root
