"""Op and kernel totals, summed from the raw events by the plainest method."""

import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tests.support.comparison import Between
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


@functools.lru_cache(maxsize=4)
def host_events(file):
    return [e for e in read_events(file) if e.plane == "/host:CPU" and not e.is_derived]


@functools.lru_cache(maxsize=4)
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
def overlapped_ps(file):
    """By GPU event, the time in which a later one of its stream runs too, and so has that time."""
    lost = Counter()
    for stream in by_line(gpu_events(file)):
        if all(earlier.end_ps <= later.start_ps for earlier, later in pairwise(stream)):
            continue
        for length, covering in elementary_intervals([(e.start_ps, e.end_ps) for e in stream]):
            lost.update({stream[index]: length for index in sorted(covering)[:-1]})
    return +lost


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
            op.time_ps += event.duration_ps
            op.self_ps += event.duration_ps - overlapped_ps(file)[event]
            op.events.append(event)
        for spans in by_gpu.values():
            gaps = (length for length, covering in elementary_intervals(spans) if not covering)
            totals["IDLE"].self_ps += sum(gaps)
    return _finish(totals) if has_gpu(files[0]) else {}


@functools.lru_cache(maxsize=2)
def gpu_executions(*files):
    """By framework op, how many of its events on the host launched its kernels.

    An op is left out if one of its kernels has no such event.
    """
    executions = defaultdict(set)
    for file in (file for file in files if gpu_events(file)):
        open_at_launch = {}
        for line in by_line(host_events(file)):
            stack = []
            for event in line:
                stack = [outer for outer in stack if outer.end_ps >= event.end_ps] + [event]
                if "correlation_id" in event.stats:
                    open_at_launch[event.stats["correlation_id"]] = stack
        for kernel in gpu_events(file):
            stated = kernel.stats.get("tf_op") or kernel.stats.get("level 0")
            stack = open_at_launch.get(kernel.stats.get("correlation_id"), [])
            op = next((event for event in reversed(stack) if event.name == stated), None)
            executions[framework_op(file, kernel)].add(op and (op, kernel.plane))
    return {name: len(events) for name, events in executions.items() if None not in events}


def cpu_instruction_times(*files):
    """The self time of XLA's instructions on the CPU, by framework op."""
    time_ps = Counter()
    for file in files:
        totals = defaultdict(Totals)
        for line in by_line(filter(is_cpu_instruction, host_events(file))):
            _add_nested([((e.stats.get("program_id"), e.stats["hlo_op"]), e) for e in line], totals)
        totals.pop("IDLE", None)
        for key, op in totals.items():
            time_ps[instruction_ops(file).get(key) or key[1]] += op.self_ps
    return time_ps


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


def multiplies_matrices(event):
    """By the type of the op that launched it."""
    stated = event.stats.get("tf_op") or event.stats.get("level 0", "")
    return bool(re.search("Conv|MatMul", stated.partition(":")[2]))


def precision_percent(files, bits):
    """Bounds on the share of kernel time, from the kernels whose inputs or names tell the type."""
    time_ps = Counter()
    for event in (e for file in files for e in gpu_events(file) if "kernel_details" in e.stats):
        text = "" if "hlo_op" in event.stats else event.stats.get("tensor_shapes") or event.name
        is_narrow, is_wide = (
            re.search("half|f(p|loat)?16|h884", text),
            re.search("float|sgemm", text),
        )
        time_ps[16 if is_narrow else 32 if is_wide else None] += event.duration_ps
    low, unknown = (100 * time_ps[key] / time_ps.total() for key in (bits, None))
    return Between(low - 0.05, low + unknown + 0.05)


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
