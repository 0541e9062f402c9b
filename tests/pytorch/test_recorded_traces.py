"""Real traces, against their own JSON, PyTorch's figures and HolisticTraceAnalysis."""

import csv
import shutil
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

from tests.pytorch.traces import PUBLIC_GPU, exported_events, read_trace, trace_files
from tests.support.captures import SHARED, capture, facts, needs_shared
from tests.support.comparison import compare
from tests.support.program import convert, rows, run
from tests.support.raw import read_events

RECORDED = ["torch-cpu-slow-loader", "torch-cpu-encoder", "torch-cpu-memory-growth"]


def totals(pairs):
    by_name = defaultdict(lambda: [0, 0.0])
    for name, count, time in pairs:
        by_name[name][0] += int(count)
        by_name[name][1] += float(time)
    return dict(by_name)


def kernel_totals(path):
    table = rows(convert("kernel_stats", path))
    return totals((r["kernel_name"], r["occurrences"], r["total_duration_us"]) for r in table)


def ops(folder, side):
    table = rows(convert("framework_op_stats", folder)[1])
    return [row for row in table if row["host_or_device"] == side]


@pytest.mark.parametrize("name", PUBLIC_GPU)
def test_kernels_equal_the_sums_of_the_json(name):
    events = [event for file in trace_files(capture(name)) for event in read_trace(file)]
    expected = totals((e["name"], 1, e["dur"]) for e in events if e.get("cat") == "kernel")
    compare("PyTorch kernels vs the JSON", kernel_totals(capture(name)), expected)


@pytest.mark.parametrize("name", PUBLIC_GPU[1:])
def test_each_kernel_has_the_op_that_kineto_names(name):
    events = read_trace(trace_files(capture(name))[0])
    on_host = [event for event in events if event.get("cat") in ("cpu_op", "user_annotation")]
    op_names = {event["args"]["External id"]: event["name"] for event in on_host}
    expected = Counter(
        (event["name"], op_names[event["args"]["External id"]])
        for event in events
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")
    )
    work = [row for row in exported_events(capture(name)) if "/device:GPU" in row["device"]]
    assert Counter((row["name"], row["op"]) for row in work) == expected
    assert all(row["step_name"].startswith("ProfilerStep#") for row in work)


def merged_by_pytorch(events):
    """How often key_averages() merges each op with an only child of the same name."""
    counts, children, stack = Counter(), defaultdict(list), []
    ops = [event for event in events if event.get("cat") in ("cpu_op", "user_annotation")]
    for index, op in sorted(enumerate(ops), key=lambda pair: (pair[1]["ts"], -pair[1]["dur"])):
        while stack and ops[stack[-1]]["ts"] + ops[stack[-1]]["dur"] < op["ts"] + op["dur"]:
            stack.pop()
        if stack:
            children[stack[-1]].append(op["name"])
        stack.append(index)
    for index, op in enumerate(ops):
        counts[op["name"]] += children[index] == [op["name"]]
    return counts


@pytest.mark.parametrize("name", RECORDED)
def test_op_totals_agree_with_key_averages(name):
    folder = capture(name)
    events = read_trace(trace_files(folder)[0])
    merged = merged_by_pytorch(events)
    theirs = {
        op["name"]: [op["count"] + merged[op["name"]], op["self_cpu_us"]]
        for op in facts(folder)["operators"]
        if op["name"] in merged
    }
    ours = totals(
        (row["operation"].split("/")[-1], row["occurrences"], row["total_self_time"])
        for row in ops(folder, "Host")
    )
    if facts(folder)["with_stack"]:
        # PyTorch takes the Python frames within an annotation out of its self time.
        for event in events:
            if event.get("cat") == "user_annotation":
                theirs.pop(event["name"], None)
                ours.pop(event["name"], None)
    assert len(theirs) > 40
    compare("PyTorch ops vs key_averages", ours, theirs, tolerance=1e-6)


