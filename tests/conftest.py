import os
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.support import program
from tests.support.browser import launch

os.environ["XPLAINER_PROGRAM"] = str(program.PROGRAM)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, program.ROOT]
    subprocess.run(command, check=True)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="session")
def site(wheel, tmp_path_factory):
    """A folder for PYTHONPATH, with the wheel installed in it."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, wheel]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(playwright):
    with launch(playwright) as browser:
        yield browser
