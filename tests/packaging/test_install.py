"""The three ways to install with pip, each into a clean environment."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.captures import OWN
from tests.support.program import ROOT, run

CAPTURE = OWN / "tf219-eager"


def check(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


class Installation:
    """An environment that holds nothing but xplainer, used from a folder of its own."""

    def __init__(self, folder, source):
        self.folder = folder
        self.bin = folder / "environment/bin"
        check(sys.executable, "-m", "venv", "--without-pip", self.bin.parent)
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        check(*pip, "install", "--no-cache-dir", source)
        (self.program,) = folder.glob("environment/lib/*/site-packages/xplainer/bin/xplainer")

    def run(self, program, *arguments):
        bare = {"HOME": str(self.folder), "PATH": str(self.bin)}
        return check(self.bin / program, *arguments, cwd=self.folder, env=bare)

    def does_the_main_job(self):
        expected = run("convert", "overview_page", CAPTURE).stdout
        assert self.run("xplainer", "convert", "overview_page", CAPTURE) == expected
        call = f"xplainer.xspace_to_tool_data({str(CAPTURE)!r}, 'overview_page', {{}})[0].decode()"
        assert self.run("python", "-c", f"import xplainer; print({call}, end='')") == expected


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installed"), wheel)


def test_wheel_does_the_main_job(installed):
    installed.does_the_main_job()


def test_wheel_fits_any_python_and_has_the_programs_version(wheel):
    version = run("--version").stdout.split()[1]
    assert wheel.name == f"xplainer-{version}-py3-none-manylinux_2_28_x86_64.whl"


def test_auditwheel_confirms_the_tag(wheel):
    said = check(sys.executable, "-m", "auditwheel", "show", wheel)
    (glibc_minor,) = re.findall(r'platform\s+tag:\s+"manylinux_2_(\d+)_x86_64"', said)
    assert int(glibc_minor) <= 28


def test_program_runs_on_the_oldest_glibc_that_the_tag_allows(installed):
    sdk = check(ROOT / "scripts/env", "sdk").strip()
    glibc = f"{sdk}/x86_64-conda-linux-gnu/sysroot/lib64"
    loader = [f"{glibc}/ld-2.28.so", "--inhibit-cache", "--library-path", glibc]
    arguments = ["explain", OWN / "torch-cpu-slow-loader"]
    assert check(*loader, installed.program, *arguments) == run(*arguments).stdout


def test_program_loads_only_its_own_libraries_and_the_systems_libc(installed):
    program = installed.program
    loaded = dict(re.findall(r"(\S+) => (\S+)", check("ldd", program)))
    outside = {name for name, path in loaded.items() if not path.startswith(f"{program.parent}/")}
    assert "libprotobuf.so.32" in loaded
    assert all(re.match(r"lib(c|m|dl|rt|pthread|resolv)\.so", name) for name in outside), outside


def test_program_looks_for_no_library_in_the_builders_cache(installed):
    sdk = check(ROOT / "scripts/env", "sdk").strip()
    entries = check(f"{sdk}/bin/llvm-readelf", "--dynamic", installed.program)
    assert re.findall(r"Library r(?:un)?path: \[(.*)\]", entries) == ["$ORIGIN/lib"]


def test_what_the_program_loads_later_is_in_the_wheel_too(installed):
    program = installed.program

    def initialised(*arguments):
        options = {"env": {"LD_DEBUG": "libs"}, "capture_output": True, "text": True, "check": True}
        said = subprocess.run([program, *arguments], **options).stderr
        return set(re.findall(r"calling init: (\S+)", said))

    later = initialised("explain", OWN / "torch-cpu-slow-loader") - initialised("--version")
    assert later == {
        f"{program.parent}/lib/{name}" for name in ["libisal.so.2", "libsimdjson.so.33"]
    }


def test_wheel_carries_licence_notices(wheel):
    with zipfile.ZipFile(wheel) as archive:
        index = archive.read("xplainer/bin/licenses/INDEX").decode()
        sizes = {os.path.dirname(file.filename): file.file_size for file in archive.infolist()}
    packages = {line.split()[0] for line in index.splitlines()}
    assert {"libabseil-static", "libprotobuf", "libstdcxx", "preact", "rapidjson"} <= packages
    # SQLite is in the public domain.
    assert all(sizes[f"xplainer/bin/licenses/{name}"] > 500 for name in packages - {"libsqlite"})


def test_command_ends_quietly_when_its_reader_does(installed):
    command = [installed.bin / "xplainer", "convert", "trace_viewer", CAPTURE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_install_from_the_checkout(tmp_path):
    Installation(tmp_path, ROOT).does_the_main_job()


def test_install_from_git(tmp_path):
    """From a repository of the files as they are now, so that Bazel's disk cache has the build."""
    clone = tmp_path / "clone"
    listed = check("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).exists():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init"], ["add", "-A"], ["commit", "-m", "Copy the checkout"]:
        check(*git, *command, cwd=clone)
    Installation(tmp_path, f"git+file://{clone}").does_the_main_job()
