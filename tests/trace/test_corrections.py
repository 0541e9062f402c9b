"""What XProf drops, caps or confuses. The expected values are planted in built captures."""

import itertools
import json
import math
import random

import pytest

from tests.support import raw
from tests.support.captures import capture, xspace_files
from tests.support.program import convert, run
from tests.support.raw import PlaneBuilder
from tests.trace import built
from tests.trace.traces import OFFLOAD_ROWS, by_thread, ps, recorded_slices, slices, thread_names

BOTH_TOOLS = pytest.mark.parametrize("tool", ["trace_viewer", "trace_viewer@"])


def process_ids(trace):
    events = trace["traceEvents"]
    return {e["args"]["name"]: e["pid"] for e in events if e.get("name") == "process_name"}


def details(path, event, **more):
    times = {"start_time_ms": event["ts"] / 1e3, "duration_ms": event["dur"] / 1e3}
    return convert("trace_viewer@", path, event_name=event["name"], **times | more)


@BOTH_TOOLS
def test_every_kind_of_plane_is_shown_under_its_own_pid(tool, tmp_path):
    planes = {"/host:CPU": 0, "/host:CPU [7]": 0, "/device:GPU:0": 0, "/device:GPU:1": 900}
    planes |= {"/device:TPU:0": 0, "/device:TPU:1": 1, "/device:CUSTOM:net": 200}

    def build(space):
        for name, plane_id in planes.items():
            PlaneBuilder(space, name, plane_id).add("line", f"on {name}", 1, 2)

    trace = convert(tool, built.written(build, tmp_path))
    pids = {name.removeprefix("host "): pid for name, pid in process_ids(trace).items()}
    assert len(set(pids.values())) == len(planes)
    assert {e["name"]: e["pid"] for e in slices(trace)} == {f"on {p}": pids[p] for p in planes}
    kept = [pids[name] % 1000 for name in ("/host:CPU", "/host:CPU [7]", "/device:GPU:0")]
    assert kept == [701, 702, 1]


@BOTH_TOOLS
def test_threads_whose_ids_differ_above_32_bits_stay_apart(tool, tmp_path):
    def build(space):
        host = PlaneBuilder(space, "/host:CPU")
        for number, line_id in enumerate([5, 5 + 2**32, 6]):
            host.add(f"thread {number}", f"event {number}", 1, 2)
            host.plane.lines[-1].id = line_id

    trace = convert(tool, built.written(build, tmp_path))
    assert by_thread(trace) == {f"thread {n}": [(f"event {n}", 1, 2)] for n in range(3)}
    assert {e["name"]: e["tid"] for e in slices(trace)}["event 2"] == 6


def test_every_stream_has_derived_lines(tmp_path):
    def build(space):
        gpu = PlaneBuilder(space, "/device:GPU:0")
        for n in range(1, 41):
            gpu.add(f"Stream #{n}", "k", n, 1, kernel_details=built.LAUNCH, tf_op=f"op{n}:Op{n}")

    threads = by_thread(convert("trace_viewer", built.written(build, tmp_path)))
    for n in range(1, 41):
        assert threads[f"Stream #{n}"] == [("k", n, 1)]
        assert threads[f"Framework Ops - from #{n}"] == [(f"Op{n}", n, 1)]


def test_every_offload_has_a_row(tmp_path):
    def build(space):
        tpu = PlaneBuilder(space, "/device:TPU:0")
        for half, base in ("start", 0), ("done", 100):
            for n in range(60):
                name = f"%copy-{half}.{n} = f32[8]{{0:S(5)}} copy-{half}(%a)"
                tpu.declare(name, f"copy-{half}.{n}")
                tpu.add("XLA Ops", name, base + n, 1)

    threads = by_thread(convert("trace_viewer", built.written(build, tmp_path)))
    for n in range(60):
        assert threads[f"{OFFLOAD_ROWS} {n}"] == [(f"offload-copy.{n}", n, 101)]


def test_offloads_on_one_row_do_not_overlap():
    trace = convert("trace_viewer", capture("jax-tpu-v6e-4chip-inference"))
    rows = {place for place, name in thread_names(trace).items() if name.startswith(OFFLOAD_ROWS)}
    assert rows
    for row in rows:
        events = [event for event in slices(trace) if (event["pid"], event["tid"]) == row]
        for first, second in itertools.pairwise(events):
            assert ps(first["ts"]) + ps(first["dur"]) <= ps(second["ts"])


