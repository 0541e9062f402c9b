"""A cut-off capture gives exactly the events that lie whole before the cut, and says so."""

import gzip
import itertools
import json
import random
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import xplainer

from tests.damage import riegeli_files
from tests.pytorch.traces import span
from tests.support.captures import OWN
from tests.support.program import rows, run
from tests.support.raw import PlaneBuilder, new_xspace

TENSORFLOW = OWN / "tf211-slow-map/cpu-0.xplane.pb"
RIEGELI = OWN / "jax-cpu-riegeli/cpu-0.xplane.riegeli"
PYTORCH = OWN / "torch-cpu-flops/cpu-0.pt.trace.json.gz"
# The numbers of the fields in xplane.proto.
PLANES, LINES, EVENTS, EVENT_NAMES, MAP_KEY = 1, 3, 4, 4, 1


def fields(data, start, end):
    """Each field's number, and its integer or where its bytes start, and where it ends."""

    def varint():
        nonlocal start
        value, shift = 0, 0
        while shift == 0 or data[start - 1] >= 128:
            value, shift, start = value | data[start] % 128 << shift, shift + 7, start + 1
        return value

    while start < end:
        tag, value = varint(), varint()
        if tag % 8 == 2:
            value, start = start, start + value
        yield tag >> 3, value, start


def spans_of(number, data, start, end):
    return [(first, last) for field, first, last in fields(data, start, end) if field == number]


def events_before(cut, data):
    """The name and times of each event that ends within the first `cut` bytes of an XSpace."""
    events, planes = [], new_xspace().FromString(data).planes
    for plane, stored in zip(planes, spans_of(PLANES, data, 0, len(data)), strict=True):
        entries = [entry for entry in spans_of(EVENT_NAMES, data, *stored) if entry[1] <= cut]
        named = {spans_of(MAP_KEY, data, *entry)[0][0] for entry in entries}
        for line, stored_line in zip(plane.lines, spans_of(LINES, data, *stored), strict=True):
            ends = [end for _, end in spans_of(EVENTS, data, *stored_line)]
            for event, end in zip(line.events, ends, strict=True):
                key = event.metadata_id
                name = plane.event_metadata[key].name if key in named else f"unknown #{key}"
                if end <= cut:
                    events.append(
                        (line.timestamp_ns * 1000 + event.offset_ps, event.duration_ps, name)
                    )
    return events


def from_first(events):
    """Times count from the capture's start, which a cut may move."""
    first_ps = min((start_ps for start_ps, _, _ in events), default=0)
    return Counter((start_ps - first_ps, *rest) for start_ps, *rest in events)


def read(path, content):
    """The events that the program finds in `content`, and what it says."""
    path.write_bytes(content)
    process = run("export", "xspace", path, "-o", "-", text=False)
    return events_before(len(process.stdout), process.stdout), process.stderr.decode()


def says_cut(said, path):
    return any(f"{path.name}: " in line and "cut off" in line for line in said.splitlines())


def small_xspace(start_us=0):
    space = new_xspace()
    host, gpu = PlaneBuilder(space, "/host:CPU"), PlaneBuilder(space, "/device:GPU:0", 1)
    for i in range(3):
        host.add(f"thread {i % 2}", f"op {i}", start_us + 10 * i, 5 + i, correlation_id=i)
        gpu.add("Stream #1", f"kernel {i % 2}", start_us + 10 * i + 7, 2, correlation_id=i)
    return space.SerializeToString()


def seeded_cuts(first, end, count):
    return sorted(random.Random(end).sample(range(first, end), count))


def test_an_xspace_cut_at_every_other_byte(tmp_path):
    data, path = small_xspace(), tmp_path / "host.xplane.pb"
    between_planes = {end for _, end in spans_of(PLANES, data, 0, len(data))}
    for cut in range(data.index(b"/host:CPU") + len("/host:CPU"), len(data), 2):
        events, said = read(path, data[:cut])
        assert sorted(events) == sorted(events_before(cut, data)), cut
        assert says_cut(said, path) == (cut not in between_planes), cut


