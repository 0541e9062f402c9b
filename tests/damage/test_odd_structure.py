"""Cycles, absurd counts and overflowing times: every tool ends, with valid output."""

import json
import math
import random

import pytest

from tests.damage.capped import run_capped
from tests.hlo.programs import Program, with_programs
from tests.pytorch.traces import span, training_step, write_trace
from tests.support.captures import OWN
from tests.support.raw import PlaneBuilder, new_xspace, read_xspace, write_xspace
from tests.trace import built

EXTREMES = [0, 1, -1, 2**31, 2**32 - 1, 2**53, 2**61, 2**62, 2**63 - 1, -(2**63)]
MANY = 20_000


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def check_every_tool(path):
    """Returns what was said."""
    out = path.parent / "out"
    said = run_capped("convert", "all", path, "-o", out).stderr
    run_capped("convert", "trace_viewer@", path, "-o", out / "streamed.json")
    run_capped("explain", path, "--format=json", "-o", out / "explain.json")
    run_capped("diff", path, path, "--format=json", "-o", out / "diff.json")
    for kind in "perfetto", "events":
        run_capped("export", kind, path, "-o", out / kind)
    for file in out.glob("*.json"):
        assert json.loads(file.read_text(), parse_constant=refuse_constant) is not None
    return said


def cyclic_links(space):
    host, gpu = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:GPU:0")
    for i in range(6):
        link = {"_pt": 1, "_p": i, "_ct": 1, "_c": (i + 1) % 6}
        host.add(f"thread {i % 3}", "train", 10 * i, 30, _r=1, step_num=i, **link)
        host.add("self", "ExecutorState::Process", 10 * i, 5, _pt=2, _p=i, _ct=2, _c=i, id=i)
        # Each kernel ends before its launch, and all share one id.
        host.add("thread 0", "cuLaunchKernel", 10 * i + 8, 1, correlation_id=1, device_id=0)
        gpu.add("Stream #1", "k", 10 * i, 2, correlation_id=1, kernel_details=built.LAUNCH, **link)


def cyclic_iterators(space):
    host = PlaneBuilder(space, "/host:CPU")
    host.add("main", "IteratorGetNext", 0, 100, _r=1)
    for i, (own, parent) in enumerate([(1, None), (2, 1), (3, 2), (2, 3), (1, 3), (4, 4)]):
        ids = {"id": own} | ({} if parent is None else {"parent_id": parent})
        host.add("main", "Iterator::Prefetch" + "::Map" * i, i + 1, 90 - 2 * i, **ids)
        host.add("main", "PrefetchConsume", i + 1.5, 0.1, element_id=i)
        host.add("main", "PrefetchProduce", i + 1.7, 88.5 - 2 * i, element_id=(i + 1) % 6)


def cyclic_module(space):
    program = Program()
    program.add("loop", "f32[4]", "while", 2, called_computation_ids=[1, 1])
    program.add("fused", "f32[4]", "fusion", 1, 2, called_computation_ids=[1])
    space.MergeFrom(with_programs({1: program}))
    gpu = PlaneBuilder(space, "/device:GPU:0")
    for i, op in enumerate(["loop", "fused"]):
        gpu.add("Stream #1", op, i, 1, hlo_op=op, program_id=1, kernel_details=built.LAUNCH)


def doubling_calls(space):
    """Following every call would take 2^200 steps."""
    program, callee = Program(), None
    for depth in range(200):
        inner, callee = callee, program.open(f"level_{depth}")
        value = program.parameter("f32[8]")
        for half in "ab":
            fields = {"called_computation_ids": [inner]} if inner else {}
            opcode = ("fusion" if depth % 3 else "call") if inner else "negate"
            value = program.add(f"{half}{depth}", "f32[8]", opcode, value, **fields)
    space.MergeFrom(with_programs({1: program}))
    PlaneBuilder(space, "/device:GPU:0").add("Stream #1", "k", 0, 1, hlo_op="b199", program_id=1)


def deep_events(space):
    host, gpu = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:GPU:0")
    for i in range(MANY):
        host.add("main", "scope/MatMul:MatMul", i, 2 * (MANY - i), _r=1, correlation_id=i)
        gpu.add("Stream #1", "k", i, MANY, correlation_id=i, kernel_details=built.LAUNCH)


