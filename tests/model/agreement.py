"""What the tools' answers on one run must have in common. Each check starts from `explain`."""

import html
import re
from collections import Counter

import pytest

from tests.model.answers import part_ms, shown_steps
from tests.support.program import rows

# XProf's columns, with the parts that they hold. Those that share a part are added up.
STEP_COLUMNS = [
    (["deviceComputeTimeMs", "deviceToDeviceTimeMs", "hostComputeTimeMs"], ["compute", "host"]),
    (["deviceCollectivesTimeMs"], ["communication", "waiting_for_peers"]),
    (["infeedTimeMs", "outfeedTimeMs"], ["input", "copy"]),
    (["compileTimeMs"], ["compile"]),
    (["kernelLaunchTimeMs"], ["launch"]),
    (["otherTimeMs"], ["profiler", "other"]),
]
TPU_STEP_COLUMNS = [
    (["tcComputeTimeMs", "scv0ComputeTimeMs"], ["compute", "communication", "waiting_for_peers"]),
    (
        ["tcInfeedTimeMs", "scv0InfeedTimeMs", "tcOutfeedTimeMs", "hostTransferTimeMs"],
        ["input", "copy"],
    ),
    (["tcIdleTimeMs"], ["compile", "launch", "host", "profiler", "other"]),
]
# The ids of pod_viewer's parts, in the order of STEP_COLUMNS.
POD_IDS = [["1", "2", "4"], ["3"], ["6", "7"], ["8"], ["5"], ["9"]]


def same(value):
    return pytest.approx(value, rel=1e-6, abs=1e-5)


def grouped_parts(step, columns):
    return [sum(step["parts"].get(part, 0) for part in parts) for _, parts in columns]


def check_sums(explanation):
    """Steps follow each other, and parts, means and scopes add up."""
    for host in explanation["hosts"]:
        end_ms = float("-inf")
        for step in host["steps"]:
            assert min(step["parts"].values()) > 0
            assert sum(step["parts"].values()) == same(step["ms"])
            assert step["start_ms"] >= end_ms or step["start_ms"] == pytest.approx(end_ms, 1e-12)
            end_ms = step["start_ms"] + step["ms"]
    steps, mean_ms = shown_steps(explanation), explanation["steps"]["mean_ms"]
    assert len(steps) == explanation["steps"]["count"]
    if not steps:
        return
    assert mean_ms == same(sum(step["ms"] for step in steps) / len(steps))
    for part in explanation["parts"]:
        total_ms = sum(step["parts"].get(part["name"], 0) for step in steps)
        assert part["ms"] == same(total_ms / len(steps))
    assert 0 <= explanation["steps"]["outside_marks_ms"] <= mean_ms
    for finding in explanation["findings"]:
        assert 0 <= finding["lost_ms_per_step"] <= mean_ms * (1 + 1e-9), finding
    assert all(op["ms"] >= 0 for op in explanation["ops"])
    inside_ms = Counter()
    for scope in explanation["scopes"]:
        assert scope["self_ms"] >= 0
        inside_ms[scope["scope"]] += scope["self_ms"]
        inside_ms[scope["scope"].rpartition("/")[0]] += scope["ms"]
    for scope in explanation["scopes"]:
        assert scope["ms"] == same(inside_ms[scope["scope"]])


def check_steps(explanation, tables):
    """`tables` is the answer of overview_page or input_pipeline_analyzer."""
    steps, properties = shown_steps(explanation), tables[1]["p"]
    columns = TPU_STEP_COLUMNS if properties["hardware_type"] == "TPU" else STEP_COLUMNS
    shown = [[sum(row[id] for id in ids) for ids, _ in columns] for row in rows(tables[1])]
    assert len(shown) == len(steps) + explanation["steps"]["set_aside"]
    assert all(row[id] >= 0 for row in rows(tables[1]) for ids, _ in columns for id in ids)
    remaining = iter(shown)
    for step in steps:
        assert same(grouped_parts(step, columns)) in remaining, (step, shown)
    if not steps:
        return

    def rounded(ms):
        return pytest.approx(ms, abs=0.05001)

    assert float(properties["steptime_ms_average"]) == rounded(explanation["steps"]["mean_ms"])
    assert float(properties["steptime_ms_minimum"]) == rounded(explanation["steps"]["min_ms"])
    assert float(properties["steptime_ms_maximum"]) == rounded(explanation["steps"]["max_ms"])
    if columns is TPU_STEP_COLUMNS:
        return
    means = {
        "compile_time_ms_avg": ["compile"],
        "kernel_launch_time_ms_avg": ["launch"],
        "device_collectives_time_ms_avg": ["communication", "waiting_for_peers"],
    }
    if explanation["device"] != "CPU":
        means["host_compute_time_ms_avg"] = ["host"]
    for key, parts in means.items():
        assert float(properties[key]) == rounded(part_ms(explanation, *parts)), key
    assert float(properties["infeed_time_ms_avg"]) >= part_ms(explanation, "input") - 0.05001


def check_pod(explanation, pod):
    """Each step of the shown host is that of one of the pod's cores."""
    cores = [
        core
        for step in pod["podStatsSequence"]["podStatsMap"]
        for core in step["podStatsPerCore"].values()
    ]
    for core in cores:
        assert min(core["stepBreakdownUs"].values()) >= 0
        assert sum(core["stepBreakdownUs"].values()) == same(core["totalDurationUs"])
    remaining = (
        [sum(core["stepBreakdownUs"][id] for id in ids) / 1000 for ids in POD_IDS] for core in cores
    )
    for step in shown_steps(explanation):
        assert same(grouped_parts(step, STEP_COLUMNS)) in remaining, step


def check_suggestions(explanation, answer):
    for finding, suggestion in zip(explanation["findings"], answer["suggestions"], strict=True):
        assert suggestion["ruleName"] == finding["kind"].title().replace("_", "") + "Rule"
        text = html.unescape(suggestion["suggestionText"])
        assert all(finding[key] in text for key in ("where", "summary", "advice"))
        cost = re.search(r"</b> costs ([\d.]+) ms a step", text)
        shown_ms = float(cost[1]) if cost else 0
        assert shown_ms == pytest.approx(finding["lost_ms_per_step"], rel=0.01, abs=0.001)
