"""Both trace tools beside XProf, event by event."""

import gc
import gzip
import json
import random
import subprocess

import pytest

from tests.support import raw
from tests.support.captures import SHARED, capture, needs_shared, xspace_files, xspace_sessions
from tests.support.comparison import compare
from tests.support.program import ROOT, convert, run
from tests.support.xprof import xprof_bytes, xprof_json
from tests.trace import built
from tests.trace.excuses import Excuses
from tests.trace.traces import by_thread, keyed, ps, recorded_slices

BUILT = [
    built.gpu_steps,
    built.gpu_xla,
    built.gpu_graphs,
    built.tpu_steps,
    built.tpu_without_steps,
    built.contexts,
]


@pytest.fixture(autouse=True)
def without_garbage_collection():
    """It would spend a third of the time on traces, which have no cycles."""
    gc.disable()
    yield
    gc.enable()


def check(tool, files, **options):
    ours = keyed(convert(tool, *files, **options))
    options = {name: value if value is True else str(value) for name, value in options.items()}
    theirs = keyed(xprof_json(files, tool, trace_viewer_options=options))
    for added in "totalMatches", "linkedEvents", "totalLinkedEvents":
        ours["head"].pop(added, None)
    compare(f"{tool} vs XProf", ours, theirs, Excuses(files, ours, theirs).rules())
    return ours


@pytest.mark.parametrize("session", xspace_sessions())
def test_recorded_capture(session):
    files = xspace_files(session)
    check("trace_viewer", files[:1])
    check("trace_viewer@", files, full_dma=True)


@pytest.mark.parametrize("build", BUILT)
def test_built_capture(build, tmp_path):
    files = [built.written(build, tmp_path)]
    assert check("trace_viewer", files)["events"]
    assert check("trace_viewer@", files, full_dma=True)["events"]


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (built.tpu_steps, {}),
        (built.tpu_steps, {"start_time_ms": 0.125, "end_time_ms": 0.47}),
        (built.gpu_steps, {"start_time_ms": 1.19, "end_time_ms": 1.21}),
        (built.gpu_steps, {"start_time_ms": 2.2}),
        (built.gpu_steps, {"search_prefix": "sgemm"}),
        (built.gpu_steps, {"search_prefix": "Ma", "search_metadata": True}),
        (built.gpu_steps, {"search_prefix": "Launch", "search_metadata": True}),
        (built.tpu_steps, {"search_prefix": "fusion", "search_metadata": True}),
        (built.contexts, {"search_prefix": "say", "search_metadata": True}),
    ],
)
def test_windows_and_searches(build, options, tmp_path):
    assert check("trace_viewer@", [built.written(build, tmp_path)], **options)["events"]


@pytest.mark.parametrize("name", ["tf211-slow-map", "jax010-tpu-v6e-pallas"])
def test_details(name):
    files = xspace_files(capture(name))
    events = recorded_slices(convert("trace_viewer@", *files))
    for event in random.Random(1).sample(events, 4):
        times = {"start_time_ms": event["ts"] / 1e3, "duration_ms": event["dur"] / 1e3}
        if event["dur"] == 1e-6:
            times["duration_ms"] = 0
        asked = {"event_name": event["name"], "unique_id": event["args"]["uid"], **times}
        (key,) = check("trace_viewer@", files, **asked)["events"]
        assert (key.name, key.start_ps) == (event["name"], ps(event["ts"]))


def test_cuda_launches_count_like_any_other(tmp_path):
    cuda = built.written(lambda space: built.gpu_steps(space, "cuLaunchKernel"), tmp_path / "cuda")
    other = built.written(built.gpu_steps, tmp_path / "other")
    assert "Launch Stats" not in by_thread(xprof_json([cuda], "trace_viewer"))

    def launch_stats(trace):
        return {key: e for key, e in keyed(trace)["events"].items() if key.thread == "Launch Stats"}

    expected = launch_stats(xprof_json([other], "trace_viewer"))
    assert len(expected) == 3
    assert launch_stats(convert("trace_viewer", cuda)) == expected


