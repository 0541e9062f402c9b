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
    ],
)
def test_what_kineto_writes_wrongly_is_mended_and_said(fields, name, tmp_path):
    path = tmp_path / "worker.json"
    path.write_text(kineto_text(**fields))
    (event,) = stored_events(path)
    assert (event.name, event.stats["n"], "empty" in event.stats) == (name, 1, False)
    assert "mended 1 value" in run("convert", "kernel_stats", path).stderr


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
