"""Which recordings are one session, and which session is the newest."""

import shutil

import pytest

from tests.runs.recordings import (
    HOUR,
    age,
    ascend,
    explained,
    listed,
    taken,
    time_ns,
    trace,
    xspace,
)
from tests.support.captures import SHARED, needs_shared
from tests.support.program import run


@pytest.mark.parametrize("later", [5, HOUR])
def test_a_script_that_was_run_twice(tmp_path, later):
    new = trace(tmp_path / f"box_11.{time_ns(later + 1)}.pt.trace.json.gz", later, pid=11)
    trace(tmp_path / f"box_99.{time_ns(1)}.pt.trace.json.gz", pid=99, step_ms=100)
    assert explained(tmp_path)["steps"]["mean_ms"] == pytest.approx(10)
    assert (
        f"using session {tmp_path.name}/{new.name}, the newest of 2"
        in run("tools", tmp_path).stderr
    )


def test_a_job_that_was_run_again_on_other_machines_with_fewer_ranks(tmp_path):
    for rank in range(4):
        trace(tmp_path / f"dgx1_{rank}.{time_ns(1)}.pt.trace.json", rank=rank, of=4)
    name = f"dgx2_{{}}.{time_ns(HOUR)}.pt.trace.json"
    new = [trace(tmp_path / name.format(rank), HOUR, rank) for rank in range(2)]
    assert taken(tmp_path) == new
    assert sorted(listed(tmp_path).values()) == [2, 4]


def test_processes_that_ran_side_by_side_on_one_machine(tmp_path):
    names = {pid: f"box_{pid}.{time_ns(1) + pid}.pt.trace.json" for pid in (11, 12)}
    both = [trace(tmp_path / name, pid / 1000, pid=pid) for pid, name in names.items()]
    assert taken(tmp_path) == both


def test_cycles_of_processes_without_ranks(tmp_path):
    """The second process starts its next cycle before the first has ended its own."""
    starts = [(11, 0.02), (12, 0), (12, 0.05), (11, 0.07)]
    files = [
        trace(tmp_path / f"box_{pid}.{time_ns(1 + i)}.pt.trace.json", at, pid=pid)
        for i, (pid, at) in enumerate(starts)
    ]
    assert taken(tmp_path) == sorted(files[2:])


@pytest.mark.parametrize("header", [{}, {"machine": "box"}, {"rank": 0, "of": 1}, {"rank": 0}])
def test_the_cycles_of_a_schedule(tmp_path, header):
    new = trace(tmp_path / "trace_10.json.gz", 0.05, **header)
    trace(tmp_path / "trace_5.json.gz", **header)
    assert taken(tmp_path) == [new]
    assert listed(tmp_path) == {"trace_5": 1, "": 1}


@pytest.mark.parametrize("name", ["rank{rank}_step{step}.json", "rank{rank}/trace_{step}.json"])
def test_cycles_pair_across_ranks_whatever_the_clocks_say(tmp_path, name):
    files = {
        (step, rank): trace(tmp_path / name.format(rank=rank, step=step), step + rank * HOUR, rank)
        for step in (5, 10)
        for rank in (0, 1)
    }
    assert taken(tmp_path) == [files[10, 0], files[10, 1]]


def test_an_earlier_cycle_does_not_stand_in_for_a_missing_rank(tmp_path):
    earlier = [trace(tmp_path / f"rank{rank}_step5.json", 5, rank) for rank in (0, 1)]
    last = trace(tmp_path / "rank0_step10.json", 10, 0)
    assert taken(tmp_path) == [last]
    assert earlier[1].name in run("tools", tmp_path).stderr


@pytest.mark.parametrize(
    "hosts",
    [
        {"a.json": {"rank": 0}, "b.json": {"rank": 1}},
        {"trace_0.json": {"rank": 0}, "trace_1.json": {"rank": 1}},
        {"trace_0.json": {"machine": "a"}, "trace_1.json": {"machine": "b"}},
        {"rank0.json": {"machine": "box"}, "rank1.json": {"machine": "box"}},
        {"worker-0.json": {}, "worker-1.json": {}},
        {"dgx01.json": {}, "dgx02.json": {}},
    ],
    ids=str,
)
def test_different_hosts_stay_together_whatever_their_clocks_say(tmp_path, hosts):
    files = [
        trace(tmp_path / name, i * HOUR, **header) for i, (name, header) in enumerate(hosts.items())
    ]
    assert taken(tmp_path) == taken(*files) == files


def test_xspaces_of_different_hosts_stay_together(tmp_path):
    files = [xspace(tmp_path / "a.xplane.pb"), xspace(tmp_path / "b.xplane.pb", HOUR)]
    assert taken(tmp_path) == files


@pytest.mark.parametrize(
    ("second", "at", "is_joined"),
    [("b", 1, True), ("b", 4, False), ("a", 1, True), ("a", 4, False)],
)
def test_folders_a_second_apart(tmp_path, second, at, is_joined):
    sessions = tmp_path / "plugins/profile"
    xspace(sessions / "2026_04_09_07_00_00/b.xplane.pb", -HOUR)
    first = xspace(sessions / "2026_04_09_08_15_59/a.xplane.pb")
    last = xspace(sessions / f"2026_04_09_08_16_00/{second}.xplane.pb", at)
    assert taken(tmp_path) == ([first, last] if is_joined else [last])
    assert len(listed(tmp_path)) == (2 if is_joined else 3)
    assert taken(last.parent) == [last]


