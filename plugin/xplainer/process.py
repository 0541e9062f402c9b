"""Runs the program as a child, whose libraries cannot clash with those of JAX or TensorFlow."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from xplainer.errors import Error, logger
from xplainer.program import program_path

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths = Path | Iterable[Path]


class Answer(NamedTuple):
    data: bytes
    content_type: str


def path_list(paths: Paths) -> list[str]:
    """A lone path, or several, as a list of strings."""
    if isinstance(paths, str | bytes | os.PathLike):
        return [os.fsdecode(paths)]
    return [os.fsdecode(path) for path in paths]


def run(
    command: str, options: Sequence[str], operands: Sequence[str], *, quiet: bool = False
) -> bytes:
    """A command's standard output. Its failure is raised, and its notes logged unless `quiet`."""
    program = program_path()
    # A file takes a large answer at once; a pipe would pass it in thousands of pieces.
    with tempfile.TemporaryFile(buffering=0) as output:
        try:
            child = subprocess.run(
                [program, command, *options, "--", *operands],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                check=False,
            )
        except OSError as error:
            raise Error(f"cannot start {program}: {error.strerror}") from error
        notes = [
            line.decode(errors="replace").removeprefix("xplainer: ")
            for line in child.stderr.splitlines()
        ]
        failure = _take_failure(child.returncode, notes)
        for note in () if quiet else notes:
            logger.warning("%s", note)
        if failure:
            raise Error(failure)
        output.seek(0)
        return output.read()


def _take_failure(status: int, lines: list[str]) -> str | None:
    if status < 0:
        return f"the program was ended by signal {-status}"
    if status > 0:
        return lines.pop() if lines else f"the program ended with status {status}"
    return None


def convert(
    tool: str,
    paths: Sequence[str],
    options: Sequence[str] = (),
    params: Mapping[str, object] | None = None,
    *,
    quiet: bool = False,
) -> Answer:
    """`xplainer convert`. A parameter whose value is None counts as absent."""
    if not paths:
        raise Error(f"{tool}: no capture was given")
    pairs = [
        f"--param={key}={_param_text(value)}"
        for key, value in (params or {}).items()
        if value is not None
    ]
    reply = run("convert", ["--content-type", *options, *pairs], [tool, *paths], quiet=quiet)
    content_type, _, data = reply.partition(b"\n")
    return Answer(data, content_type.decode())


def _param_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)
