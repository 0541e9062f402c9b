"""The command line as a user meets it."""

import csv
import gzip
import io
import json
import os
import pty
import shutil
import subprocess

import pytest

from tests.support.captures import OWN, capture, xspace_files, xspace_sessions
from tests.support.program import PROGRAM, convert, rows, run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace
from tests.support.server import serve

SESSION = OWN / "tf211-slow-map"
FILE = SESSION / "cpu-0.xplane.pb"
TWO_HOSTS = OWN / "tf211-two-hosts"
SEVEN_TOOLS = [
    "trace_viewer",
    "overview_page",
    "input_pipeline_analyzer",
    "framework_op_stats",
    "kernel_stats",
    "memory_profile",
    "pod_viewer",
]


def test_help_and_version():
    assert "xplainer convert all" in run("--help").stdout
    assert all(tool in run("convert", "--help").stdout for tool in SEVEN_TOOLS)
    assert run("--version").stdout.startswith("xplainer 0.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["convert", "kernel_stat", FILE], "did you mean kernel_stats?"),
        (["convert", "overview", FILE], "did you mean overview_page?"),
        (["covert", "kernel_stats", FILE], "did you mean convert?"),
        (["convert", "kernel_stats"], "PATH"),
        (["convert", "all", FILE], "-o"),
        (["convert", "overview_page", FILE, "--table=7"], "tables 0 to 6"),
        (["convert", "overview_page", FILE, "--format=xml"], "xml"),
        (["convert", "pod_viewer", FILE, "--format=csv"], "not a table"),
        (["convert", "memory_profile", FILE, "--param=limit=many"], "limit"),
        (["convert", "kernel_stats", FILE, "--param=limt=3"], "did you mean limit?"),
        (["convert", "kernel_stats", FILE, "--param=host=cpu-0"], "--host"),
        (["convert", "all", FILE, "-o", "unused", "--param=limt=3"], "unknown parameter"),
    ],
)
def test_wrong_usage(arguments, message):
    process = run(*arguments, status=2)
    assert message in process.stderr
    assert process.stdout == ""


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"epoch 1: loss 0.3\n", "not a profile capture"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (FILE.read_bytes().decode(errors="replace").encode(), "rewritten as text"),
        (FILE.read_bytes()[:5000] + b"\xff" * 64 + FILE.read_bytes()[5064:], "damaged"),
    ],
    ids=["missing", "empty", "foreign", "pointer", "as text", "overwritten"],
)
def test_bad_file_gets_one_line(content, cause, tmp_path):
    path = tmp_path / "bad.xplane.pb"
    if content is not None:
        path.write_bytes(content)
    process = run("convert", "overview_page", path, "-o", tmp_path / "out/page.json", status=1)
    (line,) = process.stderr.splitlines()
    assert str(path) in line
    assert cause in line
    assert not (tmp_path / "out/page.json").exists()


