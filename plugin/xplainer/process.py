"""Runs the program as a child, whose libraries cannot clash with those of JAX or TensorFlow."""

import os
import subprocess
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from xplainer.errors import Error, InputError, logger, without_secrets
from xplainer.program import is_address, program_path

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths = Path | Iterable[Path]


class Selection(NamedTuple):
    """Some of the files at an address, by their paths in its store."""

    address: str
    paths: tuple[str, ...]  # What a command is given.
    files: tuple[str, ...]  # What it then reads.

    def __repr__(self) -> str:
        return without_secrets(self.address)


Operand = str | Selection


class Answer(NamedTuple):
    data: bytes
    content_type: str


def path_list(paths: Paths) -> list[str]:
    """A lone path, or several, as a list of strings."""
    if isinstance(paths, str | bytes | os.PathLike):
        paths = [paths]
    names = [os.fsdecode(path).removeprefix("file://") for path in paths]
    # The program's parser would read "[a,b]" as a list.
    return [f"./{name}" if name.startswith("[") else name for name in names]


def run(
    command: str,
    options: Sequence[str],
    operands: Sequence[Operand],
    *,
    quiet: bool = False,
    owner: object = None,
) -> bytes:
    """A command's standard output. Its failure is raised, and its notes logged unless `quiet`.

    Downloads that are too large for the cache stay for as long as `owner` lives, if there is one.
    """
    local = [path for path in operands if isinstance(path, str) and not is_address(path)]
    if len(local) == len(operands):
        return run_here([command, *options, "--", *local], quiet=quiet)
    from xplainer.remote.downloads import Downloads

    with ExitStack() as files:
        downloads = files.enter_context(closing(Downloads()))
        local = []
        for operand in operands:
            if isinstance(operand, Selection):
                local += downloads.local_paths(operand)
            else:
                local.append(downloads.local_path(operand) if is_address(operand) else operand)
        if owner is not None and downloads.exceed_cache:
            weakref.finalize(owner, files.pop_all().close)
        return run_here([command, *options, "--", *local], downloads.environment, quiet=quiet)


def run_here(
    arguments: Sequence[str],
    environment: Mapping[str, str] | None = None,
    *,
    quiet: bool = False,
    kept: Sequence[int] = (),
) -> bytes:
    """`run` for arguments without addresses. The program inherits the descriptors in `kept`."""
    program = program_path()
    # A file takes a large answer at once; a pipe would pass it in thousands of pieces.
    with tempfile.TemporaryFile(buffering=0) as output:
        try:
            child = subprocess.run(
                [program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=environment,
                pass_fds=kept,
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
            raise (InputError if child.returncode == 1 else Error)(failure)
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
    paths: Sequence[Operand],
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


@contextmanager
def as_files(contents: Sequence[bytes], names: Sequence[str]) -> Iterator[list[str]]:
    """Temporary files with the last parts of `names`, which may repeat."""
    with tempfile.TemporaryDirectory(prefix="xplainer-") as root:
        paths = []
        for number, (content, name) in enumerate(zip(contents, names, strict=True)):
            folder = os.path.join(root, str(number))
            os.mkdir(folder)
            last_part = os.path.basename(name)
            paths.append(os.path.join(folder, last_part if last_part.strip(".") else "host"))
            with open(paths[-1], "wb") as file:
                file.write(content)
        yield paths
