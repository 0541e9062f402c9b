"""The answers of the converter of 2021, and how ours are brought into a comparable shape."""

import gzip
import json

import pytest

from tests.support.captures import SHARED, needs_shared
from tests.support.comparison import keyed

EXPECTED = SHARED / "expected/2021"

# Sentences, which are our own in every layout.
PROSE = {
    "input_conclusion",
    "link",
    "message",
    "precision_statement",
    "statement",
    "suggestion",
    "summary_message",
    "summary_nextstep",
    *(f"{part}_statement" for part in ("all_other", "device_collectives", "kernel_launch")),
}


def stored_answers(*tools):
    """Parameters (capture name, tool), for each answer of those tools that was stored."""
    if not EXPECTED.exists():
        return [pytest.param(None, None, marks=needs_shared)]
    files = [file for tool in tools for file in sorted(EXPECTED.glob(f"*/{tool}.json.gz"))]
    return [(file.parent.name, file.name.split(".")[0]) for file in files]


def stored(name, tool, kind):
    return gzip.decompress((EXPECTED / name / f"{tool}.{kind}.gz").read_bytes())


def stored_json(name, tool):
    return json.loads(stored(name, tool, "json"))


def comparable(table, *key_ids):
    """As `keyed`, but without prose."""
    if not table:
        return {}
    table = keyed(table, *key_ids)
    for cells in table["p"], *table["rows"].values():
        cells.update({key: type(cells[key]).__name__ for key in PROSE & cells.keys()})
    return table
