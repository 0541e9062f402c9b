"""The files at an fsspec address."""

import errno
import posixpath
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from xplainer.errors import Error
from xplainer.remote import ftp
from xplainer.remote.connection import Connection

PARALLEL_REQUESTS = 16

_PIECE_BYTES = 8 << 20
_ABSENT = "no such file or folder"
# What the stores call the fields that change with a file's content, best first.
_VERSION_FIELDS = (
    "ETag",
    "etag",
    "generation",
    "mtime",
    "LastModified",
    "Last-Modified",
    "created",
    "modify",
    "CRC",
)
_TIME_FIELDS = ("LastModified", "mtime", "last_modified", "created")


@dataclass(frozen=True)
class RemoteFile:
    path: str
    size: int  # Also 0 if the store does not tell.
    version: str | None
    modified: float

    @classmethod
    def of(cls, info: dict[str, Any]) -> "RemoteFile":
        # Before 2026.5, adlfs quotes an ETag in `info` but not in `ls`.
        versions = (str(info[key]).strip('"') for key in _VERSION_FIELDS if info.get(key))
        version = next(versions, None)
        time = next((info[key] for key in _TIME_FIELDS if info.get(key)), 0)
        if "modify" in info:
            time = ftp.parsed_time(info["modify"])
        modified = time.timestamp() if isinstance(time, datetime) else time
        is_number = isinstance(modified, int | float)
        return cls(info["name"], info["size"] or 0, version, modified if is_number else 0)

    @property
    def plain_path(self) -> str:
        """Without a signed URL's parameters, or an object's version."""
        return plain_path(self.path)

    @property
    def name(self) -> str:
        return posixpath.basename(self.plain_path)


def plain_path(path: str) -> str:
    """A path in a store without a signed URL's scheme and parameters, or an object's version."""
    if path.startswith(("http://", "https://")):
        return urlsplit(path).path
    return path.partition("?versionId=")[0]


class NotFoundError(Error):
    """A store has no such file or folder."""


class ForbiddenError(Error):
    """A store refuses access."""


