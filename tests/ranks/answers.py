"""What the tests of many ranks ask of the program."""

import json

import pytest

from tests.support.program import convert, rows, run


def near(value, share=0.03):
    return pytest.approx(value, rel=share)


def explain(*arguments):
    """With the parts by name. Checks what holds for every job."""
    answer = json.loads(run("explain", "--format=json", *arguments).stdout)
    answer["parts"] = {part["name"]: part["ms"] for part in answer["parts"]}
    assert all(finding["evidence"].get("start_ms", 0) >= 0 for finding in answer["findings"])
    waits = found(answer, "straggler") + found(answer, "pipeline_bubble")
    waiting_ms = answer["parts"]["waiting_for_peers"]
    if waits and "The loss is that of" in waits[0]["summary"]:
        waiting_ms = waits[0]["evidence"]["waiting_ms_per_step"]
    assert sum(finding["lost_ms_per_step"] for finding in waits) <= waiting_ms + 1e-6
    return answer


def found(answer, kind):
    return [finding for finding in answer["findings"] if finding["kind"] == kind]


def collectives(*arguments):
    return rows(convert("collectives", *arguments))


def columns(table, *names):
    return sorted(tuple(row[name] for name in names) for row in table)
