"""Which collectives are one, and what the table says of them. The answers are the planted ones."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import xplainer

from tests.ranks.answers import collectives, columns, explain, found, near
from tests.ranks.simulation import ERAS, Job, ThreeWays
from tests.support.program import run
from tests.support.server import serve


def data_parallel(ranks=4, late_us=3000, steps=4, name="allreduce", **options):
    """Rank 2 computes longer. 8 MiB then take 1 ms."""
    job = Job(ranks, **options)
    world = job.world()

    def step():
        for rank in range(ranks):
            job.compute(rank, 10_000 + (late_us if rank == 2 else 0))
        job.collective(world, 1000, name=name)

    return job.loop(step, steps)


@pytest.mark.parametrize("era", ERAS)
def test_every_era_gives_size_waiting_and_bandwidth(tmp_path, era):
    (row,) = collectives(data_parallel(era=era, jitter=0).save(tmp_path))
    assert columns([row], "collective", "dtype", "bytes", "ranks", "count", "last_rank") == [
        ("all-reduce", "bf16", 2**23, 4, 4, "rank2")
    ]
    assert (row["transfer_us"], row["waiting_us"]) == (near(4 * 1000), near(4 * 3000 * 3 / 4))
    assert row["exposed_us"] == near(row["transfer_us"] + row["waiting_us"])
    assert row["algorithm_gb_per_s"] == near(2**23 / 1e6)
    assert row["bus_gb_per_s"] == near(2**23 / 1e6 * 2 * 3 / 4)


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    ("name", "kind", "whole_bytes", "factor"),
    [
        ("_allgather_base", "all-gather", 2**25, 3 / 4),
        ("_reduce_scatter_base", "reduce-scatter", 2**23, 3 / 4),
        ("all_to_all", "all-to-all", 2**23, 3 / 4),
        ("broadcast", "broadcast", 2**23, 1),
    ],
)
def test_bus_bandwidth_is_that_of_nccl_tests(tmp_path, era, name, kind, whole_bytes, factor):
    (row,) = collectives(data_parallel(name=name, era=era).save(tmp_path))
    assert (row["collective"], row["bytes"]) == (kind, whole_bytes)
    assert row["bus_gb_per_s"] == near(whole_bytes / 1e6 * factor)


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("pairs", [[(0, 1), (2, 3)], [(0, 2), (1, 3)]])
def test_two_groups_make_no_straggler(tmp_path, era, pairs):
    job = Job(4, era=era)
    groups = [job.group(pair) for pair in pairs]

    def step():
        for group, work_us, transfer_us in zip(groups, (8000, 6000), (1000, 1400), strict=True):
            work_us += job.random.randrange(4000)
            for rank in group.ranks:
                job.compute(rank, work_us)
            job.collective(group, transfer_us)

    answer = explain(job.loop(step, 6).save(tmp_path))
    assert not found(answer, "straggler")
    assert answer["parts"]["waiting_for_peers"] < 0.15
    assert columns(collectives(tmp_path), "ranks", "transfer_us") == [(2, 6000), (2, 8400)]


@pytest.mark.parametrize("era", ERAS)
def test_recordings_of_different_steps_match_where_they_overlap(tmp_path, era):
    job = Job(4, era=era, jitter=0)
    world = job.world()
    for step in range(8):
        job.ranks[1].is_recording = step >= 2
        job.ranks[3].is_recording = step < 7
        for rank in range(4):
            job.compute(rank, 10_000 + (1000 * step if rank == 2 else 0))
        job.collective(world, 1000)
        job.end_step()
    answer = explain(job.save(tmp_path))
    waits_ms = {
        host["name"]: [step["parts"].get("waiting_for_peers", 0) for step in host["steps"]]
        for host in answer["hosts"]
    }
    assert waits_ms["rank1"] == pytest.approx(range(2, 8), abs=0.02)
    assert waits_ms["rank3"] == pytest.approx(range(7), abs=0.02)
    assert answer["communication"]["unmatched"] == 3
    assert any("match none" in note for note in answer["notes"])


@pytest.mark.parametrize("era", ERAS)
def test_a_lost_kernel_does_not_shift_the_rest(tmp_path, era):
    job = data_parallel(era=era, steps=9, jitter=0.1)
    kernels = [event for event in job.ranks[1].events if event["name"].startswith("ncclDev")]
    job.ranks[1].events.remove(kernels[6])
    (row,) = collectives(job.save(tmp_path))
    assert (row["count"], row["transfer_us"]) == (9, near(9000))
    assert explain(tmp_path)["communication"]["unmatched"] == 1


def test_a_list_of_ranks_that_is_cut_is_completed(tmp_path):
    (row,) = collectives(data_parallel(ranks=32, steps=2).save(tmp_path))
    assert (row["group"], row["complete"]) == ("default_pg [0-31]", True)


@pytest.mark.parametrize("batched", [False, True])
def test_sends_pair_with_their_receives(tmp_path, batched):
    table = collectives(ThreeWays(1, 1, 3, batched=batched).run(steps=2).save(tmp_path))
    assert [row["group"].split("[")[1] for row in sorted(table, key=lambda row: row["group"])] == [
        "0 to 1]",
        "1 to 0]",
        "1 to 2]",
        "2 to 1]",
    ]
    assert set(columns(table, "collective", "bytes", "count", "complete")) == {
        ("send", 2**21, 8, True)
    }
    assert [row["latency_us"] for row in table] == [near(ThreeWays.HANDOVER_US)] * 4


def test_missing_ranks_are_said(tmp_path):
    folder = data_parallel(ranks=8).save(tmp_path, only=[0, 1])
    answer = explain(folder)
    assert any("2 of 8 ranks" in note for note in answer["notes"])
    assert answer["communication"]["waiting_ms"] is None
    (finding,) = answer["findings"]
    assert finding["kind"] == "exposed_communication"
    assert "may be a wait for a late rank" in finding["summary"]
    assert "at least" in run("explain", folder).stdout
    (alone,) = collectives(folder / "rank0.pt.trace.json")
    assert (alone["waiting_us"], alone["last_rank"], alone["complete"]) == (None, None, False)


def test_a_group_tells_of_missing_ranks_where_the_header_does_not(tmp_path):
    path = data_parallel(ranks=8).save(tmp_path, only=[0]) / "rank0.pt.trace.json"
    path.write_text(json.dumps({"traceEvents": json.loads(path.read_text())["traceEvents"]}))
    assert any("1 of 8 ranks" in note for note in explain(path)["notes"])


def test_an_unreadable_rank_is_a_missing_one(tmp_path):
    folder = data_parallel().save(tmp_path)
    (folder / "rank2.pt.trace.json").write_text("")
    answer = explain(folder)
    assert any("3 of 4 ranks" in note for note in answer["notes"])
    assert not found(answer, "straggler")


def test_hidden_communication_is_given_without_a_finding(tmp_path):
    job = Job(2, jitter=0)
    world = job.world()

    def step():
        job.collective(world, 4000, blocks=False)
        for rank in range(2):
            job.compute(rank, 3900)

    answer = explain(job.loop(step).save(tmp_path))
    assert answer["findings"] == []
    communication = answer["communication"]
    assert (communication["total_ms"], communication["hidden_share"]) == (near(4), near(0.975))
    assert (communication["count"], communication["bytes"]) == (1, 2**23)
    assert communication["costliest"]["bus_gb_per_s"] == near(2**23 / 4e6)
    assert "2.1 GB/s" in " ".join(run("explain", tmp_path).stdout.split())


def test_a_stored_summary_gives_the_same(tmp_path):
    job = ThreeWays(2, 2, 2)
    job.slowness[5] = 0.5
    logs, summary = job.run().save(tmp_path / "logs"), tmp_path / "all.summary.pb"
    run("summarize", logs, "-o", summary)
    for host in [], ["--host", "3"]:
        assert collectives(summary, *host) == collectives(logs, *host)
        assert explain(summary, *host) == explain(logs, *host)
    assert "all its hosts" in run("convert", "kernel_stats", summary, "--host=3", status=2).stderr


def test_the_other_hosts_inform_a_chosen_one(tmp_path):
    folder = data_parallel().save(tmp_path)
    waiting = explain(folder, "--host", "rank0")
    assert [host["name"] for host in waiting["hosts"]] == ["rank0"]
    assert waiting["parts"]["waiting_for_peers"] == near(3, 0.05)
    assert found(waiting, "straggler")[0]["where"] == "rank2"
    late = explain(folder, "--host", "rank2")
    assert not found(late, "straggler")
    assert any("rank2 is a straggler" in note for note in late["notes"])


def test_the_other_hosts_inform_the_suggestions_for_one(tmp_path):
    folder = data_parallel().save(tmp_path)
    with serve(folder) as server:
        served = server.json("data", run=folder.name, tag="smart_suggestion", host="rank0")
    converted = json.loads(run("convert", "smart_suggestion", folder, "--host", "rank0").stdout)
    assert served == converted
    assert converted["suggestions"][0]["ruleName"] == "StragglerRule"


def test_the_other_hosts_inform_a_diff_of_one(tmp_path):
    base = data_parallel(late_us=0).save(tmp_path / "base")
    new = data_parallel().save(tmp_path / "new")
    answer = json.loads(run("diff", base, new, "--host=rank0", "--format=json").stdout)
    added_ms = {part["name"]: part["new_ms"] - part["base_ms"] for part in answer["parts"]}
    assert added_ms["waiting_for_peers"] == near(3, 0.05)
    assert abs(added_ms["communication"]) < 0.1
    assert [(f["kind"], f["where"]) for f in answer["new_findings"]] == [("straggler", "rank2")]


def test_a_cut_off_rank_is_not_called_unreadable(tmp_path):
    flat = data_parallel().save(tmp_path / "flat")
    for rank, path in enumerate(sorted(flat.iterdir())):
        content = path.read_bytes()
        (tmp_path / f"job/rank{rank}").mkdir(parents=True)
        (tmp_path / f"job/rank{rank}/trace.json").write_bytes(content[: -200 if rank else None])
    notes = " ".join(explain(tmp_path / "job")["notes"])
    assert "host rank1: " in notes and "unreadable" not in notes


@pytest.fixture(name="stamped", scope="module")
def stamped_names(tmp_path_factory):
    """As tensorboard_trace_handler names them. The pids are not in the order of the ranks."""
    name = "{0}_{1}.1798370303789898{1}".format
    return data_parallel(ranks=12, steps=2).save(
        tmp_path_factory.mktemp("stamped"),
        name=lambda rank: name("beta" if rank == 11 else "alpha", 900 - rank),
    )


@pytest.mark.parametrize(
    ("typed", "rank"),
    [("alpha_899.1798370303789898899", 1), ("alpha_899", 1), ("1", 1), ("rank10", 10), ("b", 11)],
)
def test_a_rank_has_several_names(stamped, typed, rank):
    assert f"_{900 - rank}." in explain(stamped, "--host", typed)["host"]


@pytest.mark.parametrize(("typed", "cause"), [("al", "it could be"), ("12", "there are")])
def test_a_name_must_fit_one_rank(stamped, typed, cause):
    assert cause in run("explain", stamped, "--host", typed, status=1).stderr


def test_people_read_ranks_in_order_and_without_timestamps(stamped, tmp_path):
    pids = [host["name"].split("_")[1][:3] for host in explain(stamped)["hosts"]]
    assert pids == [str(900 - rank) for rank in range(12)]
    text = run("explain", stamped).stdout
    assert "alpha_898 (rank 2)" in text
    assert "17983703" not in text + run("whatif", stamped).stdout
    for path in data_parallel(ranks=12, steps=1).save(tmp_path).iterdir():
        path.write_text(json.dumps({"traceEvents": json.loads(path.read_text())["traceEvents"]}))
    assert [host["name"] for host in explain(tmp_path)["hosts"]] == [f"rank{n}" for n in range(12)]


def test_an_executor_gives_the_same(tmp_path):
    folder = data_parallel().save(tmp_path)
    with ThreadPoolExecutor(2) as threads:
        remote, local = xplainer.open(folder, executor=threads), xplainer.open(folder)
        assert remote.rows("collectives") == local.rows("collectives") == collectives(folder)
        assert remote.explain(host="1") == local.explain(host="1")
        assert remote.whatif(host="1") == local.whatif(host="1")


def test_an_executor_knows_a_ranks_other_names(stamped):
    with ThreadPoolExecutor(2) as threads:
        for typed, pid in ("1", 899), ("beta", 889):
            profile = xplainer.open(stamped, hosts=typed, executor=threads)
            assert f"_{pid}." in profile.explain()["host"]
        with pytest.raises(xplainer.Error, match="it could be"):
            xplainer.open(stamped, hosts="al", executor=threads)


def test_the_server_gives_the_same_for_one_host(tmp_path):
    folder = data_parallel().save(tmp_path / "train")
    with serve(tmp_path) as server:
        (name,) = server.json("runs")
        served = server.json("data", run=name, tag="explain", host="rank0")
    assert served["findings"] == explain(folder, "--host", "rank0")["findings"]
