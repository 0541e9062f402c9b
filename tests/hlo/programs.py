"""Made-up compiled programs, and captures that run them."""

import json
import re

from tests.support.program import convert, rows
from tests.support.raw import PlaneBuilder, messages, new_xspace, write_xspace

TYPES = {"pred": 1, "s8": 2, "s32": 4, "u8": 6, "f32": 11, "bf16": 16, "token": 17, "f8": 20}
H100 = {
    "device_vendor": "Nvidia",
    "compute_cap_major": 9,
    "compute_cap_minor": 0,
    "core_count": 132,
    "clock_rate": 1_830_000,
    "memory_bandwidth": 3_350_000_000_000,
}


def shape(spelled):
    """From "f32[4,8]", or a list for a tuple."""
    if isinstance(spelled, list):
        return {"element_type": 13, "tuple_shapes": [shape(member) for member in spelled]}
    name, *extents = re.findall(r"[\w-]+", spelled)
    layout = {"minor_to_major": range(len(extents))[::-1]}
    return {"element_type": TYPES[name], "dimensions": map(int, extents), "layout": layout}


class Program:
    """Instructions go to the open computation; the last computation is the entry."""

    def __init__(self, name="jit_f", first_id=1):
        self.proto = messages("hlo")["xplainer.hlo.proto.Program"]()
        self.module = self.proto.hlo_module
        self.module.name = name
        self.next_id = first_id
        self.open("main")

    def open(self, name):
        """Starts a computation, and returns its id."""
        computations = self.module.computations
        if computations and not computations[-1].instructions:
            del computations[-1]
        computation = computations.add(name=name, id=len(computations) + 1)
        self.module.entry_computation_id = computation.id
        self.parameter_count = 0
        return computation.id

    def add(self, name, result, opcode, *operands, config=None, scope="", **fields):
        computation = self.module.computations[-1]
        computation.root_id, self.next_id = self.next_id, self.next_id + 1
        computation.instructions.add(
            name=name,
            id=computation.root_id,
            opcode=opcode,
            shape=shape(result),
            operand_ids=operands,
            backend_config=json.dumps(config).encode() if config else b"",
            **{"metadata": {"op_name": scope}} | fields,
        )
        return computation.root_id

    def parameter(self, result):
        number, self.parameter_count = self.parameter_count, self.parameter_count + 1
        return self.add(f"p{self.next_id}", result, "parameter", parameter_number=number)

    def call(self, name, result, target, *operands, **fields):
        parameters = map(self.parameter, operands)
        return self.add(
            name, result, "custom-call", *parameters, custom_call_target=target, **fields
        )

    def fusions(self, bodies, result="f32[64]"):
        """An entry of loop fusions in a chain, from {name: (the fused opcode, scope)}."""
        callees = {}
        for name, (opcode, _) in bodies.items():
            callees[name] = self.open(f"fused_{name}")
            self.add(f"inner_{name}", result, opcode, self.parameter(result))
        self.open("main")
        value = self.parameter(result)
        for name, (_, scope) in bodies.items():
            fields = {"fusion_kind": "kLoop", "called_computation_ids": [callees[name]]}
            value = self.add(name, result, "fusion", value, scope=scope, **fields)
        return self


def with_programs(programs):
    """An XSpace that holds Programs, or their bytes, by id."""
    space = new_xspace()
    plane = PlaneBuilder(space, "/host:metadata")
    for program_id, program in programs.items():
        is_bytes = isinstance(program, bytes)
        name = "jit_f" if is_bytes else program.module.name
        stored = program if is_bytes else program.proto.SerializeToString()
        plane.declare(f"{name}({program_id})", **{"Hlo Proto": stored})
    return space


def gpu_capture(folder, programs, kernels, chip=H100):
    """`kernels` are (name, stats), or the name of an op of program 1. Each takes 10 us."""
    space = with_programs(programs)
    gpu = PlaneBuilder(space, "/device:GPU:0", **chip)
    for position, kernel in enumerate(kernels):
        is_op = isinstance(kernel, str)
        name, stats = (kernel, {"hlo_op": kernel, "program_id": 1}) if is_op else kernel
        gpu.add("Stream #1(Compute)", name, 10 * position, 10, correlation_id=position, **stats)
    return write_xspace(space, folder / "host.xplane.pb")


def op_rows(path, **params):
    return {row["hlo_op_name"]: row for row in rows(convert("hlo_stats", path, **params))}


def per_run(row, rate):
    """The FLOPs or bytes of one execution, from a row's rate."""
    if row[rate] is None:
        return None
    return round(row[rate] * row["avg_time"] * (1073.741824 if rate.endswith("_bw") else 1000))


def nodes(tree):
    """An op_profile node and all below it."""
    yield tree
    for child in tree["children"]:
        yield from nodes(child)
