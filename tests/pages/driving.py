"""Opens our pages in a browser, and does in them what a user would."""

import contextlib
import json
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support import program
from tests.support.browser import Tab
from tests.support.server import serve

both_ways = pytest.mark.parametrize("way", ["server", "report"])
MS_IN = {"ns": 1e-6, "μs": 1e-3, "ms": 1, "s": 1e3}
CRAWL = Path(__file__).with_name("crawl.js")
SETTLE = Path(__file__).with_name("settle.js")


@contextlib.contextmanager
def opened(browser, url):
    """A page that may neither log an error nor ask for anything outside `url`'s folder."""
    home = url.split("#")[0]
    with Tab(browser, home[: home.rindex("/") + 1]) as tab:
        tab.page.add_init_script(path=SETTLE)
        tab.page.goto(url)
        settle(tab.page)
        yield tab.page
        assert tab.exceptions + tab.console_errors + tab.outside == []


@contextlib.contextmanager
def shown(browser, way, folder, tmp_path, *options):
    """`options` are for the report."""
    if way == "report":
        program.run("report", folder, "-o", tmp_path / "report.html", *options)
        with opened(browser, (tmp_path / "report.html").as_uri()) as page:
            yield page
    else:
        with serve(folder) as server, opened(browser, server.url) as page:
            yield page


def answer(command, *arguments):
    return json.loads(program.run(command, *arguments, "--format=json").stdout)


def settle(page):
    page.evaluate("settle()")


def click(page, target):
    target.click()
    settle(page)


def press(page, name, role="button"):
    click(page, page.get_by_role(role, name=name, exact=isinstance(name, str)).first)


def follow(page, name):
    press(page, name, "link")


def go_to(page, title):
    link = page.locator("nav").get_by_role("link", name=title, exact=True)
    click(page, link)
    expect(link).to_have_attribute("aria-current", "page")
    assert page.locator(".failure").all_inner_texts() == []


def visit(page, /, **state):
    page.evaluate("hash => { location.hash = hash; }", urlencode(state))
    settle(page)


def state_in(url):
    return dict(parse_qsl(urlsplit(url).fragment))


def picker(page, label):
    return page.locator(f".picker > button[aria-label='{label}']")


def pick(page, label, search):
    picker(page, label).first.click()
    page.keyboard.insert_text(search)
    click(page, page.get_by_role("option").filter(has_text=search).first)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def rows(within):
    """The cells' texts of the rows that a table has drawn."""
    lines = within.locator("tbody tr:not(.spacer)")
    return lines.evaluate_all("all => all.map(row => [...row.cells].map(it => it.textContent))")


def open_row(page, position=0):
    click(page, page.locator("tbody tr:not(.spacer)").nth(position).locator("td").first)
    return page.get_by_label("Row", exact=True)


def figure(page, label):
    return page.locator(".figure", has_text=re.compile(f"^{label}")).locator("strong").inner_text()


def fact(within, name):
    row = within.locator(".facts > div", has=within.page.get_by_text(name, exact=True))
    return row.first.locator("dd").inner_text()


def about(text, ms):
    """Whether a time as shown, with three digits, is this one."""
    number, unit = text.replace(",", "").split()[:2]
    return float(number) * MS_IN[unit] == pytest.approx(ms, rel=0.006)


def number(text):
    return float(text.replace(",", "").replace("−", "-").rstrip("%"))
