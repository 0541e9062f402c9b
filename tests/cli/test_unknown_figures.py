"""What a capture does not say is null or "unknown", and never 0 or an all-clear."""

import csv
import io

import pytest
import xplainer

from tests.mindspore import jobs
from tests.pytorch.traces import span, write_trace
from tests.support.formulas import CSV_CELLS
from tests.support.program import convert, rows, run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace

SHAPE = "registers_per_thread", "shmem_bytes", "block_dim", "grid_dim", "occupancy_pct"


def gpu_capture(folder, name, details):
    space = new_xspace()
    PlaneBuilder(space, "/device:GPU:0").add("Stream #1", name, 0, 5, kernel_details=details)
    return write_xspace(space, folder / "host.xplane.pb")


def shapes(path, tool="kernel_stats"):
    answer = convert(tool, path)
    table = answer[0] if isinstance(answer, list) else answer
    return [tuple(row[column] for column in SHAPE) for row in rows(table)]


@pytest.mark.parametrize(
    ("details", "shape"),
    [
        (
            "regs:32 static_shared:0 grid:8,1,1 block:1,1,1 occ_pct:50",
            (32, 0, "1,1,1", "8,1,1", 50),
        ),
        ("regs:32 shm:64 grid:8,1,1 block:2,1,1", (32, 64, "2,1,1", "8,1,1", None)),
        ("group_mem:0 grid:8,1,1 block:2,1,1 occ_pct:0", (None, 0, "2,1,1", "8,1,1", None)),
        ("regs:32", (32, None, None, None, None)),
    ],
)
def test_a_kernels_launch_shape(details, shape, tmp_path):
    path = gpu_capture(tmp_path, "gemm", details)
    run("summarize", path, "-o", tmp_path / "a.summary.pb")
    assert shapes(path) == shapes(path, "kernel_stats^") == [shape]
    assert shapes(tmp_path / "a.summary.pb") == [shape]


def test_that_of_other_formats(tmp_path):
    kernel = span("kernel", "gemm", 0, 5, pid=0, tid=7, args={"device": 0, "stream": 7})
    assert shapes(write_trace(tmp_path / "trace.json", [kernel])) == [(None,) * 5]
    assert shapes(jobs.write(tmp_path / "job", jobs.ascend_files())) == [
        (None, None, None, "2,1,1", None),
        (None, None, None, "32,1,1", None),
    ]


@pytest.mark.parametrize(
    ("stats", "shown"), [({}, "unknown"), ({"hbm_utilization_percent": 12.5}, "12.5%")]
)
def test_utilization(stats, shown, tmp_path):
    space = new_xspace()
    PlaneBuilder(space, "/host:CPU", **stats).add("main", "dense/MatMul:MatMul", 0, 5)
    figures = convert("overview_page", write_xspace(space, tmp_path / "host.xplane.pb"))[0]["p"]
    assert figures["hbm_utilization_percent"] == shown
    assert figures["mxu_utilization_percent"] == figures["device_idle_time_percent"] == "unknown"


@pytest.mark.parametrize("planes", [["/host:CPU"], ["/host:CPU", "/device:GPU:0"]])
def test_a_capture_without_events(planes, tmp_path):
    space = new_xspace()
    for number, name in enumerate(planes):
        PlaneBuilder(space, name, number)
    path = write_xspace(space, tmp_path / "idle.xplane.pb")
    analysis, steps = (table["p"] for table in convert("overview_page", path)[:2])
    assert {value for key, value in analysis.items() if key.endswith("percent")} == {"unknown"}
    for figures in steps, convert("input_pipeline_analyzer^", path)[0]["p"]:
        about_steps = [key for key in figures if "_ms_" in key or key.endswith("bottleneck")]
        assert {figures[key] for key in about_steps} == {"unknown"}
        assert figures["summary_nextstep"].startswith("Record whole steps")
    assert convert("framework_op_stats", path)[0]["p"]["task_type"] == "Unknown"
    assert convert("explain", path)["parts"] == []


def test_every_csv_guards_the_same_texts(tmp_path):
    space = new_xspace()
    gpu = PlaneBuilder(space, "/device:GPU:0")
    for number, name in enumerate(CSV_CELLS):
        gpu.add("Stream #1", name, 10 * number, 5, kernel_details="regs:8")
    path = write_xspace(space, tmp_path / "host.xplane.pb")
    commands = [
        ("convert", "kernel_stats", path, "--format=csv"),
        ("export", "events", path, "-o", "-"),
        ("query", "SELECT name FROM events", path, "--format=csv"),
    ]
    texts = [run(*command, text=False).stdout.decode() for command in commands]
    texts.append(xplainer.json_to_csv_string(convert("kernel_stats", path)))
    for text in texts:
        cells = {cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row}
        for name, expected in CSV_CELLS.items():
            assert cells & {name, f"'{name}"} == {expected}
