"""Several ranks' recordings in one file, against the same recordings in a file each."""

import json
import os
import threading

import pytest

from tests.pytorch.traces import exported_events, span, training_step, write_trace
from tests.support.captures import SHARED, needs_shared
from tests.support.program import convert, rows, run
from tests.support.server import serve

RANKS = (0, 1, 2)


def recording(rank, gpu=None):
    """The ranks share ids and marks, and differ in their layer and its kernel's length."""
    events = [event for n in (3, 4) for event in training_step(1000 * n, n, "today")]
    for event in events:
        event["name"] = event["name"].replace("head", f"layer{rank}")
        if event["name"] == "gemm_forward":
            event["dur"] -= 10 * rank
        if event["pid"] == 0:
            event["pid"] = event["args"]["device"] = rank if gpu is None else gpu
        else:
            event["pid"] = 4100 + rank
    return events


def concatenated(gpu=None):
    return [event for rank in RANKS for event in recording(rank, gpu)]


def by_time(events):
    return sorted(events, key=lambda event: event["ts"])


def with_prefixed_pids():
    return by_time(
        {**event, "pid": f"[TP0{rank}] {event['pid']}"}
        for rank in RANKS
        for event in recording(rank, gpu=0)
    )


def with_named_processes():
    names = [
        dict(ph="M", name="process_name", pid=pid, args={"name": f"RANK {rank} - {side}"})
        for rank in RANKS
        for pid, side in [(4100 + rank, "CPU"), (2 - rank, "GPU")]
    ]
    return by_time(event for rank in RANKS for event in recording(rank, 2 - rank)) + names


def with_own_ids():
    events = []
    for rank in RANKS:
        for event in recording(rank, gpu=2 - rank):
            if "correlation" in event["args"]:
                event["args"]["correlation"] += 10_000 * rank
            events.append(event)
    return sorted(events, key=lambda event: event["pid"])


BY_PID = ["pid4100", "pid4101", "pid4102"]
# The events, the hosts' names, each rank's GPU, and whether its owner has to be guessed.
MERGES = {
    "concatenated": (concatenated, BY_PID, RANKS, False),
    "each_sees_gpu_0": (lambda: concatenated(gpu=0), BY_PID, (0, 0, 0), False),
    "prefixed_pids": (with_prefixed_pids, ["TP00", "TP01", "TP02"], (0, 0, 0), False),
    "named_processes": (with_named_processes, ["rank0", "rank1", "rank2"], (2, 1, 0), False),
    "own_ids": (with_own_ids, BY_PID, (2, 1, 0), False),
    "sorted_by_time": (lambda: by_time(concatenated()), BY_PID, RANKS, True),
}


def explain(*arguments):
    return json.loads(run("explain", *arguments, "--format", "json").stdout)


def host_names(*arguments):
    return [host["name"] for host in explain(*arguments)["hosts"]]


@pytest.fixture
def merged(tmp_path):
    return write_trace(tmp_path / "run/all.json", concatenated())


@pytest.mark.parametrize("merge", MERGES)
def test_a_merged_file_reads_as_its_ranks_files_do(merge, tmp_path):
    events, names, gpus, is_guessed = MERGES[merge]
    merged = write_trace(tmp_path / "all.json", events())
    for rank, name, gpu in zip(RANKS, names, gpus, strict=True):
        write_trace(tmp_path / f"apart/all.{name}.json", recording(rank, gpu))
    apart = tmp_path / "apart"
    assert exported_events(merged) == exported_events(apart)
    kernels = run("convert", "kernel_stats", merged)
    forward = [k for k in rows(json.loads(kernels.stdout)) if k["kernel_name"] == "gemm_forward"]
    assert [(k["op_name"], k["total_duration_us"]) for k in forward] == [
        (f"layer{rank}/aten::addmm", 2 * (200 - 10 * rank)) for rank in RANKS
    ]
    assert ("ties to no one host" in kernels.stderr) == is_guessed
    assert explain(merged)["hosts"] == explain(apart)["hosts"]


def test_cpu_ranks_without_marks_are_hosts_too(tmp_path):
    events = [span("cpu_op", "aten::mm", 0, 10 + pid, pid=pid, tid=pid) for pid in (5, 6)]
    rows_ = exported_events(write_trace(tmp_path / "all.json", events))
    assert [(row["host"], row["duration_us"]) for row in rows_] == [
        ("all.pid5", "15.0"),
        ("all.pid6", "16.0"),
    ]


def test_stray_python_frames_make_no_second_host(tmp_path):
    events = [*recording(0), span("python_function", "a.py(1): f", 3000, 5, pid=9, tid=9)]
    assert host_names(write_trace(tmp_path / "worker.json", events)) == ["worker"]


def test_ranks_with_the_same_pid_are_said_to_be_mixed(merged, tmp_path):
    mixed = write_trace(tmp_path / "mixed.json", recording(0) + recording(0, gpu=1))
    assert "ranks with the same pid" in run("explain", mixed).stderr
    assert "ranks with the same pid" not in run("explain", merged).stderr


