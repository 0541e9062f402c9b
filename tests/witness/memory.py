"""Each allocator's history and peak, replayed from the raw events."""

from collections import defaultdict

from tests.witness.ops import MEMORY_EVENTS, host_events

ALLOCATOR_STATS = ("allocator_name", "index_on_host", "device_ordinal")


def used_bytes(event):
    return event.stats.get("bytes_reserved", 0) + event.stats["bytes_allocated"]


def histories(file):
    """Each allocator's events, in stored order."""
    by_allocator = defaultdict(list)
    for event in host_events(file):
        if event.name in MEMORY_EVENTS:
            names = [value for key, value in event.stats.items() if key in ALLOCATOR_STATS]
            by_allocator[str(names[-1])].append(event)
    return by_allocator


def in_time_order(events):
    return sorted(events, key=lambda event: event.start_ps)


def peak(events):
    return max(reversed(in_time_order(events)), key=used_bytes)


def live_at_peak(events):
    live, last = {}, peak(events)
    for event in in_time_order(events):
        live.pop(event.stats["addr"], None)
        if event.name == "MemoryAllocation":
            live[event.stats["addr"]] = event
        if event is last:
            break
    return list(live.values())
