"""The comparisons' own checks can fail."""

from collections import Counter

import pytest

from tests.support import tally
from tests.support.comparison import Between, compare, same

PINS = {"file": {"tool": {"defect": [2, 5]}}}


@pytest.mark.parametrize(
    ("count", "column", "is_whole", "fails"),
    [
        (2, 0, True, False),
        (5, 1, True, False),
        (2, 1, True, True),
        (0, 0, True, True),
        (2, 1, False, False),
        (3, 0, False, True),
    ],
)
def test_counts_are_pinned(count, column, is_whole, fails):
    counts = +Counter({("tool", "defect"): count})
    found = tally.faults(PINS, "file", counts, {"defect"}, column=column, is_whole=is_whole)
    assert bool(found) == fails


def test_an_unused_rule_fails():
    found = tally.faults(PINS, "file", Counter(), {"defect", "idle"}, column=0, is_whole=False)
    assert found == ["unused rule: idle"]


def test_comparing_nothing_fails():
    with pytest.raises(AssertionError, match="nothing was compared"):
        compare("nothing", {"rows": {}}, {"rows": {}})


def test_bounds():
    assert [same(value, Between(1, 2)) for value in (0.9, 1, 2, 2.1, None)] == [0, 1, 1, 0, 0]
