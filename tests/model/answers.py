"""Finds captures by name, and reads figures out of the answers."""

from pathlib import Path

import pytest

from tests.support.captures import SHARED, capture
from tests.support.program import convert, rows

CASES = Path(__file__).with_name("cases")


def case(name):
    """The session folder of that name. Skips the test if only ../shared would have it."""
    for parent in CASES, SHARED / "captures/accelerators", SHARED / "captures/workloads":
        if (parent / name).exists():
            return parent / name
    return capture(name)


def near(value, share=0.03):
    return pytest.approx(value, rel=share)


def table(tool, path):
    """The rows of an op table, without idle time."""
    answer = convert(tool, path)
    return rows(answer[1] if tool == "framework_op_stats" else answer)


def part_ms(explanation, *names):
    return sum(part["ms"] for part in explanation["parts"] if part["name"] in names)


def findings(explanation, kind):
    return [finding for finding in explanation["findings"] if finding["kind"] == kind]


def shown_steps(explanation):
    """The counted steps of the host that stands for the job."""
    (host,) = (host for host in explanation["hosts"] if host["name"] == explanation["host"])
    return host["steps"]
