"""The plain interface: open a profile, then ask it for tables."""

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from xplainer import process
from xplainer.errors import Error
from xplainer.table import Table

if TYPE_CHECKING:
    import pyarrow


class Profile:
    """The hosts of one profiling session. Every method raises `xplainer.Error` on failure.

    Keyword arguments beyond those named are the tool's parameters.
    """

    def __init__(self, paths: Sequence[str], hosts: Sequence[str] = ()) -> None:
        if not paths:
            raise Error("no capture was given")
        self._paths = [os.path.abspath(path) for path in paths]
        self._options = [f"--host={host}" for host in hosts]
        self.tools: list[str] = process.run("tools", self._options, self._paths).decode().split()
        """The names of the tools that have data for this profile."""

    def __repr__(self) -> str:
        return f"<xplainer.Profile of {', '.join(self._paths)}>"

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
        answer = process.convert(tool, self._paths, self._options, params)
        if answer.content_type != "application/json":
            raise Error(f"the answer of {tool} is {answer.content_type}; use convert()")
        return json.loads(answer.data)

    def convert(
        self, tool: str, form: Literal["json", "csv", "proto"] = "json", /, **params: object
    ) -> bytes:
        """A tool's answer, as `xplainer convert` writes it."""
        return process.convert(tool, self._paths, [*self._options, f"--format={form}"], params).data

    def events(self) -> "pyarrow.Table":
        """A row for each event, as `xplainer export events` writes them. Needs pyarrow."""
        from xplainer.events import read_events

        return read_events(self._paths, self._options)

    def explain(self) -> Any:
        """Where the time goes: the JSON of `xplainer explain`, parsed."""
        return json.loads(process.run("explain", [*self._options, "--format=json"], self._paths))


def open(paths: process.Paths, *, hosts: str | Sequence[str] = ()) -> Profile:
    """Opens a capture file, a session folder or a log directory's newest session, or several.

    `hosts` keeps only the hosts of those names.
    """
    return Profile(process.path_list(paths), [hosts] if isinstance(hosts, str) else hosts)


def diff(base: process.Path, new: process.Path) -> Any:
    """What changed between two runs: the JSON of `xplainer diff`, parsed."""
    return json.loads(process.run("diff", ["--format=json"], process.path_list([base, new])))
