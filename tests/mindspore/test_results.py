"""What the raw parsers make of inputs built here. Expected values are worked out from the input."""

import json
import random
from decimal import ROUND_HALF_EVEN, Decimal

import pytest

from tests.mindspore import jobs
from tests.mindspore.jobs import BP, CAST, END, FP, MATMUL, Export, execution, marks, stage, step
from tests.support.program import convert, rows

STEP_TABLE = "step_trace_raw_0_detail_time.csv"


@pytest.fixture
def export(tmp_path):
    def of(files, *flags, **options):
        named = {name.format(0): content for name, content in files.items()}
        return Export(jobs.write(tmp_path / "job", named), *flags, **options)

    return of


def test_pipeline_skips_ops_without_a_queue(export):
    stages = [stage(0, [1, 2, 99]), stage(1, [3, 4]), stage(2, size=[]), stage(3, size=[1, 2])]
    stages += [stage(4, [5]), stage(5, size=[4]), stage(6, size=[1])]
    assert export({jobs.PIPELINE: jobs.pipeline(*stages)}).lines("minddata_pipeline_raw_0.csv")[
        1:
    ] == [
        '0,Op0,2,,,,,10,,"[2, 3, 5]"',
        "2,Op2,2,[],,4,,10,0,",
        '3,Op3,2,"[1, 2]",1.5,4,0.375,10,0,',
        "5,Op5,2,[4],4.0,4,1.0,10,0,",
    ]


def test_framework_rows_join_descriptions_and_tasks(export):
    tasks = f"{CAST} 1 5 2\nlonely 4 6 2\nmodel {CAST} 8 7 3\n"
    ops = jobs.described(CAST, "Cast") + jobs.described("a/\u5c42", "Idle", 99)
    table = export({jobs.TASKS: tasks, jobs.OPS: ops}).rows("framework_raw_0.csv")
    assert [list(row.values())[:7] for row in table] == [
        ["7", "3", "8", CAST, "Cast-op1", "Cast", "Default"],
        ["", "", "", "a/\u5c42", "a/\u5c42", "Idle", ""],
        ["6", "2", "4", "lonely", "", "", ""],
    ]
    tensor = {"format": "DefaultFormat", "data_type": "UNKNOWN", "shape": "8,4"}
    assert [row["op_info"] for row in table[1:]] == [json.dumps({"input_0": tensor}), ""]


@pytest.mark.parametrize(
    ("backend", "codes", "names"),
    [
        ("", (1, 29), ("DT_FLOAT16", "FORMAT_FRACTAL_NZ")),
        ("", (26, 39), ("DT_UNDEFINED", "FORMAT_ALL")),
        ("", (5, 40), ("UNKNOWN", "UNKNOWN")),
        ("vm.", (27, "FracZ"), ("NUMBER_TYPE_BOOL", "FracZ")),
        ("vm_", (44, "NCHW"), ("NUMBER_TYPE_FLOAT32", "NCHW")),
    ],
)
def test_codes_depend_on_the_backend(export, backend, codes, names):
    fused = "Default/a/Conv-op1Default/b/Relu-op2"
    files = {f"Framework.{backend}graph_desc_info.0.slice_0": jobs.described(fused, "F", *codes)}
    [row] = export(files).rows("framework_raw_0.csv")
    tensor = json.loads(row["op_info"])["input_0"]
    assert (tensor["data_type"], tensor["format"]) == names
    assert row["op_name"] == ("Relu-op2" if backend else "Conv-op1+Relu-op2")


def test_steps_number_start_and_average(export):
    trace = step(10, 20, 30) + marks((1000, 0), (FP, 35), (END, 40)) + step(45, 50, 61)
    trace += marks((1000, 0), (FP, 62)) + step(70, 77, 80) + marks((1000, 0), (FP, 90), (BP, 95))
    result = export({jobs.STEPS: trace})
    assert result.lines(STEP_TABLE)[1:] == [
        "1,10,30,20,10,20,0,10,10",
        "3,40,61,21,45,50,5,5,11",
        "4,70,80,10,70,77,0,7,3",
        "-,55,70,16,58,64,2,6,7",
    ]
    assert "left out 2 step(s)" in result.said and "the last step has no end" in result.said


def test_the_step_that_fills_the_queue_is_dropped(export):
    tasks = "Default/InitDataSetQueue-op0 1 1 1\n"
    result = export({jobs.STEPS: step(1, 2, 3) + step(5, 7, 9), jobs.TASKS: tasks})
    assert result.lines(STEP_TABLE)[1:] == ["1,3,9,6,5,7,2,2,2", "0,0,0,0,0,0,0,0,0"]


