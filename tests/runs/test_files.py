"""Copies, our own outputs, unreadable files and foreign forms."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import subprocess
import tarfile
import zipfile

import pyarrow
import pytest

from tests.mindspore import jobs
from tests.runs.recordings import HOUR, age, explained, taken, time_ns, trace, write, xspace
from tests.support.captures import OWN
from tests.support.program import PROGRAM, convert, run

OPS = "framework_op_stats"


@pytest.fixture
def ranks(tmp_path):
    return [trace(tmp_path / f"rank{rank}.json", rank=rank) for rank in (0, 1)]


@pytest.mark.parametrize(
    "name", ["rank1.json.gz", "rank1 (1).json", "rank1 copy 2.json", "rank1.json.bak", "slow.json"]
)
def test_a_copy_counts_once(tmp_path, ranks, name):
    copy = write(tmp_path / name, ranks[1].read_bytes())
    assert taken(tmp_path) == taken(*ranks, copy) == ranks
    assert f"{copy.name} is left out" in run("tools", tmp_path).stderr


@pytest.mark.parametrize("name", ["cpu-0.xplane.pb.gz", "cpu-0.xplane (1).pb"])
def test_a_copy_of_an_xspace_counts_once(tmp_path, name):
    original = shutil.copy(OWN / "tf211-slow-map/cpu-0.xplane.pb", tmp_path)
    copy = write(tmp_path / name, (tmp_path / "cpu-0.xplane.pb").read_bytes())
    assert convert(OPS, tmp_path) == convert(OPS, original, copy) == convert(OPS, original)


def test_a_copy_in_zstd_counts_once(tmp_path, ranks):
    packed = pyarrow.compress(ranks[1].read_bytes(), "zstd", asbytes=True)
    copy = write(tmp_path / "rank1.json.zst", packed)
    assert taken(tmp_path) == ranks
    ranks[1].unlink()
    assert taken(tmp_path) == [ranks[0], copy]


def test_a_later_download_under_the_same_name_is_another_run(tmp_path):
    trace(tmp_path / "trace.json")
    new = trace(tmp_path / "trace (1).json", HOUR)
    assert taken(tmp_path) == [new]


@pytest.mark.parametrize(
    "names", [("rank0.json", "rank1.json"), ("host-a.json", "host-b.json")], ids=str
)
def test_equal_bytes_named_for_different_hosts(tmp_path, names):
    files = [trace(tmp_path / name, rank=0) for name in names]
    assert taken(tmp_path) == files


@pytest.mark.parametrize("output", ["", "merged.xplane.pb", "out/"])
def test_a_riegeli_file_and_its_export(tmp_path, output):
    original = shutil.copy(OWN / "jax-cpu-riegeli/cpu-0.xplane.riegeli", tmp_path)
    run("export", "xspace", original, "-o", f"{tmp_path}/{output}")
    assert convert(OPS, tmp_path) == convert(OPS, original)
    (export,) = tmp_path.rglob("*.pb")
    os.remove(original)
    assert taken(tmp_path) == [export]


def test_summaries_and_their_merge(tmp_path):
    hosts = OWN / "tf211-two-hosts"
    for number in 0, 1:
        run("summarize", hosts, f"--host=cpu-{number}", "-o", tmp_path / f"{number}.summary.pb")
    assert convert(OPS, tmp_path) == convert(OPS, hosts)
    run("summarize", tmp_path, "-o", tmp_path / "all.summary.pb")
    assert convert(OPS, tmp_path) == convert(OPS, *tmp_path.iterdir()) == convert(OPS, hosts)


def test_outputs_that_are_named_with_their_recordings(tmp_path, ranks):
    expected = convert(OPS, *ranks)
    run("export", "xspace", *ranks, "-o", tmp_path)
    run("summarize", *ranks, "-o", tmp_path / "all.summary.pb")
    assert convert(OPS, *sorted(tmp_path.iterdir())) == expected
    run("explain", ranks[0], tmp_path / "all.summary.pb", status=2)


def test_all_that_tensorflow_wrote_is_one_host(tmp_path):
    recorded = xspace(tmp_path / "box.xplane.pb")
    converted = b'{"metadata":{"highres-ticks":true},"traceEvents":[{"ph":"M","pid":1}]}'
    beside = [
        write(tmp_path / "box.trace.json.gz", converted),
        write(tmp_path / "box.kernel_stats.pb"),
    ]
    write(tmp_path / "perfetto_trace.json.gz", converted)
    assert taken(tmp_path) == taken(recorded, *beside) == [recorded]


@pytest.mark.parametrize("place", ["", "run", "results"])
@pytest.mark.parametrize("recorded_in", ["", "run"])
def test_our_own_outputs_shadow_nothing(tmp_path, place, recorded_in):
    logs = tmp_path / "logs"
    recording = age(trace(logs / recorded_in / "w.json"), 100)
    other = trace(tmp_path / "other.json", HOUR)
    run("summarize", other, "-o", logs / place / "all.summary.pb")
    run("export", "xspace", other, "-o", logs / place / "w.xplane.pb")
    run("convert", "trace_viewer", other, "-o", logs / place / "trace_viewer.json")
    run(
        "convert",
        "overview_page^",
        other,
        "--format=proto",
        "-o",
        logs / place / "w.overview_page.pb",
    )
    assert taken(logs) == [recording]


@pytest.mark.parametrize("content", [b"", b"\0" * 100, b'{"schemaVersion": 1, "dev', b"{}", None])
@pytest.mark.parametrize("name", ["rank{}.json", "kineto_{}.json", "rank{}/trace.json"])
def test_an_unreadable_rank_is_a_loss(tmp_path, name, content):
    trace(tmp_path / name.format(0), rank=0)
    lost = write(tmp_path / name.format(1), content or b"")
    if content is None:
        lost.unlink()
        lost.symlink_to("absent")
    first = explained(tmp_path)["findings"][0]
    assert first["kind"] == "capture_problem" and lost.name in first["summary"]
    assert str(lost) in run("explain", tmp_path, "--strict", status=1).stderr


def test_other_empty_files_are_no_losses(tmp_path, ranks):
    for name in "metrics.json", "stdout.log", "rank0_args.json":
        write(tmp_path / name)
    write(tmp_path / "trace_config.json", b'{"steps": 5}')
    assert taken(tmp_path) == ranks


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026_01_01_10_00_00/trace.json", "2026_01_02_10_00_00/trace.json"),
        ("monday/w.json", "tuesday/w.json"),
        ("iteration_10/rank0_trace.json.gz", "iteration_20/rank0_trace.json.gz"),
        ("trace_5.json.gz", "trace_10.json.gz"),
        (f"box_1.{time_ns(0)}.pt.trace.json", f"box_2.{time_ns(HOUR)}.pt.trace.json"),
    ],
)
@pytest.mark.parametrize("header", [{}, {"rank": 0, "of": 1}, {"rank": 0, "of": 8}], ids=str)
def test_an_older_session_never_stands_in(tmp_path, old, new, header):
    age(trace(tmp_path / old, **header), HOUR)
    write(tmp_path / new)
    assert f"{tmp_path / new}: the file is empty" in run("explain", tmp_path, status=1).stderr


@pytest.mark.parametrize("forbidden", ["rank1/trace.json", "rank1"])
def test_a_forbidden_rank_is_a_loss(tmp_path, forbidden):
    for rank in 0, 1:
        trace(tmp_path / f"rank{rank}/trace.json", rank=rank)
    (tmp_path / forbidden).chmod(0)
    # Root may read anything, unless it gives up that right.
    as_user = (
        ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    )
    command = [*as_user, PROGRAM, "explain", tmp_path, "--strict"]
    process = subprocess.run(command, capture_output=True, text=True)
    (tmp_path / forbidden).chmod(0o700)
    assert process.returncode == 1 and f"{forbidden}: Permission denied" in process.stderr


def test_the_trace_of_an_empty_xspace_stands_in_with_a_loss(tmp_path):
    write(tmp_path / "box.xplane.pb")
    trace(tmp_path / "box.trace.json.gz")
    answer = explained(tmp_path)
    assert [host["name"] for host in answer["hosts"]] == ["box"]
    assert "box.xplane.pb: the file is empty" in str(answer["findings"][0])
    run("explain", tmp_path, "--strict", status=1)


@pytest.mark.parametrize(
    "leftover", ["{}:Zone.Identifier", "{}.bak", "{} (1)", "{stem} (1){suffix}"]
)
def test_leftovers_in_a_mindspore_job(tmp_path, leftover):
    files = jobs.ascend_files()
    clean = jobs.Export(jobs.write(tmp_path / "clean", files))
    for name, content in list(files.items()):
        stem, suffix = os.path.splitext(name)
        is_note = "Zone" in leftover
        files[leftover.format(name, stem=stem, suffix=suffix)] = (
            "[ZoneTransfer]\r\n" if is_note else content
        )
    assert jobs.Export(jobs.write(tmp_path / "job", files)).files == clean.files


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("trace.json", content)
    return packed.getvalue()


def tarred(content):
    packed, member = io.BytesIO(), tarfile.TarInfo("trace.json")
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("form", "suffix", "pack"),
    [
        ("zip", ".zip", zipped),
        ("tar", ".tgz", tarred),
        ("xz", ".xz", lzma.compress),
        ("bzip2", ".bz2", bz2.compress),
        ("gzip twice", "", lambda content: gzip.compress(gzip.compress(content))),
        ("UTF-16", "", lambda content: content.decode().encode("utf-16")),
        ("UTF-16", "", lambda content: content.decode().encode("utf-16-be")),
    ],
)
def test_a_form_that_is_not_read_is_named(tmp_path, ranks, form, suffix, pack):
    packed = pack(ranks[1].read_bytes())
    ranks[1].unlink()
    write(tmp_path / f"rank1.json{suffix}", packed)
    assert form in run("explain", tmp_path, "--strict", status=1).stderr.rpartition(": ")[2]
    alone = write(tmp_path / "alone/logs", packed)
    assert form in run("explain", alone, status=1).stderr.rpartition(": ")[2]
    assert form in run("explain", alone.parent, status=1).stderr.rpartition("skipped")[2]


def test_standard_input(tmp_path, ranks):
    piped = run("convert", OPS, ranks[0], "-", input=ranks[1].read_text())
    assert piped.stdout == run("convert", OPS, tmp_path).stdout
    assert "10.0 ms to 10.0 ms" in run("diff", ranks[1], "-", input=ranks[1].read_text()).stdout


@pytest.mark.parametrize("name", ["rank1 (1).json", "rank1.json.bak"])
def test_a_copy_that_stands_in_for_an_empty_file_is_a_loss(tmp_path, ranks, name):
    write(tmp_path / name, ranks[1].read_bytes())
    write(ranks[1])
    assert "stands in for" in run("explain", tmp_path).stderr
