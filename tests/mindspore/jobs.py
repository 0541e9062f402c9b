"""Builds MindSpore's input files, and runs the export on them."""

import csv
import json
import struct

from tests.support.program import run

FP, BP, END = 1, 2, 255
CAST, MATMUL = "Default/net/Cast-op1", "Gradients/Default/net/MatMul-op2"
TASKS = "Framework.host.vm.task_desc_info.{}.slice_0"
OPS = "Framework.host.vm.graph_desc_info.{}.slice_0"
POINTS = "Framework.host.vm.point.{}.slice_0"
STEPS = "training_trace.46.dev.profiler_default_tag.{}.slice_0"
HWTS = "hwts.log.data.45.dev.profiler_default_tag.{}.slice_0"
PIPELINE = "pipeline_profiling_{}.json"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def marks(*records):
    """A step trace of (tag, tick) or (tag, tick, stream)."""
    return b"".join(struct.pack("<QHHQ", r[0], 0, (*r, 0)[2], r[1]) for r in records)


def step(fp, bp, end, *collectives, job=1000):
    return marks((job, 0), (FP, fp), *collectives, (BP, bp), (END, end))


def hwts(flags, task, tick, stream, core=0, block=0, pmu_tick=0):
    fields = flags, core, block, task, tick, stream, pmu_tick
    return struct.pack("<BB2xHHQI4xQ32x", *fields)


def execution(task, stream, start, duration):
    return hwts(0, task, start, stream) + hwts(1, task, start + duration, stream)


def aicpu(stream, task, start_us, end_us, dispatch_us, total_us):
    times = start_us, start_us * 100 + 50, end_us, end_us * 100, dispatch_us, total_us
    return struct.pack("<H2xHHQQ24xQQ44xII12x", 0x5A5A, stream, task, *times)


def described(name, op_type, data_type=40, tensor_format="DefaultFormat"):
    tensor = (
        f'input_id:0 input_format:{tensor_format} input_data_type:{data_type} input_shape:"8,4"'
    )
    return f"op_name:{name} op_type:{op_type} {tensor}\n"


def stage(op_id, children=None, size=None, length=4):
    metrics = None if size is None else {"output_queue": {"size": size, "length": length}}
    fields = {"op_type": f"Op{op_id}", "num_workers": 2, "children": children, "metrics": metrics}
    return {"op_id": op_id, **fields}


def pipeline(*stages):
    return json.dumps({"sampling_interval": 10, "op_info": stages})


def ascend_files(device=0, scale=1):
    """Three steps of 1, 1.2 and 1.2 ms; in each a Cast of 20 us, a MatMul and an AllReduce."""
    starts = [1_000_000, 1_120_000, 1_240_000]
    files = {
        TASKS: f"{CAST} 32 4 7\n{MATMUL} 2 30000 9\n",
        OPS: described(CAST, "Cast") + described(MATMUL, "MatMul", 39),
        POINTS: f"1 {CAST}\n2 {MATMUL}\n3 Default/AllReduce-op3\n",
        PIPELINE: pipeline(stage(0, [1]), stage(1, size=[1, 2])),
        STEPS: b"".join(
            step(t, t + 70_000, t + 100_000, (3, t + 60_000, 11), (4, t + 80_000, 11))
            for t in starts
        ),
        HWTS: b"".join(
            execution(4, 7, t, 2_000) + execution(30000, 9, t + 5_000, 50_000 * scale)
            for t in starts
        ),
    }
    return {name.format(device): content for name, content in files.items()}


GPU_FILES = {
    "gpu_op_execute_timestamp_0.txt": (
        "Default/net/Conv2D-op1;Ops;1600000000000001000,30.5 1600000000000101000,31.5\n"
        "Default/net/ReLU-op2;Ops;1600000000000040000,4.25\n"
    ),
    "activity_execute_timestamp_0.txt": (
        "void conv<float, 3>(int);17;1600000000000003000;20.5\n"
        "MemcpyHtoD;18;1600000000000000000;1.0\n"
        "void conv<float, 3>(int);17;1600000000000103000;21.5\n"
    ),
    "gpu_activity_data_0.csv": (
        "name,type,op_full_name,stream_id,block_dim,grid_dim,occurrences\n"
        '"void conv<float, 3>(int)",cuLaunchKernel,Default/net/Conv2D-op1,17,"64,1,1","8,2,1",2\n'
    ),
}


class Export:
    """The files that `export mindspore` wrote beside `source`, and its messages."""

    def __init__(self, source, *flags, status=0, out=None):
        self.folder = out or source.with_name(source.name + ".out")
        process = run("export", "mindspore", source, "-o", self.folder, *flags, status=status)
        self.said = process.stderr
        self.files = {path.name: path.read_bytes() for path in self.folder.glob("*")}

    def lines(self, name):
        return self.files[name].decode().splitlines()

    def rows(self, name):
        return list(csv.DictReader(self.lines(name)))
