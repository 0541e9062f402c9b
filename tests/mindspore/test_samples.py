"""MindSpore's own results for its sample jobs, byte for byte."""

import csv
import gzip
import json
from collections import Counter

import pytest

from tests.mindspore.jobs import Export
from tests.support.captures import SHARED, needs_shared
from tests.support.program import convert, rows, run

pytestmark = needs_shared
SAMPLES = SHARED / "mindspore"
WIDE_DEEP = SAMPLES / "job3_wide_deep"


def stored(folder):
    return {
        path.name.removesuffix(".gz"): (
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        )
        for path in folder.iterdir()
    }


@pytest.mark.parametrize(
    "case",
    ["job1", "job10_steps", "job3_wide_deep", "aicpu_binary", "aicpu_text", "aicpu_text_old"],
)
def test_every_expected_file(case, tmp_path):
    names = SAMPLES / case / "task_names.json"
    flags = ["--task-names", names] if names.exists() else []
    written = Export(SAMPLES / case / "input", "--dialect=2020", *flags, out=tmp_path).files
    expected = stored(SAMPLES / case / "expected")
    if case == "job1":  # This one file was stored with its line ends changed.
        name = "step_trace_raw_0_detail_time.csv"
        expected[name] = expected[name].replace(b"\n", b"\r\n")
    assert expected
    assert [name for name in expected if written.get(name) != expected[name]] == []


def test_framework_files_in_a_container(tmp_path):
    written = Export(SAMPLES / "job_container/input/JOB2", out=tmp_path).files
    assert written.keys() == {"framework_raw_0.csv", "minddata_pipeline_raw_0.csv"}
    assert written.items() <= stored(SAMPLES / "job1/expected").items()


def test_framework_files_under_data(tmp_path):
    export = Export(SAMPLES / "job4/input", out=tmp_path)
    tasks = [(row["stream_id"], row["task_id"]) for row in export.rows("framework_raw_0.csv")]
    assert tasks == [("0", "1"), ("0", "2"), ("0", "3"), ("0", "4")]
    points = json.loads(export.files["step_trace_point_info.json"])
    assert points == {"fp_start": "Default/Cast-op6", "bp_end": "Default/TransData-op7"}


def test_results_follow_from_the_text_logs(tmp_path):
    expected = stored(SAMPLES / "run2_alexnet")
    inputs = ("output_format", "framework_raw", "output_data", "pipeline_prof", "step_trace")
    (tmp_path / "job").mkdir()
    for name in expected:
        if name.startswith(inputs):
            (tmp_path / "job" / name).write_bytes(expected[name])
    written = Export(tmp_path / "job").files
    assert len(written) == 13
    assert [name for name in written if written[name] != expected[name]] == []


@pytest.mark.parametrize("device_type", ["ascend", "gpu"])
@pytest.mark.parametrize("tool", ["timeline_display", "timeline_summary"])
def test_stored_timelines_are_served_unchanged(tool, device_type):
    folder = SAMPLES / "timeline"
    served = run("convert", tool, folder, f"--param=device_type={device_type}", text=False).stdout
    assert served == (folder / f"{device_type}_{tool}_0.json").read_bytes()


@pytest.mark.parametrize("source", ["input", "expected"])
def test_kernel_times_are_those_of_mindspores_timeline(source):
    counts, times_us = Counter(), Counter()
    for line in (WIDE_DEEP / "expected/output_timeline_data_1.txt").read_text().splitlines()[1:]:
        name, _, _, duration_ms = line.split(",")
        counts[name] += 1
        times_us[name] += float(duration_ms) * 1000
    kernels = rows(convert("kernel_stats", WIDE_DEEP / source))
    assert {row["op_name"]: row["occurrences"] for row in kernels} == counts
    assert {row["op_name"]: row["total_duration_us"] for row in kernels} == pytest.approx(times_us)


@pytest.mark.parametrize("source", ["input", "expected"])
def test_steps_are_those_of_mindspores_table(source):
    with open(WIDE_DEEP / "expected/step_trace_raw_1_detail_time.csv") as file:
        expected = list(csv.DictReader(file))[:-1]
    steps = rows(convert("input_pipeline_analyzer", WIDE_DEEP / source)[1])
    assert [row["stepnum"] for row in steps] == [row["step_num"] for row in expected]
    for ours, theirs in zip(steps, expected, strict=True):
        tail_ms = ours["deviceCollectivesTimeMs"] + ours["otherTimeMs"]
        parts_ms = [ours["infeedTimeMs"], ours["deviceComputeTimeMs"], tail_ms]
        ticks = [int(theirs[part]) for part in ("iteration_interval", "fp_and_bp", "tail")]
        assert parts_ms == pytest.approx([tick / 1e5 for tick in ticks], abs=1e-6)
