"""An output replaces only our own earlier outputs, and keeps what the user set up around them."""

import gzip
import json
import os
import shlex
import shutil
import stat
import subprocess
import zipfile

import pytest

from tests.mindspore import jobs
from tests.pytorch.traces import training_step, write_trace
from tests.support.captures import OWN
from tests.support.program import PROGRAM, run
from tests.support.raw import PlaneBuilder, new_xspace, write_xspace

EVENTS = training_step(0, 0, "today")
TRACE = json.dumps({"traceEvents": EVENTS})
XSPACE = (OWN / "tf219-eager/cpu-0.xplane.pb").read_bytes()
RECORDINGS = {
    "a.xplane.pb": XSPACE,
    "renamed.html": XSPACE,
    "cut.bin": XSPACE[:500],
    "mangled.xplane.pb": b"version https://git-lfs.github.com/spec/v1\n",
    "a.xplane.riegeli": (OWN / "jax-cpu-riegeli/cpu-0.xplane.riegeli").read_bytes(),
    "trace.json": TRACE.encode(),
    "trace.gz": gzip.compress(TRACE.encode()),
    "powershell.json": TRACE.encode("utf-16"),
    # As JAX's recorder opens its traces.
    "trace_viewer.json": b'{"displayTimeUnit":"ns","metadata":{"highres-ticks":true},'
    + TRACE[1:].encode(),
    "908_results.json": b'{"rocprofiler-sdk-tool":[]}',
    "DATA_PREPROCESS.dev.TDT.1.slice_0": b"log",
    "a.overview_page.pb": b"\x12\x00",
    jobs.STEPS.format(0): jobs.step(1, 2, 3),
    "framework_raw_0.csv": b"task_id,stream_id\n",
}
WRITERS = [
    ["convert", "trace_viewer"],
    ["convert", "trace_viewer@"],
    ["convert", "overview_page", "--format=proto"],
    ["explain"],
    ["report"],
    ["summarize"],
    ["export", "xspace"],
    ["export", "perfetto"],
    ["export", "events"],
]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def copied(path):
    """Leaves the content, and takes away whatever the file system knew of its origin."""
    shutil.copyfile(path, path.with_name("copy")).replace(path)


@pytest.fixture
def source(tmp_path):
    return write_trace(tmp_path / "in/rank0.pt.trace.json", EVENTS)


def hosts(folder, *names, gpu=False):
    for name in names:
        space = new_xspace()
        host = PlaneBuilder(space, "/host:CPU")
        host.add("main", "train", 0, 100, _r=1, step_num=1)
        if gpu:
            host.add("main", "MemoryAllocation", 1, 0, allocator_name="GPU_0_bfc", addr=8)
            plane = PlaneBuilder(space, "/device:GPU:0")
            plane.add("Stream #1", "gemm", 5, 50, kernel_details="regs:8")
        write_xspace(space, folder / f"{name}.xplane.pb")
    return folder


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_that_was_not_read_is_kept(name, source, tmp_path):
    path = tmp_path / name
    path.write_bytes(RECORDINGS[name])
    (tmp_path / "link").symlink_to(path)
    for output in path, tmp_path / "link":
        assert "recorded capture" in run("explain", source, "-o", output, status=2).stderr
    assert path.read_bytes() == RECORDINGS[name]


