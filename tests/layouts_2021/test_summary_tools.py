"""Our analysis beside that of 2021. tests/witness checks what is excused on the raw events."""

import functools
from collections import Counter
from itertools import groupby

import pytest

from tests.layouts_2021.reference import comparable, stored_answers, stored_json
from tests.support import unknowns
from tests.support.captures import capture, xspace_files
from tests.support.comparison import ABSENT, Rule, compare, same
from tests.support.program import convert, rows
from tests.support.raw import read_xspace, stat_values
from tests.witness import memory, ops, steps
from tests.witness.step_rules import BETWEEN_MARKS, StepRules

OP_CAP, ROW_CAP = 500, 1000
SEVERITIES = {"INFO": "info", "WARNING": "warnings", "ERROR": "errors"}


class Facts:
    """What in a capture sets off the old converter's defects."""

    def __init__(self, name):
        self.files = xspace_files(capture(name))
        events = [event for file in self.files for event in ops.gpu_events(file)]
        gpus = [p for p in read_xspace(self.files[0]).planes if p.name.startswith("/device:GPU")]
        self.names_vendor = any("device_vendor" in stat_values(gpu, gpu.stats) for gpu in gpus)
        self.matrix_ops = {ops.framework_op(None, e) for e in events if ops.multiplies_matrices(e)}
        self.unattributed = {
            e.name for e in events if not (e.stats.get("level 0") or e.stats.get("tf_op"))
        }
        self.states_occupancy = any("occ_pct:" in e.stats.get("kernel_details", "") for e in events)
        self.old_shared_memory = {
            e.name: int(ops.launch_shape(e)["shm"])
            for e in events
            if "shm:" in e.stats.get("kernel_details", "")
        }

    @functools.cached_property
    def stretches(self):
        """By op, how often a stream turns to its kernels."""
        return Counter(
            op
            for file in self.files
            for stream in ops.by_line(ops.gpu_events(file))
            for op, _ in groupby(ops.framework_op(file, event) for event in stream)
        )

    @functools.cached_property
    def step_rules(self):
        return StepRules(self.files)


facts_of = functools.lru_cache(maxsize=1)(Facts)


def answers(name, tool):
    return convert(tool + "^", *facts_of(name).files), stored_json(name, tool)


def check(tool, tables, key_ids, rules):
    ours, theirs = (comparable(table, *key_ids) for table in tables)
    compare(f"{tool}^ vs the converter of 2021", ours, theirs, rules)


def device_type_rule(facts, field):
    return Rule(
        "D12: the GPU's plane names no vendor",
        field,
        lambda d: not facts.names_vendor and d.theirs == "GPU" and d.ours.startswith("Nvidia GPU"),
    )


def step_rules(facts, tables):
    ours, theirs = (comparable(table, "stepnum")["rows"] for table in tables)
    return [
        unknowns.no_steps_rule("p", len(ours) + len(theirs)),
        Rule(
            "one step's deviation is nan",
            "p/*_sdv",
            lambda d: len(ours) == 1 and (d.ours, d.theirs) == ("0.0", "nan"),
        ),
        *facts.step_rules.of_rows("rows", ours),
        *facts.step_rules.of_properties("p", ours),
    ]


def check_diagnostics(tool, ours, theirs, facts):
    """Both are the messages by severity."""
    shown = facts.step_rules.job.shown.values()
    counted = [step for step in shown if step.counts]
    has_gaps = sum(s.outside_ms for s in counted) > 0.02 * sum(s.time_ms for s in counted)
    has_unmarked = len(steps.marks(facts.files[0])) < len(shown)

    def is_one_more_for(*causes):
        return lambda d: causes[0] and d.ours == d.theirs + sum(causes)

    rules = [
        Rule(BETWEEN_MARKS, "INFO", is_one_more_for(has_gaps, has_unmarked)),
        Rule(
            "D10, D21: steps that the program did not mark pass without a word",
            "INFO",
            is_one_more_for(has_unmarked),
        ),
    ]
    counts = ({kind: len(texts) for kind, texts in each.items()} for each in (ours, theirs))
    compare(f"{tool}^ vs the converter of 2021", *counts, rules)


def check_diagnostics_tables(tool, tables, facts):
    assert tables[0]["cols"] == tables[1]["cols"]
    messages = (
        {kind: [row for row in rows(table) if row["severity"] == kind] for kind in SEVERITIES}
        for table in tables
    )
    check_diagnostics(tool, *messages, facts)


def eligibility_rule(facts, field, position):
    """`position` is that of the op's name in a row's key."""
    return Rule(
        "D29: an op is eligible for Tensor Cores by its name, not its type",
        field,
        lambda d: d.ours is True and d.path[1][position] in facts.matrix_ops,
    )


