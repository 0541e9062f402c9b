"""Downloads from stores that change or refuse, into a cache that processes share."""

import os
import posixpath
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import fsspec
import pytest
import xplainer
from xplainer.remote.downloads import Downloads

from tests.support.captures import OWN
from tests.support.program import ROOT
from tests.support.server import running
from tests.support.web_files import web_files

EAGER = OWN / "tf219-eager/cpu-0.xplane.pb"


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


def test_copies_last_as_long_as_their_owner_whatever_its_pid(downloads):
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
        downloads.trim(room_bytes=10**15)
        assert copy.read_bytes() == EAGER.read_bytes()
    downloads.trim()
    assert not copy.parent.exists()


def test_threads_keep_their_copies(downloads):
    copy = Path(downloads.local_path(f"local://{EAGER}"))
    with closing(Downloads()) as other:
        other.trim(room_bytes=10**15)
    assert copy.read_bytes() == EAGER.read_bytes()
