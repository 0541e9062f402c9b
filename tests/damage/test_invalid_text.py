"""Bytes that are not UTF-8 or not JSON, where a fuzzer found that they reached an answer."""

import gzip
import os

import pytest

from tests.mindspore import jobs
from tests.support.captures import OWN
from tests.support.program import convert, run


def test_in_the_name_of_a_file_that_a_note_mentions(tmp_path):
    files = jobs.ascend_files()
    files[jobs.HWTS.format(0)] += b"cut"
    name = os.fsdecode(b"job\xff")
    jobs.write(tmp_path / name, files)
    answer = run("convert", "overview_page", name, cwd=tmp_path, text=False).stdout.decode()
    assert "job\ufffd" in answer


def test_in_a_stored_timeline(tmp_path):
    (tmp_path / "ascend_timeline_summary_0.json").write_bytes(b'{"a\xff": 1}')
    assert convert("timeline_summary", tmp_path) == {"a\ufffd": 1}


def test_in_a_packed_part_of_a_stored_result(tmp_path):
    stored = run("convert", "overview_page", OWN / "jax-cpu-mlp", "--format=proto", text=False)
    # The packed message's bytes follow its type, and a tag and a length of up to two bytes.
    at = stored.stdout.index(b"GenericRecommendation") + len(b"GenericRecommendation") + 3
    path = tmp_path / "host.overview_page.pb"
    path.write_bytes(stored.stdout[:at] + b"\xff\xff\xff" + stored.stdout[at + 3 :])
    assert f"{path}: damaged" in run("convert", "overview_page", path, status=1).stderr


@pytest.mark.parametrize("text", [b'{"a\x02": 1}', b"{'numHosts': 1}", b'{"numHosts": 1,}'])
def test_in_a_stored_memory_profile(text, tmp_path):
    path = tmp_path / "host.memory_profile.json.gz"
    path.write_bytes(gzip.compress(text))
    assert f"{path}: damaged" in run("convert", "memory_profile^", path, status=1).stderr
