"""Records a capture from a running JAX or TensorFlow profiler server."""

import dataclasses
import os
import pathlib
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from xplainer.errors import Error, without_secrets
from xplainer.process import Path
from xplainer.program import is_address

_METHOD = "/tensorflow.ProfilerService/Profile"
_ADDRESS = re.compile(r"(?:grpc://)?((?:[\w.-]+|\[[0-9a-fA-F:.]+\]):\d{1,5})", re.ASCII)
_SESSION_NAME = re.compile(r"[^./\0][^/\0]*")
# After recording, the profiled process still has to gather and send its events.
_GATHERING_SECONDS = 600
_LONGEST_PAUSE_SECONDS = 1
_CHANNEL_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_EMPTY_TRACE_FIELD, _XSPACE_FIELD = 7, 8


def capture(
    address: str | Iterable[str],
    logdir: Path,
    *,
    duration_ms: int = 1000,
    delay_ms: int = 0,
    retries: int = 0,
    host_tracer_level: int = 2,
    device_tracer_level: int = 1,
    python_tracer_level: int = 0,
    session_id: str | None = None,
) -> pathlib.Path | str:
    """Records from `HOST:PORT`, or from several at once, and returns the session's folder.

    That is `logdir/plugins/profile/session_id`; the default `session_id` is the time. If `logdir`
    is an fsspec address, the captures are uploaded, and the folder is an address too. If a host is
    unavailable or records nothing, all record again, up to `retries` times. Raises ValueError for a
    wrong argument, and `xplainer.Error` unless every address's capture has arrived.
    """
    addresses = _checked_addresses(address)
    name = session_id or time.strftime("%Y_%m_%d_%H_%M_%S")
    if not _SESSION_NAME.fullmatch(name):
        raise ValueError(f"session_id must be a plain folder name, not {name!r}")
    if not 0 < duration_ms < 2**31:
        raise ValueError(f"the duration must be from 1 ms to 24 days, not {duration_ms} ms")
    levels = host_tracer_level, device_tracer_level, python_tracer_level
    if not all(0 <= number < 2**31 for number in (delay_ms, retries, *levels)):
        raise ValueError("the delay, the retries and the tracer levels must be from 0 to 2^31")

    folder = _session_folder(os.fsdecode(logdir).removeprefix("file://"), name)
    for file_name in map(_file_name, addresses):
        if folder.holds(file_name):
            raise Error(f"{folder.place}/{file_name} exists already; choose another session_id")
    recording = _Recording(folder, duration_ms, delay_ms, *levels)
    with ThreadPoolExecutor(len(addresses)) as pool:
        recorded = recording.record_together(addresses, retries, pool)
        jobs = [
            pool.submit(recording.save, *pair) for pair in zip(addresses, recorded, strict=True)
        ]
    failures = [error for job in jobs if (error := job.exception())]
    if failures:
        arrived = len(jobs) - len(failures)
        others = f" ({arrived} of {len(jobs)} captures did arrive in {folder.place})"
        raise Error("; ".join(map(str, failures)) + (others if arrived else "")) from failures[0]
    return folder.place


class _PassingError(Error):
    """Another attempt may succeed."""


def _file_name(address: str) -> str:
    return f"{address.replace(':', '_')}.xplane.pb"


def _checked_addresses(given: str | Iterable[str]) -> list[str]:
    addresses = []
    for text in given.split(",") if isinstance(given, str) else given:
        match = _ADDRESS.fullmatch(text.strip())
        if not match:
            raise ValueError(f"an address is HOST:PORT, not {text!r}")
        addresses.append(match[1])
    if not addresses:
        raise ValueError("no address was given")
    return list(dict.fromkeys(addresses))


class _LocalFolder:
    def __init__(self, logdir: str, session: str) -> None:
        self.place = pathlib.Path(logdir).absolute() / "plugins/profile" / session

    def holds(self, name: str) -> bool:
        return (self.place / name).exists()

    def write(self, name: str, content: memoryview) -> None:
        self.place.mkdir(parents=True, exist_ok=True)
        draft = self.place / f".{name}.{os.getpid()}"
        try:
            draft.write_bytes(content)
            draft.replace(self.place / name)
        finally:
            draft.unlink(missing_ok=True)


class _RemoteFolder:
    def __init__(self, logdir: str, session: str) -> None:
        from xplainer.remote.store import Store

        self._store = Store(logdir)
        self._path = f"{self._store.root}/plugins/profile/{session}"
        self.place = self._store.address_of(self._path)

    def holds(self, name: str) -> bool:
        return self._store.exists(f"{self._path}/{name}")

    def write(self, name: str, content: memoryview) -> None:
        self._store.write(f"{self._path}/{name}", bytes(content))


def _session_folder(logdir: str, session: str) -> _LocalFolder | _RemoteFolder:
    if is_address(logdir):
        return _RemoteFolder(logdir, session)
    if is_address(logdir.replace(":/", "://", 1)):
        raise ValueError("logdir is an address that has lost a slash; give it as a str, not a Path")
    return _LocalFolder(logdir, session)


