"""The layouts of 2021 apart from the analysis: of stored bytes, and beside today's layouts."""

import gzip
import json
import shutil

import pytest
import xplainer

from tests.layouts_2021.reference import stored, stored_answers, stored_json
from tests.support.captures import OWN, capture
from tests.support.comparison import Rule, compare, keyed
from tests.support.program import convert, rows, run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace

TABLE_TOOLS = "input_pipeline_analyzer", "kernel_stats", "overview_page", "tensorflow_stats"


def laid_out(name, tool, tqx=""):
    return xplainer.xspace_to_tool_data(
        ["unused"], tool + "^", tqx, lambda *_: (stored(name, tool, "raw"), True)
    )


def typed(text):
    """Tells 1 from 1.0."""
    return json.loads(text, parse_int=lambda digits: ("integer", digits))


def gpu_column_rule(name, field):
    names_its_gpu = b"Nvidia GPU" in stored(name, "tensorflow_stats", "raw")
    defect = "the Tensor Core column is lost when the device type is not plain `GPU`"
    return Rule(defect, field, lambda _: names_its_gpu)


@pytest.mark.parametrize(("name", "tool"), stored_answers(*TABLE_TOOLS))
def test_stored_bytes_give_the_stored_tables(name, tool):
    answers = typed(laid_out(name, tool)), typed(stored(name, tool, "json"))
    column = "gpu_tensorcore_utilization"
    rules = [gpu_column_rule(name, field) for field in (f"cols/{column}", f"rows/*/{column}")]
    for tables in zip(*answers, strict=True):
        if not any(tables):
            assert tables[0] == tables[1]
            continue
        ours, theirs = map(keyed, tables)
        compare("layouts of the bytes of 2021", ours, theirs, rules, tolerance=0)


@pytest.mark.parametrize(("name", "tool"), stored_answers("kernel_stats", "tensorflow_stats"))
def test_stored_bytes_give_the_stored_csv(name, tool):
    ours, theirs = laid_out(name, tool, "out:csv;"), stored(name, tool, "csv").decode()
    if "TensorCore utilization" in ours and "TensorCore utilization" not in theirs:
        assert gpu_column_rule(name, "").holds(None)
        ours = "".join(line.rpartition(",")[0] + "\r\n" for line in ours.splitlines())
    assert ours == theirs


@pytest.mark.parametrize(("name", "tool"), stored_answers("tf_data_bottleneck_analysis"))
def test_stored_bytes_give_the_stored_pipelines(name, tool):
    """The original's rows follow hash order."""

    def in_order(text):
        return [table | {"rows": sorted(table["rows"], key=by_cells)} for table in typed(text)]

    def by_cells(row):
        return json.dumps(row, sort_keys=True)

    ours, theirs = in_order(laid_out(name, tool)), in_order(stored(name, tool, "json"))
    compare("layouts of the bytes of 2021", ours, theirs, tolerance=0)


@pytest.mark.parametrize(
    ("name", "tool"), stored_answers("memory_profile", "pod_viewer", "trace_viewer")
)
def test_stored_bytes_give_the_stored_json(name, tool):
    assert json.loads(laid_out(name, tool)) == stored_json(name, tool)


@pytest.mark.parametrize("name", ["tf211-two-hosts", "tf24-gpu-t4-keras-one-batch"])
@pytest.mark.parametrize(
    ("old", "new", "skipped"),
    [
        ("input_pipeline_analyzer^", "input_pipeline_analyzer", 1),
        ("overview_page^", "overview_page", 0),
        ("tensorflow_stats", "framework_op_stats", 0),
    ],
)
def test_figures_are_todays(name, old, new, skipped):
    compared = 0
    tables = convert(old, capture(name)), convert(new, capture(name))[skipped:]
    for then, now in zip(*tables, strict=True):
        if not then or then["cols"][0]["id"] == "tip_type":
            continue
        for then_row, now_row in zip(rows(then), rows(now), strict=True):
            now_row = {column.lower(): value for column, value in now_row.items()}
            assert all(now_row[column.lower()] == value for column, value in then_row.items())
            compared += 1
    assert compared > 0


