"""Recorded runs with planted causes, and real captures with planted edits."""

import gzip
import json
import os
import subprocess

import pytest

from tests.explain.timelines import diff, explain
from tests.support.captures import SHARED, capture, facts, needs_shared, xspace_sessions
from tests.support.program import PROGRAM, ROOT, convert, run
from tests.support.raw import read_xspace, write_xspace

CASES_FILE = SHARED / "captures/cases.json"
CASES = json.loads(CASES_FILE.read_text()) if CASES_FILE.exists() else [{"name": "shared"}]


@needs_shared
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_planted_case(case):
    paths, expect = [CASES_FILE.parent / path for path in case["paths"]], dict(case["expect"])
    if case["command"] == "diff":
        answer = diff(*paths)
        assert answer["regressed"] == expect.pop("regressed")
        if "scope_contains" in expect:
            assert expect.pop("scope_contains") in answer["changes"][0]["scope"]
    else:
        answer = explain(*paths)
        steps, findings = answer["steps"], answer["findings"]
        assert steps["count"] == expect.pop("steps")
        assert steps["inferred"] == expect.pop("inferred", steps["inferred"])
        if "top_kind" in expect:
            assert findings[0]["kind"] == expect.pop("top_kind")
            assert expect.pop("where_contains", "") in findings[0]["where"]
            low, high = expect.pop("lost_ms_per_step", [0, steps["mean_ms"]])
            assert low <= findings[0]["lost_ms_per_step"] <= high
        banned = expect.pop("no_kinds")
        for finding in (finding for finding in findings if finding["kind"] in banned):
            assert finding["kind"] != "memory_growth"
            assert finding["lost_ms_per_step"] <= steps["mean_ms"] / 10
    assert not expect


def test_a_loader_costs_what_the_program_measured():
    folder = capture("jax-cpu-input-bound")
    waits = facts(folder)["input_wait_ms"]
    (finding,) = explain(folder)["findings"]
    assert (finding["kind"], finding["where"]) == ("input_bound", "load_batch")
    assert finding["source"].startswith("record_jax.py:")
    assert finding["lost_ms_per_step"] == pytest.approx(sum(waits) / len(waits), rel=0.01)


def test_findings_reach_the_other_tools():
    folder = capture("jax-cpu-input-bound")
    assert convert("explain", folder) == explain(folder)
    (suggestion,) = convert("smart_suggestion", folder)["suggestions"]
    assert suggestion["ruleName"] == "InputBoundRule"
    assert "load_batch" in suggestion["suggestionText"]
    verdict = convert("overview_page", folder)[3]["p"]
    assert verdict["bottleneck"] == "host"
    assert "HIGHLY" in verdict["statement"] and "load_batch" in verdict["statement"]


@pytest.mark.parametrize("session", xspace_sessions())
def test_parts_add_up(session):
    answer = explain(session)
    total = sum(part["ms"] for part in answer["parts"])
    assert total == pytest.approx(answer["steps"]["mean_ms"] or 0)
    for step in (step for host in answer["hosts"] for step in host["steps"]):
        assert sum(step["parts"].values()) == pytest.approx(step["ms"])


@pytest.mark.parametrize("name", ["jax-cpu-transformer-unmarked", "jax-cpu-decode"])
def test_every_tool_has_the_inferred_steps(name):
    folder = capture(name)
    wall_ms = facts(folder)["step_wall_ms"]
    overview = convert("overview_page", folder)
    assert len(overview[1]["rows"]) == len(wall_ms)
    assert "inferred" in json.dumps(overview[-1])
    times = [step["ms"] for step in explain(folder)["hosts"][0]["steps"]]
    assert times == pytest.approx(wall_ms, abs=0.3)


def unmarked_xspace(folder, out):
    (file,) = folder.glob("*.xplane.pb")
    space = read_xspace(file)
    for plane in space.planes:
        for stat in plane.stat_metadata.values():
            if stat.name in ("step_num", "step_name", "group_id", "_r"):
                stat.name = f"old{stat.name}"
        for line in plane.lines:
            kept = [
                e
                for e in line.events
                if "TraceContext" not in plane.event_metadata[e.metadata_id].name
            ]
            del line.events[:]
            line.events.extend(kept)
    return write_xspace(space, out / file.name)


def edited_trace(folder, out, edit):
    (file,) = (file for file in folder.glob("*.json*") if "facts" not in file.name)
    data = file.read_bytes()
    trace = json.loads(gzip.decompress(data) if file.suffix == ".gz" else data)
    trace["traceEvents"] = edit(trace["traceEvents"])
    (out / "edited.pt.trace.json").write_text(json.dumps(trace))
    return out / "edited.pt.trace.json"


