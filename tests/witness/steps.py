"""The steps that we report, and what the raw events say of each.

The windows are ours. test_raw_events.py holds them against the marks and the work.
"""

import functools
import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, stdev

from tests.support.comparison import Between
from tests.support.program import run
from tests.support.raw import messages, read_xspace
from tests.witness import parts
from tests.witness.ops import by_line, gpu_events, host_events
from tests.witness.spans import Spans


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


@functools.lru_cache(maxsize=4)
def extents(file):
    """By name, from each mark's start to its end or that of its last kernel."""
    events = _events_of_marks(file) if gpu_events(file) else {mark: [] for mark in marks(file)}
    return {mark_name(mark): _extent(mark, own) for mark, own in events.items()}


def _extent(root, events):
    kernels = [e for e in events if e.plane != root.plane and e.name not in parts.COPIES]
    return root.start_ps, max(event.end_ps for event in [root, *kernels])


@dataclass(frozen=True)
class Step:
    file: Path
    device: str
    name: str
    number: int
    start_ps: int
    end_ps: int
    outside_ms: float
    counts: bool

    @property
    def time_ms(self):
        return (self.end_ps - self.start_ps) / 1e9

    @property
    def raw_extent_ms(self):
        """From the mark, or else the call that the recorder took for the step, to the last work."""
        if self.name in extents(self.file):
            start, end = extents(self.file)[self.name]
        else:
            events = host_events(self.file) + gpu_events(self.file)
            group = [event for event in events if event.stats.get("group_id") == self.number]
            start, end = _extent(next(e for e in group if "step_name" in e.stats), group)
        return (end - max(start, self.start_ps)) / 1e9

    @property
    def work_and_copies_ms(self):
        """What the device's events cover that the recorder put in this step's group."""
        events = parts.device_events(self.file)[self.device]
        return Spans.of(e for e in events if e.stats.get("group_id") == self.number).ps() / 1e9

    def bounds_ms(self, column, device=None):
        part = parts.of_device(self.file, device or self.device)[column]
        window = self.start_ps, self.end_ps
        return Between(part.must.ps_in(*window) / 1e9, part.may.ps_in(*window) / 1e9)

    def row(self):
        """What each figure in the step's row may be."""
        if not self.device.startswith("TPU"):
            figures = {column: self.bounds_ms(column) for column in parts.COLUMNS}
            return figures | {"stepTimeMs": Between(self.time_ms, self.time_ms)}
        compute_ms = self.bounds_ms(parts.COMPUTE).low + self.bounds_ms(parts.COLLECTIVES).low
        return {
            "tcComputeTimeMs": Between(compute_ms, compute_ms),
            "tcInfeedTimeMs": self.bounds_ms(parts.INPUT),
            "tcOutfeedTimeMs": self.bounds_ms(parts.OUTPUT),
            "tcIdleTimeMs": self.bounds_ms(parts.OTHER),
        }


def _steps_of_host(file, delays):
    steps = [
        Step(
            file=file,
            device=delays.device,
            name=window.name,
            number=window.number,
            start_ps=window.start_ps,
            end_ps=window.start_ps + window.duration_ps,
            outside_ms=window.outside_mark_ps / 1e9,
            counts=not window.set_aside,
        )
        for window in [*delays.steps, *delays.uncounted_steps]
    ]
    return sorted(steps, key=lambda step: step.start_ps)


@functools.lru_cache(maxsize=4)
def _tpu_names(file):
    """By the plane's id."""
    planes = (plane for plane in read_xspace(file).planes if plane.name.startswith("/device:TPU"))
    return {plane.id: parts.device_name(plane.name) for plane in planes}


