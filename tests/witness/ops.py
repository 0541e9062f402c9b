"""Op and kernel totals, summed from the raw events by the plainest method."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tests.support.raw import messages, read_events, read_xspace, stat_values

MEMORY_EVENTS = ("MemoryAllocation", "MemoryDeallocation")


@dataclass
class Totals:
    count: int = 0
    time_ps: int = 0
    self_ps: int = 0
    events: list = field(default_factory=list)


def op_name(full_name):
    """The name without its type, or None if it is no framework op."""
    name, colon, kind = full_name.partition(":")
    if not colon:
        return full_name if re.match(r"(?i)Memcpy[HD]To[HD]", full_name) else None
    if name == "Iterator":
        return full_name
    is_tf = re.fullmatch(r"[A-Za-z0-9.][\w./>-]*", name) and re.fullmatch(r"[A-Z_]\w*", kind)
    return name if is_tf or re.fullmatch(r"([a-z_][a-z0-9_]*(\[.*\])?)?", kind) else None


def by_line(events):
    lines = defaultdict(list)
    for event in events:
        lines[event.plane, event.line_id].append(event)
    return [sorted(line, key=lambda e: (e.start_ps, -e.duration_ps)) for line in lines.values()]


def host_events(file):
    return [e for e in read_events(file) if e.plane == "/host:CPU" and not e.is_derived]


def gpu_events(file):
    return [e for e in read_events(file) if e.plane.startswith("/device:GPU") and not e.is_derived]


def is_cpu_instruction(event):
    return "hlo_op" in event.stats and "correlation_id" not in event.stats


def host_op_names(event):
    if event.name in MEMORY_EVENTS:
        return []
    if is_cpu_instruction(event):
        return [event.stats["hlo_op"]]
    stated = event.stats.get("tf_op")
    names = [op_name(event.name), stated and (op_name(stated) or stated)]
    return [name for name in names if name]


def elementary_intervals(spans):
    """Yields (length, indexes of the spans that cover it) between successive ends and starts."""
    starting, ending = defaultdict(list), defaultdict(list)
    for index, (start, end) in enumerate(spans):
        starting[start].append(index)
        ending[end].append(index)
    covering = set()
    for now, then in pairwise(sorted({*starting, *ending})):
        covering.update(starting[now])
        covering.difference_update(ending[now])
        yield then - now, covering


def _add_nested(named_events, totals):
    """Each instant goes to the op that started last, or to IDLE."""
    for name, event in named_events:
        totals[name].count += 1
        totals[name].time_ps += event.duration_ps
        totals[name].events.append(event)
    spans = [(event.start_ps, event.end_ps) for _, event in named_events]
    for length, covering in elementary_intervals(spans):
        totals[named_events[max(covering)][0] if covering else "IDLE"].self_ps += length


def _finish(totals):
    totals["IDLE"].time_ps = totals["IDLE"].self_ps
    return dict(totals)


@functools.lru_cache(maxsize=2)
def host_ops(*files):
    totals = defaultdict(Totals)
    for file in files:
        for line in by_line(host_events(file)):
            _add_nested([(name, e) for e in line for name in host_op_names(e)], totals)
    return _finish(totals) if any(map(host_events, files)) else {}


@functools.lru_cache(maxsize=2)
def instruction_ops(file):
    """The framework op of each (program id, instruction), from the stored programs."""
    program, names = messages("hlo")["xplainer.hlo.proto.Program"], {}
    for plane in (plane for plane in read_xspace(file).planes if plane.name == "/host:metadata"):
        for kind in plane.event_metadata.values():
            module = program.FromString(stat_values(plane, kind.stats)["Hlo Proto"]).hlo_module
            program_id = int(re.search(r"\((\d+)\)$", kind.name)[1])
            for instruction in (i for c in module.computations for i in c.instructions):
                names[program_id, instruction.name] = instruction.metadata.op_name
    return names


def framework_op(file, event):
    """The framework op that a GPU event belongs to, if any."""
    if "hlo_op" in event.stats:
        return instruction_ops(file)[event.stats["program_id"], event.stats["hlo_op"]]
    stated = event.stats.get("tf_op") or event.stats.get("level 0")
    return stated and (op_name(stated) or stated)


@functools.lru_cache(maxsize=2)
def gpu_ops(*files):
    """By framework op. A count is of events, not of executions."""
    totals = defaultdict(Totals)
    for file in files:
        by_gpu = defaultdict(list)
        for event in gpu_events(file):
            by_gpu[event.plane].append((event.start_ps, event.end_ps))
            op = totals[framework_op(file, event) or event.stats.get("hlo_op") or event.name]
            op.count += 1
            op.time_ps = op.self_ps = op.time_ps + event.duration_ps
            op.events.append(event)
        for spans in by_gpu.values():
            gaps = (length for length, covering in elementary_intervals(spans) if not covering)
            totals["IDLE"].self_ps += sum(gaps)
    return _finish(totals) if has_gpu(files[0]) else {}


def tpu_op_events(file):
    """On the device's own clock."""
    return [
        replace(e, start_ps=e.stats["device_offset_ps"], duration_ps=e.stats["device_duration_ps"])
        for e in read_events(file)
        if e.plane.startswith("/device:TPU") and e.line == "XLA Ops"
    ]


def tpu_ops(*files):
    """By framework op."""
    totals = defaultdict(Totals)
    for line in (line for file in files for line in by_line(tpu_op_events(file))):
        stated = (event.stats.get("tf_op", "") for event in line)
        names = (
            op_name(name) or name or e.display_name for name, e in zip(stated, line, strict=True)
        )
        _add_nested(list(zip(names, line, strict=True)), totals)
    return _finish(totals) if totals else {}


@functools.cache
def has_gpu(file):
    return any(plane.name.startswith("/device:GPU") for plane in read_xspace(file).planes)


def launch_shape(event):
    return dict(token.split(":") for token in event.stats["kernel_details"].split())


def kernels(*files):
    """The events of each (name, grid, block, registers, shared bytes, op)."""
    rows = defaultdict(list)
    for file in files:
        for event in (event for event in gpu_events(file) if event.stats.get("kernel_details")):
            shape = launch_shape(event)
            shared = ("shm", "group_mem", "static_shared", "dynamic_shared")
            sizes = int(shape.get("regs", 0)) or None, sum(int(shape.get(key, 0)) for key in shared)
            op = framework_op(file, event) or ""
            key = (event.name, shape["grid"], shape["block"], *sizes, op)
            rows[key].append(event)
    return rows
