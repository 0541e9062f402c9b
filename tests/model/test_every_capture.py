"""On every capture, the tools, the exports and a stored summary give one answer."""

import csv
import json
from collections import Counter

import duckdb
import pytest

from tests.model.agreement import check_pod, check_steps, check_suggestions, check_sums, same
from tests.model.answers import CASES, shown_steps
from tests.support.captures import OWN, SHARED, needs_shared
from tests.support.program import convert, rows, run

STEP_TOOLS = ["explain", "overview_page", "input_pipeline_analyzer", "pod_viewer"]
OP_TOOLS = ["framework_op_stats", "kernel_stats", "hlo_stats", "op_profile"]
# They read more than a summary holds, and take long.
OTHER_TOOLS = ["trace_viewer", "trace_viewer@", "graph_viewer", "memory_viewer", "memory_profile"]
# Damaged, or without any work.
UNREADABLE = ["nsys-empty", "nsys-tensorrt-nvtx", "odd-tpu-utf8-mangled"]
MOST_LISTED_OPS = 100
EVENT_TYPES = {
    "start_us": "DOUBLE",
    "duration_us": "DOUBLE",
    "self_time_us": "DOUBLE",
    "step": "BIGINT",
    "derived": "BOOLEAN",
}


def sessions():
    folders = [*SHARED.glob("captures/*/*"), *OWN.iterdir(), *CASES.iterdir()]
    by_name = {
        folder.name: folder
        for folder in folders
        if any(any(folder.glob(name)) for name in ("*.xplane.*", "*.json*", "*.sqlite", "*.db"))
    }
    found = [pytest.param(by_name[name], id=name) for name in sorted({*by_name} - {*UNREADABLE})]
    return found if SHARED.exists() else [*found, pytest.param(None, marks=needs_shared)]


def answers_of(path, folder):
    run("convert", "all", path, "-o", folder, *(f"--except={tool}" for tool in OTHER_TOOLS))
    files = (folder / f"{tool}.json" for tool in STEP_TOOLS + OP_TOOLS)
    return {file.stem: json.loads(file.read_text()) for file in files if file.exists()}


def total(table, column):
    return sum(row[column] for row in table)


def op_table(answers, tool):
    return rows(answers[tool]) if tool in answers else []


def busy_us(op_profile):
    return op_profile["byProgramExcludeIdle"]["metrics"]["rawTime"] / 1e6


def check_op_tables(answers):
    """No time is negative, and the tables of compiled ops hold the same time."""
    ops = rows(answers["framework_op_stats"][0]) + op_table(answers, "hlo_stats")
    for op in ops:
        assert 0 <= op["total_self_time"] <= op["total_time"] + 1e-6, op
    for kernel in op_table(answers, "kernel_stats"):
        assert 0 <= kernel["min_duration_us"] <= kernel["max_duration_us"], kernel
    if "op_profile" in answers:
        compiled = [op for op in op_table(answers, "hlo_stats") if op["category"] != "IDLE"]
        assert total(compiled, "total_self_time") == same(busy_us(answers["op_profile"]))


def read_events(path):
    """Returns a function that queries the export as `events`, and the accelerators' as `work`."""
    with path.open() as file:
        columns = {name: EVENT_TYPES.get(name, "VARCHAR") for name in next(csv.reader(file))}
    database = duckdb.connect(config={"threads": 1})
    database.read_csv(path, columns=columns, header=True, auto_detect=False).to_table("events")
    database.execute(
        """CREATE VIEW work AS FROM events WHERE NOT derived
        AND (device SIMILAR TO '/device:(GPU|NPU|MTIA):.*' AND line != '_counters_'
             OR device LIKE '/device:TPU:%' AND line = 'XLA Ops')"""
    )
    return lambda query, *values: database.execute(query, values).fetchall()


def check_exported_steps(explanation, select):
    assert select("FROM events WHERE self_time_us < 0 OR self_time_us > duration_us") == []
    steps, host = explanation["steps"], explanation["host"]
    exported = select(
        "SELECT DISTINCT step, step_name FROM events WHERE host = ? AND step IS NOT NULL", host
    )
    if steps["source"] == "whole_capture":
        assert exported == []
        return
    assert len(exported) == steps["count"] + steps["set_aside"]
    names = {name or str(number) for number, name in exported}
    assert {step["name"] for step in shown_steps(explanation)} <= names
    drawn = select(
        "SELECT name, duration_us FROM events WHERE host = ? AND line = 'Inferred steps'", host
    )
    assert len(drawn) == (len(exported) if steps["source"] == "repeats" else 0)
    # Each is labelled with its kind and then its name.
    drawn_us = {label.partition(" ")[2]: us for label, us in drawn}
    for step in shown_steps(explanation) if drawn else []:
        assert drawn_us[step["name"]] / 1000 == same(step["ms"])