def test_flops_equal_those_of_pytorchs_counter():
    folder = capture("torch-cpu-flops")
    ours = Counter()
    for row in ops(folder, "Host"):
        if row["measured_flop_rate"]:
            ours[row["type"]] += round(row["measured_flop_rate"] * row["total_time"] * 1000)
    ours["aten::mm"] += ours.pop("aten::addmm", 0)
    steps, per_step = facts(folder)["steps"], facts(folder)["flops_per_step"]
    assert ours == {op.replace(".", "::"): steps * flops for op, flops in per_step.items()}


def test_scopes_come_from_annotations_modules_and_functions():
    events = exported_events(capture("torch-cpu-flops"))
    scopes = {row["scope"] for row in events if row["op"] == "aten::bmm"}
    assert scopes == {"model: forward/Net_0/similarity"}
    paths = {
        r["operation"] for r in ops(capture("torch-cpu-flops"), "Host") if r["type"] == "aten::bmm"
    }
    assert paths == {
        "model: forward/Net_0/similarity/aten::bmm",
        "backward/model: forward/Net_0/similarity/BmmBackward0/aten::bmm",
    }
    # The frame of train_step crosses each step's end, and must not take its ops out of the step.
    convolutions = [row for row in events if row["op"] == "aten::convolution"]
    assert [(row["step_name"], row["scope"].split("/")[-1]) for row in convolutions] == [
        (f"ProfilerStep#{step}", module)
        for step in (1, 2)
        for module in ("Conv2d_0", "ConvTranspose2d_0")
    ]
    assert all(row["source"].startswith("record_flops.py:") for row in convolutions)


def test_the_data_loader_counts_as_input():
    folder = capture("torch-cpu-slow-loader")
    steps = rows(convert("input_pipeline_analyzer", folder)[1])
    measured = facts(folder)
    assert [row["infeedTimeMs"] for row in steps] == pytest.approx(measured["input_wait_ms"], abs=1)
    assert [row["stepTimeMs"] for row in steps] == pytest.approx(measured["step_wall_ms"], abs=1)


@pytest.mark.parametrize("name", ["torch-cpu-slow-loader", "kineto-h100-bert-stacks"])
def test_memory_peaks_equal_those_of_the_json(name):
    expected = defaultdict(lambda: {"peak": 0, "allocations": 0})
    for event in read_trace(trace_files(capture(name))[0]):
        if event["name"] == "[memory]":
            args = event["args"]
            allocator = expected[f"GPU_{args['Device Id']}" if args["Device Type"] else "CPU"]
            allocator["peak"] = max(allocator["peak"], args["Total Allocated"])
            allocator["allocations"] += args["Bytes"] > 0
    ours = {
        allocator: {
            "peak": int(profile["profileSummary"]["peakStats"]["peakBytesInUse"]),
            "allocations": int(profile["profileSummary"]["numAllocations"]),
        }
        for allocator, profile in convert("memory_profile", capture(name))[
            "memoryProfilePerAllocator"
        ].items()
    }
    assert ours == expected


def test_collectives_have_their_sizes(tmp_path):
    folder = capture("kineto-a100-nccl-metadata")
    run("export", "xspace", folder, "-o", tmp_path / "rank.xplane.pb")
    on_gpu = [e for e in read_events(tmp_path / "rank.xplane.pb") if e.plane == "/device:GPU:0"]
    element_bytes = {"Float": 4, "Long": 8}
    assert sorted(e.stats["collective_bytes"] for e in on_gpu if "nccl" in e.name) == sorted(
        event["args"]["In msg nelems"] * element_bytes[event["args"]["dtype"]]
        for event in read_trace(trace_files(folder)[0])
        if event.get("cat") == "kernel" and "nccl" in event["name"]
    )


