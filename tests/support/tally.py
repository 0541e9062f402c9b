"""A pytest plugin that counts the values that each rule excuses, and holds them to excused.json.

That file has, by test file, subject and rule, the count without ../shared and the count with it.
A file whose tests all ran must give exactly those, and a selection of its tests may give fewer.
A rule without any count there is unused. `--pin-excused` records the counts of the files that ran.
"""

import json
import re
from collections import Counter, defaultdict

import pytest

from tests.support.captures import SHARED
from tests.support.program import ROOT

PINS = ROOT / "tests/excused.json"
MATCHED = None  # The key for values that needed no rule.

_test_counts = Counter()  # By file, whether selected or not.
_of_run = defaultdict(Counter)  # By subject and rule.
_of_file = Counter()  # By (subject, rule).
_offered = set()


def add(subject, counts, offered_rules):
    if counts:
        _of_run[subject].update(counts)
    _of_file.update({(subject, rule): n for rule, n in counts.items() if rule is not MATCHED})
    _offered.update(offered_rules)


def faults(pins, file, counts, offered_rules, *, column, is_whole):
    pinned = _column(pins, file, column)
    found = [
        f"{subject}: {counts[subject, rule]}, not {pinned[subject, rule]}, excused by: {rule}"
        for subject, rule in sorted(pinned | counts)
        if counts[subject, rule] > pinned[subject, rule]
        or (is_whole and counts[subject, rule] < pinned[subject, rule])
    ]
    used = {rule for subjects in pins.values() for rules in subjects.values() for rule in rules}
    used |= {rule for _, rule in counts}
    return found + [f"unused rule: {rule}" for rule in sorted(offered_rules - used)]


def _column(pins, file, column):
    subjects = pins.get(file, {}).items()
    return Counter(
        {(s, rule): pair[column] for s, rules in subjects for rule, pair in rules.items()}
    )


def _pin(pins, file, counts, column):
    columns = [counts if i == column else _column(pins, file, i) for i in (0, 1)]
    pins[file] = defaultdict(dict)
    for subject, rule in columns[0] | columns[1]:
        pins[file][subject][rule] = [each[subject, rule] for each in columns]
    text = json.dumps(
        {key: value for key, value in pins.items() if value}, indent=2, sort_keys=True
    )
    PINS.write_text(re.sub(r"\[\s+(\d+),\s+(\d+)\s+\]", r"[\1, \2]", text) + "\n")


def pytest_addoption(parser):
    parser.addoption(
        "--pin-excused", action="store_true", help=f"rewrite the counts in {PINS.name}"
    )


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector):
    made = yield
    if isinstance(made, list):
        _test_counts[collector.path] += len(made)
    return made


@pytest.fixture(scope="module", autouse=True)
def pinned_counts(request):
    _of_file.clear()
    _offered.clear()
    failed_before = request.session.testsfailed
    yield
    selected = sum(item.path == request.path for item in request.session.items)
    has_passed = request.session.testsfailed == failed_before
    is_whole = has_passed and selected == _test_counts[request.path]
    pins, file = json.loads(PINS.read_text()), request.path.relative_to(PINS.parent).as_posix()
    column = int(SHARED.exists())
    if is_whole and request.config.getoption("--pin-excused"):
        _pin(pins, file, _of_file, column)
    elif found := faults(pins, file, _of_file, _offered, column=column, is_whole=is_whole):
        advice = "If that is right, run the file with --pin-excused, with and without ../shared."
        pytest.fail("\n".join([*found, advice]), pytrace=False)


def pytest_terminal_summary(terminalreporter):
    for subject, counts in sorted(_of_run.items()):
        terminalreporter.write_line(f"{subject}: {counts[MATCHED]:,} values matched")
        for rule, count in counts.most_common():
            if rule is not MATCHED:
                terminalreporter.write_line(f"  {count:>9,} excused: {rule}")
