"""Times the pages in Chromium on a fresh server: python -m tests.benchmark.pages CAPTURE_FOLDER"""

import statistics
import sys

from playwright.sync_api import sync_playwright

from tests.support.browser import launch
from tests.support.server import serve

ROUNDS = 5

# Milliseconds from the start of navigation to the end of the frame that has the figures.
OVERVIEW = """async () => {
  while (!document.querySelector(".figure")) await new Promise(requestAnimationFrame);
  await new Promise((done) => setTimeout(done));
  return performance.now();
}"""

# Milliseconds from a key press to the end of the next frame. Finer data is fetched after that.
ZOOM = """async () => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const start = performance.now();
  const target = document.activeElement ?? document.body;
  for (const kind of ["keydown", "keyup"]) {
    target.dispatchEvent(new KeyboardEvent(kind, {key: "w", code: "KeyW", bubbles: true}));
  }
  await frame();
  return performance.now() - start;
}"""


def one_round(browser, folder):
    with serve(folder) as server, browser.new_page() as page:
        page.wait_for_timeout(1000)  # Lets the new tab's own processes finish starting.
        page.goto(server.url)
        overview_ms = page.evaluate(OVERVIEW)
        page.get_by_role("link", name="Timeline", exact=True).click()
        in_view = page.locator(".corner").filter(has_text="in view")
        in_view.wait_for()
        page.wait_for_timeout(1000)
        before = in_view.inner_text()
        zoom_ms = page.evaluate(ZOOM)
        assert in_view.inner_text() != before, "the key did not zoom"
        return overview_ms, zoom_ms


if __name__ == "__main__":
    with sync_playwright() as playwright, launch(playwright) as browser:
        rounds = [one_round(browser, sys.argv[1]) for _ in range(ROUNDS)]
    overview_ms, zoom_ms = map(statistics.median, zip(*rounds, strict=True))
    print(f"overview drawn after {overview_ms:.0f} ms; a zoom redrawn after {zoom_ms:.0f} ms")