def test_experiments_that_ran_at_once_stay_apart(tmp_path):
    for number in 1, 2:
        xspace(tmp_path / f"exp_{number}/plugins/profile/2026_04_09_08_15_59/h{number}.xplane.pb")
    assert list(listed(tmp_path).values()) == [1, 1]


@pytest.mark.parametrize("folder", ["rank{}", "rank_{}/traces", "node{}", "part-{}"])
def test_a_folder_for_each_rank(tmp_path, folder):
    files = [trace(tmp_path / folder.format(rank) / "trace.json", rank=rank) for rank in (0, 1)]
    assert taken(tmp_path) == files
    assert [host["name"] for host in explained(tmp_path)["hosts"]] == ["rank0", "rank1"]
    assert explained(*files) == explained(tmp_path)


def test_the_rank_of_an_adapter_is_no_process(tmp_path):
    trace(tmp_path / "rank8/trace.json", machine="box")
    new = trace(tmp_path / "rank16/trace.json", HOUR, machine="box")
    assert taken(tmp_path) == [new]


@pytest.mark.parametrize("ranks", [(0, 1), (None, None)])
def test_ascend_folders(tmp_path, ranks):
    for pid, rank in enumerate(ranks):
        ascend(tmp_path, f"npu_{pid + 10}", f"2026040907000000{pid}", pid / 1e4, rank)
    new = [
        ascend(tmp_path, f"npu_{pid + 20}", f"2026040908000000{pid}", HOUR + pid / 1e4, rank)
        for pid, rank in enumerate(ranks)
    ]
    assert taken(tmp_path) == new
    assert list(listed(tmp_path).values()) == [2, 2]
    assert taken(*(file.parents[1] for file in new)) == new


def test_an_ascend_folder_without_a_timeline_is_named(tmp_path):
    ascend(tmp_path, "npu_10", "20260409070000000", 0, 0)
    killed = ascend(tmp_path, "npu_11", "20260409070000000", 0, 1)
    shutil.rmtree(killed.parent)
    shutil.rmtree(killed.parents[1] / "PROF_000001")
    assert f"without a timeline: {killed.parents[1].name}" in run("tools", tmp_path).stderr


@pytest.mark.parametrize("trace_is_newer", [False, True])
def test_a_trace_beside_an_unrelated_xspace(tmp_path, trace_is_newer):
    files = [
        xspace(tmp_path / "box.xplane.pb", HOUR),
        trace(tmp_path / "box.pt.trace.json", 2 * HOUR * trace_is_newer),
    ]
    assert taken(tmp_path) == [files[trace_is_newer]]
    assert len(listed(tmp_path)) == 2
    assert "the newest of 2" in run("tools", tmp_path).stderr


def test_the_recorded_time_survives_copying(tmp_path):
    new = age(trace(tmp_path / "a/trace.json", HOUR), 100)
    trace(tmp_path / "b/trace.json")
    assert taken(tmp_path) == [new]


@pytest.mark.parametrize("make", [xspace, lambda path, at: trace(path, at, rank=0)])
def test_paths_of_several_runs_are_not_merged(tmp_path, make):
    old, new = make(tmp_path / "old/host", 0), make(tmp_path / "new/host", HOUR)
    for paths in [old, new], [old.parent, new.parent]:
        refusal = run("explain", *paths, status=2).stderr
        assert "different runs" in refusal and str(old) in refusal and str(new) in refusal


def test_summaries_of_two_runs_are_not_merged(tmp_path):
    for name, step_ms in ("old", 100), ("new", 10):
        file = trace(tmp_path / name / "w.json", step_ms=step_ms)
        run("summarize", file, "-o", tmp_path / f"{name}.summary.pb")
        shutil.rmtree(file.parent)
    age(tmp_path / "old.summary.pb", 100)
    assert taken(tmp_path) == [tmp_path / "new.summary.pb"]
    assert "different runs" in run("explain", *tmp_path.iterdir(), status=2).stderr


@needs_shared
@pytest.mark.parametrize(
    ("folder", "hosts"),
    [
        ("captures/accelerators/megatron-tp8-8ranks", 8),
        ("captures/public/kineto-2rank-nccl-sampled", 2),
        ("captures/public/tf2-gpu-v100-multi-worker", 2),
        ("captures/public/tf23-macos-cpu-dotted-host", 1),
        ("captures/workloads/torch-ddp-uneven", 2),
        ("mindspore/msprof_2023", 1),
    ],
)
def test_real_folders(folder, hosts):
    assert listed(SHARED / folder) == {"": hosts}


def test_ranks_in_folders_under_their_nodes_are_one_session(tmp_path):
    paths = [trace(tmp_path / f"node{r // 2}/rank{r}/trace.json", rank=r, of=4) for r in range(4)]
    assert taken(tmp_path) == paths


def test_a_loose_recording_does_not_hide_a_subfolders_run_in_silence(tmp_path):
    loose = trace(tmp_path / "trace.json")
    trace(tmp_path / "later/trace.json", HOUR)
    assert taken(tmp_path) == [loose]
    assert "later, to read the run in it" in run("tools", tmp_path).stderr
