"""Runs the examples of the README and the manual, and follows their links.

Each `sh`, `python` and `sql` block runs alone in a fresh folder, which the fixture `folder` lays
out. A `text` block right after one is its standard output, where `...` stands for any text. A
comment on the line before a block changes what happens:

    <!-- exit status: 3 -->
    <!-- needs: torch -->                 Skipped unless that module is installed.
    <!-- not run: REASON -->              Skipped.
    <!-- not run: REASON; see FILE::TEST -->      That test does the same, and must exist.
"""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass

import duckdb
import pytest
import xplainer

from tests.mindspore import jobs
from tests.mindspore.test_graphs import FORK, model
from tests.pytorch.traces import training_step, write_trace
from tests.support.captures import OWN
from tests.support.program import ROOT, run
from tests.support.server import add_run, serve
from tests.trends.nights import write_nights

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>[^:\n]+): (?P<value>[^\n]+) -->\n)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
# Even if its comment is forgotten, an example must reach no other machine and install nothing.
REACHES_OUTSIDE = re.compile(r"\b(?!file|zip|tar)\w+://|\w+:\d{4,5}\b|\bpip |\bscripts/")


@dataclass
class Example:
    page: str
    line: int
    language: str
    code: str
    output: str | None
    marks: dict[str, str]

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def covering_test(self):
        return self.marks.get("not run", "").partition("; see ")[2]


def examples_of(page):
    text = page.read_text()
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code"))
        marks = {block["mark"]: block["value"]} if block["mark"] else {}
        yield Example(page.name, line, block["language"], block["code"], block["output"], marks)


EXAMPLES = [example for page in PAGES for example in examples_of(page)]
COVERED = [each for each in EXAMPLES if each.covering_test]
SCRIPTS = [each for each in EXAMPLES if each.language in ("sh", "python") and each not in COVERED]
RECORDINGS = [each for each in SCRIPTS if (each.page, each.language) == ("recording.md", "python")]
SERVERS = [each for each in SCRIPTS if each.code.startswith("xplainer serve ")]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Where `xplainer` is the package's command, as after installing it."""
    command = tmp_path_factory.mktemp("bin") / "xplainer"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m xplainer "$@"\n')
    command.chmod(0o755)
    return os.environ | {
        "PATH": f"{command.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "plugin"),
        "XDG_CACHE_HOME": str(command.parent / "cache"),
        "JAX_PLATFORMS": "cpu",
        "PJRT_DEVICE": "CPU",
    }


def write_gpu_trace(path):
    events = [event for n in range(3) for event in training_step(1000 * n, n, "today")]
    return write_trace(path, events)