@pytest.mark.parametrize(
    ("dialect", "columns"),
    [
        (
            "2020",
            {"stream_8_parallel_0": "2", "stream_8_parallel_1": "1", "stream_5_parallel_0": "4"},
        ),
        ("1.0", {"stream_8_0_AllReduce": "2", "stream_5_0_parallel": "4"}),
    ],
)
def test_collective_columns(export, dialect, columns):
    pairs = [(3, 11, 8), (7, 12, 5), (4, 13, 8), (5, 14, 8), (5, 15, 8), (8, 16, 5), (9, 17, 6)]
    files = {jobs.STEPS: step(10, 20, 30, *pairs) + step(40, 50, 60)}
    first, second, _ = export(
        files | {jobs.POINTS: "3 Default/AllReduce-op7\n"}, "--dialect", dialect
    ).rows(STEP_TABLE)
    ends = ["_start_point", "_end_point"]
    suffixes = [*ends, ""] if dialect == "2020" else ["", *ends]
    assert list(first)[9:] == [base + suffix for base in columns for suffix in suffixes]
    assert {base: first[base] for base in columns} == columns
    assert set(list(second.values())[9:]) == {"0"}


def test_hwts_text_has_every_known_type(export):
    records = [
        (0x32, 7, 100, 3, 5, 6),
        (0x04, 25000, 1, 3, 0, 0, 200),
        (0x0C, 7, 1, 3),
        (5, 1, 1, 1),
    ]
    result = export({jobs.HWTS: b"".join(jobs.hwts(*record) for record in records) + b"cut"})
    assert result.lines("output_format_data_hwts_0.txt")[2:] == [
        "Start of block 3    5        6         3_7      100             3",
        "Block PMU      0    0        0         25000    200             3",
        "Block PMU      0    0        0         3_7      None            3",
        "",
    ]
    assert "partial record of 3 bytes" in result.said


def test_an_op_of_two_tasks_is_averaged_over_its_first(export):
    log = execution(1, 2, 1000, 100) + execution(2, 3, 2000, 300) + jobs.hwts(0, 3, 2500, 2)
    log += jobs.hwts(0, 1, 3000, 2) + execution(9, 9, 3010, 5) + jobs.hwts(1, 1, 3100, 2)
    tasks = f"{CAST} 1 1 2\n{CAST} 1 2 3\n{MATMUL} 1 3 2\n"
    result = export({jobs.HWTS: log, jobs.TASKS: tasks}, "--dialect=2020")
    assert result.lines("output_op_compute_time_0.txt")[3:] == [
        f"{CAST} 0.0025  2",
        "total op  0.0025 0",
    ]
    assert result.files["min_cycle_counter_0.txt"] == b"1000.0"
    assert "left out 1 of 4 started" in result.said


def test_tasks_are_paired_by_stream(export, tmp_path):
    log = b"".join(
        jobs.hwts(0, 1, t, 2)
        + jobs.hwts(0, 1, t + 100, 3)
        + jobs.hwts(1, 1, t + 400, 3)
        + jobs.hwts(1, 1, t + 1000, 2)
        for t in (100_000, 200_000)
    )
    result = export({jobs.HWTS: log, jobs.TASKS: f"{CAST} 1 1 2\n{MATMUL} 1 1 3\n"})
    assert result.lines("output_op_compute_time_0.txt")[3:5] == [
        f"{CAST} 0.01  2",
        f"{MATMUL} 0.003  3",
    ]
    assert len(result.lines("output_timeline_data_0.txt")) == 1 + 4
    assert "left out" not in result.said
    for source in tmp_path / "job", result.folder:
        kernels = rows(convert("kernel_stats", source))
        assert [(k["occurrences"], k["total_duration_us"]) for k in kernels] == [(2, 20), (2, 6)]


@pytest.mark.parametrize("seed", range(4))
def test_type_totals_are_exact_decimal_sums(export, seed):
    rng = random.Random(seed)
    ops = [(f"Default/T{i % 5}-op{i}", f"T{i % 5}") for i in range(20)]
    ticks = [[rng.randrange(10 ** rng.randrange(1, 3 + 2 * seed)) for _ in range(7)] for _ in ops]
    log = [execution(i, 1, 10**12 + i, tick) for i, runs in enumerate(ticks) for tick in runs]
    result = export(
        {
            jobs.TASKS: "".join(f"{name} 1 {i} 1\n" for i, (name, _) in enumerate(ops)),
            jobs.OPS: "".join(jobs.described(*op) for op in ops),
            jobs.HWTS: b"".join(log),
        }
    )
    averages = [row["execution_time"] for row in result.rows("aicore_intermediate_0_detail.csv")]
    assert list(map(float, averages)) == pytest.approx([sum(runs) / 7e5 for runs in ticks])
    total = Decimal(result.lines("output_op_compute_time_0.txt")[-1].split()[2])
    sums = [sum(map(Decimal, averages[i::5])) for i in range(5)]
    assert result.lines("aicore_intermediate_0_type.csv")[1:] == [
        f"T{i},{time:f},4,{(100 * time / total).quantize(Decimal('0.01'), ROUND_HALF_EVEN)}"
        for i, time in enumerate(sums)
    ]


