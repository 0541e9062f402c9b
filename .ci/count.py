"""Prints the totals of the JUnit reports under some folders: count.py FAILED_STEPS FOLDER...

A step that failed without a failing test, such as a build or a linter, counts as one failure.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main() -> int:
    reports = [report for folder in sys.argv[2:] for report in Path(folder).rglob("*.xml")]
    cases = (case for report in reports for case in ElementTree.parse(report).iter("testcase"))
    counts = Counter(map(outcome, cases))
    failed = max(counts["failed"], int(sys.argv[1]))
    if counts["skipped"]:
        print(f"Skipped: {counts['skipped']} (pytest's summary above says why)")
    print(f"{counts['passed']} passed, {failed} failed")
    return 1 if failed or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
