import contextlib
import gzip
import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import program
from tests.support.server import add_run, wait_until
from tests.support.tensorboard import tensorboard

PLUGIN = "data/plugin/xplainer/"
OPS = "framework_op_stats"


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("logs")
    add_run(logdir, "mlp", "jax-cpu-mlp")
    return logdir


@pytest.fixture(scope="module")
def board(site, logdir):
    with tensorboard(site, f"--logdir=file://{logdir}", prefix="/lab/board") as board:
        yield board


def servers_of(board):
    """The process ids of the xplainer programs that this TensorBoard has started."""
    # By parent id, since a thread's own list of children vanishes when its request ends.
    servers = []
    for file in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name, _, fields = (file / "stat").read_text().rpartition(") ")
            if name.endswith("(xplainer") and int(fields.split()[1]) == board.process.pid:
                servers.append(int(file.name))
    return servers


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_lives_beside_xprof_and_answers_as_the_command_line(board, logdir):
    listing = board.json("data/plugins_listing")
    assert listing["xplainer"]["enabled"]
    assert listing["xplainer"]["loading_mechanism"]["module_path"].endswith("/entry.js")
    assert "mlp" in board.json(PLUGIN + "runs")
    assert "mlp" in json.loads(gzip.decompress(board.ask("data/plugin/profile/runs").body))
    reply = board.ask(PLUGIN + "data", run="mlp", tag=OPS, headers={"Accept-Encoding": "gzip"})
    expected = program.convert(OPS, logdir / "plugins/profile/mlp")
    assert json.loads(gzip.decompress(reply.body)) == expected


def test_errors_and_guards_pass_through(board):
    missing = board.ask(PLUGIN + "data", run="é &", tag=OPS)
    assert (missing.status, missing.text) == (404, "no run named é &")
    assert board.ask(PLUGIN + "runs", headers={"Sec-Fetch-Site": "cross-site"}).status == 403
    assert board.ask(PLUGIN + "runs", headers={"Origin": "http://other.test"}).status == 403
    own = {"Host": "board.test", "Origin": "http://board.test"}
    assert board.ask(PLUGIN + "runs", headers=own).status == 200


def test_capture_profile(board, profiled_address):
    def ask(method="POST", headers=None, **params):
        params = {"service_addr": profiled_address, "duration": 500, "session_id": "new"} | params
        reply = board.ask(PLUGIN + "capture_profile", method, headers, **params)
        return reply.status, *json.loads(reply.body)

    assert ask("GET") == (405, "error")
    assert ask(headers={"Sec-Fetch-Site": "cross-site"}) == (403, "error")
    assert ask(headers={"Host": "other.test"}) == (403, "error")
    assert ask(duration="long") == (400, "error")
    assert "new" not in board.json(PLUGIN + "runs")
    assert ask() == (200, "result")
    assert b"planted_work" in board.ask(PLUGIN + "data", run="new", tag="trace_viewer@").body
    assert ask() == (500, "error")


def test_logdir_spec_and_the_childs_life(site, logdir, tmp_path):
    with tensorboard(site, f"--logdir_spec=lr=1:{logdir},late:{tmp_path}/late") as board:
        assert board.json("data/plugins_listing")["xplainer"]["enabled"]
        assert servers_of(board) == []
        assert "lr=1/mlp" in board.json(PLUGIN + "runs")
        (first,) = servers_of(board)
        os.kill(first, signal.SIGKILL)
        add_run(tmp_path / "late", "r", "jax-cpu-mlp")
        assert "late/r" in board.json(PLUGIN + "runs")
        (second,) = servers_of(board)
        assert second != first
        board.process.kill()
        wait_until(lambda: not is_running(second))
