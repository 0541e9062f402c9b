"""Times loading a long PyTorch trace beside HolisticTraceAnalysis, and measures peak memory.

The trace repeats the steps of a real one, as Kineto formatted them, with later times and new ids.
Exits with 1 unless xplainer is at least 5 times as fast, in less memory than the file's size.

    python -m tests.benchmark.pytorch_load --megabytes 500 [--seed TRACE] [--json]
"""

import argparse
import gzip
import json
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmark.contenders import command, peak_and_output
from tests.support.program import ROOT

GPU_SEED = ROOT.parent / "shared/captures/public/kineto-a100-nccl-metadata/nccl_data.json.gz"
OWN_SEED = ROOT / "tests/captures/torch-cpu-slow-loader/cpu-0.pt.trace.json.gz"
LEAST_SPEEDUP = 5
MEGABYTE = 10**6
ID_STRIDE = 10**6

# The whole part of each number that must differ between repeats, with what precedes it.
NUMBERS = re.compile(
    r'("(?:ts|id|correlation|External id|Sequence number|Ev Idx)": ?|ProfilerStep#)(\d+)'
)

# Importing the library is not counted.
HTA_LOAD = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
TraceAnalysis(trace_dir=sys.argv[1])
print(time.perf_counter() - start)
"""


def write_long_trace(seed, path, size_bytes):
    text = (gzip.open if seed.suffix == ".gz" else open)(seed, "rt").read()
    start = text.index("[", text.index('"traceEvents"'))
    events, end = json.JSONDecoder().raw_decode(text, start)
    spans = [event for event in events if event["ph"] == "X"]
    period_us = int(max(e["ts"] + e["dur"] for e in spans) - min(e["ts"] for e in spans)) + 1
    steps = len({e["name"] for e in spans if e["name"].startswith("ProfilerStep#")})

    parts = NUMBERS.split(text[start + 1 : end - 1])
    strides = [
        period_us if key.startswith('"ts"') else steps if key == "ProfilerStep#" else ID_STRIDE
        for key in parts[1::3]
    ]
    numbers = [int(number) for number in parts[2::3]]
    with open(path, "w") as file:
        file.write(text[: start + 1])
        for repeat in range(max(1, round(size_bytes / len(text)))):
            parts[2::3] = [
                str(n + repeat * stride) for n, stride in zip(numbers, strides, strict=True)
            ]
            file.write(("," if repeat else "") + "".join(parts))
        file.write(text[end - 1 :])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--seed", type=Path, default=GPU_SEED if GPU_SEED.exists() else OWN_SEED)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rank-0.json")
        write_long_trace(options.seed, path, options.megabytes * MEGABYTE)
        file_mb = os.path.getsize(path) / MEGABYTE
        # This loads the trace, links it and sums it up: more than the other side does.
        ours = [command("convert", "overview_page", path) for _ in range(3)]
        hta_mb, printed = peak_and_output([sys.executable, "-c", HTA_LOAD, folder])

    figures = {
        "seed": options.seed.name,
        "file_mb": file_mb,
        "xplainer_s": statistics.median(cost.seconds for cost in ours),
        "xplainer_mb": max(cost.peak_mb for cost in ours),
        "hta_s": float(printed.split()[-1]),
        "hta_mb": hta_mb,
    }
    figures["speedup"] = figures["hta_s"] / figures["xplainer_s"]
    summary = (
        "{file_mb:.0f} MB from {seed}: xplainer {xplainer_s:.2f} s, {xplainer_mb:.0f} MB; "
        "HolisticTraceAnalysis {hta_s:.2f} s, {hta_mb:.0f} MB; {speedup:.1f} times as fast"
    )
    print(json.dumps(figures) if options.json else summary.format(**figures))
    return 0 if figures["speedup"] >= LEAST_SPEEDUP and figures["xplainer_mb"] < file_mb else 1


if __name__ == "__main__":
    sys.exit(main())