def check_overview(name, tool):
    facts, pairs = facts_of(name), list(zip(*answers(name, tool), strict=True))
    op_rules = [
        *unknowns.overview_rules(facts.files, "p"),
        eligibility_rule(facts, "rows/*/tcEligibility", 0),
        unknowns.precision_rule(facts.files, "p"),
        Rule(
            "a cost that the capture does not state is null, not a guess",
            "rows/*/flopRate",
            lambda d: d.ours is None,
        ),
        Rule(
            "D8: work without an op is left out of the shares",
            "rows/*/*Percent",
            lambda _: facts.unattributed,
        ),
        Rule(
            "D8: work without an op is left out of the counts",
            "p/*_tf_op_percent",
            lambda _: facts.unattributed,
        ),
    ]
    check(tool, pairs[0], ["operation"], op_rules)
    check(tool, pairs[1], ["stepnum"], step_rules(facts, pairs[1]))
    check(tool, pairs[2], [], [device_type_rule(facts, "p/device_type")])
    check(tool, pairs[3], [], step_rules(facts, pairs[1]))
    assert pairs[4] == pairs[5] == ({}, {})
    check_diagnostics_tables(tool, pairs[6], facts)


def check_input(name, tool):
    facts, (by_step, by_op, advice, diagnostics) = (
        facts_of(name),
        zip(*answers(name, tool), strict=True),
    )
    check(tool, by_step, ["stepnum"], step_rules(facts, by_step))
    check(tool, by_op, ["opName"], [])
    check(tool, advice, [], [])
    check_diagnostics_tables(tool, diagnostics, facts)


def op_rules(facts, ours, theirs):
    times = {side: [] for side in ("Device", "Host")}
    for row in rows(theirs):
        times[row["host_or_device"]].append(row["total_self_time"])

    def is_capped(side):
        return len(times[side]) >= OP_CAP - 1

    def beyond_cap(difference):
        side = difference.path[1][0]
        is_extra = len(difference.path) == 2 and difference.theirs is ABSENT
        return (
            is_extra and is_capped(side) and difference.ours["total_self_time"] <= min(times[side])
        )

    def unattributed(*names):
        return lambda d: facts.unattributed and d.path[1][0] == "Device" and d.path[1][1] in names

    counts = {(r["host_or_device"], r["operation"]): r["occurrences"] for r in rows(ours)}

    def counts_executions(difference):
        side, op = difference.path[1][:2]
        count = counts[side, op]
        if difference.path[2] != "occurrences":
            their_count = difference.ours * count / difference.theirs
            return their_count > count and same(their_count, round(their_count))
        return side == "Device" and count < difference.theirs and count <= facts.stretches[op]

    column = "gpu_tensorcore_utilization"
    lost = "the Tensor Core column is lost when the device type is not plain `GPU`"
    return [
        Rule("D8: work without an op", "rows/*", unattributed(*facts.unattributed)),
        Rule(
            "D8: that work is not idle", "rows/*/total_time|total_self_time", unattributed("IDLE")
        ),
        Rule(
            "D8: ranks and shares follow",
            "rows/*/rank|device_*_percent",
            lambda _: facts.unattributed,
        ),
        Rule(
            "D7: an op launches several kernels",
            "rows/*/occurrences|avg_time|avg_self_time",
            counts_executions,
        ),
        Rule(f"D13: more than {OP_CAP} ops", "rows/*", beyond_cap),
        Rule(lost, f"cols/{column}", lambda _: facts.names_vendor),
        Rule(lost, f"rows/*/{column}", lambda d: facts.names_vendor and d.theirs is ABSENT),
    ]


def check_ops(name, tool):
    for tables in zip(*answers(name, tool), strict=True):
        check(tool, tables, ["host_or_device", "operation"], op_rules(facts_of(name), *tables))


def check_kernels(name, tool):
    facts, (tables,) = facts_of(name), zip(*answers(name, tool), strict=True)
    key_ids = ["kernel_name", "op_name", "block_dim", "grid_dim", "registers_per_thread"]
    theirs = comparable(tables[1], *key_ids)["rows"]
    shortest = min((row["total_duration_us"] for row in theirs.values()), default=0)
    hosts = len(facts.files)

    def summed(difference):
        _, key, column = difference.path
        return same(difference.ours, difference.theirs + theirs[(*key, 1)][column])

    def beyond_cap(difference):
        is_extra = difference.theirs is ABSENT and len(theirs) == ROW_CAP
        return is_extra and difference.ours["total_duration_us"] <= hosts * shortest * (1 + 1e-9)

    rules = [
        eligibility_rule(facts, "rows/*/is_op_tensor_core_eligible", 1),
        Rule(
            "D24: the kernels' details give no occupancy",
            "rows/*/occupancy_pct",
            lambda d: (d.ours, d.theirs) == (None, 0) and not facts.states_occupancy,
        ),
        Rule(
            "D19: shared memory is `shm`",
            "rows/*/shmem_bytes",
            lambda d: d.theirs == 0 and d.path[1][0] in facts.old_shared_memory,
        ),
        Rule(
            "D13: each host has a row",
            "rows/*",
            lambda d: hosts > 1 and len(d.path[1]) > len(key_ids),
        ),
        Rule(
            "D13: those rows add up to ours",
            "rows/*/occurrences|total_duration_us",
            lambda d: hosts > 1 and summed(d),
        ),
        Rule("D13: those rows shift the ranks", "rows/*/rank", lambda _: hosts > 1),
        Rule(f"D13: more than {ROW_CAP} kernels", "rows/*", beyond_cap),
    ]
    check(tool, tables, key_ids, rules)


