"""Summarizes hosts on an executor's workers, and merges the summaries there as a tree."""

import os
from collections import Counter, UserList
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from xplainer import find, process
from xplainer.errors import Error, InputError, logger, without_secrets
from xplainer.program import is_address

_FAN_IN = 8
_MOST_NAMED = 100


class Executor(Protocol):
    """A `concurrent.futures` executor or a Dask client."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


class Host(NamedTuple):
    name: str
    operands: Sequence[process.Operand]
    device: str | None
    file_name: str  # That of its main file or folder.
    called: Sequence[str]  # Those of the names that the user gave which may mean it.

    def __repr__(self) -> str:
        """Executors log the arguments of a task that fails, and an address may hold a secret."""
        return f"Host({self.name!r})"


class Part(NamedTuple):
    """What a worker made of some hosts."""

    summary: bytes  # Empty if none was readable.
    failures: list[str]


def submit(executor: Executor, function: Callable[..., Any], *arguments: Any) -> Any:
    # Dask would otherwise reuse the result of an earlier call, though the file may have changed.
    options = {"pure": False} if hasattr(executor, "gather") else {}
    return executor.submit(function, *arguments, **options)


def summarize(
    paths: Sequence[str], names: Sequence[str], executor: Executor, strict: bool
) -> bytes:
    """The serialized summary of the hosts that `paths` stand for, or only of those in `names`."""
    is_dask = hasattr(executor, "gather")
    hosts = _chosen(_find_hosts(paths, names, executor), names)
    level = [submit(executor, _summarize_host, host, strict) for host in hosts]
    while len(level) > 1:
        groups = [level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN)]
        # Given futures, Dask moves summaries between workers, and makes lost ones again.
        level = [
            submit(executor, _merge, *(group if is_dask else [future.result() for future in group]))
            for group in groups
        ]
    return _with_failures(level[0].result(), len(hosts))


def _find_hosts(paths: Sequence[str], names: Sequence[str], executor: Executor) -> list[Host]:
    """Workers look for them, since the caller may not reach the paths."""
    addresses = [path for path in paths if is_address(path)]
    local = [path for path in paths if not is_address(path)]
    searches = [
        submit(executor, _search, Paths(some), tuple(names)) for some in (local, addresses) if some
    ]
    hosts: list[Host] = []
    for search in searches:
        found, notes = search.result()
        hosts += found
        for note in notes:
            logger.warning("%s", note)
    return hosts


class Paths(UserList[str]):
    def __repr__(self) -> str:
        """Executors log the arguments of a task that fails."""
        return repr([without_secrets(path) for path in self])


def _search(paths: Paths, names: Sequence[str]) -> tuple[list[Host], list[str]]:
    """The hosts and the notes. The paths are all local, or all addresses."""
    operands: list[Sequence[process.Operand]]
    if is_address(paths[0]):
        from xplainer.remote.search import Search

        search = Search(paths)
        run = search.newest(names)
        operands = [[search.selection(host.paths, host.files)] for host in run.hosts]
    else:
        run = find.newest(paths, names)
        operands = [host.paths for host in run.hosts]
    hosts = [
        Host(host.name, own, host.device, os.path.basename(host.paths[-1].rstrip("/")), host.called)
        for host, own in zip(run.hosts, operands, strict=True)
    ]
    return hosts, run.notes


def _chosen(hosts: list[Host], names: Sequence[str]) -> list[Host]:
    counts = Counter(host.name for host in hosts)
    for name, count in counts.items():
        if count > 1:
            raise Error(f"{count} captures are named {name}; give each host a name of its own")
    chosen = {}
    for name in names:
        meant = [host for host in hosts if name in host.called]
        if len(meant) != 1:
            choices = ", ".join(host.name for host in meant[:_MOST_NAMED])
            raise Error(f"no host named {name}" + (f"; it could be {choices}" if meant else ""))
        chosen[meant[0].name] = meant[0]
    return list(chosen.values()) or hosts


def _summarize_host(host: Host, strict: bool) -> Part:
    """Raises, for the executor to try again, unless the capture itself is unreadable."""
    options = [f"--name={host.name}"]
    if host.device is not None:
        options.append(f"--device={host.device}")
    if strict:
        return Part(process.run("summarize", ["--strict", *options], host.operands), [])
    try:
        return Part(process.run("summarize", options, host.operands), [])
    except InputError as error:
        if not _blames_capture(error, host):
            raise
        return Part(b"", [f"host {host.name} is left out: {error}"])


def _blames_capture(error: InputError, host: Host) -> bool:
    """False if the worker is at fault: it lacks memory, disk space or the captures' file system."""
    is_there = all(os.path.lexists(path) for path in host.operands if isinstance(path, str))
    return is_there and host.file_name in str(error)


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
