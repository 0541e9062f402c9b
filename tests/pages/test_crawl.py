"""Every page of every capture, served and as a report, with each kind of link followed."""

import re

import pytest

from tests.pages.driving import both_ways, click, go_to, settle, shown, state_in
from tests.support.captures import OWN, SHARED, needs_shared

# Nothing of these can be read, which other tests cover.
UNREADABLE = {"odd-tpu-utf8-mangled"}
# Their files give each op's total, and no events.
WITHOUT_EVENTS = {"odd-outputs-without-xplane"}

MARKUP = re.compile(r"</?(a|b|br|code|div|p|span|u)( [^<>]*)?/?>|&(amp|lt|gt|quot|#\d+);")
BROKEN_VALUE = re.compile(r"\b(NaN|Infinity)\b|\[object |(^|\s)undefined($|[\s,.])")
# Our own commands and parameters. Advice may name those of other programs.
INSTRUCTION = re.compile(
    r"xplainer (convert|explain|serve|whatif)|--(step-flops|peak-|host|capacity|param|format)"
    r"|peak_tflops|module_name|max_nodes|resolution=0"
)

_LOOK = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  return {
    text: document.querySelector("main").innerText,
    faces: all("main .face, main [role=alert], main .notice.amiss").map((it) => it.innerText),
    links: all("main a").map((link) => [link.innerText, link.href]),
    tabs: all(".segments button").length,
  };
}"""


def every_capture():
    folders = [
        *SHARED.glob("captures/[aprw]*/*"),
        *SHARED.glob("mindspore/*"),
        *OWN.iterdir(),
    ]
    by_name = {
        folder.name: folder
        for folder in folders
        if folder.is_dir() and "recipes" not in folder.parts and folder.name not in UNREADABLE
    }
    captures = [pytest.param(folder, id=name) for name, folder in sorted(by_name.items())]
    if not SHARED.exists():
        captures.append(pytest.param(None, id="shared", marks=needs_shared))
    return captures


class Crawler:
    def __init__(self, page, holds_all_events):
        self.page = page
        self.holds_all_events = holds_all_events
        self.faults = []
        self.links = {}  # One of each kind.

    def fault(self, what):
        self.faults.append(f"{what}, at {self.page.url.partition('#')[2][:200]}")

    def look(self, place):
        seen = self.page.evaluate(_LOOK)
        for face in seen["faces"]:
            self.fault(f"it says {face!r}")
        if not seen["text"].strip():
            self.fault("it is blank")
        for pattern in MARKUP, BROKEN_VALUE, INSTRUCTION:
            if found := pattern.search(seen["text"]):
                self.fault(f"it has {seen['text'][max(0, found.start() - 40) : found.end() + 20]!r}")
        if self.holds_all_events and "does not hold its events" in seen["text"]:
            self.fault(f"a row of {place} has no events")
        for text, href in seen["links"]:
            self.links.setdefault((place, re.sub(r"[\d.,]+", "", text)[:12]), href)
        return seen

    def look_into(self, place):
        """At a view, and at what a click on each of its tables and diagrams opens."""
        self.look(place)
        for table in self.page.locator(".data-table:not(.leading-on)").all():
            click(self.page, table.locator("tbody td").first)
            self.look(place)
            self.page.keyboard.press("Escape")

    def crawl_page(self, title):
        go_to(self.page, title)
        tabs = self.page.locator(".segments button").all()
        for position, tab in enumerate(tabs):
            click(self.page, tab)
            self.look_into(f"{title} {position}")
        if not tabs:
            self.look_into(title)
        target = {"Graph": ".sheet button:not([aria-current=true])", "Overview": ".bar rect"}
        if title in target and self.page.locator(target[title]).count() > 0:
            self.page.locator(target[title]).first.dispatch_event("click")
            settle(self.page)
            self.look(f"{title}, clicked")

    def follow(self, href):
        self.page.evaluate("href => { location.href = href; }", href)
        settle(self.page)
        self.look("a link's end")
        wanted = state_in(href)
        current = self.page.locator("nav [aria-current]").get_attribute("href")
        if state_in(current)["page"] != wanted["page"]:
            self.fault("the link leads to another page")
        if "event" in wanted and "Duration" not in self.page.get_by_label("Selection").inner_text():
            self.fault("no event is selected")
        if wanted["page"] == "timeline" and self.page.locator(".row-label").count() == 0:
            self.fault("the timeline has no rows")

    def crawl(self):
        titles = self.page.locator("nav a").all_inner_texts()
        assert titles, self.page.locator("main").inner_text()
        for title in titles:
            self.crawl_page(title)
        for href in set(self.links.values()):
            self.follow(href)
        return self.faults


@both_ways
@pytest.mark.parametrize("folder", every_capture())
def test_every_page_and_link_shows_something(browser, tmp_path, way, folder):
    with shown(browser, way, folder, tmp_path) as page:
        is_whole = way == "server" and folder.name not in WITHOUT_EVENTS
        assert Crawler(page, is_whole).crawl() == []
