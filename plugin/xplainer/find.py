"""Which files make a run. The program decides that, here as everywhere; this asks it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from xplainer import process


@dataclass
class Host:
    name: str
    paths: list[str] = field(default_factory=list)
    """Given these, and the device if there is one, a command reads just this host."""
    device: str | None = None
    files: list[str] = field(default_factory=list)
    """All that it then reads."""
    called: list[str] = field(default_factory=list)
    """Those of the names that were asked about which may mean this host."""


@dataclass
class Run:
    name: str = ""
    hosts: list[Host] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    clues: list[str] = field(default_factory=list)
    """Other files whose names helped to decide."""
    facts: dict[str, str] = field(default_factory=dict)
    """Its times, its version, and why it has no hosts, for handing back to the program."""

    @property
    def paths(self) -> list[str]:
        """Given these, a command reads just this run."""
        return list(dict.fromkeys(path for host in self.hosts for path in host.paths))

    @property
    def files(self) -> list[str]:
        files = [file for host in self.hosts for file in host.files]
        return list(dict.fromkeys(files + self.clues))


def parse(output: bytes) -> list[Run]:
    """What `xplainer find --null` wrote."""
    fields = os.fsdecode(output).split("\0")
    runs = [] if fields[0] in ("run", "") else [Run()]
    for key, value in zip(fields[:-1:2], fields[1::2], strict=True):
        if key == "run":
            runs.append(Run(value))
        elif key == "note":
            runs[-1].notes.append(value)
        elif key == "clue":
            runs[-1].clues.append(value)
        elif key in ("time", "modified", "version", "failure"):
            runs[-1].facts[key] = value
        elif key == "host":
            runs[-1].hosts.append(Host(value))
        elif key == "device":
            runs[-1].hosts[-1].device = value
        elif key == "path":
            runs[-1].hosts[-1].paths.append(value)
        elif key == "file":
            runs[-1].hosts[-1].files.append(value)
        elif key == "called":
            runs[-1].hosts[-1].called.append(value)
    return runs


def asking_about(host_names: Sequence[str]) -> list[str]:
    """The options that fill in `Host.called`."""
    return [f"--called={name}" for name in host_names]


def newest(paths: Sequence[str], host_names: Sequence[str] = ()) -> Run:
    """The run that a command would read, given these local paths."""
    return parse(process.run("find", ["--null", *asking_about(host_names)], paths))[0]
