"""Our figures against sums over the raw events. Nothing is excused here."""

from collections import Counter
from statistics import mean, stdev

import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import compare, keyed
from tests.support.program import convert, rows
from tests.witness import memory, ops, steps

pytestmark = pytest.mark.parametrize("session", xspace_sessions())


def test_kernels(session):
    key_ids = "kernel_name", "grid_dim", "block_dim", "registers_per_thread", "shmem_bytes"
    ours = keyed(convert("kernel_stats", session), *key_ids, "op_name")["rows"]
    expected = {}
    for key, events in ops.kernels(*xspace_files(session)).items():
        durations_ns = [event.duration_ps // 1000 for event in events]
        expected[key] = {
            "occurrences": len(events),
            "total_duration_us": sum(durations_ns) / 1000,
            "avg_duration_us": sum(durations_ns) // len(events) / 1000,
            "min_duration_us": min(durations_ns) / 1000,
            "max_duration_us": max(durations_ns) / 1000,
        }
    columns = next(iter(expected.values()), {})
    figures = {key: {column: row[column] for column in columns} for key, row in ours.items()}
    compare("kernel_stats vs raw events", figures, expected)
    totals = [row["total_duration_us"] for row in ours.values()]
    assert totals == sorted(totals, reverse=True)


def side_totals(table, side):
    """Rows of one name are added, since programs may share an instruction's name."""
    totals = {}
    for row in rows(table):
        if row["host_or_device"] == side:
            columns = ["total_time", "total_self_time"] + ["occurrences"] * (side == "Host")
            totals.setdefault(row["operation"], Counter()).update({c: row[c] for c in columns})
    return {name: dict(counter) for name, counter in totals.items()}


def test_op_times(session):
    files = xspace_files(session)
    table = convert("framework_op_stats", session)[0]
    sides = {"Host": ops.host_ops(*files), "Device": ops.gpu_ops(*files) or ops.tpu_ops(*files)}
    for side, totals in sides.items():
        expected = {
            name: {"total_time": op.time_ps / 1e6, "total_self_time": op.self_ps / 1e6}
            | ({"occurrences": op.count} if side == "Host" else {})
            for name, op in totals.items()
        }
        compare("framework_op_stats vs raw events", side_totals(table, side), expected)


def test_op_shares_follow_from_times(session):
    for table in convert("framework_op_stats", session):
        assert [row["rank"] for row in rows(table)] == list(range(1, len(table["rows"]) + 1))
        for side, prefix in ("Device", "device"), ("Host", "Host"):
            side_rows = [row for row in rows(table) if row["host_or_device"] == side]
            times = [row["total_self_time"] for row in side_rows]
            assert times == sorted(times, reverse=True)
            total, so_far = sum(times) or 1, 0
            for row, time in zip(side_rows, times, strict=True):
                so_far += time
                share = row[f"{prefix.lower()}_total_self_time_percent"]
                cumulative = row[f"{prefix}_cumulative_total_self_time_percent"]
                assert (share, cumulative) == pytest.approx((time / total, so_far / total))


def test_marked_steps(session):
    by_host = [steps.marked_steps(file) for file in xspace_files(session)]
    slowest = {
        name: max((host[name] for host in by_host), key=lambda step: step["stepTimeMs"])
        for name in by_host[0]
    }
    table = convert("overview_page", session)[1]
    ours = keyed(table, "stepnum")["rows"]
    figures = {name: {c: ours[name,][c] for c in step} for name, step in slowest.items()}
    compare("steps vs raw events", figures, slowest)
    if slowest:
        times = [step["stepTimeMs"] for step in slowest.values()]
        for key, figure in ("average", mean), ("standard_deviation", stdev), ("maximum", max):
            assert table["p"][f"steptime_ms_{key}"] == f"{figure(times):.1f}"
        inputs = [step["infeedTimeMs"] for step in slowest.values()]
        assert table["p"]["infeed_time_ms_avg"] == f"{mean(inputs):.1f}"


def test_parts_add_up_to_the_step(session):
    for step in convert("pod_viewer", session)["podStatsSequence"]["podStatsMap"]:
        for core in step["podStatsPerCore"].values():
            assert sum(core["stepBreakdownUs"].values()) == pytest.approx(core["totalDurationUs"])


def test_memory(session):
    file = xspace_files(session)[0]
    ours, expected = {}, {}
    for name, profile in convert("memory_profile", file)["memoryProfilePerAllocator"].items():
        summary, snapshots = profile["profileSummary"], profile["memoryProfileSnapshots"]
        live = Counter()
        for entry in profile["activeAllocations"]:
            if int(entry["specialIndex"]) < 0:
                request = snapshots[int(entry["snapshotIndex"])]["activityMetadata"]
                size = int(request["allocationBytes"])
                live[request["tfOpName"]] += size * int(entry["numOccurrences"])
        specials = [s for s in profile["specialAllocations"] if s["tfOpName"] != "stack"]
        ours[name] = {
            "peak": int(summary["peakStats"]["peakBytesInUse"]),
            "lifetime": int(summary["peakBytesUsageLifetime"]),
            "timeline": [
                int(snapshot["aggregationStats"]["heapAllocatedBytes"])
                for snapshot in profile["sampledTimelineSnapshots"]
            ],
            "live": dict(live),
            "unexplained": sum(int(special["allocationBytes"]) for special in specials),
        }
    for name, events in memory.histories(file).items():
        live = Counter()
        for event in memory.live_at_peak(events):
            live[event.stats.get("tf_op", "")] += event.stats["allocation_bytes"]
        expected[name] = {
            "peak": memory.used_bytes(memory.peak(events)),
            "lifetime": max(event.stats["peak_bytes_in_use"] for event in events),
            "timeline": [event.stats["bytes_allocated"] for event in memory.in_time_order(events)],
            "live": dict(live),
            "unexplained": max(memory.peak(events).stats["bytes_allocated"] - live.total(), 0),
        }
    compare("memory_profile vs raw events", ours, expected)
