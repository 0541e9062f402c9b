"""The command that pip installs, which also takes fsspec addresses."""

import os
import subprocess
import sys

from tests.support.program import ROOT


def start_command(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "plugin")} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-m", "xplainer", *arguments], env=environment, **pipes
    )


def command(*arguments, **variables):
    """Its standard output, standard error and exit status."""
    process = start_command(*arguments, **variables)
    return *process.communicate(timeout=120), process.returncode
