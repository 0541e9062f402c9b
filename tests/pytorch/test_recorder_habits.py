"""What some versions and options of PyTorch's profiler write differently."""

import pytest

from tests.pytorch.traces import exported_events, span, training_step, write_trace
from tests.support.program import convert, rows


def two_steps(era="today"):
    return [event for n in (0, 1) for event in training_step(1000 * n, n, era)]


def allocations(form):
    """One inside `head` in each step, ahead of its second op."""
    events = []
    for n in (0, 1):
        args = {"Bytes": 512, "Total Allocated": 512 * (n + 1), "Addr": n + 1, "Device Type": 0}
        event = span("cpu_instant_event", "[memory]", 1000 * n + 127, 5000, args=args)
        if form == "instant":
            del event["dur"]
            event["ph"] = "i"
        events.append(event)
    return events


def test_memory_events_that_python_exported_as_spans_are_instants(tmp_path):
    usual, by_python = (
        write_trace(tmp_path / form / "worker.json", two_steps() + allocations(form))
        for form in ("instant", "span")
    )
    profile = convert("memory_profile", by_python)
    summary = profile["memoryProfilePerAllocator"]["CPU"]["profileSummary"]
    assert int(summary["peakStats"]["peakBytesInUse"]) == 1024
    assert profile == convert("memory_profile", usual)
    events = exported_events(by_python)
    assert [row["scope"] for row in events if row["name"] == "aten::relu"] == ["head"] * 2
    assert events == exported_events(usual)


@pytest.mark.parametrize("on_kernel", [{}, {"shared memory": 0}])
def test_shared_memory_that_only_the_launch_states(on_kernel, tmp_path):
    shape = {"grid": [8, 1, 1], "block": [128, 1, 1]}
    events = []
    for n, shared_bytes in enumerate([32768, 1024]):
        launch = {"correlation": n, "shared memory": shared_bytes, **shape}
        events.append(span("cuda_runtime", "hipLaunchKernel", 10 * n, 1, args=launch))
        kernel = {"correlation": n, **shape, **on_kernel}
        events.append(span("kernel", "gemm", 10 * n + 2, 5 - n, pid=0, tid=7, args=kernel))
    kernels = rows(convert("kernel_stats", write_trace(tmp_path / "worker.json", events)))
    assert [(k["shmem_bytes"], k["grid_dim"]) for k in kernels] == [
        (32768, "8,1,1"),
        (1024, "8,1,1"),
    ]


def in_container(pid, main_tid):
    """Two steps on GPU 1, with the annotations and names that Kineto adds."""
    events = two_steps()
    for event in events:
        if event["pid"] == 0:
            event["pid"] = event["args"]["device"] = 1
        else:
            event["pid"] = pid
            event["tid"] = main_tid if event["tid"] == 100 else event["tid"]
    events += [
        span("gpu_user_annotation", "head", 1000 * n + 140, 200, pid=1, tid=7) for n in (0, 1)
    ]
    names = [
        ("process_labels", pid, 0, {"labels": "CPU"}),
        ("thread_name", pid, main_tid, {"name": "main"}),
        ("process_labels", 1, 0, {"labels": "GPU 1"}),
        ("thread_name", 1, 7, {"name": "stream 7 "}),
    ]
    return events + [dict(ph="M", name=n, pid=p, tid=t, args=a) for n, p, t, a in names]


@pytest.mark.parametrize("main_tid", [1, 7])
def test_a_process_whose_id_is_a_gpus_number(main_tid, tmp_path):
    usual = write_trace(tmp_path / "usual/worker.json", in_container(100, main_tid))
    clashing = write_trace(tmp_path / "clashing/worker.json", in_container(1, main_tid))
    events = exported_events(clashing)
    assert {(row["device"], row["line"]) for row in events if row["name"] == "head"} == {
        ("/host:CPU", "main"),
        ("/device:CUSTOM:GPU 1 annotations", "stream 7"),
    }
    assert events == exported_events(usual)
