"""The ordinary tools on a job, on its results, and on the XSpace exported from it."""

import json
from collections import Counter

import pytest

from tests.mindspore import jobs
from tests.mindspore.jobs import CAST, MATMUL, Export
from tests.support.program import convert, rows, run
from tests.support.server import serve


@pytest.fixture(params=["job", "results", "xspace"])
def source(request, tmp_path):
    job = jobs.write(tmp_path / "job", jobs.ascend_files())
    if request.param == "xspace":
        run("export", "xspace", job, "-o", tmp_path / "job.xplane.pb")
        return tmp_path / "job.xplane.pb"
    return job if request.param == "job" else Export(job).folder


def device_ops(source):
    table = rows(convert("framework_op_stats", source)[1])
    return {row["operation"]: (row["type"], row["occurrences"], row["total_time"]) for row in table}


def events_by_line(source):
    events = convert("trace_viewer", source)["traceEvents"]
    lines = {
        (e["pid"], e["tid"]): e["args"]["name"] for e in events if e.get("name") == "thread_name"
    }
    return Counter(
        (lines[e["pid"], e["tid"]], e["name"], e["dur"]) for e in events if e.get("ph") == "X"
    )


def test_kernels_and_ops(source):
    kernels = rows(convert("kernel_stats", source))
    assert [
        (k["op_name"], k["grid_dim"], k["occurrences"], k["total_duration_us"]) for k in kernels
    ] == [
        (MATMUL, "2,1,1", 3, 1500),
        (CAST, "32,1,1", 3, 60),
    ]
    assert device_ops(source) == {MATMUL: ("MatMul", 3, 1500), CAST: ("Cast", 3, 60)}


def test_step_parts_are_the_recorded_ones(source):
    parts = "infeedTimeMs", "deviceComputeTimeMs", "deviceCollectivesTimeMs", "otherTimeMs"
    steps = rows(convert("input_pipeline_analyzer", source)[1])
    assert [[row[part] for part in parts] for row in steps] == [
        pytest.approx([wait_ms, 0.7, 0.1, 0.2]) for wait_ms in (0, 0.2, 0.2)
    ]
    _, analysis, environment, *_ = convert("overview_page", source)
    assert analysis["p"]["steptime_ms_average"] == "1.1"
    assert environment["p"]["device_type"] == "Ascend"


def test_trace(source):
    assert events_by_line(source) == {
        ("Stream #7", "Cast-op1", 20): 3,
        ("Stream #9", "MatMul-op2", 500): 3,
        ("Collectives, stream #11", "AllReduce", 200): 3,
        ("Steps", "1", 1000): 1,
        ("Steps", "2", 1200): 1,
        ("Steps", "3", 1200): 1,
    }


def test_aicpu_has_a_line_and_is_no_kernel(tmp_path):
    log = {"DATA_PREPROCESS.AICPU.0.slice_0": jobs.aicpu(1, 2, 9000, 9100, 1, 2)}
    jobs.write(tmp_path, jobs.ascend_files() | log)
    assert events_by_line(tmp_path)["AI CPU", "1_2", 100] == 1
    assert device_ops(tmp_path).keys() == {CAST, MATMUL}


def test_a_log_that_stops_early_is_said(tmp_path):
    jobs.write(
        tmp_path, jobs.ascend_files() | {jobs.HWTS.format(0): jobs.execution(4, 7, 10**6, 9)}
    )
    assert "only 1 of its 3 steps" in run("convert", "kernel_stats", tmp_path).stderr


def test_devices_are_hosts(tmp_path):
    jobs.write(tmp_path, jobs.ascend_files(0) | jobs.ascend_files(1, scale=2))

    def matmul_us(*flags):
        return rows(convert("kernel_stats", tmp_path, *flags))[0]["total_duration_us"]

    assert (matmul_us(), matmul_us("--device=1"), matmul_us("--host=device_0")) == (
        4500,
        3000,
        1500,
    )


def test_gpu_kernels_and_ops(tmp_path):
    jobs.write(tmp_path, jobs.GPU_FILES)
    [kernel] = rows(convert("kernel_stats", tmp_path))
    assert [kernel[key] for key in ("op_name", "grid_dim", "block_dim", "total_duration_us")] == [
        "Default/net/Conv2D-op1",
        "8,2,1",
        "64,1,1",
        42,
    ]
    assert device_ops(tmp_path) == {
        "Default/net/Conv2D-op1": ("Conv2D", 2, 62),
        "Default/net/ReLU-op2": ("ReLU", 1, 4.25),
    }


def test_a_display_alone_is_a_timeline(tmp_path):
    name = "ascend_timeline_display_0.json"
    display = Export(jobs.write(tmp_path / "job", jobs.ascend_files())).files[name]
    folder = jobs.write(tmp_path / "alone", {name: display})
    for source in folder, folder / name:
        assert sum(events_by_line(source).values()) == 9
        assert run("convert", "timeline_display", source, text=False).stdout == display


def test_the_pipeline_table_is_mindspores(tmp_path):
    job = jobs.write(tmp_path / "job", jobs.ascend_files())
    assert [row["output_queue_usage_rate"] for row in rows(convert("minddata_pipeline", job))] == [
        None,
        0.375,
    ]
    table = run("convert", "minddata_pipeline", job, "--format=csv", text=False).stdout
    assert table == Export(job).files["minddata_pipeline_raw_0.csv"]


def test_the_server_sees_a_jobs_files_change(tmp_path):
    job = jobs.write(tmp_path / "job", jobs.ascend_files())
    with serve(tmp_path) as server:
        [name] = server.json("runs")

        def matmul_us():
            table = server.json("data", run=name, tag="kernel_stats", host="device_0")
            return rows(table)[0]["total_duration_us"]

        assert matmul_us() == 1500
        with open(job / jobs.HWTS.format(0), "ab") as log:
            log.write(jobs.execution(30000, 9, 2_000_000, 100))
        assert matmul_us() == 1501
        jobs.write(job, {jobs.HWTS.format(0)[:-1] + "1": jobs.execution(30000, 9, 3_000_000, 100)})
        assert matmul_us() == 1502


@pytest.mark.parametrize("logs_every_step", [True, False])
def test_explain_takes_the_recorded_parts(logs_every_step, tmp_path):
    short_log = {} if logs_every_step else {jobs.HWTS.format(0): jobs.execution(4, 7, 10**6, 9)}
    jobs.write(tmp_path, jobs.ascend_files() | short_log)
    findings = json.loads(run("explain", tmp_path, "--format=json").stdout)["findings"]
    lost_ms = {finding["kind"]: finding["lost_ms_per_step"] for finding in findings}
    assert lost_ms["input_bound"] == pytest.approx(0.4 / 3, rel=1e-2)
    assert lost_ms["exposed_communication"] == pytest.approx(0.1, rel=1e-2)
    assert ("Costliest ops" in run("explain", tmp_path).stdout) == logs_every_step
