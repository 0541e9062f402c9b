"""xplainer.open."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import xplainer

from tests.support.captures import OWN
from tests.support.program import convert, rows, run

EAGER = OWN / "tf219-eager"


def test_tables_come_as_rows():
    profile = xplainer.open(EAGER)
    assert profile.tools == run("tools", EAGER).stdout.split()
    with_idle, without_idle = convert("framework_op_stats", EAGER)
    assert profile.rows("framework_op_stats") == rows(with_idle)
    table = profile.table("framework_op_stats", 1)
    assert table.rows == rows(without_idle)
    assert table.columns["total_time"] == "Total time (us)"
    overview = convert("overview_page", EAGER)
    assert [t.properties for t in profile.tables("overview_page")] == [
        t.get("p", {}) for t in overview
    ]


def test_tables_come_as_data_frames():
    table = xplainer.open(EAGER).table("framework_op_stats")
    frame = table.to_pandas()
    assert list(frame.columns) == list(table.columns)
    assert frame["occurrences"].sum() == sum(row["occurrences"] for row in table.rows) > 0


def test_other_forms():
    profile = xplainer.open(EAGER)
    assert profile.json("memory_profile") == convert("memory_profile", EAGER)
    as_csv = run("convert", "framework_op_stats", EAGER, "--format=csv", text=False).stdout
    assert profile.convert("framework_op_stats", "csv") == as_csv


def test_hosts_are_chosen_by_name():
    profile = xplainer.open(OWN / "tf211-two-hosts", hosts="cpu-1")
    assert [row["host"] for row in profile.rows("tf_data_bottleneck_analysis", 1)] == ["cpu-1"]


def test_a_relative_path_outlives_a_change_of_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(OWN)
    profile = xplainer.open("tf219-eager")
    monkeypatch.chdir(tmp_path)
    assert profile.rows("framework_op_stats")


def test_errors_carry_the_programs_message(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("no capture")
    with pytest.raises(xplainer.Error) as error:
        xplainer.open(path)
    assert f"xplainer: {error.value}\n" == run("tools", path, status=1).stderr
    profile = xplainer.open(EAGER)
    with pytest.raises(xplainer.Error, match="did you mean kernel_stats"):
        profile.table("kernel_stat")
    with pytest.raises(xplainer.Error, match="not a table"):
        profile.table("memory_profile")
    with pytest.raises(xplainer.Error, match="tables 0 to 1"):
        profile.table("framework_op_stats", 2)


def test_notes_are_logged(caplog):
    assert xplainer.open(EAGER).rows("kernel_stats") == []
    assert "no GPU kernels" in caplog.text


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("XPLAINER_PROGRAM", str(tmp_path / "gone"))
    with pytest.raises(xplainer.Error, match=r"cannot start .*gone"):
        xplainer.open(EAGER)


@pytest.mark.parametrize("executor", ["none", "running", "shut down"])
def test_each_method_answers_for_the_host_that_is_named(executor):
    folder, tool = OWN / "tf211-two-hosts", "framework_op_stats"
    one = convert(tool, folder, "--host=cpu-1")
    assert one != convert(tool, folder)
    with ThreadPoolExecutor(1) as pool:
        profile = xplainer.open(folder, executor=None if executor == "none" else pool)
        if executor == "shut down":
            pool.shutdown()
        assert profile.rows(tool, host="cpu-1") == rows(one[0])
        assert profile.tables(tool, hosts=["cpu-1"])[1].rows == rows(one[1])
        assert json.loads(profile.convert(tool, host="cpu-1")) == one
        assert [host["name"] for host in profile.explain(host="cpu-1")["hosts"]] == ["cpu-1"]
        assert profile.json(tool, host="ALL_HOSTS") == convert(tool, folder)
        with pytest.raises(xplainer.Error, match="no host named cpu-7"):
            profile.rows(tool, host="cpu-7")


def test_a_host_outside_the_profile_is_refused():
    with pytest.raises(xplainer.Error, match="no host named cpu-0"):
        xplainer.open(OWN / "tf211-two-hosts", hosts="cpu-1").rows("overview_page", host="cpu-0")


def test_an_unknown_parameter_is_refused_except_by_xprofs_interface():
    with pytest.raises(xplainer.Error, match="unknown parameter 'limt'"):
        xplainer.open(EAGER).rows("framework_op_stats", limt=3)
    data, _ = xplainer.xspace_to_tool_data([EAGER], "framework_op_stats", {"limt": 3})
    assert json.loads(data) == convert("framework_op_stats", EAGER)
