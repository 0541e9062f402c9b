"""Captures in an object store, from Python, the command and TensorBoard."""

import contextlib
import json
import os
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import pyarrow
import pytest
import s3fs
import xplainer

from tests.support.captures import OWN, xspace_files
from tests.support.command import command, start_command
from tests.support.profiler import holding, replying
from tests.support.program import convert, run
from tests.support.server import wait_until
from tests.support.tensorboard import tensorboard

TWO_HOSTS, EAGER, SLOW_MAP = OWN / "tf211-two-hosts", OWN / "tf219-eager", OWN / "tf211-slow-map"
OLD, NEW = "2024_01_01_00_00_00", "2025_01_01_00_00_00"
TOOL = "framework_op_stats"


def upload(s3, folder, address):
    for file in xspace_files(folder):
        s3.pipe(f"{address}/{file.name}", file.read_bytes())


@pytest.fixture
def logdir(s3, bucket):
    upload(s3, EAGER, f"{bucket}/logs/plugins/profile/{OLD}")
    upload(s3, TWO_HOSTS, f"{bucket}/logs/train/plugins/profile/{NEW}")
    s3.pipe(f"{bucket}/logs/train/plugins/profile/{NEW}/cpu-0.trace.json.gz", b"not needed")
    return f"{bucket}/logs"


def cached_bytes():
    """The sizes of all downloads in the cache and in its users' folders."""
    paths = Path(os.environ["XDG_CACHE_HOME"], "xplainer").rglob("*")
    sizes = [path.stat().st_size for path in paths if path.is_file() and path.name != "addresses"]
    return sorted(filter(None, sizes))


def sizes(*folders):
    return sorted(file.stat().st_size for folder in folders for file in xspace_files(folder))


@pytest.fixture
def requests(monkeypatch):
    """The operation and the key or prefix of each request that this process makes."""
    made, call = [], s3fs.S3FileSystem._call_s3

    async def recorded(self, method, *arguments, **keywords):
        made.append((method, keywords.get("Key")))
        return await call(self, method, *arguments, **keywords)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", recorded)
    return made


def test_file_session_and_log_directory(logdir, caplog):
    newest = f"{logdir}/train/plugins/profile/{NEW}"
    assert xplainer.open(logdir).json(TOOL) == convert(TOOL, TWO_HOSTS)
    assert f"using session {newest}" in caplog.text
    assert cached_bytes() == sizes(TWO_HOSTS)
    assert xplainer.open(newest + "/").json(TOOL) == convert(TOOL, TWO_HOSTS)
    data, _ = xplainer.xspace_to_tool_data([f"{newest}/cpu-1.xplane.pb"], TOOL, {})
    assert json.loads(data) == convert(TOOL, TWO_HOSTS, "--host=cpu-1")


def test_downloads_again_only_what_changed(s3, bucket, requests):
    upload(s3, EAGER, f"{bucket}/run")
    profile = xplainer.open(f"{bucket}/run")
    assert profile.json(TOOL) == convert(TOOL, EAGER)
    assert requests.count(("get_object", "run/cpu-0.xplane.pb")) == 1
    same_size = (EAGER / "cpu-0.xplane.pb").read_bytes().replace(b"FromTensor", b"FromTensoX")
    s3.pipe(f"{bucket}/run/cpu-0.xplane.pb", same_size)
    assert any("FromTensoX" in row["operation"] for row in profile.rows(TOOL))


def test_cache_keeps_the_latest_that_fit(s3, bucket, monkeypatch):
    monkeypatch.setenv("XPLAINER_DOWNLOADS_MB", "1")
    capture = (EAGER / "cpu-0.xplane.pb").read_bytes()
    padded = []
    for number, length in enumerate([400_000, 410_000, 420_000, 2_000_000]):
        # An unknown field of that length, with its size as a varint of three bytes.
        length -= len(capture)
        size = bytes([length & 127 | 128, length >> 7 & 127 | 128, length >> 14])
        padded.append(capture + b"\x7a" + size + bytes(length))
        s3.pipe(f"{bucket}/{number}.xplane.pb", padded[-1])
    for number in range(3):
        xplainer.open(f"{bucket}/{number}.xplane.pb")
    assert cached_bytes() == [len(padded[1]), len(padded[2])]
    assert xplainer.open(f"{bucket}/3.xplane.pb").json(TOOL) == convert(TOOL, EAGER)
    assert sum(cached_bytes()) <= 1_000_000


def test_an_empty_object_that_marks_a_folder(s3, bucket, monkeypatch):
    """S3 can hold both `m` and `m/run`. The stand-in cannot, so markers are added on the way."""
    call = s3fs.S3FileSystem._call_s3

    async def with_markers(self, method, *arguments, **keywords):
        if method == "head_object" and keywords["Key"] in ("m", "m/run"):
            return {"ContentLength": 0}
        return await call(self, method, *arguments, **keywords)

    upload(s3, EAGER, f"{bucket}/m/run")
    s3.pipe(f"{bucket}/empty.xplane.pb", b"")
    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", with_markers)
    for address in f"{bucket}/m", f"{bucket}/m/run":
        assert xplainer.open(address).json(TOOL) == convert(TOOL, EAGER)
    with pytest.raises(xplainer.Error, match="is empty"):
        xplainer.open(f"{bucket}/empty.xplane.pb")


def test_errors_name_the_address(s3, bucket):
    s3.pipe(f"{bucket}/bad/host.xplane.pb", b"not a capture")
    s3.pipe(f"{bucket}/empty/notes.txt", b"notes")
    for path, message in [
        ("bad", "bad/host.xplane.pb: not a profile capture"),
        ("empty", "empty: no capture"),
        ("missing", "missing: no such file"),
    ]:
        with pytest.raises(xplainer.Error, match=f"^{bucket}/{message}"):
            xplainer.open(f"{bucket}/{path}")