def test_a_recorded_xspace(tmp_path):
    data, path = TENSORFLOW.read_bytes(), tmp_path / "host.xplane.pb"
    names = set()
    for cut in seeded_cuts(100, len(data), 15):
        events, said = read(path, data[:cut])
        assert from_first(events) == from_first(events_before(cut, data)), cut
        assert f"{path.name}: cut off at byte {cut}" in said
        names |= {name for _, _, name in events}
    assert "unknown #1" in names and "IteratorGetNext" in "".join(names)


def test_a_gzipped_xspace(tmp_path):
    data, path = TENSORFLOW.read_bytes(), tmp_path / "host.xplane.pb.gz"
    packed = gzip.compress(data, mtime=0)
    # The last cuts lose only the checksum.
    for cut in *seeded_cuts(300, len(packed), 10), len(packed) - 8, len(packed) - 1:
        inflated = zlib.decompressobj(wbits=31).decompress(packed[:cut])
        events, said = read(path, packed[:cut])
        assert from_first(events) == from_first(events_before(len(inflated), data)), cut
        assert says_cut(said, path), cut


def test_riegeli_records(tmp_path):
    records, path = [small_xspace(100 * i) for i in range(4)], tmp_path / "host.xplane.riegeli"
    first_chunk = riegeli_files.SIGNATURE + riegeli_files.plain_chunk(records[:2])
    data = first_chunk + riegeli_files.plain_chunk(records[2:])
    for cut in *range(data.index(records[0]), len(data), 17), len(first_chunk), len(data):
        expected = [e for each in records for e in events_before(cut - data.index(each), each)]
        events, said = read(path, data[:cut])
        assert sorted(events) == sorted(expected), cut
        assert says_cut(said, path) == (cut not in (len(first_chunk), len(data))), cut


def test_a_recorded_riegeli_file_gives_more_the_later_it_is_cut(tmp_path):
    data, path = RIEGELI.read_bytes(), tmp_path / RIEGELI.name
    chunk_end = 104 + int.from_bytes(data[72:80], "little")
    found = []
    for cut in *range(2000, chunk_end, 2000), chunk_end + 1:
        events, said = read(path, data[:cut])
        assert says_cut(said, path), cut
        found.append(Counter(duration_ps for _, duration_ps, _ in events))
    assert all(earlier <= later for earlier, later in itertools.pairwise(found))
    assert found[-3].total() > 0 and found[0] < found[-1]
    assert sorted(events) == sorted(read(path, data)[0])


def chrome_trace(opening, closing):
    """The text, and each event with the position of its end."""
    text, ends = opening, {}
    for i, name in enumerate(["plain", 'a "}, {" b', "é\U0001f600", "back\\slash"]):
        event = span("op", name, 10 * i, 2.5, args={"shape": [[1, -2e3], {"on": True}], "no": None})
        text += (b", " if i else b"") + json.dumps(event, ensure_ascii=i % 2 == 0).encode()
        ends[10_000_000 * i, 2_500_000, name] = len(text)
    return text + closing, ends


def test_json(tmp_path):
    opening, path = b'{"traceEvents": [', tmp_path / "host.json"
    text, ends = chrome_trace(opening, b'], "note": {"a": "}", "b": [true]}, "version": 1.5e3}')
    for cut in [*range(len(opening), len(text), 13), *ends.values()]:
        events, said = read(path, text[:cut])
        assert events == [event for event, end in ends.items() if end <= cut], cut
        assert says_cut(said, path), cut


def test_a_bare_array_may_stay_open_between_events(tmp_path):
    (text, ends), path = chrome_trace(b"[", b"]"), tmp_path / "host.json"
    for count, end in enumerate(ends.values(), 1):
        assert read(path, text[:end]) == (list(ends)[:count], "")
        events, said = read(path, text[: end - 1])
        assert events == list(ends)[: count - 1] and says_cut(said, path)


