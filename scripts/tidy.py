"""Runs clang-tidy on the given C++ sources, or on all: tidy.py [FILE_OR_FOLDER...]

Build first, since sources include generated headers. As in the build, the sources of a package are
checked as one unit. A unit that passed is not checked again until one of its sources, a project
header that they reach, or the configuration changes.
"""

import functools
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


@functools.cache
def environment(name: str) -> Path:
    return Path(output_of(ROOT / "scripts/env", name))


@functools.cache
def compiler_flags() -> list[str]:
    sdk = environment("sdk")
    return [
        "-std=c++20",
        "-I.",
        "-isystembazel-bin",
        "--embed-dir=bazel-bin",
        f"-isystem{sdk}/include",
        f"--gcc-toolchain={sdk}",
        f"--sysroot={sdk}/x86_64-conda-linux-gnu/sysroot",
        "--target=x86_64-conda-linux-gnu",
    ]


@functools.cache
def precompiled_headers() -> Path:
    """The build's list of library headers, for the linter's own version of Clang."""
    listed = re.search(r"HEADERS = \[(.*?)\]", (ROOT / "bazel/BUILD.bazel").read_text(), re.DOTALL)
    names = [*re.findall(r'"(.+)"', listed[1] if listed else ""), "gmock/gmock.h", "random"]
    text = "".join(f"#include <{name}>\n" for name in names)
    key = hashlib.sha256((text + repr(compiler_flags())).encode()).hexdigest()
    header = environment("lint") / f"{key}.h"
    result = header.with_suffix(".pch")
    if not result.exists():
        header.write_text(text)
        options = ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp", "-xc++-header"]
        clang = environment("lint") / "bin/clang"
        output_of(
            clang, "--no-default-config", *compiler_flags(), *options, "-c", header, "-o", result
        )
    return result


def fingerprint(sources: list[str]) -> str:
    digest = hashlib.sha256((ROOT / ".clang-tidy").read_bytes())
    digest.update(repr((environment("lint"), compiler_flags())).encode())
    reached = list(sources)
    for name in reached:
        path = ROOT / name.replace(".pb.h", ".proto")
        if path.exists():
            text = path.read_bytes()
            digest.update(text)
            included = (match.decode() for match in INCLUDE.findall(text))
            reached.extend(header for header in included if header not in reached)
    return digest.hexdigest()


def unit_of(source: str) -> tuple[Path, bool]:
    """Sources with the same value are checked together."""
    path = Path(source)
    if path.is_relative_to("tests"):
        return path, True
    package = next(folder for folder in path.parents if (ROOT / folder / "BUILD.bazel").exists())
    return package, source.endswith("_test.cc")


def passes(sources: list[str]) -> bool:
    stamp = environment("lint") / "passed" / fingerprint(sources)
    if stamp.exists():
        return True
    lines = [
        (f"{source}:{number}", line)
        for source in sources
        for number, line in enumerate((ROOT / source).read_text().splitlines(keepends=True), 1)
    ]
    # Joined as text, since some checks pass over included files.
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        unit.writelines(line for _, line in lines)
        unit.flush()
        command = [str(environment("lint") / "bin/clang-tidy"), "--quiet", unit.name]
        command += ["--config-file=.clang-tidy", "--", "-include-pch", str(precompiled_headers())]
        run = subprocess.run(command + compiler_flags(), cwd=ROOT, capture_output=True, text=True)
    if run.returncode != 0:
        place = re.compile(rf"{re.escape(unit.name)}:(\d+)")
        print(place.sub(lambda at: lines[int(at[1]) - 1][0], run.stdout or run.stderr), flush=True)
        return False
    stamp.parent.mkdir(exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    files = output_of("git", "ls-files", "-co", "--exclude-standard", *sys.argv[1:]).splitlines()
    units: dict[tuple[Path, bool], list[str]] = {}
    for name in files:
        if name.endswith(".cc") and (ROOT / name).exists():
            units.setdefault(unit_of(name), []).append(name)
    precompiled_headers()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, units.values())).count(False)
    print(f"clang-tidy: {failures} of {len(units)} units have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
