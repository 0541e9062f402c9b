"""Many ranks, many runs, files that are still being written, and tight limits."""

import gzip
import json
import os
import re
import resource
import shutil
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.hlo.programs import Program, gpu_capture
from tests.pytorch.traces import span, training_step, write_trace
from tests.support.captures import OWN
from tests.support.program import PROGRAM, SANITIZER, convert, run
from tests.support.server import Server, running, serve, wait_until

STEPS = [event for n in range(3) for event in training_step(1000 * n, n, "today")]


def write_ranks(folder, count, events=STEPS):
    return [
        write_trace(folder / f"rank{rank}.json", events, distributedInfo={"rank": rank})
        for rank in range(count)
    ]


def peak_mib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def growth_mib_for_all_runs_at_once(logdir, budget_mib):
    with serve(logdir, f"--memory={budget_mib}M", "--threads=2") as server:
        runs = server.json("runs")
        before_mib = peak_mib(server)
        with ThreadPoolExecutor(len(runs)) as clients:
            replies = clients.map(lambda run: server.ask("data", run=run, tag="explain"), runs)
            assert [reply.status for reply in replies] == [200] * len(runs)
        return peak_mib(server) - before_mib


def gzipped_trace(folder):
    events = [event for n in range(5000) for event in training_step(1000 * n, n, "today")]
    path = folder / "host.pt.trace.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"traceEvents": events}).encode(), 1))
    return path


def large_module(folder):
    names = [f"fusion.{i}" for i in range(3000)]
    program = Program().fusions({name: ("tanh", f"jit(f)/{name}/tanh") for name in names})
    return gpu_capture(folder, {1: program}, names)


@pytest.mark.skipif(bool(SANITIZER), reason="sanitizers keep freed memory")
@pytest.mark.parametrize("write_capture", [gzipped_trace, large_module])
def test_six_runs_asked_for_at_once_stay_near_the_budget(tmp_path, write_capture):
    budget_mib, near_mib = 48, 80
    file = write_capture(tmp_path)
    for number in range(6):
        (tmp_path / f"logs/{number}").mkdir(parents=True)
        shutil.copy(file, tmp_path / f"logs/{number}")
    assert growth_mib_for_all_runs_at_once(tmp_path / "logs", budget_mib) < near_mib
    # They take far more where they may.
    assert growth_mib_for_all_runs_at_once(tmp_path / "logs", 4096) > near_mib


@pytest.mark.skipif(SANITIZER == "tsan", reason="it has a thread of its own")
@pytest.mark.parametrize("threads", [2, 9])
def test_the_pool_has_as_many_threads_as_were_asked_for(tmp_path, threads):
    write_ranks(tmp_path / "run", 24)
    with serve(tmp_path, f"--threads={threads}") as server:
        server.json("data", run="run", tag="explain")
        # One more accepts connections, and the request's own soon ends.
        process = psutil.Process(server.process.pid)
        wait_until(lambda: process.num_threads() == threads + 1, seconds=30)