@pytest.fixture
def folder(tmp_path):
    """Every file and folder that the examples name."""
    shutil.copytree(OWN, tmp_path / "tests/captures")
    add_run(tmp_path / "logs", "run", "jax-cpu-input-bound")
    add_run(tmp_path / "before", "run", "jax-cpu-mlp")
    add_run(tmp_path / "after", "run", "jax-cpu-input-bound")
    shutil.make_archive(str(tmp_path / "logs"), "zip", tmp_path, "logs")
    write_gpu_trace(tmp_path / "gpu-logs/rank0.pt.trace.json")
    write_nights(tmp_path / "nightly", [10 * 1.03**night for night in range(10)])
    jobs.write(tmp_path / "job", jobs.ascend_files())
    (tmp_path / "ms_output_net.pb").write_bytes(model(FORK))
    for n in range(2):
        shutil.copy(OWN / f"tf211-two-hosts/cpu-{n}.xplane.pb", tmp_path / f"worker-{n}.xplane.pb")
    whole = (OWN / "tf211-slow-map/cpu-0.xplane.pb").read_bytes()
    (tmp_path / "crashed.xplane.pb").write_bytes(whole[: len(whole) // 2])
    return tmp_path


def skip_unless_runnable(example):
    if reason := example.marks.get("not run"):
        pytest.skip(f"{example}: {reason}")
    if (module := example.marks.get("needs")) and not importlib.util.find_spec(module):
        pytest.skip(f"{example}: {module} is not installed")
    if outside := REACHES_OUTSIDE.search(example.code):
        pytest.skip(f"{example}: {outside[0]!r} would reach outside the example's folder")


def check(example, folder, environment):
    """A shell example stops at its first failure, whose status is then the example's."""
    skip_unless_runnable(example)
    interpreter = {"sh": ["bash", "-euo", "pipefail"], "python": [sys.executable]}
    script = folder / f"example.{'py' if example.language == 'python' else 'sh'}"
    script.write_text(example.code)
    process = subprocess.run(
        [*interpreter[example.language], script],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == int(example.marks.get("exit status", 0)), process.stderr
    if example.output is not None:
        pattern = ".*".join(map(re.escape, example.output.split("...")))
        assert re.fullmatch(pattern, process.stdout, re.DOTALL), process.stdout


@pytest.mark.parametrize(
    "example", [each for each in SCRIPTS if each not in RECORDINGS + SERVERS], ids=str
)
def test_example(example, folder, environment):
    check(example, folder, environment)


@pytest.mark.parametrize("example", RECORDINGS, ids=str)
def test_recording_has_ten_marked_steps(example, tmp_path, environment):
    check(example, tmp_path, environment)
    steps = xplainer.open(tmp_path / "logs").explain()["steps"]
    assert (steps["count"], steps["inferred"]) == (10, False)


@pytest.mark.parametrize("example", SERVERS, ids=str)
def test_server(example, folder, monkeypatch):
    skip_unless_runnable(example)
    monkeypatch.chdir(folder)
    for line in example.code.splitlines():
        with serve(*shlex.split(line, comments=True)[2:]) as server:
            assert "run" in server.json("runs")


def test_queries_give_the_planted_answers(tmp_path):
    database = duckdb.connect()
    trace = write_gpu_trace(tmp_path / "rank0.pt.trace.json")
    database.register("events", xplainer.open(trace).events())
    queries = [each.code for each in EXAMPLES if each.language == "sql"]
    by_op, by_step, gaps = (database.sql(query).fetchall() for query in queries)
    assert by_op[0] == ("head", "aten::mm", 3, pytest.approx(0.9))
    assert by_step == [("rank0", f"ProfilerStep#{n}", pytest.approx(0.57), 5) for n in range(3)]
    assert gaps[0][-2:] == ("Memcpy HtoD (Pinned -> Device)", 330)


@pytest.mark.parametrize("example", COVERED, ids=str)
def test_the_test_that_covers_an_example_exists(example):
    file, name = example.covering_test.split("::")
    assert f"\ndef {name}(" in (ROOT / file).read_text()


def test_no_mark_is_misspelt():
    marks = {mark for example in EXAMPLES for mark in example.marks}
    assert marks <= {"exit status", "needs", "not run"}


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def links_of(page):
    return re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose_of(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link for link in links_of(page) if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert set(manual) <= {ROOT / link for link in links_of(readme)}


def listed_in_help(heading, *command):
    listing = run(*command, "--help").stdout.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\S+)", listing, re.MULTILINE)


def kinds_of_finding():
    rules = "".join(path.read_text() for path in ROOT.glob("convert/explain/rules/*.cc"))
    return re.findall(r'\.kind = "(\w+)"', rules)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands.md", lambda: listed_in_help("SUBCOMMANDS")),
        ("tools.md", lambda: listed_in_help("Tools", "convert")),
        ("query.md", lambda: listed_in_help("Formats", "export")),
        ("explain.md", kinds_of_finding),
    ],
    ids=["commands", "tools", "exports", "findings"],
)
def test_a_page_names_all_that_the_program_has(page, names):
    named = set(re.findall(r"`([\w@]+)", prose_of(ROOT / "docs" / page)))
    offered = set(names())
    assert offered
    assert offered - named == set()
