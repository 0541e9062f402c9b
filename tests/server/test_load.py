"""Several clients at once, on a budget that evicts all the time, while a file keeps changing."""

import gzip
import random
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from tests.support import program
from tests.support.captures import capture
from tests.support.server import add_run, serve

CAPTURES = ["jax-cpu-mlp", "jax-cpu-input-bound", "tf219-eager"]
TOOLS = ["overview_page", "framework_op_stats", "trace_viewer", "trace_viewer@"]
CLIENTS = 6
REQUESTS = 50


def hang_up_early(server, run):
    url = urlsplit(server.url)
    with socket.create_connection((url.hostname, url.port)) as client:
        client.sendall(f"GET /data?run={run}&tag=trace_viewer HTTP/1.1\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 200"


def test_answers_equal_the_command_lines_under_load(tmp_path):
    expected = {
        (name, tool): program.run("convert", tool, capture(name), text=False).stdout
        for name in CAPTURES
        for tool in TOOLS
    }
    for name in CAPTURES:
        add_run(tmp_path, name, name)
    changing = add_run(tmp_path, "changing", CAPTURES[0])
    # The captures that the changing run has held, and may hold by now.
    history, settled, lock = [CAPTURES[0]], [0], threading.Lock()

    def replace_with(name):
        with lock:
            history.append(name)
            shutil.copyfile(capture(name) / "cpu-0.xplane.pb", changing / ".draft")
            (changing / ".draft").replace(changing / "cpu-0.xplane.pb")
            settled[0] = len(history) - 1

    def check(server, run, tool, encoding):
        oldest = settled[0]
        reply = server.ask("data", run=run, tag=tool, headers={"Accept-Encoding": encoding})
        possible = history[oldest:] if run == "changing" else [run]
        if reply.status == 500 and len(possible) > 3:
            assert "keep changing" in reply.text
            return None
        assert reply.status == 200, reply.text
        body = gzip.decompress(reply.body) if encoding == "gzip" else reply.body
        assert any(body == expected[name, tool] for name in possible), (run, tool)
        return reply.headers["Transfer-Encoding"]

    def client(server, seed):
        choose = random.Random(seed).choice
        encodings = set()
        for _ in range(REQUESTS):
            action = choose(["ask"] * 10 + ["replace", "hang up"])
            if action == "replace":
                replace_with(choose(CAPTURES))
            elif action == "hang up":
                hang_up_early(server, choose(CAPTURES))
            else:
                run = choose([*CAPTURES, "changing", "changing"])
                encodings.add(check(server, run, choose(TOOLS), choose(["gzip", "identity"])))
        return encodings

    with serve(tmp_path, "--memory=1M") as server, ThreadPoolExecutor(CLIENTS) as pool:
        encodings = set().union(*pool.map(client, [server] * CLIENTS, range(CLIENTS)))
        assert server.process.poll() is None
    assert encodings == {None, "chunked"}, "both kept and streamed answers were to be tried"
