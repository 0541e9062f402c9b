"""Nothing that is written or said holds an address's signature, or a path of the cache."""

import base64
import gzip
import logging
import re
import traceback
from concurrent.futures import ThreadPoolExecutor

import distributed
import pytest
import xplainer
from xplainer.errors import without_secrets

from tests.support.captures import OWN
from tests.support.command import command, start_command
from tests.support.program import run
from tests.support.server import Server
from tests.support.web_files import web_files

CAPTURE = (OWN / "tf211-slow-map/cpu-0.xplane.pb").read_bytes()
FILES = {
    "whole.xplane.pb": CAPTURE,
    "cut.xplane.pb": CAPTURE[: len(CAPTURE) * 3 // 4],
    "bad.xplane.pb": CAPTURE[:30].ljust(50_000, b"\xff"),
    "refused.xplane.pb": 403,
}
QUERY = "?key=a%2Fb&sig=SIGNATURE&name=x.xplane.pb"


@pytest.fixture(scope="module")
def url():
    with web_files(FILES) as url:
        yield url


@pytest.fixture
def is_clean(cache):
    return lambda text: "SIGNATURE" not in text and str(cache) not in text and "copy-" not in text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://h/a.pb?sig=x: cut off", "https://h/a.pb: cut off"),
        ("403, url='https://h/a b.pb?se=10:00&sig=x'", "403, url='https://h/a b.pb'"),
        ("zip://a::https://h/a.zip?token::cache", "zip://a::https://h/a.zip::cache"),
        ("ftp://me:p@ss@h:21/a", "ftp://me@h:21/a"),
        ("s3://b/a.pb?versionId=3: cut off", "s3://b/a.pb?versionId=3: cut off"),
        ("https://h/a?versionId=3&sig=x", "https://h/a"),
        ("a?b.pb: did you mean s3://b?", "a?b.pb: did you mean s3://b?"),
    ],
)
def test_what_is_left_of_an_address(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize("name", ["bad", "refused", "absent"])
def test_errors(url, is_clean, name):
    address = f"{url}/{name}.xplane.pb"
    with pytest.raises(xplainer.Error, match=f"^{address}: ") as failure:
        xplainer.open(address + QUERY)
    assert is_clean("".join(traceback.format_exception(failure.value)))
    _, message, status = command("explain", address + QUERY)
    assert status == 1 and message.startswith(f"xplainer: {address}: ") and is_clean(message)


def test_where_no_address_is_taken(url, is_clean):
    address = f"{url}/whole.xplane.pb"
    for message in (
        run("explain", address + QUERY, status=1).stderr,
        run("explain", "logs", f"--no-such-option={address}{QUERY}", status=2).stderr,
        command("report", "logs", "-o", address + QUERY)[1],
    ):
        assert address in message and is_clean(message)


@pytest.mark.parametrize("on_workers", [False, True])
def test_findings_and_logs(url, is_clean, caplog, on_workers):
    addresses = [f"{url}/{name}.xplane.pb{QUERY}" for name in ("whole", "cut", "bad")]
    with ThreadPoolExecutor(2) as pool:
        profile = xplainer.open(addresses, executor=pool if on_workers else None)
    for text in str(profile.explain()), str(profile.json("overview_page")), caplog.text:
        assert "bad.xplane.pb" in text and is_clean(text)
    assert is_clean(repr(profile))


def test_summaries_and_reports(url, is_clean, tmp_path):
    addresses = [f"{url}/{name}.xplane.pb{QUERY}" for name in ("whole", "cut", "bad")]
    summary, report = tmp_path / "all.summary.pb", tmp_path / "report.html"
    for arguments in (
        ["summarize", "-o", summary],
        ["report", "-o", report, f"--base={addresses[1]}"],
    ):
        _, notes, status = command(*arguments, *addresses)
        assert status == 0 and "bad.xplane.pb" in notes and is_clean(notes)
    page = report.read_text()
    packed = re.findall(r"H4sI[\w+/=]+", page)
    assert packed
    page += "".join(gzip.decompress(base64.b64decode(part)).decode() for part in packed)
    for text in summary.read_bytes().decode(errors="replace"), page:
        assert "bad.xplane.pb" in text and is_clean(text)


def test_the_servers_replies(is_clean, tmp_path):
    for run_name, names in {"some": ["whole", "cut", "bad"], "none": ["bad"]}.items():
        folder = tmp_path / "logs/plugins/profile" / run_name
        folder.mkdir(parents=True)
        for name in names:
            (folder / f"{name}.xplane.pb").write_bytes(FILES[f"{name}.xplane.pb"])
    with start_command("serve", f"local://{tmp_path}/logs", "--port=0") as process:
        try:
            server = Server(process.stdout.readline().strip(), process)
            for run_name in "some", "none":
                reply = server.ask("data", run=run_name, tag="overview_page")
                assert "bad.xplane.pb" in reply.text and is_clean(reply.text + reply.notes)
        finally:
            process.terminate()


def test_what_dask_logs_of_a_failed_task(url, is_clean, caplog, tmp_path, monkeypatch):
    settings = {"processes": False, "protocol": "tcp", "n_workers": 1, "dashboard_address": None}
    settings |= {"host": "127.0.0.1", "local_directory": tmp_path / "dask"}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        for name in "refused", "cut":
            with pytest.raises(xplainer.Error, match=name):
                xplainer.open(f"{url}/{name}.xplane.pb{QUERY}", executor=client, strict=True)
    assert "Compute Failed" in caplog.text and is_clean(caplog.text)


def test_a_cache_that_cannot_be_written(url, is_clean, cache):
    cache.touch()
    with pytest.raises(xplainer.Error, match="download cache: Not a directory") as failure:
        xplainer.open(f"{url}/whole.xplane.pb")
    assert is_clean(str(failure.value))
