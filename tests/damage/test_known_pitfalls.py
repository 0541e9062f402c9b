"""Small inputs that other profilers get wrong.

tests/hlo/test_made_up_programs.py has three more: kernels in command buffers, modules that share
an instruction's name, and instruction ids above 2^31.
"""

import json

import pytest

from tests.explain.timelines import Job, explain
from tests.hlo.programs import H100, Program, gpu_capture
from tests.pytorch.traces import exported_events, span, write_trace
from tests.support.program import convert, rows, run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace
from tests.trace.built import LAUNCH
from tests.trace.traces import slices

NVJET = "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_NNT"


def tensor_core_use(path):
    """Of each kernel, whether it is eligible and uses them; of each op, the share that does."""
    kernels = {
        row["kernel_name"]: (row["is_op_tensor_core_eligible"], row["is_kernel_using_tensor_core"])
        for row in rows(convert("kernel_stats", path))
    }
    ops = {
        row["operation"]: (row["total_time"], row["gpu_tensorcore_utilization"])
        for row in rows(convert("framework_op_stats", path)[1])
    }
    overview = {
        row["operation"]: (row["tcEligibility"], row["tcUtilization"])
        for row in rows(convert("overview_page", path)[0])
    }
    return kernels, ops, overview


@pytest.mark.parametrize(("op", "is_matrix_op"), [("dense/MatMul", True), ("own/Custom", False)])
def test_only_one_of_an_ops_kernels_can_use_tensor_cores(op, is_matrix_op, tmp_path):
    stats = {"tf_op": f"{op}:{op.split('/')[1]}", "kernel_details": LAUNCH}
    path = gpu_capture(tmp_path, {}, [("transpose", stats), ("volta_h884gemm", stats)])
    kernels, ops, overview = tensor_core_use(path)
    assert kernels == {"volta_h884gemm": (True, True), "transpose": (is_matrix_op, False)}
    assert ops == {op: (20, 0.5)}
    assert overview == {op: (True, True)}


@pytest.mark.parametrize("named_by", ["the kernel", "the module", "both"])
def test_nvjet_under_dot_general(named_by, tmp_path):
    op, program = "jit(f)/dense/dot_general", Program()
    program.call("gemm.1", "bf16[8,8]", "__cublas$lt$matmul", "bf16[8,8]", "bf16[8,8]", scope=op)
    stats = {"hlo_op": "gemm.1", "hlo_module": "jit_f", "program_id": 1, "kernel_details": LAUNCH}
    stats |= {} if named_by == "the module" else {"name": op, "tf_op": "XlaModule:"}
    path = gpu_capture(tmp_path, {} if named_by == "the kernel" else {1: program}, [(NVJET, stats)])
    assert tensor_core_use(path) == ({NVJET: (True, True)}, {op: (10, 1)}, {op: (True, True)})


def test_1500_allocator_events_are_all_there(tmp_path):
    space, used = new_xspace(), 0
    host = PlaneBuilder(space, "/host:CPU")
    sizes = [1001 + i for i in range(750)]
    levels = []
    for time, (address, size) in enumerate([*enumerate(sizes)] * 2):
        name, change = ("MemoryAllocation", size) if time < 750 else ("MemoryDeallocation", -size)
        levels.append(used := used + change)
        stats = {"bytes_allocated": used, "allocation_bytes": size, "addr": address + 1}
        host.add("main", name, time, 0, allocator_name="GPU_0_bfc", **stats)
    profile = convert("memory_profile", write_xspace(space, tmp_path / "host.xplane.pb"))
    allocator = profile["memoryProfilePerAllocator"]["GPU_0_bfc"]
    snapshots = allocator["sampledTimelineSnapshots"]
    assert [int(each["aggregationStats"]["heapAllocatedBytes"]) for each in snapshots] == levels
    assert int(allocator["profileSummary"]["peakStats"]["peakBytesInUse"]) == sum(sizes)