def test_a_tpu_step_outside_any_group_stays(tmp_path):
    def build(space):
        built.tpu_steps(space)
        steps = space.planes[1].lines[0]
        steps.events.add(
            metadata_id=steps.events[0].metadata_id, offset_ps=5 * 10**9, duration_ps=10**6
        )

    steps = by_thread(convert("trace_viewer", built.written(build, tmp_path)))["Steps"]
    assert steps == [("train 0", 50, 700), ("train 1", 1050, 700), ("0", 5000, 1)]


def test_signed_correlation_ids_keep_their_flows_apart(tmp_path):
    def build(space):
        host, gpu = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:GPU:0")
        for n, correlation_id in enumerate([1, 2, -3, 2**40 + 1]):
            host.add("python", f"launch {n}", 10 * n, 1, correlation_id=correlation_id)
            gpu.add("Stream #1", f"kernel {n}", 10 * n + 5, 1, correlation_id=correlation_id)

    file = built.written(build, tmp_path)
    trace = convert("trace_viewer@", file)
    flows = {event["name"]: event["bind_id"] for event in recorded_slices(trace)}
    assert [flows[f"launch {n}"] for n in range(4)] == [flows[f"kernel {n}"] for n in range(4)]
    assert len(set(flows.values())) == 4
    assert convert("trace_viewer@", file) == trace


def test_details_lead_along_every_flow(tmp_path):
    def links(file, name):
        event = next(e for e in slices(convert("trace_viewer@", file)) if e["name"] == name)
        linked = details(file, event)["linkedEvents"]
        for link in linked:
            found = details(file, link, unique_id=link["uid"], pid=link["pid"])["traceEvents"][-1]
            assert (found["name"], found["tid"]) == (link["name"], link["tid"])
        return [(link["direction"], link["name"], link["ts"]) for link in linked]

    gpu = built.written(built.gpu_steps, tmp_path / "gpu")
    assert links(gpu, "relu") == [("in", "hipLaunchKernel", 75)]
    assert links(gpu, "hipLaunchKernel") == [("out", "MemcpyH2D", 110)]
    threads = built.written(built.contexts, tmp_path / "threads")
    assert links(threads, "relay") == [("in", "ask", 300), ("out", "answer", 320)]


def test_details_tolerate_rounding_and_give_true_durations(tmp_path):
    file = built.written(built.gpu_steps, tmp_path)
    scope = next(e for e in slices(convert("trace_viewer@", file)) if e["name"] == "dense")
    assert (scope["ts"], scope["dur"]) == (160, 132.999)
    found = details(file, scope, start_time_ms=0.1600004)["traceEvents"][-1]
    assert (found["name"], found["ts"], found["dur"]) == ("dense", 160, 133)
    missing = ["--param=event_name=dense", "--param=start_time_ms=0.161"]
    assert (
        "no event named 'dense'" in run("convert", "trace_viewer@", file, *missing, status=1).stderr
    )


def test_nothing_is_cut_and_odd_values_stay_valid_json(tmp_path):
    long_name = "x" * 20_000

    def build(space):
        host = PlaneBuilder(space, "/host:CPU")
        host.declare(long_name, "short", shared="type's", low=1)
        for _ in range(300):
            host.add("thread", long_name, 1, 2, low=-math.inf, odd=math.nan)
        host.add("_counters_", 'bytes "in"', 1, 0, bytes=7)

    file = built.written(build, tmp_path)
    trace = convert("trace_viewer@", file)
    assert sorted(event["args"]["uid"] for event in slices(trace)) == list(range(300))
    assert trace["stackFrames"] == {}
    (counter,) = [event for event in trace["traceEvents"] if event["ph"] == "C"]
    assert (counter["name"], counter["entries"]) == ('bytes "in"', [[1, 7]])

    asked = ["--param=event_name=short", "--param=start_time_ms=0.001", "--param=unique_id=299"]
    text = run("convert", "trace_viewer@", file, *asked).stdout
    assert text.count('"low"') == 1
    answer = json.loads(text)
    assert answer["stackFrames"] == {"1": {"name": long_name}}
    assert answer["traceEvents"][-1]["args"] == {
        "low": "-Infinity",
        "odd": "NaN",
        "shared": "type's",
    }


