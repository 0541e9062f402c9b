"""A real TensorBoard, with the plugin as pip installs it."""

import contextlib
import os
import sys

from tests.support.server import Server, free_port, running, wait_for_port


@contextlib.contextmanager
def tensorboard(site, *flags, prefix=""):
    """`site` is the folder that the wheel is installed in. The server's URL is TensorBoard's."""
    port = free_port()
    command = [sys.executable, "-m", "tensorboard.main", "--host=127.0.0.1", f"--port={port}"]
    command += ["--load_fast=false", f"--path_prefix={prefix}", *flags]
    environment = os.environ | {"PYTHONPATH": str(site)}
    del environment["XPLAINER_PROGRAM"]
    with running(command, env=environment) as process:
        wait_for_port(process, port)
        yield Server(f"http://127.0.0.1:{port}{prefix}/", process)
