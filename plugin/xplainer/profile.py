"""The plain interface: open a profile, then ask it for tables."""

import json
import os
import weakref
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, Literal

from xplainer import cluster, find, notebook, process
from xplainer.errors import Error, logger, without_secrets
from xplainer.program import is_address
from xplainer.resident import Resident
from xplainer.table import Table

if TYPE_CHECKING:
    import pyarrow

Hosts = str | Sequence[str] | None

# Their answer for one host draws on the others.
_TOOLS_OF_PEERS = ("collectives", "explain", "whatif")


class Profile:
    """The hosts of one profiling session. Every method raises `xplainer.Error` on failure.

    `host=`, or `hosts=` with a list, asks about those hosts alone. Other keyword arguments are the
    tool's parameters, and one that it does not take is an error.
    """

    tools: list[str]
    """The names of the tools that have data for this profile."""

    def __init__(
        self,
        paths: Sequence[str],
        hosts: Sequence[str],
        executor: cluster.Executor | None,
        strict: bool,
    ) -> None:
        self._captures = list(paths)
        self._hosts = list(hosts)
        self._strict = strict
        self._executor = executor
        self._summaries_by_hosts: dict[tuple[str, ...], Profile] = {}
        self._paths: Sequence[process.Operand]
        if executor is None:
            self._paths = [operand for path in paths for operand in _pinned(path)]
            self._options = _options(hosts, strict)
        else:
            self._options = _options((), strict)
            files = ExitStack()
            weakref.finalize(self, files.close)
            self._paths = files.enter_context(_summary(paths, hosts, executor, strict))
        self._resident = Resident.of(self._paths)
        self.tools = self._run("tools", self._options, self._paths).decode().split()

    def __repr__(self) -> str:
        return f"<xplainer.Profile of {', '.join(map(without_secrets, self._captures))}>"

    def _repr_html_(self) -> str:
        return notebook.profile_html(repr(self), self.tools)

    def table(self, tool: str, index: int | None = None, **params: object) -> Table:
        """A tool's table at `index`, from 0, or else its first table that has columns."""
        tables = self.tables(tool, **params)
        if index is None:
            return next((table for table in tables if table.columns), tables[0])
        if not 0 <= index < len(tables):
            raise Error(f"{tool} has tables 0 to {len(tables) - 1}, not {index}")
        return tables[index]

    def tables(self, tool: str, **params: object) -> list[Table]:
        """All of a tool's tables."""
        answer = self.json(tool, **params)
        parts = answer if isinstance(answer, list) else [answer]
        if not any("cols" in part for part in parts):
            raise Error(f"the answer of {tool} is not a table; use json()")
        return [Table.from_gviz(part) for part in parts]

    def rows(self, tool: str, index: int | None = None, **params: object) -> list[dict[str, Any]]:
        """The rows of `table`, each a dict by column id."""
        return self.table(tool, index, **params).rows

    def json(self, tool: str, **params: object) -> Any:
        """A tool's answer, parsed."""
        answer = self._convert(tool, "json", params)
        if answer.content_type != "application/json":
            raise Error(f"the answer of {tool} is {answer.content_type}; use convert()")
        return json.loads(answer.data)

    def convert(
        self, tool: str, form: Literal["json", "csv", "proto"] = "json", /, **params: object
    ) -> bytes:
        """A tool's answer, as `xplainer convert` writes it."""
        return self._convert(tool, form, params).data

    def events(self, *, host: Hosts = None, hosts: Hosts = None) -> "pyarrow.Table":
        """A row for each event, as `xplainer export events` writes them. Needs pyarrow."""
        from xplainer.events import read_events

        paths, options = self._inputs(_names(host, hosts))
        options = [*options, "--dialect=verbatim", "--output=-"]
        return read_events(self._run("export", options, ["events", *paths]))

    def query(self, sql: str, *, host: Hosts = None, hosts: Hosts = None) -> Table:
        """The result of one statement of SQL, as `xplainer query` gives it."""
        paths, options = self._inputs(_names(host, hosts))
        # After a space, no statement passes for an option.
        answer = self._run("query", [f" {sql}", *options, "--format=json", "--names"], paths)
        names, _, rows = answer.partition(b"\n")
        return Table({name: name for name in json.loads(names)}, json.loads(rows), {})

    def explain(
        self,
        *,
        step: int | str | None = None,
        kind: str | None = None,
        peak_tflops: float | None = None,
        peak_hbm_gb_per_s: float | None = None,
        step_flops: float | None = None,
        capacity: int | str | None = None,
        host: Hosts = None,
        hosts: Hosts = None,
    ) -> Any:
        """Where the time goes: the JSON of `xplainer explain`, parsed.

        `step`, a name or number, and `kind`, such as "decode", keep only those steps. The peaks
        and `step_flops` are those of one chip, and so is the `capacity` of memory: bytes, or "16G".
        """
        paths, options = self._inputs_among_peers(_names(host, hosts))
        choices = {
            "step": step,
            "kind": kind,
            "peak-tflops": peak_tflops,
            "peak-hbm-gb-per-s": peak_hbm_gb_per_s,
            "step-flops": step_flops,
            "capacity": capacity,
        }
        chosen = [f"--{key}={value}" for key, value in choices.items() if value is not None]
        return notebook.Explanation(
            json.loads(self._run("explain", [*options, *chosen, "--format=json"], paths))
        )

    def whatif(
        self, scale: Mapping[str, float] | None = None, *, host: Hosts = None, hosts: Hosts = None
    ) -> Any:
        """The step after changes such as {"kind:matmul": 0.5}: `xplainer whatif`'s JSON, parsed."""
        paths, options = self._inputs_among_peers(_names(host, hosts))
        changes = [f"--scale={what}={factor}" for what, factor in (scale or {}).items()]
        return json.loads(self._run("whatif", [*options, *changes, "--format=json"], paths))

    def _convert(self, tool: str, form: str, params: dict[str, Any]) -> process.Answer:
        # This tool picks its hosts itself, so that each keeps its pids and its clock.
        if tool == "trace_viewer@":
            names = []
        else:
            names = _names(params.pop("host", None), params.pop("hosts", None))
        inputs = self._inputs_among_peers if tool in _TOOLS_OF_PEERS else self._inputs
        paths, options = inputs(names)
        return process.convert(
            tool, paths, [*options, f"--format={form}"], params, resident=self._resident
        )

    def _run(self, command: str, options: Sequence[str], paths: Sequence[process.Operand]) -> bytes:
        return process.run(command, options, paths, resident=self._resident)

    def _inputs_among_peers(self, hosts: list[str]) -> tuple[Sequence[process.Operand], list[str]]:
        """For answers that tell whom a host waits for. They can choose it inside a summary."""
        if self._executor is None or not hosts:
            return self._inputs(hosts)
        return self._paths, _options(hosts, self._strict)

    def _inputs(self, hosts: list[str]) -> tuple[Sequence[process.Operand], list[str]]:
        """The paths and options that stand for some of this profile's hosts, or else for all."""
        if not hosts:
            return self._paths, self._options
        for host in hosts:
            if self._hosts and host not in self._hosts:
                raise Error(f"no host named {host}; this profile has {', '.join(self._hosts)}")
        if self._executor is None:
            return self._paths, _options(hosts, self._strict)
        # A summary's ops are totals over its hosts, so these hosts need one of their own.
        if tuple(hosts) not in self._summaries_by_hosts:
            try:
                part = Profile(self._captures, hosts, self._executor, self._strict)
            except RuntimeError:  # The executor has been shut down.
                part = Profile(self._captures, hosts, None, self._strict)
            self._summaries_by_hosts[tuple(hosts)] = part
        return self._summaries_by_hosts[tuple(hosts)]._inputs([])


