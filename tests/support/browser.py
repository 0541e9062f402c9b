"""Chromium, kept from asking anything but the server under test."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

# Generous, for busy machines: only a failing test waits this long.
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


def launch(playwright, flags=("--disable-gpu",)):
    """The Chromium on PATH, or else Playwright's own."""
    path = shutil.which("chromium") or playwright.chromium.executable_path
    if not Path(path).exists():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return playwright.chromium.launch(executable_path=path, args=flags)


class Tab:
    """A page, with what went wrong in it. Only addresses that start with `home` are fetched."""

    def __init__(self, browser, home, **options):
        self.context = browser.new_context(viewport={"width": 1400, "height": 900}, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.exceptions, self.console_errors, self.outside, self.replies = [], [], [], []
        self.context.route(re.compile(f"^(?!{re.escape(home)})"), self._refuse)
        self.page.on("pageerror", lambda error: self.exceptions.append(str(error)))
        self.page.on("console", self._log)
        self.page.on("response", lambda reply: self.replies.append(reply))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()

    def failed_requests(self):
        return [(reply.status, reply.url) for reply in self.replies if reply.status >= 400]

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def _log(self, message):
        if message.type == "error":
            self.console_errors.append(message.text)
