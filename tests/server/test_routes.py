import gzip
import json
import os
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.support import program
from tests.support.captures import capture
from tests.support.server import add_run, ask_as_another_user, needs_root, running, serve

MLP = capture("jax-cpu-mlp") / "cpu-0.xplane.pb"
OTHER = capture("tf219-eager") / "cpu-0.xplane.pb"
OPS = "framework_op_stats"


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    logdir = tmp_path_factory.mktemp("logs")
    add_run(logdir, "mlp", "jax-cpu-mlp")
    add_run(logdir, "train/pair", "tf211-two-hosts")
    (logdir / "plugins/profile/empty").mkdir()
    (logdir / "plugins/profile/empty/notes.txt").write_text("not a capture")
    (logdir / "plugins/profile/damaged").mkdir()
    damaged = MLP.read_bytes()[:30].ljust(50_000, b"\xff")
    (logdir / "plugins/profile/damaged/h.xplane.pb").write_bytes(damaged)
    return logdir


@pytest.fixture(scope="module")
def server(logdir):
    before = sorted(logdir.rglob("*"))
    with serve(logdir) as server:
        yield server
    assert sorted(logdir.rglob("*")) == before, "the server wrote beside the captures"


def test_every_offered_tool_answers_as_the_command_line_does(server, logdir):
    for run, folder in ("mlp", "plugins/profile/mlp"), ("train/pair", "train/plugins/profile/pair"):
        tools = server.json("run_tools", run=run)
        assert {"overview_page", "trace_viewer@", OPS} <= set(tools)
        for tool in tools:
            expected = program.run("convert", tool, logdir / folder, text=False).stdout
            assert server.ask("data", run=run, tag=tool).body == expected, tool


def test_each_host_gets_its_own_figures(server, logdir):
    answers = []
    for host in "cpu-0", "cpu-1", "ALL_HOSTS":
        answers.append(server.json("data", run="train/pair", tag=OPS, host=host))
        assert answers[-1] == program.convert(OPS, logdir / "train", "--host", host)
    assert answers[0] != answers[1] != answers[2]


def test_routes_answer_under_the_prefix_and_ignore_what_they_do_not_know(server):
    plain = server.json("data", run="mlp", tag=OPS)
    extras = {"tqx": "out:csv;", "use_saved_result": "false", "hosts": "x,y", "colour": "red"}
    assert server.json("data/plugin/profile/data/", run="mlp", tag=OPS, **extras) == plain


def test_csv_is_a_download(server, logdir):
    reply = server.ask("data_csv", run="train/pair", tag=OPS, host="cpu-1")
    assert reply.headers["Content-Disposition"] == f'attachment; filename="{OPS}_train_pair_1.csv"'
    assert reply.headers.get_content_type() == "text/csv"
    arguments = "convert", OPS, logdir / "train", "--host=cpu-1", "--format=csv"
    assert reply.text == program.run(*arguments).stdout


@pytest.mark.parametrize(
    ("accepted", "gzipped"), [("br, GZIP;q=0.5", True), ("gzip;q=0", False), ("identity", False)]
)
def test_compresses_only_if_asked(server, accepted, gzipped):
    reply = server.ask("data", run="mlp", tag=OPS, headers={"Accept-Encoding": accepted})
    assert (reply.headers["Content-Encoding"] == "gzip") == gzipped
    body = gzip.decompress(reply.body) if gzipped else reply.body
    assert body == server.ask("data", run="mlp", tag=OPS).body


@pytest.mark.parametrize(
    ("route", "params", "status", "cause"),
    [
        ("data", {"tag": OPS}, 400, "run is missing"),
        ("data", {"run": "mlp"}, 400, "tag is missing"),
        ("hosts", {"run": "train/../mlp"}, 400, "'..'"),
        ("data", {"run": "mlp", "tag": "trace_viewer@", "resolution": "x"}, 400, "resolution"),
        ("data", {"run": "mlp", "tag": "graph_viewer", "module_name": "a/b"}, 400, "'/'"),
        ("data_csv", {"run": "mlp", "tag": "trace_viewer@"}, 400, "not a table"),
        ("data", {"run": "mpl", "tag": OPS}, 404, "no run named mpl"),
        ("data", {"run": "mlp", "tag": OPS, "host": "cpu-9"}, 404, "no host named cpu-9"),
        ("data", {"run": "mlp", "tag": "overview"}, 404, "unknown tool"),
        ("data", {"run": "empty", "tag": OPS}, 404, "skipped notes.txt"),
        ("data", {"run": "damaged", "tag": OPS}, 500, "h.xplane.pb"),
        ("nothing", {}, 404, "no such path"),
        ("generate_cache", {}, 405, "POST"),
        ("capture_profile", {}, 405, "POST"),
    ],
)
def test_errors_have_their_status_and_cause(server, route, params, status, cause):
    reply = server.ask(route, **params)
    assert (reply.status, reply.headers.get_content_type()) == (status, "text/plain")
    assert cause in reply.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Origin": "http://other.test"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
    ],
)
def test_other_sites_are_refused(server, headers):
    assert server.ask("runs", headers=headers).status == 403


