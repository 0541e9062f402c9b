"""Every time and count that is excused here is checked against the raw events in tests/witness."""

import pytest

from tests.support.captures import xspace_files, xspace_sessions
from tests.support.comparison import ABSENT, Rule, compare, keyed
from tests.support.program import convert
from tests.support.xprof import xprof_json
from tests.xprof_comparison.cost_defects import has_hbm3, miscosted_framework_ops
from tests.xprof_comparison.op_defects import OpDefects

CAP = 500
RATES = "measured_flop_rate|model_flop_rate|measured_memory_bw|operational_intensity"
TIMES = "occurrences|total_time|avg_time|total_self_time|avg_self_time"


def rules(defects, miscosted, hbm3, ours):
    def on(side, names):
        return lambda d: d.path[1][0] == side and d.path[1][1] in names

    def one_sided(holds):
        return lambda d: len(d.path) == 2 and holds(d)

    def side_differs(difference):
        on_host = difference.path[1][0] == "Host"
        moved = on_host and difference.path[2] == "rank" and defects.device_differs
        return moved or (defects.host_differs if on_host else defects.device_differs)

    def beyond_cap(difference):
        side = defects.host if difference.path[1][0] == "Host" else defects.device
        return difference.theirs is ABSENT and len(side) > CAP

    memory_named = defects.named_by_memory_events
    enclosing = {
        name
        for name, op in defects.host.items()
        if memory_named and (name == "IDLE" or op.time_ps > op.self_ps)
    }
    has_backward = any("gradient" in key[1] or "transpose(" in key[1] for key in ours["rows"])
    idle_differs = {"IDLE"} if defects.device_differs else set()
    return [
        Rule(
            "D17: the label says GB/s for GiB/s",
            "cols/measured_memory_bw/label",
            lambda d: d.ours == d.theirs.replace("GBytes/Sec", "GiB/s"),
        ),
        Rule(
            "a cost that nothing states is null, not 0",
            f"rows/*/{RATES}|bound_by",
            lambda d: d.ours in (None, "Unknown") and d.theirs == 0,
        ),
        Rule("XProf miscosts a member", f"rows/*/{RATES}|bound_by", on("Device", miscosted)),
        Rule(
            "XProf halves the bandwidth of HBM3",
            "rows/*/bound_by",
            lambda d: (d.ours, d.theirs) == ("Compute", "HBM") and hbm3,
        ),
        Rule("D5: memory events name the op", f"rows/*/{TIMES}", on("Host", memory_named)),
        Rule("D5: only memory events name the op", "rows/*", one_sided(on("Host", memory_named))),
        Rule("D5: memory events lie in the op", f"rows/*/{TIMES}", on("Host", enclosing)),
        Rule("D6: ends coincide or cross", f"rows/*/{TIMES}", on("Host", defects.lost_by_nesting)),
        Rule(
            "D6: every occurrence is lost", "rows/*", one_sided(on("Host", defects.lost_by_nesting))
        ),
        Rule("D22: XLA's op on the CPU", "rows/*", one_sided(on("Host", defects.cpu_instructions))),
        Rule(
            "D22: XLA's ops on the CPU leave gaps",
            f"rows/*/{TIMES}",
            on("Host", {"IDLE"} if defects.cpu_instructions else ()),
        ),
        Rule("D19: the op is in `level 0`", "rows/*", one_sided(on("Device", defects.in_level_0))),
        Rule("D8: work without an op", "rows/*", one_sided(on("Device", defects.unattributed))),
        Rule(
            "D8, D19: idle time, where work is unattributed, overlaps or has two clocks",
            f"rows/*/{TIMES}",
            on("Device", idle_differs),
        ),
        Rule(
            "D28: kernels of one stream overlap",
            "rows/*/total_self_time|avg_self_time",
            on("Device", {name for name, op in defects.device.items() if op.self_ps < op.time_ps}),
        ),
        Rule(
            "D7: an op launches several kernels",
            "rows/*/occurrences|avg_time|avg_self_time",
            on("Device", defects.with_several_kernels),
        ),
        Rule(f"D13: more than {CAP} ops", "rows/*", one_sided(beyond_cap)),
        Rule("ranks and shares follow from the times above", "rows/*/rank|*_percent", side_differs),
        Rule(
            "D24: a capture without ops is called inference",
            "p/task_type",
            lambda d: d.ours == "Unknown" and not defects.host and not defects.device,
        ),
        Rule(
            "D19: the backward pass is in `level 0`",
            "p/task_type",
            lambda d: d.ours == "Training" and has_backward and defects.in_level_0,
        ),
    ]


@pytest.mark.parametrize("session", xspace_sessions())
def test_framework_op_stats(session):
    files = xspace_files(session)
    defects, miscosted = OpDefects(files), miscosted_framework_ops(files)
    hbm3 = has_hbm3(files)
    answers = convert("framework_op_stats", session), xprof_json(files, "framework_op_stats")
    for tables in zip(*answers, strict=True):
        ours, theirs = (keyed(table, "host_or_device", "operation") for table in tables)
        compare("framework_op_stats vs XProf", ours, theirs, rules(defects, miscosted, hbm3, ours))