def test_an_archive_is_kept(source, tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.write(source)
    run("explain", source, "-o", tmp_path / "logs.zip", status=2)
    assert zipfile.is_zipfile(tmp_path / "logs.zip")


def test_no_command_takes_the_first_of_a_glob_for_its_output(tmp_path):
    files = sorted(hosts(tmp_path, "a", "b").iterdir())
    before = contents(tmp_path)
    for command in *WRITERS, ["diff", files[1]]:
        assert "recorded capture" in run(*command, "-o", *files, status=2).stderr
    assert contents(tmp_path) == before


def test_an_export_into_another_runs_folder_keeps_that_run(source, tmp_path):
    folder = hosts(tmp_path / "logs", "rank0")
    before = contents(folder)
    run("export", "xspace", source, "-o", folder, status=2)
    assert contents(folder) == before


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_our_own_output_is_replaced_even_after_it_was_copied(command, source, tmp_path):
    out = tmp_path / ("a.overview_page.pb" if "overview_page" in command else "out")
    run(*command, hosts(tmp_path / "other", "a"), "-o", out)
    earlier = out.read_bytes()
    copied(out)
    run(*command, source, "-o", out)
    assert out.read_bytes() != earlier


def test_a_recording_written_over_our_output_is_kept(source, tmp_path):
    out = tmp_path / "a.xplane.pb"
    run("export", "xspace", source, "-o", out)
    out.write_bytes(XSPACE)
    run("export", "xspace", source, "-o", out, status=2)


def test_mindspores_results_are_kept_and_ours_replaced(tmp_path):
    first = jobs.write(tmp_path / "first", jobs.ascend_files())
    second = jobs.write(tmp_path / "second", jobs.ascend_files(scale=2))
    ours = jobs.Export(first, out=tmp_path / "ours")
    theirs = jobs.write(tmp_path / "theirs", ours.files)
    assert jobs.Export(second, out=theirs, status=2).files == ours.files
    assert jobs.Export(first, out=theirs).files == ours.files
    needs_stamps(tmp_path)
    assert jobs.Export(second, out=ours.folder).files == jobs.Export(second).files != ours.files


def needs_stamps(folder):
    try:
        os.setxattr(folder, "user.probe", b"1")
    except OSError:
        pytest.skip("this file system has no extended attributes")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/7"])
def test_a_descriptor_is_appended_to(name, source, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    command = shlex.join(map(str, [PROGRAM, "explain", source, "-o", name]))
    subprocess.run(f"({command}; echo later) >> log 7>&1", shell=True, cwd=tmp_path, check=True)
    assert log.read_text() == f"earlier\n{run('explain', source).stdout}later\n"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
def test_a_replaced_file_keeps_its_mode(mode, source, tmp_path):
    out = tmp_path / "out"
    out.write_text("earlier")
    out.chmod(mode)
    run("explain", source, "-o", out)
    assert stat.S_IMODE(out.stat().st_mode) == mode and out.read_text().startswith("Step time")


def test_a_link_is_followed_even_to_a_new_file(source, tmp_path):
    (tmp_path / "link").symlink_to("new")
    run("explain", source, "-o", tmp_path / "link")
    assert (tmp_path / "new").read_text() == run("explain", source).stdout


@pytest.mark.parametrize("folder_mode", ["rw", "ro"])
def test_a_mounted_file_is_written(folder_mode, source, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("mounting needs user namespaces")
    jobs.write(tmp_path, {"outside": "earlier " * 10_000, "inside/out": ""})
    script = (
        f"mount --bind inside inside && mount -o remount,bind,{folder_mode} inside && "
        'mount --bind outside inside/out && "$@" -o inside/out'
    )
    command = ["unshare", "-rm", "sh", "-c", script, "sh", PROGRAM, "explain", source]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "outside").read_text() == run("explain", source).stdout
    assert contents(tmp_path / "inside") == {"out": b""}


@pytest.mark.parametrize("was_copied", [False, True])
def test_convert_all_removes_its_earlier_results_and_nothing_else(was_copied, tmp_path):
    out, new = tmp_path / "out", hosts(tmp_path / "new", "c")
    run("convert", "all", hosts(tmp_path / "old", "a", "b.lan", gpu=True), "-o", out)
    assert {"kernel_stats.json", "b.lan.memory_profile.json"} <= contents(out).keys()
    for path in list(out.iterdir()) if was_copied else []:
        copied(path)
    (out / "a.memory_profile.json").rename(out / "before.memory_profile.json")
    jobs.write(out, {"notes.txt": "mine", "a.trace_viewer.json.bak": "", "hlo_stats.json": TRACE})
    kept = {"before.memory_profile.json", "notes.txt", "a.trace_viewer.json.bak", "hlo_stats.json"}
    run("convert", "all", new, "-o", out)
    assert contents(out).keys() == kept | {f"{t}.json" for t in run("tools", new).stdout.split()}


def test_convert_all_keeps_another_format_of_the_same_captures_only(tmp_path):
    needs_stamps(tmp_path)
    out, old, new = tmp_path / "out", hosts(tmp_path / "old", "a"), hosts(tmp_path / "new", "a")
    run("convert", "all", old, "-o", out)
    run("convert", "all", old, "-o", out, "--format=csv")
    assert {"overview_page.json", "overview_page.csv"} <= contents(out).keys()
    run("convert", "all", new, "-o", out, "--format=csv")
    assert {path.suffix for path in out.iterdir()} == {".csv"}