def covered_us(events):
    total = end = 0
    for event in sorted(events, key=lambda event: event["ts"]):
        total += max(0, event["ts"] + event["dur"] - max(end, event["ts"]))
        end = max(end, event["ts"] + event["dur"])
    return float(total)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_the_split_of_gpu_time_agrees_with_holistic_trace_analysis(tmp_path, monkeypatch):
    folder = capture("kineto-a100-nccl-metadata")
    monkeypatch.setenv("HTA_DISABLE_NS_ROUNDING", "1")
    from hta.trace_analysis import TraceAnalysis

    shutil.copy(trace_files(folder)[0], tmp_path)
    analysis = TraceAnalysis(trace_dir=str(tmp_path), include_last_profiler_step=True)
    theirs = analysis.get_temporal_breakdown(visualize=False).iloc[0]

    idle = next(r for r in rows(convert("framework_op_stats", folder)[0]) if r["type"] == "IDLE")
    assert idle["host_or_device"] == "Device"
    assert idle["total_time"] == pytest.approx(theirs["idle_time(us)"], rel=1e-4)

    steps = rows(convert("input_pipeline_analyzer", folder)[1])

    def step_us(column):
        return 1000 * sum(row[column] for row in steps)

    # A step counts fills as compute, and ranks compute over copies over collectives.
    events = read_trace(trace_files(folder)[0])
    fills_us = float(sum(event["dur"] for event in events if event.get("cat") == "gpu_memset"))
    compute_us = step_us("deviceComputeTimeMs") - fills_us
    assert compute_us == pytest.approx(theirs["compute_time(us)"], rel=1e-4)
    exposed_us = step_us("deviceCollectivesTimeMs")
    work = [event for event in events if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    others = [event for event in work if not event["name"].startswith("nccl")]
    assert exposed_us == pytest.approx(covered_us(work) - covered_us(others))
    rest_us = exposed_us + step_us("deviceToDeviceTimeMs") + fills_us
    assert rest_us == pytest.approx(theirs["non_compute_time(us)"], rel=1e-4)


def test_ranks_share_a_clock():
    folder = capture("kineto-2rank-nccl-sampled")
    theirs = [
        next(event["ts"] for event in read_trace(file) if event["name"] == "ProfilerStep#551")
        for file in trace_files(folder)
    ]
    events = exported_events(folder)
    ours = [Decimal(row["start_us"]) for row in events if row["name"] == "ProfilerStep#551"]
    assert ours[1] - ours[0] == theirs[1] - theirs[0]


@needs_shared
def test_ascend_kernels_equal_the_profilers_own_table():
    folder = SHARED / "mindspore/ascend_profiler_output/ASCEND_PROFILER_OUTPUT"
    with open(folder / "kernel_details.csv") as file:
        table = list(csv.DictReader(file))
    expected = totals((row["Name"], 1, row["Duration(us)"]) for row in table)
    ours = kernel_totals(folder / "trace_view.json.gz")
    assert {name: count for name, (count, _) in ours.items()} == {
        name: count for name, (count, _) in expected.items()
    }
    for name, (count, time_us) in expected.items():
        # The table rounds to nanoseconds, and kernel_stats cuts to them.
        assert ours[name][1] == pytest.approx(time_us, abs=0.00101 * count)


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "msprof_2023/msprof_0_2_1.json",
        "ascend_profiler_output/ASCEND_PROFILER_OUTPUT/trace_view.json.gz",
    ],
)
def test_an_ascend_step_agrees_with_the_profilers_overlap_analysis(name):
    path = SHARED / "mindspore" / name
    spans = [event for event in read_trace(path) if event["ph"] == "X"]
    theirs = totals((event["name"], 1, event["dur"] / 1000) for event in spans)
    [step] = rows(convert("overview_page", path)[1])
    # Copies are parts of their own here, and are not in that analysis.
    assert step["deviceComputeTimeMs"] == pytest.approx(theirs["Computing"][1], abs=0.05)
    exposed_ms = theirs["Communication(Not Overlapped)"][1]
    assert step["deviceCollectivesTimeMs"] == pytest.approx(exposed_ms, abs=0.05)


@needs_shared
@pytest.mark.parametrize("name", ["msprof_0_2_1", "step_trace_0_2_1", "task_time_0_2_1"])
def test_every_span_of_an_ascend_timeline_is_kept(name):
    path = SHARED / f"mindspore/msprof_2023/{name}.json"
    expected = Counter(event["name"] for event in read_trace(path) if event["ph"] == "X")
    assert Counter(row["name"] for row in exported_events(path)) == expected
