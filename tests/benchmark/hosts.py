"""Time and memory for sessions of many copies of one host, and the size of their summaries.

python -m tests.benchmark.hosts CAPTURE.xplane.pb [--hosts 1 10 100 1000]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from tests.benchmark.contenders import command
from tests.benchmark.run import median_cell, print_row


def measure(source, count, folder):
    logs, summary = folder / "logs", folder / "all.summary.pb"
    logs.mkdir()
    for host in range(count):
        shutil.copyfile(source, logs / f"host-{host}.xplane.pb")
    print_row(
        f"{count:,}",
        median_cell(lambda: command("convert", "overview_page", logs), 1),
        median_cell(lambda: command("explain", logs), 1),
        median_cell(lambda: command("summarize", logs, "-o", summary), 1),
        f"{summary.stat().st_size / 1e3:,.0f} KB",
        median_cell(lambda: command("explain", summary), 1),
    )


def main(source, hosts):
    print_row("Hosts", "`overview_page`", "`explain`", "`summarize`", "Its size", "`explain` of it")
    print_row(*["---"] * 6)
    for count in hosts:
        with tempfile.TemporaryDirectory() as folder:
            measure(source, count, Path(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--hosts", type=int, nargs="+", default=[1, 10, 100, 1000])
    main(**vars(parser.parse_args()))
