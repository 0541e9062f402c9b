"""Chrome traces read and written with Python's own JSON, independently of the program."""

import csv
import gzip
import io
import json
from decimal import Decimal

from tests.support.program import run

PUBLIC_GPU = ["kineto-2rank-nccl-sampled", "kineto-a100-nccl-metadata", "kineto-h100-bert-stacks"]


def trace_files(folder):
    return sorted(folder.glob("*.json.gz"))


def read_trace(path):
    """The events, with exact numbers."""
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    trace = json.loads(text, parse_float=Decimal)
    return trace["traceEvents"] if isinstance(trace, dict) else trace


def write_trace(path, events, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**header, "traceEvents": events}))
    return path


def span(cat, name, ts, dur, /, pid=100, tid=100, args=None):
    return dict(ph="X", cat=cat, name=name, pid=pid, tid=tid, ts=ts, dur=dur, args=args or {})


def exported_events(*arguments):
    """The rows of `export events` that were recorded, not derived."""
    text = run("export", "events", *arguments, "-o", "-").stdout
    return [row for row in csv.DictReader(io.StringIO(text)) if row["derived"] == "false"]


def training_step(start, number, era):
    """A linear layer's step on a GPU, 1000 us long, as Kineto spelled it in 2021 or does today.

    100 us of loading, a 20 us copy, 200 us and 0 us of forward kernels, then on another thread
    300 us of backward kernel and 50 us of all-reduce.
    """
    old = era == "2021"
    op, note = ("Operator", "Operator") if old else ("cpu_op", "user_annotation")
    runtime, kernel = ("Runtime", "Kernel") if old else ("cuda_runtime", "kernel")
    main, autograd = ("100", "101") if old else (100, 101)
    api = "hip" if era == "rocm" else "cuda"
    launch_call = f"{api}LaunchKernel"
    base = 100 * number
    events = []

    def host(cat, name, ts, dur, tid=main, args=None):
        args = {"External id": base + len(events), **(args or {})}
        events.append(span(cat, name, start + ts, dur, tid=tid, args=args))

    def launch(call, ts, tid, cat, name, work_ts, dur, args):
        ids = {
            "external id" if old else "External id": events[-1]["args"]["External id"],
            "correlation": 5000 + base + len(events),
        }
        on_launch, args = (args, {}) if era == "rocm" and cat == kernel else ({}, args)
        events.append(span(runtime, call, start + ts, 5, tid=tid, args=ids | on_launch))
        stream = "stream 7" if old else 7
        args = {**ids, "device": 0, "stream": 7, **args}
        events.append(span(cat, name, start + work_ts, dur, pid=0, tid=stream, args=args))

    def inputs(*dims):
        return {"Input Dims": list(dims), "Input type": ["c10::Half"] * len(dims)}

    shape = {"grid": [8, 2, 1], "block": [128, 1, 1], "registers per thread": 96}
    forward = {"Sequence number": number, "Fwd thread id": 0}
    backward = {"Sequence number": number, "Fwd thread id": 1}
    host(note, f"ProfilerStep#{number}", 0, 1000)
    host(note, "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", 0, 100)
    host(op, "aten::copy_", 100, 10)
    copy = "Memcpy" if old else "gpu_memcpy"
    name = "CopyHostToDevice" if era == "rocm" else "Memcpy HtoD (Pinned -> Device)"
    launch(f"{api}MemcpyAsync", 102, main, copy, name, 110, 20, {"bytes": 4096})
    host(note, "head", 120, 60)
    host(op, "aten::addmm", 125, 20, args=forward | inputs([32], [8, 16], [16, 32]))
    launch(launch_call, 130, main, kernel, "gemm_forward", 140, 200, shape)
    host(op, "aten::relu", 150, 20)
    launch(launch_call, 155, main, kernel, "relu", 340, 0, shape)
    if not old:
        host(op, "autograd::engine::evaluate_function: AddmmBackward0", 399, 62, autograd, backward)
    host(op, "AddmmBackward0", 400, 60, autograd, backward)
    host(op, "aten::mm", 410, 20, autograd, inputs([16, 8], [8, 32]))
    launch(launch_call, 415, autograd, kernel, "gemm_backward", 430, 300, shape)
    host(note, "nccl:all_reduce", 470, 20, autograd, inputs([16, 32]))
    launch(launch_call, 475, autograd, kernel, "ncclKernel_AllReduce", 730, 50, shape)
    return events
