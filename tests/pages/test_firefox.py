"""The crawl in Firefox. Playwright drives only its own build, so Mozilla's Marionette does."""

import shutil
import subprocess

import pytest
from marionette_driver.marionette import Marionette

from tests.pages.driving import CRAWL, SETTLE, both_ways
from tests.support import program
from tests.support.captures import capture
from tests.support.server import free_port, running, serve, wait_for_port

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
pytestmark = pytest.mark.skipif(FIREFOX is None, reason="Firefox is not installed")

IN_PAGE = f"""
const done = arguments[0];
{SETTLE.read_text()}
const errors = [];
window.addEventListener("error", (event) => errors.push(event.message));
const crawl =
{CRAWL.read_text()}
window.settle()
  .then(() => crawl({{ holdsAllEvents: true }}))
  .then((faults) => done([...errors, ...faults]), (error) => done([String(error)]));
"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    profile, port = tmp_path_factory.mktemp("firefox"), free_port()
    (profile / "user.js").write_text(f'user_pref("marionette.port", {port});')
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_for_port(process, port)
        driver = Marionette(port=port)
        driver.start_session()
        driver.timeout.script = 300
        yield driver
        driver.delete_session()


@both_ways
@pytest.mark.parametrize("name", ["jax-cpu-input-bound", "tf211-two-hosts"])
def test_every_page_and_link_shows_something(firefox, tmp_path, way, name):
    report = tmp_path / "report.html"
    if way == "report":
        program.run("report", capture(name), "-o", report)
    with serve(capture(name)) as server:
        firefox.navigate(report.as_uri() if way == "report" else server.url)
        assert firefox.execute_async_script(IN_PAGE, sandbox=None) == []
