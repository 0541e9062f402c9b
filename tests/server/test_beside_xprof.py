"""The routes beside a real XProf server. The tools' own tests compare the figures."""

import gzip
import json
import shutil
import sys

import pytest

from tests.support.server import Server, add_run, free_port, running, serve, wait_for_port

RUNS = ["mlp", "a/b/pair"]
TOOLS = ["overview_page", "input_pipeline_analyzer", "framework_op_stats", "memory_profile"]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Asks both servers one question, and returns our reply and XProf's."""
    logdir = tmp_path_factory.mktemp("logs")
    add_run(logdir, "mlp", "jax-cpu-mlp")
    add_run(logdir, "a/b/pair", "tf211-two-hosts")
    (logdir / "plugins/profile/Empty").mkdir()
    copy = shutil.copytree(logdir, tmp_path_factory.mktemp("xprof") / "logs")
    port = free_port()
    command = [sys.executable, "-m", "xprof.server", f"--logdir={copy}", "--host=127.0.0.1"]
    command += [f"--port={port}", f"--grpc_port={free_port()}"]
    with serve(logdir) as ours, running(command) as process:
        wait_for_port(process, port)
        theirs = Server(f"http://127.0.0.1:{port}/", process)

        def ask(route, **params):
            route = f"data/plugin/profile/{route}"
            reference = theirs.ask(route, **params)
            if reference.headers["Content-Encoding"] == "gzip":
                reference.body = gzip.decompress(reference.body)
            reply = ours.ask(route, **params)
            assert reply.status == reference.status, (route, params, reply.text)
            assert reply.headers.get_content_type() == reference.headers.get_content_type()
            return reply, reference

        yield ask


def parsed(replies):
    return [json.loads(reply.body) for reply in replies]


def test_runs_and_config(both):
    for route, params in ("runs", {}), ("config", {}), ("run_tools", {"run": "Empty"}):
        ours, theirs = parsed(both(route, **params))
        assert ours == theirs


@pytest.mark.parametrize("run", RUNS)
def test_hosts(both, run):
    for tool in *TOOLS, "trace_viewer@", "kernel_stats", "pod_viewer", "op_profile", "hlo_stats":
        ours, theirs = parsed(both("hosts", run=run, tag=tool))
        assert ours == theirs, tool


@pytest.mark.parametrize("run", RUNS)
def test_the_tools_that_both_offer_are_in_one_order(both, run):
    ours, theirs = parsed(both("run_tools", run=run))
    common = [tool for tool in theirs if tool in ours]
    assert {"overview_page", "trace_viewer@", "framework_op_stats"} <= set(common)
    assert [tool for tool in ours if tool in theirs] == common


@pytest.mark.parametrize("run", RUNS)
def test_module_list(both, run):
    both("run_tools", run=run)  # XProf finds modules only after this.
    ours, theirs = both("module_list", run=run)
    assert ours.text == theirs.text


@pytest.mark.parametrize("tool", TOOLS)
def test_data_has_the_same_status_and_type(both, tool):
    ours, theirs = parsed(both("data", run="a/b/pair", tag=tool))
    assert type(ours) is type(theirs)


def test_csv_has_the_same_name_and_header(both):
    ours, theirs = both("data_csv", run="a/b/pair", tag="kernel_stats", host="cpu-1")
    assert ours.headers["Content-Disposition"] == theirs.headers["Content-Disposition"]
    assert ours.text.splitlines()[0] == theirs.text.splitlines()[0]


@pytest.mark.parametrize(
    ("route", "params", "status"),
    [
        ("hosts", {"tag": "overview_page"}, 400),
        ("data", {"run": "../mlp", "tag": "overview_page"}, 400),
        ("data", {"run": "absent", "tag": "overview_page"}, 404),
        ("data", {"run": "mlp", "tag": "absent"}, 404),
        ("data", {"run": "mlp", "tag": "memory_profile", "host": "absent"}, 404),
        ("generate_cache", {}, 405),
        ("runs", {"headers": {"Host": "other.test"}}, 403),
        ("runs", {"headers": {"Origin": "http://other.test"}}, 403),
        ("runs", {"headers": {"Sec-Fetch-Site": "cross-site"}}, 403),
    ],
)
def test_refusals(both, route, params, status):
    assert both(route, **params)[0].status == status
