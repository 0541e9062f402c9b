"""Predictions for made-up programs, against running those programs again with the change."""

import json

import pytest

from tests.explain.timelines import explain
from tests.support.program import run
from tests.whatif.asking import found, parts, predicted, whatif
from tests.whatif.programs import ADD, GEMM, LOADER, MAIN, SIDE, WORKERS, Program, all_reduce


def near(value):
    return pytest.approx(value, rel=0.02)


def layers(kernel_us, host_us=0, count=20, sync=True, **options):
    def step(ranks, _):
        for _ in range(count):
            ranks[0].code("prepare", host_us)
            ranks[0].launch(GEMM, kernel_us)
        if sync:
            ranks[0].sync()

    return Program(step, **options)


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("factor", [0, 0.5, 3])
@pytest.mark.parametrize(("kernel_us", "host_us"), [(1000, 300), (1000, 700), (400, 1000)])
def test_the_slower_of_host_and_device_sets_the_step(tmp_path, kernel_us, host_us, factor, sync):
    before = layers(kernel_us, host_us, sync=sync).save(tmp_path)
    after = layers(kernel_us * factor, host_us, sync=sync)
    assert predicted(before, f"kind:matmul={factor}") == near(after.step_ms)


def test_a_launch_that_blocks_on_a_full_queue_is_a_wait(tmp_path):
    options = dict(sync=False, queue_depth=8, steps=12)
    before = layers(1000, **options).save(tmp_path)
    assert predicted(before, "kind:matmul=0.5") == near(layers(500, **options).step_ms)


def test_the_next_limit_shows_in_the_parts(tmp_path):
    answer = whatif(layers(1000, 700).save(tmp_path), "kind:matmul=0.25")
    assert parts(answer)["compute"] == near(20 * 0.25)
    assert parts(answer)["host"] == pytest.approx(20 * (0.7 - 0.25), rel=0.05)
    assert sum(parts(answer).values()) == pytest.approx(answer["predicted_ms"])
    assert answer["critical_path"]["places"][0]["where"] == "prepare"


def side_stream(side_us, **options):
    def step(ranks, _):
        (gpu,) = ranks
        gpu.launch(ADD, side_us, SIDE)
        gpu.launch(GEMM, 4000)
        gpu.stream_waits(MAIN, SIDE)
        gpu.launch(GEMM, 3000)
        gpu.sync()

    return Program(step, **options)


@pytest.mark.parametrize("factor", [0.9, 0.1])
def test_a_stream_that_waits_for_another_shows_in_the_timing(tmp_path, factor):
    before = side_stream(6000).save(tmp_path)
    assert predicted(before, f"kernel:{ADD}={factor}") == near(side_stream(6000 * factor).step_ms)


def test_a_stated_wait_counts_even_if_it_cost_nothing(tmp_path):
    before = side_stream(1000, states_waits=True).save(tmp_path)
    assert predicted(before, f"kernel:{ADD}=6") == near(side_stream(6000).step_ms)


def test_a_loader_in_the_loop_saves_what_prefetching_gives(tmp_path):
    def program(load_us):
        def step(ranks, _):
            ranks[0].code(LOADER, load_us)
            ranks[0].launch(GEMM, 10_000)
            ranks[0].sync()

        return Program(step)

    answer = explain(program(6000).save(tmp_path))
    assert found(answer, "input_bound")[0]["saving_ms_per_step"] == near(6)
    assert answer["findings"][answer["do_first"]["finding"] - 1]["kind"] == "input_bound"
    assert "Do first: fix finding 1 (input_bound)" in run("explain", tmp_path).stdout
    assert predicted(tmp_path, "finding:1=0.5") == near(program(3000).step_ms)


