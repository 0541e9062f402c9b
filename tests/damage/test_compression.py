"""A file gives the same answer however it is compressed, and damage is named."""

import gzip
import subprocess

import pytest

from tests.support.captures import OWN
from tests.support.program import ROOT, convert, run

XSPACE = OWN / "jax-cpu-mlp/cpu-0.xplane.pb"
TRACE = OWN / "torch-cpu-slow-loader/cpu-0.pt.trace.json.gz"
CONTENTS = {
    "cpu-0.xplane.pb": XSPACE.read_bytes(),
    "cpu-0.pt.trace.json": gzip.decompress(TRACE.read_bytes()),
}


def zstd(content, *flags):
    sdk = subprocess.check_output([ROOT / "scripts/env", "sdk"], text=True).strip()
    return subprocess.check_output([f"{sdk}/bin/zstd", "-c", *flags], input=content)


def in_two_members(compress, content, between=b""):
    return compress(content[:1000]) + between + compress(content[1000:])


SKIPPED_FRAME = b"\x50\x2a\x4d\x18\x04\0\0\0size"
FORMS = {
    "zstd": (".zst", zstd),
    "zstd with a long window": (".zst", lambda content: zstd(content, "--long=28")),
    "zstd in frames": (".zst", lambda content: SKIPPED_FRAME + in_two_members(zstd, content)),
    "zstd and zeros": (".zst", lambda content: zstd(content) + bytes(512)),
    "gzip and one zero": (".gz", lambda content: gzip.compress(content) + bytes(1)),
    "gzip and many zeros": (".gz", lambda content: gzip.compress(content) + bytes(1 << 20)),
    "zeros between members": (".gz", lambda text: in_two_members(gzip.compress, text, bytes(99))),
}


def write(folder, name, content):
    folder.mkdir()
    (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("name", CONTENTS)
@pytest.mark.parametrize("form", FORMS)
def test_the_answer_and_the_hosts_name_are_those_of_the_plain_file(form, name, tmp_path):
    suffix, compress = FORMS[form]
    plain = write(tmp_path / "plain", name, CONTENTS[name])
    packed = write(tmp_path / "packed", name + suffix, compress(CONTENTS[name]))
    expected = run("export", "events", plain, "-o", "-").stdout
    assert '\n"cpu-0",' in expected
    assert run("export", "events", packed, "--strict", "-o", "-").stdout == expected


def test_a_summary(tmp_path):
    path = tmp_path / "job.summary.pb"
    run("summarize", XSPACE, "-o", path)
    expected = convert("framework_op_stats", path)
    path.write_bytes(zstd(path.read_bytes()))
    assert convert("framework_op_stats", path) == expected


@pytest.mark.parametrize("name", CONTENTS)
def test_cut_off_zstd_gives_what_is_there_and_says_so(name, tmp_path):
    path = tmp_path / f"{name}.zst"
    path.write_bytes(zstd(CONTENTS[name], "--check")[:-2])
    assert f"{path.name}: cut off: the zstd data ends early" in run("explain", path).stderr
    run("explain", path, "--strict", status=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda text: zstd(text, "--check")[:-4] + b"oops", "damaged zstd data"),
        (lambda text: zstd(text) + b"other text, and no zeros", "damaged zstd data"),
        (lambda text: gzip.compress(text) + b"\0\0other text, and no zeros", "damaged gzip data"),
        (
            lambda text: zstd(b'{"traceEvents": [') + zstd(b" " * 2**24) * 64,
            "expands over 400 times",
        ),
    ],
    ids=["checksum", "text after zstd", "text after gzip", "expansion"],
)
def test_damage_is_refused(content, cause, tmp_path):
    path = tmp_path / "host.json"
    path.write_bytes(content(CONTENTS["cpu-0.pt.trace.json"]))
    (line,) = run("explain", path, status=1).stderr.splitlines()
    assert f"{path}: " in line and cause in line