def test_thinning_shows_what_xprof_s_does(tmp_path):
    """Which short event stands for its neighbours is free; where events are seen is not."""

    def build(space):
        host, chance = raw.PlaneBuilder(space, "/host:CPU"), random.Random(5)
        host.declare("work")
        events, start_ps = host.plane.lines.add(id=1, name="main").events, 0
        for n in range(500_000):
            duration_ps = 10**10 if n % 50_000 == 0 else chance.randrange(10**6)
            events.add(metadata_id=1, offset_ps=start_ps, duration_ps=duration_ps)
            start_ps += duration_ps + (3 * 10**10 if n % 70_000 == 0 else 1000)

    file = built.written(build, tmp_path)
    ours = convert("trace_viewer@", file, resolution=500)
    theirs = xprof_json([file], "trace_viewer@", trace_viewer_options={"resolution": "500"})
    assert ours["filteredByVisibility"]
    step = 1e3 * ours["fullTimespan"][1] / 500
    ours, theirs = (by_thread(trace)["main"] for trace in (ours, theirs))
    assert len(theirs) / 2 < len(ours) < 2 * len(theirs)
    long_ones = [[event for event in shown if event[2] >= step] for shown in (ours, theirs)]
    assert len(long_ones[0]) == 10
    compare("thinned trace_viewer@ vs XProf", *long_ones)
    for _, start, _ in theirs:
        assert any(0 <= start - ts <= dur + step for _, ts, dur in ours)


def take_inferred_rows(window):
    """Removes the rows that XProf lacks, and returns their ids. The JSON's tests check them."""
    taken = set()
    for process in window.metadata.processes:
        for thread in [each for each in process.threads if each.name == "Inferred steps"]:
            taken.add((process.id, thread.id))
            process.threads.remove(thread)
    return taken


def binary_window(frame):
    """The events, with their texts looked up and flows numbered as met, and the rest."""
    sdk = subprocess.check_output([ROOT / "scripts/env", "sdk"], text=True).strip()
    content = subprocess.check_output([f"{sdk}/bin/zstd", "-dc"], input=frame)
    window = raw.messages("trace_window")["xplainer.TraceWindow"].FromString(content)
    texts, events = window.interned_strings, {}
    inferred = take_inferred_rows(window)
    for form in "complete_events", "async_events", "counter_events":
        for series in getattr(window, form):
            about, start_ps = series.metadata, 0
            if form == "complete_events" and (about.process_id, about.thread_id) in inferred:
                continue
            for i, event in enumerate(series.event_metadata):
                start_ps += series.deltas[i]
                name = texts[series.name_refs[i] if series.name_refs else about.name_ref]
                events[form, about.process_id, about.thread_id, start_ps, event.serial, name] = {
                    "duration": list(series.durations[i : i + 1]),
                    "flow": [event.flow_id, texts[event.flow_category]],
                    "group": event.group_id,
                    "value": [event.counter_value_double, event.counter_value_uint64],
                    "unit": texts[about.event_stats_ref],
                }
    flows = {0: 0}
    for key in sorted(events):
        flow = events[key]["flow"]
        flow[0] = flows.setdefault(flow[0], len(flows))
    for field in "complete_events", "async_events", "counter_events", "interned_strings":
        window.ClearField(field)
    return {"events": events, "rest": str(window)}


@pytest.mark.parametrize("source", [built.gpu_steps, built.tpu_steps, "jax010-tpu-v6e-pallas"])
def test_binary_form(source, tmp_path):
    file = built.written(source, tmp_path) if callable(source) else xspace_files(capture(source))[0]
    options = {"format": "pb", "full_dma": True}
    flags = [f"--param={name}={value}" for name, value in options.items()]
    ours = binary_window(run("convert", "trace_viewer@", file, *flags, text=False).stdout)
    theirs = binary_window(xprof_bytes([file], "trace_viewer@", trace_viewer_options=options))
    whole = run("convert", "trace_viewer", file, "--param=format=pb", text=False).stdout
    assert ours["events"]
    assert binary_window(whole) == ours
    compare("binary trace_viewer@ vs XProf", ours, theirs)


def trace_message(data):
    trace = raw.messages("trace_events")["tensorflow.profiler.Trace"].FromString(data)
    threads = {
        (pid, device.device_id, device.name, tid, thread.resource_id, thread.name)
        for pid, device in trace.devices.items()
        for tid, thread in device.resources.items()
    }
    events = [
        (e.device_id, e.resource_id, e.timestamp_ps, e.duration_ps, e.name, sorted(e.args.items()))
        for e in trace.trace_events
    ]
    return {"threads": sorted(threads), "events": sorted(events)}


@needs_shared
def test_layout_of_2021():
    name = "tf24-gpu-t4-keras-one-batch"
    stored = SHARED / "expected/2021" / name
    expected = json.loads(gzip.decompress((stored / "trace_viewer.json.gz").read_bytes()))
    subject = "trace_viewer^ vs the converter of 2021"
    compare(subject, keyed(convert("trace_viewer^", capture(name))), keyed(expected))
    ours = run("convert", "trace_viewer^", capture(name), "--format=proto", text=False).stdout
    expected = gzip.decompress((stored / "trace_viewer.raw.gz").read_bytes())
    compare(subject, trace_message(ours), trace_message(expected))
