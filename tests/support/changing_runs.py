"""A log directory whose runs change, and what the command line answers for each version of each."""

import hashlib
import os
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmark.repeat import repeat
from tests.support.captures import capture
from tests.support.program import OPTIMISED_PROGRAM

FIRST_HOST = "cpu-0.xplane.pb"
SOURCES = ["jax-cpu-mlp", "jax-cpu-input-bound", "tf219-eager", "tf219-keras-fit", "tf211-slow-map"]


@dataclass(frozen=True)
class Query:
    tool: str
    params: tuple = ()  # Of (name, value).
    as_csv: bool = False


@dataclass(frozen=True)
class Outcome:
    status: int
    content: str = ""  # The digest of an answer, or the cause of a 500.


@dataclass(frozen=True)
class Version:
    """Of a run's first host. Without a source it is absent; a share below 1 is cut off in place."""

    source: Path | None = None
    share: float = 1


@dataclass
class Run:
    """Goes round its versions. Each that is cut off follows a longer one of the same source."""

    folder: Path
    versions: list
    expected: dict = field(default_factory=dict)  # The Outcome by (Version, Query).
    # Changes are counted before and after, as a request in between may see either version.
    changes_begun: int = 0
    changes_done: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def version(self, changes):
        return self.versions[changes % len(self.versions)]

    def change(self):
        """Puts the next version in place, and says how."""
        with self.lock:
            self.changes_begun += 1
            how = self.become(self.version(self.changes_begun))
            self.changes_done += 1
        return how

    def become(self, version):
        file = self.folder / FIRST_HOST
        if version.source is None:
            file.unlink()
            if not any(self.folder.iterdir()):
                self.folder.rmdir()
            return "deleted"
        if version.share < 1:
            os.truncate(file, int(version.source.stat().st_size * version.share))
            return "truncated"
        how = "replaced" if file.exists() else "added"
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(version.source, self.folder / ".draft").replace(file)
        return how

    def learn_answers(self, queries):
        """Asks in the run's own folder, as answers name the files that are cut off."""
        for version in self.versions:
            self.become(version)
            for query in queries:
                self.expected[version, query] = _convert(query, self.folder)
        if len(self.versions) > 1:
            self.become(self.versions[0])

    def outcomes_since(self, changes_done, query):
        """Of every version that has been current since then."""
        changes = range(changes_done, self.changes_begun + 1)
        return {self.expected[self.version(change), query] for change in changes}


def _convert(query, folder):
    if not folder.exists():
        return Outcome(404)
    # The server is under test, and a sanitizer would take minutes for these reference answers.
    command = [OPTIMISED_PROGRAM, "convert", query.tool, folder]
    command += [f"--param={name}={value}" for name, value in query.params]
    command += ["--format=csv"] * query.as_csv
    process = subprocess.run(command, capture_output=True)
    if process.returncode == 0:
        return Outcome(200, hashlib.sha256(process.stdout).hexdigest())
    assert process.returncode == 1, f"{command}: {process.stderr}"
    return Outcome(500, process.stderr.decode().splitlines()[-1].removeprefix("xplainer: "))


def _lengthened(name, size, folder):
    source = capture(name) / FIRST_HOST
    # Only the events are repeated, so the size of one copy comes from a trial.
    once = source.stat().st_size
    per_copy = repeat(source, 2, folder / name).stat().st_size - once
    return repeat(source, 1 + max(size - once, 0) // per_copy, folder / name)


def make_runs(folder, capture_bytes, queries):
    """Fills `folder/logs` with captures of about that size."""
    sources = [_lengthened(name, capture_bytes, folder / "sources") for name in SOURCES]
    profile = folder / "logs/plugins/profile"

    def life(first, second, *cuts):
        return [Version(first), Version(second), *(Version(second, cut) for cut in cuts), Version()]

    runs = [Run(profile / source.name, [Version(source)]) for source in sources]
    runs.append(Run(profile / "changing-jax", life(sources[0], sources[1], 0.7)))
    runs.append(Run(profile / "changing-tf", life(sources[2], sources[3], 0.5, 0)))
    # Its second host stays, and must answer while the first is empty or gone.
    runs.append(Run(profile / "changing-pair", life(sources[2], sources[4], 0.6, 0)))
    runs[-1].folder.mkdir(parents=True)
    shutil.copyfile(sources[4], runs[-1].folder / "cpu-1.xplane.pb")
    for run in runs:
        run.learn_answers(queries)
    return runs