def test_its_hosts_can_be_chosen(merged):
    assert host_names(merged, "--host", "all.pid4102") == ["all.pid4102"]
    assert len(host_names(merged, "--host", "all", "--host", "all.pid4102")) == 3
    assert {row["host"] for row in exported_events(merged, "--host", "all.pid4101")} == {
        "all.pid4101"
    }
    first = run("convert", "trace_viewer", merged)
    assert "layer0" in first.stdout and "layer1" not in first.stdout
    assert "the first of 3" in first.stderr
    for unknown in ("all.pid7", "other"):
        error = run("explain", merged, "--host", unknown, status=1).stderr
        assert "all.pid4100, all.pid4101, all.pid4102" in error


def test_its_summary_and_its_export_keep_the_hosts(merged, tmp_path):
    run("summarize", merged, "-o", tmp_path / "all.summary.pb")
    assert explain(tmp_path / "all.summary.pb")["hosts"] == explain(merged)["hosts"]
    run("export", "xspace", merged, "-o", tmp_path / "export")
    assert host_names(tmp_path / "export") == [f"all.{name}" for name in BY_PID]


def test_it_may_follow_a_file_of_one_host(merged, tmp_path):
    single = write_trace(tmp_path / "a.json", recording(3))
    expected = ["a"] + [f"all.{name}" for name in BY_PID]
    assert host_names(single, merged) == expected
    assert sorted({row["host"] for row in exported_events(single, merged)}) == expected


def test_the_server_offers_its_hosts(merged):
    with serve(merged.parent) as server:
        [name] = server.json("runs")
        hosts = [host["hostname"] for host in server.json("hosts", run=name, tag="trace_viewer@")]
        assert hosts == [f"all.{name}" for name in BY_PID]
        kernels = rows(server.json("data", run=name, tag="kernel_stats", host=hosts[1]))
        assert "layer1/aten::addmm" in {kernel["op_name"] for kernel in kernels}
        assert sum(kernel["occurrences"] for kernel in kernels) == 8
        timeline = server.ask("data", run=name, tag="trace_viewer@", host=hosts[2]).text
        assert "layer2" in timeline and "layer0" not in timeline
        assert server.ask("data", run=name, tag="kernel_stats", host="all.pid7").status == 404


@pytest.mark.parametrize("events", [recording(0), concatenated()], ids=["one", "merged"])
@pytest.mark.parametrize(
    "command", [["explain"], ["convert", "trace_viewer"], ["export", "events"]], ids=" ".join
)
def test_a_trace_is_read_once(command, events, tmp_path):
    """A pipe gives its content only once. A second reader would wait for ever."""
    pipe = tmp_path / "all.json"
    os.mkfifo(pipe)
    threading.Thread(target=write_trace, args=(pipe, events), daemon=True).start()
    assert "layer0" in run(*command, pipe, "-o", "-").stdout


@needs_shared
def test_four_real_ranks_in_one_file():
    folder = SHARED / "captures/accelerators/ddp-4ranks-in-one-file"
    assert host_names(folder) == [f"merged_all_events.rank{rank}" for rank in range(4)]
    # Counted in the JSON, by the argument `rank` that TraceLens adds to each event.
    kernels = rows(convert("kernel_stats", folder, "--host", "merged_all_events.rank0"))
    assert sum(kernel["occurrences"] for kernel in kernels) == 3114


def test_a_ranks_own_file_beside_the_merged_one_counts_once(merged):
    alone = convert("kernel_stats", merged)
    write_trace(merged.with_name("rank1.json"), recording(1))
    both = run("convert", "kernel_stats", merged.parent)
    assert rows(json.loads(both.stdout)) == rows(alone)
    assert "rank1.json is left out" in run("explain", merged.parent).stderr


def test_events_of_a_ranks_own_file_count_once_too(merged):
    commands = [("query", "SELECT count(*) FROM work"), ("export", "events", "-o", "-")]
    alone = [run(*command, merged).stdout for command in commands]
    write_trace(merged.with_name("rank1.json"), recording(1))
    for command, expected in zip(commands, alone, strict=True):
        both = run(*command, merged.parent)
        assert both.stdout == expected
        assert "rank1.json is left out" in both.stderr
    assert convert("trace_viewer@", merged.parent, "--param=hosts=rank1")["traceEvents"]


def test_a_merged_file_may_come_long_after_its_ranks(merged, tmp_path):
    folder = tmp_path / "late"
    folder.mkdir()
    for rank in range(6):
        write_trace(folder / f"rank{rank}.json", recording(rank))
    (folder / "together.json").write_bytes(merged.read_bytes())
    paths = sorted(folder.iterdir())
    # With one thread, four files are summarized at a time.
    answer = json.loads(run("explain", *paths, "--threads=1", "--format=json").stdout)
    assert [host["name"] for host in answer["hosts"][:3]] == ["rank3", "rank4", "rank5"]
    assert len(answer["hosts"]) == 6


def test_a_merged_file_and_its_summary_count_once(merged, tmp_path):
    summary = tmp_path / "all.summary.pb"
    run("summarize", merged, "-o", summary)
    assert convert("kernel_stats", merged, summary) == convert("kernel_stats", merged)
