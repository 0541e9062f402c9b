"""What Kineto writes that is not JSON, and the corners of the Chrome trace format."""

import json

import pytest

from tests.pytorch.traces import exported_events, training_step, write_trace
from tests.support.program import convert, rows, run
from tests.support.raw import read_events


def kineto_text(name="op", args='"n": 1', header='"rank": 3'):
    return f"""{{"distributedInfo": {{{header}}}, "traceEvents": [
  {{
    "ph": "X", "cat": "cpu_op", "name": "{name}", "pid": 1, "tid": 1,
    "ts": 10, "dur": 5,
    "args": {{
      {args}
    }}
  }}]}}"""


def stored_events(path):
    run("export", "xspace", path, "-o", path.with_suffix(".pb"))
    return read_events(path.with_suffix(".pb"))


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"args": '"empty": , "n": 1'}, "op"),
        ({"args": '"n": 1, "empty": '}, "op"),
        ({"header": '"pg_desc": , "rank": 3'}, "op"),
        ({"name": 'step("a", "b")'}, "step('a', 'b')"),
        ({"name": r"C:\temp\new\Users\file"}, "C:/temp/new/Users/file"),
        ({"args": '"n": 1,'}, "op"),
        ({"header": '"cmd": "train.py --name /"big run/"", "rank": 3'}, "op"),
        ({"header": '"cfg": "{/"a/": /"b/", /"c/": [/"d/"]}", "rank": 3'}, "op"),
        ({"args": '"screen": "24/" wide", "n": 1'}, "op"),
        ({"args": '"Concrete Inputs": ["", ""mean"", "1"], "n": 1'}, "op"),
        ({"name": r"caf\udce9.py(1): f"}, "caf\ufffd.py(1): f"),
        ({"name": r"a\ud83d b\ud83d\ude00"}, "a\ufffd b\U0001f600"),
        ({"name": 'x = join("a", "b")\n(1): <module>'}, "x = join('a', 'b') (1): <module>"),
        ({"name": '"""About this.\n(1): <module>'}, "'''About this. (1): <module>"),
        ({"name": "x = 1 + \\\n(1): <module>"}, "x = 1 + / (1): <module>"),
        ({"name": '{"a": "b", "c": "d"}(12): run'}, "{'a': 'b', 'c': 'd'}(12): run"),
        ({"name": r"src\net.py(12): encode"}, "src/net.py(12): encode"),
        ({"name": r"torch\nn\functional.py(9): relu"}, "torch/nn/functional.py(9): relu"),
    ],
)
def test_what_kineto_writes_wrongly_is_mended_and_said(fields, name, tmp_path):
    path = tmp_path / "worker.json"
    path.write_text(kineto_text(**fields))
    (event,) = stored_events(path)
    assert (event.name, event.stats["n"], "empty" in event.stats) == (name, 1, False)
    assert "mended 1 value" in run("convert", "kernel_stats", path).stderr


def test_a_garbled_argument_gets_its_quotes_back(tmp_path):
    text, path = '{"mode": "max", "keys": ["a", "b"]}', tmp_path / "worker.json"
    # As Kineto does it.
    garbled = json.dumps(text).replace("\\", "/")
    path.write_text(kineto_text(args=f'"config": {garbled}, "folder": "/tmp/", "n": 1'))
    (event,) = stored_events(path)
    assert {"config": text, "folder": "/tmp/", "n": 1}.items() <= event.stats.items()


@pytest.mark.parametrize(
    "name",
    [
        r"src\net.py(12): f",
        "x = 1\n(1): <module>",
        "Failed:\nnet.py(12): f",
        'a/", "b": "c',
        "a\tb",
    ],
)
def test_valid_json_is_left_as_it_is(name, tmp_path):
    path = tmp_path / "worker.json"
    # Another fault, so that the whole event goes through the mending.
    path.write_text(kineto_text(name=json.dumps(name)[1:-1], args='"n": nan'))
    assert [event.name for event in stored_events(path)] == [name]
    assert "mended 1 value" in run("convert", "kernel_stats", path).stderr


def test_a_long_trace_from_windows_keeps_every_event(tmp_path):
    path, count = tmp_path / "worker.json", 5000
    event = r'{"ph": "X", "name": "src\net.py(%d): f", "pid": 1, "tid": 1, "ts": %d, "dur": 1}'
    path.write_text("[" + ",\n".join(event % (n, 2 * n) for n in range(count)) + "]")
    assert [e.name for e in stored_events(path)] == [f"src/net.py({n}): f" for n in range(count)]
    assert f"mended {count} values" in run("convert", "kernel_stats", path).stderr


@pytest.mark.parametrize("sort_keys", [False, True], ids=["phase first", "arguments first"])
@pytest.mark.parametrize(
    ("args", "sample"),
    [({"": 100.5}, ("value", 100.5)), ({"": "7"}, ("value", 7)), ({"MB": "1.5e3"}, ("MB", 1500))],
)
def test_a_counter_may_lack_a_key_or_quote_its_number(args, sample, sort_keys, tmp_path):
    path = tmp_path / "worker.json"
    counter = {"ph": "C", "name": "sm__cycles", "pid": "GPU 1 Counters", "ts": 1, "args": args}
    path.write_text(json.dumps([counter], sort_keys=sort_keys))
    shown = [e for e in convert("trace_viewer@", path)["traceEvents"] if e.get("ph") == "C"]
    assert [(e["event_stats"], e["entries"][0][1]) for e in shown] == [sample]


def test_a_local_id_pairs_only_within_its_process(tmp_path):
    halves = [("b", 1, 0), ("b", 2, 1), ("e", 1, 5), ("e", 2, 20)]
    events = [
        {"ph": ph, "pid": pid, "tid": 1, "ts": ts, "name": "fetch", "id2": {"local": "0x1"}}
        for ph, pid, ts in halves
    ]
    exported = exported_events(write_trace(tmp_path / "page.json", events))
    assert sorted(float(row["duration_us"]) for row in exported) == [5, 19]


def test_an_id_tells_counters_apart(tmp_path):
    events = [
        {"ph": "C", "pid": 1, "ts": 0, "name": "heap", "id": id, "args": {"used": used}}
        for id, used in [("a", 5), ("b", 7)]
    ]
    stored = stored_events(write_trace(tmp_path / "page.json", events))
    assert {e.name: e.stats["used"] for e in stored} == {"heap[a]": 5, "heap[b]": 7}


def test_only_the_newest_cycle_of_each_rank_is_read(tmp_path):
    for cycle, steps in enumerate([1, 3]):
        for rank in (0, 1):
            events = [e for n in range(steps) for e in training_step(1000 * n, n, "today")]
            name = f"worker.{1_700_000_000_000 + 10 * cycle + rank}.pt.trace.json"
            trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
            (tmp_path / name).write_text(json.dumps(trace))
    assert {row["occurrences"] for row in rows(convert("kernel_stats", tmp_path))} == {2 * 3}
    assert "the newest of 2" in run("convert", "kernel_stats", tmp_path).stderr
