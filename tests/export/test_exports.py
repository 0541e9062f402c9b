"""Each export, read back by the library that its users would use."""

import csv
import io
import re
from collections import Counter, defaultdict
from decimal import Decimal

import pytest
import xplainer
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from tests.pytorch.traces import exported_events, training_step, write_trace
from tests.support.captures import capture, xspace_files
from tests.support.program import convert, rows, run
from tests.support.raw import PlaneBuilder, new_xspace, read_events, write_xspace
from tests.support.xprof import xprof_json


def has_unknown_fields(message):
    for field, value in message.ListFields():
        if field.message_type and any(
            map(has_unknown_fields, value if field.is_repeated else [value])
        ):
            return True
    return len(UnknownFieldSet(message)) > 0


class Perfetto:
    """Replays an export as Perfetto does, checking that every track balances."""

    def __init__(self, path):
        data = run("export", "perfetto", path, "-o", "-", text=False).stdout
        self.trace = Trace.FromString(data)
        self.tracks, self.slices, self.samples = {}, [], []
        self._texts = defaultdict(dict)
        self._open, self._now = defaultdict(list), Counter()
        for packet in self.trace.packet:
            self._take(packet)
        assert not any(self._open.values())

    def _take(self, packet):
        if packet.HasField("track_descriptor"):
            self.tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        for field, entries in packet.interned_data.ListFields():
            for entry in entries:
                self._texts[field.name][entry.iid] = (
                    getattr(entry, "name", None) or entry.str.decode()
                )
        if not packet.HasField("track_event"):
            return
        event, uuid = packet.track_event, packet.track_event.track_uuid
        assert packet.timestamp >= self._now[uuid]
        self._now[uuid] = packet.timestamp
        if event.type == TrackEvent.TYPE_COUNTER:
            self.samples.append(
                (self.tracks[uuid].name, packet.timestamp, event.double_counter_value)
            )
        elif event.type == TrackEvent.TYPE_SLICE_END:
            self._open[uuid].pop()["end"] = packet.timestamp
        else:
            name = self._texts["event_names"][event.name_iid]
            track = self.tracks[uuid].name
            self.slices.append(dict(name=name, track=track, start=packet.timestamp, event=event))
            self._open[uuid].append(self.slices[-1])

    def args(self, event):
        texts = self._texts["debug_annotation_string_values"]
        values = {}
        for arg in event.debug_annotations:
            kind = arg.WhichOneof("value")
            value = (
                texts[arg.string_value_iid] if kind == "string_value_iid" else getattr(arg, kind)
            )
            values[self._texts["debug_annotation_names"][arg.name_iid]] = value
        return values

    def arrows(self):
        sources = {id_: s["name"] for s in self.slices for id_ in s["event"].flow_ids}
        ends = [(id_, s["name"]) for s in self.slices for id_ in s["event"].terminating_flow_ids]
        return Counter((sources[id_], name) for id_, name in ends)


@pytest.fixture
def small(tmp_path):
    space = new_xspace()
    host = PlaneBuilder(space, "/host:CPU")
    host.add("main", "train", 0, 100, _r=1, step_num=7, loss=0.5, note="a")
    host.add("main", "dense/MatMul:MatMul", 10, 30)
    host.add("main", "launch", 12, 2, correlation_id=1)
    host.add("main", '=crossing, "late"', 90, 30)
    gpu = PlaneBuilder(space, "/device:GPU:0")
    for start in 20, 30:
        gpu.add("Stream #1", "gemm", start, 5.0005, correlation_id=1, tf_op="dense/MatMul:MatMul")
    gpu.add("_counters_", "power", 25, 0, watts=300)
    return write_xspace(space, tmp_path / "worker.xplane.pb")


@pytest.fixture
def torch_trace(tmp_path):
    events = [event for n in range(3) for event in training_step(1000 * n, n, "today")]
    return write_trace(tmp_path / "rank0.pt.trace.json", events)


def test_perfettos_rows_are_ordered_by_a_plain_track_under_their_process(small):
    perfetto = Perfetto(small)
    rows = {p.track_event.track_uuid for p in perfetto.trace.packet if p.HasField("track_event")}
    assert len(rows) > 2
    for row in rows:
        group = perfetto.tracks[perfetto.tracks[row].parent_uuid]
        assert group.child_ordering == group.EXPLICIT
        assert not group.HasField("process") and not group.HasField("thread")
        assert perfetto.tracks[group.parent_uuid].process.process_name == f"worker {group.name}"


def test_perfetto_keeps_overlaps_flows_counters_and_arguments(small):
    perfetto = Perfetto(small)
    assert not has_unknown_fields(perfetto.trace)
    on_host = [s for s in perfetto.slices if s["track"].startswith("main")]
    assert [(s["name"], s["start"], s["end"]) for s in on_host] == [
        ("train 7", 0, 100_000),
        ("dense/MatMul:MatMul", 10_000, 40_000),
        ("launch", 12_000, 14_000),
        ('=crossing, "late"', 90_000, 120_000),
    ]
    assert (
        perfetto.args(on_host[0]["event"]).items()
        >= {"loss": 0.5, "note": "a", "step_num": 7}.items()
    )
    assert perfetto.arrows() == {("launch", "gemm"): 2}
    assert perfetto.samples == [("power", 25_000, 300)]


