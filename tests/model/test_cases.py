"""Captures that are easy to misread, each with what was planted in it or its raw events show."""

import json

import pytest

from tests.explain.timelines import diff, explain
from tests.model.answers import case, findings, near, part_ms, table
from tests.pytorch.traces import exported_events, read_trace
from tests.support.program import convert

# Milliseconds a step, by the names of parts that are added up.
FIGURES = {
    # Work from before the recording belongs to no step.
    "backlog-before-recording": {"step": near(10), "compute": near(10)},
    "h100-qwen-forward": {"step": near(34.9), "compute": near(31.9)},
    # A repetition must cover the device's work, and a loop inside the model is no step.
    "loop-inside-step": {"count": 5, "step": near(10.1)},
    # TensorFlow gives each XLA run the id -1.
    "tf-xla-run-id": {"count": 5, "step": near(50.2), "compile": near(40)},
    "keras-xla": {"count": 8, "step": near(32.5, 0.06)},
    # Events that are impossible, missing, or no work.
    "overlong-kernel": {"step": near(10)},
    "device-clock-early": {"step": near(10), "input": near(4)},
    "pm-on": {"step": near(10)},
    "tpu-not-recorded": {"step": near(20)},
    "tpu-buffers-dropped": {"step": near(10), "compute": near(9.6)},
    "gpu-events-dropped": {"step": near(10), "compute": near(9.5)},
    # Collectives that are not NCCL's.
    "custom-allreduce": {"compute": near(6), "communication": near(3)},
    "expert-dispatch": {"compute": near(5), "communication": near(4)},
    "collective-msccl": {"communication": near(6)},
    "collective-symm": {"communication": near(6)},
    "tpu-async-collective": {"communication": near(6)},
    "deepseek-v3-dualpipe-ep64": {"communication": near(4.2, 0.2)},
    # Copies in each recorder's spelling.
    "rocm-copy-as-kernel": {"compute": near(5), "copy input": near(4, 0.05)},
    "copy-cuspy": {"copy input": near(6)},
    "copy-xpu": {"copy input": near(6)},
    # 2,160 ms in 12 steps, inside compiled regions.
    "torch-graph-breaks": {"compile": near(180, 0.1)},
}


@pytest.mark.parametrize("name", FIGURES)
def test_steps_and_parts(name):
    answer = explain(case(name))
    of_steps = {"count": answer["steps"]["count"], "step": answer["steps"]["mean_ms"]}
    figures = {key: of_steps.get(key, part_ms(answer, *key.split())) for key in FIGURES[name]}
    assert figures == FIGURES[name]


OVERVIEWS = {
    # Work from before the recording.
    "warmup-spills-in": {"steptime_ms_average": near(10)},
    # The host runs ahead.
    "tinylm-04": {"steptime_ms_average": near(22.8)},
    # The last kernel ends just after a mark that holds the loader.
    "overview-step-shorter-than-mark": {
        "steptime_ms_average": near(100),
        "infeed_time_ms_avg": near(59.5),
    },
    # Each step prefetches while the one before computes.
    "overview-overlapping-steps": {"steptime_ms_average": near(10, 0.1)},
    "jax-cpu-input-bound": {"infeed_time_ms_avg": near(60.2)},
    "jax-cpu-recompile": {"compile_time_ms_avg": near(16.4, 0.1)},
}


def overview(name, key):
    return float(convert("overview_page", case(name))[1]["p"][key])


@pytest.mark.parametrize("name", OVERVIEWS)
def test_the_overview(name):
    assert {key: overview(name, key) for key in OVERVIEWS[name]} == OVERVIEWS[name]


def test_the_overview_shows_launching():
    assert overview("kineto-a100-nccl-metadata", "kernel_launch_time_ms_avg") > 120


def test_the_overview_counts_the_time_between_marks():
    assert overview("tf211-two-hosts", "steptime_ms_average") > 85


def test_each_step_has_its_wait_for_peers():
    hosts = {host["name"]: host for host in explain(case("jax-cpu-three-hosts"))["hosts"]}
    assert min(step["parts"]["waiting_for_peers"] for step in hosts["cpu-0"]["steps"][1:]) > 100


def test_work_from_before_the_recording_is_exported_without_a_step():
    folder = case("backlog-before-recording")
    raw = read_trace(folder / "host.pt.trace.json.gz")
    launched = {event["args"]["correlation"] for event in raw if event.get("cat") == "cuda_runtime"}
    kernels = sorted((e for e in raw if e.get("cat") == "kernel"), key=lambda event: event["ts"])
    has_step = [row["step"] != "" for row in exported_events(folder) if "GPU" in row["device"]]
    assert has_step == [kernel["args"]["correlation"] in launched for kernel in kernels]