@pytest.fixture
def open_folder():
    """One that any user may read, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.skipif(bool(SANITIZER), reason="sanitizers start threads of their own")
@pytest.mark.parametrize("most_threads", [1, 3, 20])
def test_it_answers_under_a_limit_on_processes(open_folder, most_threads):
    write_ranks(open_folder / "run", 4)
    limited = ["prlimit", f"--nproc={most_threads}", PROGRAM]
    if os.geteuid() == 0:
        # The limit binds neither root nor whoever has its capabilities.
        limited = ["setpriv", "--ruid=54321", "--bounding-set=-all", *limited]
    expected = run("explain", open_folder / "run", "--format=json").stdout
    command = [*limited, "explain", open_folder / "run", "--format=json", "--threads=192"]
    assert subprocess.check_output(command, text=True) == expected
    command = [*limited, "serve", open_folder, "--port=0", "--share", "--threads=192"]
    with running(command, stdout=subprocess.PIPE) as process:
        server = Server(process.stdout.readline().decode().strip(), process)
        with ThreadPoolExecutor(4) as clients:
            answers = clients.map(lambda _: server.json("data", run="run", tag="explain"), range(4))
            assert [answer["steps"] for answer in answers] == [json.loads(expected)["steps"]] * 4
        assert psutil.Process(process.pid).num_threads() <= most_threads


def test_a_run_too_large_to_stay_decoded_is_read_once(tmp_path):
    # Well beyond the start of a file, which finding the run reads too.
    padding = span("cpu_op", "aten::empty", 1, 1, args={"padding": "x" * 1_000_000})
    files = write_ranks(tmp_path / "run", 12, [*STEPS, padding])
    with serve(tmp_path, "--memory=16M") as server:
        assert "kernel_stats" in server.json("run_tools", run="run")
        read_before = psutil.Process(server.process.pid).io_counters().read_chars
        assert len(server.json("data", run="run", tag="explain")["hosts"]) == 12
        assert server.json("data", run="run", tag="kernel_stats") == convert(
            "kernel_stats", tmp_path / "run"
        )
        write_trace(files[3], STEPS, distributedInfo={"rank": 3})
        server.json("data", run="run", tag="overview_page")
        read = psutil.Process(server.process.pid).io_counters().read_chars - read_before
    assert read < sum(file.stat().st_size for file in files) / 2


def test_the_other_ranks_answer_while_one_is_being_written(tmp_path):
    files = write_ranks(tmp_path / "run", 3)
    events = [event for n in range(300) for event in training_step(1000 * n, n, "today")]
    write_trace(files[1], events, distributedInfo={"rank": 1})
    is_done = threading.Event()

    def keep_writing():
        with files[1].open("ab", buffering=0) as file:
            while not is_done.wait(0.0002):
                file.write(b" ")

    writer = threading.Thread(target=keep_writing)
    with serve(tmp_path) as server:
        writer.start()
        try:
            replies = [server.ask("data", run="run", tag="explain") for _ in range(10)]
        finally:
            is_done.set()
            writer.join()
        assert {reply.status for reply in replies} == {200}
        assert any("host rank1 is left out" in reply.notes for reply in replies)
        assert len(server.json("data", run="run", tag="explain")["hosts"]) == 3


def test_more_hosts_than_files_may_be_open(tmp_path):
    (tmp_path / "run").mkdir()
    for host in range(80):
        shutil.copy(OWN / "tf219-eager/cpu-0.xplane.pb", tmp_path / f"run/host-{host}.xplane.pb")
    with serve(tmp_path) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (48, 48))
        reply = server.ask("data", run="run", tag="trace_viewer@", resolution=10)
    assert reply.status == 200
    assert "left out:" not in reply.notes
    assert "host-79" in reply.text


def test_a_large_log_directory_is_listed_from_the_last_scan(tmp_path):
    write_ranks(tmp_path / "old", 1)
    for number in range(2000):
        (tmp_path / f"checkpoints/{number}").mkdir(parents=True)
    with serve(tmp_path) as server:
        assert server.json("runs") == ["old"]
        write_ranks(tmp_path / "new", 1)
        assert server.json("runs") == ["old"]
        assert server.json("runs", fresh="true") == ["old", "new"]
        write_ranks(tmp_path / "newer", 1)
        assert "explain" in server.json("run_tools", run="newer", all="true")


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_an_http_1_0_client_gets_a_length_and_no_chunks(encoding):
    folder = OWN / "jax-cpu-input-bound"
    # With so little memory, the reply is streamed.
    with serve(folder, "--memory=1K") as server:
        url = urlsplit(server.url)
        whole = server.ask("data", run=folder.name, tag="trace_viewer")
        assert whole.headers["Transfer-Encoding"] == "chunked"
        request = f"GET {url.path}data?run={folder.name}&tag=trace_viewer HTTP/1.0\r\n"
        request += f"Host: {url.netloc}\r\nAccept-Encoding: {encoding}\r\n\r\n"
        with socket.create_connection((url.hostname, url.port)) as connection:
            connection.sendall(request.encode())
            head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"chunked" not in head
    assert f"Content-Length: {len(body)}".encode() in head
    assert (gzip.decompress(body) if encoding == "gzip" else body) == whole.body
