"""Every figure that is excused here is checked against the raw events in tests/witness."""

from collections import Counter

import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import Rule, compare
from tests.support.program import convert
from tests.support.raw import read_xspace
from tests.support.xprof import xprof_json
from tests.witness import memory

CAP = 1000
LIVE_KEY = "allocationBytes", "requestedBytes", "tfOpName", "regionType", "dataType", "tensorShape"


def with_live_resolved(profile):
    """Replaces indexes by what they point to, since a snapshot stands for any of its equals."""
    for allocator in profile["memoryProfilePerAllocator"].values():
        snapshots = allocator.pop("memoryProfileSnapshots")
        live = Counter()
        for entry in allocator.pop("activeAllocations"):
            if int(entry["specialIndex"]) < 0:
                request = snapshots[int(entry["snapshotIndex"])]["activityMetadata"]
                live[tuple(request[key] for key in LIVE_KEY)] = int(entry["numOccurrences"])
        allocator["live"] = dict(live)
        allocator["specialAllocations"] = {
            s["tfOpName"]: s for s in allocator["specialAllocations"]
        }
    return profile


def rules(file, ours):
    histories = memory.histories(file)

    def out_of_order(difference):
        events = histories[difference.path[1]]
        return events != memory.in_time_order(events)

    def live_across_steps(difference):
        allocator = ours["memoryProfilePerAllocator"][difference.path[1]]
        steps = {s["activityMetadata"]["stepId"] for s in allocator["sampledTimelineSnapshots"]}
        return len(steps) > 1

    host = next(plane for plane in read_xspace(file).planes if plane.name == "/host:CPU")
    base_ns = {line.id: line.timestamp_ns for line in host.lines}
    bases_differ = len({base_ns[e.line_id] for events in histories.values() for e in events}) > 1

    top = "memoryProfilePerAllocator/*"
    return [
        Rule("D18: threads store events out of time order", f"{top}/profileSummary", out_of_order),
        Rule(
            "D18: allocations outlive a step, or the peak is another",
            f"{top}/live|specialAllocations",
            lambda d: live_across_steps(d) or out_of_order(d),
        ),
        Rule(
            "D18: threads count from different timestamps, which XProf leaves out",
            f"{top}/sampledTimelineSnapshots|profileSummary",
            lambda _: bases_differ,
        ),
        Rule(
            "D18: releases state no size, so XProf never subtracts them",
            f"{top}/specialAllocations",
            lambda d: any("allocation_bytes" not in event.stats for event in histories[d.path[1]]),
        ),
    ]


@pytest.mark.parametrize("session", xspace_sessions())
def test_memory_profile(session):
    for file in xspace_files(session):
        ours = with_live_resolved(convert("memory_profile", file, limit=CAP))
        theirs = with_live_resolved(xprof_json([file], "memory_profile"))
        compare("memory_profile vs XProf", ours, theirs, rules(file, ours))
