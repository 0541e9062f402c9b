"""Downloads from stores that change or refuse, into a cache that processes share."""

import errno
import os
import posixpath
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import fsspec
import pytest
import xplainer
from xplainer.remote.cache import Cache
from xplainer.remote.downloads import Downloads

from tests.support.captures import OWN
from tests.support.program import ROOT, convert
from tests.support.server import running
from tests.support.web_files import web_files

EAGER = OWN / "tf219-eager/cpu-0.xplane.pb"
TOOL = "framework_op_stats"


class Blobs(fsspec.AbstractFileSystem):
    """Keeps listings, and quotes ETags, as adlfs 2025.8 does."""

    protocol = "blobs"
    cachable = False
    contents = None  # By path.
    after_reading = None

    def ls(self, path, detail=True):
        if path not in self.dircache:
            names = [name for name in self.contents if posixpath.dirname(name) == path]
            self.dircache[path] = [self._described(name, "{}") for name in names]
        return self.dircache[path]

    def info(self, path):
        if path not in self.contents:
            return {"name": path, "size": None, "type": "directory"}
        listed = self._ls_from_cache(path)
        return listed[0] if listed else self._described(path, '"{}"')

    def invalidate_cache(self, path=None):
        self.dircache.clear() if path is None else self.dircache.pop(path, None)

    def cat_file(self, path, start=None, end=None):
        piece = self.contents[path][start:end]
        self.after_reading()
        return piece

    def _described(self, path, etag_form):
        content = self.contents[path]
        etag = etag_form.format(hash(content))
        return {"name": path, "size": len(content), "type": "file", "etag": etag}


@pytest.fixture
def downloads():
    with closing(Downloads()) as downloads:
        yield downloads


@pytest.mark.parametrize("address", ["blobs://box/run", "blobs://box/run/h.xplane.pb"])
def test_a_blob_that_is_replaced_is_not_spliced(downloads, monkeypatch, address):
    """The versions have one size, which takes two requests."""
    path, new = "box/run/h.xplane.pb", b"n" * (9 << 20)
    contents = {path: b"o" * len(new)}
    fsspec.register_implementation("blobs", Blobs, clobber=True)
    monkeypatch.setattr(Blobs, "contents", contents)
    monkeypatch.setattr(Blobs, "after_reading", lambda _: contents.update({path: new}))
    with pytest.raises(xplainer.Error, match="changed while it was being downloaded"):
        downloads.local_path(address)
    copy = Path(downloads.local_path(address))
    assert (copy / "h.xplane.pb" if copy.is_dir() else copy).read_bytes() == new


def test_a_refused_download_is_no_unreadable_host():
    files = {"a.xplane.pb": EAGER.read_bytes(), "b.xplane.pb": 503}
    with (
        web_files(files) as url,
        ThreadPoolExecutor(2) as pool,
        pytest.raises(xplainer.Error, match=f"^{url}/b.xplane.pb: "),
    ):
        xplainer.open([f"{url}/{name}" for name in files], executor=pool)


def test_copies_last_as_long_as_their_owner_whatever_its_pid():
    """In another container, the owner has a pid that names no process here."""
    owner = (
        "import os, sys; os.getpid = lambda: 2**30\n"
        "from xplainer.remote.downloads import Downloads\n"
        "downloads = Downloads(); print(downloads.local_path(sys.argv[1]), flush=True); input()"
    )
    variables = os.environ | {"PYTHONPATH": str(ROOT / "plugin")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", owner, f"local://{EAGER}"]
    with running(command, env=variables, **pipes) as process:
        copy = Path(process.stdout.readline().strip())
        Cache().trim(room_bytes=10**15)
        assert copy.read_bytes() == EAGER.read_bytes()
    Cache().trim()
    assert not copy.parent.exists()


def test_threads_keep_their_copies(downloads):
    copy = Path(downloads.local_path(f"local://{EAGER}"))
    Cache().trim(room_bytes=10**15)
    assert copy.read_bytes() == EAGER.read_bytes()


def test_another_user_of_the_cache_does_not_touch_a_copy(downloads, monkeypatch):
    """The server cuts a streamed reply if its file's inode or change time is no longer the same."""

    def identity():
        return copy.stat().st_ino, copy.stat().st_ctime_ns, copy.stat().st_nlink

    copy = Path(downloads.local_path(f"local://{EAGER}"))
    before = identity()
    monkeypatch.setenv("XPLAINER_DOWNLOADS_MB", "0")
    with closing(Downloads()) as other:
        assert copy.samefile(other.local_path(f"local://{EAGER}"))
        assert identity() == before
    assert identity() == before


@pytest.mark.parametrize("lacking", ["os.link", "os.symlink", "fcntl.flock"])
def test_a_cache_on_a_plain_file_system(monkeypatch, reads, lacking):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(lacking, refuse)
    assert xplainer.open(f"local://{EAGER}").json(TOOL) == convert(TOOL, EAGER)
    assert reads == [EAGER.name]


def test_a_session_over_the_limit_stays_while_its_profile_does(monkeypatch, reads, cache):
    monkeypatch.setenv("XPLAINER_DOWNLOADS_MB", "0")
    profile = xplainer.open(f"local://{EAGER.parent}")
    assert profile.json(TOOL) == convert(TOOL, EAGER)
    assert reads == [EAGER.name]
    del profile
    assert not any(path.stat().st_size for path in cache.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (401, "HTTP 401 Unauthorized"),
        (403, "HTTP 403 Forbidden"),
        (404, "no such file or folder"),
        (503, "HTTP 503 Service Unavailable"),
    ],
)
def test_a_web_servers_refusal_is_named(status, cause):
    with web_files({"h.xplane.pb": status}) as url, pytest.raises(xplainer.Error) as failure:
        xplainer.open(f"{url}/h.xplane.pb")
    assert str(failure.value) == f"{url}/h.xplane.pb: {cause}"


def test_a_refused_connection_is_named():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(xplainer.Error, match="the connection was refused"):
            xplainer.open(f"http://127.0.0.1:{not_listening.getsockname()[1]}/h.xplane.pb")