def test_gzipped_json(tmp_path):
    (text, ends), path = chrome_trace(b'{"traceEvents": [', b"]}"), tmp_path / "host.json.gz"
    packed = gzip.compress(text, mtime=0)
    for cut in range(len(packed) // 2, len(packed), 7):
        size = len(zlib.decompressobj(wbits=31).decompress(packed[:cut]))
        events, said = read(path, packed[:cut])
        assert events == [event for event, end in ends.items() if end <= size], cut
        assert says_cut(said, path), cut


@pytest.fixture(params=[TENSORFLOW, RIEGELI, PYTORCH], ids=["xspace", "riegeli", "pytorch"])
def cut_file(request, tmp_path):
    path = tmp_path / request.param.name
    path.write_bytes(request.param.read_bytes()[:14_000])
    return path


def commands(path):
    out = path.parent / "out"
    return [
        ["tools", path],
        ["convert", "all", path, "-o", out],
        ["convert", "kernel_stats", path],
        ["convert", "trace_viewer@", path],
        ["explain", path],
        ["report", path, "-o", out / "report.html"],
        ["summarize", path, "-o", out / "host.summary.pb"],
        ["export", "events", path, "-o", "-"],
        ["export", "perfetto", path, "-o", out / "trace"],
    ]


def test_every_command_states_the_loss_once(cut_file):
    for command in commands(cut_file):
        assert run(*command).stderr.count(f"{cut_file.name}: ") == 1, command


def test_strict_makes_it_an_error(cut_file):
    for command in commands(cut_file):
        process = run(*command, "--strict", status=1)
        assert says_cut(process.stderr, cut_file) and process.stdout == "", command
    assert [path for path in cut_file.parent.rglob("*") if path.is_file()] == [cut_file]


def test_a_request_for_what_is_missing_also_states_the_loss(cut_file):
    said = run("convert", "graph_viewer", cut_file, "--param=program_id=999", status=1).stderr
    assert says_cut(said, cut_file)


def test_diff_says_which_run_is_cut_off(cut_file):
    whole = OWN / "jax-cpu-mlp"
    # This XSpace's names are all cut off, so that none of its events counts as work.
    said = run("diff", whole, cut_file, status=int(cut_file.suffix == ".pb")).stderr
    assert "new" in said and says_cut(said, cut_file)
    assert says_cut(run("diff", cut_file, whole, "--strict", status=1).stderr, cut_file)


def test_strict_accepts_a_whole_file():
    for path in TENSORFLOW, RIEGELI, PYTORCH:
        assert run("explain", path, "--strict").stdout == run("explain", path).stdout


def test_the_loss_leads_the_diagnostics_and_findings_also_of_a_summary(cut_file):
    summary = cut_file.with_name("host.summary.pb")
    run("summarize", cut_file, "-o", summary)
    for path in cut_file, summary:
        for tool in "overview_page", "input_pipeline_analyzer":
            diagnostics = rows(json.loads(run("convert", tool, path).stdout)[-1])
            assert says_cut(diagnostics[0]["message"], cut_file), tool
        first = json.loads(run("explain", path, "--format=json").stdout)["findings"][0]
        assert first["kind"] == "capture_problem" and says_cut(first["summary"], cut_file)
    assert says_cut(run("explain", summary, "--strict", status=1).stderr, cut_file)


def test_python_logs_the_loss_or_raises_it(cut_file, caplog):
    with ThreadPoolExecutor(1) as pool:
        for executor in None, pool:
            caplog.clear()
            assert "overview_page" in xplainer.open(cut_file, executor=executor).tools
            assert says_cut(caplog.text, cut_file)
            with pytest.raises(xplainer.Error, match="cut off"):
                xplainer.open(cut_file, executor=executor, strict=True)
            with pytest.raises(xplainer.Error, match="cut off"):
                xplainer.diff(TENSORFLOW, cut_file, executor=executor, strict=True)