class Store:
    """A file or a folder at an address. Failures raise `Error` with the address and the cause."""

    def __init__(self, address: str) -> None:
        self.address = address
        with naming(address):
            self._turn = Connection(address)
        self.root: str = self._turn.root.rstrip("/")

    @property
    def filesystem(self) -> Any:
        return self._turn.filesystem

    @property
    def is_concurrent(self) -> bool:
        """Whether it takes several requests at once."""
        return bool(self.filesystem.async_impl)

    def address_of(self, path: str) -> str:
        """Keeps the host, the user and the rest of a chain, which `unstrip_protocol` drops."""
        links = self.address.split("::")
        # A cache in a chain has no path of its own, and an archive's may be empty.
        holds_path = re.compile("://." if self.root else "://")
        index = next((i for i, link in enumerate(links) if holds_path.search(link)), 0)
        protocol, _, place = links[index].partition("://")
        place, root = place.rstrip("/"), self.root
        # A MindSpore job has files beside its folder.
        while root.strip("/") and not f"{path}/".startswith(f"{root}/"):
            place, root = place.rpartition("/")[0], root.rpartition("/")[0]
        place = "/".join(filter(None, [place, path[len(root) :].lstrip("/")]))
        links[index] = f"{protocol}://{place}"
        return "::".join(links)

    def as_file(self) -> RemoteFile | None:
        """The file at the address, or None for a folder."""
        info = self._current_info(self.root)
        if info["type"] != "file" or (info["size"] == 0 and self._has_objects_below()):
            return None
        # The name that the store gives back lacks a version that the address may have.
        return replace(RemoteFile.of(info), path=self.root)

    def _has_objects_below(self) -> bool:
        """Some programs mark a folder of an object store with an empty object of its name."""
        if not self.filesystem.async_impl:
            return False
        # Whoever may read one object need not be allowed to list any.
        with suppress(Exception):
            names = self.filesystem.ls(self.root, detail=False)
            return any(name.startswith(f"{self.root}/") for name in names)
        return False

    def read(self, file: RemoteFile) -> Iterator[bytes]:
        """The content in pieces. After the last, raises if the file has changed meanwhile."""
        address, count = self.address_of(file.path), 0
        # A web server may not tell the size, or may answer a range with the whole file.
        while True:
            end = min(count + _PIECE_BYTES, file.size)
            span = {"start": count, "end": end} if file.size else {}
            with naming(address), self._turn:
                piece = self.filesystem.cat_file(file.path, **span)
            yield piece
            count += len(piece)
            if count != end or count == file.size:
                break
        now = RemoteFile.of(self._current_info(file.path))
        if file.size not in (0, count) or (now.size, now.version) != (file.size, file.version):
            raise Error(f"{address}: it changed while it was being downloaded; try again")

    def read_part(self, file: RemoteFile, offset: int, size: int) -> bytes:
        with naming(self.address_of(file.path)), self._turn:
            part: bytes = self.filesystem.cat_file(file.path, start=offset, end=offset + size)
        # A web server may answer a range with the whole file.
        return part[offset : offset + size] if len(part) > size else part

    def exists(self, path: str) -> bool:
        with naming(self.address_of(path)), self._turn:
            self.filesystem.invalidate_cache()
            return bool(self.filesystem.exists(path))

    def write(self, path: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        with naming(self.address_of(path)), self._turn:
            # An object store has no folders, and shows an object once it is complete.
            if self.filesystem.async_impl:
                self.filesystem.pipe_file(path, content)
                return
            folder, name = posixpath.split(path)
            self.filesystem.makedirs(folder, exist_ok=True)
            self.filesystem.pipe_file(f"{folder}/.{name}", content)
            self.filesystem.mv(f"{folder}/.{name}", path)

    def _current_info(self, path: str) -> dict[str, Any]:
        with naming(self.address_of(path)), self._turn:
            # adlfs and FTP answer from the parent's listing, which they keep if given the path.
            self.filesystem.invalidate_cache()
            info: dict[str, Any] = self.filesystem.info(path)
        return info

    def current(self, paths: Sequence[str]) -> list[RemoteFile]:
        """The files as they are now. Raises if one has gone."""
        if len(paths) == 1:
            return [replace(RemoteFile.of(self._current_info(paths[0])), path=paths[0])]
        folders = dict.fromkeys(map(posixpath.dirname, paths))
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            files = {
                file.path: file for some, _ in pool.map(self.entries, folders) for file in some
            }
        for path in paths:
            if path not in files:
                raise NotFoundError(f"{self.address_of(path)}: {_ABSENT}")
        return [files[path] for path in paths]

    def entries(self, folder: str) -> tuple[list[RemoteFile], list[str]]:
        """A folder's files, and the names of its subfolders, less the hidden ones."""
        if self.root.startswith(("http://", "https://")):
            raise Error(f"{self.address}: a web address must name a file")
        with naming(self.address_of(folder)), self._turn:
            self.filesystem.invalidate_cache(folder)
            entries = list(
                filter(None, map(self._followed, self.filesystem.ls(folder, detail=True)))
            )
        files, folders = [], []
        for entry in sorted(entries, key=lambda entry: entry["name"]):
            parent, name = posixpath.split(entry["name"].rstrip("/"))
            if parent.rstrip("/") != folder or name.startswith("."):
                continue
            if entry["type"] == "directory":
                folders.append(name)
            else:
                files.append(RemoteFile.of(entry))
        # Some programs mark a folder with an empty object of its name.
        marks = set(folders)
        return [file for file in files if file.size or file.name not in marks], folders

    def _followed(self, entry: dict[str, Any]) -> dict[str, Any] | None:
        """A listing describes a link itself. Links to folders are left out, since they may loop."""
        if entry.get("islink") or entry["type"] == "link":
            with suppress(FileNotFoundError):
                target: dict[str, Any] = self.filesystem.info(entry["name"])
                return target if target["type"] == "file" else None
        return entry


@contextmanager
def naming(address: str) -> Iterator[None]:
    """Turns whatever a store's library raises into an `Error` of one line.

    The library's exception is not chained to it: a traceback would show the signed address, and
    Dask could not pickle aiohttp's.
    """
    try:
        yield
    except Exception as error:
        cause = _cause(error)
        kind = ForbiddenError if _is_forbidden(error) else Error
        failure = (NotFoundError if cause == _ABSENT else kind)(f"{address}: {cause}")
        try:
            raise failure from None
        finally:
            failure.__context__ = None


def _is_forbidden(error: Exception) -> bool:
    """As s3fs and SFTP, adlfs and gcsfs say it."""
    return (
        isinstance(error, PermissionError)
        or getattr(error, "status_code", None) == 403
        or (isinstance(error, OSError) and str(error).startswith("Forbidden"))
    )


def _cause(error: BaseException) -> str:
    is_from_http = type(error).__module__.startswith("aiohttp")
    if is_from_http and (status := getattr(error, "status", None)):
        return (
            _ABSENT if status == 404 else f"HTTP {status} {getattr(error, 'message', '')}".strip()
        )
    if isinstance(error, FileNotFoundError):
        # Over HTTP, fsspec raises this for every failure, and chains the real one.
        real = error.__cause__
        is_hidden = isinstance(real, OSError) or type(real).__module__.startswith("aiohttp")
        return _cause(real) if real and is_hidden else _ABSENT
    text = " ".join(str(error).split()) or type(error).__name__
    # asyncio leaves this cause out of its text.
    is_refused = getattr(error, "errno", None) == errno.ECONNREFUSED
    return "the connection was refused" if is_refused else text
