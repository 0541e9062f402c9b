"""Nothing that is written or said holds an address's signature, or a path of the cache."""

import traceback

import pytest
import xplainer
from xplainer.errors import without_secrets

from tests.support.captures import OWN
from tests.support.command import command
from tests.support.program import run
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


def test_losses(url, is_clean, tmp_path):
    addresses = [f"{url}/{name}.xplane.pb{QUERY}" for name in ("whole", "cut", "bad")]
    output, message, status = command("explain", *addresses, "--format=json")
    assert status == 0 and f"{url}/cut.xplane.pb: cut off" in output and is_clean(output + message)
    assert command("summarize", *addresses, "-o", tmp_path / "all.summary.pb")[2] == 0
    assert is_clean((tmp_path / "all.summary.pb").read_bytes().decode(errors="replace"))


def test_where_no_address_is_taken(url, is_clean):
    address = f"{url}/whole.xplane.pb"
    for message in (
        run("explain", address + QUERY, status=1).stderr,
        run("explain", "logs", f"--no-such-option={address}{QUERY}", status=2).stderr,
        command("report", "logs", "-o", address + QUERY)[1],
    ):
        assert address in message and is_clean(message)


def test_a_cache_that_cannot_be_written(url, is_clean, cache):
    cache.touch()
    with pytest.raises(xplainer.Error, match="download cache: Not a directory") as failure:
        xplainer.open(f"{url}/whole.xplane.pb")
    assert is_clean(str(failure.value))
