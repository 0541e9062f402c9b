"""Chrome traces as dicts that can be compared event by event."""

from collections import defaultdict
from typing import NamedTuple

FLOW_FIELDS = {"bind_id", "cat", "flow_in", "flow_out"}
OFFLOAD_ROWS = "Host Offload Ops row"


class Key(NamedTuple):
    process: str
    thread: object  # A GPU's line by name, any other by tid. None for asynchronous events.
    start_ps: int
    name: str
    occurrence: int  # Among those with all of the above, longest first.


def ps(microseconds):
    return round(microseconds * 1e6)


def slices(trace):
    return [event for event in trace["traceEvents"] if event.get("ph") in ("X", "i")]


def thread_names(trace):
    return {
        (event["pid"], event["tid"]): event["args"]["name"]
        for event in trace["traceEvents"]
        if event.get("ph") == "M" and event["name"] == "thread_name"
    }


def recorded_slices(trace):
    """Without the steps that we infer."""
    names = thread_names(trace)
    return [e for e in slices(trace) if names.get((e["pid"], e["tid"])) != "Inferred steps"]


def by_thread(trace):
    """(name, ts, dur) of every slice, by its thread's name."""
    names, threads = thread_names(trace), defaultdict(list)
    for event in slices(trace):
        thread = names[event["pid"], event["tid"]]
        threads[thread].append((event["name"], event["ts"], event.get("dur", 0)))
    return dict(threads)


def keyed(trace):
    """{"head", "processes", "threads", "counters", "events"}. Consumes `trace`."""
    listed = [event for event in trace["traceEvents"] if event]
    processes, threads, places = _metadata(listed, thread_names(trace))
    frames = trace.pop("stackFrames", {})
    counters, ties = {}, defaultdict(list)
    for event in listed:
        if event["ph"] == "M":
            continue
        process, thread = places[event.pop("pid"), event.pop("tid", None)]
        if event["ph"] == "C":
            counters[process, event.pop("name")] = event | {"entries": sorted(event["entries"])}
            continue
        if "sf" in event:
            event["sf"] = frames[str(event["sf"])]["name"]
        event.setdefault("args", {})
        ties[process, thread, ps(event.pop("ts")), event.pop("name")].append(event)
    events = {}
    for place, tie in ties.items():
        tie.sort(key=lambda event: (-event.get("dur", 0), event["ph"], event.get("id", 0)))
        events.update((Key(*place, occurrence), event) for occurrence, event in enumerate(tie))
    _name_flows(events)
    head = {name: value for name, value in trace.items() if name != "traceEvents"}
    parts = {"processes": processes, "threads": threads, "counters": counters, "events": events}
    return {"head": head, **parts}


def _metadata(listed, names):
    processes, threads, places = defaultdict(dict), defaultdict(dict), {}
    for event in listed:
        if event["ph"] != "M":
            continue
        pid, tid = event["pid"], event.get("tid")
        if event["name"] == "process_name":
            places[pid, None] = event["args"]["name"], None
        process = places[pid, None][0]
        if tid is None:
            processes[process][event["name"]] = event
        else:
            name = names.get((pid, tid), "")
            # The order of a GPU's equally busy streams, and so their tids, is unspecified.
            thread = name if "/device:GPU" in process else tid
            if name.startswith(OFFLOAD_ROWS):  # So is the row that an offload goes on.
                places[pid, tid] = process, OFFLOAD_ROWS
                continue
            places[pid, tid] = process, thread
            threads[process, thread][event["name"]] = event
    return dict(processes), dict(threads), places


def _name_flows(events):
    """XProf's flow ids differ from run to run, so each is replaced by where its first event is."""
    first = {}
    for key, event in events.items():
        if "flow" in event["args"]:
            packed = int(event["args"].pop("flow"))
            event["flow"] = {"id": packed >> 2, "direction": packed & 3, "type": packed >> 58}
        elif "bind_id" in event:
            flow = {name: event.pop(name) for name in FLOW_FIELDS & set(event)}
            direction = flow.get("flow_in", 0) + 2 * flow.get("flow_out", 0)
            event["flow"] = {"id": flow["bind_id"], "direction": direction, "type": flow.get("cat")}
        elif "id" in event:
            event["flow"] = {"id": event.pop("id")}
        else:
            continue
        place = key.start_ps, key.process, str(key.thread)
        first[event["flow"]["id"]] = min(place, first.get(event["flow"]["id"], place))
    for event in events.values():
        if "flow" in event:
            event["flow"]["id"] = first[event["flow"]["id"]]
