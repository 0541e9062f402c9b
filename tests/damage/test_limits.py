"""Input beyond a stated limit is refused in one line, quickly and in little memory."""

import gzip

import pytest

from tests.damage import riegeli_files
from tests.damage.capped import run_capped
from tests.damage.riegeli_files import varint
from tests.hlo.programs import Program, gpu_capture
from tests.support.captures import OWN
from tests.support.program import SANITIZER

MIB = 1 << 20
XSPACE = (OWN / "jax-cpu-mlp/cpu-0.xplane.pb").read_bytes()
EVENT = b'{"ph": "X", "name": "a", "ts": 1, "dur": 1'
# The numbers of the fields in mindspore_graph.proto.
OUTPUTS, ATTRIBUTE, VALUES = 4, 5, 18


def gzip_bomb(start, filler):
    """4 MB that inflate to 4 GiB."""
    return gzip.compress(start) + gzip.compress(filler * MIB) * 4096


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def refusal(path, *command, **options):
    process = run_capped(*(command or ["convert", "trace_viewer"]), path, status=1, **options)
    (line,) = process.stderr.splitlines()
    assert f"{path}: " in line
    return line


@pytest.mark.parametrize(
    ("name", "start", "filler"),
    [
        ("host.xplane.pb.gz", XSPACE, b"\0"),
        ("host.json.gz", b'{"traceEvents": [', b" "),
        ("host.summary.pb", b"", b"\0"),
    ],
    ids=["xspace", "json", "summary"],
)
def test_gzip_expansion(name, start, filler, tmp_path):
    (tmp_path / name).write_bytes(gzip_bomb(start, filler))
    line = refusal(tmp_path / name, "convert", "overview_page")
    assert "expands over 400 times" in line


def test_riegeli_expansion(tmp_path):
    path = tmp_path / "host.xplane.riegeli"
    path.write_bytes(riegeli_files.SIGNATURE + riegeli_files.chunk(b"z", 1, 40 * MIB) * 1000)
    assert "over 1000 times as large" in refusal(path)


@pytest.mark.parametrize("record_count", [1, 2**50])
def test_a_riegeli_chunk_that_claims_a_huge_table_of_sizes(record_count, tmp_path):
    path, sizes = tmp_path / "host.xplane.riegeli", varint(2**40)
    chunk = riegeli_files.chunk(b"z" + varint(len(sizes)) + sizes + varint(9), record_count, 9)
    path.write_bytes(riegeli_files.SIGNATURE + chunk)
    assert "no record is readable" in refusal(path)


def test_a_length_beyond_the_file_reserves_nothing(tmp_path):
    path = tmp_path / "host.xplane.pb"
    path.write_bytes(XSPACE + b"\x0a" + varint(2**62) + b"\x12" + varint(2**61) + b"name")
    assert f"{path.name}: cut off" in run_capped("convert", "trace_viewer", path).stderr


