"""Made-up traces: other years and vendors, other programs, and files as people save them."""

import gzip
import json

import pytest

from tests.pytorch.traces import exported_events, span, training_step, write_trace
from tests.support.program import convert, rows, run
from tests.support.raw import read_events

EPOCH_US = 1_623_000_000_000_000


def training(era="today", start=EPOCH_US):
    return [event for n in (3, 4) for event in training_step(start + 1000 * n, n, era)]


def stored_events(path):
    run("export", "xspace", path, "-o", path.with_suffix(".pb"))
    return read_events(path.with_suffix(".pb"))


@pytest.mark.parametrize("era", ["2021", "today", "rocm"])
def test_every_era_gives_the_planted_figures(era, tmp_path):
    path = write_trace(tmp_path / "worker.pt.trace.json", training(era))
    kernels = rows(convert("kernel_stats", path))
    assert [
        (k["kernel_name"], k["op_name"], k["occurrences"], k["total_duration_us"]) for k in kernels
    ] == [
        ("gemm_backward", "backward/head/AddmmBackward0/aten::mm", 2, 600),
        ("gemm_forward", "head/aten::addmm", 2, 400),
        ("ncclKernel_AllReduce", "nccl:all_reduce", 2, 100),
        ("relu", "head/aten::relu", 2, 0),
    ]
    assert [k["is_op_tensor_core_eligible"] for k in kernels] == [True, True, False, False]
    assert {(k["grid_dim"], k["registers_per_thread"]) for k in kernels} == {("8,2,1", 96)}

    analysis, steps, environment = convert("overview_page", path)[:3]
    parts = ["stepTimeMs", "infeedTimeMs", "deviceComputeTimeMs", "deviceCollectivesTimeMs"]
    assert [row["stepnum"] for row in rows(steps)] == ["ProfilerStep#3", "ProfilerStep#4"]
    # Input is 100 us of loading, 10 of asking for the copy, its 20, and 5 until the next launch.
    for row in rows(steps):
        assert [row[part] for part in parts] == pytest.approx([1, 0.135, 0.5, 0.05])
    assert rows(analysis)[0]["flopRate"] == pytest.approx(2 * 16 * 8 * 32 / 300_000)
    assert environment["p"]["is_training"] == "true"
    assert ("AMD" if era == "rocm" else "Nvidia") in environment["p"]["device_type"]

    stats = {e.name: e.stats for e in stored_events(path) if e.plane == "/device:GPU:0"}
    assert stats["ncclKernel_AllReduce"]["collective_bytes"] == 16 * 32 * 2
    assert "size:4096" in stats["MemcpyH2D"]["memcpy_details"]


def test_an_op_whose_name_reads_as_another_frameworks_counts_once(tmp_path):
    path = write_trace(tmp_path / "worker.json", training())
    ops = rows(convert("framework_op_stats", path)[1])
    on_host = [row for row in ops if row["host_or_device"] == "Host" and "nccl" in row["type"]]
    assert [(row["occurrences"], row["total_time"]) for row in on_host] == [(2, 40)]
    assert not [row for row in ops if row["operation"] == "nccl"]


def test_the_external_id_finds_an_op_on_another_thread(tmp_path):
    events = training("2021")
    for event in events:
        if event["cat"] == "Runtime":
            event["tid"] = "3940411136"
    kernels = rows(convert("kernel_stats", write_trace(tmp_path / "worker.json", events)))
    assert kernels[1]["op_name"] == "head/aten::addmm"


def test_attention_flops_go_to_the_kernel(tmp_path):
    query, key = [2, 4, 8, 16], [2, 4, 32, 16]
    inputs = {"Input Dims": [query, key, key], "Input type": ["c10::BFloat16"] * 3}
    events = [
        span("cpu_op", "aten::_scaled_dot_product_flash_attention", 0, 10, args=inputs),
        span("cpu_op", "aten::_flash_attention_forward", 1, 8),
        span("cuda_runtime", "cudaLaunchKernel", 2, 1, args={"correlation": 1}),
        span("kernel", "flash_fwd", 5, 10, pid=0, tid=7, args={"correlation": 1}),
    ]
    stored = stored_events(write_trace(tmp_path / "worker.json", events))
    assert {e.name: e.stats["flops"] for e in stored if "flops" in e.stats} == {
        "flash_fwd": 2 * (2 * (2 * 4) * 8 * 32 * 16)
    }


def renumbered(trace, spelling):
    return json.dumps(json.loads(json.dumps(trace), parse_int=spelling)).encode()