@needs_root
@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2", "localhost", "::1"])
def test_other_users_are_refused_unless_it_is_shared(logdir, address):
    with serve(logdir, f"--bind={address}") as server:
        if not server.url:
            pytest.skip(f"this machine has no {address}")
        assert "mlp" in server.json("runs")
        for route in "", "runs", f"data?run=mlp&tag={OPS}":
            status, text = ask_as_another_user(server.url + route)
            assert status == 403 and "--share" in text
    with serve(logdir, f"--bind={address}", "--share") as server:
        status, text = ask_as_another_user(server.url + "runs")
        assert status == 200 and "mlp" in text


def test_a_link_from_another_site_opens_the_page(server):
    reply = server.ask("", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert (reply.status, reply.headers.get_content_type()) == (200, "text/html")
    assert "default-src 'self'" in reply.headers["Content-Security-Policy"]


def test_session_path_and_run_path_stay_within_the_served_folders(server, logdir):
    profile = logdir / "train/plugins/profile"
    assert server.json("runs", session_path=profile / "pair") == ["pair"]
    assert server.json("runs", run_path=profile) == ["pair"]
    merged = server.json("data", run="train/pair", tag=OPS)
    assert server.json("data", run="pair", tag=OPS, run_path=profile) == merged
    for outside in MLP.parent, logdir / "..":
        assert server.ask("runs", session_path=outside).status == 400
        assert server.ask("runs", run_path=outside).status == 400
    assert server.ask("data", run=MLP.parent, tag=OPS).status == 404


def test_generate_cache_is_accepted(server, logdir):
    reply = server.ask("generate_cache", "POST", session_path=logdir / "plugins/profile/mlp")
    assert (reply.status, json.loads(reply.body)["status"]) == (202, "ACCEPTED")


def test_malformed_requests_leave_it_running(server):
    url = urlsplit(server.url)
    for request in b"\x00\xff\r\n\r\n", b"GET /runs", b"GET /%00%ff HTTP/1.1\r\nRange: x\r\n\r\n":
        with socket.create_connection((url.hostname, url.port)) as client:
            client.sendall(request)
    assert server.json("run_tools", run="empty") == []


def test_runs_outside_the_usual_layout(tmp_path):
    logs = tmp_path / "logs"
    real = add_run(logs, "2024", "jax-cpu-mlp")
    (logs / "latest").symlink_to(real)
    (logs / "loop").symlink_to(logs)
    (logs / "linked").symlink_to(OTHER.parent)
    for folder in logs, logs / "a b/é", logs / "2024":
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(OTHER, folder / "renamed.bin")
    with serve("--logdir", f"{logs}/", f"--mount=lr=1:{logs}/plugins") as server:
        runs = server.json("runs")
        assert runs == ["lr=1/profile/2024", "logs", "linked", "a b/é", "2024#2", "2024"]
        assert server.json("hosts", run="2024") == [{"hostname": "cpu-0"}]
        assert server.json("hosts", run="a b/é") == [{"hostname": "renamed.bin"}]
    with serve(MLP) as server:
        assert server.json("data", run=MLP.name, tag=OPS) == program.convert(OPS, MLP)


def test_an_empty_log_directory_says_what_was_skipped(tmp_path):
    (tmp_path / "weights.ckpt").write_text("weights")
    with serve(tmp_path) as server:
        reply = server.ask("runs")
    assert reply.text == "[]"
    assert "looked for" in reply.notes
    assert "skipped weights.ckpt" in reply.notes


def test_changes_are_seen_by_the_next_request(tmp_path):
    with serve(tmp_path) as server:
        assert server.json("runs") == []
        folder = add_run(tmp_path, "r", "jax-cpu-mlp")
        file = folder / MLP.name

        def check():
            assert server.json("data", run="r", tag=OPS) == program.convert(OPS, folder)

        check()
        times = file.stat()
        file.write_bytes(OTHER.read_bytes())
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
        check()
        shutil.copyfile(MLP, folder / "added.xplane.pb")
        check()
        os.truncate(file, 5000)
        check()
        assert f"{file.name}: cut off" in server.ask("data", run="r", tag=OPS).notes
        file.unlink()
        check()
        shutil.rmtree(folder)
        assert server.ask("data", run="r", tag=OPS).status == 404


def test_ui_dir_serves_only_its_own_files(tmp_path):
    (tmp_path / "static").mkdir()
    (tmp_path / "static/index.html").write_text("theirs")
    (tmp_path / "beside.txt").write_text("private")
    with serve(MLP, "--ui-dir", tmp_path) as server:
        assert server.ask("data/plugin/profile/overview_page").text == "theirs"
        for path in "../beside.txt", "%2e%2e%2fbeside.txt", f"{tmp_path}/beside.txt":
            assert server.ask(path).status == 404


def test_wrong_arguments(server, tmp_path):
    assert "No such file" in program.run("serve", tmp_path / "absent", status=1).stderr
    assert "only local" in program.run("serve", "gs://bucket/logs", status=1).stderr
    assert "--memory" in program.run("serve", tmp_path, "--memory=lots", status=2).stderr
    assert "index.html" in program.run("serve", tmp_path, "--ui-dir", tmp_path, status=1).stderr
    taken = urlsplit(server.url).port
    assert "in use" in program.run("serve", tmp_path, "--port", taken, status=1).stderr


def test_exit_with_stdin(tmp_path):
    command = [program.PROGRAM, "serve", tmp_path, "--port=0", "--exit-with-stdin"]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"http://127.0.0.1:")
        process.stdin.close()
        assert process.wait(30) == 0
