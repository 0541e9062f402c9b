"""Output is whole or absent, and names in it drive neither a terminal nor a spreadsheet."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import resource
import signal
import subprocess
import tty
from pathlib import Path

import pytest

from tests.hlo.programs import Program, gpu_capture
from tests.support.captures import OWN
from tests.support.program import PROGRAM, run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace
from tests.support.server import running

FILE = OWN / "tf211-slow-map/cpu-0.xplane.pb"
WRITERS = pytest.mark.parametrize(
    "command",
    [
        ["convert", "trace_viewer"],
        ["explain", "--format=json"],
        ["report"],
        ["summarize"],
        ["export", "perfetto"],
        ["export", "events"],
        ["export", "xspace"],
    ],
    ids=" ".join,
)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def files_up_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@WRITERS
def test_a_full_disk_keeps_the_earlier_file(command, tmp_path):
    out = tmp_path / "out"
    out.write_text("earlier")
    error = run(*command, FILE, "-o", out, status=1, preexec_fn=files_up_to(200)).stderr
    assert f"{out}: File too large" in error
    assert contents(tmp_path) == {"out": b"earlier"}


@WRITERS
def test_a_full_standard_output_is_an_error(command):
    with open("/dev/full", "w") as full:
        arguments = [PROGRAM, *command, FILE, "-o", "-"]
        process = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1 and "standard output: No space" in process.stderr


def test_convert_all_leaves_only_whole_files(tmp_path):
    run("convert", "all", FILE, "-o", tmp_path / "whole")
    whole = contents(tmp_path / "whole")
    limit = files_up_to(max(map(len, whole.values())) - 1)
    run("convert", "all", FILE, "-o", tmp_path / "part", status=1, preexec_fn=limit)
    assert contents(tmp_path / "part").items() < whole.items()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_nothing(number, tmp_path):
    space, folder = new_xspace(), tmp_path / "out"
    host = PlaneBuilder(space, "/host:CPU")
    # A small file whose table would take 20 GB.
    host.add("main", "x" * 1_000_000, 0, 1)
    host.plane.lines[0].events.extend([host.plane.lines[0].events[0]] * 20_000)
    path = write_xspace(space, tmp_path / "host.xplane.pb")
    folder.mkdir()
    (folder / "events.csv").write_text("earlier")

    def has_written(process):
        descriptors = Path(f"/proc/{process.pid}/fd")
        with contextlib.suppress(FileNotFoundError):
            return any(
                file.readlink().parent == folder and file.stat().st_size > 0
                for file in descriptors.iterdir()
            )

    def start():
        signal.signal(number, signal.SIG_DFL)
        files_up_to(1 << 30)()

    command = [PROGRAM, "export", "events", path, "-o", folder / "events.csv"]
    with running(command, preexec_fn=start) as process:
        while not has_written(process):
            assert process.poll() is None
        process.send_signal(number)
        assert process.wait(30) == -number
    assert contents(folder) == {"events.csv": b"earlier"}


def capture_named(name, folder):
    program = Program(name).fusions({name: ("tanh", name)})
    stats = {"hlo_op": name, "program_id": 1, "kernel_details": "regs:1"}
    return gpu_capture(folder, {1: program}, [(name, stats)])


def on_terminal(*arguments):
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    shown = b""
    with running([PROGRAM, *arguments], stdout=terminal, stderr=subprocess.DEVNULL) as process:
        os.close(terminal)
        # Reading fails once the program has closed the terminal.
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 1 << 16):
                shown += piece
        assert process.wait(30) == 0
    os.close(screen)
    return shown.decode()


# Sets the title, clears the screen in two ways, and returns to the start of the line.
CONTROLS = "planted±\x1b]0;title\x07\x1b[2J\x9b2J\x7f\rend"


@pytest.mark.parametrize(
    "command",
    [
        ["convert", "kernel_stats", "--format=csv"],
        ["convert", "graph_viewer", "--param=type=short_txt"],
        ["convert", "graph_viewer", "--param=type=module_list"],
        ["convert", "trace_viewer"],
        ["export", "events", "-o", "-"],
        ["explain"],
    ],
    ids=" ".join,
)
def test_control_characters_do_not_reach_a_terminal(command, tmp_path):
    shown = on_terminal(*command, capture_named(CONTROLS, tmp_path))
    assert "planted±" in shown
    assert re.findall("[\0-\x08\x0b-\x1f\x7f-\x9f]", shown) == []


def test_json_on_a_terminal_means_the_same(tmp_path):
    command = "convert", "kernel_stats", capture_named(CONTROLS * 20_000, tmp_path)
    assert json.loads(on_terminal(*command)) == json.loads(run(*command).stdout)


@pytest.mark.parametrize("start", "=+-@\t\r")
def test_no_tools_csv_has_a_formula(start, tmp_path):
    name = f"{start}planted(A1)"
    run("convert", "all", capture_named(name, tmp_path), "--format=csv", "-o", tmp_path / "out")
    cells = {
        file: {cell for row in csv.reader(io.StringIO(text.decode(), newline="")) for cell in row}
        for file, text in contents(tmp_path / "out").items()
    }
    assert f"'{name}" in cells["kernel_stats.csv"] & cells["hlo_stats.csv"]
    assert not [cell for table in cells.values() for cell in table if cell.startswith(name)]
