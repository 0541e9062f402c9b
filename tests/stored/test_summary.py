"""Summaries that users stored must keep opening. Never write these files again: add new ones."""

from pathlib import Path

from tests.support.captures import OWN
from tests.support.program import convert, rows

STORED = Path(__file__).with_name("tf211-two-hosts.summary.pb")


def step_times_ms(path):
    return [row["stepTimeMs"] for row in rows(convert("overview_page", path)[1])]


def op_counts(path):
    ops = rows(convert("framework_op_stats", path)[1])
    return {op["operation"]: op["occurrences"] for op in ops}


def test_a_stored_summary_answers_as_its_capture_does():
    capture = OWN / "tf211-two-hosts"
    assert step_times_ms(STORED) == step_times_ms(capture) != []
    assert op_counts(STORED) == op_counts(capture)
    assert len(convert("explain", STORED)["hosts"]) == 2