def test_inferred_steps_are_exported():
    events = exported_events(case("jax-cpu-transformer-unmarked"))
    assert len({event["step"] for event in events} - {""}) == 7


@pytest.mark.parametrize("name", ["graph-replay", "one-decode-iteration"])
def test_a_repetition_with_little_of_the_work_is_no_step(name):
    assert part_ms(explain(case(name)), "compute") > 9.5


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("overlong-kernel", "outlast"),
        ("tpu-not-recorded", "TPU"),
        ("tpu-buffers-dropped", "4 of 8"),
        ("gpu-events-dropped", "4 of 8"),
        ("aggregated", "totals without times"),
    ],
)
def test_missing_and_impossible_events_are_reported(name, words):
    (problem,) = findings(explain(case(name)), "capture_problem")
    assert words in problem["summary"]


def test_counter_samples_cost_nothing():
    answer = explain(case("pm-on"))
    assert [f for f in answer["findings"] if f["lost_ms_per_step"] > 1] == []


def test_launches_recorded_into_a_graph_are_not_lost():
    assert findings(explain(case("graph-capture")), "capture_problem") == []


def test_an_engines_own_all_reduce_is_exposed():
    assert findings(explain(case("custom-allreduce")), "exposed_communication")


@pytest.mark.parametrize("name", ["nvjet-new", "nvjet-new-xspace"])
def test_products_in_bfloat16_are_not_slow(name):
    answer = explain(case(name))
    assert part_ms(answer, "compute") > 0 and findings(answer, "slow_precision") == []


def test_kernels_whose_names_show_tensor_cores():
    kernels = table("kernel_stats", case("tensor-cores"))
    assert sum(kernel["is_kernel_using_tensor_core"] is True for kernel in kernels) >= 5


def test_an_ops_type_makes_it_eligible_for_tensor_cores():
    kernels = table("kernel_stats", case("eligible-by-type"))
    assert [kernel["is_op_tensor_core_eligible"] for kernel in kernels] == [True, True]


def test_compiling_in_each_step_is_no_warm_up():
    top = explain(case("tf-xla-run-id"))["findings"][0]
    assert top["kind"] == "recompilation" and "Only the first step" not in top["advice"]


def test_a_programs_id_holds_for_its_own_host():
    ops = table("hlo_stats", case("program-ids-differ"))
    for program, ms in ("jit(update)", 2 * 4 * 6), ("jit(evaluate)", 2 * 4 * 1):
        time_us = sum(op["total_self_time"] for op in ops if program in op["tf_op_name"])
        assert time_us == near(1000 * ms)


def test_an_ops_occurrences_are_its_executions():
    ops = table("framework_op_stats", case("kineto-a100-nccl-metadata"))
    wanted = "Device", "aten::convolution_backward"
    assert sum(o["occurrences"] for o in ops if (o["host_or_device"], o["type"]) == wanted) == 159


def test_an_aggregated_event_has_a_count():
    ops = table("hlo_stats", case("aggregated-costs"))
    assert (10, near(1000)) in [(op["occurrences"], op["avg_time"]) for op in ops]


def test_an_op_in_the_input_pipeline_is_counted_whole_or_left_to_it():
    """127 decodings take 715 ms in 8 steps."""
    ops = explain(case("keras-slow-decode"))["ops"]
    assert ops and sum(op["ms"] for op in ops if "DecodeJpeg" in op["op"]) in (0, near(89, 0.1))


def test_an_inserted_collective_is_no_arithmetic():
    ops = [op for op in explain(case("jax-sharded"))["ops"] if op["scope"] == "layers/mlp/norm"]
    assert sum(op["ms"] for op in ops if op["op"] == "mul") < 10
    assert "all-to-all" in [op["op"] for op in ops]


def test_the_joined_names_of_combined_ops_are_no_scopes():
    text = json.dumps(explain(case("jax-remat")))
    assert "attn" in text and "dot_general:attn" not in text and "embed/head" not in text


def test_a_cache_key_is_no_scope():
    changes = diff(case("compiled-base"), case("compiled-new"))["changes"]
    assert all(change["base_ms"] and change["new_ms"] for change in changes)
    assert changes[0]["new_ms"] - changes[0]["base_ms"] == near(0.6)
