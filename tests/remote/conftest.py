"""A real S3-compatible server on loopback, and a client environment that can reach only it."""

import itertools
import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
import s3fs
from xplainer.remote.store import Store

from tests.support.program import ROOT

KEY, SECRET = "test-key", "test-secret"
_bucket_numbers = itertools.count()


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def wait_until_writable(client, server):
    deadline = time.monotonic() + 120
    while True:
        try:
            client.makedirs("ready", exist_ok=True)
            return client.pipe("ready/probe", b"probe")
        except Exception:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A client of the server, for the tests' own uploads."""
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": "test", "actions": ["Admin"]}
    identity["credentials"] = [{"accessKey": KEY, "secretKey": SECRET}]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    installed = subprocess.check_output([ROOT / "scripts/env", "s3"], text=True).strip()
    command = [f"{installed}/bin/weed", f"-logdir={folder}", "server", f"-dir={folder}", "-s3"]
    command += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.peers=none",
    ]
    command += ["-s3.port.iceberg=0", f"-s3.config={folder}/s3.json", "-volume.minFreeSpace=0"]
    command += ["-volume.max=1000", "-master.volumeSizeLimitMB=64"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (
        pytest.MonkeyPatch.context() as patch,
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
                patch.delenv(name)
            endpoint = f"http://127.0.0.1:{ports['s3.port']}"
            patch.setenv("AWS_ENDPOINT_URL", endpoint)
            patch.setenv("AWS_ACCESS_KEY_ID", KEY)
            patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            patch.setenv("AWS_CONFIG_FILE", os.devnull)
            patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
            patch.setenv("no_proxy", "127.0.0.1")
            client = s3fs.S3FileSystem(key=KEY, secret=SECRET, endpoint_url=endpoint)
            wait_until_writable(client, server)
            yield client
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test has its own cache of downloads, below this path."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def reads(monkeypatch):
    """The name of each file that is downloaded."""
    names, read = [], Store.read
    monkeypatch.setattr(Store, "read", lambda *given: names.append(given[1].name) or read(*given))
    return names


@pytest.fixture
def bucket(s3):
    """The address of an empty bucket."""
    name = f"bucket-{next(_bucket_numbers)}"
    s3.mkdir(name)
    return f"s3://{name}"