def test_ids_do_not_depend_on_the_hosts_asked_for():
    run_folder = capture("tf211-two-hosts")
    both = convert("trace_viewer@", run_folder)
    assert convert("trace_viewer@", run_folder, hosts="cpu-1,cpu-0", host="cpu-0") == both
    first, second = (convert("trace_viewer@", run_folder, host=f"cpu-{n}") for n in range(2))
    assert process_ids(second) == {"cpu-1 /host:CPU": 2701}
    assert slices(first) + slices(second) == slices(both)
    flows = [{e["bind_id"] for e in slices(host) if "bind_id" in e} for host in (first, second)]
    assert all(flows)
    assert not flows[0] & flows[1]


def test_search_can_be_limited_to_the_earliest_matches(tmp_path):
    file = built.written(built.gpu_steps, tmp_path)
    found = convert("trace_viewer@", file, search_text="GEMM", search_limit=3)
    assert found["totalMatches"] == 6
    assert [(e["name"], e["ts"]) for e in slices(found)] == [
        ("sgemm", 160),
        ("sgemm_tail", 210),
        ("sgemm", 1160),
    ]


def test_thinning_keeps_the_shape_and_zooming_reaches_every_event(tmp_path):
    chance = random.Random(3)

    def build(space):
        gpu, start = PlaneBuilder(space, "/device:GPU:0"), 0
        for n in range(12_000):
            duration = 500 if n % 1000 == 0 else chance.choice([0, 1, 2])
            gpu.add("Stream #1", f"kernel {n}", start, duration)
            start += max(0, duration + chance.choice([-1, 0, 1]))  # Some overlap.

    file = built.written(build, tmp_path)
    stored = {event.name: event for event in raw.read_events(file)}
    whole = convert("trace_viewer@", file, thin_from=0, resolution=100)
    assert whole["filteredByVisibility"]
    shown = [stored[event["name"]] for event in recorded_slices(whole)]
    assert len(shown) < 1000
    step_ps = max(event.end_ps for event in stored.values()) / 100
    assert {event for event in stored.values() if event.duration_ps >= step_ps} <= set(shown)
    for event in chance.sample(list(stored.values()), 300):
        assert any(0 <= event.start_ps - e.start_ps <= e.duration_ps + step_ps for e in shown)

    reached, end_ms = set(), whole["fullTimespan"][1]
    for part in range(4):
        window = {"start_time_ms": end_ms * part / 4, "end_time_ms": end_ms * (part + 1) / 4}
        zoomed = convert("trace_viewer@", file, thin_from=0, resolution=100, **window)
        assert not zoomed["filteredByVisibility"]
        reached.update(event["name"] for event in recorded_slices(zoomed))
    assert reached == set(stored)


@pytest.mark.parametrize(
    ("parameters", "status", "message"),
    [
        (["resolution=-1"], 2, "resolution must be 0 or more"),
        (["start_time_ms=soon"], 2, "start_time_ms must be a number"),
        (["start_time_ms=5", "end_time_ms=4"], 2, "end_time_ms lies before"),
        (["event_name=train"], 2, "needs start_time_ms"),
        (["format=xml"], 2, "json or pb"),
        (["hosts=cpu-9"], 1, "no host named cpu-9"),
    ],
)
def test_bad_parameters_are_named(parameters, status, message):
    flags = [f"--param={parameter}" for parameter in parameters]
    process = run("convert", "trace_viewer@", capture("jax-cpu-mlp"), *flags, status=status)
    assert message in process.stderr
    assert not process.stdout


def test_the_trace_message_holds_what_the_json_does():
    file = xspace_files(capture("tf211-slow-map"))[0]
    data = run("convert", "trace_viewer", file, "--format=proto", text=False).stdout
    message = raw.messages("trace_events")["tensorflow.profiler.Trace"].FromString(data)
    assert [
        (e.device_id, e.resource_id, e.name, e.timestamp_ps, e.duration_ps, dict(e.args))
        for e in message.trace_events
    ] == [
        (e["pid"], e["tid"], e["name"], ps(e["ts"]), ps(e.get("dur", 0)), e.get("args", {}))
        for e in slices(convert("trace_viewer", file))
    ]
