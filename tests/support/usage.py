"""What a process holds, as Linux tells it."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Usage:
    resident_bytes: int
    peak_bytes: int
    threads: int
    descriptors: list  # What each leads to.

    @classmethod
    def of(cls, process):
        folder = Path(f"/proc/{process.pid}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        resident, peak = (int(status[key].split()[0]) << 10 for key in ("VmRSS", "VmHWM"))
        descriptors = []
        for link in (folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # It was closed meanwhile.
                descriptors.append(os.readlink(link))
        return cls(resident, peak, int(status["Threads"]), descriptors)

    @property
    def sockets(self):
        return sum(target.startswith("socket:") for target in self.descriptors)

    def leaks_since(self, before):
        """The deleted files, sockets and threads that have been added."""
        opened = set(self.descriptors) - set(before.descriptors)
        leaks = sorted(target for target in opened if target.endswith(" (deleted)"))
        leaks += ["a socket"] * (self.sockets - before.sockets)
        return leaks + ["a thread"] * (self.threads - before.threads)
