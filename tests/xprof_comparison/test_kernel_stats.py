from collections import defaultdict

import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import Rule, compare, keyed
from tests.support.program import convert, rows
from tests.support.raw import read_xspace, stat_values
from tests.support.xprof import xprof_json
from tests.witness import ops

KEY = "kernel_name", "grid_dim", "block_dim", "registers_per_thread"
SUMMED = "occurrences", "total_duration_us"
TENSOR_CORE_WORDS = "s884", "s1688", "h884", "h1688"


def by_launch_shape(table):
    """Rows are joined by name and shape, since XProf may not see the op that tells them apart."""
    groups = defaultdict(list)
    for row in rows(table):
        groups[tuple(row[column] or None for column in KEY)].append(row)
    joined = {
        key: {column: str(sorted({row[column] for row in group})) for column in group[0]}
        | {column: sum(row[column] for row in group) for column in SUMMED}
        | {"min_duration_us": min(row["min_duration_us"] for row in group)}
        | {"max_duration_us": max(row["max_duration_us"] for row in group)}
        for key, group in groups.items()
    }
    return keyed(table) | {"rows": joined}


def rules(files):
    events, raw_rows = defaultdict(list), defaultdict(list)
    for key, row_events in ops.kernels(*files).items():
        events[key[:4]] += row_events
        raw_rows[key[:4]].append(key)
    gpus = [plane for plane in read_xspace(files[0]).planes if "GPU" in plane.name]
    no_vendor = any("device_vendor" not in stat_values(gpu, gpu.stats) for gpu in gpus)
    any_level_0 = any("level 0" in e.stats for group in events.values() for e in group)

    def has_level_0(difference):
        return any("level 0" in event.stats for event in events[difference.path[1]])

    def has_other_shared_key(difference):
        shape = ops.launch_shape(events[difference.path[1]][0])
        return "shm" in shape or "group_mem" in shape

    def is_matrix_kernel(difference):
        name = difference.path[1][0]
        return difference.ours == "[True]" and any(word in name for word in TENSOR_CORE_WORDS)

    def is_unrecorded(difference):
        key = {"registers_per_thread": "regs", "occupancy_pct": "occ_pct"}[difference.path[2]]
        stated = {float(ops.launch_shape(e).get(key, 0)) for e in events[difference.path[1]]}
        return stated == {0} and difference.ours == "[None]"

    return [
        Rule(
            "D24: the kernel's details lack the figure, or give 0",
            "rows/*/registers_per_thread|occupancy_pct",
            is_unrecorded,
        ),
        Rule(
            "D19: the kernel names its op in `level 0`",
            "rows/*/op_name|is_op_tensor_core_eligible",
            has_level_0,
        ),
        Rule(
            "D19: ops in `level 0` split the kernel's row",
            "rows/*/avg_duration_us",
            lambda d: has_level_0(d) and len(raw_rows[d.path[1]]) > 1,
        ),
        Rule("D19: ops in `level 0` split other rows", "rows/*/rank", lambda _: any_level_0),
        Rule(
            "D19: shared memory is `shm` or `group_mem`", "rows/*/shmem_bytes", has_other_shared_key
        ),
        Rule(
            "D3: the plane names no vendor",
            "rows/*/is_kernel_using_tensor_core|is_op_tensor_core_eligible",
            lambda d: no_vendor and is_matrix_kernel(d),
        ),
    ]


@pytest.mark.parametrize("session", xspace_sessions())
def test_kernel_stats(session):
    files = xspace_files(session)
    ours = by_launch_shape(convert("kernel_stats", session))
    theirs = by_launch_shape(xprof_json(files, "kernel_stats"))
    compare("kernel_stats vs XProf", ours, theirs, rules(files))