@pytest.mark.parametrize("workers", [1, 3])
def test_faster_kernels_do_not_help_a_loop_that_its_workers_starve(tmp_path, workers):
    def program(kernel_us):
        def step(ranks, number):
            ready = 1000 + 30_000 * workers * (number // workers + 1)
            ranks[0].code(WORKERS, max(ready - ranks[0].now, 50))
            ranks[0].launch(GEMM, kernel_us)
            ranks[0].sync()

        return Program(step, steps=9)

    answer = whatif(program(10_000).save(tmp_path), "kind:matmul=0.5")
    assert answer["predicted_ms"] == near(answer["recorded_ms"])
    assert predicted(tmp_path, "part:input=0") == near(10)


def test_a_rare_slow_step_is_sampled_and_weighs_only_for_itself(tmp_path):
    def step(ranks, number):
        ranks[0].code("save_checkpoint", 80_000 if number == 3 else 0)
        ranks[0].launch(GEMM, 10_000)
        ranks[0].sync()

    answer = whatif(Program(step, steps=40).save(tmp_path), "scope:save_checkpoint=0")
    assert answer["replayed_steps"] < 40
    assert answer["saving_ms"] == near(80 / 40)


def data_parallel(kernels_us, early_us=0, late_us=0):
    def step(ranks, _):
        ranks[0].code("early_code", early_us)
        ranks[-1].code("late_code", late_us)
        for rank, kernel_us in zip(ranks, kernels_us, strict=True):
            rank.launch(GEMM, kernel_us)
        all_reduce(ranks, 2000)
        for rank in ranks:
            rank.sync()

    return Program(step, ranks=len(kernels_us))


def test_even_shares_save_less_than_a_straggler_costs(tmp_path):
    before = data_parallel([10_000, 30_000])
    (straggler,) = found(explain(before.save(tmp_path)), "straggler")
    assert straggler["lost_ms_per_step"] == near(20)
    saved_ms = before.step_ms - data_parallel([20_000, 20_000]).step_ms
    assert straggler["saving_ms_per_step"] == near(saved_ms)


def test_a_straggler_with_code_of_its_own_saves_its_whole_cost(tmp_path):
    before = data_parallel([10_000] * 3, late_us=20_000).save(tmp_path)
    assert found(explain(before), "straggler")[0]["saving_ms_per_step"] == near(20)


def test_the_critical_path_runs_through_the_late_rank(tmp_path):
    before = data_parallel([10_000, 30_000], early_us=5000).save(tmp_path)
    answer = whatif(before, "scope:early_code=0")
    assert answer["predicted_ms"] == pytest.approx(answer["recorded_ms"], rel=0.001)
    path = whatif(before)["critical_path"]
    assert parts(path)["compute"] == near(30) and parts(path)["host"] == 0
    assert sum(place["ms"] for place in path["places"]) == pytest.approx(answer["replayed_ms"])
    long_events = [(e["host"][-1], e["part"], e["ms"]) for e in path["events"] if e["ms"] > 1]
    assert long_events == [("1", "compute", near(30)), ("0", "communication", near(2))]


def test_overlapped_communication_still_takes_its_time(tmp_path):
    before = data_parallel([500, 500]).save(tmp_path)
    (finding,) = found(explain(before), "exposed_communication")
    assert finding["lost_ms_per_step"] == near(2)
    assert finding["saving_ms_per_step"] == pytest.approx(0.5, abs=0.05)


def test_a_wait_for_something_unrecorded_fails_the_check(tmp_path):
    def step(ranks, _):
        ranks[0].held[MAIN] = ranks[0].now + 9000
        ranks[0].launch(GEMM, 10_000)
        ranks[0].sync()
        ranks[0].code("log", 3000)

    folder = Program(step).save(tmp_path)
    refused = run("whatif", folder, status=1)
    assert refused.stdout == "" and "nothing can be predicted" in refused.stderr
    assert "an error of 3" in refused.stderr
    (finding,) = found(explain(folder), "host_bound")
    assert finding["saving_ms_per_step"] is None and "error of" in finding["saving_unknown_since"]
    assert "No savings are predicted" in run("explain", folder).stdout


def test_kernels_without_their_host_predict_nothing(tmp_path):
    program = layers(1000)
    program.ranks[0].events = [e for e in program.ranks[0].events if e["cat"] == "kernel"]
    assert "lacks the host's calls" in run("whatif", program.save(tmp_path), status=1).stderr


def test_a_name_finds_whole_words_first(tmp_path):
    def step(ranks, _):
        ranks[0].code("layer_1", 2000)
        ranks[0].code("layer_10", 3000)
        ranks[0].launch(GEMM, 1000)
        ranks[0].sync()

    folder = Program(step).save(tmp_path)
    assert whatif(folder, "scope:layer_1=0")["saving_ms"] == near(2)
    assert whatif(folder, "scope:laye=0")["saving_ms"] == near(5)


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        ("matmul=0.5", "write WHAT=FACTOR"),
        ("kind:matmul", "write WHAT=FACTOR"),
        ("op:=1", "write WHAT=FACTOR"),
        ("kind:matmul=-1", "must be a number"),
        ("kind:matmul=nan", "must be a number"),
        ("kind:gemm=1", "the kinds are"),
        ("part:idle=1", "the parts are"),
        ("kernel:absent=1", "of the sampled steps has that name"),
        ("finding:0=0", "findings count from 1"),
        ("finding:9=0", "findings count from 1"),
    ],
)
def test_a_wrong_scaling_is_wrong_usage(tmp_path, scale, cause):
    folder = layers(1000, count=1).save(tmp_path)
    assert cause in run("whatif", folder, f"--scale={scale}", status=2).stderr


def stored(path):
    return json.loads(run("whatif", "--format=json", path, "--scale=kind:matmul=0.5").stdout)


def test_merging_bounds_the_graphs_whatever_its_order(tmp_path):
    """40 ranks, of which the slowest comes last."""

    def step(ranks, _):
        for number, rank in enumerate(ranks):
            for _ in range(20):
                rank.launch(GEMM, 100 + number)
        all_reduce(ranks, 500)
        for rank in ranks:
            rank.sync()

    folder = Program(step, steps=3, ranks=40).save(tmp_path / "traces")
    traces = sorted(folder.iterdir())

    def merged(name, *inputs):
        run("summarize", *inputs, "-o", tmp_path / f"{name}.summary.pb")
        return tmp_path / f"{name}.summary.pb"

    left = merged("left", merged("a", *traces[:35]), merged("b", *traces[35:]))
    right = merged("right", merged("c", *traces[:3]), merged("d", *traces[3:]))
    answer = stored(folder)
    assert stored(left) == stored(right) == answer
    assert answer["replayed_hosts"] == 32
    assert answer["predicted_ms"] == pytest.approx(20 * 0.139 / 2 + 0.5, rel=0.03)
