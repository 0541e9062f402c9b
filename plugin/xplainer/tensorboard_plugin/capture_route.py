"""The route `capture_profile`."""

import ipaddress
import json
from http import HTTPStatus
from urllib.parse import urlsplit

from werkzeug import Request

from xplainer.capturing import capture
from xplainer.errors import Error
from xplainer.tensorboard_plugin.folders import Folder

# The route's parameters, and the keywords of `capture` that they become.
_NUMBERS = {
    "duration": "duration_ms",
    "delay": "delay_ms",
    "num_retry": "retries",
    "host_tracer_level": "host_tracer_level",
    "device_tracer_level": "device_tracer_level",
    "python_tracer_level": "python_tracer_level",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def is_same_origin(request: Request) -> bool:
    """True also for clients other than browsers, which send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is None or urlsplit(origin).netloc == request.host


class CaptureRoute:
    def __init__(self, folders: list[Folder], *, is_exposed: bool, always_allowed: bool) -> None:
        self._folders = folders
        self._is_exposed = is_exposed
        self._always_allowed = always_allowed

    def answer(self, request: Request) -> tuple[HTTPStatus, str]:
        """The status and the JSON."""
        status, text = self._outcome(request)
        return status, json.dumps({"result" if status == HTTPStatus.OK else "error": text})

    def _outcome(self, request: Request) -> tuple[HTTPStatus, str]:
        if request.method != "POST":
            return HTTPStatus.METHOD_NOT_ALLOWED, "capture_profile takes POST"
        if not is_same_origin(request):
            return HTTPStatus.FORBIDDEN, "requests that another site's page makes are refused"
        # Another site can point its own name at this machine, and is then of the same origin.
        host = urlsplit(f"//{request.host}").hostname or ""
        if not self._always_allowed and (self._is_exposed or not is_loopback(host)):
            return HTTPStatus.FORBIDDEN, (
                "capturing is off, since TensorBoard is reached from beyond this machine; "
                "start it with --xplainer_allow_capture"
            )
        try:
            return HTTPStatus.OK, f"Captured into {self._capture(request)}"
        except ValueError as error:
            return HTTPStatus.BAD_REQUEST, str(error)
        except Error as error:
            return HTTPStatus.INTERNAL_SERVER_ERROR, str(error)

    def _capture(self, request: Request) -> str:
        query = request.args
        if query.get("is_tpu_name") == "true":
            raise ValueError("TPU names are not resolved; give the workers' HOST:PORT instead")
        if not query.get("service_addr"):
            raise ValueError("the parameter service_addr is missing")
        local = [folder.path for folder in self._folders if not folder.is_remote]
        if not local:
            raise ValueError("there is no local log directory to capture into")
        addresses = ",".join(filter(None, [query["service_addr"], query.get("worker_list")]))
        numbers = {
            keyword: _whole_number(name, query[name])
            for name, keyword in _NUMBERS.items()
            if query.get(name)
        }
        return str(capture(addresses, local[0], session_id=query.get("session_id"), **numbers))


def _whole_number(name: str, text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"the parameter {name} must be a whole number, not {text!r}")
    return int(text)
