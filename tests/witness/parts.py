"""What the raw events say of each column of the step table, at every instant of a capture.

A device's work is known exactly. Why it idles is known in part, so a column has the instants that
it must have and those that it may have.
"""

import bisect
import functools
import math
import re
from collections import defaultdict
from dataclasses import dataclass

from tests.support.raw import read_events
from tests.witness import ops
from tests.witness.spans import Spans

COMPUTE, WITHIN_DEVICE = "deviceComputeTimeMs", "deviceToDeviceTimeMs"
COLLECTIVES, HOST, LAUNCH = "deviceCollectivesTimeMs", "hostComputeTimeMs", "kernelLaunchTimeMs"
INPUT, OUTPUT, COMPILE, OTHER = "infeedTimeMs", "outfeedTimeMs", "compileTimeMs", "otherTimeMs"
# In the order of pod_viewer's ids.
COLUMNS = COMPUTE, WITHIN_DEVICE, COLLECTIVES, HOST, LAUNCH, INPUT, OUTPUT, COMPILE, OTHER
COPIES = {"MemcpyH2D": INPUT, "MemcpyD2H": OUTPUT, "MemcpyD2D": WITHIN_DEVICE}

# The recording programs call their planted loader `load_batch`.
INPUT_WAIT = r"IteratorGetNext|.*:IteratorGetNext|load_batch$"
UPLOAD_CALL = r"\$api.py:\d+ device_put|.*DevicePut|EagerLocalExecute: _EagerConst"
READBACK_CALL = r"np.asarray\(jax.Array\)|\$api.py:\d+ device_get|\$array.py:\d+ _value"
DISPATCH = r"PjitFunction|TFE_Py_"
COMPILER = r".*backend_compile|.*Compiler::Compile"
PIPELINE = r"Iterator::|InstantiatedCapturedFunction|IteratorGetNext"


@dataclass(frozen=True)
class Part:
    must: Spans
    may: Spans


def _named(events, pattern):
    names = {name for name in {event.name for event in events} if re.match(pattern, name)}
    return [event for event in events if event.name in names]


def column_of_gpu_event(event):
    return COPIES.get(event.name, COLLECTIVES if event.name.lower().startswith("nccl") else COMPUTE)


def _model_ops(events):
    """The ops on the host that are not an input pipeline's."""
    pipeline = set(_named(events, PIPELINE))
    runs = {event.stats.get("id") for event in _named(events, "InstantiatedCapturedFunction")}
    runs.discard(None)
    pipeline |= {e for e in _named(events, "ExecutorState::Process") if e.stats.get("id") in runs}
    is_grouped = any("group_id" in event.stats for event in events)
    op_names = {name for name in {event.name for event in events} if ops.op_name(name)}
    found = []
    for line in ops.by_line(events):
        pipeline_end_ps = 0
        for event in line:
            if event in pipeline:
                pipeline_end_ps = max(pipeline_end_ps, event.end_ps)
            is_op = event.name in op_names or ops.is_cpu_instruction(event)
            is_ungrouped = is_grouped and "group_id" not in event.stats
            if is_op and event.end_ps > pipeline_end_ps and not is_ungrouped:
                found.append(event)
    return found


def _before_uploads(host, uploads):
    """From the last dispatch to the end of each upload, the host may be preparing its data."""
    ends = [0, *sorted(event.end_ps for event in _named(host, DISPATCH))]
    return Spans((ends[bisect.bisect(ends, e.start_ps) - 1], e.end_ps) for e in uploads)


def _host_parts(host, idle, excused):
    """Why the device idles. In `excused` it may do so for a reason other than the host."""
    waits = Spans.of(_named(host, INPUT_WAIT)) & idle
    compiling = Spans.of(_named(host, COMPILER))
    calls = [e for e in _named(host, DISPATCH) if compiling.ps_in(e.start_ps, e.end_ps)]
    constants = [
        e for e in _named(host, "EagerExecute") if e.stats.get("eager_op") == "_EagerConst"
    ]
    uploading = _before_uploads(host, _named(host, UPLOAD_CALL) + constants)
    return {
        INPUT: Part(waits - excused, waits | (uploading & idle)),
        OUTPUT: Part(Spans(), Spans.of(_named(host, READBACK_CALL)) & idle),
        COMPILE: Part((compiling & idle) - excused, (compiling | Spans.of(calls)) & idle),
    }


