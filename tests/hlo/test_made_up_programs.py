"""Kinds of program, damage and hardware that no recorded capture has."""

import random
from xml.etree import ElementTree

import pytest

from tests.hlo.programs import H100, Program, gpu_capture, nodes, op_rows, per_run, with_programs
from tests.support.captures import capture, xspace_files
from tests.support.program import convert, rows, run
from tests.support.raw import read_xspace, stat_values, write_xspace

MIB = 2**20
GEMM = {"gemm_backend_config": {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["1"]}}}


def graph(path, status=0, **params):
    flags = [f"--param={key}={value}" for key, value in params.items()]
    return run("convert", "graph_viewer", path, *flags, status=status)


def test_instructions_of_one_name_lead_to_their_own_modules(tmp_path):
    programs = {
        1: Program("jit_a").fusions({"fusion": ("tanh", "a/tanh")}),
        2: Program("jit_b", first_id=2**40).fusions({"fusion": ("sine", "b/sin")}, "f32[128]"),
    }
    kernels = [("fusion", {"hlo_op": "fusion", "program_id": each}) for each in programs]
    path = gpu_capture(tmp_path, programs, kernels)
    shown = {
        (row["program_id"], row["tf_op_name"], per_run(row, "model_flop_rate"))
        for row in rows(convert("hlo_stats", path))
    }
    assert shown == {("1", "a/tanh:", 64), ("2", "b/sin:", 128)}
    tree = convert("op_profile", path, group_by="category")["byCategory"]
    assert {n["xla"]["programId"] for n in nodes(tree) if n["name"] == "fusion"} == {"1", "2"}
    assert graph(path, type="module_list").stdout == "jit_a(1),jit_b(2)"
    drawn = convert("graph_viewer", path, module_name="jit_b(2)", node_name="fusion", format="json")
    assert [node["op"] for node in drawn["nodes"] if "parent" in node] == ["parameter", "sine"]


def test_kernels_in_command_buffers_keep_their_time(tmp_path):
    bodies = {"loop.1": ("tanh", "layer_0"), "loop.2": ("tanh", "layer_1"), "last": ("sine", "out")}
    stats = {"hlo_op": "command_buffer_3", "program_id": 1, "scope_range_id": 7}
    # The compiler emits one kernel for the identical fusions.
    kernels = [(name, stats) for name in ["loop_1", "loop_1", "sm90_gemm", "last.kd"] * 3]
    kernels.append(("last", {"cuda_graph_id": 4}))
    path = gpu_capture(tmp_path, {1: Program().fusions(bodies)}, kernels)
    shown = {
        name: (row["tf_op_name"], row["occurrences"], row["total_time"], row["category"])
        for name, row in op_rows(path).items()
    }
    assert shown == {
        "loop.1": ("layer_0:", 3, 30, "loop fusion"),
        "loop.2": ("layer_1:", 3, 30, "loop fusion"),
        "last": ("out:", 4, 40, "loop fusion"),
        "sm90_gemm": ("", 3, 30, "unattributed (command buffer)"),
    }
    said = run("convert", "op_profile", path).stderr
    assert "23.1% of the op time is unattributed" in said
    assert "divided evenly" in said


def test_damage_costs_only_its_own_figures(tmp_path):
    program = Program().fusions({"good": ("tanh", ""), "new": ("frobnicate", "")})
    program.add("dangling", "f32[4]", "negate", 999)
    program.add("absurd", f"f32[{2**62},{2**62}]", "negate", program.parameter("f32[-1]"))
    kernels = ["good", "new", "dangling", "absurd", "missing"]
    kernels += [(f"of_{i}", {"hlo_op": f"of_{i}", "program_id": i}) for i in (2, 3)]
    path = gpu_capture(tmp_path, {1: program, 2: b"\x0a\x7f\x01"}, kernels)
    shown = op_rows(path)
    assert {row["total_time"] for row in shown.values()} == {10}
    assert [name for name, row in shown.items() if row["model_flop_rate"] is not None] == ["good"]
    assert [shown[name]["category"] for name in ("missing", "of_2", "of_3")] == [
        f"unattributed ({cause})"
        for cause in ("no such instruction", "damaged module", "no module")
    ]
    said = run("convert", "hlo_stats", path).stderr
    assert all(part in said for part in ("'frobnicate'", "jit_f(1) is damaged", "(2) is damaged"))
    assert "is damaged" in graph(path, status=1, program_id=2).stderr


def test_every_tool_answers_when_the_only_module_is_damaged(tmp_path):
    path = gpu_capture(tmp_path / "run", {1: b"\x0a\x7f\x01"}, ["op"])
    assert "jit_f(1) is damaged" in run("convert", "all", path, "-o", tmp_path / "out").stderr
    assert (tmp_path / "out/memory_viewer.json").read_text().strip() == "{}"


