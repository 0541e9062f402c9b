"""Lets the program search stores for runs, by answering its questions about their files.

plugin/cli/store_tree.h describes the questions.
"""

import os
import posixpath
import re
import socket
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

from xplainer import find, process
from xplainer.errors import Error
from xplainer.remote.store import (
    PARALLEL_REQUESTS,
    ForbiddenError,
    NotFoundError,
    RemoteFile,
    Store,
)

_QUESTION_FIELDS = 4


class Search:
    """Some addresses as the program sees them: each filesystem is a folder at the top.

    The paths in the runs that it gives are such paths, and `file` says what they stand for.
    """

    def __init__(self, addresses: Sequence[str]) -> None:
        self._roots: dict[str, Store] = {}
        self._files: dict[str, tuple[Store, RemoteFile]] = {}
        self._failures: list[Error] = []
        self._refusals: dict[str, Error] = {}  # By forbidden folder.
        stores = [Store(address) for address in dict.fromkeys(addresses)]
        self._width = PARALLEL_REQUESTS if all(store.is_concurrent for store in stores) else 1
        with ThreadPoolExecutor(self._width) as pool:
            files = list(pool.map(Store.as_file, stores))
        tops: dict[object, int] = {}
        for store, file in zip(stores, files, strict=True):
            inner = (file.plain_path if file else store.root).lstrip("/")
            root = f"/store{tops.setdefault(store.filesystem, len(tops))}/{inner}".rstrip("/")
            # Two versions of an object have one name.
            if root in self._roots:
                root = f"/store{tops.setdefault(store, len(tops))}/{inner}".rstrip("/")
            self._roots[root] = store
            if file:
                self._files[root] = store, file

    def newest(self, host_names: Sequence[str] = ()) -> find.Run:
        """The run that a command would read, given the addresses."""
        run = self._ask_program(find.asking_about(host_names))[0]
        for path in run.files:
            if path in self._refusals:
                raise self._refusals[path]
        return run

    def all(self) -> list[find.Run]:
        """The runs at the addresses, oldest first."""
        return self._ask_program(["--all"])

    def distinct(self) -> list[find.Run]:
        """The same without by-products, as `xplainer runs` lists them."""
        return self._ask_program(["--distinct"])

    def file(self, path: str) -> tuple[Store, RemoteFile]:
        """A forbidden folder that should hold a host is a file whose download fails."""
        if path in self._refusals:
            store, folder = self.in_store(path)
            return store, RemoteFile(folder, 0, None, 0)
        return self._files[path]

    def in_store(self, path: str) -> tuple[Store, str]:
        """The store that has a file or folder, and its path there."""
        if path in self._files:
            return self._files[path][0], self._files[path][1].path
        top, _, inner = path[1:].partition("/")
        near = [root for root in self._roots if f"{root}/".startswith(f"/{top}/")]
        if not near:
            raise NotFoundError(path)
        store = self._roots[next((r for r in near if f"{path}/".startswith(f"{r}/")), near[0])]
        is_absolute = store.root.startswith("/") if store.root else store.filesystem.root_marker
        return store, f"/{inner}" if inner and is_absolute else inner

    def selection(self, paths: Sequence[str], files: Sequence[str]) -> process.Selection:
        """Of paths that lie in one store."""
        store = self.in_store(paths[0])[0]
        in_store = [tuple(self.in_store(path)[1] for path in some) for some in (paths, files)]
        return process.Selection(store.address, *in_store)

    def _ask_program(self, options: list[str]) -> list[find.Run]:
        with ThreadPoolExecutor(self._width) as pool, ExitStack() as sockets:
            channels = []
            for _ in range(self._width):
                ours, theirs = socket.socketpair()
                channels.append(sockets.enter_context(theirs).fileno())
                pool.submit(self._serve, ours)
            options += ["--null", f"--threads={self._width}"]
            options += [f"--store-channel={channel}" for channel in channels]
            try:
                output = process.run_here(["find", *options, "--", *self._roots], kept=channels)
            except Error as error:
                self._failures.append(Error(self._with_addresses(str(error))))
        # A store that fails is no unreadable file, whatever the program made of it.
        if self._failures:
            raise self._failures[0]
        found = find.parse(output)
        for run in found:
            run.notes = list(map(self._with_addresses, run.notes))
        return found

    def _with_addresses(self, message: str) -> str:
        for root in sorted(self._roots, key=len, reverse=True):
            store = self._roots[root]
            message = re.sub(
                rf"{re.escape(root)}(/\S*?)?(?=[,:;]?(\s|$))", partial(_address, store), message
            )
        return message

    def _serve(self, channel: socket.socket) -> None:
        with channel, suppress(OSError):
            for verb, path, offset, size in _questions(channel):
                try:
                    status, answer = b"+", self._answer(verb, path, int(offset), int(size))
                except Error as error:
                    status, answer = b"-", b"it cannot be read"
                    # The program judges what is gone or forbidden, as it does on a disk. If that is
                    # a capture, its download fails.
                    is_harmless = isinstance(error, NotFoundError) or (
                        isinstance(error, ForbiddenError) and path not in self._roots
                    )
                    if not is_harmless and self._is_searched(path):
                        self._failures.append(error)
                        return
                channel.sendall(len(answer).to_bytes(8, "little") + status + answer)

    def _is_searched(self, path: str) -> bool:
        """The program also looks beside what it was given, where it may have no right to."""
        return any(f"{path}/".startswith(f"{root}/") for root in self._roots)

    def _answer(self, verb: str, path: str, offset: int, size: int) -> bytes:
        if verb == "entry":
            known = self._files.get(path)
            return _entry(posixpath.basename(path), known[1] if known else None)
        if verb == "read":
            store, file = self._files[path]
            return store.read_part(file, offset, size)
        store, folder = self.in_store(path)
        try:
            files, folders = store.entries(folder)
        except ForbiddenError as refusal:
            self._refusals[path] = refusal
            raise
        except NotFoundError:
            if path in self._roots:
                raise
            return b""  # It has just been deleted.
        for file in files:
            self._files.setdefault(f"{path}/{file.name}", (store, file))
        entries = [_entry(file.name, file) for file in files]
        return b"".join(entries + [_entry(name, None) for name in folders])


def _address(store: Store, path: re.Match[str]) -> str:
    return store.address_of(store.root + path[1]) if path[1] else store.address.rstrip("/")


def _questions(channel: socket.socket) -> Iterator[list[str]]:
    question = b""
    while more := channel.recv(4096):
        question += more
        if question.count(b"\0") == _QUESTION_FIELDS:
            yield os.fsdecode(question).split("\0")[:_QUESTION_FIELDS]
            question = b""


def _entry(name: str, file: RemoteFile | None) -> bytes:
    fields = ("file", file.size, int(file.modified * 1e9)) if file else ("folder", 0, 0)
    return os.fsencode("".join(f"{field}\0" for field in (name, *fields)))