@pytest.mark.parametrize(
    "name",
    [
        "tf23-gpu-turing-steps-batch8",
        "tf211-slow-map",
        "tf219-eager",
        "jax-cpu-input-bound",
        "jax-cpu-eager",
        "kineto-a100-nccl-metadata",
        "torch-cpu-slow-loader",
        "torch-cpu-encoder",
    ],
)
def test_removing_the_marks_changes_little(name, tmp_path):
    folder = capture(name)
    if list(folder.glob("*.xplane.pb")):
        unmarked = unmarked_xspace(folder, tmp_path)
    else:

        def without_marks(events):
            return [e for e in events if not e.get("name", "").startswith("ProfilerStep")]

        unmarked = edited_trace(folder, tmp_path, without_marks)
    marked, inferred = explain(folder), explain(unmarked)
    assert inferred["steps"]["source"] == "repeats"
    count = marked["steps"]["count"]
    assert count <= inferred["steps"]["count"] <= count + marked["steps"]["set_aside"]
    assert inferred["steps"]["mean_ms"] == pytest.approx(marked["steps"]["mean_ms"], rel=0.05)
    assert [f["kind"] for f in inferred["findings"][:1]] == [
        f["kind"] for f in marked["findings"][:1]
    ]


def test_lengthened_kernels_are_found_in_their_scope(tmp_path):
    folder, scope = capture("tf23-gpu-turing-steps-batch128"), "sequential/conv2d_1"
    (file,) = folder.glob("*.xplane.pb")
    space, added_ps = read_xspace(file), 0
    (gpu,) = (plane for plane in space.planes if plane.name == "/device:GPU:0")
    for stream in (line for line in gpu.lines if line.name.startswith("Stream")):
        free_ps = 0
        for event in sorted(stream.events, key=lambda event: event.offset_ps):
            texts = [s.str_value or gpu.stat_metadata[s.ref_value].name for s in event.stats]
            if any(f"{scope}/" in text for text in texts):
                added_ps += event.duration_ps
                event.duration_ps *= 2
            # A longer kernel holds up those behind it.
            event.offset_ps = max(event.offset_ps, free_ps)
            free_ps = event.offset_ps + event.duration_ps
    change = diff(folder, write_xspace(space, tmp_path / file.name))["changes"][0]
    assert change["scope"] == scope
    assert change["new_ms"] == pytest.approx(2 * change["base_ms"], rel=0.01)
    assert change["base_ms"] == pytest.approx(added_ps / 1e9 / 21, rel=0.06)  # 21 calls ran.


@pytest.mark.parametrize("name", ["jax-cpu-input-bound", "tf211-two-hosts"])
def test_text_fits_a_screen(name):
    lines = run("explain", capture(name)).stdout.splitlines()
    assert lines[0].startswith("Step time") and len(lines) <= 50
    assert max(map(len, lines)) <= 120


@needs_shared
def test_many_findings_fit_a_screen_and_all_gives_the_rest():
    path = SHARED / "captures/accelerators/megatron-tp8-8ranks"
    short, whole = run("explain", path).stdout, run("explain", path, "--all").stdout
    assert short.count("\n") <= 60 < whole.count("\n")
    answer = explain(path)
    assert whole.count("Try: ") == len(answer["findings"]) and "--all" not in whole
    for number, finding in enumerate(answer["findings"], 1):
        _, headline, rest = short.partition(f" {number}. {finding['kind']}: ")
        assert headline
        if number in (1, answer["do_first"]["finding"]):
            assert rest.splitlines()[1].startswith("    ")
    assert all(line.partition(", such as ")[0] in whole for line in short.splitlines()[:-1])
    assert short.endswith("add --all.\n")


@pytest.mark.parametrize(("new", "status"), [("jax-cpu-mlp", 0), ("jax-cpu-input-bound", 3)])
def test_the_bazel_macros_script_is_a_gate(new, status, tmp_path):
    base, new = (f"tests/captures/{name}/cpu-0.xplane.pb" for name in ("jax-cpu-mlp", new))
    command = ["bazel/diff_test.sh", PROGRAM, "--fail-above=10", base, "--", new]
    environment = os.environ | {"TEST_TMPDIR": str(tmp_path)}
    assert subprocess.run(command, cwd=ROOT, env=environment).returncode == status
