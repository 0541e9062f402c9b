"""Captures of kinds that no recording at hand has. Each function fills an XSpace message."""

from tests.support import raw
from tests.support.raw import PlaneBuilder

LAUNCH = "regs:32 static_shared:0 dynamic_shared:0 grid:1,1,1 block:64,1,1 occ_pct:100"


def written(build, folder, host="host"):
    space = raw.new_xspace()
    build(space)
    return raw.write_xspace(space, folder / f"{host}.xplane.pb")


def unsign_ids(space):
    """Real tracers store them unsigned, and XProf needs that."""
    for plane in space.planes:
        for stat in (stat for line in plane.lines for e in line.events for stat in e.stats):
            if plane.stat_metadata[stat.metadata_id].name.startswith(("correlation", "cuda_graph")):
                stat.uint64_value = stat.int64_value


def gpu_steps(space, launch_name="hipLaunchKernel"):
    """Three steps of TensorFlow ops on two compute streams and a copy stream."""
    host, gpu = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:GPU:0")
    work = [
        ("Stream #1(MemcpyH2D)", "MemcpyH2D", {"memcpy_details": "size:4096 dest:0 async:1"}),
        ("Stream #2(Compute)", "sgemm", {"tf_op": "model/dense/MatMul:MatMul"}),
        ("Stream #2(Compute)", "sgemm_tail", {"tf_op": "model/dense/MatMul:MatMul"}),
        ("Stream #2(Compute)", "relu", {"tf_op": "model/dense/act/Relu:Relu"}),
        ("Stream #3(Compute)", "reduce", {"tf_op": "loss/Sum:Sum"}),
        ("Stream #2(Compute)", "anonymous", {}),
        ("Stream #2(Compute)", "update", {"tf_op": "Adam/update/ApplyAdam:ApplyAdam"}),
    ]
    for step in range(3):
        base = 1000 * step + 10
        host.add("python", "train", base, 900, _r=1, step_num=step + 5)
        for i, (stream, name, stats) in enumerate(work):
            launch = {"correlation_id": 10 * step + i + 1}
            details = {} if "Memcpy" in name else {"kernel_details": LAUNCH}
            host.add("python", launch_name, base + 20 * i + 5, 3 + i, device_id=0, **launch)
            gpu.add(stream, name, base + 50 * i + 100, 30 + i, **launch, **details, **stats)
        waiting = {"correlation_id": 10 * step + 9, "device_id": 0}
        host.add("python", "cuStreamSynchronize", base + 200, 500, **waiting)
    gpu.add("Stream #2(Compute)", "late", 4000, 5, kernel_details=LAUNCH, tf_op="late/Cast:Cast")
    unsign_ids(space)


def gpu_xla(space):
    """Nested XLA ops in scope ranges and in a CUDA graph, of a program that was not recorded."""
    PlaneBuilder(space, "/host:CPU").add("python", "run", 0, 1000)
    gpu = PlaneBuilder(space, "/device:GPU:0")
    tree = space.planes.add(name="/host:__ScopeRangeCallStack__")
    for child, parent in (11, 10), (12, 10), (21, 20):
        tree.stats.add(metadata_id=child, int64_value=parent)
    kernels = [
        ("while.1::fusion.1", {"scope_range_id": 11, "name": "jit(f)/while/body/add"}),
        ("while.1::fusion.1", {"scope_range_id": 11, "name": "jit(f)/while/body/add"}),
        ("while.1::fusion.1", {"scope_range_id": 12, "name": "jit(f)/while/body/add"}),
        ("while.1::fusion.1", {"scope_range_id": 21, "name": "jit(f)/while/body/add"}),
        ("dot.2", {"cuda_graph_id": 4, "correlation_id": 77, "tf_op": "head/MatMul:MatMul"}),
        ("copy.3", {"tf_op": "XlaModule:"}),
    ]
    for i, (op, stats) in enumerate(kernels):
        program = {"hlo_module": "jit_f", "program_id": 9, "hlo_op": op}
        gpu.add(
            "Stream #1(Compute)", "k", 10 + 10 * i, 8, kernel_details=LAUNCH, **program, **stats
        )
    unsign_ids(space)


