"""Times `explain` of a gzipped JSON trace beside one simdjson thread reading the plain file.

Exits with 1 if `explain` takes more than twice as long. Build //tests/benchmark:bare_json first.

    python -m tests.benchmark.json_floor [TRACE.json.gz] [--rounds 15] [--json]
"""

import argparse
import gzip
import json
import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmark.contenders import command
from tests.support.program import ROOT

TRACE = ROOT.parent / "shared/captures/accelerators/xdit-sd35-compile/profile_trace_rank_0.json.gz"
BARE_JSON = ROOT / "bazel-bin/tests/benchmark/bare_json"
MOST_TIMES_THE_FLOOR = 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trace", type=Path, nargs="?", default=TRACE)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options = parser.parse_args()

    ours, floor = [], []
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "trace.json")
        file_mb = plain.write_bytes(gzip.decompress(options.trace.read_bytes())) / 10**6
        # In turns, so that a slow spell of the machine hits both.
        for _ in range(options.rounds):
            ours.append(command("explain", options.trace))
            floor.append(command(plain, program=BARE_JSON))

    figures = {"file_mb": file_mb}
    for name, costs in ("explain", ours), ("simdjson", floor):
        figures[f"{name}_ms"] = 1000 * statistics.median(cost.seconds for cost in costs)
        figures[f"{name}_mb"] = statistics.median(cost.peak_mb for cost in costs)
    figures["ratio"] = figures["explain_ms"] / figures["simdjson_ms"]
    summary = (
        "{file_mb:.0f} MB of JSON: explain {explain_ms:.0f} ms, {explain_mb:.0f} MB; "
        "simdjson {simdjson_ms:.0f} ms, {simdjson_mb:.0f} MB; {ratio:.2f} times as long"
    )
    print(json.dumps(figures) if options.json else summary.format(**figures))
    return 0 if figures["ratio"] <= MOST_TIMES_THE_FLOOR else 1


if __name__ == "__main__":
    sys.exit(main())