def test_deep_modules_need_no_deep_stack(tmp_path):
    program, callee = Program(), None
    for depth in range(20_000):
        inner, callee = callee, program.open(f"level_{depth}")
        fields = {"called_computation_ids": [inner]} if inner else {}
        opcode = "fusion" if inner else "negate"
        program.add(f"op_{depth}", "f32[8]", opcode, program.parameter("f32[8]"), **fields)
    path = gpu_capture(tmp_path, {1: program}, ["op_19999"])
    assert convert("op_profile", path)["byProgram"]["metrics"]["rawFlops"] == 8
    assert graph(path, type="short_txt").stdout.count(" {\n") == 20_000
    assert "op_19999" in graph(path, type="graph").stdout


def test_changed_bytes_in_a_module_crash_nothing(tmp_path):
    space = read_xspace(xspace_files(capture("jax-cpu-mlp"))[0])
    plane = next(plane for plane in space.planes if plane.name == "/host:metadata")
    stored = stat_values(plane, next(iter(plane.event_metadata.values())).stats)["Hlo Proto"]
    generator, programs = random.Random(5), {}
    for program_id in range(200):
        changed = bytearray(stored)
        changed[generator.randrange(len(changed))] = generator.randrange(128)
        programs[program_id] = bytes(changed)
    kernels = [("k", {"hlo_op": "ynn_fusion", "program_id": each}) for each in programs]
    path = gpu_capture(tmp_path, programs, kernels)
    assert convert("op_profile", path)["byProgram"]["metrics"]["rawTime"] == 200 * 10e6
    assert convert("memory_viewer", path)["peakHeapMib"] > 0


def test_stack_frames_may_be_cyclic_and_paths_may_have_colons(tmp_path):
    program = Program()
    program.add(
        "op", "f32[4]", "negate", program.parameter("f32[4]"), metadata={"stack_frame_id": 1}
    )
    frames = program.module.stack_frame_index
    frames.file_names.append("C:\\<b>.py")
    frames.file_locations.add(file_name_id=1, line=7, column=2)
    frames.stack_frames.add(file_location_id=1, parent_frame_id=1)
    cell = op_rows(gpu_capture(tmp_path, {1: program}, ["op"]))["op"]["source_info"]
    file = "C:\\&lt;b&gt;.py"
    assert cell == f"<div class='source-info-cell' title='{file}:7:2\n'>{file}:7</div>"


