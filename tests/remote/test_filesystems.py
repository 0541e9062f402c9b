"""fsspec's other filesystems, which differ from an object store. None needs a server of its own."""

import gzip
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest
import xplainer
from fsspec.implementations.local import LocalFileSystem
from xplainer.remote.downloads import Downloads
from xplainer.remote.mirror import Mirror
from xplainer.remote.store import Store
from xplainer.tensorboard_plugin.folders import Folder, served_folders

from tests.support import program
from tests.support.captures import OWN, capture, xspace_files
from tests.support.program import convert

TWO_HOSTS, EAGER, TORCH = (
    OWN / "tf211-two-hosts",
    OWN / "tf219-eager",
    OWN / "torch-cpu-slow-loader",
)
TOOL = "framework_op_stats"


@pytest.fixture(params=["here", "on workers"])
def executor(request):
    with ThreadPoolExecutor(2) as pool:
        yield pool if request.param == "on workers" else None


@pytest.fixture
def logs(tmp_path):
    session = tmp_path / "logs/train/plugins/profile/first"
    session.mkdir(parents=True)
    for number, file in enumerate(xspace_files(TWO_HOSTS) * 6):
        shutil.copy(file, session / f"host-{number}.xplane.pb")
    return tmp_path / "logs"


@pytest.mark.parametrize(
    ("kind", "chain"),
    [
        ("zip", "zip://"),
        ("zip", "zip://train/"),
        ("zip", "simplecache::zip://train"),
        ("gztar", "tar://train"),
    ],
)
def test_archive(logs, executor, kind, chain):
    """Threads would share a tar file's position, and workers need the whole chain."""
    archive = shutil.make_archive(str(logs), kind, logs, "train")
    profile = xplainer.open(f"{chain}::file://{archive}", executor=executor)
    assert profile.json(TOOL) == convert(TOOL, logs)


@pytest.mark.parametrize(
    ("top", "run"),
    [("", "train/first"), ("train", "first"), ("train/plugins/profile/first", "run")],
)
def test_runs_at_the_top_of_an_archive(logs, top, run):
    archive = shutil.make_archive(str(logs), "zip", logs / top)
    with closing(Downloads()) as downloads:
        mirror = Mirror(f"zip://::{archive}", downloads)
        mirror.fetch_run(run)
        assert convert(TOOL, mirror.folder) == convert(TOOL, logs)


class HostedFileSystem(LocalFileSystem):
    """Takes the host out of its paths, as SFTP, FTP and HDFS do."""

    protocol = "with_host"

    @classmethod
    def _strip_protocol(cls, path):
        return re.sub("^with_host://[^/]*", "", path)


def test_an_address_keeps_its_host(logs):
    fsspec.register_implementation("with_host", HostedFileSystem, clobber=True)
    address = f"with_host://me@node:22{logs}"
    store = Store(address + "/")
    assert store.address_of(store.root) == address
    assert (
        store.address_of(f"{logs}/train/plugins/profile/first")
        == f"{address}/train/plugins/profile/first"
    )
    assert xplainer.open(address).json(TOOL) == convert(TOOL, logs)


def test_linked_captures(tmp_path):
    (tmp_path / "run").mkdir()
    for file in xspace_files(TWO_HOSTS):
        (tmp_path / "run" / file.name).symlink_to(file)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert xplainer.open(f"local://{tmp_path}").json(TOOL) == convert(TOOL, TWO_HOSTS)


@pytest.mark.parametrize("tells_size", [True, False])
def test_signed_url_on_a_server_without_ranges(executor, tells_size):
    # An unknown field of 10 MiB makes it longer than one piece.
    content = (EAGER / "cpu-0.xplane.pb").read_bytes() + b"\x7a\x80\x80\x80\x05" + bytes(10 << 20)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Last-Modified", "Wed, 01 Jan 2025 00:00:00 GMT")
            if tells_size:
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/cpu-0.xplane.pb?key=a/b&sig={'0' * 300}"
        try:
            profile = xplainer.open(address, hosts="cpu-0", executor=executor)
            assert profile.json(TOOL) == convert(TOOL, EAGER)
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["rank.pt.trace.json", "rank.pt.trace.json.gz"])
def test_a_trace_has_the_host_name_of_a_local_one(tmp_path, executor, name):
    content = next(TORCH.glob("*.pt.trace.json.gz")).read_bytes()
    (tmp_path / name).write_bytes(content if name.endswith(".gz") else gzip.decompress(content))
    profile = xplainer.open(f"local://{tmp_path}", hosts="rank", executor=executor)
    assert profile.json(TOOL) == convert(TOOL, TORCH)


def test_workers_read_stored_results_with_their_events(tmp_path, caplog):
    folder = tmp_path / "run"
    shutil.copytree(
        capture("tf23-windows-cpu-steps"), folder, ignore=lambda *_: ["host-0.xplane.pb"]
    )
    with ThreadPoolExecutor(2) as pool:
        remote = xplainer.open(f"local://{folder}", hosts="host-0", executor=pool)
    assert remote.explain() == xplainer.open(folder).explain()
    assert "left out" not in caplog.text


@pytest.mark.parametrize("command", [["summarize"], ["convert", "all"], ["export", "xspace"]])
def test_the_program_makes_no_folder_of_an_address(tmp_path, command):
    refusal = program.run(*command, EAGER, "-o", "s3://b/out/", cwd=tmp_path, status=2)
    assert "must be a local path" in refusal.stderr and not list(tmp_path.iterdir())


def test_tensorboard_takes_a_chain():
    chain = "simplecache::s3://bucket/logs"
    assert served_folders(chain, "") == [Folder("", chain)]
    assert served_folders("", f"old:{chain}") == [Folder("old", chain)]
    assert Folder("", chain).is_remote
