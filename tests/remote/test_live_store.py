"""A log directory that a job is writing, in a store that may be slow, down or partly forbidden."""

import argparse
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import fsspec
import pytest
import xplainer
from fsspec.implementations.local import LocalFileSystem
from tensorboard.plugins.base_plugin import TBContext
from werkzeug.test import Client
from xplainer.remote.patience import Patience
from xplainer.tensorboard_plugin.plugin import Plugin

from tests.runs.recordings import trace
from tests.support.captures import OWN
from tests.support.program import convert
from tests.support.server import add_run

TOOL = "framework_op_stats"
EXPECTED = OWN / "tf219-eager"


class LiveStore(LocalFileSystem):
    """Calls `before` with each request's kind and path."""

    protocol = "live"
    async_impl, mirror_sync_methods = True, False  # Like a bucket, it takes many requests at once.

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("live://"))

    def before(self, kind, path):
        pass

    def ls(self, path, **options):
        self.before("list", path)
        return super().ls(path, **options)

    def info(self, path, **options):
        if isinstance(path, str):
            self.before("info", path)
        return super().info(path, **options)

    def cat_file(self, path, start=None, end=None):
        self.before("read", path)
        return super().cat_file(path, start, end)


class AzureRefusal(Exception):
    status_code = 403


@pytest.fixture
def logs(tmp_path):
    fsspec.register_implementation("live", LiveStore, clobber=True)
    add_run(tmp_path / "logs", "one", EXPECTED.name)
    (tmp_path / "logs/checkpoints/100-tmp").mkdir(parents=True)
    return tmp_path / "logs"


@pytest.fixture
def before(monkeypatch):
    return lambda hook: monkeypatch.setattr(LiveStore, "before", staticmethod(hook))


@pytest.fixture
def ask(logs):
    """A request to the TensorBoard plugin: the status, the text and the notes."""
    plugin = Plugin(TBContext(logdir=f"live://{logs}", flags=argparse.Namespace()))

    def ask(route, **params):
        reply = Client(plugin.get_plugin_apps()["/*"]).get(f"/{route}", query_string=params)
        return reply.status_code, reply.text, unquote(reply.headers.get("Xplainer-Notes", ""))

    return ask


@pytest.mark.parametrize(
    "failure",
    [
        FileNotFoundError(),
        PermissionError("Access Denied"),
        OSError("Forbidden: b"),
        AzureRefusal(),
    ],
    ids=["gone", "s3fs", "gcsfs", "adlfs"],
)
def test_a_folder_that_goes_or_is_forbidden_is_skipped(logs, before, failure):
    def refuse(kind, path):
        if path.endswith("100-tmp"):
            raise failure

    before(refuse)
    assert xplainer.open(f"live://{logs}").json(TOOL) == convert(TOOL, EXPECTED)


def test_a_forbidden_rank_fails_only_its_own_run(logs, before, ask):
    def refuse(kind, path):
        if path.endswith("rank1") and kind != "info":
            raise PermissionError("Access Denied")

    for rank in 0, 1:
        trace(logs / f"job/rank{rank}/trace.json", rank=rank)
    before(refuse)
    with pytest.raises(xplainer.Error, match="rank1: Access Denied"):
        xplainer.open(f"live://{logs}/job")
    assert ask("runs")[1] == '["one","job"]'
    assert ask("data", run="one", tag=TOOL)[0] == 200
    assert "rank1: Access Denied" in ask("data", run="job", tag=TOOL)[1]


@pytest.mark.parametrize(
    ("name", "failure"),
    [("logs", PermissionError("Access Denied")), ("100-tmp", OSError("Slow Down"))],
)
def test_other_failures_of_a_search_are_errors(logs, before, name, failure):
    """A folder that fails by chance may hold the newest run."""

    def refuse(kind, path):
        if kind == "list" and path.endswith(name):
            raise failure

    before(refuse)
    with pytest.raises(xplainer.Error, match=f"{name}: {failure}"):
        xplainer.open(f"live://{logs}")


def test_a_log_directory_that_is_not_yet_written(logs, ask):
    shutil.rmtree(logs)
    status, text, notes = ask("runs")
    assert (status, json.loads(text)) == (200, []) and f"live://{logs}: no such" in notes
    assert ask("hosts", run="one")[0] == 404
    add_run(logs, "one", EXPECTED.name)
    assert json.loads(ask("runs")[1]) == ["one"]


def test_a_fetched_run_does_not_wait_for_anothers_download(logs, ask, before):
    add_run(logs, "two", "tf211-slow-map")
    ask("runs")
    ask("hosts", run="one"), ask("hosts", run="one")
    has_begun, may_end = threading.Event(), threading.Event()

    def stall(kind, path):
        if kind == "info" and "/two/" in path:  # The last request of a download.
            has_begun.set()
            assert may_end.wait(120)

    before(stall)
    with ThreadPoolExecutor(2) as pool:
        try:
            other = pool.submit(ask, "hosts", run="two")
            assert has_begun.wait(120)
            _, text, _ = pool.submit(ask, "data", run="one", tag=TOOL).result(100)
            assert json.loads(text) == convert(TOOL, EXPECTED) and not other.done()
        finally:
            may_end.set()
    assert other.result()[0] == 200


@pytest.mark.parametrize("hangs", [False, True])
def test_a_fetched_run_is_shown_while_the_store_is_down(logs, ask, before, hangs):
    add_run(logs, "two", "tf211-slow-map")
    assert ask("hosts", run="one")[0] == 200
    may_end = threading.Event()

    def fail(kind, path):
        assert not hangs or may_end.wait(120)
        raise OSError("Service Unavailable")

    before(fail)
    try:
        _, text, notes = ask("data", run="one", tag=TOOL)
        assert json.loads(text) == convert(TOOL, EXPECTED) and "as it was last downloaded" in notes
        _, text, notes = ask("runs")
        assert json.loads(text) == ["two", "one"] and "had before" in notes
    finally:
        may_end.set()
    status, text, _ = ask("hosts", run="two")
    assert status == 502 and "Service Unavailable" in text


def test_a_store_that_is_always_slow_is_heard(monkeypatch):
    monkeypatch.setattr("xplainer.remote.patience._LEAST_SECONDS", 0)
    patience, failures = Patience("live://logs"), 0
    while True:
        try:
            assert patience.ask("run", lambda: time.sleep(0.05) or "answer") == "answer"
            break
        except xplainer.Error:
            failures += 1
            assert failures < 1000
            time.sleep(0.05)
    assert failures > 0
