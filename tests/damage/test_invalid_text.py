"""Bytes that are not UTF-8, where a fuzzer found that they reached an answer."""

import os

from tests.mindspore import jobs
from tests.support.program import convert, run


def test_in_the_name_of_a_file_that_a_note_mentions(tmp_path):
    files = jobs.ascend_files()
    files[jobs.HWTS.format(0)] += b"cut"
    folder = tmp_path / os.fsdecode(b"job\xff")
    jobs.write(folder, files)
    answer = run("convert", "overview_page", folder, text=False).stdout.decode()
    assert "job\ufffd" in answer


def test_in_a_stored_timeline(tmp_path):
    (tmp_path / "ascend_timeline_summary_0.json").write_bytes(b'{"a\xff": 1}')
    assert convert("timeline_summary", tmp_path) == {"a\ufffd": 1}