def deep_names(space):
    path = "/".join(["scope"] * MANY)
    stats = {
        "tf_op": f"{path}/MatMul:MatMul",
        "hlo_op": "::".join(["op"] * MANY),
        "hlo_module": "m",
    }
    PlaneBuilder(space, "/host:CPU").add("main", "Iterator" + "::Map" * MANY, 0, 9, id=1)
    PlaneBuilder(space, "/device:GPU:0").add(
        "Stream #1", "k", 0, 1, kernel_details="regs:1", **stats
    )


def one_link_for_all(space):
    host = PlaneBuilder(space, "/host:CPU")
    for i in range(MANY):
        host.add(f"thread {i % 2}", "run", i, 0.5, _r=1, _pt=1, _p=1, _ct=1, _c=1)


def many_planes(space):
    for i in range(1000):
        kind = "GPU" if i % 2 else "TPU"
        PlaneBuilder(space, f"/device:{kind}:{i * 2**22}", i).add("XLA Ops", "op", i, 1)


def longest_events(space):
    """Each lasts as long as one may, so that their total overflows."""
    built.gpu_steps(space)
    built.tpu_steps(space)
    for event in (e for plane in space.planes for line in plane.lines for e in line.events):
        event.duration_ps = 2**61


@pytest.mark.parametrize(
    "build",
    [
        cyclic_links,
        cyclic_iterators,
        cyclic_module,
        doubling_calls,
        deep_events,
        deep_names,
        one_link_for_all,
        many_planes,
        longest_events,
    ],
)
def test_built_capture(build, tmp_path):
    check_every_tool(built.written(build, tmp_path))


def make_extreme(space, generator):
    """Replaces a tenth of the times, ids and numeric stats."""

    def sometimes(message, field, values=EXTREMES):
        if generator.random() < 0.1:
            setattr(message, field, generator.choice(values))

    stats = []
    for plane in space.planes:
        stats += [
            *plane.stats,
            *(s for _, k in sorted(plane.event_metadata.items()) for s in k.stats),
        ]
        for line in plane.lines:
            sometimes(line, "id")
            sometimes(line, "timestamp_ns")
            for event in line.events:
                sometimes(event, generator.choice(["offset_ps", "duration_ps", "num_occurrences"]))
                stats += event.stats
    for stat in stats:
        if stat.WhichOneof("value") in ("int64_value", "uint64_value", "double_value"):
            sometimes(stat, "int64_value")
            sometimes(stat, "double_value", [math.nan, math.inf, -1e308, 5e-324])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "source", ["jax-cpu-mlp", "tf211-slow-map", built.gpu_steps, built.tpu_steps]
)
def test_extreme_numbers_in_an_xspace(source, seed, tmp_path):
    if isinstance(source, str):
        space = read_xspace(OWN / source / "cpu-0.xplane.pb")
    else:
        source(space := new_xspace())
    make_extreme(space, random.Random(seed))
    check_every_tool(write_xspace(space, tmp_path / "host.xplane.pb"))


@pytest.mark.parametrize("seed", range(4))
def test_extreme_numbers_in_a_trace(seed, tmp_path):
    generator = random.Random(seed)

    def changed(value):
        if isinstance(value, dict):
            return {key: changed(each) for key, each in value.items()}
        if isinstance(value, list):
            return [changed(each) for each in value]
        replace = isinstance(value, int) and generator.random() < 0.1
        return generator.choice([*EXTREMES, 10**30, 1e308, 1e12]) if replace else value

    events = [event for n in range(5) for event in training_step(1000 * n, n, "today")]
    header = {"distributedInfo": {"rank": 2**62, "world_size": 2**63 - 1}}
    check_every_tool(write_trace(tmp_path / "host.json", changed(events), **header))


def test_a_deep_trace_whose_frames_are_their_own_parents(tmp_path):
    events = []
    for i in range(500):
        frame = {"Python id": i, "Python parent id": i + i % 2}
        events.append(span("python_function", f"m.py({i}): f", 3 * i, 6 * (MANY - i), args=frame))
        events.append(span("user_annotation", "scope", 3 * i + 1, 6 * (MANY - i) - 2))
        ids = {"Sequence number": 1, "Fwd thread id": i % 2, "External id": 1}
        events.append(span("cpu_op", "aten::mm", 3 * i + 2, 6 * (MANY - i) - 4, args=ids))
    check_every_tool(write_trace(tmp_path / "host.json", events))
