"""Keeps other users, and web pages from other sites, away from the plugin's routes.

The child cannot do that, since all its requests come from TensorBoard.
"""

import ipaddress
import os
from collections.abc import Iterable
from urllib.parse import urlsplit

from werkzeug import Request

from xplainer.tensorboard_plugin.peer import peer_user

# The names that Colab's proxy passes on. No other site can point one of them at this machine.
_COLAB_DOMAINS = (
    ".c.codatalab-user-runtimes.internal",
    ".colab.googleusercontent.com",
    ".prod.colab.dev",
)


def is_from_this_machine(request: Request) -> bool:
    """Whether neither the network nor a proxy has brought it."""
    return _listens_on_loopback(request) and _is_loopback(_split(_authority(request))[0])


class Guards:
    def __init__(self, allowed_hosts: Iterable[str], *, is_shared: bool) -> None:
        self._is_shared = is_shared
        self._allowed_hosts = {_split(host)[0] for host in allowed_hosts}

    def objection(self, request: Request) -> str | None:
        """Why the request is refused, if it is. Beyond loopback, TensorBoard is open to all."""
        if not _listens_on_loopback(request):
            return None
        if not self._is_shared and not _is_from_our_user(request):
            return (
                "xplainer answers only the user who started this TensorBoard; to share it with "
                "this machine's other users, start TensorBoard with --xplainer_share"
            )
        # Another site can point its own name at this machine, and is then of the same origin.
        host, port = _split(_authority(request))
        is_known = _is_loopback(host) or host in self._allowed_hosts
        if not is_known and not _is_notebooks_proxy(host, port, request.environ["SERVER_PORT"]):
            return (
                f"xplainer does not answer to the name {host}; if that is your proxy's name, "
                f"start TensorBoard with --xplainer_allow_host={host}"
            )
        return None

    def is_foreign(self, request: Request) -> bool:
        """Whether another site's page made the request. Only browsers send these headers."""
        if site := request.headers.get("Sec-Fetch-Site"):
            return site not in ("same-origin", "none")
        if "Origin" not in request.headers:
            return False
        origin = request.headers["Origin"].partition("://")[2]
        # A proxy may have replaced the Host header by our own address.
        return origin != _authority(request) and _split(origin)[0] not in self._allowed_hosts


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _listens_on_loopback(request: Request) -> bool:
    return _is_loopback(request.environ["SERVER_NAME"])


def _is_notebooks_proxy(host: str, port: str, own_port: str) -> bool:
    """Whether it is the proxy through which `%tensorboard` shows TensorBoard."""
    if host.endswith(_COLAB_DOMAINS):
        return True
    url = os.environ.get("TENSORBOARD_PROXY_URL", "").replace("%PORT%", own_port)
    if named := urlsplit(url).hostname:
        return host == named
    # A relative URL leads through the notebook's own server, whose name nobody tells us. A site
    # that points its name at this machine has to name our port, which that server cannot have.
    return bool(url) and port != own_port


def _is_from_our_user(request: Request) -> bool:
    environ = request.environ
    if "REMOTE_PORT" not in environ:
        return True  # Another server, such as Jupyter's, has embedded TensorBoard and guards it.
    client = environ["REMOTE_ADDR"], int(environ["REMOTE_PORT"])
    return peer_user(client, (environ["SERVER_NAME"], int(environ["SERVER_PORT"]))) == os.geteuid()


def _authority(request: Request) -> str:
    return request.headers.get("Host", "localhost")


def _split(authority: str) -> tuple[str, str]:
    """The lower-case host, without brackets, and the port."""
    host, colon, port = authority.lower().rpartition(":")
    if not colon or not port.isdecimal():
        host, port = authority.lower(), "80"
    return host.strip("[]"), port
