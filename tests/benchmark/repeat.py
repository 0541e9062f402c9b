"""Makes a long capture by repeating a real one's events later in time, with fresh ids.

python -m tests.benchmark.repeat CAPTURE.xplane.pb TIMES OUT.xplane.pb [--distinct-names N]
"""

import argparse
import re
from pathlib import Path

from tests.support.raw import read_xspace

COUNTED_IDS = ("group_id", "correlation_id", "step_num", "run_id", "scope_range_id")
HASHED_IDS = ("_p", "_c", "id", "element_id", "flow")
HASH_STRIDE = 0x9E3779B97F4A7C14  # A multiple of 4, which keeps a flow's direction.


def _framed(field, size):
    header = bytearray([field << 3 | 2])
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def _named_stats(plane, event):
    for stat in event.stats:
        yield plane.stat_metadata[stat.metadata_id].name, stat


def _number(stat):
    return stat.int64_value or stat.uint64_value


def _strides(space):
    """How far each stat moves from one copy to the next, and the time of one copy."""
    highest, starts, ends = dict.fromkeys(COUNTED_IDS, 0), [], []
    for plane in space.planes:
        for line in plane.lines:
            for event in line.events:
                starts.append(line.timestamp_ns * 1000 + event.offset_ps)
                ends.append(starts[-1] + event.duration_ps)
                for name, stat in _named_stats(plane, event):
                    if name in highest:
                        highest[name] = max(highest[name], _number(stat) % 2**20)
    period_ps = max(ends) - min(starts) + 1_000_000
    strides = {name: value + 1 for name, value in highest.items()}
    strides |= dict.fromkeys(HASHED_IDS, HASH_STRIDE)
    return strides | {"device_offset_ps": period_ps}, period_ps


def _advance(stat, stride):
    value = (_number(stat) + stride) % 2**64
    if stat.HasField("uint64_value"):
        stat.uint64_value = value
    elif stat.HasField("int64_value"):
        stat.int64_value = value - 2**64 * (value >= 2**63)
    elif stat.HasField("str_value"):
        stat.str_value = re.sub(r"\d+$", lambda n: str(int(n[0]) + stride), stat.str_value)


def _moving_stats(plane, line, strides):
    for event in line.events:
        is_iterator = plane.event_metadata[event.metadata_id].name.startswith("Iterator:")
        for name, stat in _named_stats(plane, event):
            if name == "step_name":
                yield stat, strides["group_id" if stat.str_value.isdigit() else "step_num"]
            elif name in strides and not (name == "id" and is_iterator):
                yield stat, strides[name]


def _rename(plane, events, originals, copy):
    """Gives the events names of this copy's own."""
    first_free = max(plane.event_metadata) + 1
    fresh = {key: first_free + i for i, key in enumerate(sorted(set(originals)))}
    for original, key in fresh.items():
        kind = plane.event_metadata[key]
        kind.CopyFrom(plane.event_metadata[original])
        kind.id, kind.name = key, f"copy_{copy}/{kind.name}"
    for event, original in zip(events, originals, strict=True):
        event.metadata_id = fresh[original]


def _line_parts(plane, line, times, strides, period_ps, renamed_copies):
    events, moving = list(line.events), list(_moving_stats(plane, line, strides))
    originals = [event.metadata_id for event in events]
    parts = [line.SerializeToString()]
    for field, _ in line.ListFields():
        if field.name != "events":
            line.ClearField(field.name)
    for copy in range(1, times):
        for event in events:
            event.offset_ps += period_ps
        for stat, stride in moving:
            _advance(stat, stride)
        if events and copy <= renamed_copies:
            _rename(plane, events, originals, copy)
        parts.append(line.SerializeToString())
    return [_framed(3, sum(map(len, parts))), *parts]


def repeat(source, times, out, distinct_names=0):
    """The framing is written here, so that the result may exceed protobuf's 2 GiB."""
    space = read_xspace(source)
    strides, period_ps = _strides(space)
    lines = [line for plane in space.planes for line in plane.lines]
    names_per_copy = sum(len({event.metadata_id for event in line.events}) for line in lines)
    renamed_copies = -(-distinct_names // names_per_copy)
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("wb") as file:
        for plane in space.planes:
            parts = [type(plane)(id=plane.id, name=plane.name).SerializeToString()]
            for line in plane.lines:
                parts += _line_parts(plane, line, times, strides, period_ps, renamed_copies)
            for field in "id", "name", "lines":
                plane.ClearField(field)
            parts.append(plane.SerializeToString())
            file.writelines([_framed(1, sum(map(len, parts))), *parts])
        space.ClearField("planes")
        file.write(space.SerializeToString())
    return out


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("times", type=int)
    parser.add_argument("out", type=Path)
    parser.add_argument("--distinct-names", type=int, default=0, help="about this many more names")
    repeat(**vars(parser.parse_args()))