def gpu_graphs(space):
    """Runs of CUDA graphs, with and without XLA's names, and a graph traced as one event."""
    PlaneBuilder(space, "/host:CPU").add("python", "run", 0, 1000)
    gpu = PlaneBuilder(space, "/device:GPU:0")
    kernels = [("a", 1, 4, 1), ("b", 1, 4, 1), ("b", 1, 4, 2), ("c", 1, 0, 3), ("d", 2, 4, 2)]
    for i, (op, program, graph, launch) in enumerate(kernels):
        names = {"hlo_op": op, "hlo_module": "m", "program_id": program}
        ids = {"cuda_graph_id": graph, "correlation_id": launch}
        gpu.add("Stream #1(Compute)", "k", 10 + 10 * i, 8, kernel_details=LAUNCH, **names, **ids)
    gpu.add("Stream #1(Compute)", "k", 70, 8, kernel_details=LAUNCH, cuda_graph_id=5, tf_op="a/b:B")
    gpu.add("Stream #1(Compute)", "graph", 80, 8, cuda_graph_exec_id=7, hlo_op="e", hlo_module="m")
    unsign_ids(space)


def tpu_steps(space):
    """Two host steps, each of two device steps, with asynchronous transfers and a counter."""
    host, tpu = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:TPU:0")
    tpu.declare(
        "%fusion.1 = f32[8] fusion(%a)", "fusion.1", tf_op="jit(f)/a/b/mul:", source="m.py:3"
    )
    tpu.declare("%dot.2 = f32[8] dot(%a, %b)", "dot.2", tf_op="jit(f)/a/dot_general:")
    for step in range(2):
        host.add("python", "train", 1000 * step + 1, 900, _r=1, step_num=step)
    for run in range(4):
        base = 1000 * (run // 2) + 400 * (run % 2) + 50
        key = {"run_id": run + 1, "queue_id": 0}
        host.add("python", "DoEnqueueProgram", base - 20, 10, device_ordinal=0, **key)
        device = {"device_offset_ps": base * 10**6, "device_duration_ps": 300 * 10**6}
        tpu.add("Steps", str(run), base, 300, step_idle_time_ps=7 + run, **device)
        tpu.add("XLA Modules", "jit_f(1)", base + 10, 200, **key)
        tpu.add("XLA Ops", "%fusion.1 = f32[8] fusion(%a)", base + 20, 50)
        tpu.add("XLA Ops", "%dot.2 = f32[8] dot(%a, %b)", base + 80, 50)
        tpu.add("Async XLA Ops", "send", base + 30, 90, _a=1, flow=(run + 1) << 2 | 3)
        tpu.add("_counters_", "MXU", base, 100, **{"% util": 12.5 * run})
    host.add("python", "request", 2000, 5, _a=1, _pt=4, _p=1)
    host.add("worker", "request", 2100, 5, _a=1, _ct=4, _c=1)
    host.plane.lines[0].events.sort(key=lambda event: event.offset_ps)


def tpu_without_steps(space):
    """Ops outside any group, whose scopes end at long gaps."""
    PlaneBuilder(space, "/host:CPU").add("python", "run", 0, 1000)
    tpu = PlaneBuilder(space, "/device:TPU:0")
    tpu.declare("%add = f32[] add(%a, %b)", "add", tf_op="jit(f)/inner/add:", source="m.py:9")
    for start in 10, 20, 70, 500, 511:
        tpu.add("XLA Ops", "%add = f32[] add(%a, %b)", start, 10)


def contexts(space):
    """A flow of each category, an event that is in one flow and out of another, and odd values."""
    host = PlaneBuilder(space, "/host:CPU")
    for kind in range(20):
        host.add("first", f"schedule {kind}", 10 * kind, 2, _pt=kind, _p=kind + 1)
        host.add("second", f"run {kind}", 10 * kind + 3, 2, _ct=kind, _c=kind + 1)
    host.add("first", "ask", 300, 2, _pt=2, _p=100)
    host.add("second", "relay", 310, 2, _ct=2, _c=100, _pt=3, _p=101)
    host.add("first", "answer", 320, 2, _ct=3, _c=101)
    values = {"big": 2**60, "negative": -5, "tiny": 1.5e-9, "third": 1 / 3, "blob": b"\0"}
    host.add("first", 'say "\\\n\té"', 400, 0, **values, **{"HBM (util %)": 12.345})
