"""The program's server as a child process."""

import contextlib
import http.client
import subprocess
import threading
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from xplainer.errors import Error
from xplainer.program import program_path

_DYING_SECONDS = 1


class ChildServer:
    """Starts on first use, and again if it has died.

    It ends when its standard input closes, which happens however this process ends.
    """

    def __init__(self, options: Sequence[str], environment: Mapping[str, str] | None) -> None:
        self._command = [program_path(), "serve", "--port=0", "--exit-with-stdin", *options]
        self._environment = environment
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], str] | None = None

    def request(
        self, method: str, target: str, headers: Mapping[str, str]
    ) -> http.client.HTTPResponse:
        """The reply, with its body unread. Raises Error if none comes."""
        for _ in range(2):
            process, address = self._process_and_address()
            connection = http.client.HTTPConnection(address)
            try:
                connection.request(method, target, headers={**headers, "Connection": "close"})
                return connection.getresponse()
            except (OSError, http.client.HTTPException):
                connection.close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_DYING_SECONDS)
        raise Error(f"xplainer's server gave no answer (its exit status: {process.returncode})")

    def _process_and_address(self) -> tuple[subprocess.Popen[bytes], str]:
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self._running = self._start()
            return self._running

    def _start(self) -> tuple[subprocess.Popen[bytes], str]:
        try:
            process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        except OSError as error:
            raise Error(f"cannot start {self._command[0]}: {error.strerror}") from error
        assert process.stdout is not None
        with process.stdout:
            url = process.stdout.readline().decode().strip()
        if not url:
            raise Error(f"xplainer ended with status {process.wait()}; TensorBoard's log says why")
        return process, urlsplit(url).netloc
