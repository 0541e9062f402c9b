"""FTP, against a stand-in that knows the few commands that reading takes."""

import os
import shutil
import socket
import socketserver
import threading
import time
from contextlib import closing, suppress

import pytest
import xplainer
from xplainer.remote.downloads import Downloads
from xplainer.remote.mirror import Mirror

from tests.support.captures import OWN
from tests.support.program import convert

OLD, NEW = OWN / "tf211-slow-map/cpu-0.xplane.pb", OWN / "tf219-eager/cpu-0.xplane.pb"
TOOL = "framework_op_stats"
DAY_SECONDS = 86_400


def mlsd_line(path):
    modify = time.strftime("%Y%m%d%H%M%S", time.gmtime(path.stat().st_mtime))
    kind = "dir" if path.is_dir() else "file"
    return f"type={kind};size={path.stat().st_size};modify={modify}; {path.name}\r\n"


def list_line(path):
    is_recent = time.time() - path.stat().st_mtime < 180 * DAY_SECONDS
    form = "%b %d %H:%M" if is_recent else "%b %d  %Y"
    modify = time.strftime(form, time.gmtime(path.stat().st_mtime))
    kind = "d" if path.is_dir() else "-"
    return f"{kind}r-xr-xr-x 1 me me {path.stat().st_size} {modify} {path.name}\r\n"


class Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.sessions.append(self)
        self.say("220 ready")
        self.offset = 0
        with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as self.data:
            for line in self.rfile:
                verb, _, argument = line.decode().strip().partition(" ")
                self.say(self.answer(verb, argument))

    def answer(self, verb, argument):
        if verb == "PASV":
            return "227 (127,0,0,1,{},{})".format(*divmod(self.data.getsockname()[1], 256))
        if verb == "REST":
            self.offset = int(argument)
            return "350 go on"
        if verb not in ("MLSD", "LIST", "RETR"):
            return "226 done" if verb == "ABOR" else "200 done"
        path = self.server.root / argument.lstrip("/")
        with self.data.accept()[0] as connection:
            if verb == "MLSD" and not self.server.has_mlsd:
                return "500 unknown command"
            self.say("150 here it comes")
            if verb == "RETR":
                connection.sendall(path.read_bytes()[self.offset :])
            else:
                lines = map(mlsd_line if verb == "MLSD" else list_line, path.iterdir())
                connection.sendall("".join(lines).encode())
        return "226 done"

    def say(self, text):
        self.wfile.write(f"{text}\r\n".encode())

    def drop(self):
        with suppress(OSError):
            self.say("421 idle for too long")
            self.connection.shutdown(socket.SHUT_RDWR)


@pytest.fixture(params=["MLSD", "LIST"])
def ftp(request, tmp_path):
    """It has two runs, of which the newer comes first by name."""
    for run, file, age_days in ("a", NEW, 2), ("b", OLD, 400):
        (tmp_path / "ftp" / run).mkdir(parents=True)
        then = time.time() - age_days * DAY_SECONDS
        os.utime(shutil.copy(file, tmp_path / "ftp" / run), (then, then))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        server.root, server.has_mlsd = tmp_path / "ftp", request.param == "MLSD"
        server.daemon_threads, server.sessions = True, []
        server.address = f"ftp://me:dummy@127.0.0.1:{server.server_address[1]}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_newest_session_is_downloaded_once(ftp, reads, caplog):
    assert xplainer.open(ftp.address).json(TOOL) == convert(TOOL, NEW)
    assert reads == [NEW.name]
    assert "ftp://me@127.0.0.1" in caplog.text and "dummy" not in caplog.text


def test_a_dropped_connection_is_made_anew(ftp):
    with closing(Downloads()) as downloads:
        mirror = Mirror(ftp.address, downloads)
        mirror.list_runs()
        for session in ftp.sessions:
            session.drop()
        mirror.list_runs()
        mirror.fetch_run("a")
        assert convert(TOOL, mirror.folder / "plugins/profile/a") == convert(TOOL, NEW)