def check_exported_work(answers, select):
    """The op tables hold the self time of the accelerators' events."""
    ((work_us,),) = select("SELECT sum(self_time_us) FROM work")
    if work_us is None:
        return
    ops = [op for op in rows(answers["framework_op_stats"][1]) if op["host_or_device"] == "Device"]
    # A TPU's op has a second duration, by the chip's own clock, which its op tables use.
    is_tpu = answers["explain"]["device"].startswith("TPU")
    assert total(ops, "total_self_time") == pytest.approx(work_us, rel=1e-4 if is_tpu else 1e-6)
    assert total(ops, "total_self_time") == same(busy_us(answers["op_profile"]))

    kernels = Counter()
    for kernel in op_table(answers, "kernel_stats"):
        kernels[kernel["kernel_name"]] += kernel["total_duration_us"]
    by_name = "SELECT name, sum(self_time_us), sum(duration_us), count(*) FROM work GROUP BY name"
    for name, self_us, recorded_us, count in select(by_name):
        # The bounds differ only where kernels overlap. Each run is cut to whole nanoseconds.
        if name in kernels:
            assert self_us - count / 1000 <= kernels.pop(name) <= recorded_us + count / 1000, name
    assert not kernels


def check_ops_in_steps(explanation, select):
    """On a GPU, the listed ops hold the time of the events that start in the counted steps."""
    ops, host, device = (explanation[key] for key in ("ops", "host", "device"))
    # The export is on the first host's clock, and explain may have mended the device's.
    is_shifted = host != explanation["hosts"][0]["name"] or "its clock" in str(explanation["notes"])
    if not device.startswith("GPU") or len(ops) >= MOST_LISTED_OPS or is_shifted:
        return
    steps = shown_steps(explanation)
    ((work_us,),) = select(
        """SELECT sum(self_time_us) FROM work, (SELECT unnest(?) AS begin_ms, unnest(?) AS ms)
        WHERE host = ? AND device = ? AND start_us / 1000 + 1e-7 - begin_ms BETWEEN 0 AND ms""",
        [step["start_ms"] for step in steps],
        [step["ms"] for step in steps],
        host,
        "/device:" + device.replace(" ", ":"),
    )
    assert total(ops, "ms") * len(steps) == same(work_us / 1000)


def check_exported_scopes(explanation, select):
    """A scope's time in the steps is some of that of its exported events."""
    device = explanation["device"].replace(" ", ":")
    by_scope = select(
        "SELECT coalesce(scope, '(no scope)'), sum(duration_us) FROM events"
        " WHERE host = ? AND device = ? AND NOT derived GROUP BY ALL",
        explanation["host"],
        "/host:CPU" if device == "CPU" else f"/device:{device}",
    )
    for scope in explanation["scopes"]:
        in_steps_us = 1000 * scope["self_ms"] * explanation["steps"]["count"]
        assert in_steps_us <= dict(by_scope).get(scope["scope"], 0) + 1e-3, scope


@pytest.mark.parametrize("session", sessions())
def test_all_answers_agree(session, tmp_path):
    answers = answers_of(session, tmp_path / "of-capture")
    explanation = answers["explain"]
    check_sums(explanation)
    check_steps(explanation, answers["overview_page"])
    check_steps(explanation, answers["input_pipeline_analyzer"])
    check_pod(explanation, answers["pod_viewer"])
    if "framework_op_stats" not in answers:
        answers["framework_op_stats"] = convert("framework_op_stats", session)
        assert rows(answers["framework_op_stats"][1]) == [], "it has data, and so must be listed"
    check_op_tables(answers)

    summary = tmp_path / "run.summary.pb"
    run("summarize", session, "-o", summary)
    stored = answers_of(summary, tmp_path / "of-summary")
    assert [tool for tool in answers if stored[tool] != answers[tool]] == []
    check_suggestions(explanation, convert("smart_suggestion", summary))

    run("export", "events", session, "--dialect=verbatim", "-o", tmp_path / "events.csv")
    select = read_events(tmp_path / "events.csv")
    check_exported_steps(explanation, select)
    check_exported_work(answers, select)
    check_ops_in_steps(explanation, select)
    check_exported_scopes(explanation, select)