def test_folder_without_captures_names_what_it_skipped(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    assert "notes.txt" in run("tools", tmp_path, status=1).stderr


def test_renamed_gzipped_and_piped_files_give_the_same(tmp_path):
    expected = convert("framework_op_stats", FILE)
    (tmp_path / "plain").mkdir()
    (tmp_path / "zipped").mkdir()
    shutil.copyfile(FILE, tmp_path / "plain/my [profile,1].bin")
    (tmp_path / "zipped/profile").write_bytes(gzip.compress(FILE.read_bytes()))
    for path in *tmp_path.iterdir(), *tmp_path.glob("*/*"):
        assert convert("framework_op_stats", path) == expected
    piped = run("convert", "framework_op_stats", "/dev/stdin", input=FILE.read_bytes(), text=False)
    assert json.loads(piped.stdout) == expected


def test_log_directory_gives_its_newest_session(tmp_path):
    sessions = tmp_path / "train/plugins/profile"
    shutil.copytree(SESSION, sessions / "2026_02_01_00_00_00")
    shutil.copytree(OWN / "jax-cpu-mlp", sessions / "2026_01_01_00_00_00")
    process = run("convert", "overview_page", tmp_path)
    assert "2026_02_01_00_00_00" in process.stderr
    assert json.loads(process.stdout) == convert("overview_page", SESSION)


def test_hosts_merge_or_are_picked():
    def occurrences(*arguments):
        table = rows(convert("framework_op_stats", TWO_HOSTS, *arguments)[1])
        return sum(row["occurrences"] for row in table)

    assert occurrences() == occurrences("--host=cpu-0") + occurrences("--host=cpu-1")
    assert "cpu-0, cpu-1" in run("tools", TWO_HOSTS, "--host=cpu-7", status=1).stderr
    assert "--host" in run("convert", "memory_profile", TWO_HOSTS).stderr


def test_convert_all_makes_the_folder_and_leaves_the_capture_alone(tmp_path):
    session = shutil.copytree(SESSION, tmp_path / "session")
    before = {file: file.read_bytes() for file in session.iterdir()}
    out = tmp_path / "new/results"
    run("convert", "all", session, "-o", out)
    tools = run("tools", session).stdout.split()
    assert set(tools) >= set(SEVEN_TOOLS) - {"kernel_stats"}
    assert sorted(file.stem for file in out.iterdir()) == sorted(tools)
    for tool in tools:
        assert (out / f"{tool}.json").read_text() == run("convert", tool, session).stdout
    assert {file: file.read_bytes() for file in session.iterdir()} == before


def test_output_never_replaces_an_input(tmp_path):
    file = shutil.copyfile(FILE, tmp_path / "a.xplane.pb")
    run("convert", "overview_page", file, "-o", file, status=2)
    assert file.read_bytes() == FILE.read_bytes()


def test_full_disk_is_an_error():
    assert "No space" in run("convert", "overview_page", FILE, "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize("table", [1, 2, 4])
def test_csv_holds_the_json_tables_values(table):
    arguments = "input_pipeline_analyzer", FILE, f"--table={table}"
    expected = convert(*arguments)
    header, *lines = csv.reader(io.StringIO(run("convert", *arguments, "--format=csv").stdout))
    assert header == [column["label"] for column in expected["cols"]]
    assert lines == [[str(value) for value in row.values()] for row in rows(expected)]


def test_names_stay_text(tmp_path):
    space = new_xspace()
    space.warnings.append("careful \x1b[31m")
    gpu = PlaneBuilder(space, "/device:GPU:0")
    gpu.add("Stream #1", '=SUM("a")#', 0, 5, kernel_details="grid:1,1,1")
    file = tmp_path / "odd.xplane.pb"
    file.write_bytes(space.SerializeToString().replace(b'")#', b'")\xff'))
    assert rows(convert("kernel_stats", file))[0]["kernel_name"] == '=SUM("a")\ufffd'
    process = run("convert", "kernel_stats", file, "--format=csv")
    assert list(csv.reader(io.StringIO(process.stdout)))[1][1] == '\'=SUM("a")\ufffd'
    assert "careful \\x1b[31m" in process.stderr


@pytest.mark.parametrize("tool", SEVEN_TOOLS)
def test_nothing_to_show_is_said_and_is_no_error(tool, tmp_path):
    space = new_xspace()
    PlaneBuilder(space, "/host:CPU")
    process = run("convert", tool, write_xspace(space, tmp_path / "idle.xplane.pb"))
    assert json.loads(process.stdout)
    assert " no " in process.stderr


def test_empty_table_keeps_its_columns():
    assert len(convert("kernel_stats", FILE)["cols"]) == 15


def test_limit_says_what_it_omits():
    process = run("convert", "framework_op_stats", FILE, "--param=limit=3")
    total = len(convert("framework_op_stats", FILE)[1]["rows"])
    assert len(json.loads(process.stdout)[1]["rows"]) == 3
    assert f"omits {total - 3} ops" in process.stderr


def test_progress_shows_on_a_terminal_only():
    assert run("convert", "overview_page", FILE).stderr == ""
    screen, terminal = pty.openpty()
    command = [PROGRAM, "convert", "overview_page", "/dev/stdin"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": terminal}
    with subprocess.Popen(command, **pipes) as process:
        os.close(terminal)
        # The work lasts until the input is closed, which happens once progress has shown.
        assert b"overview_page..." in os.read(screen, 100)
        process.communicate(FILE.read_bytes())
    os.close(screen)
    assert process.returncode == 0


@pytest.mark.parametrize("session", xspace_sessions())
def test_results_do_not_depend_on_the_thread_count(session, tmp_path):
    def results(threads):
        run("convert", "all", *xspace_files(session), "-o", tmp_path, f"--threads={threads}")
        return {file.name: file.read_bytes() for file in tmp_path.iterdir()}

    assert results(1) == results(5)


def test_the_mangled_public_capture_is_named_for_what_it_is():
    assert "rewritten as text" in run("tools", capture("odd-tpu-utf8-mangled"), status=1).stderr


def test_a_long_memory_timeline_is_whole_but_thinned_by_the_server(tmp_path):
    space = new_xspace()
    host = PlaneBuilder(space, "/host:CPU")
    for i in range(20_001):
        used = 999 if i == 12_345 else i % 7
        host.add("main", "MemoryAllocation", i, 0, allocator_name="a", bytes_allocated=used, addr=1)
    write_xspace(space, tmp_path / "plugins/profile/run/host.xplane.pb")
    with serve(tmp_path) as server:
        reply = server.ask("data", run="run", tag="memory_profile")
    assert "omits 19001 snapshots" in reply.notes
    for profile, count in (
        (convert("memory_profile", tmp_path), 20_001),
        (json.loads(reply.body), 1000),
    ):
        allocator = profile["memoryProfilePerAllocator"]["a"]
        assert len(allocator["sampledTimelineSnapshots"]) == count
        assert allocator["profileSummary"]["peakStats"]["peakBytesInUse"] == "999"


def test_convert_all_leaves_out_the_tools_that_are_named(tmp_path):
    source = OWN / "jax-cpu-mlp"
    run("convert", "all", source, "--except=trace_viewer", "-o", tmp_path)
    written = {path.stem for path in tmp_path.iterdir()}
    assert written == set(run("tools", source).stdout.split()) - {"trace_viewer"}
    run("convert", "all", source, "--except=trace_veiwer", "-o", tmp_path, status=2)
