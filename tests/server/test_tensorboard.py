import contextlib
import gzip
import json
import os
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from werkzeug import Request
from xplainer.tensorboard_plugin.guards import Guards
from xplainer.tensorboard_plugin.peer import peer_user

from tests.support import program
from tests.support.browser import Tab
from tests.support.server import add_run, ask_as_another_user, needs_root, wait_until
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
    own = {"Host": "localhost:1", "Origin": "http://localhost:1"}
    assert board.ask(PLUGIN + "runs", headers=own).status == 200


def test_a_name_that_is_not_ours_is_refused(board):
    """As another site's page sends it, once that site has pointed its name at this machine."""
    rebound = {"Host": "other.test:6006", "Origin": "http://other.test:6006"}
    for route in "runs", "index.html", "capture_profile":
        reply = board.ask(PLUGIN + route, "POST", rebound | {"X-Forwarded-Context": "/proxy/6006"})
        assert reply.status == 403
        assert "--xplainer_allow_host=other.test" in reply.text


def test_the_tab_names_the_option_for_a_proxy(board, browser):
    """Browsers take any name below localhost for this machine."""
    url = board.url.replace("127.0.0.1", "proxy.localhost")
    with Tab(browser, url) as tab:
        tab.page.goto(f"{url}#xplainer")
        text = tab.page.frame_locator("iframe").locator("body")
        expect(text).to_contain_text("--xplainer_allow_host=proxy.localhost")


@needs_root
def test_other_users_are_refused(board):
    board.json(PLUGIN + "runs")
    (child,) = servers_of(board)
    (listener,) = [c for c in psutil.Process(child).net_connections() if c.status == "LISTEN"]
    status, text = ask_as_another_user(f"http://127.0.0.1:{listener.laddr.port}/runs")
    assert status == 403 and "only the user who started it" in text
    for route in "runs", f"data?run=mlp&tag={OPS}", "capture_profile":
        status, text = ask_as_another_user(board.url + PLUGIN + route)
        assert status == 403 and "--xplainer_share" in text


@pytest.fixture(scope="module")
def notebook_board(site, logdir):
    """As `%tensorboard` starts it under JupyterHub, and with the options that share it."""
    flags = f"--logdir={logdir}", "--xplainer_share", "--xplainer_allow_host=Proxy.test"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSORBOARD_PROXY_URL", "/user/me/proxy/%PORT%/")
        with tensorboard(site, *flags) as board:
            patch.undo()
            yield board


@needs_root
def test_an_option_shares_it(notebook_board):
    status, text = ask_as_another_user(notebook_board.url + PLUGIN + "runs")
    assert status == 200 and "mlp" in text


def test_proxies_and_notebooks(board, notebook_board):
    def status(board, **headers):
        return board.ask(PLUGIN + "runs", headers=headers).status

    port = urlsplit(notebook_board.url).port
    assert status(notebook_board, Host=f"proxy.test:{port}") == 200
    assert status(notebook_board, Origin="https://proxy.test") == 200
    # jupyter-server-proxy passes on the name and the port of the notebook's server.
    assert status(notebook_board, Host="hub.test") == 200
    assert status(notebook_board, Host=f"other.test:{port}") == 403
    assert status(board, Host="hub.test") == 403
    assert status(board, Host="m-s-1.us-east4-a.c.codatalab-user-runtimes.internal:8007") == 200
    assert status(board, Host="6006-m-s-1-a.us-east4-0.prod.colab.dev") == 200
    assert status(board, Host="x.prod.colab.dev.other.test") == 403


def test_a_notebooks_proxy_with_a_name_and_a_board_beyond_loopback(monkeypatch):
    def objection(host, bound="127.0.0.1"):
        environ = {"HTTP_HOST": host, "SERVER_NAME": bound, "SERVER_PORT": "6006"}
        return Guards([], is_shared=False).objection(Request(environ))

    monkeypatch.setenv("TENSORBOARD_PROXY_URL", "https://%PORT%-lab.test/")
    assert objection("6006-lab.test") is None
    assert objection("other.test")
    assert objection("other.test", bound="::") is None


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6])
def test_a_client_that_has_hung_up_is_nobody(family):
    """The kernel lists it as root's, and its request to capture would still be carried out."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(family) as client:
        server = listener.getsockname()
        client.connect((server[0] if family == socket.AF_INET else "::ffff:127.0.0.1", server[1]))
        connection, peer = listener.accept()
        with connection:
            assert peer_user(peer, server) == os.geteuid()
            client.close()
            assert peer_user(peer, server) is None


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
