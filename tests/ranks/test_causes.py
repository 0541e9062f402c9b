"""Why a simulated job waits. Each has one planted cause."""

import pytest

from tests.ranks.answers import explain, found, near
from tests.ranks.simulation import ERAS, Job, ThreeWays


def only(answer, kind):
    (finding,) = found(answer, kind)
    return finding


@pytest.mark.parametrize("era", ERAS)
def test_a_rank_that_waited_in_another_group_is_not_the_cause(tmp_path, era):
    job = ThreeWays(2, 4, 1, era=era, jitter=0.1)
    job.slowness[5] = 0.5
    answer = explain(job.run().save(tmp_path))
    finding = only(answer, "straggler")
    assert (finding["where"], finding["lost_ms_per_step"]) == ("rank5", near(6, 0.15))
    assert "same one in every step" in finding["summary"]


@pytest.mark.parametrize(("shape", "slow"), [((2, 2, 4), 5), ((4, 2, 3), 23), ((1, 3, 4), 0)])
def test_a_slow_rank_is_found_across_a_pipeline(tmp_path, shape, slow):
    job = ThreeWays(*shape)
    job.slowness[slow] = 0.5
    answer = explain(job.run().save(tmp_path))
    finding = only(answer, "straggler")
    assert (finding["where"], finding["evidence"]["reason"]) == (f"rank{slow}", "slower_kernels")
    # Four microbatches, each with 3 ms of kernels that take half as long again.
    assert finding["lost_ms_per_step"] == near(6, 0.12)
    assert not found(answer, "slow_link")


@pytest.mark.parametrize(("kind", "position"), [("tensor_groups", 3), ("data_groups", 2)])
def test_a_slow_group_is_no_straggler(tmp_path, kind, position):
    job = ThreeWays(2, 2, 3)
    group = getattr(job, kind)[position]
    job.slow_links[group.name] = 9
    answer = explain(job.run().save(tmp_path))
    finding = only(answer, "slow_link")
    assert f"{group.description} [{group.ranks[0]}" in finding["where"]
    evidence = finding["evidence"]
    assert evidence["transfer_us"] == near(10 * evidence["usual_transfer_us"])
    assert not found(answer, "straggler")


@pytest.mark.parametrize("microbatches", [2, 8])
@pytest.mark.parametrize("batched", [False, True])
def test_even_stages_have_the_ideal_bubble(tmp_path, microbatches, batched):
    answer = explain(ThreeWays(1, 1, 4, microbatches, batched).run(steps=6).save(tmp_path))
    (finding,) = answer["findings"]
    ideal = 3 / (microbatches + 3)
    assert (finding["kind"], finding["evidence"]["ideal_share"]) == ("pipeline_bubble", near(ideal))
    assert finding["evidence"]["bubble_share"] == near(ideal, 0.1)
    pipeline = answer["communication"]["pipeline"]
    phases_ms = [pipeline[f"{phase}_ms"] for phase in ("warm_up", "steady", "drain")]
    assert sum(phases_ms) == near(finding["lost_ms_per_step"])
    assert phases_ms[0] > 0.9 * sum(phases_ms)


def test_a_heavy_stage_is_imbalance(tmp_path):
    job = ThreeWays(1, 2, 4, microbatches=8)
    job.slowness.update({4: 1, 5: 1})
    answer = explain(job.run().save(tmp_path))
    finding = only(answer, "pipeline_bubble")
    assert finding["evidence"]["limiting_stage"] in ("rank4", "rank5")
    assert "imbalance" in finding["summary"]
    assert not found(answer, "straggler")


def four_ranks(before_reducing, steps=6):
    job = Job(4)
    world = job.world()

    def step():
        for rank in range(4):
            before_reducing(job, rank)
        job.collective(world, 200)

    return job.loop(step, steps)


def more_rows(job, rank):
    job.compute(rank, *((15_000, 1536) if rank == 1 else (10_000, 1024)))


def slower_kernels(job, rank):
    job.compute(rank, 15_000 if rank == 1 else 10_000)


def stalled_host(job, rank):
    job.host_code(rank, "write_log", 5100 if rank == 1 else 100)
    job.compute(rank, 10_000)


@pytest.mark.parametrize(
    ("plant", "reason", "advice"),
    [
        (more_rows, "more_work", "equal work"),
        (slower_kernels, "slower_kernels", "temperature"),
        (stalled_host, "stalled_host", "Fix that host"),
    ],
)
def test_what_the_straggler_did_meanwhile(tmp_path, plant, reason, advice):
    (finding,) = explain(four_ranks(plant).save(tmp_path))["findings"]
    assert (finding["where"], finding["lost_ms_per_step"]) == ("rank1", near(5))
    assert finding["evidence"]["reason"] == reason
    assert advice in finding["advice"]
    assert finding["command"].endswith("--host rank1")


def test_ranks_that_take_turns(tmp_path):
    def plant(job, rank):
        job.compute(rank, 16_000 if rank == job.step_number % 4 else 10_000)

    (finding,) = explain(four_ranks(plant, steps=8).save(tmp_path))["findings"]
    assert "in turn" in finding["where"]
    assert finding["lost_ms_per_step"] == near(6 * 3 / 4)
    assert (finding["evidence"]["cause"], finding["evidence"]["steps_as_main_cause"]) == (
        "compute",
        2,
    )


def test_a_recording_that_began_later_is_no_straggler(tmp_path):
    job = ThreeWays(2, 2, 1)
    job.ranks[3].host_us = job.ranks[3].step_start_us = 20_000
    assert not found(explain(job.run(steps=1).save(tmp_path)), "straggler")
    answer = explain(tmp_path, "--host", "rank0")
    assert answer["parts"]["waiting_for_peers"] == near(19)
    assert not found(answer, "straggler")
    assert any("began later" in note for note in answer["notes"])


@pytest.mark.parametrize(
    ("description", "name", "dims", "parallelism", "advice"),
    [
        ("default_pg", "allreduce", (2**22,), "data", "bucket_cap_mb"),
        ("undefined", "allreduce", (4, 1024, 1024), "tensor", "within a machine"),
        ("mesh_tp", "allreduce", (4096, 1024), "tensor", "within a machine"),
        ("mesh_dp_shard", "_allgather_base", (2**22,), "sharded_data", "prefetch"),
        ("default_pg", "all_to_all", (2**22,), "expert", "experts"),
    ],
)
def test_advice_fits_the_parallelism(tmp_path, description, name, dims, parallelism, advice):
    job = Job(2)
    group = job.group([0, 1], description)

    def step():
        for rank in range(2):
            job.compute(rank, 10_000)
        job.collective(group, 3000, dims, name)

    answer = explain(job.loop(step).save(tmp_path))
    (finding,) = answer["findings"]
    assert answer["communication"]["parallelism"] == [parallelism]
    assert (finding["evidence"]["cause"], finding["lost_ms_per_step"]) == (
        "too_little_overlap",
        near(3),
    )
    assert advice in finding["advice"]
    assert ("bucket_cap_mb" in finding["advice"]) == (parallelism == "data")


def test_many_small_messages(tmp_path):
    job = Job(2)
    world = job.world()

    def step():
        for rank in range(2):
            job.compute(rank, 10_000)
        for _ in range(50):
            job.collective(world, 40, (1024,))

    (finding,) = explain(job.loop(step).save(tmp_path))["findings"]
    assert (finding["evidence"]["cause"], finding["lost_ms_per_step"]) == (
        "small_messages",
        near(2),
    )
    assert "0.040 ms each" in finding["summary"]