def overlapping_xspace(folder):
    space = new_xspace()
    host = PlaneBuilder(space, "/host:CPU")
    host.add("main", "train", 0, 10, _r=1, step_num=0)
    gpu = PlaneBuilder(space, "/device:GPU:0", 1, **H100)
    for i, (name, start_us, duration_us) in enumerate([("first", 3, 3.8), ("second", 5, 2)]):
        host.add("main", "cuLaunchKernel", i + 1, 0.5, correlation_id=i, device_id=0)
        gpu.add("Stream #1", name, start_us, duration_us, correlation_id=i, kernel_details=LAUNCH)
    return write_xspace(space, folder / "host.xplane.pb")


def overlapping_trace(folder):
    events = [span("user_annotation", "ProfilerStep#0", 0, 10)]
    for i, (name, start_us, duration_us) in enumerate([("first", 3, 3.8), ("second", 5, 2)], 1):
        ids = {"correlation": i}
        events.append(span("cpu_op", name, i, 0.8))
        events.append(span("cuda_runtime", "cudaLaunchKernel", i, 0.5, args=ids))
        events.append(span("kernel", name, start_us, duration_us, pid=0, tid=7, args=ids))
    return write_trace(folder / "host.json", events)


@pytest.mark.parametrize("write", [overlapping_xspace, overlapping_trace])
def test_kernels_that_overlap_on_one_stream(write, tmp_path):
    path = write(tmp_path)
    for tool in "trace_viewer", "trace_viewer@":
        drawn = {(each["name"], each["ts"], each["dur"]) for each in slices(convert(tool, path))}
        assert drawn >= {("first", 3, 3.8), ("second", 5, 2)}
    kernels = rows(convert("kernel_stats", path))
    assert [kernel["total_duration_us"] for kernel in kernels] == [3.8, 2]
    (step,) = rows(convert("overview_page", path)[1])
    assert step["deviceComputeTimeMs"] == pytest.approx(0.004)
    parts = {part["name"]: part["ms"] for part in explain(path)["parts"]}
    assert parts["compute"] == pytest.approx(0.004)
    ops = rows(convert("framework_op_stats", path)[0])
    on_device = {
        op["operation"]: op["total_time"] for op in ops if op["host_or_device"] == "Device"
    }
    assert on_device == {"first": 3.8, "second": 2, "IDLE": 0}


@pytest.mark.parametrize("write", [overlapping_xspace, overlapping_trace])
def test_names_with_quotes_and_invalid_utf8(write, tmp_path):
    path = write(tmp_path)
    # As long as the name that it replaces, so that the lengths in an XSpace stay right.
    stored = b'\\"\xff\xc3\\"' if path.suffix == ".json" else b'"\\\xff\xc3"\xed'
    name = '"\ufffd\ufffd"' if path.suffix == ".json" else '"\\\ufffd\ufffd"\ufffd'
    content = path.read_bytes().replace(b"second", stored)
    path.write_bytes(content.replace(b"Stream #1", b"Stream #\xff").replace(b"main", b'm"\xfen'))
    run("convert", "all", path, "-o", tmp_path / "out")
    answers = {file.stem: json.loads(file.read_text()) for file in (tmp_path / "out").iterdir()}
    assert [row["kernel_name"] for row in rows(answers["kernel_stats"])] == ["first", name]
    for trace in answers["trace_viewer"], convert("trace_viewer@", path):
        assert name in [each["name"] for each in slices(trace)]
    assert name in [row["name"] for row in exported_events(path)]
    assert name in [op["op"] for op in explain(path)["ops"]]


@pytest.mark.parametrize("warning_host", ["a", "b"])
def test_dropped_events_come_before_costlier_findings(warning_host, tmp_path):
    warning = "Too many activity events: 1234 were dropped."

    def step(job):
        job.host_code("IteratorGetNext", 20_000)
        job.launch("work", 1000)
        job.wait()

    for host in "ab":
        job = Job().loop(step)
        job.space.warnings.extend([warning] if host == warning_host else [])
        job.save(tmp_path, host)
    first, second = explain(tmp_path)["findings"]
    assert (first["kind"], first["where"]) == ("capture_problem", warning_host)
    assert warning in first["summary"]
    assert (second["kind"], round(second["lost_ms_per_step"])) == ("input_bound", 20)
    assert " 1. capture_problem" in run("explain", tmp_path).stdout
    assert warning in rows(convert("overview_page", tmp_path)[-1])[0]["message"]
