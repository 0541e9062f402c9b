"""Another workspace uses the macro, the program and the library as an external repository."""

import subprocess

from tests.support.program import ROOT


def test_example_workspace():
    command = [ROOT / "scripts/bazel", "--batch", "test", "--symlink_prefix=/", "//..."]
    bazel = subprocess.run(
        [*command, "--test_output=errors"],
        cwd=ROOT / "tests/bazel/example",
        capture_output=True,
        text=True,
    )
    assert bazel.returncode == 0, bazel.stdout + bazel.stderr
    assert "3 tests pass" in bazel.stdout