def open(
    paths: process.Paths,
    *,
    hosts: str | Sequence[str] = (),
    executor: cluster.Executor | None = None,
    strict: bool = False,
) -> Profile:
    """Opens a capture file, a session folder or a log directory's newest session, or several.

    `hosts` keeps only the hosts of those names. With an `executor`, its workers read the captures
    now, and the profile answers from their summary. With `strict`, a cut-off capture or an
    unreadable host is an error, not a warning.
    """
    return Profile(
        process.lasting_paths(paths), [hosts] if isinstance(hosts, str) else hosts, executor, strict
    )


def diff(
    base: process.Path,
    new: process.Path,
    *,
    fail_above: float | None = None,
    limits: Mapping[str, float] | None = None,
    executor: cluster.Executor | None = None,
    strict: bool = False,
) -> Any:
    """What changed between two runs: the JSON of `xplainer diff`, parsed.

    With `fail_above`, it raises `xplainer.Error` if a step is more than that many percent slower,
    or if the runs are incomparable. `limits` does the same for other figures, in percent and by the
    names of `--limit`: `{"peak_memory": 5, "new_findings": 10}`.
    """
    paths = process.lasting_paths([base, new])
    options = ["--format=json", *_options((), strict)]
    if fail_above is not None:
        options.append(f"--fail-above={fail_above}")
    options += [f"--limit={name}={percent}" for name, percent in (limits or {}).items()]
    with ExitStack() as files:
        if executor is not None:
            paths = [
                files.enter_context(_summary([path], (), executor, strict))[0] for path in paths
            ]
        return json.loads(process.run("diff", options, paths))


def _options(hosts: Sequence[str], strict: bool) -> list[str]:
    return [f"--host={host}" for host in hosts] + (["--strict"] if strict else [])


def _names(*choices: Hosts) -> list[str]:
    """Empty for all hosts, which XProf's clients call ALL_HOSTS."""
    names: list[str] = []
    for choice in choices:
        names += [choice] if isinstance(choice, str) else choice or []
    return [] if "ALL_HOSTS" in names else names


def _pinned(path: str) -> Sequence[process.Operand]:
    """The files of a folder's newest session, so that a later recording changes no profile."""
    pinned: Sequence[process.Operand]
    if is_address(path):
        from xplainer.remote.search import Search

        search = Search([path])
        run = search.newest()
        pinned = [search.selection(run.paths, run.files)]
    elif os.path.isdir(path):
        run = find.newest([path])
        pinned = run.paths
    else:
        return [path]
    for note in run.notes:
        logger.warning("%s", note)
    return pinned


def _summary(
    paths: Sequence[str], hosts: Sequence[str], executor: cluster.Executor, strict: bool
) -> AbstractContextManager[list[str]]:
    summary = cluster.summarize(paths, hosts, executor, strict)
    return process.as_files([summary], ["hosts.summary.pb"])
