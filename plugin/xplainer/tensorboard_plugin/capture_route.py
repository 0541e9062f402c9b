"""The route `capture_profile`."""

import json
from http import HTTPStatus

from werkzeug import Request

from xplainer.capturing import capture
from xplainer.errors import Error, without_secrets
from xplainer.tensorboard_plugin.folders import Folder
from xplainer.tensorboard_plugin.guards import Guards, is_from_this_machine

# The route's parameters, and the keywords of `capture` that they become.
_NUMBERS = {
    "duration": "duration_ms",
    "delay": "delay_ms",
    "num_retry": "retries",
    "host_tracer_level": "host_tracer_level",
    "device_tracer_level": "device_tracer_level",
    "python_tracer_level": "python_tracer_level",
}


class CaptureRoute:
    def __init__(self, folders: list[Folder], guards: Guards, *, always_allowed: bool) -> None:
        self._folders = folders
        self._guards = guards
        self._always_allowed = always_allowed

    def answer(self, request: Request) -> tuple[HTTPStatus, str]:
        """The status and the JSON."""
        status, text = self._outcome(request)
        return status, json.dumps({"result" if status == HTTPStatus.OK else "error": text})

    def _outcome(self, request: Request) -> tuple[HTTPStatus, str]:
        if objection := self._guards.objection(request):
            return HTTPStatus.FORBIDDEN, objection
        if request.method != "POST":
            return HTTPStatus.METHOD_NOT_ALLOWED, "capture_profile takes POST"
        if self._guards.is_foreign(request):
            return HTTPStatus.FORBIDDEN, "requests that another site's page makes are refused"
        if not self._always_allowed and not is_from_this_machine(request):
            return HTTPStatus.FORBIDDEN, (
                "capturing is off, since TensorBoard is reached from beyond this machine; "
                "start it with --xplainer_allow_capture"
            )
        try:
            return HTTPStatus.OK, without_secrets(f"Captured into {self._capture(request)}")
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
        if not self._folders:
            raise ValueError("there is no log directory to capture into")
        logdir = min(self._folders, key=lambda folder: folder.is_remote).path
        addresses = ",".join(filter(None, [query["service_addr"], query.get("worker_list")]))
        numbers = {
            keyword: _whole_number(name, query[name])
            for name, keyword in _NUMBERS.items()
            if query.get(name)
        }
        return str(capture(addresses, logdir, session_id=query.get("session_id"), **numbers))


def _whole_number(name: str, text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"the parameter {name} must be a whole number, not {text!r}")
    return int(text)
