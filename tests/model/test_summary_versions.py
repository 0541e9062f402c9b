"""Stored summaries of other versions than today's."""

from collections import Counter

import pytest

from tests.explain.timelines import explain
from tests.model.agreement import check_pod, check_steps, check_sums
from tests.released.promises import figures_of
from tests.released.test_released import HERE as RELEASES
from tests.support.captures import OWN
from tests.support.program import convert, run
from tests.support.raw import messages

OF_VERSION_1 = sorted(RELEASES.glob("f59b7c5/*.summary.pb"))


def read_summary(path):
    return messages("summary")["xplainer.Summary"].FromString(path.read_bytes())


@pytest.fixture
def new(tmp_path):
    capture = tmp_path / "worker.xplane.pb"
    capture.write_bytes((OWN / "tf211-slow-map/cpu-0.xplane.pb").read_bytes())
    run("summarize", capture, "-o", tmp_path / "new.summary.pb")
    return tmp_path / "new.summary.pb"


def op_totals(*figures):
    totals = Counter()
    for name, occurrences, time_us in (op for each in figures for op in each["ops"]):
        totals.update({(name, "occurrences"): occurrences, (name, "us"): time_us})
    return totals


@pytest.mark.parametrize("old", OF_VERSION_1, ids=lambda path: path.name)
def test_version_1_merges_with_version_2(old, new, tmp_path):
    merged = tmp_path / "merged.summary.pb"
    run("summarize", old, new, "-o", merged)
    assert [read_summary(path).version for path in (old, new, merged)] == [0, 2, 2]
    of_old, of_new, of_both = map(figures_of, (old, new, merged))
    assert of_both["steps"] == of_old["steps"] | of_new["steps"]
    assert op_totals(of_both) == pytest.approx(op_totals(of_old, of_new), abs=0.01)
    assert of_both["kernels"] == of_old["kernels"]
    assert explain(merged) == explain(old, new)


@pytest.mark.parametrize("old", OF_VERSION_1, ids=lambda path: path.name)
def test_the_tools_agree_on_version_1(old):
    answer = explain(old)
    check_sums(answer)
    check_steps(answer, convert("overview_page", old))
    check_pod(answer, convert("pod_viewer", old))


def test_version_1_with_steps_that_do_not_parse_is_refused(tmp_path):
    summary = read_summary(OF_VERSION_1[0])
    summary.hosts[0].MergeFromString(b"\x42\x01\xff")  # Field 8, with half a tag in it.
    path = tmp_path / "old.summary.pb"
    path.write_bytes(summary.SerializeToString())
    assert f"{path}: damaged: its steps do not parse" in run("explain", path, status=1).stderr


def test_a_later_version_is_refused_by_name(new):
    summary = read_summary(new)
    summary.version += 1
    new.write_bytes(summary.SerializeToString())
    refusal = run("explain", new, status=1).stderr
    assert f"{new}: a summary of version 3, which needs a newer xplainer" in refusal