def test_binary_aicpu_takes_names_from_the_option(export, tmp_path):
    (tmp_path / "names.json").write_text('{"3_1": "Default/GetNext-op1"}')
    log = jobs.aicpu(3, 1, 500, 750, 20, 300) + jobs.aicpu(3, 25000, 1, 2, 3, 4)
    log += jobs.aicpu(3, 2, 900, 910, 1, 12)
    result = export(
        {"DATA_PREPROCESS.AICPU.0.slice_0": log}, "--task-names", tmp_path / "names.json"
    )
    assert result.lines("output_data_preprocess_aicpu_0.txt")[1:] == [
        "1 GetNext-op1 0.3 0.02 0.25 500.5 750.0",
        "2 3_2 0.012 0.001 0.01 900.5 910.0",
        "AI CPU Total Time(ms): 0.312000",
    ]


@pytest.mark.parametrize(
    ("start", "end", "times"),
    [("1000 100050", "1500 150000", "0.5,1000.5,1500.0"), ("1000", "1500", "1000,1500")],
)
def test_text_aicpu(export, start, end, times):
    thread = "Thread[ 1] task end, dispatchTime=10 us, totalTime=700 us."
    messages = [thread, f"[1] Node:Init, Run start:{start}, Run end:{end}", thread, "Node:x, a:1"]
    messages += [thread, f"Node:Default/Drop-op3, s:{start}, a:1, b:2, c:3,e:{end}", thread]
    result = export({"DATA_PREPROCESS.dev.AICPU.0.slice_0": "\0".join(messages)})
    assert result.lines("aicpu_intermediate_0.csv")[1:] == [
        f"1,Init,0.7,0.01,{times}",
        f"2,Drop,0.7,0.01,{times}",
    ]
    assert "skipped 1 record(s)" in result.said


def test_ascend_timeline(tmp_path):
    name = "Default/\u5c42\U0001f600/Cast-op1"
    files = jobs.ascend_files()
    for key in jobs.TASKS.format(0), jobs.OPS.format(0):
        files[key] = files[key].replace(CAST, name)
    result = Export(jobs.write(tmp_path / "job", files))
    text = result.files["ascend_timeline_display_0.json"].decode()
    events = json.loads(text)
    assert text == "[" + ",".join(map(json.dumps, events)) + "]"
    assert events == convert("timeline_display", tmp_path / "job")
    assert events[0]["args"]["fullname"] == name
    assert [
        (e["name"], e["pid"], e["tid"], round(e["ts"]), round(e["dur"])) for e in events[:4]
    ] == [
        ("Cast-op1", 0, "7", 0, 20),
        ("MatMul-op2", 0, "9", 50, 500),
        ("stream_11_0_AllReduce", 10000, "11", 600, 200),
        ("Cast-op1", 0, "7", 1200, 20),
    ]
    summary = {"total_time": 1560.0, "num_of_streams": 2, "num_of_ops": 4, "op_exe_times": 6}
    assert convert("timeline_summary", tmp_path / "job") == summary
    assert convert("timeline_summary", tmp_path / "job", dialect=2020)["num_of_ops"] == 2


def test_gpu_timeline(tmp_path):
    job = jobs.write(tmp_path, jobs.GPU_FILES)
    events = convert("timeline_display", job, device_type="gpu")
    assert [(e["tid"], e["ts"] - 1.6e15, e["dur"]) for e in events] == [
        ("18", 0, 1.0),
        ("Ops", pytest.approx(1, abs=0.3), 30.5),
        ("17", pytest.approx(3, abs=0.3), 20.5),
        ("Ops", pytest.approx(40, abs=0.3), 4.25),
        ("Ops", pytest.approx(101, abs=0.3), 31.5),
        ("17", pytest.approx(103, abs=0.3), 21.5),
    ]
    assert events[2]["args"] == {
        "type": "cuLaunchKernel",
        "op_full_name": "Default/net/Conv2D-op1",
        "block_dim": "64,1,1",
        "grid_dim": "8,2,1",
    }
    assert convert("timeline_summary", job) == pytest.approx(
        {"total_time": 0.06625, "num_of_streams": 1, "num_of_ops": 2, "op_exe_times": 3}
    )
    assert convert("timeline_display", job, device_type="ascend") == []
    assert convert("timeline_summary", job, device_type="ascend") == {}