def check_pod(name, tool):
    facts, (ours, theirs) = facts_of(name), answers(name, tool)
    diagnostics = ours.pop("diagnostics"), theirs.pop("diagnostics")
    messages = ({kind: each[key] for kind, key in SEVERITIES.items()} for each in diagnostics)
    check_diagnostics(tool, *messages, facts)
    rules = [
        device_type_rule(facts, "deviceType"),
        *facts.step_rules.of_pod(
            "podStatsSequence/podStatsMap", ours["podStatsSequence"]["podStatsMap"]
        ),
    ]
    compare(f"{tool}^ vs the converter of 2021", ours, theirs, rules)


def by_content(allocator):
    """Keys snapshots by what they record, and live allocations by what they point to."""
    snapshots, live, live_keys = allocator["memoryProfileSnapshots"], {}, set()
    times = [int(snapshot["timeOffsetPs"]) for snapshot in snapshots]
    assert times == sorted(times)
    keys = [
        (
            s["timeOffsetPs"],
            s["activityMetadata"]["address"],
            s["activityMetadata"]["memoryActivity"],
        )
        for s in snapshots
    ]
    for entry in allocator["activeAllocations"]:
        if (index := int(entry["snapshotIndex"])) >= 0:
            request = snapshots[index]["activityMetadata"]
            fields = (
                "tfOpName",
                "allocationBytes",
                "requestedBytes",
                "regionType",
                "dataType",
                "tensorShape",
            )
            live[tuple(request[field] for field in fields)] = int(entry["numOccurrences"])
            live_keys.add(keys[index])
    timeline = dict(zip(keys, snapshots, strict=True))
    most_free = max(
        (free_bytes(s) for key, s in timeline.items() if key not in live_keys), default=0
    )
    specials = {special["tfOpName"]: special for special in allocator["specialAllocations"]}
    reshaped = {
        "memoryProfileSnapshots": timeline,
        "activeAllocations": live,
        "specialAllocations": specials,
    }
    return allocator | reshaped, live_keys, most_free


def free_bytes(snapshot):
    return int(snapshot["aggregationStats"]["freeMemoryBytes"])


def memory_rules(events, live_keys, most_free):
    out_of_order = events != memory.in_time_order(events)
    live = memory.live_at_peak(events)
    live_counts = Counter(
        (e.stats.get("tf_op", ""), str(e.stats["allocation_bytes"])) for e in live
    )
    unexplained = memory.peak(events).stats["bytes_allocated"] - sum(
        e.stats["allocation_bytes"] for e in live
    )
    lifetime_peak = max(event.stats["peak_bytes_in_use"] for event in events)

    def at_the_cut(difference):
        if len(events) <= ROW_CAP or len(difference.path) != 2:
            return False
        snapshot = difference.theirs if difference.ours is ABSENT else difference.ours
        return difference.path[1] in live_keys or free_bytes(snapshot) >= most_free

    def is_live(difference):
        return difference.ours is ABSENT or difference.ours <= live_counts[difference.path[1][:2]]

    order = "D18: threads store events out of time order"
    earlier = "D18: only the peak's own step is searched for live allocations"
    return [
        Rule(
            f"{order}, which decides ties at the cut of {ROW_CAP}",
            "memoryProfileSnapshots/*",
            at_the_cut,
        ),
        Rule(order, "profileSummary/peakStatsTimePs", lambda _: out_of_order),
        Rule(
            order, "profileSummary/peakBytesUsageLifetime", lambda d: int(d.ours) == lifetime_peak
        ),
        Rule(earlier, "activeAllocations/*", is_live),
        Rule(earlier, "specialAllocations/unused*/*Bytes", lambda d: int(d.ours) == unexplained),
    ]


def check_memory(name, tool):
    subject, file = f"{tool}^ vs the converter of 2021", facts_of(name).files[0]
    both = convert(tool + "^", file), stored_json(name, tool)
    ours, theirs = (answer.pop("memoryProfilePerAllocator") for answer in both)
    compare(subject, *both)
    assert ours.keys() == theirs.keys()
    for allocator, events in memory.histories(file).items():
        shaped, live_keys, most_free = zip(
            by_content(ours[allocator]), by_content(theirs[allocator]), strict=True
        )
        rules = memory_rules(events, set.union(*live_keys), min(most_free))
        # The original printed six digits.
        compare(subject, *shaped, rules, tolerance=1e-5)


CHECKS = {
    "input_pipeline_analyzer": check_input,
    "kernel_stats": check_kernels,
    "memory_profile": check_memory,
    "overview_page": check_overview,
    "pod_viewer": check_pod,
    "tensorflow_stats": check_ops,
}


@pytest.mark.parametrize(("name", "tool"), sorted(stored_answers(*CHECKS)))
def test_against_2021(name, tool):
    CHECKS[tool](name, tool)
