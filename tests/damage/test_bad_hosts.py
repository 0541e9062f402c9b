"""One unreadable host is named and left out, and the others answer as they would alone."""

import gzip
import json
import shutil

import pytest

from tests.pytorch.traces import exported_events
from tests.support.captures import OWN
from tests.support.program import convert, rows, run
from tests.support.server import serve

GOOD = OWN / "tf211-two-hosts"
CONTENT = (GOOD / "cpu-0.xplane.pb").read_bytes()
BAD = {
    "empty": (b"", "outgrows 2 GB"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    "as text": (CONTENT.decode(errors="replace").encode(), "rewritten as text"),
    # Only decoding the events finds this.
    "overwritten": (CONTENT[:5000] + b"\xff" * 64 + CONTENT[5064:], "damaged near byte"),
    "checksum": (gzip.compress(CONTENT)[:-8] + bytes(8), "damaged gzip data"),
    "broken link": (None, "No such file"),
}


@pytest.fixture(params=BAD)
def session(request, tmp_path):
    """The folder, whose first host is bad, and a test of whether a text names that host's fault."""
    folder = shutil.copytree(GOOD, tmp_path / "plugins/profile/run")
    path, (content, cause) = folder / "bad.xplane.pb", BAD[request.param]
    path.symlink_to("absent") if content is None else path.write_bytes(content)
    return folder, lambda text: f"host bad is left out: {path.name}: " in text and cause in text


@pytest.mark.parametrize(
    "command",
    [
        ["convert", "framework_op_stats"],
        ["convert", "memory_profile"],
        ["convert", "trace_viewer@"],
    ],
    ids=lambda command: command[1],
)
def test_the_others_answer(session, command):
    folder, names_fault = session
    process = run(*command, folder)
    assert process.stdout == run(*command, GOOD).stdout
    assert names_fault(process.stderr)
    assert "bad.xplane.pb: " in run(*command, folder, "--strict", status=1).stderr
    assert "bad.xplane.pb: " in run(*command, folder, "--host=bad", status=1).stderr


def test_the_answers_say_so(session, tmp_path):
    folder, names_fault = session
    assert run("tools", folder).stdout == run("tools", GOOD).stdout
    assert names_fault(run("convert", "all", folder, "-o", tmp_path / "out").stderr)
    overview = json.loads((tmp_path / "out/overview_page.json").read_text())
    assert overview[:-1] == convert("overview_page", GOOD)[:-1]
    warning = next(row for row in rows(overview[-1]) if row["severity"] != "INFO")
    assert names_fault(warning["message"])
    first = json.loads(run("explain", folder, "--format=json").stdout)["findings"][0]
    assert first["kind"] == "capture_problem" and names_fault(first["summary"])
    events = exported_events(folder)
    assert names_fault("".join(event.pop("loss") for event in events))
    assert events == exported_events(GOOD)
    assert names_fault(run("diff", GOOD, folder).stderr)
    assert names_fault(run("report", folder, "-o", tmp_path / "report.html").stderr)


def test_the_server_answers_for_the_others(session, tmp_path):
    _, names_fault = session
    with serve(tmp_path) as server:
        assert "overview_page" in server.json("run_tools", run="run")
        for tool in "framework_op_stats", "trace_viewer@":
            reply = server.ask("data", run="run", tag=tool, host="ALL_HOSTS")
            assert reply.status == 200 and names_fault(reply.notes), reply.text
        ops = {"run": "run", "tag": "framework_op_stats"}
        assert server.json("data", **ops) == convert("framework_op_stats", GOOD)
        assert server.ask("data", **ops, host="cpu-1").notes == ""
        reply = server.ask("data", **ops, host="bad")
        assert reply.status >= 400 and "bad.xplane.pb: " in reply.text


def test_without_a_readable_host_it_is_an_error(tmp_path):
    for host in "ab":
        (tmp_path / f"{host}.xplane.pb").touch()
    for command in ["tools"], ["explain"], ["convert", "trace_viewer"]:
        error = run(*command, tmp_path, status=1).stderr
        assert "no host could be read" in error and "a.xplane.pb: " in error
