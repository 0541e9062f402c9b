"""Graph files, handled here as lists of (field, value) so that no schema of ours is involved."""

import random
import stat
import struct

import pytest

from tests.mindspore import jobs
from tests.mindspore.jobs import CAST, MATMUL, Export
from tests.support.captures import SHARED, needs_shared
from tests.support.program import run

NODE, NAME, PARAMETER, OUTPUT, CONSTANT = 1, 2, 3, 4, 5


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(fields):
    parts = []
    for field, value in fields:
        if isinstance(value, int):
            parts.append(varint(field << 3) + varint(value))
            continue
        data = encode(value) if isinstance(value, list) else value
        data = data.encode() if isinstance(data, str) else data
        parts.append(varint(field << 3 | 2) + varint(len(data)) + data)
    return b"".join(parts)


def decode(data):
    """One level, of varints and bytes."""
    stream, fields = iter(data), []

    def number(first):
        return first if first < 128 else first & 127 | number(next(stream)) << 7

    for first in stream:
        tag, value = number(first), number(next(stream))
        fields.append((tag >> 3, bytes(next(stream) for _ in range(value)) if tag & 7 else value))
    return fields


def node(name, op_type, inputs, full_name=""):
    shape = [(1, [(1, 8)]), (1, [(1, 4)])]
    tensor = [(1, 14), (2, [(1, 10), (2, shape)])]
    edges = [(1, [(1, each)]) for each in inputs]
    return NODE, [*edges, (2, name), (3, op_type), (6, tensor), (8, full_name)]


def graph(*nodes, output, constants=()):
    values = [(CONSTANT, [(1, key), (2, value)]) for key, value in constants]
    return encode([*nodes, (NAME, "g"), (PARAMETER, [(1, "x")]), (OUTPUT, [(1, output)]), *values])


def model(bare):
    return encode([(1, 1), (4, bare)])


HALF = [(1, 14), (8, [(3, struct.pack("<2e", 0.5, -3)), (4, 2), (5, 10)])]
SEVEN = [(1, 4), (3, 7)]
FORK = graph(
    node("sum", "Add", ["left", "right"]),
    node("right", "MatMul", ["x", "half"], MATMUL),
    node("left", "Cast", ["x", "seven"], CAST),
    output="sum",
    constants=[("half", HALF), ("seven", SEVEN)],
)


def exported(tmp_path, content, *flags, **options):
    jobs.write(tmp_path, {"net.pb": content})
    return Export(tmp_path / "net.pb", *flags, **options)


@pytest.mark.parametrize("wrap", [bytes, model])
def test_inputs_are_visited_left_to_right(wrap, tmp_path):
    result = exported(tmp_path, wrap(FORK))
    expected = graph(
        node("1", "Cast", ["x", "cst1"], CAST),
        node("2", "MatMul", ["x", "cst2"], MATMUL),
        node("3", "Add", ["1", "2"]),
        output="3",
        constants=[("cst1", SEVEN), ("cst2", HALF)],
    )
    assert result.files == {"ms_output_net.pb": model(expected)}
    assert stat.S_IMODE((result.folder / "ms_output_net.pb").stat().st_mode) == 0o400


def test_inputs_are_visited_right_to_left_in_2020(tmp_path):
    expected = graph(
        node("1", "MatMul", ["x", "cst1"], MATMUL),
        node("2", "Cast", ["x", "cst2"], CAST),
        node("3", "Add", ["2", "1"]),
        output="3",
        constants=[("cst1", HALF), ("cst2", SEVEN)],
    )
    assert exported(tmp_path, FORK, "--dialect=2020").files["ms_output_net.pb"] == model(expected)


def test_a_long_chain_that_starts_without_inputs(tmp_path):
    chain = [node(str(i), "Op", [str(i - 1)] if i > 1 else []) for i in range(1, 30_001)]
    content = graph(*chain, output="30000")
    assert exported(tmp_path, content).files["ms_output_net.pb"] == model(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (FORK[:-3], "truncated"),
        (encode(decode(FORK)[:2]), "truncated"),
        (model(FORK)[:-3], "truncated"),
        (graph(node("a", "Op", ["b"]), node("b", "Op", ["a"]), output="a"), "cycle"),
        (graph(node("a", "Op", []), node("a", "Op", []), output="a"), "two nodes are named a"),
    ],
    ids=["empty", "cut", "cut-between-nodes", "cut-model", "cycle", "repeat"],
)
def test_bad_graphs(content, cause, tmp_path):
    result = exported(tmp_path, content, status=1)
    assert f"{tmp_path}/net.pb: " in result.said and cause in result.said
    assert result.files == {}


@pytest.mark.parametrize("place", ["job/net.pb", "job/rank_0/graphs/ms_output_net.pb", "net.pb"])
def test_the_viewer_shows_the_jobs_times(place, tmp_path):
    paths = [jobs.write(tmp_path / "job", jobs.ascend_files())]
    jobs.write(tmp_path, {place: FORK})
    if place == "net.pb":
        paths.append(tmp_path / place)
    text = run("convert", "graph_viewer", *paths, "--param=type=long_txt").stdout
    [line] = [line for line in text.splitlines() if line.lstrip().startswith("MatMul-op2 =")]
    for shown in "float16[8,4]", MATMUL, "{0.5, -3}", "1500.000 us in 3 run(s), 500.000 us each":
        assert shown in line


def shuffled_and_renamed(bare, rng):
    fields = decode(bare)
    name_field = {NODE: 2, CONSTANT: 1}
    names = [dict(decode(value))[name_field[f]] for f, value in fields if f in name_field]
    new_names = {name: b"n%d" % rng.getrandbits(48) for name in names}

    def renamed(message, field):
        return [(f, new_names.get(v, v) if f == field else v) for f, v in decode(message)]

    def changed(field, value):
        if field == NODE:
            return [(f, renamed(v, 1) if f == 1 else v) for f, v in renamed(value, 2)]
        return renamed(value, 1) if field in (OUTPUT, CONSTANT) else value

    fields.sort(key=lambda entry: (entry[0], rng.random() if entry[0] in name_field else 0))
    return encode([(field, changed(field, value)) for field, value in fields])


@needs_shared
@pytest.mark.parametrize("seed", range(3))
def test_the_sample_graph_is_restored(seed, tmp_path):
    samples = SHARED / "mindspore/graph"
    content = shuffled_and_renamed((samples / "lenet.pb").read_bytes(), random.Random(seed))
    written = exported(tmp_path, content, "--dialect=2020").files["ms_output_net.pb"]
    assert written == (samples / "ms_output_lenet.pb").read_bytes()
