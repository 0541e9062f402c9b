"""Starts servers on loopback, and asks them as a client would."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from urllib.parse import unquote, urlencode, urlsplit

import pytest

from tests.support.captures import capture
from tests.support.program import PROGRAM

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
# Imports come first, since that user may be unable to read Python's files.
_CLIENT_OF_ANOTHER_USER = """
import encodings.idna, http.client, os, sys
os.setuid(65534)
connection = http.client.HTTPConnection(sys.argv[1], timeout=120)
connection.request("POST", sys.argv[2])
reply = connection.getresponse()
print(reply.status, reply.read().decode())
"""


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def notes(self):
        return unquote(self.headers.get("Xplainer-Notes", ""))


@dataclass
class Server:
    url: str  # Of the folder of the routes.
    process: subprocess.Popen

    def ask(self, route, method="GET", headers=None, **params):
        url = urlsplit(self.url)
        with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=120)) as connection:
            target = f"{url.path}{route}?{urlencode(params)}"
            connection.request(method, target, headers=headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def json(self, route, **params):
        reply = self.ask(route, **params)
        assert reply.status == 200, reply.text
        return json.loads(reply.body)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serve(*arguments):
    with running([PROGRAM, "serve", "--port=0", *arguments], stdout=subprocess.PIPE) as process:
        yield Server(process.stdout.readline().decode().strip(), process)


def ask_as_another_user(url):
    """The status and the text of the reply to an unprivileged user's POST."""
    parts = urlsplit(url)
    client = [sys.executable, "-c", _CLIENT_OF_ANOTHER_USER]
    output = subprocess.check_output([*client, parts.netloc, f"{parts.path}?{parts.query}"])
    status, text = output.decode().split(" ", 1)
    return int(status), text


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def wait_for_port(process, port):
    def listens():
        assert process.poll() is None, f"{process.args} ended"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)


def add_run(logdir, run, capture_name):
    """Copies a capture into the usual layout, as the run `[SUB/]RUN`."""
    sub, _, name = run.rpartition("/")
    folder = logdir / sub / "plugins/profile" / name
    folder.mkdir(parents=True)
    for file in capture(capture_name).iterdir():
        shutil.copyfile(file, folder / file.name)
    return folder
