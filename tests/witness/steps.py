"""The parts of marked steps on CPU and GPU, recomputed from the raw events."""

import functools
from collections import Counter, defaultdict
from dataclasses import replace

from tests.witness.ops import by_line, elementary_intervals, gpu_events, host_events

# Highest priority first, with the column that reports it.
PARTS = {
    "compute": "deviceComputeTimeMs",
    "to_host": "outfeedTimeMs",
    "between_devices": "deviceToDeviceTimeMs",
    "input": "infeedTimeMs",
    "collective": "deviceCollectivesTimeMs",
    "launch": "kernelLaunchTimeMs",
    "to_device": "infeedTimeMs",
    "host": "hostComputeTimeMs",
}
COPIES = {"MemcpyH2D": "to_device", "MemcpyD2H": "to_host", "MemcpyD2D": "between_devices"}
WRAPPERS = ("EagerExecute", "EagerLocalExecute", "EagerKernelExecute", "FunctionRun")


def marks(file):
    """The program's own step marks, by start."""
    events = (event for event in host_events(file) if "step_num" in event.stats)
    return sorted(events, key=lambda event: event.start_ps)


def mark_name(mark):
    return f"{mark.stats.get('graph_type', mark.name)} {mark.stats['step_num']}"


def _with_regions(events):
    starts, regions = defaultdict(list), []
    for event in events:
        if event.name == "ThreadpoolListener::StartRegion":
            starts[event.line_id].append(event)
        elif event.name == "ThreadpoolListener::StopRegion" and starts[event.line_id]:
            start = starts[event.line_id].pop()
            duration_ps = event.start_ps - start.start_ps
            regions.append(replace(start, name="region", duration_ps=duration_ps))
    return regions + events


def _children(events):
    children, consumers = defaultdict(list), defaultdict(list)
    for line in by_line(events):
        stack = []
        for event in (event for event in line if not event.stats.get("_a")):
            while stack and stack[-1].end_ps < event.end_ps:
                stack.pop()
            if stack and (stack[-1].name, event.name) != ("region", "ExecutorState::Process"):
                children[stack[-1]].append(event)
            stack.append(event)
    for event in events:
        if "_c" in event.stats:
            consumers[event.stats["_ct"], event.stats["_c"] % 2**64].append(event)
        if event.name.startswith("IteratorGetNext") and event.name.endswith("Op::DoCompute"):
            consumers["run", event.stats.get("id"), event.stats.get("iter_num")].append(event)
    for event in events:
        if "_p" in event.stats:
            children[event] += consumers[event.stats["_pt"], event.stats["_p"] % 2**64]
        if event.name == "ExecutorState::Process":
            children[event] += consumers["run", event.stats["id"], event.stats["iter_num"]]
    return children


def _events_of_marks(file):
    stored = host_events(file) + gpu_events(file)
    if any("group_id" in event.stats for event in stored):
        groups = defaultdict(list)
        for event in stored:
            groups[event.stats.get("group_id")].append(event)
        return {mark: groups[mark.stats["group_id"]] for mark in marks(file)}
    children = _children(_with_regions(host_events(file)))
    kernels = {event.stats["correlation_id"]: event for event in gpu_events(file)}
    claimed, result = set(), {}
    for mark in marks(file):
        result[mark], pending = [], [mark]
        while pending:
            event = pending.pop()
            if event is not None and event not in claimed:
                claimed.add(event)
                result[mark].append(event)
                pending += [*children[event], kernels.get(event.stats.get("correlation_id"))]
    return result


def _part(event, on_gpu):
    name = event.name
    if event.plane.startswith("/device"):
        return COPIES.get(name, "collective" if name.lower().startswith("nccl") else "compute")
    if name.startswith(WRAPPERS) or (name.startswith(("train", "test")) and "/" not in name):
        return None
    if on_gpu and ("correlation_id" in event.stats or name == "ExecutorState::Process"):
        return "launch"
    return "input" if name.startswith("IteratorGetNext") else "host"


@functools.lru_cache(maxsize=4)
def marked_steps(file):
    """Milliseconds by column of the steps table, for each step name."""
    on_gpu, steps = bool(gpu_events(file)), {}
    for mark, events in _events_of_marks(file).items():
        start, end = mark.start_ps, mark.end_ps
        work = [event for event in events if event.plane.startswith("/device")]
        if work and max(event.end_ps for event in work) > end:
            start, end = min(e.start_ps for e in work), max(e.end_ps for e in work)
        typed = [(_part(e, on_gpu), e) for e in events if e is not mark]
        typed = [(part, e) for part, e in typed if part and e.start_ps < end and e.end_ps > start]
        spans = [(max(e.start_ps, start), min(e.end_ps, end)) for _, e in typed] + [(start, end)]
        time_ps = Counter(dict.fromkeys([*PARTS.values(), "compileTimeMs", "otherTimeMs"], 0))
        for length, covering in elementary_intervals(spans):
            active = {typed[index][0] for index in covering if index < len(typed)}
            time_ps[next((PARTS[p] for p in PARTS if p in active), "otherTimeMs")] += length
        time_ps["stepTimeMs"] = end - start
        steps[mark_name(mark)] = {column: ps / 1e9 for column, ps in time_ps.items()}
    return steps