def test_command(logdir):
    output, _, status = command("convert", TOOL, logdir)
    assert (output, status) == (run("convert", TOOL, TWO_HOSTS).stdout, 0)
    _, message, status = command("convert", TOOL, str(EAGER), f"--output={logdir}/out.json")
    assert status == 2 and "must be a local path" in message


def test_refused_credentials(logdir):
    output, message, status = command("tools", logdir, AWS_SECRET_ACCESS_KEY="wrong")
    assert (output, status) == ("", 1)
    assert message.startswith(f"xplainer: {logdir}: ") and message.count("\n") == 1
    assert "signature" in message or "Forbidden" in message


class CuttingRelay(socketserver.ThreadingTCPServer):
    """Passes connections on to the store, but stops each one within a large reply."""

    daemon_threads = True

    def __init__(self, port, stall):
        self.port, self.stall, self.has_cut = port, stall, threading.Event()
        super().__init__(("127.0.0.1", 0), None)

    def finish_request(self, client, _):
        def forward():
            with contextlib.suppress(OSError):
                while data := client.recv(4096):
                    store.sendall(data)

        with socket.create_connection(("127.0.0.1", self.port)) as store:
            requests = threading.Thread(target=forward, daemon=True)
            requests.start()
            passed = 0
            while passed < 10_000 and (data := store.recv(4096)):
                client.sendall(data)
                passed += len(data)
            self.has_cut.set()
            if self.stall:
                requests.join()


@pytest.mark.parametrize("how", ["connection lost", "process killed"])
def test_interrupted_download_leaves_nothing_behind(s3, bucket, how):
    upload(s3, SLOW_MAP, bucket)
    address = f"{bucket}/cpu-0.xplane.pb"
    port = int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])
    with CuttingRelay(port, stall=how == "process killed") as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{relay.server_address[1]}"
        process = start_command("convert", TOOL, address, AWS_ENDPOINT_URL=endpoint)
        while not relay.has_cut.wait(0.1):
            assert process.poll() is None, process.stderr.read()
        if relay.stall:
            process.kill()
        output, message = process.communicate(timeout=120)
        relay.shutdown()
    assert output == "" and process.returncode != 0
    assert relay.stall or message.startswith(f"xplainer: {address}: ")
    assert xplainer.open(address).json(TOOL) == convert(TOOL, SLOW_MAP)
    assert cached_bytes() == sizes(SLOW_MAP)


def test_workers_download_their_hosts(logdir):
    with ThreadPoolExecutor(2) as pool:
        assert xplainer.open(logdir, executor=pool).json(TOOL) == convert(TOOL, TWO_HOSTS)


def test_a_capture_is_uploaded(s3, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = (EAGER / "cpu-0.xplane.pb").read_bytes()
    with replying(holding(content)) as address:
        folder = xplainer.capture(address, f"{bucket}/logs", session_id="new")
        with pytest.raises(xplainer.Error, match="exists already"):
            xplainer.capture(address, f"{bucket}/logs", session_id="new")
        with pytest.raises(ValueError, match="lost a slash"):
            xplainer.capture(address, Path(bucket))
    assert folder == f"{bucket}/logs/plugins/profile/new"
    assert s3.cat_file(f"{folder}/{address.replace(':', '_')}.xplane.pb") == content
    assert not list(tmp_path.iterdir())


def test_serve(logdir):
    with start_command("serve", f"--logdir={logdir}", "--port=0") as process:
        try:
            url = process.stdout.readline().strip().rstrip("/")
            assert json.load(urlopen(f"{url}/runs")) == [f"train/{NEW}", OLD]
            assert json.load(urlopen(f"{url}/data?run={OLD}&tag={TOOL}")) == convert(TOOL, EAGER)
        finally:
            process.terminate()
    assert cached_bytes() == sizes(EAGER, TWO_HOSTS)


def test_tensorboard_downloads_a_run_when_it_is_opened(s3, logdir, site):
    routes = "data/plugin/xplainer"
    with tensorboard(site, f"--logdir={logdir}") as board:
        assert board.json("data/plugins_listing")["xplainer"]["enabled"]
        assert board.json(f"{routes}/runs") == [f"train/{NEW}", OLD]
        assert cached_bytes() == []
        assert board.json(f"{routes}/data", run=OLD, tag=TOOL) == convert(TOOL, EAGER)
        assert set(cached_bytes()) == set(sizes(EAGER))
        upload(s3, SLOW_MAP, f"{logdir}/plugins/profile/{OLD}")
        upload(s3, SLOW_MAP, f"{logdir}/elsewhere")
        assert board.json(f"{routes}/runs") == [f"train/{NEW}", "elsewhere", OLD]
        # On a busy machine the store may be taken for down at first, and a note then says so.
        wait_until(lambda: "last downloaded" not in board.ask(f"{routes}/hosts", run=OLD).notes)
        assert board.json(f"{routes}/data", run=OLD, tag=TOOL) == convert(TOOL, SLOW_MAP)
        assert board.ask(f"{routes}/run_tools", run="absent").status == 404


def test_a_zstd_file_is_a_capture(s3, bucket):
    (file,) = xspace_files(EAGER)
    packed = pyarrow.compress(file.read_bytes(), "zstd", asbytes=True)
    s3.pipe(f"{bucket}/logs/{file.name}.zst", packed)
    assert json.loads(command("convert", TOOL, f"{bucket}/logs")[0]) == convert(TOOL, EAGER)
