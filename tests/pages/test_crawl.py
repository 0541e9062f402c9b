"""Every page of every capture, served and as a report, with each kind of link followed."""

import pytest

from tests.pages.driving import CRAWL, both_ways, shown
from tests.support.captures import OWN, SHARED, needs_shared

# Nothing of these can be read, which other tests cover.
UNREADABLE = {"odd-tpu-utf8-mangled"}
# Their files give each op's total, and no events.
WITHOUT_EVENTS = {"odd-outputs-without-xplane"}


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


@both_ways
@pytest.mark.parametrize("folder", every_capture())
def test_every_page_and_link_shows_something(browser, tmp_path, way, folder):
    with shown(browser, way, folder, tmp_path) as page:
        is_whole = way == "server" and folder.name not in WITHOUT_EVENTS
        faults = page.evaluate(CRAWL.read_text(), {"holdsAllEvents": is_whole})
        assert not faults, "\n".join(faults)
