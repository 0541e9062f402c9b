"""Our figures against sums over the raw events. Nothing is excused here."""

from collections import Counter
from itertools import pairwise
from statistics import median

import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import Between, compare, keyed, without_prose
from tests.support.program import convert, rows
from tests.witness import memory, ops, parts, steps

pytestmark = pytest.mark.parametrize("session", xspace_sessions())


def compare_any(subject, ours, expected):
    """Where the capture has no such events, we must show none."""
    if expected:
        compare(subject, ours, expected)
    else:
        assert not ours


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
    compare_any("kernel_stats vs raw events", figures, expected)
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
        compare_any("framework_op_stats vs raw events", side_totals(table, side), expected)
    if executions := ops.gpu_executions(*files):
        ours = keyed(table, "host_or_device", "operation")["rows"]
        counts = {name: ours["Device", name]["occurrences"] for name in executions}
        compare("executions vs raw events", counts, executions)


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


def test_windows_follow_the_marks(session):
    """A step ends once its mark and its kernels have, and before the next mark starts."""
    files = xspace_files(session)
    for file, found in zip(files, steps.job_steps(*files).by_host, strict=True):
        counted, extents = [step for step in found if step.counts], steps.extents(file)
        assert all(a.end_ps <= b.start_ps for a, b in pairwise(found))
        assert all(a.end_ps == b.start_ps for a, b in pairwise(counted))
        if not extents:
            continue
        starts, ends = zip(*extents.values(), strict=True)
        gap_ps = median(max(b - a, 0) for a, b in zip(ends, starts[1:], strict=False))
        next_starts = [*starts[1:], ends[-1] + gap_ps]
        ours = {step.name: (step.end_ps, step.time_ms - step.outside_ms) for step in counted}
        expected, done_ps = {}, counted[0].start_ps
        for (name, (start, end)), next_start in zip(extents.items(), next_starts, strict=True):
            expected[name] = Between(end, max(end, next_start)), (end - max(start, done_ps)) / 1e9
            done_ps = end
        ours["start"] = [counted[0].start_ps]
        expected["start"] = [Between(starts[0] - gap_ps, starts[0])]
        pair = ({name: list(row) for name, row in each.items()} for each in (ours, expected))
        compare("windows vs raw events", *pair)


def test_steps_cover_the_work_of_the_busiest_device(session):
    files = xspace_files(session)
    for file, found in zip(files, steps.job_steps(*files).by_host, strict=True):
        devices = parts.device_events(file)
        if not devices:
            assert all(step.device == "CPU" for step in found)
            assert bool(found) == bool(ops.host_events(file))
            continue
        window, shown = (found[0].start_ps, found[-1].end_ps), found[0].device
        work = {name: parts.of_device(file, name)[parts.COMPUTE].must for name in devices}
        most_ps = max(each.ps_in(*window) for each in work.values())
        # A TPU's cores are ranked without the short pauses between their ops.
        assert work[shown].ps_in(*window) == pytest.approx(most_ps, rel=1e-3)
        assert work[shown].ps_in(*window) >= 0.9 * work[shown].ps()


def test_step_table(session):
    job = steps.job_steps(*xspace_files(session))
    table = without_prose(convert("overview_page", session)[1], "stepnum")
    assert [name for (name,) in table["rows"]] == list(job.shown)
    if not job.shown:
        return
    expected = {name: step.row() for name, step in job.shown.items()}
    ours = {name: {c: table["rows"][name,][c] for c in row} for name, row in expected.items()}
    compare("steps vs raw events", ours, expected)
    for name, row in ours.items():
        parts_ms = sum(row.values()) - row.get("stepTimeMs", 0)
        assert parts_ms == pytest.approx(job.shown[name].time_ms)
    properties = job.properties(table["rows"].values())
    common = properties.keys() & table["p"].keys()
    pair = ({key: each[key] for key in common} for each in (table["p"], properties))
    compare("means and verdicts vs their rows", *pair)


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
    compare_any("memory_profile vs raw events", ours, expected)
