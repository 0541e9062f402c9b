"""Times the pages in Chromium on a fresh server: python -m tests.benchmark.pages CAPTURE_FOLDER"""

import statistics
import sys
import time

from tests.support.browser import chromium
from tests.support.server import serve

ROUNDS = 5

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
        start = time.perf_counter()
        page.goto(server.url)
        page.locator(".figure").first.wait_for()
        overview_ms = 1000 * (time.perf_counter() - start)
        page.get_by_role("link", name="Timeline", exact=True).click()
        in_view = page.locator(".corner").filter(has_text="in view")
        in_view.wait_for()
        page.wait_for_timeout(1000)
        before = in_view.inner_text()
        zoom_ms = page.evaluate(ZOOM)
        assert in_view.inner_text() != before, "the key did not zoom"
        return overview_ms, zoom_ms


if __name__ == "__main__":
    with chromium() as browser:
        rounds = [one_round(browser, sys.argv[1]) for _ in range(ROUNDS)]
    overview_ms, zoom_ms = map(statistics.median, zip(*rounds, strict=True))
    print(f"overview drawn after {overview_ms:.0f} ms; a zoom redrawn after {zoom_ms:.0f} ms")
