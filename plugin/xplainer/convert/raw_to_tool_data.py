"""The converter interface of XProf and of the TensorBoard profile plugin of 2021."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from xplainer import process
from xplainer.errors import Error, logger
from xplainer.process import Paths
from xplainer.table import json_to_csv_string

__all__ = [
    "json_to_csv_string",
    "xspace_to_tool_data",
    "xspace_to_tool_names",
    "xspace_to_tools_data",
    "xspace_to_tools_data_from_byte_string",
]

Wrapper = Callable[..., tuple[Any, bool]]
Data = str | bytes | None

_JSON = "application/json"

# The tools of 2021 whose converter returns a message, with the suffix of a file that stores it.
_STORED_AS = {
    "input_pipeline_analyzer": ".input_pipeline.pb",
    "kernel_stats": ".kernel_stats.pb",
    "overview_page": ".overview_page.pb",
    "tensorflow_stats": ".tensorflow_stats.pb",
    "tf_data_bottleneck_analysis": ".tf_data_stats.pb",
    "trace_viewer": ".trace.pb",
}
# Those whose converter returns finished JSON.
_FINISHED = ("memory_profile", "pod_viewer")

_OPTION_GROUPS = {
    "graph_viewer": "graph_viewer_options",
    "trace_viewer": "trace_viewer_options",
    "trace_viewer@": "trace_viewer_options",
}
# The paths have chosen the run and the hosts already, and no result is ever saved.
_NOT_FOR_TOOLS = {"host", "host_name", "hosts", "run", "tag", "tqx", "use_saved_result"}


class _Absent(enum.Enum):
    ABSENT = enum.auto()


def xspace_to_tools_data(
    xspace_paths: Paths, tool: str, options: Mapping[str, Any] | None = None
) -> tuple[bytes, bool]:
    """The converter: `(data, True)`, or `(message, False)`.

    Without `options` the data is that of 2021: a serialized result, but JSON for `memory_profile`
    and `pod_viewer`. With them it is today's: the finished answer, but a serialized `Trace` for
    `trace_viewer`.
    """
    paths = process.path_list(xspace_paths)
    try:
        if tool == "tool_names":
            return ",".join(_tool_names(paths)).encode(), True
        if options is None and (tool in _STORED_AS or tool in _FINISHED):
            form = "json" if tool in _FINISHED else "proto"
            return process.convert(f"{tool}^", paths, [f"--format={form}"]).data, True
        options = options or {}
        form = "proto" if _is_json_trace(tool, options) else "json"
        return _convert(paths, tool, options, form).data, True
    except Error as error:
        logger.error("%s", error)
        return str(error).encode(), False


@overload
def xspace_to_tool_data(
    xspace_paths: Paths,
    tool: str,
    params: Mapping[str, Any] = ...,
    xspace_wrapper_func: Wrapper | None = ...,
) -> tuple[Data, str]: ...
@overload
def xspace_to_tool_data(
    xspace_paths: Paths, tool: str, params: str | None, xspace_wrapper_func: Wrapper | None = ...
) -> Data: ...
@overload
def xspace_to_tool_data(
    xspace_paths: Paths, tool: str, *, tqx: str | None, xspace_wrapper_func: Wrapper | None = ...
) -> Data: ...
def xspace_to_tool_data(
    xspace_paths: Paths,
    tool: str,
    params: Mapping[str, Any] | str | _Absent | None = _Absent.ABSENT,
    xspace_wrapper_func: Wrapper | None = xspace_to_tools_data,
    *,
    tqx: str | _Absent | None = _Absent.ABSENT,
) -> tuple[Data, str] | Data:
    """One tool's data. The third argument chooses the convention.

    A mapping, or nothing, is today's `params`, and the result is `(data, content_type)`. A string
    or None is the `tqx` of 2021, and the result is the data alone. On failure the data is None and
    the cause is logged.
    """
    # Our own converter need not pass its result through Python to have it laid out.
    wrapper = None if xspace_wrapper_func is xspace_to_tools_data else xspace_wrapper_func
    if tqx is not _Absent.ABSENT:
        if params is not _Absent.ABSENT:
            raise TypeError("give either params or tqx, not both")
        if not isinstance(tqx, str | None):
            raise TypeError(f"tqx must be a string or None, not {type(tqx).__name__}")
        params = tqx
    if params is None or isinstance(params, str):
        return _call_of_2021(xspace_paths, tool, params, wrapper)
    if params is _Absent.ABSENT:
        params = {}
    if not isinstance(params, Mapping):
        raise TypeError(
            f"expected params (a mapping) or tqx (a string), not {type(params).__name__}"
        )
    return _call_of_today(xspace_paths, tool.removesuffix("^"), params, wrapper)


def xspace_to_tools_data_from_byte_string(
    xspace_byte_list: Sequence[bytes],
    filenames: Sequence[process.Path],
    tool: str,
    params: Mapping[str, Any] | None = None,
) -> tuple[Data, str]:
    """Today's `xspace_to_tool_data` for captures in memory. The file names name the hosts."""
    if len(xspace_byte_list) != len(filenames):
        raise ValueError(f"{len(xspace_byte_list)} captures, but {len(filenames)} file names")
    with process.as_files(xspace_byte_list, process.path_list(filenames)) as paths:
        return xspace_to_tool_data(paths, tool, params or {})