class JobSteps:
    def __init__(self, *files):
        stored = run("summarize", *files, text=False).stdout
        hosts = messages("summary")["xplainer.Summary"].FromString(stored).hosts
        self.by_host = [
            _steps_of_host(file, host.delays) for file, host in zip(files, hosts, strict=True)
        ]
        self.shown_host = 0
        if len(files) > 1:
            shown = json.loads(run("explain", *files, "--format=json").stdout)["host"]
            self.shown_host = [host.name for host in hosts].index(shown)
        self.shown = {step.name: step for step in self.by_host[self.shown_host]}

    def in_pod(self, number, core_id):
        """The step of one of pod_viewer's cores, and that core's device."""
        steps = self.by_host[int(core_id) // 1000]
        by_number = (
            dict(enumerate(steps)) if len(self.by_host) > 1 else {s.number: s for s in steps}
        )
        step = by_number[number]
        if not step.device.startswith("TPU"):
            return step, step.device
        return step, _tpu_names(step.file)[int(core_id) % 1000]

    def properties(self, rows):
        """The means and verdicts that follow from the rows of the steps that count."""
        counted = [row for row in rows if self.shown[row["stepnum"]].counts]
        if not counted:
            return {}
        times_ms = [self.shown[row["stepnum"]].time_ms for row in counted]
        on_tpu = "tcComputeTimeMs" in counted[0]
        properties = _described("steptime_ms", times_ms, decimals=2 if on_tpu else 1)
        if not on_tpu:
            return properties | _means(counted, mean(times_ms))
        infeed, outfeed = (
            100 * mean(row[column] for row in counted) / mean(times_ms)
            for column in ("tcInfeedTimeMs", "tcOutfeedTimeMs")
        )
        verdicts = _input_verdict(infeed, 0) | {"output_conclusion": _alarm(outfeed) or False}
        return properties | _tpu_means(counted) | verdicts


job_steps = functools.lru_cache(maxsize=2)(JobSteps)


def _deviation(values):
    return stdev(values) if len(values) > 1 else 0


def _described(stem, values, decimals):
    figures = {"average": mean, "standard_deviation": _deviation, "minimum": min, "maximum": max}
    return {f"{stem}_{key}": f"{figure(values):.{decimals}f}" for key, figure in figures.items()}


def _tpu_means(rows):
    columns = {
        "tc_compute": "tcComputeTimeMs",
        "tc_active": "tcComputeTimeMs",
        "active_steptime": "tcComputeTimeMs",
        "tc_infeed": "tcInfeedTimeMs",
        "tc_outfeed": "tcOutfeedTimeMs",
        "tc_idle": "tcIdleTimeMs",
        "host_transfer": "hostTransferTimeMs",
    }
    means = {
        f"{stem}_ms_average": f"{mean(row[column] for row in rows):.2f}"
        for stem, column in columns.items()
    }
    percents = [row["infeedPercentMax"] for row in rows]
    return means | _described("infeed_percent", percents, decimals=1)


def _means(rows, step_ms):
    """With the verdicts, by XProf's thresholds."""
    stems = (
        "device_compute device_to_device device_collectives host_compute kernel_launch infeed "
        "outfeed compile other"
    )
    properties, percent = {}, {}
    for stem, column in zip(stems.split(), parts.COLUMNS, strict=True):
        times_ms = [row[column] for row in rows]
        properties[f"{stem}_time_ms_avg"] = f"{mean(times_ms):.1f}"
        properties[f"{stem}_time_ms_sdv"] = f"{_deviation(times_ms):.1f}"
        percent[stem] = 100 * mean(times_ms) / step_ms

    # Unless the input is to blame, the verdict on it covers the unexplained time.
    percent["all_other"] = percent["other"] if percent["infeed"] >= 5 else 0
    for stem in "device_collectives", "kernel_launch", "all_other":
        verdict = "high" if percent[stem] >= 15 else "moderate" if percent[stem] >= 3 else "no"
        properties[f"{stem}_bottleneck"] = verdict
        properties[f"{stem}_statement"] = verdict != "no"
    return properties | _input_verdict(percent["infeed"], percent["other"])


def _alarm(percent):
    return "HIGHLY" if percent >= 20 else "MODERATE" if percent >= 5 else None


def _input_verdict(input_percent, other_percent):
    alarm = _alarm(input_percent)
    bottleneck = (
        "host" if alarm == "HIGHLY" else "both" if alarm or other_percent >= 3 else "device"
    )
    return {
        "input_conclusion": alarm or True,
        "statement": alarm or True,
        "bottleneck": bottleneck,
        "non_bottleneck_tip_types": {"host": "device", "device": "host", "both": ""}[bottleneck],
    }
