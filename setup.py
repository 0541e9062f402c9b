"""Builds the program and puts it into the wheel, with its libraries and their licences."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent

# The packages of bazel/env/sdk.txt that leave no code in the program.
BUILD_TOOLS = re.compile(r"clangxx|compiler-rt|lld|llvm-tools|nodejs|gtest|gmock|.*_linux-64")
# The program loads these when it first needs them, so `ldd` does not list them.
LATE_LIBRARIES = ["libisal.so.2", "libsimdjson.so.33", "libsqlite3.so.0"]
# Older systems lack a C++ library as new as ours, so the wheel carries it. Under its usual file and
# version names, auditwheel and the loader would take it for the system's. Each private version name
# has the length and the ELF hash of the usual one, so nothing else in a file has to change.
CXX_LIBRARY, PRIVATE_CXX_LIBRARY = "libstdc++.so.6", "libstdc++-xplainer.so.6"
PRIVATE_CXX_VERSIONS = {b"GLIBCXX_3.": b"GKYBCXX_3.", b"CXXABI_1.": b"DHXABI_1."}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def version() -> str:
    header = (ROOT / "xspace/base/version.h").read_text()
    return str(re.findall(r'kVersion = "(.+)"', header)[0])


def sdk_pins() -> dict[str, str]:
    """The version of each package that bazel/env/sdk.txt names."""
    pins = [line.split("=") for line in (ROOT / "bazel/env/sdk.txt").read_text().split()]
    return {pin[0]: pin[1] for pin in pins}


def build_program(scratch: Path) -> Path:
    """Builds on what the checkout has built, or else in `scratch` and without leaving a server."""
    bazel = ROOT / "scripts/bazel"
    if (ROOT / "bazel-bin").exists():
        subprocess.run([bazel, "build", "//:xplainer"], check=True, cwd=ROOT)
        return ROOT / "bazel-bin/xplainer"
    once = ["--batch", f"--output_base={scratch}/base", "build", f"--symlink_prefix={scratch}/"]
    subprocess.run([bazel, *once, "//:xplainer"], check=True, cwd=ROOT)
    return scratch / "bin/xplainer"


def sdk_libraries(program: Path, sdk: Path) -> dict[str, Path]:
    """The shared libraries that the program loads from the SDK, by the names that it asks for."""
    loaded = re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", program))
    loaded += [(name, sdk / "lib" / name) for name in LATE_LIBRARIES]
    libraries = {name: Path(path).resolve() for name, path in loaded}
    return {name: path for name, path in libraries.items() if path.is_relative_to(sdk)}


class Notice(NamedTuple):
    package: str
    version: str
    licence: str
    files: list[Path]


def conda_licence_files(package: dict[str, Any], sdk: Path) -> list[Path]:
    beside_package = Path(package["link"]["source"], "info/licenses").rglob("*")
    installed = [sdk / name for name in package["files"] if name.startswith("share/licenses/")]
    return [path for path in beside_package if path.is_file()] or installed


def conda_notices(libraries: list[Path], sdk: Path) -> Iterator[Notice]:
    """For the SDK's packages that are compiled in, and those that hold `libraries`."""
    records = [json.loads(path.read_text()) for path in sdk.glob("conda-meta/*.json")]
    packages = {record["name"]: record for record in records}
    carried = {str(path.relative_to(sdk)) for path in libraries}
    names = {name for name in sdk_pins() if not BUILD_TOOLS.fullmatch(name)}
    names |= {name for name, package in packages.items() if carried & set(package["files"])}
    for name in sorted(names):
        package = packages[name]
        files = conda_licence_files(package, sdk)
        if "GCC-exception" in package["license"]:
            # GCC's runtime packages hold only their exception to the GPL; binutils has its text.
            binutils = conda_licence_files(packages["binutils_impl_linux-64"], sdk)
            files += [path for path in binutils if path.name == "COPYING3"]
        yield Notice(name, package["version"], package["license"], files)


def npm_notices(program: Path) -> Iterator[Notice]:
    """For the libraries of the pages, which the program embeds."""
    execution_root = next(path for path in program.resolve().parents if path.name == "execroot")
    installed = execution_root.parent / "external/xplainer_sdk"
    locked = json.loads((ROOT / "plugin/web/package-lock.json").read_text())["packages"]
    for folder, package in locked.items():
        name = folder.rpartition("node_modules/")[2]
        if name and not package.get("dev") and "esbuild" not in name:
            files = [*(installed / folder).glob("[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*")]
            yield Notice(name, package["version"], package["license"], files)


def write_notices(notices: list[Notice], folder: Path) -> None:
    for notice in notices:
        # SQLite is in the public domain, which conda-forge calls "blessing", and has no such text.
        if not notice.files and notice.licence != "blessing":
            raise FileNotFoundError(f"found no licence text for {notice.package}")
        for path in notice.files:
            (folder / notice.package).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / notice.package / path.name)
    index = [f"{notice.package} {notice.version}: {notice.licence}\n" for notice in notices]
    (folder / "INDEX").write_text("".join(index))


def make_cxx_library_private(folder: Path) -> None:
    library = (folder / "lib" / CXX_LIBRARY).rename(folder / "lib" / PRIVATE_CXX_LIBRARY)
    output_of("patchelf", "--set-soname", PRIVATE_CXX_LIBRARY, library)
    for path in [folder / "xplainer", *(folder / "lib").iterdir()]:
        output_of("patchelf", "--replace-needed", CXX_LIBRARY, PRIVATE_CXX_LIBRARY, path)
        for usual, private in PRIVATE_CXX_VERSIONS.items():
            path.write_bytes(path.read_bytes().replace(usual, private))


def install_program(folder: Path) -> None:
    """Fills a folder from which the program runs without the SDK."""
    sdk = Path(output_of(ROOT / "scripts/env", "sdk").strip()).resolve()
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "lib").mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="xplainer-") as scratch:
        program = build_program(Path(scratch))
        libraries = sdk_libraries(program, sdk)
        copies = {folder / "lib" / name: path for name, path in libraries.items()}
        for copy, original in {folder / "xplainer": program, **copies}.items():
            output_of(sdk / "bin/llvm-strip", original, "-o", copy)
            copy.chmod(0o755)
        make_cxx_library_private(folder)
        # As built, the program would also look for libraries in the builder's cache.
        output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/lib", folder / "xplainer")
        notices = [*conda_notices([*libraries.values()], sdk), *npm_notices(program)]
        write_notices(notices, folder / "licenses")


class BuildWithProgram(build_py):
    def run(self) -> None:
        super().run()
        packages = ROOT / "plugin" if self.editable_mode else Path(self.build_lib)
        install_program(packages / "xplainer/bin")


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The program is built against the SDK's glibc, whichever this machine has."""
        glibc = sdk_pins()["sysroot_linux-64"].replace(".", "_")
        return "py3", "none", f"manylinux_{glibc}_x86_64"


setup(
    version=version(),
    distclass=PlatformDistribution,
    cmdclass={"bdist_wheel": WheelForAnyPython, "build_py": BuildWithProgram},
)
