"""Holds the program to each release. tests/bazel does so for the C++ calls and the Bazel macros."""

import json
from pathlib import Path

import pytest

from tests.released.promises import figures_of, offered
from tests.support.program import ROOT, run

HERE = Path(__file__).parent
SUMMARIES = sorted(HERE.glob("*/*.summary.pb"))


def release_and_name(path):
    return str(path.relative_to(HERE))


@pytest.mark.parametrize("listing", sorted(HERE.glob("*/offered.txt")), ids=release_and_name)
def test_what_was_offered_still_is_unless_the_changelog_names_it(listing, tmp_path):
    changelog = (ROOT / "CHANGELOG.md").read_text()
    gone = set(listing.read_text().splitlines()) - offered(tmp_path)
    assert sorted(line for line in gone if f"`{line.split()[-1]}`" not in changelog) == []


@pytest.mark.parametrize("summary", SUMMARIES, ids=release_and_name)
def test_a_stored_summary_keeps_its_figures(summary):
    frozen = summary.with_name(summary.name.replace(".summary.pb", ".figures.json"))
    assert figures_of(summary) == json.loads(frozen.read_text())


@pytest.mark.parametrize("summary", SUMMARIES, ids=release_and_name)
def test_a_stored_summary_opens_in_every_tool_that_it_lists(summary, tmp_path):
    tools = run("tools", summary).stdout.split()
    run("convert", "all", summary, "-o", tmp_path)
    assert {"explain", "overview_page"} <= set(tools)
    assert {path.stem for path in tmp_path.glob("*.json")} >= set(tools)
