"""Other builds use the macros, the program and the library, as a WORKSPACE's or a module's."""

import os
import shutil
import subprocess

import pytest

from tests.bazel.registry import write_registry
from tests.docs.test_examples import EXAMPLES
from tests.support.program import ROOT

BAZEL = ROOT / "scripts/bazel"


def bazel_test(folder, *options, startup=()):
    """Returns the exit status and the output of `bazel test //...`."""
    command = [BAZEL, "--batch", *startup, "test", "--symlink_prefix=/", "--test_output=errors"]
    bazel = subprocess.run(
        [*command, *options, "//..."], cwd=folder, capture_output=True, text=True
    )
    return bazel.returncode, bazel.stdout + bazel.stderr


def test_workspace():
    status, output = bazel_test(ROOT / "tests/bazel/example")
    assert status == 0, output
    assert "3 tests pass" in output


@pytest.mark.skipif(not shutil.which("gcc"), reason="the consumer needs a compiler of its own")
def test_module_leaves_the_consumers_compiler_alone(tmp_path):
    registry = write_registry(tmp_path / "registry")
    status, output = bazel_test(
        ROOT / "tests/bazel/module",
        f"--registry={registry}",
        "--lockfile_mode=off",
        "--noenable_workspace",
    )
    assert status == 0, output
    assert "3 tests pass" in output


def test_a_failing_python_test_does_not_pass_through_the_stand_in_rules(tmp_path):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    example = ROOT / "tests/bazel/example"
    shutil.copy(example / ".bazelrc", workspace)
    (workspace / "WORKSPACE").write_text(
        (example / "WORKSPACE").read_text().replace("../../..", str(ROOT))
    )
    (workspace / "BUILD.bazel").write_text(
        'load("@rules_python//python:defs.bzl", "py_test")\n'
        'py_test(name = "failing_test", srcs = ["failing_test.py"])\n'
        'sh_test(name = "passing_test", srcs = ["passing_test.sh"])\n'
    )
    (workspace / "failing_test.py").write_text("raise SystemExit(1)\n")
    (workspace / "passing_test.sh").write_text("#!/bin/sh\n")
    (workspace / "passing_test.sh").chmod(0o755)
    status, output = bazel_test(workspace, startup=[f"--output_base={tmp_path}/base"])
    assert status != 0, output
    assert "failing_test" in output


def test_the_readmes_first_command():
    """Its path is relative, and `bazel run` starts the program elsewhere."""
    example = EXAMPLES[0]
    environment = os.environ | {"COLUMNS": "100"}
    shown = subprocess.check_output(example.code, shell=True, cwd=ROOT, env=environment, text=True)
    assert shown == example.output
