"""The short form of tests.benchmark.server_load, and the cases that chance would seldom reach."""

import http.client
import os
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.benchmark.repeat import repeat
from tests.support import program
from tests.support.captures import capture
from tests.support.load import run_load
from tests.support.server import add_run, serve

MIB = 1 << 20
BUDGET_BYTES = 4 * MIB  # Room for work on two of the nine captures at once.
# Buffers for reading, formatting and compressing, which dwarf so small a budget.
WORKING_BYTES = 40 * MIB


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("load")
    # Each thread has buffers, so their number must not depend on the machine.
    return run_load(
        folder,
        "--threads=2",
        clients=12,
        budget_bytes=BUDGET_BYTES,
        capture_bytes=MIB // 2,
        actions=48,
    )


def test_answers_equal_the_command_lines(load):
    assert load.mismatches == []


def test_every_kind_of_trouble_was_tried(load):
    assert load.capture_bytes > BUDGET_BYTES
    assert {"added", "replaced", "truncated", "deleted", "hung up"} <= set(load.counts)
    assert {"equal, whole", "equal, streamed"} <= set(load.counts)


def test_no_file_socket_or_thread_is_left(load):
    assert load.leaks() == []


@pytest.mark.skipif("XPLAINER_SANITIZER" in os.environ, reason="sanitizers keep freed memory")
def test_memory_stays_near_the_budget(load):
    assert load.after.peak_bytes - load.before.resident_bytes < BUDGET_BYTES + WORKING_BYTES


def test_a_stream_is_cut_if_its_file_is_overwritten(tmp_path):
    # Far more than the sockets' buffers hold, so the server is still writing.
    file = repeat(capture("jax-cpu-mlp") / "cpu-0.xplane.pb", 300, tmp_path / "r/h.xplane.pb")
    with serve(tmp_path, "--memory=1M") as server:
        with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
            connection.request("GET", "/data?run=r&tag=trace_viewer")
            reply = connection.getresponse()
            with file.open("r+b") as same_file:
                same_file.write(file.read_bytes())
            with pytest.raises(http.client.IncompleteRead):
                reply.read()
        assert server.json("runs") == ["r"]


def test_a_client_that_stops_reading_does_not_stop_the_others(tmp_path):
    repeat(capture("jax-cpu-mlp") / "cpu-0.xplane.pb", 300, tmp_path / "long/h.xplane.pb")
    folder = add_run(tmp_path, "other", "tf219-eager")
    with (
        serve(tmp_path, "--memory=100K") as server,
        closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as stalled,
    ):
        stalled.request("GET", "/data?run=long&tag=trace_viewer")
        reply = stalled.getresponse()
        assert server.json("data", run="other", tag="explain") == program.convert("explain", folder)
        assert reply.read().rstrip().endswith(b"}")


def test_a_replaced_stored_result_is_seen(tmp_path):
    def store(tool, suffix, source):
        output = tmp_path / f"r/h.{suffix}.pb"
        program.run("convert", tool, capture(source), "--format=proto", "-o", output)

    (tmp_path / "r").mkdir()
    # The host is listed by this file, which does not change.
    store("input_pipeline_analyzer", "input_pipeline", "tf219-eager")
    answers = []
    with serve(tmp_path) as server:
        for source in "tf219-eager", "tf219-keras-fit":
            store("overview_page", "overview_page", source)
            answers.append(server.json("data", run="r", tag="overview_page"))
            assert answers[-1] == program.convert("overview_page", tmp_path / "r")
    assert answers[0] != answers[1]


@pytest.mark.parametrize("tool", ["trace_viewer", "memory_profile", "framework_op_stats"])
@pytest.mark.parametrize("damage", ["empty", "a broken link"])
def test_an_unreadable_first_host_does_not_hide_the_next(tmp_path, tool, damage):
    folder = add_run(tmp_path, "r", "tf211-two-hosts")
    first = folder / "cpu-0.xplane.pb"
    first.unlink()
    first.touch() if damage == "empty" else first.symlink_to("absent")
    with serve(tmp_path) as server:
        reply = server.ask("data", run="r", tag=tool)
    assert (reply.status, reply.text) == (200, program.run("convert", tool, folder).stdout)
    assert "host cpu-0 is left out" in reply.notes


@pytest.mark.parametrize(("memory", "encoding"), [("1G", None), ("1M", "chunked")])
def test_ranges_are_not_offered_and_not_honoured(tmp_path, memory, encoding):
    folder = add_run(tmp_path, "r", "jax-cpu-mlp")
    with serve(tmp_path, f"--memory={memory}") as server:
        part, head = (
            server.ask("data", method, {"Range": "bytes=10-19"}, run="r", tag="trace_viewer")
            for method in ("GET", "HEAD")
        )
    assert (part.status, part.headers["Transfer-Encoding"]) == (200, encoding)
    assert part.text == program.run("convert", "trace_viewer", folder).stdout
    for reply in part, head:
        assert reply.headers.get_all("Accept-Ranges") == ["none"]