def _cpu_parts(file):
    host = ops.host_events(file)
    work = _model_ops(host)
    collectives = set(_named(work, r"all-reduce|psum|all-gather"))
    computing = Spans.of(event for event in work if event not in collectives)
    communicating = Spans.of(collectives) - computing
    parts = _host_parts(host, ~(computing | communicating), Spans())
    # Where a GPU was used but not recorded, the host's ops may only have launched its kernels.
    if ops.has_gpu(file):
        parts[INPUT] = Part(
            parts[INPUT].must, parts[INPUT].may | Spans.of(_named(host, INPUT_WAIT))
        )
        computing = Spans()
    return parts | {HOST: Part(computing, computing), COLLECTIVES: Part(*[communicating] * 2)}


def _gpu_parts(file, events):
    host, by_column = ops.host_events(file), defaultdict(list)
    for event in events:
        by_column[column_of_gpu_event(event)].append(event)
    parts, working = {}, Spans()
    for column in COMPUTE, WITHIN_DEVICE, COLLECTIVES:
        own = Spans.of(by_column[column]) - working
        parts[column], working = Part(own, own), working | own
    uploads, downloads = (Spans.of(by_column[column]) - working for column in (INPUT, OUTPUT))
    idle = ~(working | uploads | downloads)

    launches = {e.stats["correlation_id"]: e for e in host if "correlation_id" in e.stats}
    launched = [(launches.get(event.stats.get("correlation_id")), event) for event in events]
    launched = [(launch, event) for launch, event in launched if launch]
    queued = Spans((launch.end_ps, event.start_ps) for launch, event in launched)
    staging = Spans((a.start_ps, b.start_ps) for a, b in launched if b.name == "MemcpyH2D")
    parts |= _host_parts(host, idle, queued)
    inputs, outputs = parts[INPUT], parts[OUTPUT]
    parts[INPUT] = Part(
        inputs.must | (uploads - downloads), inputs.may | uploads | (staging & idle)
    )
    # Reading a result drains the queue, and the device idles until the next kernel.
    starts = [*sorted(event.start_ps for event in by_column[COMPUTE]), math.inf]
    reads = [(launch, event) for launch, event in launched if event.name == "MemcpyD2H"]
    drained = Spans((a.start_ps, starts[bisect.bisect(starts, b.start_ps)]) for a, b in reads)
    parts[OUTPUT] = Part(downloads - uploads, outputs.may | downloads | (drained & idle))
    return parts


def _column_of_tpu_op(event):
    """A copy's tuple starts with its target and its source. S(5) is the host's memory."""
    if event.stats.get("hlo_category") == "copy-done":
        target, source = re.findall(r"\{[^}]*\}", event.name.partition("copy-done(")[2])[:2]
        if "S(5)" in target + source:
            return OUTPUT if "S(5)" in target else INPUT
    is_collective = event.stats.get("hlo_category", "").startswith("all-")
    return COLLECTIVES if is_collective else COMPUTE


def _tpu_parts(file, events):
    """Between its ops a running program counts as computing."""
    by_column = defaultdict(list)
    for event in (event for event in events if event.line == "XLA Ops"):
        by_column[_column_of_tpu_op(event)].append(event)
    own = {column: Spans.of(by_column[column]) for column in (COLLECTIVES, INPUT, OUTPUT)}
    running = Spans.of(event for event in events if event.line in ("XLA Ops", "XLA Modules"))
    own[COMPUTE] = running - own[COLLECTIVES] - own[INPUT] - own[OUTPUT]
    parts = _host_parts(ops.host_events(file), ~running, Spans())
    for column, spans in own.items():
        host = parts.get(column, Part(Spans(), Spans()))
        parts[column] = Part(host.must | spans, host.may | spans)
    return parts


def device_name(plane_name):
    """Such as "GPU 0"."""
    return plane_name.removeprefix("/device:").replace(":", " ")


@functools.lru_cache(maxsize=4)
def device_events(file):
    """By the device's name."""
    tpu_events = [e for e in read_events(file) if re.fullmatch(r"/device:TPU:\d+", e.plane)]
    devices = defaultdict(list)
    for event in ops.gpu_events(file) + tpu_events:
        devices[device_name(event.plane)].append(event)
    return devices


@functools.lru_cache(maxsize=8)
def of_device(file, device):
    """A Part for each column."""
    if device == "CPU":
        parts = _cpu_parts(file)
    elif device.startswith("GPU"):
        parts = _gpu_parts(file, device_events(file)[device])
    else:
        parts = _tpu_parts(file, device_events(file)[device])
    nothing = Part(Spans(), Spans())
    parts = {column: parts.get(column, nothing) for column in COLUMNS}
    unclaimed = ~Spans(span for part in parts.values() for span in part.must.spans)
    for column in HOST, LAUNCH, OTHER:
        parts[column] = Part(parts[column].must, parts[column].must | unclaimed)
    return parts
