"""Our own pages, through the server, TensorBoard and the report."""

import contextlib
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import program
from tests.support.browser import Tab
from tests.support.captures import SHARED, capture, needs_shared
from tests.support.server import serve

MS_IN = {"ns": 1e-6, "μs": 1e-3, "ms": 1, "s": 1e3}


@contextlib.contextmanager
def opened(browser, url):
    """A page that may neither log an error nor ask for anything outside `url`'s folder."""
    with Tab(browser, url[: url.rindex("/") + 1]) as tab:
        tab.page.goto(url)
        yield tab.page
        assert tab.exceptions + tab.console_errors + tab.outside == []


@contextlib.contextmanager
def shown(browser, way, folder, tmp_path, *options):
    if way == "report":
        program.run("report", folder, "-o", tmp_path / "report.html", *options)
        with opened(browser, (tmp_path / "report.html").as_uri()) as page:
            yield page
    else:
        with serve(folder) as server, opened(browser, server.url) as page:
            yield page


def explained(folder):
    return json.loads(program.run("explain", folder, "--format=json").stdout)


def go_to(page, title):
    link = page.locator("nav").get_by_role("link", name=title, exact=True)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    expect(page.locator(".loading")).to_have_count(0)
    assert page.locator(".failure").all_inner_texts() == []


def about(text, ms):
    """Whether a time as shown, with three digits, is this one."""
    number, unit = text.replace(",", "").split()[:2]
    return float(number) * MS_IN[unit] == pytest.approx(ms, rel=0.006)


def figure(page, label):
    return page.locator(".figure", has_text=re.compile(f"^{label}")).locator("strong").inner_text()


@pytest.mark.parametrize(
    ("way", "name", "titles"),
    [
        ("server", "jax-cpu-mlp", {"Graph", "Memory"}),
        ("report", "tf211-two-hosts", {"Input", "Hosts"}),
        ("server", "torch-cpu-slow-loader", set()),
        pytest.param("server", "mindspore", {"Input"}, marks=needs_shared),
    ],
)
def test_every_page_opens_and_has_the_command_lines_figures(browser, tmp_path, way, name, titles):
    folder = SHARED / "mindspore/run2_alexnet" if name == "mindspore" else capture(name)
    explanation = explained(folder)
    with shown(browser, way, folder, tmp_path) as page:
        assert about(figure(page, "(Mean step time|Length)"), explanation["steps"]["mean_ms"])
        headings = page.locator(".finding h3").all_inner_texts()
        for heading, finding in zip(headings, explanation["findings"], strict=True):
            assert finding["where"] in heading
        offered = page.locator("nav a").all_inner_texts()
        assert {"Overview", "Timeline", "Ops", *titles} <= set(offered)
        for title in offered:
            go_to(page, title)
