"""What is passed on keeps a loss, and does not say where the captures lay."""

import base64
import csv
import gzip
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import xplainer
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from tests.mindspore import jobs
from tests.pytorch.traces import training_step, write_trace
from tests.support.program import run
from tests.support.raw import read_xspace

EVENTS = [event for n in range(3) for event in training_step(1000 * n, n, "today")]
PRIVATE = "alice secret"
STEPS = jobs.STEPS.format(0)


@pytest.fixture
def folder(tmp_path):
    """A session in which rank0 is empty and rank1 is cut off."""
    folder = tmp_path / PRIVATE / "logs"
    for rank in 1, 2:
        write_trace(folder / f"rank{rank}.pt.trace.json", EVENTS)
    cut = folder / "rank1.pt.trace.json"
    cut.write_bytes(cut.read_bytes()[:-100])
    (folder / "rank0.pt.trace.json").touch()
    return folder


@pytest.fixture
def cut_job(tmp_path):
    files = jobs.ascend_files()
    del files[jobs.PIPELINE.format(0)]
    return jobs.write(tmp_path / PRIVATE / "job", files | {STEPS: files[STEPS][:-7]})


def names_both(text):
    return "rank1.pt.trace.json: cut off" in text and "host rank0 is left out" in text


def problem(path):
    answer = json.loads(run("explain", path, "--format=json").stdout)
    assert answer["findings"][0]["where"] == "the capture's files"
    run("explain", path, "--strict", status=1)
    return "\n".join(answer["notes"])


def test_an_xspace_keeps_its_losses_however_often_it_is_exported(folder, tmp_path):
    run("export", "xspace", folder, "-o", tmp_path / "once")
    run("export", "xspace", tmp_path / "once", "-o", tmp_path / "twice")
    assert names_both("\n".join(read_xspace(tmp_path / "once/rank1.xplane.pb").warnings))
    assert names_both(problem(tmp_path / "once"))
    assert problem(tmp_path / "twice") == problem(tmp_path / "once")
    run("explain", tmp_path / "once/rank2.xplane.pb", "--strict")


def test_a_timelines_json_keeps_its_loss(folder, tmp_path):
    run("convert", "trace_viewer", folder / "rank1.pt.trace.json", "-o", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    assert "rank1.pt.trace.json: cut off" in problem(tmp_path / "out.json")


def test_perfetto_and_the_event_table_keep_them(folder):
    trace = Trace.FromString(run("export", "perfetto", folder, "-o", "-", text=False).stdout)
    labels = [text for p in trace.packet for text in p.track_descriptor.process.process_labels]
    assert names_both("\n".join(labels))
    first, *rest = csv.DictReader(io.StringIO(run("export", "events", folder, "-o", "-").stdout))
    assert names_both(first["loss"]) and {row["loss"] for row in rest} == {""}


def test_mindspores_results_keep_it_until_a_whole_job_replaces_them(cut_job, tmp_path):
    results = jobs.Export(cut_job, out=tmp_path / "results").folder
    assert f"{STEPS}: cut off" in problem(results)
    for path in results.iterdir():
        if path.name != "xplainer_losses_0.txt":
            path.unlink()
    jobs.Export(jobs.write(tmp_path / "whole", jobs.ascend_files()), out=results)
    run("explain", results, "--strict")


@pytest.mark.parametrize("lost_bytes", [7, 20, 60], ids=["in a record", "its end", "half a step"])
def test_a_cut_off_step_trace_is_a_loss(lost_bytes, tmp_path):
    files = jobs.ascend_files()
    job = jobs.write(tmp_path, files | {STEPS: files[STEPS][:-lost_bytes]})
    assert f"{STEPS}: cut off" in problem(job)


def test_so_are_a_missing_slice_and_a_cut_off_step_table(tmp_path):
    slices = {STEPS: jobs.step(1, 2, 3), STEPS[:-1] + "2": jobs.step(7, 8, 9)}
    assert "the slice after it is missing" in problem(jobs.write(tmp_path / "sliced", slices))
    name = "step_trace_raw_0_detail_time.csv"
    lines = jobs.Export(jobs.write(tmp_path / "job", jobs.ascend_files())).lines(name)
    assert "cut off" in problem(jobs.write(tmp_path / "cut", {name: "\n".join(lines[:-2])}))


def readable(content):
    """With the packed answers of a report."""
    packed = re.findall(rb'"data":"(H4sI[^"]+)"', content)
    return content + b"".join(gzip.decompress(base64.b64decode(text)) for text in packed)


@pytest.mark.parametrize("source", ["folder", "cut_job"])
def test_no_output_or_note_has_an_absolute_path(source, request, tmp_path):
    path, out = request.getfixturevalue(source), tmp_path / "out"
    commands = [
        ["convert", "all", path, "-o", out],
        ["explain", path, "-o", out / "explanation"],
        ["diff", path, path, "--format=markdown", "-o", out / "difference"],
        ["report", path, "--base", path, "-o", out / "report.html"],
        ["summarize", path, f"--loss=host z is left out: {path}/z: gone", "-o", out / "summary"],
        ["export", "xspace", path, "-o", f"{out}/"],
        ["export", "perfetto", path, "-o", out / "perfetto"],
        ["export", "events", path, "-o", out / "events"],
    ]
    if source == "cut_job":
        commands.append(["export", "mindspore", path, "-o", out])
    for command in commands:
        said = run(*command).stderr
        assert "cut off" in said and PRIVATE not in said, command
    contents = {file.name: readable(file.read_bytes()) for file in out.iterdir()}
    assert b"cut off" in contents["report.html"] and b"z: gone" in contents["summary"]
    assert [name for name, text in contents.items() if b"secret" in text] == []


def test_nor_has_pythons_log(folder, monkeypatch, caplog):
    monkeypatch.chdir(folder.parent)
    with ThreadPoolExecutor(1) as pool:
        for executor in None, pool:
            answer = json.dumps(xplainer.open(".", executor=executor).explain())
            assert names_both(answer) and PRIVATE not in answer
    assert names_both(caplog.text) and PRIVATE not in caplog.text


def test_nor_has_an_answer_from_a_summary_that_stored_one(folder, tmp_path):
    loss = f"/home/{PRIVATE}/a.xplane.pb: cut off".encode()
    whole = run("summarize", folder / "rank2.pt.trace.json", text=False).stdout
    losses_tag = 5 << 3 | 2
    (tmp_path / "old.summary.pb").write_bytes(whole + bytes([losses_tag, len(loss)]) + loss)
    assert problem(tmp_path / "old.summary.pb").startswith("a.xplane.pb: cut off")