@pytest.mark.parametrize(
    "name",
    ["tf211-two-hosts", "torch-cpu-flops", "kineto-h100-bert-stacks", "jax010-tpu-v6e-pallas"],
)
def test_perfettos_slices_are_the_rows_of_the_event_table(name):
    perfetto = Perfetto(capture(name))
    assert not has_unknown_fields(perfetto.trace)
    text = run("export", "events", capture(name), "-o", "-", "--dialect", "verbatim").stdout
    csv.field_size_limit(1 << 24)
    table = list(csv.DictReader(io.StringIO(text)))
    assert [s["name"] for s in perfetto.slices] == [row["name"] for row in table] != []
    first, first_row = perfetto.slices[0], table[0]
    for slice_, row in zip(perfetto.slices, table, strict=True):
        start_ns = 1000 * (Decimal(row["start_us"]) - Decimal(first_row["start_us"]))
        assert abs(slice_["start"] - first["start"] - start_ns) < 1
        assert abs(slice_["end"] - slice_["start"] - 1000 * Decimal(row["duration_us"])) < 1


def test_the_event_table_has_the_planted_values(small):
    columns = [
        "device",
        "name",
        "start_us",
        "duration_us",
        "self_time_us",
        "step_name",
        "scope",
        "op",
    ]
    assert [[row[column] for column in columns] for row in exported_events(small)] == [
        ["/device:GPU:0", "gemm", "20.0", "5.0005", "5.0005", "train 7", "dense", "MatMul"],
        ["/device:GPU:0", "gemm", "30.0", "5.0005", "5.0005", "train 7", "dense", "MatMul"],
        ["/host:CPU", "train 7", "0.0", "100.0", "60.0", "train 7", "", ""],
        ["/host:CPU", "dense/MatMul:MatMul", "10.0", "30.0", "28.0", "train 7", "dense", "MatMul"],
        ["/host:CPU", "launch", "12.0", "2.0", "2.0", "train 7", "", ""],
        ["/host:CPU", '\'=crossing, "late"', "90.0", "30.0", "30.0", "train 7", "", ""],
    ]


def test_the_event_table_has_every_raw_event_of_xla_with_its_source():
    folder = capture("jax-cpu-mlp")
    raw = [event for event in read_events(xspace_files(folder)[0]) if "hlo_op" in event.stats]
    names = {event.name for event in raw}
    ours = [row for row in exported_events(folder) if row["name"] in names]
    assert Counter((row["name"], Decimal(row["duration_us"]) * 10**6) for row in ours) == Counter(
        (event.name, event.duration_ps) for event in raw
    )
    products = [row for row in ours if row["op"] == "dot_general"]
    assert {row["scope"] for row in products} == {"layer_0", "layer_1", "layer_2"}
    assert all(re.search(r"\.py:\d+$", row["source"]) for row in products)


def test_python_gets_a_typed_arrow_table(small, tmp_path):
    table = xplainer.open(small).events()
    assert [
        str(table.schema.field(name).type) for name in ("op", "start_us", "step", "derived")
    ] == [
        "string",
        "double",
        "int64",
        "bool",
    ]
    last = table.to_pylist()[-1]
    assert (last["name"], last["step"], last["op"]) == ('=crossing, "late"', 0, None)
    space = new_xspace()
    PlaneBuilder(space, "/host:CPU").add("main", "unmarked", 0, 100)
    without_steps = write_xspace(space, tmp_path / "other/host.xplane.pb")
    assert xplainer.open(without_steps).events()["step"].to_pylist() == [None]


def test_xprof_opens_a_pytorch_trace_as_an_xspace(torch_trace, tmp_path):
    run("export", "xspace", torch_trace, "-o", f"{tmp_path}/out/")
    files = [tmp_path / "out/rank0.xplane.pb"]
    kernels = rows(xprof_json(files, "kernel_stats"))
    assert [(row["kernel_name"], row["total_duration_us"]) for row in kernels] == [
        ("gemm_backward", 900),
        ("gemm_forward", 600),
        ("ncclKernel_AllReduce", 150),
    ]
    assert len(rows(xprof_json(files, "overview_page")[1])) == 3
    assert convert("overview_page", files[0]) == convert("overview_page", torch_trace)


def test_merged_records_export_as_their_twin(tmp_path):
    path = tmp_path / "cpu-0.xplane.pb"
    run("export", "xspace", capture("jax-cpu-riegeli"), "-o", path)
    twin = xspace_files(capture("jax-cpu-riegeli-twin"))[0]

    def described(file):
        return Counter(
            repr({**vars(e), "stats": sorted(e.stats.items())}) for e in read_events(file)
        )

    assert described(path) == described(twin)
    assert xprof_json([path], "framework_op_stats") == xprof_json([twin], "framework_op_stats")


def test_several_hosts_export_as_a_folder_of_marked_copies(tmp_path):
    folder = capture("tf211-two-hosts")
    run("export", "xspace", folder, "-o", tmp_path / "out")
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == {
        file.name: file.read_bytes() + b"\xfa\x7c\x13written by xplainer"
        for file in xspace_files(folder)
    }


def test_wrong_usage_changes_nothing(small, tmp_path):
    before = small.read_bytes()
    assert "did you mean perfetto" in run("export", "perfeto", small, "-o", "-", status=2).stderr
    assert "would replace" in run("export", "xspace", small, "-o", tmp_path, status=2).stderr
    assert "names a folder" in run("export", "events", small, "-o", tmp_path, status=2).stderr
    assert "no dialect" in run("export", "xspace", small, "-o", "-", "--dialect=x", status=2).stderr
    assert list(tmp_path.iterdir()) == [small] and small.read_bytes() == before