@pytest.mark.parametrize(
    ("target", "mask", "flops"),
    [
        ("__cudnn$fmhaSoftmax", "NO_MASK", 2 * 8 * 128 * 128 * 64 * 2),
        ("__cudnn$fmhaSoftmaxBackward", "CAUSAL", 2 * 8 * (128 * 129 // 2) * 64 * 5),
        ("__cudnn$fmhaSoftmax", "PADDING", None),
        ("my_kernel", "NO_MASK", None),
    ],
)
def test_attention_and_unknown_calls(tmp_path, target, mask, flops):
    scores = {"dimensions": ["2", "4", "128", "128"]}
    config = {"cudnn_fmha_backend_config": {"intermediate_tensor_shape": scores, "mask_type": mask}}
    program, array = Program(), "bf16[2,128,4,64]"
    program.call("op", [array, "u8[16]"], target, array, array, array, config=config)
    row = op_rows(gpu_capture(tmp_path, {1: program}, ["op"]))["op"]
    assert per_run(row, "model_flop_rate") == flops
    assert per_run(row, "hbm_bw") == 4 * 2 * 2 * 128 * 4 * 64


def test_narrow_types_are_normalized_to_16_bits(tmp_path):
    program = Program()
    program.call(
        "op", "bf16[64,32]", "__cublas$lt$matmul$f8", "f8[64,16]", "f8[16,32]", config=GEMM
    )
    row = op_rows(gpu_capture(tmp_path, {1: program}, ["op"]))["op"]
    assert per_run(row, "model_flop_rate") == 2 * per_run(row, "normalized_flop_rate") == 65536


@pytest.mark.parametrize(
    ("vendor", "name", "capability", "cores", "teraflops"),
    [
        ("Nvidia", "Tesla V100-SXM2-16GB", (7, 0), 80, {"f16": 125, "f32": 15.7, "f64": 7.8}),
        ("Nvidia", "NVIDIA A100-SXM4-80GB", (8, 0), 108, {"bf16": 312, "tf32": 156, "int8": 624}),
        ("Nvidia", "NVIDIA L4", (8, 9), 58, {"bf16": 121, "fp8": 242, "f32": 30.3}),
        ("Nvidia", "NVIDIA H100 80GB HBM3", (9, 0), 132, {"bf16": 989, "fp8": 1979}),
        ("Nvidia", "NVIDIA B200", (10, 0), 148, {"bf16": 2250, "fp4": 9000}),
        ("AMD", "AMD Instinct MI100", (9, 0), 120, {"f16": 184.6, "bf16": 92.3}),
        ("AMD", "AMD Instinct MI210", (9, 0), 104, {"bf16": 181, "f64": 45.3}),
        ("AMD", "AMD Instinct MI300X", (9, 4), 304, {"bf16": 1307, "fp8": 2615}),
        ("AMD", "AMD Instinct MI355X", (9, 5), 256, {"bf16": 2517, "fp4": 10066}),
    ],
)
def test_peaks_equal_the_datasheets(tmp_path, vendor, name, capability, cores, teraflops):
    chip = {"device_vendor": vendor, "gpu_device_name": name, "core_count": cores}
    chip["compute_cap_major"], chip["compute_cap_minor"] = capability
    peaks = convert("roofline_model", gpu_capture(tmp_path, {}, ["op"], chip))[0]["p"]
    shown = {
        precision: float(peaks[f"peak_flop_rate_{precision}"]) / 1e3 for precision in teraflops
    }
    assert shown == pytest.approx(teraflops, rel=0.005)


def test_a_user_supplies_the_peaks_of_an_unknown_chip(tmp_path):
    programs = {1: Program().fusions({"op": ("tanh", "f/tanh")})}
    path = gpu_capture(tmp_path, programs, ["op"], H100 | {"compute_cap_major": 15})
    assert op_rows(path)["op"]["bound_by"] == "Unknown"
    assert "peak_tflops" in run("convert", "hlo_stats", path).stderr
    assert op_rows(path, peak_tflops=1000)["op"]["bound_by"] == "HBM"
    assert rows(convert("framework_op_stats", path, peak_tflops=0.1)[1])[0]["bound_by"] == "Compute"
    run("convert", "hlo_stats", path, "--param=peak_tflops=-1", status=2)


def with_temporaries(name, sizes_mib):
    """A temporary allocation of one buffer, with a heap trace, for each size."""
    program = Program(name, first_id=2**33)
    plan = program.proto.buffer_assignment
    for index, size in enumerate(mib * MIB for mib in sizes_mib):
        made = program.add(f"op{index}", ["s32[]", ["s32[]", f"u8[{size}]"]], "custom-call")
        at = {"instruction_id": made, "shape_index": [1, 1]}
        plan.logical_buffers.add(id=index + 1, size=size, defined_at=at)
        assigned = [{"logical_buffer_id": index + 1, "size": size}]
        plan.buffer_allocations.add(index=index, size=size, assigned=assigned)
        plan.heap_simulator_traces.add(events=[{"kind": k, "buffer_id": index + 1} for k in (0, 1)])
    return program


def test_memory_covers_every_temporary_of_the_fullest_module(tmp_path):
    programs = {1: with_temporaries("jit_small", [4]), 2: with_temporaries("jit_big", [2, 3])}
    plan = programs[2].proto.buffer_assignment
    plan.logical_buffers.add(id=9, size=8, defined_at={"instruction_id": 404})
    plan.buffer_allocations[0].assigned.add(logical_buffer_id=9, size=8)
    path = write_xspace(with_programs(programs), tmp_path / "host.xplane.pb")
    view = convert("memory_viewer", path)
    assert (view["moduleName"], view["peakHeapMib"]) == ("jit_big", 5)
    assert [(each["instructionName"], each["shapeString"]) for each in view["maxHeapBySize"]] == [
        (f"op{index}{{1,1}}", f"u8[{mib * MIB}]{{0}}") for index, mib in [(1, 3), (0, 2)]
    ]
    assert "Skipped 1 buffers" in run("convert", "memory_viewer", path).stderr


def test_pages_keep_names_as_text_and_run_no_script(tmp_path):
    name = '"</text><script>alert(1)</script>'
    program = with_temporaries(name, [1]).fusions({name: ("tanh", name)})
    path = write_xspace(with_programs({1: program}), tmp_path / "host.xplane.pb")
    page = graph(path, node_name=name).stdout
    timeline = run("convert", "memory_viewer", path, "--param=view_memory_allocation_timeline=1")
    assert "<rect" in timeline.stdout
    assert "<script" not in page + timeline.stdout
    drawing = ElementTree.fromstring(page[page.index("<svg") : page.index("</body>")])
    cluster = drawing.find(".//g[@class='cluster center']")
    assert cluster.findall("text")[1].text == name
    assert '\\"</text>' in graph(path, node_name=name, format="dot").stdout


def test_a_neighbourhood_has_the_nodes_within_its_width(tmp_path):
    program = Program().fusions({f"op{i}": ("tanh", "") for i in range(9)})
    path = write_xspace(with_programs({1: program}), tmp_path / "host.xplane.pb")
    params = {"node_name": "%OP4", "module_name": "jit_f", "graph_width": 2, "merge_fusion": "true"}
    drawn = convert("graph_viewer", path, format="json", **params)
    edges = [(edge["from"], edge["to"]) for edge in drawn["edges"]]
    assert edges == [(f"op{i}", f"op{i + 1}") for i in range(2, 6)]
    assert graph(path, format="dot", **params).stdout.count(" -> ") == 4
    assert "no node named 'op99'" in graph(path, 1, program_id=1, node_name="op99").stderr
