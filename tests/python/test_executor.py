"""Hosts summarized by an executor's workers give the local answer."""

import contextlib
import os
import shutil
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import distributed
import psutil
import pytest
import xplainer

from tests.support.captures import OWN, capture, xspace_files
from tests.support.program import PROGRAM, ROOT, run
from tests.support.raw import messages

TWO_HOSTS = OWN / "tf211-two-hosts"
TOOLS = [
    "framework_op_stats",
    "input_pipeline_analyzer",
    "kernel_stats",
    "overview_page",
    "pod_viewer",
]


def answers(profile):
    return {tool: profile.json(tool) for tool in TOOLS} | {"explain": profile.explain()}


@pytest.fixture
def twenty_hosts(tmp_path):
    """More than one merge takes."""
    for number, file in enumerate(xspace_files(TWO_HOSTS) * 10):
        shutil.copy(file, tmp_path / f"host-{number:02}.xplane.pb")
    return tmp_path


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.mark.parametrize(
    "name",
    [
        "jax-cpu-input-bound",
        "jax-cpu-three-hosts",
        "jax-tpu-v6e-4chip-inference",
        "kineto-2rank-nccl-sampled",
        "tf2-gpu-v100-multi-worker",
    ],
)
def test_equals_the_local_answer(name, threads):
    remote, local = xplainer.open(capture(name), executor=threads), xplainer.open(capture(name))
    assert answers(remote) == answers(local)
    assert set(remote.tools) & set(TOOLS) == set(local.tools) & set(TOOLS)
    assert "trace_viewer" not in remote.tools


def test_process_pool(twenty_hosts):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        profile = xplainer.open(xspace_files(twenty_hosts), executor=pool)
    assert answers(profile) == answers(xplainer.open(twenty_hosts))


def test_diff(threads):
    runs = OWN / "jax-cpu-mlp", OWN / "jax-cpu-input-bound"
    assert xplainer.diff(*runs, executor=threads) == xplainer.diff(*runs)
    assert xplainer.diff(*runs)["regressed"]


def test_hosts_are_chosen_by_name(threads):
    profile = xplainer.open(TWO_HOSTS, hosts=["cpu-1"], executor=threads)
    assert answers(profile) == answers(xplainer.open(TWO_HOSTS, hosts=["cpu-1"]))
    with pytest.raises(xplainer.Error, match="no host named cpu-2"):
        xplainer.open(TWO_HOSTS, hosts=["cpu-2"], executor=threads)


def test_an_unreadable_host_is_named_and_left_out(tmp_path, threads):
    empty = tmp_path / "cpu-2.xplane.pb"
    empty.touch()
    profile = xplainer.open([TWO_HOSTS, empty], executor=threads)
    assert profile.rows("framework_op_stats") == xplainer.open(TWO_HOSTS).rows("framework_op_stats")
    texts = [row["message"] for row in profile.tables("overview_page")[-1].rows]
    assert any(text.startswith(f"host cpu-2 is left out: {empty.name}: ") for text in texts)

    assert "host cpu-2 is left out" in str(profile.explain())
    assert answers(profile) == answers(xplainer.open([TWO_HOSTS, empty]))
    with pytest.raises(xplainer.Error, match="no host could be read"):
        xplainer.open(empty, executor=threads)


@pytest.fixture
def fails_once(tmp_path, monkeypatch):
    """Has the program run a shell command in place of its first reading of the host cpu-1."""

    def plant(failure):
        script = tmp_path / "program"
        script.write_text(
            f'#!/bin/sh\ncase "$*" in *cpu-1*) mkdir {tmp_path}/failed 2>&- && {{ {failure}; }};; '
            f'esac\nexec {PROGRAM} "$@"\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("XPLAINER_PROGRAM", str(script))

    return plant


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("kill -9 $$", "signal 9"),
        ("echo 'xplainer: out of memory' >&2; exit 1", "out of memory"),
        (f'exec {PROGRAM} "$@" >/dev/full', "No space left"),
        ("exit 127", "status 127"),
    ],
    ids=["killed", "no memory", "no disk space", "no library"],
)
def test_a_workers_failure_is_no_unreadable_host(fails_once, threads, failure, cause):
    fails_once(failure)
    with pytest.raises(xplainer.Error, match=cause):
        xplainer.open(TWO_HOSTS, executor=threads)


def test_an_executor_can_try_a_killed_task_again(fails_once, tmp_path):
    def twice(function, *arguments):
        with contextlib.suppress(xplainer.Error):
            return function(*arguments)
        return function(*arguments)

    class Retrying(ThreadPoolExecutor):
        def submit(self, *task):
            return super().submit(twice, *task)

    fails_once("kill -9 $$")
    with Retrying(2) as pool:
        assert answers(xplainer.open(TWO_HOSTS, executor=pool)) == answers(xplainer.open(TWO_HOSTS))
    assert (tmp_path / "failed").exists()


def test_a_file_that_a_worker_does_not_see_is_an_error(tmp_path, threads):
    with pytest.raises(xplainer.Error, match="unmounted"):
        xplainer.open([TWO_HOSTS, tmp_path / "unmounted/cpu-2.xplane.pb"], executor=threads)


def test_a_tool_that_needs_events_says_so(threads):
    with pytest.raises(xplainer.Error, match="without the events"):
        xplainer.open(TWO_HOSTS, executor=threads).json("trace_viewer")


def test_a_damaged_summary_is_refused(tmp_path):
    path = tmp_path / "cut.summary.pb"
    shapeless = messages("summary")["xplainer.Summary"](hosts=[{}], kernels=[{}, {}])
    for content in (
        b"",
        shapeless.SerializeToString(),
        run("summarize", TWO_HOSTS, text=False).stdout[:100],
    ):
        path.write_bytes(content)
        assert f"{path}: damaged" in run("convert", "overview_page", path, status=1).stderr


def test_dask_cluster_survives_a_killed_worker(twenty_hosts, tmp_path_factory, monkeypatch):
    """Reading the last host blocks, as it is a pipe, until its worker has been killed."""
    expected = answers(xplainer.open(twenty_hosts))
    files = xspace_files(twenty_hosts)
    last, content = files[-1], files[-1].read_bytes()
    last.unlink()
    os.mkfifo(last)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "plugin"))
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    settings |= {"host": "127.0.0.1", "local_directory": tmp_path_factory.mktemp("dask")}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    killed = []

    def kill_the_reader():
        with open(last, "wb"):
            last.unlink()
            last.write_bytes(content)
            while not killed:
                killed.extend(pid for pid in workers if reads(pid, last))
            os.kill(killed[0], signal.SIGKILL)

    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        workers = list(client.run(os.getpid).values())
        threading.Thread(target=kill_the_reader, daemon=True).start()
        profile = xplainer.open(files, executor=client)
    assert len(killed) == 1
    assert answers(profile) == expected


def reads(worker_pid, path):
    """Whether a child of the worker has `path` among its arguments."""
    try:
        return any(str(path) in child.cmdline() for child in psutil.Process(worker_pid).children())
    except psutil.NoSuchProcess:
        return False