def xspace_to_tool_names(xspace_paths: Paths) -> list[str]:
    """The tools that have data, as the server lists them; none on failure, which is logged."""
    try:
        return _tool_names(process.path_list(xspace_paths))
    except Error as error:
        logger.error("%s", error)
        return []


def _tool_names(paths: Sequence[str]) -> list[str]:
    if not paths:
        raise Error("no capture was given")
    return process.run("tools", ["--served"], paths).decode().split()


def _call_of_today(
    xspace_paths: Paths, tool: str, params: Mapping[str, Any], wrapper: Wrapper | None
) -> tuple[Data, str]:
    paths = _listed(xspace_paths)
    if tool == "memory_profile":
        _require_one(paths, tool)
    tool = "hlo_stats" if tool == "hlo_op_stats" else tool
    if tool in _OPTION_GROUPS:
        options = dict(params.get(_OPTION_GROUPS[tool]) or {})
    else:
        options = {key: params[key] for key in params if key not in _OPTION_GROUPS.values()}
    try:
        if wrapper is None:
            data, content_type = _convert(process.path_list(paths), tool, options)
        else:
            data, content_type = _wrapped_answer(wrapper, paths, tool, options)
    except Error as error:
        if tool in ("graph_viewer", "megascale_stats"):
            raise ValueError(str(error)) from error
        logger.error("%s", error)
        return None, _JSON
    return data.decode() if _is_json_trace(tool, options) else data, content_type


def _convert(
    paths: Sequence[str], tool: str, options: Mapping[str, Any], form: str = "json"
) -> process.Answer:
    if tool == "trace_viewer" and len(paths) > 1:
        raise Error(f"trace_viewer shows one host, but {len(paths)} were given; use trace_viewer@")
    params = {key: value for key, value in options.items() if key not in _NOT_FOR_TOOLS}
    return process.convert(tool, paths, [f"--format={form}", "--ignore-unknown-params"], params)


def _wrapped_answer(
    wrapper: Wrapper, paths: list[Any], tool: str, options: Mapping[str, Any]
) -> process.Answer:
    data = _unwrapped(wrapper(paths, tool, options), tool)
    if _is_json_trace(tool, options):
        return _lay_out(data, tool)
    return process.Answer(data, _wrapped_content_type(tool, options))


def _wrapped_content_type(tool: str, options: Mapping[str, Any]) -> str:
    """A caller's wrapper returns no content type, so it follows from the request."""
    if tool == "graph_viewer":
        if options.get("type") in ("json", "long_txt", "pb", "pbtxt", "short_txt"):
            return "application/octet-stream"
        return "text/html" if options.get("type") == "graph" else "text/plain"
    if options.get("format") == "pb" or options.get("perfetto"):
        return "application/octet-stream"
    return "text/html" if options.get("view_memory_allocation_timeline") else _JSON


def _is_json_trace(tool: str, options: Mapping[str, Any]) -> bool:
    return tool == "trace_viewer" and options.get("format") != "pb"


def _call_of_2021(xspace_paths: Paths, tool: str, tqx: str | None, wrapper: Wrapper | None) -> Data:
    if not tool.endswith("^"):
        raise AssertionError(f"with tqx, the tool's name must end in ^: {tool}^")
    paths = _listed(xspace_paths)
    name = tool.removesuffix("^")
    if name not in _STORED_AS and name not in _FINISHED:
        logger.warning("%s is not a tool of the 2021 interface", tool)
        return None
    if name in ("memory_profile", "trace_viewer"):
        _require_one(paths, name)
    as_csv = tqx in ("out:csv", "out:csv;") and name in ("kernel_stats", "tensorflow_stats")
    options = ["--format=csv"] if as_csv else []
    try:
        if wrapper is None:
            data = process.convert(tool, process.path_list(paths), options).data
        else:
            data = _unwrapped(wrapper(paths, name), name)
            if name in _STORED_AS:
                data = _lay_out(data, tool, options).data
    except Error as error:
        logger.error("%s", error)
        return None
    return data if name in _FINISHED else data.decode()


def _listed(paths: Paths) -> list[Any]:
    """Leaves the items as they are, since a caller's wrapper may take them for anything."""
    return [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)


def _require_one(paths: Sequence[object], tool: str) -> None:
    if len(paths) != 1:
        raise AssertionError(f"{tool} takes one capture, not {len(paths)}")


def _unwrapped(reply: tuple[bytes, bool], tool: str) -> bytes:
    data, success = reply
    if not success:
        cause = data.decode(errors="replace") if isinstance(data, bytes) else data
        raise Error(cause or f"the converter failed on {tool}")
    return data


def _lay_out(result: bytes, tool: str, options: Sequence[str] = ()) -> process.Answer:
    with process.as_files([result], ["result" + _STORED_AS[tool.removesuffix("^")]]) as paths:
        return process.convert(tool, paths, options, quiet=True)