@dataclasses.dataclass(frozen=True)
class _Recording:
    folder: _LocalFolder | _RemoteFolder
    duration_ms: int
    delay_ms: int
    host_tracer_level: int
    device_tracer_level: int
    python_tracer_level: int

    def record_together(
        self, addresses: list[str], retries: int, pool: ThreadPoolExecutor
    ) -> list[Future[memoryview | None]]:
        """Each host's part of the last attempt. All repeat it, so that their times agree."""
        while True:
            # Without a delay a server starts at once, whatever its clock says.
            start_ns = time.time_ns() + self.delay_ms * 10**6 if self.delay_ms else 0
            jobs = [pool.submit(self._record, address, start_ns) for address in addresses]
            failures = [error for job in jobs if (error := job.exception())]
            if not (retries and failures and all(isinstance(e, _PassingError) for e in failures)):
                return jobs
            retries -= 1
            time.sleep(min(self.duration_ms / 1000, _LONGEST_PAUSE_SECONDS))

    def save(self, address: str, job: Future[memoryview | None]) -> None:
        if xspace := job.result():
            self.folder.write(_file_name(address), xspace)

    def _record(self, address: str, start_ns: int) -> memoryview | None:
        """The capture, or None if the server has written it into the folder itself."""
        timeout_seconds = (self.delay_ms + self.duration_ms) / 1000 + _GATHERING_SECONDS
        reply = _call(address, self._request(address, start_ns), timeout_seconds)
        try:
            response = dict(_fields(reply))
        except ValueError as error:
            raise Error(f"{address} sent a damaged reply: {error}") from error
        if response.get(_EMPTY_TRACE_FIELD):
            raise _PassingError(
                f"{address} recorded no events; capture for longer, or while it is working"
            )
        xspace = response.get(_XSPACE_FIELD)
        if isinstance(xspace, memoryview) and xspace:
            return xspace
        if self.folder.holds(_file_name(address)):
            return None
        raise _PassingError(
            f"{address} sent no capture and wrote none to {self.folder.place}; an older "
            "profiler server writes by itself, so use a log directory that both machines share"
        )

    def _request(self, address: str, start_ns: int) -> bytes:
        include_dataset_ops = version = enable_hlo_proto = emit_xspace = 1
        options = {
            1: include_dataset_ops,
            2: self.host_tracer_level,
            3: self.device_tracer_level,
            4: self.python_tracer_level,
            5: version,
            7: enable_hlo_proto,
            8: start_ns,
            9: self.duration_ms,
        }
        # The request travels unencrypted.
        parent, session = os.path.split(without_secrets(str(self.folder.place)))
        return _message(
            {
                1: self.duration_ms,
                4: _message(options),
                5: os.fsencode(parent),
                6: os.fsencode(session),
                7: address.encode(),
                9: emit_xspace,
            }
        )


def _call(address: str, request: bytes, timeout_seconds: float) -> bytes:
    try:
        import grpc
    except ImportError as error:
        raise Error("capturing needs grpcio: pip install grpcio") from error
    try:
        with grpc.insecure_channel(address, _CHANNEL_OPTIONS) as channel:
            profile: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_METHOD)
            return profile(request, timeout=timeout_seconds)
    except grpc.RpcError as error:
        cause = f"{error.code().name}: {error.details()}"
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            cause = f"no profiler server answers; has the program started one? ({cause})"
        # As in XLA's client: the server is starting, is being profiled, or has just restarted.
        is_passing = error.code().name in ("UNAVAILABLE", "ALREADY_EXISTS") or (
            error.code().name == "UNKNOWN" and error.details() == "Stream removed"
        )
        raise (_PassingError if is_passing else Error)(f"{address}: {cause}") from error


# Two flat messages do not justify generated classes, which tie users to a protobuf version.


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _message(fields: Mapping[int, int | bytes]) -> bytes:
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, bytes):
            encoded += _varint(number << 3 | _BYTES) + _varint(len(value)) + value
        else:
            encoded += _varint(number << 3 | _VARINT) + _varint(value)
    return encoded


def _take_varint(data: memoryview) -> tuple[int, memoryview]:
    number = 0
    for index, byte in enumerate(data[:10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, data[index + 1 :]
    raise ValueError("a number has no end")


def _fields(message: bytes) -> Iterator[tuple[int, int | memoryview]]:
    rest = memoryview(message)
    while rest:
        tag, rest = _take_varint(rest)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _VARINT:
            value, rest = _take_varint(rest)
            yield number, value
            continue
        size = {_FIXED64: 8, _FIXED32: 4}.get(wire_type)
        if wire_type == _BYTES:
            size, rest = _take_varint(rest)
        if size is None or size > len(rest):
            raise ValueError("a field is cut off")
        yield number, rest[:size]
        rest = rest[size:]
