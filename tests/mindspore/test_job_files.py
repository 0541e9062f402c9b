"""Finding a job's files, and what is said when they are missing or damaged."""

import gzip
import random

import pyarrow
import pytest

from tests.mindspore import jobs
from tests.mindspore.jobs import Export, ascend_files, stage, step
from tests.support.program import run

TASKS, OPS, STEPS, HWTS, PIPELINE = (
    name.format(0) for name in (jobs.TASKS, jobs.OPS, jobs.STEPS, jobs.HWTS, jobs.PIPELINE)
)


def without(files, *names):
    return {name: content for name, content in files.items() if name not in names}


def sliced(name, content):
    if not name.endswith("slice_0"):
        return {name: content}
    size = len(content) // 12 + 1
    return {f"{name[:-1]}{k}": content[k * size : (k + 1) * size] for k in range(12)}


def in_container(name, content):
    if not name.startswith("Framework"):
        return {name: content}
    path = "../container/0/data/" + name
    return {
        path.replace(".slice", ".changed.slice"): content,
        path.replace(".slice", ".X.slice"): "?",
    }


def from_windows(name, content):
    if isinstance(content, bytes):
        return {name: content}
    return {name: "\ufeff" + content.replace("\n", " \r\n\r\n")}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


LAYOUTS = {
    "sliced": sliced,
    "container": in_container,
    "windows": from_windows,
    "data": lambda name, content: {"data/" + name: content},
    "shadowed": lambda name, content: {name: content, "data/" + name: "?"},
    "markers": lambda name, content: {name: content, name + ".done": "?", name + ".zip": "?"},
    "gzipped": lambda name, content: {name + ".gz": gzip.compress(as_bytes(content))},
    "zstd": lambda name, content: {
        name + ".zst": pyarrow.compress(as_bytes(content), "zstd", True)
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_results(layout, tmp_path):
    files = ascend_files() | jobs.GPU_FILES if layout == "windows" else ascend_files()
    for name, content in files.items():
        jobs.write(tmp_path / "changed", LAYOUTS[layout](name, content))
    plain = Export(jobs.write(tmp_path / "plain", files))
    assert len(plain.files) >= 11
    assert Export(tmp_path / "changed").files == plain.files


@pytest.mark.parametrize("dialect", ["1.0", "2020"])
def test_results_give_themselves_again(dialect, tmp_path):
    files = ascend_files() | {"DATA_PREPROCESS.AICPU.0.slice_0": jobs.aicpu(7, 4, 9000, 9100, 1, 2)}
    first = Export(jobs.write(tmp_path / "job", files), "--dialect", dialect)
    assert Export(first.folder, "--dialect", dialect).files == first.files


def test_several_devices(tmp_path):
    job = jobs.write(tmp_path / "job", ascend_files(1) | ascend_files(10, scale=2))
    both = Export(job)
    assert both.lines("aicore_intermediate_1_detail.csv")[2] == f"{jobs.MATMUL},0.5"
    assert both.lines("aicore_intermediate_10_detail.csv")[2] == f"{jobs.MATMUL},1.0"
    one = Export(job, "--device", 10, out=tmp_path / "one").files
    assert one == {
        name: text for name, text in both.files.items() if "_1." not in name and "_1_" not in name
    }
    missing = Export(job, "--device", 2, status=1, out=tmp_path / "none")
    assert "no file is device 2's; there are files of device 1, 10" in missing.said


def test_the_data_folder_is_no_session_of_its_own(tmp_path):
    files = ascend_files()
    jobs.write(tmp_path / "job", without(files, STEPS) | {"data/" + STEPS: files[STEPS]})
    assert run("tools", tmp_path).stderr == f"xplainer: using session {tmp_path.name}/job\n"


def test_a_trace_with_a_similar_name_is_no_job(tmp_path):
    trace = '[{"ph": "X", "name": "op", "pid": 1, "tid": 1, "ts": 0, "dur": 1}]'
    jobs.write(tmp_path, {"training_trace.json": trace})
    assert '"op"' in run("convert", "trace_viewer", tmp_path).stdout


@pytest.mark.parametrize(
    ("removed", "added", "cause"),
    [
        ([TASKS], {jobs.TASKS.format(1): ""}, "device mismatch"),
        ([OPS], {"Framework.graph_desc_info.0.slice_0": ""}, "vm and ge"),
        ([], {TASKS: "a 1 2 3\nb 1 two 3\n"}, "line 2: expected a whole number, not 'two'"),
    ],
)
def test_framework_errors_stop_the_export(removed, added, cause, tmp_path):
    job = jobs.write(tmp_path / "job", without(ascend_files(), *removed) | added)
    result = Export(job, status=1)
    assert cause in result.said and str(job / next(iter(added))) in result.said
    assert result.files == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("[1 2]", "malformed JSON"),
        ("[" * 100_000, "deeper than 100 levels"),
        ('{"op_info": []}', "sampling_interval is missing"),
        ('{"sampling_interval": 1}', "op_info is missing"),
        (jobs.pipeline(stage(1)), "no op 0"),
        (jobs.pipeline(stage(0, size=[1], length=0)), "length 0"),
        (jobs.pipeline(stage(0, [1]), stage(1, [1])), "cycle"),
        (jobs.pipeline(stage(0, [1], size=[1]), stage(1, [0], size=[1])), "cycle"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_pipeline_stops_only_its_own_tool(content, cause, tmp_path):
    job = jobs.write(tmp_path / "job", ascend_files() | {PIPELINE: content})
    result = Export(job)
    assert (
        "minddata_pipeline_raw_0.csv" not in result.files and "framework_raw_0.csv" in result.files
    )
    for said in result.said, run("convert", "minddata_pipeline", job, status=1).stderr:
        assert f"{PIPELINE}: " in said and cause in said


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({STEPS: step(1, 2, 3) + step(4, 5, 6, job=1001)}, "job mismatch"),
        ({STEPS[:-1] + "a": step(1, 2, 3), STEPS[:-1] + "b": step(4, 5, 6)}, "no order"),
        ({}, "no step trace"),
    ],
)
def test_a_bad_step_trace_is_a_warning(files, cause, tmp_path):
    result = Export(jobs.write(tmp_path / "job", without(ascend_files(), STEPS) | files))
    assert cause in result.said
    assert "step_trace_raw_0_detail_time.csv" not in result.files
    assert "ascend_timeline_display_0.json" in result.files


@pytest.mark.parametrize(
    ("tool", "removed", "cause"),
    [
        ("minddata_pipeline", [PIPELINE], "no pipeline file"),
        ("timeline_display", [HWTS], "no HWTS log"),
        ("kernel_stats", [HWTS], "no HWTS log"),
        ("framework_op_stats", [TASKS, OPS], "no framework file"),
    ],
)
def test_a_missing_file_stops_the_tool_that_needs_it(tool, removed, cause, tmp_path):
    job = jobs.write(tmp_path / "job", without(ascend_files(), *removed))
    said = run("convert", tool, job, status=1).stderr
    assert f"{job}: file not found" in said and cause in said
    assert tool not in run("tools", job).stdout
    assert cause in run("convert", "all", job, "-o", tmp_path / "all").stderr


def test_empty_files(tmp_path):
    names = TASKS, HWTS, STEPS, "DATA_PREPROCESS.AICPU.0.slice_0"
    result = Export(jobs.write(tmp_path / "job", dict.fromkeys(names, "")))
    assert {name: len(result.lines(name)) for name in result.files} == {
        "framework_raw_0.csv": 1,
        "output_format_data_hwts_0.txt": 3,
        "output_op_compute_time_0.txt": 3,
        "output_timeline_data_0.txt": 1,
        "aicore_intermediate_0_detail.csv": 1,
        "aicore_intermediate_0_type.csv": 1,
    }


@pytest.mark.parametrize("content", ["", "[{"])
def test_a_bad_stored_timeline(content, tmp_path):
    jobs.write(tmp_path, ascend_files() | {"ascend_timeline_display_0.json": content})
    said = run("convert", "timeline_display", tmp_path, status=1).stderr
    assert f"{tmp_path}/ascend_timeline_display_0.json: " in said


def test_wrong_requests(tmp_path):
    job = jobs.write(tmp_path / "job", ascend_files())
    said = run("convert", "timeline_summary", job, "--param=device_type=cpu", status=2).stderr
    assert "device_type must be" in said
    assert "absent" in Export(tmp_path / "absent", status=1).said
    results = Export(job)
    assert "would replace this input" in Export(results.folder, out=results.folder, status=2).said


@pytest.mark.parametrize("seed", range(12))
def test_damaged_jobs_neither_crash_nor_hang(seed, tmp_path):
    rng = random.Random(seed)
    files = ascend_files() | {
        "DATA_PREPROCESS.AICPU.0.slice_0": jobs.aicpu(7, 4, 9000, 9100, 1, 2) * 4
    }
    for name, content in files.items():
        if isinstance(content, bytes):
            damaged = bytearray(content)
            for _ in range(12):
                damaged[rng.randrange(2, len(damaged))] = rng.choice([0, 1, 63, 255])
            files[name] = bytes(damaged)
    job = jobs.write(tmp_path / "job", files)
    assert "framework_raw_0.csv" in Export(job).files
    run("convert", "all", job, "-o", tmp_path / "all")
