"""The calling conventions of XProf's converter, today's and that of 2021."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys

import pytest
import xplainer
from xplainer.convert import raw_to_tool_data
from xprof.convert import raw_to_tool_data as xprof

from tests.support.captures import OWN, xspace_files
from tests.support.program import ROOT, run
from tests.support.raw import PlaneBuilder, messages, new_xspace, read_xspace, write_xspace

ONE = xspace_files(OWN / "tf211-slow-map")
TWO = xspace_files(OWN / "tf211-two-hosts")
JAX = xspace_files(OWN / "jax-cpu-mlp")
JSON = "application/json"

RESULTS = {
    "input_pipeline_analyzer": ("input_pipeline", "InputPipelineAnalysisResult", 4),
    "kernel_stats": ("kernel_stats", "KernelStatsDb", 1),
    "overview_page": ("overview_page", "OverviewPage", 7),
    "tensorflow_stats": ("tf_stats", "TfStatsDatabase", 2),
    "tf_data_bottleneck_analysis": ("tf_data_stats", "CombinedTfDataStats", 3),
}
TOOLS_OF_2021 = [*RESULTS, "memory_profile", "pod_viewer", "trace_viewer"]
SUMMARY_TOOLS = [
    "framework_op_stats",
    "input_pipeline_analyzer",
    "kernel_stats",
    "memory_profile",
    "overview_page",
    "pod_viewer",
]


def command_line(tool, paths, *options):
    return run("convert", tool, *paths, *options, text=False).stdout


@pytest.fixture
def gpu(tmp_path):
    space = new_xspace()
    device = PlaneBuilder(space, "/device:GPU:0")
    details = "regs:32 static_shared:0 dynamic_shared:0 grid:4,1,1 block:8,1,1 occ_pct:50"
    device.add("Stream #1", 'gemm<1, "a">', 0, 1.5, kernel_details=details, tf_op="a/MatMul:MatMul")
    device.add("Stream #1", "=cmd()", 2, 1, kernel_details=details, tf_op="b:Relu")
    return [write_xspace(space, tmp_path / "gpu.xplane.pb")]


@pytest.fixture
def damaged(tmp_path):
    path = tmp_path / "bad.xplane.pb"
    # Only the start is an XSpace's.
    path.write_bytes(ONE[0].read_bytes()[:30].ljust(50_000, b"\xff"))
    return path


def test_both_modules_offer_the_same_functions():
    for name in raw_to_tool_data.__all__:
        assert getattr(xplainer, name) is getattr(raw_to_tool_data, name)


@pytest.mark.parametrize("tool", SUMMARY_TOOLS)
def test_today_gives_the_programs_bytes(tool):
    expected = command_line(tool, ONE), JSON
    assert xplainer.xspace_to_tool_data(ONE, tool, {"tqx": "out:csv;"}) == expected
    assert xplainer.xspace_to_tool_data(str(ONE[0]), tool + "^", params={}) == expected
    assert xplainer.xspace_to_tool_data(ONE[0], tool) == expected


def hlo_modules(file):
    (plane,) = (plane for plane in read_xspace(file).planes if plane.name == "/host:metadata")
    return sorted(kind.name for kind in plane.event_metadata.values())


def requests():
    yield ONE, "trace_viewer", {}
    yield ONE, "trace_viewer@", {"trace_viewer_options": {"resolution": "100"}}
    yield ONE, "trace_viewer@", {"trace_viewer_options": {"format": "pb"}}
    yield TWO, "overview_page", {}
    for tool in SUMMARY_TOOLS:
        yield ONE, tool, {}
    for tool in "hlo_stats", "hlo_op_stats", "op_profile", "roofline_model":
        yield JAX, tool, {}
    module = max(hlo_modules(JAX[0]), key=len)
    yield JAX, "memory_viewer", {"module_name": module, "memory_space": "0"}
    for kind in "short_txt", "pb":
        yield JAX, "graph_viewer", {"graph_viewer_options": {"module_name": module, "type": kind}}


def check_shape(answer, expected):
    assert (type(answer[0]), answer[1]) == (type(expected[0]), expected[1])
    if answer[1] == JSON:
        assert type(json.loads(answer[0])) is type(json.loads(expected[0]))


@pytest.mark.parametrize(("paths", "tool", "params"), [*requests()])
def test_today_has_xprofs_types_and_serves_as_its_wrapper(paths, tool, params, tmp_path):
    copies = [shutil.copy(path, tmp_path) for path in paths]
    ours = xplainer.xspace_to_tool_data(paths, tool, params)
    if tool in ("graph_viewer", "memory_viewer"):
        xprof.xspace_to_tool_names(copies)  # Only this makes XProf extract the modules.
    check_shape(ours, xprof.xspace_to_tool_data(copies, tool, params))
    wrapped = xprof.xspace_to_tool_data(paths, tool, params, xplainer.xspace_to_tools_data)
    check_shape(wrapped, ours)
    if tool == "trace_viewer":
        assert json.loads(wrapped[0]) == json.loads(ours[0])
    else:
        assert wrapped == ours


@pytest.mark.parametrize(("paths", "tool", "params"), [*requests()])
def test_today_takes_a_wrapper(paths, tool, params):
    def wrapper(given_paths, name, options):
        assert given_paths == paths
        return xplainer.xspace_to_tools_data(given_paths, name, options)

    wrapped = xplainer.xspace_to_tool_data(paths, tool, params, wrapper)
    direct = xplainer.xspace_to_tool_data(paths, tool, params)
    if tool == "trace_viewer":
        wrapped, direct = json.loads(wrapped[0]), json.loads(direct[0])
    assert wrapped == direct


def test_trace_options_reach_the_tool():
    def names(**options):
        params = {"trace_viewer_options": options, "graph_viewer_options": {}}
        data, _ = xplainer.xspace_to_tool_data(ONE, "trace_viewer@", params)
        return {
            event["name"] for event in json.loads(data)["traceEvents"] if event.get("ph") == "X"
        }

    assert names(search_prefix="Iterator::") == {n for n in names() if n.startswith("Iterator::")}


def test_today_fails_with_none_and_logs_the_cause(damaged, tmp_path, caplog):
    missing = tmp_path / "missing.xplane.pb"
    cases = [
        ([damaged], "overview_page", str(damaged)),
        ([missing], "overview_page", f"{missing}: No such file"),
        ([], "overview_page", "no capture"),
        (ONE, "overview", "unknown tool"),
        (ONE, "--help", "unknown tool"),
        (TWO, "trace_viewer", "one host"),
    ]
    for paths, tool, cause in cases:
        caplog.clear()
        assert xplainer.xspace_to_tool_data(paths, tool, {}) == (None, JSON)
        assert cause in caplog.text


def test_a_cut_off_capture_answers_and_logs_the_loss(tmp_path, caplog):
    path = tmp_path / "cut.xplane.pb"
    path.write_bytes(ONE[0].read_bytes()[:5000])
    data, _ = xplainer.xspace_to_tool_data([path], "overview_page", {})
    assert f"{path.name}: cut off at byte 5000" in caplog.text
    assert f"{path.name}: cut off at byte 5000".encode() in data


def test_today_raises_where_xprof_does(damaged):
    with pytest.raises(ValueError, match=r"bad\.xplane\.pb"):
        xplainer.xspace_to_tool_data([damaged], "graph_viewer", {})
    with pytest.raises(AssertionError):
        xplainer.xspace_to_tool_data(TWO, "memory_profile", {})


def test_third_argument_must_choose_a_convention():
    for arguments in {"params": {}, "tqx": ""}, {"params": 3}, {"tqx": {}}:
        with pytest.raises(TypeError):
            xplainer.xspace_to_tool_data(ONE, "overview_page^", **arguments)


def test_paths_are_only_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = command_line("framework_op_stats", ONE), JSON
    for name in "-o.xplane.pb", "[a,b]", "tools", os.fsdecode(b"\xff $(x).xplane.pb"):
        shutil.copy(ONE[0], name)
        assert xplainer.xspace_to_tool_data([name], "framework_op_stats", {}) == expected


def test_tool_names(damaged):
    names = xplainer.xspace_to_tool_names(ONE)
    assert {"overview_page", "trace_viewer@", "framework_op_stats"} <= set(names)
    assert "trace_viewer" not in names
    assert xplainer.xspace_to_tools_data(ONE, "tool_names") == (",".join(names).encode(), True)
    assert xplainer.xspace_to_tool_names([damaged]) == xplainer.xspace_to_tool_names([]) == []


@pytest.mark.parametrize("tool", ["overview_page", "trace_viewer@"])
def test_captures_in_memory(tool):
    contents, names = [path.read_bytes() for path in TWO], [f"gs://b/{path.name}" for path in TWO]
    answer = xplainer.xspace_to_tools_data_from_byte_string(contents, names, tool, {})
    assert answer == (command_line(tool, TWO), JSON)
    with pytest.raises(ValueError):
        xplainer.xspace_to_tools_data_from_byte_string(contents, names[:1], tool, {})


def test_json_to_csv_string(gpu):
    for paths, tool in (
        (ONE, "framework_op_stats"),
        (ONE, "input_pipeline_analyzer"),
        (gpu, "kernel_stats"),
    ):
        data = command_line(tool, paths)
        expected = command_line(tool, paths, "--format=csv").decode()
        assert xplainer.json_to_csv_string(data) == expected
        assert xplainer.json_to_csv_string(json.loads(data)) == expected
    data = command_line("framework_op_stats", ONE)
    assert xplainer.json_to_csv_string(data) == xprof.json_to_csv_string(data)
    for unfit in "{", command_line("memory_profile", ONE):
        with pytest.raises(ValueError):
            xplainer.json_to_csv_string(unfit)


@pytest.mark.parametrize("tool", TOOLS_OF_2021)
def test_2021_gives_the_data_alone(tool):
    expected = command_line(tool + "^", ONE)
    if tool not in ("memory_profile", "pod_viewer"):
        expected = expected.decode()
    assert xplainer.xspace_to_tool_data(ONE, tool + "^", None) == expected
    assert xplainer.xspace_to_tool_data(ONE, tool + "^", tqx="") == expected
    if tool in RESULTS:
        assert len(json.loads(expected)) == RESULTS[tool][2]


@pytest.mark.parametrize("tool", TOOLS_OF_2021)
def test_2021_lays_out_a_wrappers_bytes(tool):
    def wrapper(paths, name):
        assert (paths, name) == (["anything"], tool)
        return xplainer.xspace_to_tools_data(ONE, name)

    wrapped = xplainer.xspace_to_tool_data(["anything"], tool + "^", "", wrapper)
    assert json.loads(wrapped) == json.loads(command_line(tool + "^", ONE))


@pytest.mark.parametrize("tool", RESULTS)
def test_converter_returns_the_result_protos(tool, gpu):
    paths = gpu if tool == "kernel_stats" else ONE
    data, success = xplainer.xspace_to_tools_data(paths, tool)
    assert success
    assert data == command_line(tool + "^", paths, "--format=proto")
    schema, name, _ = RESULTS[tool]
    result = messages(schema)[f"tensorflow.profiler.{name}"].FromString(data)
    result.DiscardUnknownFields()
    assert result.ByteSize() == len(data) > 0


@pytest.mark.parametrize("tqx", ["out:csv", "out:csv;"])
def test_2021_csv(tqx, gpu):
    assert xplainer.xspace_to_tool_data(gpu, "kernel_stats^", tqx).split("\r\n")[1:] == [
        '1,"gemm<1, ""a"">",32,0,"8,1,1","4,1,1",50.0,true,false,a/MatMul,1,1.5,1.5,1.5,1.5',
        '2,\'=cmd(),32,0,"8,1,1","4,1,1",50.0,false,false,b,1,1.0,1.0,1.0,1.0',
        "",
    ]
    text = xplainer.xspace_to_tool_data(ONE, "tensorflow_stats^", tqx)
    assert next(csv.reader(io.StringIO(text)))[:4] == ["Rank", "Host/device", "Type", "Operation"]
    assert xplainer.xspace_to_tool_data(ONE, "overview_page^", tqx).startswith("[")


def test_2021_failures(damaged, caplog):
    def never(paths, tool):
        raise RuntimeError("called")

    call = xplainer.xspace_to_tool_data
    assert call([damaged], "overview_page^", "") is None
    assert str(damaged) in caplog.text
    assert call(ONE, "framework_op_stats^", "", never) is None
    assert call(ONE, "overview_page^", "", lambda *_: (b"", False)) is None
    assert call(ONE, "overview_page^", "", lambda *_: (b"\xff\xff", True)) is None
    for paths, tool in (ONE, "overview_page"), (TWO, "trace_viewer^"), (TWO, "memory_profile^"):
        with pytest.raises(AssertionError):
            call(paths, tool, "")
    message, success = xplainer.xspace_to_tools_data([damaged], "overview_page")
    assert not success and b"bad.xplane.pb" in message


def run_python(code):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "plugin"), "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_loads_no_protobuf_and_no_pandas():
    run_python(f"""
import sys, xplainer
assert xplainer.xspace_to_tool_data({str(ONE[0])!r}, "overview_page", {{}})[0]
assert xplainer.open({str(ONE[0])!r}).rows("framework_op_stats")
assert not [name for name in sys.modules if name.startswith(("google.proto", "pandas", "fsspec"))]
""")


def test_converts_what_jax_has_just_recorded(tmp_path):
    run_python(f"""
import jax, xplainer
with jax.profiler.trace({str(tmp_path)!r}), jax.profiler.TraceAnnotation("planted"):
    jax.numpy.ones(8).sum().block_until_ready()
assert "planted" in xplainer.xspace_to_tool_data({str(tmp_path)!r}, "trace_viewer", {{}})[0]
""")
