"""Runs the program as a user would."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# scripts/sanitize names the build to test: "asan" or "tsan".
SANITIZER = os.environ.get("XPLAINER_SANITIZER")
OPTIMISED_PROGRAM = ROOT / "bazel-bin/xplainer"
PROGRAM = ROOT / f"bazel-{SANITIZER}-bin/xplainer" if SANITIZER else OPTIMISED_PROGRAM


def run(*arguments, status=0, **options):
    """Returns the finished process, having checked any `status`. Output is text by default."""
    options.setdefault("text", True)
    command = [PROGRAM, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, timeout=120, **options)
    assert status in (None, process.returncode), f"{command}: {process.stderr}"
    return process


def convert(tool, *arguments, **params):
    """One tool's parsed JSON. Keywords become --param."""
    flags = [f"--param={key}={value}" for key, value in params.items()]
    return json.loads(run("convert", tool, *arguments, *flags).stdout)


def rows(table):
    """A gviz table's rows as dicts by column id."""
    ids = [column["id"] for column in table["cols"]]
    return [
        dict(zip(ids, [cell and cell.get("v") for cell in row["c"]], strict=True))
        for row in table["rows"]
    ]