def test_a_tpu_gets_the_general_step_columns(tmp_path):
    space = new_xspace()
    core = PlaneBuilder(space, "/device:TPU:0")
    core.declare("dot", hlo_category="convolution", program_id=1, symbol_id=1)
    core.declare("infeed", hlo_category="infeed", program_id=1, symbol_id=2)
    core.add("Steps", "0", 0, 10_000, group_id=0)
    core.add("XLA Ops", "infeed", 0, 2000, group_id=0)
    core.add("XLA Ops", "dot", 2000, 5000, group_id=0)
    steps = convert("overview_page^", write_xspace(space, tmp_path / "tpu.xplane.pb"))[1]
    assert steps["cols"] == convert("overview_page^", OWN / "tf219-eager")[1]["cols"]
    (step,) = rows(steps)
    assert (step["deviceComputeTimeMs"], step["infeedTimeMs"], step["otherTimeMs"]) == (5, 2, 3)
    assert steps["p"]["infeed_time_ms_avg"] == "2.0"


STORED_AS = {
    "framework_op_stats": "tensorflow_stats",
    "input_pipeline_analyzer": "input_pipeline",
    "overview_page": "overview_page",
}


@pytest.fixture
def run_of_results(tmp_path):
    folder = tmp_path / "logs/plugins/profile/old"
    for host in "cpu-0", "cpu-1":
        for tool, suffix in STORED_AS.items():
            output = folder / f"{host}.{suffix}.pb"
            source = OWN / "tf211-two-hosts" / f"{host}.xplane.pb"
            run("convert", tool, source, "--format=proto", "-o", output)
    return folder


def test_a_run_of_stored_results(run_of_results, tmp_path):
    logs, source = tmp_path / "logs", OWN / "tf211-two-hosts"
    assert set(run("tools", logs).stdout.split()) == set(STORED_AS)
    for tool in *STORED_AS, "overview_page^":
        answer, expected = (convert(tool, path, "--host=cpu-1") for path in (logs, source))
        assert answer[:3] == expected[:3]
    assert "shows one host: cpu-0" in run("convert", "overview_page", logs).stderr
    assert "without the events" in run("convert", "trace_viewer", logs, status=1).stderr
    run("convert", "all", logs, "-o", tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 2 * len(STORED_AS)


def test_an_xspace_wins_over_stored_results(run_of_results):
    shutil.copy(OWN / "tf219-eager/cpu-0.xplane.pb", run_of_results)
    assert convert("overview_page", run_of_results) == convert("overview_page", OWN / "tf219-eager")


def test_a_damaged_stored_result(run_of_results):
    path = run_of_results / "cpu-0.overview_page.pb"
    path.write_bytes(path.read_bytes()[:100])
    assert f"{path}: damaged" in run("convert", "overview_page", run_of_results, status=1).stderr


def test_tensorflows_own_results_without_an_xspace():
    session = capture("odd-outputs-without-xplane")
    assert run("tools", session).stdout.split() == ["overview_page", "input_pipeline_analyzer"]
    steps = convert("overview_page", session)[1]
    assert steps["p"]["hardware_type"] == "GPU" and rows(steps)
    assert steps == convert("input_pipeline_analyzer", session)[1]


def test_tensorflows_own_results_beside_a_trace(tmp_path):
    source = capture("tf23-gpu-turing-steps-batch128")
    for file in source.iterdir():
        if not file.name.endswith(".xplane.pb"):
            shutil.copy(file, tmp_path)

    def kernel_us(path):
        return sum(row["total_duration_us"] for row in rows(convert("kernel_stats", path)))

    def heap_at_peak(path):
        allocator = convert("memory_profile", path)["memoryProfilePerAllocator"]["GPU_0_bfc"]
        assert allocator["sampledTimelineSnapshots"]
        return allocator["profileSummary"]["peakStats"]["heapAllocatedBytes"]

    assert kernel_us(tmp_path) == pytest.approx(kernel_us(source))
    assert heap_at_peak(tmp_path) == heap_at_peak(source)
    assert "sampledTimeline" not in run("convert", "memory_profile^", tmp_path).stdout
    recorded = json.loads(gzip.decompress((source / "host-0.trace.json.gz").read_bytes()))
    traces = convert("trace_viewer", tmp_path), recorded
    ours, theirs = (
        [e for e in trace["traceEvents"] if e.get("ph") in ("X", "i")] for trace in traces
    )
    assert len(ours) == len(theirs) > 0
