"""XSpace files read and written through protobuf's own library, independently of the program."""

import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

from tests.support.program import ROOT

FIRST_DERIVED_LINE_ID = 0xDEADBEEF - 2**32


@functools.cache
def messages(schema):
    """The classes of protos/SCHEMA.proto and its imports, by full name."""
    sdk = subprocess.check_output([ROOT / "scripts/env", "sdk"], text=True).strip()
    with tempfile.NamedTemporaryFile() as out:
        protoc = [f"{sdk}/bin/protoc", "--include_imports", f"-o{out.name}"]
        subprocess.run([*protoc, f"protos/{schema}.proto"], cwd=ROOT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
    return message_factory.GetMessages(files)


def new_xspace():
    return messages("xplane")["tensorflow.profiler.XSpace"]()


def read_xspace(path):
    return new_xspace().FromString(Path(path).read_bytes())


def stat_values(plane, stats):
    values = {}
    for stat in stats:
        kind = stat.WhichOneof("value")
        value = getattr(stat, kind) if kind else None
        if kind == "ref_value":
            value = plane.stat_metadata[value].name
        values[plane.stat_metadata[stat.metadata_id].name] = value
    return values


@dataclass(frozen=True, eq=False)
class Event:
    plane: str
    line: str
    line_id: int
    name: str
    display_name: str
    start_ps: int
    duration_ps: int
    stats: dict  # The event's own over its metadata's.

    @property
    def end_ps(self):
        return self.start_ps + self.duration_ps

    @property
    def is_derived(self):
        return 0 <= self.line_id - FIRST_DERIVED_LINE_ID <= 405


@functools.lru_cache(maxsize=8)
def read_events(path):
    """Every event of a file, in stored order."""
    events = []
    for plane in read_xspace(path).planes:
        shared = {key: stat_values(plane, kind.stats) for key, kind in plane.event_metadata.items()}
        for line in plane.lines:
            for event in line.events:
                kind = plane.event_metadata[event.metadata_id]
                stats = shared.get(event.metadata_id, {}) | stat_values(plane, event.stats)
                start_ps = line.timestamp_ns * 1000 + event.offset_ps
                where = plane.name, line.name, line.id
                events.append(
                    Event(*where, kind.name, kind.display_name, start_ps, event.duration_ps, stats)
                )
    return events


class PlaneBuilder:
    """Adds a plane to an XSpace message. Times are microseconds."""

    def __init__(self, space, name, plane_id=0, **stats):
        self.plane = space.planes.add(id=plane_id, name=name)
        self._types, self._stat_ids, self._lines = {}, {}, {}
        self._add_stats(self.plane, stats)

    def declare(self, name, display_name="", **stats):
        """Gives the events of that name a display name and shared stats."""
        key = self._types[name] = len(self.plane.event_metadata) + 1
        kind = self.plane.event_metadata[key]
        kind.id, kind.name, kind.display_name = key, name, display_name
        self._add_stats(kind, stats)

    def add(self, line, name, start_us, duration_us, /, **stats):
        if line not in self._lines:
            self._lines[line] = self.plane.lines.add(id=len(self._lines) + 1, name=line)
        if name not in self._types:
            self.declare(name)
        event = self._lines[line].events.add(
            metadata_id=self._types[name],
            offset_ps=round(start_us * 1e6),
            duration_ps=round(duration_us * 1e6),
        )
        self._add_stats(event, stats)

    def _add_stats(self, owner, stats):
        fields = {int: "int64_value", float: "double_value", str: "str_value", bytes: "bytes_value"}
        for name, value in stats.items():
            key = self._stat_ids.setdefault(name, len(self._stat_ids) + 1)
            self.plane.stat_metadata[key].id = key
            self.plane.stat_metadata[key].name = name
            setattr(owner.stats.add(metadata_id=key), fields[type(value)], value)


def write_xspace(space, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(space.SerializeToString())
    return path
