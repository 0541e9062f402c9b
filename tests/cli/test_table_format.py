"""`convert --format table`, for a person at a terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from tests.pytorch.traces import write_trace
from tests.support.captures import OWN
from tests.support.program import PROGRAM, convert, rows, run

SLOW_MAP = OWN / "tf211-slow-map"
WITHOUT_COLUMNS = {name: value for name, value in os.environ.items() if name != "COLUMNS"}


def table(tool, *arguments, columns=100):
    environment = os.environ | {"COLUMNS": str(columns)}
    return run("convert", tool, *arguments, "--format=table", env=environment).stdout.splitlines()


def cells(line):
    return re.split(r" {2,}", line.strip())


def test_shows_the_costliest_ops_with_fractions_in_percent():
    ops = rows(convert("framework_op_stats", SLOW_MAP)[1])
    heading, first, *_, last = table("framework_op_stats", SLOW_MAP)
    shown = dict(zip(cells(heading), cells(first), strict=True))
    assert shown["Op"] == ops[0]["operation"]
    assert shown["Self us"] == f"{ops[0]['total_self_time']:.1f}"
    assert shown["Host %"] == f"{100 * ops[0]['host_total_self_time_percent']:.1f}"
    assert last.startswith(f"({len(ops) - 20} rows and ")


def test_numbers_end_under_their_heading():
    heading, *lines, _ = table("framework_op_stats", SLOW_MAP)
    end = heading.index("Self us") + len("Self us")
    assert all(re.fullmatch(r"\.\d ", line[end - 2 : end + 1]) for line in lines)


@pytest.mark.parametrize("columns", [1, 8, 40, 60, 200])
def test_no_row_is_wider_than_the_terminal(columns):
    *lines, _ = table("hlo_stats", OWN / "jax-cpu-mlp", columns=columns)
    assert 0 < max(map(len, lines)) <= columns


def test_asks_the_terminal_for_its_width():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 50, 0, 0))
    command = [PROGRAM, "convert", "framework_op_stats", SLOW_MAP, "--format=table", "--rows=3"]
    subprocess.run(command, stdout=theirs, env=WITHOUT_COLUMNS, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        lines = terminal.read(4096).decode().splitlines()
    assert lines == table("framework_op_stats", SLOW_MAP, "--rows=3", columns=50)


def test_a_name_cannot_steer_the_terminal_and_is_cut_between_characters(tmp_path):
    name = "\x1b[2J" + "é" * 200
    event = {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1, "ts": 0, "dur": 5}
    _, row, _ = table("framework_op_stats", write_trace(tmp_path / "t.json", [event]))
    assert re.match(r"\\x1b\[2Jé+\.\.\.é+  ", row)


def test_markup_is_taken_out():
    _, row, *_ = table("tf_data_bottleneck_analysis", SLOW_MAP, columns=300)
    assert "Iterator::Root::BatchV2::Map" in row
    assert "<" not in row


def test_wrong_usage():
    assert "--rows" in run("convert", "kernel_stats", SLOW_MAP, "--rows=3", status=2).stderr
    assert "not a table" in run("convert", "explain", SLOW_MAP, "--format=table", status=2).stderr
