"""Compares our answer with a reference value by value. Only a rule can excuse a difference."""

import fnmatch
import functools
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tests.support import tally
from tests.support.program import rows


class _Absent:
    def __repr__(self):
        return "<absent>"


ABSENT = _Absent()


@dataclass(frozen=True)
class Between:
    """A reference that is known only within bounds."""

    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    path: tuple
    ours: object  # ABSENT if only the reference has it.
    theirs: object


@dataclass(frozen=True)
class Rule:
    """Excuses the differences in `field` for which `holds`.

    `defect` names the reference's defect and the condition in the capture that triggers it. `field`
    is a path such as "rows/*/total_time|avg_time", whose parts are alternatives of shell patterns;
    it covers everything below. `holds` checks that condition on the raw events and, where it can,
    that our value is the one that they give.
    """

    defect: str
    field: str
    holds: Callable[[Difference], bool]

    def excuses(self, difference):
        if len(self._parts) > len(difference.path):
            return False
        for part, step in zip(self._parts, difference.path, strict=False):
            if part and not part.match(str(step)):
                return False
        return bool(self.holds(difference))

    @functools.cached_property
    def _parts(self):
        """A pattern for each part of the field, or None for "*"."""
        return [
            None if part == "*" else re.compile("|".join(map(fnmatch.translate, part.split("|"))))
            for part in self.field.split("/")
        ]


def same(ours, theirs, tolerance=1e-9):
    if isinstance(theirs, Between) and type(ours) in (int, float):
        theirs = min(max(ours, theirs.low), theirs.high)
    if type(ours) in (int, float) and type(theirs) in (int, float):
        return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=1e-12)
    return type(ours) is type(theirs) and ours == theirs


def _count_values(value):
    if isinstance(value, dict | list):
        return sum(map(_count_values, value.values() if isinstance(value, dict) else value))
    return int(value is not ABSENT)


def _differences(ours, theirs, path, tolerance, counts):
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            pair = ours.get(key, ABSENT), theirs.get(key, ABSENT)
            yield from _differences(*pair, (*path, key), tolerance, counts)
    elif same(ours, theirs, tolerance):
        counts[tally.MATCHED] += 1
    else:
        yield Difference(path, ours, theirs)


def compare(subject, ours, theirs, rules=(), tolerance=1e-9):
    """Fails on any difference that no rule excuses. `subject` is like "kernel_stats vs XProf"."""
    unexcused, counts = [], Counter()
    for difference in _differences(ours, theirs, (), tolerance, counts):
        rule = next((rule for rule in rules if rule.excuses(difference)), None)
        if rule is None:
            unexcused.append(difference)
        else:
            values = max(1, _count_values(difference.ours), _count_values(difference.theirs))
            counts[rule.defect] += values
    tally.add(subject, counts, [rule.defect for rule in rules])
    shown = [f"{d.path!s:.200}: ours {d.ours!r:.200}, theirs {d.theirs!r:.200}" for d in unexcused]
    assert not unexcused, "\n".join([f"{subject}: {len(shown)} differences", *shown[:12]])
    assert counts, f"{subject}: nothing was compared"


def keyed(table, *key_ids):
    """A gviz table as {"cols", "p", "rows"}, with rows by their cells in `key_ids`.

    Without `key_ids` rows go by position. Rows that share a key get a count appended to it.
    """
    by_key, seen = {}, Counter()
    for position, row in enumerate(rows(table)):
        key = tuple(row[column] for column in key_ids) if key_ids else position
        by_key[(*key, seen[key]) if seen[key] else key] = row
        seen[key] += 1
    columns = {column["id"]: column | {"position": i} for i, column in enumerate(table["cols"])}
    return {"cols": columns, "p": table.get("p", {}), "rows": by_key}


def without_prose(table, *key_ids):
    """Keeps what the pages act on: whether a sentence is there, and its alarm word."""
    table = keyed(table, *key_ids)
    for key, text in table["p"].items():
        if key.endswith(("statement", "conclusion", "nextstep")):
            table["p"][key] = next((w for w in ("HIGHLY", "MODERATE") if w in text), bool(text))
    return table
