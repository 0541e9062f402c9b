"""Summarizes hosts on an executor's workers, and merges the summaries there as a tree."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from xplainer import process
from xplainer.errors import Error, InputError, without_secrets
from xplainer.program import is_address

_FAN_IN = 8
_MOST_NAMED = 100
_XSPACE_SUFFIXES = (".xplane.pb", ".xplane.riegeli")


class Executor(Protocol):
    """A `concurrent.futures` executor or a Dask client."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


class Host(NamedTuple):
    name: str
    path: str
    is_remote_folder: bool = False

    def __repr__(self) -> str:
        """Executors log the arguments of a task that fails."""
        return f"Host({self.name!r}, {without_secrets(self.path)!r})"


class Part(NamedTuple):
    """What a worker made of some hosts."""

    summary: bytes  # Empty if none was readable.
    failures: list[str]


def summarize(
    paths: Sequence[str], names: Sequence[str], executor: Executor, strict: bool
) -> bytes:
    """The serialized summary of the hosts that `paths` stand for, or only of those in `names`."""
    is_dask = hasattr(executor, "gather")
    # Dask would otherwise reuse the result of an earlier call, though the file may have changed.
    options = {"pure": False} if is_dask else {}

    def submit(function: Callable[..., Any], *arguments: Any) -> Any:
        return executor.submit(function, *arguments, **options)

    hosts = _chosen(_find_hosts(paths, submit), names)
    level = [submit(_summarize_host, host, strict) for host in hosts]
    while len(level) > 1:
        groups = [level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN)]
        # Given futures, Dask moves summaries between workers, and makes lost ones again.
        level = [
            submit(_merge, *(group if is_dask else [future.result() for future in group]))
            for group in groups
        ]
    return _with_failures(level[0].result(), len(hosts))


def _find_hosts(paths: Sequence[str], submit: Callable[..., Any]) -> list[Host]:
    """Folders are listed by workers, since the caller may not reach them."""
    listings = {p: submit(list_hosts, p) for p in paths if not _is_xspace(p)}
    hosts: list[Host] = []
    for path in paths:
        hosts += listings[path].result() if path in listings else [_named_after_file(path)]
    return list(dict.fromkeys(hosts))


def _is_xspace(path: str) -> bool:
    """A signed address may end in a file's name too, but as a part of its query."""
    return path.endswith(_XSPACE_SUFFIXES) and "?" not in path


def _named_after_file(path: str) -> Host:
    return Host(os.path.basename(path).rpartition(".xplane.")[0], path)


def list_hosts(path: str) -> list[Host]:
    if is_address(path):
        from xplainer.remote.store import Store

        store = Store(path)
        file = store.as_file()
        session, files = ("", [file]) if file else store.session()
        # Stored results are read together with the files beside them.
        if not file and (names := {each.host for each in files if each.is_stored_result}):
            return [Host(name, store.address_of(session), True) for name in sorted(names)]
        return sorted(Host(file.host, store.address_of(file.path)) for file in files)
    fields = os.fsdecode(process.run("summarize", ["--list"], [path])).split("\0")
    return list(map(Host, fields[:-1:2], fields[1::2]))


def _chosen(hosts: list[Host], names: Sequence[str]) -> list[Host]:
    counts = Counter(host.name for host in hosts)
    for name, count in counts.items():
        if count > 1:
            raise Error(f"{count} captures are named {name}; give each host a name of its own")
    by_name = {host.name: host for host in hosts}
    for name in names:
        if name not in by_name:
            raise Error(f"no host named {name}")
    return [by_name[name] for name in dict.fromkeys(names)] or hosts


def _summarize_host(host: Host, strict: bool) -> Part:
    """Raises, for the executor to try again, unless the capture itself is unreadable."""
    # A folder may hold several hosts.
    is_folder = host.is_remote_folder or os.path.isdir(host.path)
    options = [f"--host={host.name}"] if is_folder else []
    if strict:
        return Part(process.run("summarize", ["--strict", *options], [host.path]), [])
    try:
        return Part(process.run("summarize", options, [host.path]), [])
    except InputError as error:
        if not _blames_capture(error, host):
            raise
        return Part(b"", [f"host {host.name} is left out: {error}"])


def _blames_capture(error: InputError, host: Host) -> bool:
    """False if the worker is at fault: it lacks memory, disk space or the captures' file system."""
    is_there = is_address(host.path) or os.path.lexists(host.path)
    return is_there and os.path.basename(without_secrets(host.path)) in str(error)


def _merge(*parts: Part) -> Part:
    summaries = [part.summary for part in parts if part.summary]
    failures = [failure for part in parts for failure in part.failures]
    return Part(_merged(summaries) if len(summaries) > 1 else b"".join(summaries), failures)


def _merged(summaries: Sequence[bytes], options: Sequence[str] = ()) -> bytes:
    names = [f"{number}.summary.pb" for number in range(len(summaries))]
    with process.as_files(summaries, names) as paths:
        return process.run("summarize", options, paths)


def _with_failures(whole: Part, host_count: int) -> bytes:
    if not whole.summary:
        raise Error(f"no host could be read; {whole.failures[0]}")
    if not whole.failures:
        return whole.summary
    # The program logs them as it adds them, without their folders.
    losses = whole.failures[:_MOST_NAMED]
    if len(whole.failures) > _MOST_NAMED:
        losses.append(f"in all, {len(whole.failures)} of {host_count} hosts are left out")
    return _merged([whole.summary], [f"--loss={loss}" for loss in losses])