@pytest.mark.parametrize(
    "start",
    [b'{"traceEvents": [' + EVENT + b', "args": ', b'{"traceEvents": [], "beside": '],
    ids=["in an event", "beside the events"],
)
@pytest.mark.parametrize("level", [b"[", b'{"":'], ids=["arrays", "objects"])
def test_json_nesting(start, level, tmp_path):
    path = tmp_path / "host.json.gz"
    path.write_bytes(gzip.compress(start) + gzip.compress(level * (MIB // len(level))) * 100)
    assert "deeper than 100 levels" in refusal(path)


def test_json_within_the_limit_on_nesting(tmp_path):
    path, deep = tmp_path / "host.json", b"[" * 98 + b'"\\"' + b"[" * 200 + b'"' + b"]" * 98
    path.write_bytes(b'{"traceEvents": [%s, "args": {"k": %s}}], "k": %s}' % (EVENT, deep, deep))
    assert run_capped("export", "events", path, "-o", "-").stdout.count("\n") == 2


def test_json_nesting_in_a_mindspore_job(tmp_path):
    path = tmp_path / "pipeline_profiling_0.json"
    path.write_bytes(gzip.compress(b"[" * MIB) * 100)
    error = run_capped("convert", "minddata_pipeline", tmp_path, status=1).stderr
    assert f"{path}: " in error and "deeper than 100 levels" in error


IN_AN_EVENT = b'{"traceEvents": [' + EVENT + b', "args": {"k": "', b'"}}]}'
BESIDE_THE_EVENTS = b'{"traceEvents": [], "beside": "', b'"}'


def write_long_string(path, around, mebibytes):
    # Hardly compressed at first, so that the limit on expansion does not come sooner.
    start = gzip.compress(around[0] + b"a" * 2 * MIB, compresslevel=0)
    path.write_bytes(start + gzip.compress(b"a" * MIB) * (mebibytes - 2) + gzip.compress(around[1]))
    return path


@pytest.mark.parametrize("mebibytes", [256, 600])
@pytest.mark.parametrize("around", [IN_AN_EVENT, BESIDE_THE_EVENTS], ids=["in an event", "beside"])
def test_the_size_of_one_json_value(around, mebibytes, tmp_path):
    path = write_long_string(tmp_path / "host.json.gz", around, mebibytes)
    assert "larger than 256 MiB" in refusal(path)


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer cannot run under a cap")
def test_running_out_of_memory_on_a_long_value(tmp_path):
    path = write_long_string(tmp_path / "host.json.gz", IN_AN_EVENT, 100)
    ended = run_capped("explain", path, status=1, memory_bytes=500 * MIB)
    assert ended.stderr == "xplainer: out of memory\n"


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer cannot run under a cap")
@pytest.mark.parametrize("name", ["torch-cpu-slow-loader", "jax-cpu-input-bound"])
def test_any_cap_on_memory_gives_the_answer_or_one_line(name):
    answer, statuses = run_capped("explain", OWN / name).stdout, set()
    for mebibytes in range(8, 120):
        if run_capped("--version", status=None, memory_bytes=mebibytes * MIB).returncode != 0:
            continue  # The system cannot even load the program.
        ended = run_capped("explain", OWN / name, status=None, memory_bytes=mebibytes * MIB)
        statuses.add(ended.returncode)
        if ended.returncode == 0:
            assert ended.stdout == answer
            break
        (line,) = ended.stderr.splitlines()
        assert ended.returncode == 1 and "out of memory" in line, mebibytes
    assert statuses == {0, 1}


def test_a_module_with_deep_shapes_is_skipped(tmp_path):
    shape = b""
    for _ in range(20_000):
        shape = field(4, shape)
    # The shape of an instruction of a computation of the module.
    program = field(1, field(1, b"jit_f") + field(3, field(2, field(3, shape))))
    path = gpu_capture(tmp_path, {1: program}, ["op"])
    assert "jit_f(1) is damaged and was skipped" in run_capped("convert", "hlo_stats", path).stderr


@pytest.mark.parametrize("depth", [5, 20_000])
def test_nesting_in_a_mindspore_graph(depth, tmp_path):
    path, value = tmp_path / "ms_output_0.pb", b""
    for _ in range(depth):
        value = field(VALUES, value)
    node = field(2, b"1") + field(3, b"Add") + field(ATTRIBUTE, field(2, value))
    path.write_bytes(field(1, node) + field(OUTPUTS, field(1, b"1")))
    if depth < 100:
        assert "graph_viewer" in run_capped("tools", path).stdout
    else:
        assert "graph is truncated or damaged" in refusal(path, "tools")


def test_a_deep_backend_config_costs_only_its_op(tmp_path):
    program = Program()
    program.call("op", "f32[4,4]", "__cublas$gemm", "f32[4,4]", "f32[4,4]")
    instruction = program.module.computations[0].instructions[-1]
    instruction.backend_config = b'{"gemm_backend_config":' + b"[" * MIB + b"]" * MIB + b"}"
    path = gpu_capture(tmp_path, {1: program}, ["op"])
    assert '"op"' in run_capped("convert", "hlo_stats", path).stdout
    text = run_capped("convert", "graph_viewer", path, "--param=type=long_txt").stdout
    assert "__cublas$gemm" in text
