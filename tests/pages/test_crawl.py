"""Every page of a capture, served and as a report, with each kind of link followed.

A crawl takes three seconds, so by default it takes our own captures and one of each other sort.
XPLAINER_CRAWL=all takes every capture.
"""

import os

import pytest

from tests.pages.driving import CRAWL, both_ways, shown
from tests.support import program
from tests.support.captures import OWN, SHARED, needs_shared

# Nothing of these can be read, which other tests cover.
UNREADABLE = {"odd-tpu-utf8-mangled"}
# Their files give each op's total, and no events.
WITHOUT_EVENTS = {"odd-outputs-without-xplane"}
ONE_OF_EACH_SORT = {
    "graph",
    "jax-tpu-v6e-4chip-inference",
    "kineto-h100-bert-stacks",
    "megatron-tp8-8ranks",
    "nsys-torch-steps",
    "odd-outputs-without-xplane",
    "odd-tf218-no-events",
    "run2_alexnet",
    "tf23-gpu-turing-steps-batch8",
}


def crawled_captures():
    shared = [*SHARED.glob("captures/*/*"), *SHARED.glob("mindspore/*")]
    if os.environ.get("XPLAINER_CRAWL") != "all":
        shared = [folder for folder in shared if folder.name in ONE_OF_EACH_SORT]
    folders = [*shared, *OWN.iterdir()]
    by_name = {
        folder.name: folder
        for folder in folders
        if folder.is_dir() and "recipes" not in folder.parts and folder.name not in UNREADABLE
    }
    captures = [pytest.param(folder, id=name) for name, folder in sorted(by_name.items())]
    if not SHARED.exists():
        captures.append(pytest.param(None, id="shared", marks=needs_shared))
    return captures


@both_ways
@pytest.mark.parametrize("folder", crawled_captures())
def test_every_page_and_link_shows_something(browser, tmp_path, way, folder):
    with shown(browser, way, folder, tmp_path) as page:
        is_whole = way == "server" and folder.name not in WITHOUT_EVENTS
        faults = page.evaluate(CRAWL.read_text(), {"holdsAllEvents": is_whole})
        assert not faults, "\n".join(faults)


@both_ways
def test_a_summary_has_pages_too(browser, tmp_path, way):
    summary = tmp_path / "run/job.summary.pb"
    summary.parent.mkdir()
    program.run("summarize", OWN / "tf211-two-hosts", "-o", summary)
    with shown(browser, way, summary, tmp_path) as page:
        faults = page.evaluate(CRAWL.read_text(), {"holdsAllEvents": False})
        assert not faults, "\n".join(faults)
