"""Protobuf lets a message's fields come in any order."""

import pytest

from tests.damage.riegeli_files import varint
from tests.support.program import run
from tests.support.raw import PlaneBuilder, new_xspace

EPOCH_NS = 1_790_000_000 * 10**9
LINES, EVENTS = 3, 4


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def stored(message, order):
    """`order` rearranges the list of the encoded fields of each plane and line."""
    fields = []
    for descriptor, value in message.ListFields():
        if descriptor.name == "lines":
            fields += [field(LINES, stored(line, order)) for line in value]
        elif descriptor.name == "events":
            fields += [field(EVENTS, event.SerializeToString()) for event in value]
        else:
            fields.append(type(message)(**{descriptor.name: value}).SerializeToString())
    return b"".join(order(fields))


def is_child(encoded):
    return encoded[0] in (LINES << 3 | 2, EVENTS << 3 | 2)


def children_first(fields):
    return sorted(fields, key=lambda encoded: not is_child(encoded))


def others_among_children(fields):
    children = [encoded for encoded in fields if is_child(encoded)]
    return [children[0], *(encoded for encoded in fields if not is_child(encoded)), *children[1:]]


@pytest.mark.parametrize("first_ns", [EPOCH_NS, 5000], ids=["from 1970", "from the start"])
@pytest.mark.parametrize("event_count", [3, 25_000], ids=["short lines", "long lines"])
@pytest.mark.parametrize("order", [children_first, others_among_children])
def test_names_and_timestamps_may_follow_lines_and_events(order, event_count, first_ns, tmp_path):
    space = new_xspace()
    for plane_name, line_names in ("/host:CPU", ["main", "worker"]), ("/device:GPU:0", ["Stream"]):
        plane = PlaneBuilder(space, plane_name)
        for line_name in line_names:
            for n in range(event_count):
                plane.add(line_name, "work", 10 * n, 7)
    for n, line in enumerate(line for plane in space.planes for line in plane.lines):
        line.timestamp_ns = first_ns - 1000 * n

    def events(content):
        (tmp_path / "host.xplane.pb").write_bytes(content)
        exported = run("export", "events", tmp_path, "-o", "-")
        return exported.stdout.splitlines(), exported.stderr

    reordered = b"".join(field(1, stored(plane, order)) for plane in space.planes)
    assert new_xspace().FromString(reordered) == space
    assert events(reordered) == events(space.SerializeToString())
