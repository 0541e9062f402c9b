"""Time and memory of every tool on a huge capture, and on one with a tenth of its events.

python -m tests.benchmark.size CAPTURE.xplane.pb [--gigabytes 4]

Build //tests/benchmark:all first. It needs twice that size on disk, and four times in memory.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmark.contenders import BARE_DECODING, peak_and_output
from tests.benchmark.repeat import repeat
from tests.benchmark.run import print_row
from tests.support.program import PROGRAM, run

TO_RIEGELI = BARE_DECODING.with_name("to_riegeli")


def cell(tool, capture):
    """One run, with the output discarded."""
    flags = ["--param=resolution=8000"] if tool == "trace_viewer@" else []
    start = time.perf_counter()
    peak_mb, _ = peak_and_output([PROGRAM, "convert", tool, capture, *flags], subprocess.DEVNULL)
    return f"{time.perf_counter() - start:,.2f} s, {peak_mb:,.0f} MB"


def label(capture):
    events = int(subprocess.check_output([BARE_DECODING, capture]).split()[0])
    return f"{capture.stat().st_size / 1e6:,.0f} MB, {events / 1e6:,.1f} million events"


def main(source, gigabytes):
    with tempfile.TemporaryDirectory() as folder:
        sample = repeat(source, 100, Path(folder, "sample.xplane.pb"))
        times = round(gigabytes * 1e9 / sample.stat().st_size * 10)
        tenth = repeat(source, times, Path(folder, "tenth.xplane.pb"))
        whole = repeat(source, 10 * times, Path(folder, "whole.xplane.pb"))
        riegeli = whole.with_suffix(".riegeli")
        subprocess.run([TO_RIEGELI, whole, riegeli], check=True)
        print_row("", label(tenth), label(whole), "The same as Riegeli")
        print_row(*["---"] * 4)
        for tool in [*run("tools", sample).stdout.split(), "trace_viewer@"]:
            print_row(f"`{tool}`", *(cell(tool, capture) for capture in (tenth, whole, riegeli)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--gigabytes", type=float, default=4)
    main(**vars(parser.parse_args()))