SAVED_FORMS = {
    "crlf": lambda trace: json.dumps(trace, indent=2).replace("\n", "\r\n").encode(),
    "bom": lambda trace: json.dumps(trace).encode("utf-8-sig"),
    "compact": lambda trace: json.dumps(trace, separators=(",", ":")).encode(),
    "sorted_keys": lambda trace: json.dumps(trace, sort_keys=True).encode(),
    "blank_lines": lambda trace: f"\n\n{json.dumps(trace, indent=1)}\n".replace(
        "\n", "\n\n"
    ).encode(),
    "gzip": lambda trace: gzip.compress(json.dumps(trace).encode()),
    "array": lambda trace: json.dumps(trace["traceEvents"]).encode(),
    "open_array": lambda trace: json.dumps(trace["traceEvents"])[:-1].encode() + b",\n",
    "reversed": lambda trace: json.dumps(trace["traceEvents"][::-1]).encode(),
    "quoted_numbers": lambda trace: renumbered(trace, str),
    "real_numbers": lambda trace: renumbered(trace, float),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_gives_the_same_result(form, tmp_path):
    plain = write_trace(tmp_path / "plain/worker.json", training(), schemaVersion=1)
    saved = tmp_path / "worker"
    saved.write_bytes(SAVED_FORMS[form](json.loads(plain.read_text())))
    assert exported_events(saved) == exported_events(plain)
    assert convert("kernel_stats", saved) == convert("kernel_stats", plain)


def test_a_long_trace_does_not_depend_on_the_thread_count(tmp_path):
    steps = 2000
    events = [event for n in range(steps) for event in training_step(1000 * n, n, "today")]
    path = write_trace(tmp_path / "worker.json", events)
    exports = [
        run("export", "xspace", path, "-o", "-", "--threads", threads, text=False).stdout
        for threads in (1, 5)
    ]
    assert exports[0] == exports[1]
    assert [row["occurrences"] for row in rows(convert("kernel_stats", path))] == [steps] * 4


def test_any_chrome_trace_is_a_timeline(tmp_path):
    def event(ph, ts, tid=1, **fields):
        return {"ph": ph, "ts": ts, "pid": "browser", "tid": tid, "cat": "kernel", **fields}

    events = [
        event("M", 0, name="process_name", args={"name": "Browser"}),
        event("M", 0, name="thread_name", args={"name": "Main"}),
        event("B", "1736405443863674.401", name="task", args={"id": "x"}),
        event("B", "1736405443863675", name="layout"),
        event("s", "1736405443863675.5", id="0xa"),
        event("E", "1736405443863676"),
        event("E", "1736405443863680.402", args={"ok": True}),
        event("f", "1736405443863677", tid="io", id="0xa"),
        event("X", "1736405443863678", tid="io", name="write", dur=1),
        event("b", "1736405443863675", name="fetch", id2={"local": "0x1"}),
        event("e", "1736405443863690", tid="io", name="fetch", id2={"local": "0x1"}),
        event("C", "1736405443863675", name="heap", args={"used": 5, "free": 1.5}),
        event("O", "1736405443863675", name="snapshot"),
        event("B", "1736405443863685", name="unfinished"),
    ]
    path = write_trace(tmp_path / "page.json", events)
    assert [
        (r["line"], r["name"], r["start_us"], r["duration_us"]) for r in exported_events(path)
    ] == [
        ("Main", "task", "0.0", "6.001"),
        ("Main", "layout", "0.599", "1.0"),
        ("Main", "unfinished", "10.599", "5.0"),
        ("Async kernel", "fetch", "0.599", "15.0"),
        ("io", "write", "3.599", "1.0"),
    ]
    stats = {e.name: e.stats for e in stored_events(path)}
    assert stats["task"] == {"args.id": "x", "ok": "true"}
    assert stats["layout"]["_p"] == stats["write"]["_c"]
    assert (stats["heap used"], stats["heap free"]) == ({"used": 5}, {"free": 1.5})
    notes = run("convert", "trace_viewer", path).stderr
    assert "never end" in notes and "their phase" in notes


def test_a_folder_yields_its_traces_and_no_other_json(tmp_path):
    for rank in (0, 1):
        write_trace(tmp_path / f"rank-{rank}.json", training())
    (tmp_path / "config.json").write_text('{"steps": [{"name": "a"}]}')
    assert {row["host"] for row in exported_events(tmp_path)} == {"rank-0", "rank-1"}


def test_a_trace_that_is_cut_off_loses_only_its_last_kernel(tmp_path):
    path = write_trace(tmp_path / "worker.json", training())
    path.write_bytes(path.read_bytes()[:-50])
    assert [k["occurrences"] for k in rows(convert("kernel_stats", path))] == [2, 2, 1, 2]
    error = run("convert", "kernel_stats", path, "--strict", status=1).stderr
    assert error.count("\n") == 1 and f"{path.name}: cut off" in error


def test_times_that_make_no_sense_are_left_out_and_said(tmp_path):
    odd = [span("cpu_op", "aten::x", ts, dur) for ts, dur in [(0, 1), (1e300, 1), (EPOCH_US, -1)]]
    process = run("convert", "kernel_stats", write_trace(tmp_path / "w.json", training() + odd))
    assert len(rows(json.loads(process.stdout))) == 4
    assert all(note in process.stderr for note in ("weeks from", "no valid ts", "dur is not valid"))
