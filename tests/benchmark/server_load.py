"""Keeps the server under load while its runs change, and prints what it answered and held.

python -m tests.benchmark.server_load
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from tests.support.load import run_load

MIB = 1 << 20
PARTS = 5


def print_usage(label, usages):
    resident = [usage.resident_bytes / MIB for usage in usages]
    descriptors = max(len(usage.descriptors) for usage in usages)
    threads = max(usage.threads for usage in usages)
    figures = f"{statistics.median(resident):12.0f}{max(resident):10.0f}{descriptors:13}{threads:9}"
    print(f"{label:12}{figures}")


def print_result(result, budget_mib):
    for name, count in sorted(result.counts.items()):
        print(f"{name}: {count}")
    print(f"mismatches: {len(result.mismatches)}", *result.mismatches[:20], sep="\n  ")
    print(f"leaks: {len(result.leaks())}", *result.leaks(), sep="\n  ")
    print(f"captures: {result.capture_bytes / MIB:.0f} MiB; budget: {budget_mib} MiB")
    print(f"peak resident memory: {result.after.peak_bytes / MIB:.0f} MiB")
    parts = [
        result.during[part * len(result.during) // PARTS : (part + 1) * len(result.during) // PARTS]
        for part in range(PARTS)
    ]
    # The caches fill during the first part.
    warm = [(at / 60, usage.resident_bytes / MIB) for part in parts[1:] for at, usage in part]
    slope = statistics.linear_regression(*zip(*warm, strict=True)).slope
    print(f"trend after the first fifth: {slope:+.1f} MiB a minute")
    print(f"\n{'':12}  median MiB  most MiB  descriptors  threads")
    print_usage("before", [result.before])
    for part in parts:
        print_usage(f"to {part[-1][0]:.0f} s", [usage for _, usage in part])
    print_usage("after", [result.after])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--budget-mib", type=int, default=128)
    parser.add_argument("--capture-mib", type=int, default=24, help="the size of each capture")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = run_load(
            Path(folder),
            clients=options.clients,
            budget_bytes=options.budget_mib * MIB,
            capture_bytes=options.capture_mib * MIB,
            seconds=options.seconds,
        )
    print_result(result, options.budget_mib)
    sys.exit(bool(result.mismatches or result.leaks()))
